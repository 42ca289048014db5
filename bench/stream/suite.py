"""A local Iceberg table of three columns, streamed through the headers with a synced file checkpoint. Opening the
table is timed too. Spark Structured Streaming is warmed by the same work, and writes to its `noop` sink; both sides
must report the same count and sum of ids. Latency runs from the stamp of a commit of 10,000 rows, which another
thread then syncs and publishes, to the moment that its rows have been read.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession, functions

from peers import spark as spark_peer
from runner import Figure, dataset, program, run_json

TARGETS = ["bench_stream"]


def make_table(folder: Path, *arguments: object) -> None:
    run_json(program("bench_stream"), "make", folder / "t", *arguments)


def small_commits() -> Path:
    return dataset("stream-commits", make_table, 500, 10_000) / "t"


def many_files() -> Path:
    return dataset("stream-files", make_table, 200, 500, "truncate(10, id)") / "t"


def prepare() -> None:
    small_commits()
    many_files()


def run_ours(verb: str, path: Path | None, number: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return run_json(program("bench_stream"), verb, path or f"{folder}/t", f"{folder}/checkpoint", number)


def drain_with_spark(spark: SparkSession, path: Path, max_files: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        reader = spark.readStream.format("iceberg")
        if max_files:
            reader = reader.option("streaming-max-files-per-micro-batch", max_files)
        rows = reader.load(str(path)).observe("seen", functions.sum("id").alias("id_sum"))
        query = rows.writeStream.format("noop").trigger(availableNow=True).start(checkpointLocation=folder)
        query.awaitTermination()
        seconds = time.perf_counter() - start
        batches = query.recentProgress
    return {
        "seconds": seconds,
        "rows": sum(batch.numInputRows for batch in batches),
        "id_sum": sum(batch.observedMetrics["seen"]["id_sum"] or 0 for batch in batches),
    }


def bench_drain() -> Iterator[Figure]:
    path = small_commits()
    with spark_peer.session(
        settings={"spark.sql.streaming.numRecentProgressUpdates": "1000"}, timed=True
    ) as spark:
        drain_with_spark(spark, path, 5)
        for label, max_files, target, runs in [("in one batch", 0, 8, 3), ("one commit a batch", 1, 20, 1)]:
            theirs = [drain_with_spark(spark, path, max_files) for _ in range(runs)]
            ours = [run_ours("drain", path, max_files) for _ in range(3)]
            if len({(run["rows"], run["id_sum"]) for run in ours + theirs}) != 1:
                raise AssertionError(f"the results differ: {ours[0]}, {theirs[0]}")
            yield Figure(
                f"Drain 500 commits of 10k rows, {label}",
                min(run["seconds"] for run in ours),
                {"Spark": min(run["seconds"] for run in theirs)},
                target=target,
            )


def bench_latency() -> Iterator[Figure]:
    cuts = statistics.quantiles(run_ours("latency", None, 400), n=100)
    note = f"Median {cuts[49] * 1000:.1f} ms."
    yield Figure("From commit to delivery at a 10 ms poll, 99th percentile", cuts[98], limit=0.03, note=note)


def bench_memory() -> Iterator[Figure]:
    run = run_ours("drain", many_files(), 1)
    first, last = run["mib"][0], run["mib"][-1]
    note = f"{first:.0f} MiB after 1,000. The whole drain takes {run['seconds']:.1f} s."
    yield Figure(
        "Memory after 10,000 batches of one file, from 200 commits",
        last,
        limit=first * 1.1,
        unit="MiB",
        note=note,
    )
