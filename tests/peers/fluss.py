"""A Fluss cluster, and Fluss's Java client to write to it."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .java import QUICK_START, class_path, compiled, java
from .server import HOST, Catalog, free_ports, listening, running

VERSION = "0.9.1-incubating"
USER, PASSWORD = "reader", "test-password"
# Within seconds, a few hundred one-row batches are tiered and a key table has a snapshot.
EAGER = {
    "log.segment.file-size": "16kb",
    "remote.log.task-interval-duration": "500ms",
    "kv.snapshot.interval": "1s",
    "kv.snapshot.num-retained": "2",
    "log.replica.high-watermark.checkpoint-interval": "500ms",
}

Row = Mapping[str, Any]


def _jars(artifact: str) -> str:
    logging = ["org.slf4j:slf4j-api:1.7.36", "org.slf4j:slf4j-simple:1.7.36"]
    return class_path(alone=[f"org.apache.fluss:{artifact}:{VERSION}", *logging])


def client_jars() -> str:
    return _jars("fluss-client")


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


@dataclass(kw_only=True)
class Cluster(Catalog):
    """Tables are named `db.table`. Types are in Fluss's SQL. A row is a dict, and a map a list of pairs."""

    address: str
    secure_uri: str  # Asks for USER and PASSWORD.
    folder: Path
    _writer: subprocess.Popen[str]
    _tablets: list["_Tablet"] = field(default_factory=list)

    def create(
        self,
        table: str,
        columns: Mapping[str, str],
        key: Sequence[str] = (),
        partition_by: Sequence[str] = (),
        buckets: int = 1,
        bucket_key: Sequence[str] = (),
        properties: Mapping[str, str] | None = None,
    ) -> None:
        layout = {"key": key, "partition_by": partition_by, "buckets": buckets, "bucket_key": bucket_key}
        log, sign = self.folder / "coordinator.log", f"New table: {table} with id"
        before = _logged(log, sign)
        # Now and then the coordinator's watch misses a new table, which then never gets a leader.
        for patience in (3, 10, 60):
            self._call("create", table, columns=columns, properties=properties or {}, **layout)
            deadline = time.monotonic() + patience
            while time.monotonic() < deadline:
                if _logged(log, sign) > before:
                    return
                time.sleep(0.02)
            self.drop(table)
            before = _logged(log, sign)
        raise TimeoutError(f"the coordinator does not take up {table}")

    def describe(self, table: str) -> Any:
        """The table's JSON."""
        return self._call("describe", table)

    def drop(self, table: str) -> None:
        self._call("drop", table)

    def add_column(self, table: str, name: str, sql_type: str) -> None:
        self._call("add_column", table, name=name, type=sql_type)

    def add_partition(self, table: str, **values: str) -> None:
        self._call("add_partition", table, partition=values)

    def drop_partition(self, table: str, **values: str) -> None:
        """Returns once the tablet servers have let go of it."""
        log, sign = self.folder / "coordinator.log", "Deletion of partition"
        before = _logged(log, sign)
        self._call("drop_partition", table, partition=values)
        deadline = time.monotonic() + 30
        while _logged(log, sign) == before and time.monotonic() < deadline:
            time.sleep(0.02)

    def write(self, table: str, rows: Iterable[Row], singly: bool = False) -> None:
        """Appends or upserts, in as few batches as can be or `singly`."""
        self.apply(table, [(False, row) for row in rows], singly)

    def delete(self, table: str, keys: Iterable[Row], singly: bool = False) -> None:
        self.apply(table, [(True, key) for key in keys], singly)

    def apply(self, table: str, changes: Sequence[tuple[bool, Row]], singly: bool = False) -> None:
        """Each change is a pair: whether it deletes, and the row."""
        self._call("write", table, changes=changes, singly=singly)

    def offsets(self, table: str, at: str | int = "latest") -> list[int]:
        """For each bucket of a table without partitions: `earliest`, `latest` or the lookup of a time."""
        return list(self._call("offsets", table, at=at))

    def snapshots(self, table: str, partition: str | None = None) -> list[int]:
        """For each bucket, the log offset of its newest KV snapshot, or 0."""
        return list(self._call("snapshots", table, partition=partition))

    def commit_to_lake(self, table: str) -> None:
        """Tells the cluster that a lake holds all of the table so far."""
        self._call("commit_to_lake", table)

    @staticmethod
    def mark() -> int:
        """A time in milliseconds that is after every write so far, and not after any to come."""
        time.sleep(0.002)
        return time.time_ns() // 1_000_000

    def kill_tablet_server(self, index: int = 0) -> None:
        self._tablets[index].stop()

    def start_tablet_server(self, index: int = 0) -> None:
        self._tablets[index].start()

    def _call(self, call: str, table: str, **arguments: object) -> Any:
        assert self._writer.stdin and self._writer.stdout
        request = json.dumps({"call": call, "table": table, **arguments}, default=_as_text)
        print(request, file=self._writer.stdin, flush=True)
        reply = json.loads(self._writer.stdout.readline() or '{"error": "the writer has ended"}')
        if "error" in reply:
            raise RuntimeError(f"{call} {table}: {reply['error']}")
        return reply["result"]


def _logged(log: Path, text: str) -> int:
    return log.read_text(errors="replace").count(text) if log.exists() else 0


class _Tablet:
    def __init__(self, command: list[str], log: Path) -> None:
        self._command, self._log, self._running = command, log, ExitStack()

    def start(self) -> None:
        sign = "Registered tablet server"
        before = _logged(self._log, sign)
        self._running.enter_context(
            running(self._command, self._log, lambda: _logged(self._log, sign) > before)
        )

    def stop(self) -> None:
        self._running.close()


@contextmanager
def cluster(
    settings: Mapping[str, str] | None = None,
    tablet_servers: int = 1,
    timed: bool = False,
) -> Iterator[Cluster]:
    """An empty cluster. Its servers are set to start quickly, unless they are to be `timed`."""
    here = Path(__file__).parent
    servers = compiled(here / "FlussLake.java", _jars("fluss-server"))
    writer = compiled(here / "FlussWriter.java", client_jars())
    flags = ["-Xmx3g", *(() if timed else QUICK_START)]
    with tempfile.TemporaryDirectory(prefix="tailrace-fluss-") as name, ExitStack() as stack:
        folder = Path(name)
        keeper, *ports = free_ports(3 + 2 * tablet_servers)
        services = folder / "classes/META-INF/services"
        services.mkdir(parents=True)
        (services / "org.apache.fluss.lake.lakestorage.LakeStoragePlugin").write_text("FlussLake\n")
        (folder / "zk.properties").write_text(
            f"dataDir={folder}/zk\nclientPort={keeper}\nclientPortAddress={HOST}\n"
            "admin.enableServer=false\nforceSync=no\ntickTime=1000\n"
        )
        login = "org.apache.fluss.security.auth.sasl.plain.PlainLoginModule"
        shared = {
            "zookeeper.address": f"{HOST}:{keeper}",
            # A killed server cannot start again until its session has ended.
            "zookeeper.client.session-timeout": "10s",
            "remote.data.dir": folder / "remote",
            "security.protocol.map": "SECURE:SASL",
            "security.sasl.enabled.mechanisms": "PLAIN",
            "security.sasl.plain.jaas.config": f'{login} required user_{USER}="{PASSWORD}";',
            **(settings or {}),
        }
        (folder / "server.yaml").write_text("".join(f"{key}: {value}\n" for key, value in shared.items()))

        def server(main: str, index: int, *more: str) -> list[str]:
            listeners = f"FLUSS://{HOST}:{ports[2 * index]},SECURE://{HOST}:{ports[2 * index + 1]}"
            arguments = ["--configDir", name, f"-Dbind.listeners={listeners}", *more]
            path = f"{folder / 'classes'}{os.pathsep}{servers}"
            return java(path, f"org.apache.fluss.server.{main}", *arguments, flags=flags)

        quorum = "org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.quorum.QuorumPeerMain"
        zookeeper = java(servers, quorum, "zk.properties")
        stack.enter_context(running(zookeeper, folder / "zookeeper.log", lambda: listening(keeper)))
        coordinator = server("coordinator.CoordinatorServer", 0)
        stack.enter_context(running(coordinator, folder / "coordinator.log", lambda: listening(ports[0])))
        tablets = []
        for index in range(tablet_servers):
            own = [f"-Dtablet-server.id={index}", f"-Ddata.dir={folder}/data-{index}"]
            tablets.append(
                _Tablet(server("tablet.TabletServer", index + 1, *own), folder / f"tablet-{index}.log")
            )
            stack.callback(tablets[-1].stop)
            tablets[-1].start()
        address = f"{HOST}:{ports[0]}"
        process = stack.enter_context(
            subprocess.Popen(
                java(writer, "FlussWriter", address),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context((folder / "writer.log").open("w")),
                text=True,
            )
        )
        stack.callback(process.kill)
        yield Cluster(
            uri=f"fluss://{address}",
            address=address,
            secure_uri=f"fluss://{HOST}:{ports[1]}",
            folder=folder,
            _writer=process,
            _tablets=tablets,
        )


@contextmanager
def serve() -> Iterator[Cluster]:
    """A cluster with two small tables to try: the log table demo.clicks and the key table demo.orders."""
    with cluster() as server:
        server.create("demo.clicks", {"visitor": "INT", "page": "STRING"})
        server.write("demo.clicks", [{"visitor": i % 3, "page": f"/item/{i}"} for i in range(5)])
        server.create("demo.orders", {"id": "BIGINT", "status": "STRING"}, key=["id"], buckets=2)
        server.write("demo.orders", [{"id": i, "status": "placed"} for i in range(1, 5)])
        server.apply("demo.orders", [(False, {"id": 2, "status": "shipped"}), (True, {"id": 3})])
        yield server
