"""Paimon's own REST catalog server and its Java client, in one JVM, over a temporary warehouse."""

import http.client
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .java import HADOOP, QUICK_START, class_path, compiled, java
from .server import HOST, Catalog, running

VERSION = "2.0.0"
WAREHOUSE = "paimon"
TOKEN = "test-token"


@dataclass(kw_only=True)
class PaimonCatalog(Catalog):
    port: int
    driver_port: int
    warehouse: Path

    def folder(self, table: str) -> Path:
        database, name = table.split(".")
        return self.warehouse / f"{database}.db" / name

    def java(self, action: str, table: str, **arguments: object) -> Any:
        """Has the Java client `create`, `write` or `read` a table, or give its `partitions`."""
        with closing(http.client.HTTPConnection(HOST, self.driver_port)) as connection:
            connection.request("POST", "/", json.dumps({"do": action, "table": table} | arguments))
            reply = json.load(connection.getresponse())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def create(
        self, table: str, columns: dict[str, object], keys: Iterable[str], options: dict[str, str]
    ) -> None:
        """Creates a Format Table through the Java client. Types are as Paimon's JSON spells them."""
        schema = {
            "fields": [
                {"id": i, "name": name, "type": kind} for i, (name, kind) in enumerate(columns.items())
            ],
            "partitionKeys": list(keys),
            "primaryKeys": [],
            "options": {"type": "format-table"} | options,
        }
        self.java("create", table, schema=schema)


@contextmanager
def serve(timed: bool = False) -> Iterator[PaimonCatalog]:
    jars = class_path(
        "com.squareup.okhttp3:mockwebserver:4.12.0",
        "org.lz4:lz4-java:1.8.0",
        *HADOOP,
        alone=[
            f"org.apache.paimon:paimon-bundle:{VERSION}",
            f"org.apache.paimon:paimon-core:{VERSION}:tests",
        ],
    )
    classes = compiled(Path(__file__).with_name("PaimonPeer.java"), jars)
    flags = ["-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", *([] if timed else QUICK_START)]
    with tempfile.TemporaryDirectory(prefix="tailrace-paimon-") as name:
        folder = Path(name)
        ports = folder / "ports"
        command = java(classes, "PaimonPeer", folder / "warehouse", WAREHOUSE, TOKEN, ports, flags=flags)
        # Java takes the encoding of file names from the locale.
        with running(["env", "LC_ALL=C.UTF-8", *command], folder / "log", ports.exists):
            port, driver_port = map(int, ports.read_text().split())
            yield PaimonCatalog(
                uri=f"paimon+http://{HOST}:{port}?warehouse={WAREHOUSE}",
                options={"token": TOKEN},
                environment={"TAILRACE_TOKEN": TOKEN},
                port=port,
                driver_port=driver_port,
                warehouse=folder / "warehouse",
            )
