"""Iceberg tables of shapes that nothing was tuned to, through each interface. Every run opens its table anew.

The headers, Python and the peers are warm, hold their input in memory, and read into memory; the ratio takes the
slower of the headers and Python. The command's time is a whole process, start included, which takes its input from
an Arrow file and prints Arrow to `/dev/null`. Python writes no text. Results are compared by their count and a sum
of row hashes; Polars reads back what was written. The command runs once, as do a slow peer that takes twice our
time, and writes and changes that take over a second; all else runs two to five times. Bare decoding is PyArrow
reading the table's Parquet files, given their names.

The peers are Polars, PyIceberg, and DuckDB 1.5.5 with its Iceberg extension, their caches of files off. Each row
races those that can do the work and are not far behind. They lack some features, and are given a column that
numbers the rows instead: a fold keeps each key's highest number, `changes` and `net` are anti-joins of states on
it, and a later `sync` merges the rows above the target's highest. For a stream they only read, and for a compaction
or a first `sync` they copy the rows to an empty table.

Local writes are merge-on-read, through Iceberg's reference REST catalog; only ours are synced to disk. S3 is
SeaweedFS behind a proxy that holds each request for 20 ms, on the same cores. Writes to it are copy-on-write,
through a SQLite catalog, which DuckDB cannot use. PyIceberg wrote the tables of few appends, and tailrace most of
the others.
"""

from collections.abc import Iterator

from arena import Case, on_disk, on_s3
from tables import M, Table, appends, compacted, deletes, equality_deletes, tiny_commits, upserts

from peers import iceberg
from runner import Figure

TARGETS = ["bench_wide", "tailrace_command", "tailrace_python"]

TINY = Table(appends, "plain", 100, 30, 1)
HUGE = Table(appends, "plain", 50 * M, 5 * M // 2, 25)
WIDE = Table(appends, "wide", 200_000, 50_000, 4)
NESTED = Table(appends, "nested", M, M // 4, 4)
LONG = Table(appends, "long", 2 * M, M // 2, 8)
COMPOSITE = Table(appends, "composite", 4 * M, M, 8)
SKEWED = Table(appends, "skewed", 4 * M, M, 8)
SORTED = Table(appends, "sorted", 4 * M, M, 8)
DISTINCT = Table(appends, "distinct", 4 * M, M, 8)
COMMITS = Table(tiny_commits, 10_000, 10)
BUCKETED = Table(compacted, 4 * M, M, 8, "bucket(16, id)")
MOVED = Table(compacted, 4 * M, M, 8, "status")
POSITIONS = Table(deletes, 2, 2 * M, 100, 10)
VECTORS = Table(deletes, 3, 2 * M, 1000, 3)
EQUALITIES = Table(equality_deletes, M, 100, 10)
UPSERTS = Table(upserts, "plain", 2 * M, 50_000, 5, "merge-on-read")
REWRITTEN = Table(upserts, "wide", 100_000, 1000, 1, "copy-on-write")

S3_TINY = Table(appends, "plain", 100, 30, 1, remote=True)
S3_COMMITS = Table(appends, "plain", 2 * M, M, 200, remote=True)
S3_LARGE = Table(appends, "plain", 8 * M, M, 4, remote=True)
S3_WIDE = Table(appends, "wide", 200_000, 50_000, 4, remote=True)
S3_DELETES = Table(deletes, 2, M, 20, 10, remote=True)

ID = ("id",)
FIVE = ("id", "c10", "c61", "c122", "c183")
BOTH = "Polars DuckDB"

FRESH_MEMORY = "zstd, and the kernel clearing the result's pages."
WIDE_DECODING = "zstd takes a quarter, Parquet's decoders a fifth, and clearing new pages up to 30%."
NESTED_DECODING = "Parquet's reader of nested columns takes about half."
TINY_FILES = "Allocating for each file's readers, and rewriting the manifests, which the peer leaves."
WHOLE_ROWS = (
    "Decoding both versions takes four fifths. We then compare all 200 columns, and the peer only one."
)
AGES = "A first pass over keys and ages takes two fifths. The peer is given a column that numbers the rows."
WIDE_ENCODING = "zstd takes 30%, the kernel 30% and Parquet's encoders 25%."
NESTED_ENCODING = "Parquet's encoders take half and zstd a quarter; its writer takes one row group at a time."
S3_DECODING = "Our threads, mostly in zstd, take half of the two cores and the server a seventh; a third is idle, in waits."
SERVER = "The catalog's server, and syncing our files."

READS = [
    Case("Read 100 rows", TINY, BOTH),
    Case("Read 50M rows", HUGE, "Polars", bound=FRESH_MEMORY),
    Case("Read 200k rows of 200 columns", WIDE, "Polars", bound=WIDE_DECODING),
    Case("Read 5 of those columns", WIDE, BOTH, columns=FIVE),
    Case("Read 1M rows with lists and structs", NESTED, "Polars", bound=NESTED_DECODING),
    Case("Read a table of 10,000 commits of 10 rows", COMMITS, "DuckDB"),
    Case("Read a window of 9,999 of them", COMMITS, "Polars", commits=9999),
    Case("Stream them all", COMMITS, "Polars", "stream"),
    Case("Read 2M rows under 1,000 position delete files", POSITIONS, BOTH),
    Case("Read 2M rows under 1,000 deletion vectors", VECTORS, BOTH),
    Case("Read 1M rows under 100 equality delete files", EQUALITIES, "DuckDB"),
]
FOLDS = [
    Case("Fold 100 rows", TINY, BOTH, key=ID),
    Case("Fold 50M rows to 2.5M keys", HUGE, "DuckDB", key=ID),
    Case("Fold 200k rows of 200 columns", WIDE, "Polars", key=ID, bound=WIDE_DECODING),
    Case("Fold 1M rows with lists and structs", NESTED, "Polars", key=ID, bound=NESTED_DECODING),
    Case("Fold 2M rows by keys of 80 bytes", LONG, "Polars", key=ID),
    Case("Fold 4M rows by an integer and a string", COMPOSITE, "Polars", key=("id", "region")),
    Case("Fold 4M rows by skewed keys", SKEWED, "Polars", key=ID),
    Case("Fold 4M rows sorted by key", SORTED, "Polars", key=ID),
    Case("Fold 4M rows with distinct keys", DISTINCT, "Polars", key=ID),
    Case("Fold 4M rows after a compaction, partitioned by key", BUCKETED, "Polars", key=ID),
    Case("The same, where keys move between partitions", MOVED, "Polars", key=ID, bound=AGES),
    Case("Fold 10,000 commits of 10 rows", COMMITS, "DuckDB", key=ID),
]
CHANGES = [
    Case(
        "`changes` of 5 upserts of 50k rows into 2M, by key",
        UPSERTS,
        "Polars",
        "read",
        "changes",
        ID,
        commits=5,
    ),
    Case(
        "`changes` of a rewrite of 100k rows of 200 columns",
        REWRITTEN,
        BOTH,
        "read",
        "changes",
        commits=1,
        bound=WHOLE_ROWS,
    ),
    Case(
        "`changes` of 2 commits of 100 position delete files", POSITIONS, BOTH, "read", "changes", commits=2
    ),
    Case("`net` of 3 commits of 1,000 deletion vectors", VECTORS, BOTH, "read", "net", commits=3),
    Case(
        "`net` of 100 commits of equality deletes",
        EQUALITIES,
        "DuckDB",
        "read",
        "net",
        commits=100,
    ),
]
TEXT = [
    Case("Print 200k rows of 200 columns as CSV", WIDE, "Polars", "export", suffix=".csv"),
    Case("Print them as JSON lines", WIDE, "Polars", "export", suffix=".jsonl"),
    Case("Print 1M rows with lists and structs as CSV", NESTED, "Polars", "export", suffix=".csv"),
    Case("Print those as JSON lines", NESTED, "Polars", "export", suffix=".jsonl"),
]
WRITES = [
    Case("Insert 200k rows of 200 columns", WIDE, "Polars", "insert", bound=WIDE_ENCODING),
    Case("Insert 1M rows with lists and structs", NESTED, "Polars", "insert", bound=NESTED_ENCODING),
    Case("Merge 20k rows into 200k of 200 columns", WIDE, "DuckDB", "merge", key=ID, merged=20_000),
    Case("Merge 100k rows into 2M by keys of 80 bytes", LONG, "DuckDB", "merge", key=ID, merged=100_000),
    Case(
        "Merge 100k rows into 4M by two columns",
        COMPOSITE,
        "DuckDB",
        "merge",
        key=("id", "region"),
        merged=100_000,
    ),
    Case("Update 1% of 1M rows with lists and structs", NESTED, "DuckDB", "update", bound=NESTED_DECODING),
    Case("Delete 1% of 50M rows", HUGE, "DuckDB", "delete", columns=("seq",)),
    Case("Delete 1% of 2M rows under 1,000 delete files", POSITIONS, "DuckDB", "delete"),
    Case("Compact those files", POSITIONS, "Polars", "compact"),
    Case("Compact 10,000 files of 10 rows", COMMITS, "DuckDB", "compact", bound=TINY_FILES),
    Case("First `sync` of 1M rows with lists and structs", NESTED, "Polars", "sync", bound=NESTED_ENCODING),
    Case(
        "`sync` 5 upserts of 50k rows into 2M",
        UPSERTS,
        "DuckDB",
        "sync",
        key=ID,
        commits=5,
    ),
    Case("Merge 10 rows into 100", TINY, "DuckDB", "merge", key=ID, merged=10, bound=SERVER),
    Case("Insert 100 rows", TINY, BOTH, "insert", bound=SERVER),
]
ON_S3 = [
    Case("S3: read 100 rows", S3_TINY, BOTH),
    Case("S3: read 8M rows in 4 files", S3_LARGE, "Polars", bound=S3_DECODING),
    Case("S3: fold them to 1M keys", S3_LARGE, "Polars", key=ID),
    Case("S3: read 5 of 200 columns", S3_WIDE, "Polars", columns=FIVE),
    Case("S3: read a table of 200 commits, 2M rows", S3_COMMITS, "Polars"),
    Case("S3: read a window of 199 of them", S3_COMMITS, "Polars", commits=199),
    Case("S3: stream them all", S3_COMMITS, "Polars", "stream"),
    Case("S3: read 1M rows under 200 delete files", S3_DELETES, "Polars"),
    Case("S3: `net` of the last 5 of those deletes", S3_DELETES, "Polars", "read", "net", commits=5),
    Case("S3: insert 100 rows", S3_TINY, "Polars PyIceberg", "insert"),
    Case("S3: insert 200k rows of 200 columns", S3_WIDE, "Polars", "insert", bound=WIDE_ENCODING),
    Case("S3: delete 1% of 8M rows", S3_LARGE, "PyIceberg", "delete"),
    Case("S3: compact 200 files", S3_COMMITS, "Polars", "compact"),
]


def prepare() -> None:
    for case in READS + FOLDS + CHANGES + TEXT + WRITES + ON_S3:
        case.table.metadata()
    with iceberg.serve():
        pass


def bench_reads() -> Iterator[Figure]:
    with on_disk() as arena:
        yield from arena.figures(READS + FOLDS + CHANGES + TEXT)


def bench_writes() -> Iterator[Figure]:
    with on_disk(rest=True) as arena:
        yield from arena.figures(WRITES)


def bench_s3() -> Iterator[Figure]:
    with on_s3({case.table for case in ON_S3}, 0.02) as arena:
        yield from arena.figures(ON_S3)
