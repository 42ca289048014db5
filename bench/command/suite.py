"""Whole runs of the command, from starting the process to its exit, on a table of five columns.

The peers read the table's Parquet files directly, and so do no planning. For large work they run in a warm
process; for the small read, each starts a Python process. Text goes to, or comes from, a file in the page cache.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from runner import Figure, assert_same_rows, best_of, dataset, peak_memory, program

TARGETS = ["tailrace_command"]
ROWS = 2_000_000


def tailrace(*words: object) -> bytes:
    return subprocess.run([program("tailrace"), *map(str, words)], stdout=subprocess.PIPE, check=True).stdout


def fill(folder: Path, count: int) -> None:
    random = np.random.default_rng(1)
    rows = pa.table(
        {
            "id": np.arange(count),
            "customer": pa.array([f"customer {n}" for n in range(100_000)]).take(
                random.integers(0, 100_000, count)
            ),
            "quantity": random.integers(1, 1000, count),
            "total": random.integers(1, 10**7, count) / 100,
            "at": pa.array(
                1_767_225_600 * 10**6 + np.cumsum(random.integers(0, 10**6, count)), pa.timestamp("us")
            ),
        }
    )
    pq.write_table(rows, folder / "rows.parquet")
    tailrace("create", folder / "table", "--like", folder / "rows.parquet")
    tailrace("insert", folder / "table", folder / "rows.parquet")
    pl.DataFrame(rows).write_csv(folder / "rows.csv")
    pl.DataFrame(rows).write_ndjson(folder / "rows.jsonl")


def data(count: int) -> tuple[Path, str, pa.Table]:
    """The folder, a pattern for the table's files, and its rows."""
    folder = dataset("command", fill, count)
    return folder, f"{folder}/table/data/*.parquet", pq.read_table(folder / "rows.parquet")


def prepare() -> None:
    data(ROWS)
    data(100)


def scanned(path: Path, like: pa.Table) -> pl.LazyFrame:
    schema = pl.DataFrame(like.slice(0, 0)).schema
    if path.suffix == ".csv":
        return pl.scan_csv(path, schema=schema)
    # Polars is many times faster at times in JSON when it takes them as strings first.
    text = pl.scan_ndjson(path, schema={**schema, "at": pl.String})
    return text.with_columns(pl.col("at").str.to_datetime(time_unit="us"))


def parsed(path: Path, like: pa.Table) -> pl.DataFrame:
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    if path.suffix == ".arrow":
        return pl.read_ipc_stream(path)
    return scanned(path, like).collect()


def time_writers(writers: dict[str, Callable[[], object]], out: Path, rows: pa.Table) -> dict[str, float]:
    seconds = {}
    for name, write in writers.items():
        seconds[name], _ = best_of(write, 3, before=lambda: out.unlink(missing_ok=True))
        assert_same_rows(parsed(out, rows), rows, name)
    return seconds


def bench_small_read() -> Iterator[Figure]:
    folder, files, rows = data(100)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.csv")
        scripts = {
            "DuckDB": f"import duckdb; duckdb.read_parquet({files!r}).write_csv({str(out)!r})",
            "Polars": f"import polars; polars.read_parquet({files!r}).write_csv({str(out)!r})",
        }
        peers: dict[str, float] = {}
        for name, script in scripts.items():
            peers |= time_writers(
                {name: partial(subprocess.check_call, [sys.executable, "-c", script])}, out, rows
            )
        ours, _ = best_of(lambda: tailrace("read", folder / "table", "-o", out), 10)
        assert_same_rows(parsed(out, rows), rows)
    bare, _ = best_of(lambda: tailrace("--version"), 10)
    note = f"`--version` takes {bare * 1000:.0f} ms, to load the shared libraries, most of them Arrow's."
    yield Figure("Start, and print a table of 100 rows", ours, peers, target=1, note=note)


def export(name: str, extension: str) -> Figure:
    folder, files, rows = data(ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, f"out.{extension}")
        lazy = pl.scan_parquet(files)
        sinks: dict[str, Callable[[], object]] = {
            "csv": lambda: lazy.sink_csv(out),
            "jsonl": lambda: lazy.sink_ndjson(out),
            "arrow": lambda: lazy.collect().write_ipc_stream(out),
        }
        writers = {"ours": lambda: tailrace("read", folder / "table", "-o", out), "Polars": sinks[extension]}
        if extension != "arrow":
            writers["DuckDB"] = lambda: duckdb.execute(f"COPY (FROM '{files}') TO '{out}'")
        seconds = time_writers(writers, out, rows)
    return Figure(f"Read 2M rows as {name}", seconds.pop("ours"), seconds, target=1)


def bench_output() -> Iterator[Figure]:
    yield export("Arrow", "arrow")
    yield export("CSV", "csv")
    yield export("JSON lines", "jsonl")


def load(name: str, extension: str) -> Figure:
    folder, _, rows = data(ROWS)
    source = folder / f"rows.{extension}"
    with tempfile.TemporaryDirectory() as scratch:
        table, out = Path(scratch, "table"), Path(scratch, "out.parquet")

        def empty_table() -> None:
            shutil.rmtree(table, ignore_errors=True)
            tailrace("create", table, "--like", folder / "rows.parquet")

        ours, _ = best_of(lambda: tailrace("insert", table, source), 3, before=empty_table)
        assert_same_rows(pl.read_parquet(f"{table}/data/*.parquet"), rows)
        lazy = scanned(source, rows)
        types = {
            "id": "BIGINT",
            "customer": "TEXT",
            "quantity": "BIGINT",
            "total": "DOUBLE",
            "at": "TIMESTAMP",
        }
        query = f"FROM read_{extension.rstrip('l')}('{source}', columns={types})"
        writers: dict[str, Callable[[], object]] = {
            "Polars": lambda: lazy.sink_parquet(out, compression="zstd"),
            "DuckDB": lambda: duckdb.execute(f"COPY ({query}) TO '{out}' (COMPRESSION zstd)"),
        }
        peers = time_writers(writers, out, rows)
    return Figure(
        f"Insert 2M rows from {name}",
        ours,
        peers,
        target=1,
        note="ours is a synced commit; the peers write one zstd Parquet file, unsynced",
    )


def bench_input() -> Iterator[Figure]:
    yield load("CSV", "csv")
    yield load("JSON lines", "jsonl")


def bench_memory() -> Iterator[Figure]:
    folder, _, _ = data(ROWS)
    peak = peak_memory([program("tailrace"), "read", folder / "table", "--start", 0, "--format", "jsonl"])
    yield Figure("Peak memory, printing a window of 2M rows", peak, {}, limit=256, unit="MiB")
