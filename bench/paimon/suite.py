"""A local folder partitioned by day (a string) and hour, with one Parquet file of 100 rows in each partition.

Everything is timed warm, inside its process. For a bare folder, our time includes opening the table. A managed
table is already loaded from Paimon's test server, which shares the two cores, and each run asks it for the
partitions. The other peers have no catalog, so they read the same folder in both cases. Whole
tables have 2M rows, shuffled over 24 partitions.
"""

import datetime
import http.client
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.csv import ReadOptions

from peers import paimon, spark
from peers.server import HOST
from runner import Figure, assert_same_rows, best_of, dataset, program, race, run_json

TARGETS = ["bench_paimon"]
SIZES = (24_000, 240_000)
KEYS = pa.schema([("dt", pa.string()), ("h", pa.int32())])
DAY, HOUR = "2001-06-15", 13


def fill(folder: Path, partitions: int) -> None:
    for number in range(partitions // 24):
        day = folder / f"dt={datetime.date(2000, 1, 1) + datetime.timedelta(number)}"
        files = [day / f"h={hour}" / "data.parquet" for hour in range(24)]
        for file in files:
            file.parent.mkdir(parents=True)
        ids = range(100 * number, 100 * number + 100)
        pq.write_table(pa.table({"id": ids, "amount": [i / 4 for i in ids]}), files[0])
        for file in files[1:]:
            os.link(files[0], file)


def data(partitions: int) -> Path:
    return dataset(f"paimon-{partitions}", fill, partitions)


def prepare() -> None:
    for partitions in SIZES:
        data(partitions)


def ours(work: str, runs: int, *arguments: object, rows: pa.Table | None = None) -> tuple[float, pa.Table]:
    with tempfile.NamedTemporaryFile() as result:
        if rows is not None:
            with pa.ipc.new_stream(result.name, rows.schema) as stream:
                stream.write_table(rows, max_chunksize=65_536)
        seconds = run_json(program("bench_paimon"), work, runs, result.name, *arguments)
        return seconds, pa.ipc.open_stream(result.read()).read_all()


def arrow_dataset(folder: Path) -> ds.Dataset:
    return ds.dataset(folder, format="parquet", partitioning=ds.partitioning(KEYS, flavor="hive"))


def managed(server: paimon.PaimonCatalog, name: str, folder: Path, hour_type: str) -> list[str]:
    """Makes a table over the folder, with no partition registered, and gives the arguments that name it."""
    columns: dict[str, object] = {"id": "BIGINT", "amount": "DOUBLE", "dt": "STRING", "h": hour_type}
    server.create(f"bench.{name}", columns, KEYS.names, {"metastore.partitioned-table": "true"})
    server.folder(f"bench.{name}").rmdir()
    server.folder(f"bench.{name}").symlink_to(folder)
    return [server.uri, paimon.TOKEN, name]


def register(server: paimon.PaimonCatalog, name: str, folder: Path) -> None:
    """In one request, since the server goes over all its partitions for each."""
    specs = [{"dt": day.removeprefix("dt="), "h": str(h)} for day in os.listdir(folder) for h in range(24)]
    with closing(http.client.HTTPConnection(HOST, server.port)) as connection:
        path = f"/v1/paimon/databases/bench/tables/{name}/partitions"
        headers = {"Authorization": f"Bearer {paimon.TOKEN}"}
        connection.request("POST", path, json.dumps({"partitionSpecs": specs}), headers)
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200


def bench_discover() -> Iterator[Figure]:
    for partitions in SIZES:
        folder = data(partitions)
        theirs, found = best_of(partial(arrow_dataset, folder), 2)
        names = [[part.split("=")[1] for part in file.split("/")[-3:-1]] for file in found.files]
        expected = pa.table(list(zip(*names, strict=True)), KEYS.names).cast(KEYS)
        seconds, rows = ours("list", 5, folder, "parquet")
        assert_same_rows(rows, expected)
        yield Figure(f"Discover {partitions:,} partitions from folders", seconds, {"Arrow": theirs}, target=2)
        seconds, rows = ours("plan", 2, folder, "parquet")
        assert rows["count"].to_pylist() == [len(found.files)]
        yield Figure("The same, with every file and its size", seconds, {"Arrow": theirs})


def one_partition(partitions: int) -> tuple[dict[str, float], pa.Table]:
    folder = data(partitions)
    expected = pq.read_table(folder / f"dt={DAY}/h={HOUR}/data.parquet", partitioning=None)
    expected = expected.append_column("dt", [[DAY] * 100]).append_column("h", [[HOUR] * 100])
    hive = {"dt": polars.String, "h": polars.Int32}
    query = (
        f"FROM read_parquet('{folder}/*/*/*.parquet', hive_types = {{dt: VARCHAR, h: INT}}) "
        f"WHERE dt = '{DAY}' AND h = {HOUR}"
    )
    contenders = {
        "Polars": lambda: (
            polars.scan_parquet(folder, hive_partitioning=True, hive_schema=hive)
            .filter(dt=DAY, h=HOUR)
            .collect()
        ),
        "DuckDB": lambda: duckdb.sql(query).to_arrow_table(),
        "Arrow": lambda: arrow_dataset(folder).to_table(
            filter=(ds.field("dt") == DAY) & (ds.field("h") == HOUR)
        ),
    }
    if partitions > SIZES[0]:
        contenders = {"Polars": contenders["Polars"]}  # The others are slower, and take many seconds here.
    return race(contenders, expected, runs=2), expected


def bench_read_one() -> Iterator[Figure]:
    conditions = [f"dt = '{DAY}'", f"h = {HOUR}"]
    for partitions in SIZES:
        folder = data(partitions)
        peers, expected = one_partition(partitions)
        seconds, rows = ours("read", 20, folder, "parquet", *conditions)
        assert_same_rows(rows, expected)
        yield Figure(f"Read 1 of {partitions:,} partitions, by folders", seconds, peers, target=20)
        with paimon.serve(timed=True) as server:
            for hour_type in ("STRING", "INT"):
                table = managed(server, hour_type.lower(), folder, hour_type)
                register(server, hour_type.lower(), folder)
                seconds, rows = ours("read", 2_400_000 // partitions, *table, *conditions)
                assert_same_rows(rows, expected)
                yield Figure(
                    f"Read 1 of {partitions:,} partitions, managed, the hour as {hour_type}",
                    seconds,
                    peers,
                    target=20,
                    bound="the test server, which looks at every partition for each request",
                )


def bench_repair() -> Iterator[Figure]:
    partitions = SIZES[0]
    folder = data(partitions)
    with paimon.serve(timed=True) as server:
        runs = [ours("repair", 1, *managed(server, f"t{run}", folder, "INT")) for run in range(8)]
    assert all(rows["count"].to_pylist() == [partitions] for _, rows in runs)
    theirs = []
    with spark.session(timed=True) as session:
        # Like us, it then does not list the files of each partition.
        session.conf.set("spark.sql.hive.gatherFastStats", "false")
        for run in range(4):
            session.sql(
                f"CREATE TABLE t{run} (id BIGINT, amount DOUBLE, dt STRING, h INT) USING parquet "
                f"PARTITIONED BY (dt, h) LOCATION '{folder}'"
            )
            start = time.perf_counter()
            session.sql(f"MSCK REPAIR TABLE t{run}")
            theirs.append(time.perf_counter() - start)
        assert session.sql("SHOW PARTITIONS t0").count() == partitions
    yield Figure(
        f"Repair {partitions:,} partitions from an empty catalog",
        min(seconds for seconds, _ in runs),
        {"Spark": min(theirs)},
        target=5,
        note="Spark's catalog is in its own memory; ours is behind HTTP",
        bound="the test server, which goes over all its partitions for each batch of 1,000",
    )


def whole_table(file_format: str, rows: pa.Table, scratch: Path) -> Iterator[Figure]:
    folder = scratch / "ours"
    connection = duckdb.connect()
    connection.register("given", rows)
    frame = polars.DataFrame(rows).lazy()
    sinks: dict[str, Callable[..., object]] = {
        "parquet": partial(frame.sink_parquet, compression="snappy"),
        "csv": frame.sink_csv,
        "json": frame.sink_ndjson,
    }
    target = polars.PartitionBy(scratch / "polars", key=KEYS.names, include_key=False)
    writers: dict[str, Callable[[], object]] = {"Polars": lambda: sinks[file_format](target, mkdir=True)}
    if file_format != "json":
        copy = f"COPY given TO '{scratch}/duckdb' (FORMAT {file_format}, PARTITION_BY (dt, h), OVERWRITE)"
        writers["DuckDB"] = lambda: connection.execute(copy)
    peers = {name: best_of(write, 4)[0] for name, write in writers.items()}
    seconds, _ = ours("write", 4, folder, file_format, rows=rows)
    yield Figure(
        f"Overwrite a whole table in {file_format}",
        seconds,
        peers,
        target=1,
        note="only ours is synced to disk",
        bound="Syncing, and deleting old files that are really on the disk, take a third of our time.",
    )

    source = {
        "parquet": "read_parquet('{}/*/*/*')",
        "csv": "read_csv('{}/*/*/*', header = false, columns = {{id: BIGINT, amount: DOUBLE, name: VARCHAR}})",
        "json": "read_ndjson('{}/*/*/*', columns = {{id: BIGINT, amount: DOUBLE, name: VARCHAR}})",
    }[file_format].format(folder)
    layout = ds.partitioning(KEYS, flavor="hive")
    named = ds.CsvFileFormat(read_options=ReadOptions(column_names=["id", "amount", "name"]))
    arrow_format = named if file_format == "csv" else file_format
    readers = {
        "DuckDB": lambda: connection.sql(f"FROM {source}").to_arrow_table(),
        "Arrow": lambda: ds.dataset(folder, rows.schema, arrow_format, partitioning=layout).to_table(),
    }
    if file_format == "json":
        del readers["Arrow"]  # Its JSON datasets hang on two cores.
    if file_format == "parquet":
        readers["Polars"] = lambda: polars.read_parquet(folder / "dt=*/*/*", hive_partitioning=True)
    seconds, found = ours("read", 4, folder, file_format)
    assert_same_rows(found, rows)
    snappy = "conda-forge's Snappy library takes 2/3 of our CPU, more than Polars needs for the whole read."
    bound = snappy if file_format == "parquet" else ""
    yield Figure(
        f"Read a whole table in {file_format}", seconds, race(readers, rows, runs=4), target=1, bound=bound
    )


def bench_formats() -> Iterator[Figure]:
    count = 2_000_000
    random = np.random.default_rng(1)
    rows = pa.table(
        {
            "id": np.arange(count),
            "amount": random.integers(0, 100_000, count) / 100,
            "name": pa.array([f"customer {i}" for i in range(50_000)]).take(
                random.integers(0, 50_000, count)
            ),
            "dt": pa.repeat("today", count),
            "h": random.integers(0, 24, count, np.int32),
        }
    )
    for file_format in ("parquet", "csv", "json"):
        with tempfile.TemporaryDirectory() as scratch:
            yield from whole_table(file_format, rows, Path(scratch))
