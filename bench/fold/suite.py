"""Each key's last row, as an Arrow table, on all cores. Rows have a key, an `offset` and a `double`; in Parquet they
also have a short string. Integer keys are drawn evenly from 0 up, as a counter hands them out, or are *scattered*
over all 64 bits. Every peer tries each of its formulations once and, unless far behind, its fastest twice more: DuckDB a semi-join on
`max(offset)` and `arg_max`, Polars `is_last_distinct`, `unique` and `group_by`. The peers are given their input in
memory beforehand, Polars in its own layout.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from runner import Figure, assert_same_rows, best_of, dataset, peak_memory, program, run_json

TARGETS = ["bench_fold"]
M = 1_000_000

Formulations = dict[str, list[Callable[[], Any]]]


def fill(folder: Path, shape: str, rows: int, keys: int) -> None:
    random = np.random.default_rng(1)
    key = random.integers(0, keys, rows)
    if shape == "skewed":
        key = random.zipf(1.2, rows) % keys
    elif shape == "sorted":
        key.sort()
    elif shape == "distinct":
        key = random.permutation(rows)
    scattered = key * -7046029254386353131
    frame = pl.DataFrame({"key": key, "offset": np.arange(rows), "amount": random.random(rows)})
    text = pl.col("key").cast(pl.String)
    changes = {
        "scattered": [pl.Series("key", scattered)],
        "skewed": [pl.Series("key", scattered)],
        "distinct": [pl.Series("key", scattered)],
        "strings": [("user-" + text).alias("key")],
        "long": [
            ("https://example.com/a/rather/long/path/that/every/key/shares/with/the/rest/" + text).alias(
                "key"
            )
        ],
        "composite": [
            pl.col("key") // 100,
            ("region-" + (pl.col("key") % 100).cast(pl.String)).alias("region"),
        ],
        "wide": [(pl.col("amount") + i).alias(f"c{i}") for i in range(197)],
        "nested": [pl.concat_list("key", "offset").alias("list"), pl.struct(text, "amount").alias("struct")],
        "parquet": [("name-" + (pl.col("offset") % 1000).cast(pl.String)).alias("name")],
    }
    table = frame.with_columns(changes.get(shape, [])).to_arrow(compat_level=pl.CompatLevel.oldest())
    table = table.cast(
        pa.schema((f.name, pa.utf8() if f.type == pa.large_utf8() else f.type) for f in table.schema)
    )

    def write(name: str, some: pa.Table) -> None:
        with pa.ipc.new_file(folder / f"{name}.arrow", some.schema) as writer:
            writer.write_table(some.combine_chunks(), max_chunksize=65536)

    if shape == "parquet":
        for i in range(40):
            pq.write_table(
                table.slice(i * rows // 40, rows // 40), folder / f"{i:02}.parquet", compression="zstd"
            )
    elif shape == "upserts":
        # Each commit removes the old rows of its keys, and adds new ones for all but a few.
        last = np.full(keys, -1)
        for commit, first in enumerate(range(0, rows, 50_000)):
            touched, at = np.unique(key[first : first + 50_000], return_index=True)
            write(f"{commit:03}-removed", table.take(last[touched][last[touched] >= 0]))
            last[touched] = np.where(random.random(len(at)) < 0.02, -1, first + at)
            write(f"{commit:03}", table.take(last[touched][last[touched] >= 0]))
    elif shape == "rewrite":
        write("0-removed", table)
        changed = np.where(random.random(rows) < 0.01, -1.0, table["amount"])
        write("0", table.set_column(2, "amount", pa.array(changed)))
    else:
        write("0", table)


HEADLINE = [
    ("20M rows, 1M integer keys", ("integers", 20 * M, M), 6),
    ("20M rows, 10M integer keys", ("integers", 20 * M, 10 * M), 8),
    ("20M rows, 10k integer keys", ("integers", 20 * M, 10_000), 3),
    ("20M rows, 1M string keys", ("strings", 20 * M, M), 3),
]
SCATTERED = [
    ("20M rows, 1M scattered keys", ("scattered", 20 * M, M), 6),
    ("20M rows, 10M scattered keys", ("scattered", 20 * M, 10 * M), 8),
    ("20M rows, 10k scattered keys", ("scattered", 20 * M, 10_000), 3),
]
SHAPES = [
    ("100 rows", ("integers", 100, 30), 1),
    ("200k rows of 200 columns, 50k keys", ("wide", 200_000, 50_000), 1),
    ("4M rows, 500k keys of 80 bytes", ("long", 4 * M, M // 2), 1),
    ("5M rows, 1M keys of an integer and a string", ("composite", 5 * M, M), 1),
    ("5M rows, scattered keys with a Zipf skew", ("skewed", 5 * M, M), 1),
    ("5M rows sorted by key, 1M keys", ("sorted", 5 * M, M), 1),
    ("5M rows, all keys distinct and scattered", ("distinct", 5 * M, 5 * M), 1),
    ("2M rows with a list and a struct, 500k keys", ("nested", 2 * M, M // 2), 1),
]
PARQUET = ("parquet", 20 * M, M)
UPSERTS = ("upserts", 5 * M, M)
REWRITE = ("rewrite", 5 * M, 5 * M)


def data(shape: tuple[str, int, int]) -> Path:
    return dataset("fold-{}-{}-{}".format(*shape), fill, *shape)


def prepare() -> None:
    for shape in [*(shape for _, shape, _ in HEADLINE + SCATTERED + SHAPES), PARQUET, REWRITE, UPSERTS]:
        data(shape)


def load(file: Path) -> pa.Table:
    with pa.OSFile(str(file)) as source:
        return pa.ipc.open_file(source).read_all()


def ours(folder: Path, reading: str, key: Sequence[str], *budget: int) -> tuple[float, pa.Table]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "rows.arrow")
        runs = 2 if budget else 7
        seconds = run_json(
            program("bench_fold"), folder, output, reading, ",".join(key) or "-", runs, *budget
        )
        return seconds, load(output)


def fastest(peers: Formulations, expected: pa.Table) -> dict[str, float]:
    seconds, best = {}, {}
    for name, formulations in peers.items():
        tries = ((*best_of(work, 1), work) for work in formulations)
        seconds[name], rows, best[name] = min(tries, key=lambda tried: tried[0])
        assert_same_rows(rows, expected, name)
    for name in [name for name in peers if seconds[name] < 1.5 * min(seconds.values())]:
        seconds[name] = min(seconds[name], best_of(best[name], 2)[0])
    return seconds


def last_rows(database: duckdb.DuckDBPyConnection, frame: pl.LazyFrame, key: Sequence[str]) -> Formulations:
    """The formulations for a view `t` and a frame of the same rows."""
    keys = ", ".join(key)
    values = ", ".join(
        f'arg_max("{name}", "offset") "{name}"' for name in frame.collect_schema() if name not in key
    )
    joined = f'select * from t where "offset" in (select max("offset") from t group by {keys})'
    grouped = f"select {keys}, {values} from t group by {keys}"
    is_last = (pl.col(key[0]) if len(key) == 1 else pl.struct(key)).is_last_distinct()
    return {
        "DuckDB": [
            lambda: database.sql(joined).to_arrow_table(),
            lambda: database.sql(grouped).to_arrow_table(),
        ],
        "Polars": [
            frame.filter(is_last).collect,
            frame.unique(key, keep="last").collect,
            frame.group_by(key).last().collect,
        ],
    }


def fold_in_memory(cases: Sequence[tuple[str, tuple[str, int, int], int]]) -> Iterator[Figure]:
    for work, shape, target in cases:
        key = ["key", "region"] if shape[0] == "composite" else ["key"]
        seconds, rows = ours(data(shape), "rows", key)
        table = load(data(shape) / "0.arrow")
        with duckdb.connect() as database:
            database.register("t", table)
            peers = fastest(last_rows(database, pl.DataFrame(table).lazy(), key), rows)
        yield Figure(f"Fold {work}", seconds, peers, target=target)


def bench_keys() -> Iterator[Figure]:
    yield from fold_in_memory(HEADLINE)


def bench_scattered() -> Iterator[Figure]:
    for figure in fold_in_memory(SCATTERED):
        figure.bound = (
            "Probing the hash table; with millions of keys, its cache misses and clearing its pages."
        )
        yield figure


def bench_shapes() -> Iterator[Figure]:
    yield from fold_in_memory(SHAPES)


def bench_parquet() -> Iterator[Figure]:
    folder = data(PARQUET)
    seconds, rows = ours(folder, "rows", ["key"])
    decoding = run_json(program("bench_fold"), folder, "-", "rows", "-", 2)
    with duckdb.connect() as database:
        database.read_parquet(f"{folder}/*.parquet").create_view("t")
        peers = fastest(last_rows(database, pl.scan_parquet(f"{folder}/*.parquet"), ["key"]), rows)
    note = f"Reading all rows takes {decoding:.2f} s."
    yield Figure("Fold 20M rows, 1M keys, from 40 zstd Parquet files", seconds, peers, target=2.5, note=note)
    for work, key in [("Stream those files", "-"), ("Fold those files", "key")]:
        peak = peak_memory([program("bench_fold"), folder, "-", "rows", key, 1])
        yield Figure(f"{work}: peak memory", peak, limit=256, unit="MiB")


def bench_spill() -> Iterator[Figure]:
    folder = data(("distinct", 5 * M, 5 * M))
    seconds, rows = ours(folder, "rows", ["key"], 32 << 20)
    whole, expected = ours(folder, "rows", ["key"])
    assert_same_rows(rows, expected)
    yield Figure("Fold 5M distinct keys within 32 MiB, spilling", seconds, note=f"In memory: {whole:.2f} s.")


def bench_rewrite() -> Iterator[Figure]:
    folder = data(REWRITE)
    seconds, changes = ours(folder, "changes", [])
    old, new = load(folder / "0-removed.arrow"), load(folder / "0.arrow")
    a, b = pl.DataFrame(old).lazy(), pl.DataFrame(new).lazy()
    anti_joins = [x.join(y, on=old.column_names, how="anti", nulls_equal=True) for x, y in [(a, b), (b, a)]]
    with duckdb.connect() as database:
        database.register("a", old)
        database.register("b", new)
        difference = "(from a except all from b) union all (from b except all from a)"
        peers: Formulations = {
            "DuckDB": [lambda: database.sql(difference).to_arrow_table()],
            "Polars": [pl.concat(anti_joins).collect],
        }
        times = fastest(peers, changes.select(old.column_names))
    yield Figure("Find the 1% that changed in a rewrite of 5M rows", seconds, times, target=1)


def bench_upserts() -> Iterator[Figure]:
    folder = data(UPSERTS)
    seconds, rows = ours(folder, "rows", ["key"])
    files = sorted(folder.iterdir())
    frames = [pl.DataFrame(load(file)).with_columns(adds="removed" not in file.name) for file in files]
    log = pl.concat(frames, rechunk=True).with_row_index("position")
    with duckdb.connect() as database:
        database.register("t", log.to_arrow())
        latest = "from t where adds and position in (select max(position) from t group by key)"
        peers: Formulations = {
            "DuckDB": [lambda: database.sql(latest).to_arrow_table()],
            "Polars": [
                log.lazy().filter(pl.col("key").is_last_distinct(), "adds").collect,
                log.lazy().unique("key", keep="last").filter("adds").collect,
            ],
        }
        times = fastest(peers, rows)
    yield Figure(
        "Fold 100 commits of upserts, 9M changes, 1M keys that are not enforced",
        seconds,
        times,
        target=1,
        note="The peers let a key's last change decide, which is right only while keys are unique.",
        bound="Comparing whole rows, to find those that a commit only copied.",
    )
