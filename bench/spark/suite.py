"""The data source beside Iceberg's own Spark connector, in one `local[2]` session.

The table holds 20M changes to 1M keys in 40 commits. A time runs from `load()` until Spark's `noop` sink has taken
every row. For the keyed window the connector's incremental read is followed by `max_by`, by a semi-join on
`max(seq)` and by `row_number`, and the fastest counts. Results are compared by count and by a sum of row hashes.

Planning is all that the driver does for a query: open the table, pin the window and divide it into splits of 4M
rows. Its tables have 1,000 files of 100,000 rows in each commit, and are metadata alone.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition

import tailrace
import tailrace.spark
from peers.spark import session
from runner import Figure, best_of, dataset, peak_memory
from runner.changelog import changelog

TARGETS = ["tailrace_python"]
WINDOW = (20_500_000, 1_000_000, 41)  # The first commit is the one that the window starts after.
FILE_COUNTS = (1_000, 10_000, 100_000)
FOLDS = {
    "max_by": "SELECT id, max(seq) seq, max_by(amount, seq) amount, max_by(status, seq) status FROM {w} GROUP BY id",
    "semi-join": "SELECT /*+ BROADCAST(m) */ w.* FROM {w} w SEMI JOIN (SELECT max(seq) seq FROM {w} GROUP BY id) m USING (seq)",
    "row_number": "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY seq DESC) n FROM {w}) WHERE n = 1",
}


def fill_with_files(folder: Path, count: int) -> None:
    catalog = SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("db")
    table = catalog.create_table("db.files", pa.schema([("id", pa.int64())]))
    for first in range(0, count, 1000):
        with table.transaction() as change, change.update_snapshot().fast_append() as commit:
            for number in range(first, first + 1000):
                file = DataFile.from_args(
                    content=DataFileContent.DATA,
                    file_path=f"{table.location()}/data/{number}.parquet",
                    file_format=FileFormat.PARQUET,
                    partition=Record(),
                    record_count=100_000,
                    file_size_in_bytes=1 << 20,
                    lower_bounds={1: (number * 100_000).to_bytes(8, "little")},
                    upper_bounds={1: (number * 100_000 + 99_999).to_bytes(8, "little")},
                )
                commit.append_data_file(file)


def prepare() -> None:
    changelog(*WINDOW)
    for count in FILE_COUNTS:
        dataset("spark-files", fill_with_files, count)


def timed(make: Callable[[], DataFrame], runs: int) -> float:
    return best_of(lambda: make().write.format("noop").mode("overwrite").save(), runs)[0]


def fingerprint(frame: DataFrame) -> tuple[object, ...]:
    return tuple(frame.selectExpr("count(*)", "sum(hash(id, seq, amount, status))").collect()[0])


class Window:
    def __init__(self, spark: SparkSession) -> None:
        tailrace.spark.register(spark)
        self.spark = spark
        self.folder = changelog(*WINDOW)
        self.first = tailrace.open(self.folder).history().to_arrow()["snapshot_id"][0].as_py()

    def ours(self, **options: str) -> DataFrame:
        reader = self.spark.read.format("tailrace").option("after-snapshot", self.first)
        return reader.options(**options).load(str(self.folder))

    def theirs(self, sql: str = "SELECT * FROM {w}") -> DataFrame:
        metadata = max(self.folder.glob("metadata/*.metadata.json"), key=lambda file: file.stat().st_size)
        reader = self.spark.read.format("iceberg").option("start-snapshot-id", self.first)
        return self.spark.sql(sql, w=reader.load(str(metadata)))

    def fingerprint_of(self, sql: str) -> tuple[object, ...]:
        return fingerprint(self.theirs(sql))


def bench_keyed() -> Iterator[Figure]:
    with session(timed=True) as spark:
        window = Window(spark)
        expected = fingerprint(window.ours(key="id"))
        fingerprint(window.theirs())  # Warms the connector for the first fold.
        seconds = {}
        for name, sql in FOLDS.items():
            seconds[name], found = best_of(partial(window.fingerprint_of, sql), 1)
            assert found == expected, name
        best = min(seconds, key=seconds.__getitem__)
        peers = {f"Iceberg's connector, {best}": timed(partial(window.theirs, FOLDS[best]), 3)}
        ours = timed(lambda: window.ours(key="id"), 5)
    yield Figure("Spark: a keyed window of 20M changes, 1M keys", ours, peers, target=3)


def reading_nothing(spark: SparkSession) -> DataFrame:
    """As many rows as the window has, from a Python source that repeats one batch."""

    # Spark pickles local classes by value, so its workers need not import this suite.
    class Repeater(DataSourceReader):
        def partitions(self) -> list[InputPartition]:
            return [InputPartition(0), InputPartition(1)]

        def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
            values = {"id": 1, "seq": 1, "amount": 1.5, "status": "placed"}
            batch = pa.record_batch({name: pa.repeat(value, 50_000) for name, value in values.items()})
            return iter([batch] * 200)

    class Nothing(DataSource):
        def schema(self) -> str:
            return "id BIGINT, seq BIGINT, amount DOUBLE, status STRING"

        def reader(self, schema: object) -> Repeater:
            return Repeater()

    spark.dataSource.register(Nothing)
    return spark.read.format("Nothing").load()


def bench_log() -> Iterator[Figure]:
    with session(timed=True) as spark:
        window = Window(spark)
        assert fingerprint(window.ours()) == fingerprint(window.theirs())
        ours, theirs = timed(window.ours, 4), timed(window.theirs, 4)
        floor = timed(partial(reading_nothing(spark).select, "*"), 2)
    yield Figure(
        "Spark: a log window of 20M rows",
        ours,
        {"Iceberg's connector": theirs},
        target=1,
        note=f"A Python source that reads nothing takes {floor:.2f} s for as many rows.",
        bound="Spark's JVM takes 3/4 of the CPU, to turn a Python source's batches into rows one at a time.",
    )


def bench_planning() -> Iterator[Figure]:
    for count in FILE_COUNTS:
        catalog = f"sqlite:///{dataset('spark-files', fill_with_files, count)}/catalog.db"
        seconds, splits = best_of(lambda: tailrace.open("db.files", catalog).read(0).splits(4_000_000))  # noqa: B023
        note = f"{len(splits):,} splits of {sum(map(len, splits)) / len(splits):.0f} bytes each."
        yield Figure(f"Spark: plan a window of {count:,} files", seconds, note=note)
    plan = f"import tailrace; tailrace.open('db.files', {catalog!r}).read(0).splits(4_000_000)"
    yield Figure(
        "Spark: peak memory of that planning process", peak_memory([sys.executable, "-c", plan]), unit="MiB"
    )
