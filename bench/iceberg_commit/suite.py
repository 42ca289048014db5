"""Appends of 10,000 rows (a long, a timestamp, a double and a string) from memory, each as one commit.

Each time includes loading the table from the catalog, unless the row says otherwise. Only ours syncs its files.
The REST catalog is Iceberg's reference server, warmed by the history, which we write. A figure is the best of 12
appends, in rounds that take turns: to fresh tables for the 1st commit, and to one table from its 500th. For the
10,000th, the metadata of that table is padded with more snapshots; we run 4 times and PyIceberg twice. Every table's rows
are counted afterwards. The server's own time is that of a load and of a commit that only sets a property.
"""

import http.client
import json
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog

from peers import duckdb_iceberg, iceberg
from runner import Figure, assert_same_rows, best_of, dataset, program, run_json

TARGETS = ["bench_iceberg_commit"]
ROWS = 10_000
ROUNDS = 3
RUNS = 4
SERVER_BOUND = "Every client waits for that; our writing and syncing take about 3 ms."
DISK_BOUND = "Bound by the wait for the disk, which PyIceberg does not ask to sync its files."

Append = Callable[[Sequence[str]], list[float]]


def fill(folder: Path) -> None:
    random = np.random.default_rng(1)
    rows = pa.table(
        {
            "id": np.arange(ROWS),
            "placed": pa.array(1_767_225_600_000_000 + np.arange(ROWS) * 1000, pa.timestamp("us")),
            "amount": random.random(ROWS) * 100,
            "customer": [f"customer-{each}" for each in random.integers(0, 1000, ROWS)],
        }
    )
    with pa.ipc.new_file(folder / "rows.arrow", rows.schema) as writer:
        writer.write(rows)


def prepare() -> None:
    dataset("iceberg-commit", fill)


class Contest:
    def __init__(self, uri: str, catalog: Catalog) -> None:
        self.uri, self.catalog = uri, catalog
        self.file = dataset("iceberg-commit", fill) / "rows.arrow"
        self.rows = pa.ipc.open_file(self.file).read_all()
        self.appenders: dict[str, Append] = {"ours": self.ours, "PyIceberg": self.pyiceberg}
        catalog.create_namespace("db")
        self.ours([self.create("old")] * 499, "keep")
        self.commits = 499

    def create(self, name: str) -> str:
        self.catalog.create_table(f"db.{name}", self.rows.schema)
        return f"db.{name}"

    def ours(self, tables: Sequence[str], handle: str = "load") -> list[float]:
        return list(run_json(program("bench_iceberg_commit"), self.uri, self.file, handle, *tables))

    def pyiceberg(self, tables: Sequence[str]) -> list[float]:
        def append(name: str) -> float:
            return best_of(lambda: self.catalog.load_table(name).append(self.rows), 1)[0]

        return list(map(append, tables))

    def first(self) -> dict[str, float]:
        seconds: dict[str, list[float]] = {who: [] for who in self.appenders}
        for turn in range(ROUNDS):
            for who, append in self.appenders.items():
                tables = [self.create(f"{who.lower()}{turn}{run}") for run in range(RUNS)]
                seconds[who] += append(tables)
                for name in tables:
                    assert_same_rows(self.catalog.load_table(name).scan().to_arrow(), self.rows, who)
        return {who: min(each) for who, each in seconds.items()}

    def later(self, rounds: int = ROUNDS, peer_runs: int = RUNS) -> dict[str, float]:
        seconds: dict[str, list[float]] = {who: [] for who in [*self.appenders, "kept"]}
        for _ in range(rounds):
            seconds["kept"] += self.ours(["db.old"] * RUNS, "keep")
            for who, append in self.appenders.items():
                seconds[who] += append(["db.old"] * (RUNS if who == "ours" else peer_runs))
        self.commits += sum(map(len, seconds.values()))
        if self.catalog.load_table("db.old").scan().count() != self.commits * ROWS:
            raise AssertionError("a commit was lost")
        return {who: min(each) for who, each in seconds.items()}

    def pad(self, snapshots: int) -> None:
        file = Path(self.catalog.load_table("db.old").metadata_location.removeprefix("file://"))
        table = json.loads(file.read_text())
        oldest = table["snapshots"][0]
        numbers = range(2**62, 2**62 + snapshots - len(table["snapshots"]))
        table["snapshots"][:0] = [table["snapshots"][1] | {"snapshot-id": each} for each in numbers]
        table["snapshot-log"][:0] = [
            {"snapshot-id": each, "timestamp-ms": oldest["timestamp-ms"]} for each in numbers
        ]
        file.write_text(json.dumps(table, separators=(",", ":")))


def server_note(url: str, table: str) -> str:
    connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def load_and_commit() -> None:
        update = {"action": "set-properties", "updates": {"probe": str(uuid.uuid4())}}
        for method, body in (("GET", None), ("POST", json.dumps({"requirements": [], "updates": [update]}))):
            connection.request(method, f"/v1/namespaces/db/tables/{table}", body)
            reply = connection.getresponse()
            reply.read()
            if reply.status != 200:
                raise AssertionError(f"{method} gave {reply.status}")

    with closing(connection):
        return f"The server's own time is {best_of(load_and_commit, ROUNDS * RUNS)[0] * 1000:.1f} ms."


def figures(work: str, seconds: dict[str, float], note: str = "", bound: str = "") -> Iterator[Figure]:
    peers = {who: each for who, each in seconds.items() if who not in ("ours", "kept")}
    yield Figure(work, seconds["ours"], peers, target=2, note=note, bound=bound)
    if "kept" in seconds:
        yield Figure(f"{work}, our handle kept open", seconds["kept"], peers)


def bench_rest() -> Iterator[Figure]:
    with iceberg.serve() as server, duckdb_iceberg.connect() as sql:
        contest = Contest(server.uri, RestCatalog("rest", uri=server.url))
        source = contest.create("source")
        contest.ours([source])
        sql(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{server.url}', AUTHORIZATION_TYPE 'none')")
        sql(f"CREATE TABLE batch AS FROM lake.{source}")
        contest.appenders["DuckDB"] = lambda tables: [
            sql(f"INSERT INTO lake.{t} FROM batch")[0] for t in tables
        ]
        for which, run, probe in (("1st", contest.first, "source"), ("500th", contest.later, "old")):
            work = f"Append 10k rows as the {which} commit, REST"
            yield from figures(work, run(), server_note(server.url, probe), SERVER_BOUND)


def bench_sqlite() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="tailrace-bench-") as folder:
        uri = f"sqlite:///{folder}/catalog.db"
        contest = Contest(uri, SqlCatalog("default", uri=uri, warehouse=f"file://{folder}"))
        yield from figures("Append 10k rows as the 1st commit, SQLite", contest.first(), bound=DISK_BOUND)
        yield from figures("Append 10k rows as the 500th commit, SQLite", contest.later())
        contest.pad(10_000)
        yield from figures("Append 10k rows as the 10,000th commit, SQLite", contest.later(1, 2))
