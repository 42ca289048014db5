"""A real Fluss 0.9.1 cluster on loopback shares the cores with its readers. Tables have four buckets and four columns
(two BIGINT, an INT and a STRING), are written by the Java client, and keep the default zstd compression. Every run
connects, looks up the window's start and streams its rows; all readers must agree on their number and on the sum of
a column. Each figure is the best of several runs in one process, and pyfluss gets the better of two fetch sizes.
pyfluss reads a key table only row by row, so there the Java client with a hash map is the peer.
"""

import asyncio
import importlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from peers.fluss import Cluster, client_jars, cluster
from peers.java import compiled, java
from runner import Figure, program, run_json

TARGETS = ["bench_fluss"]
COLUMNS = {"id": "BIGINT", "amount": "BIGINT", "quantity": "INT", "status": "STRING"}
BUCKETS = 4
LOG_BOUND = (
    "Of what client and server spend on the two cores, zstd takes two thirds, and the kernel most of the rest. "
    "Larger fetches gain nothing, and receiving on a thread of its own loses."
)
SMALL_BOUND = "Nine round trips in a row, two of which the server answers from ZooKeeper; the client works for a quarter of the time."

Run = dict[str, Any]


def java_client(server: Cluster, *arguments: object) -> list[str]:
    classes = compiled(Path(__file__).with_name("FlussBench.java"), client_jars())
    flags = ["-Xmx4g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    return java(classes, "FlussBench", server.address, *arguments, flags=flags)


def fill(server: Cluster, table: str, rows: int, keys: int) -> int:
    """Returns a time before the first write."""
    server.create(table, COLUMNS, key=["id"] if keys < rows else [], buckets=BUCKETS)
    start = server.mark()
    subprocess.run(java_client(server, table, "write", rows, keys), check=True)
    return start


async def read_with_pyfluss(server: Cluster, table: str, start: int, fetch_bytes: int) -> Run:
    fluss: Any = importlib.import_module("fluss")  # To mypy, a plain import would name this folder.

    began, cpu_began = time.perf_counter(), time.process_time()
    settings = fluss.Config({"bootstrap.servers": server.address})
    settings.scanner_log_fetch_max_bytes_for_bucket = fetch_bytes
    connection = await fluss.FlussConnection.create(settings)
    path = fluss.TablePath(*table.split("."))
    lookup = fluss.OffsetSpec.timestamp(start)
    starts = await connection.get_admin().list_offsets(path, list(range(BUCKETS)), lookup)
    scanner = await (await connection.get_table(path)).new_scan().create_record_batch_log_scanner()
    scanner.subscribe_buckets(starts)
    rows = total = 0
    for batch in scanner.to_arrow_batch_reader():
        rows += batch.num_rows
        total += pc.sum(batch["amount"]).as_py()
    seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
    await connection.close()
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "rows": rows, "sum": total}


def pyfluss(server: Cluster, table: str, start: int, runs: int) -> Run:
    async def each() -> list[Run]:
        return [await read_with_pyfluss(server, table, start, size) for size in [1 << 20, 4 << 20] * runs]

    return min(asyncio.run(each()), key=lambda run: run["seconds"])


def tailrace(server: Cluster, table: str, start: int, runs: int) -> Run:
    return dict(run_json(program("bench_fluss"), server.uri, table, start, runs))


def agreed(rows: int, ours: Run, peers: dict[str, Run]) -> dict[str, float]:
    for name, run in peers.items():
        assert (run["rows"], run["sum"]) == (ours["rows"], ours["sum"]) and run["rows"] == rows, name
    return {name: run["seconds"] for name, run in peers.items()}


def bench_log() -> Iterator[Figure]:
    with cluster(timed=True) as server:
        rows = 10_000_000
        start = fill(server, "bench.log", rows, rows)
        peers = {"Java client": run_json(*java_client(server, "bench.log", "read", start, 3))}
        peers["pyfluss"] = pyfluss(server, "bench.log", start, 4)
        ours = tailrace(server, "bench.log", start, 8)
        cpu = f"CPU of the client: {ours['cpu_seconds']:.2f} s, pyfluss {peers['pyfluss']['cpu_seconds']:.2f} s."
        yield Figure(
            "Log window, 10M rows",
            ours["seconds"],
            agreed(rows, ours, peers),
            target=2,
            note=cpu,
            bound=LOG_BOUND,
        )

        start = server.mark()
        server.write(
            "bench.log", [{"id": i, "amount": i, "quantity": 1, "status": "paid"} for i in range(100)]
        )
        for _ in range(2):  # The first round warms the server for both.
            peers = {"pyfluss": pyfluss(server, "bench.log", start, 50)}
            ours = tailrace(server, "bench.log", start, 100)
        yield Figure(
            "Connect and read a window of 100 rows",
            ours["seconds"],
            agreed(100, ours, peers),
            target=2,
            bound=SMALL_BOUND,
        )


def bench_keys() -> Iterator[Figure]:
    with cluster(timed=True) as server:
        keys = 1_000_000
        start = fill(server, "bench.keys", 5_500_000, keys)  # An update is two changes.
        assert sum(server.offsets("bench.keys")) == 10_000_000
        peers = {"Java client": run_json(*java_client(server, "bench.keys", "read", start, 3))}
        ours = tailrace(server, "bench.keys", start, 8)
        yield Figure(
            "Key-table window, 10M changes, 1M keys", ours["seconds"], agreed(keys, ours, peers), target=10
        )
