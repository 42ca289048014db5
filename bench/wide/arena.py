"""Runs a case through every contender, and compares what they gave."""

import json
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import interfaces
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import rivals
import shapes
from job import Contender, Digest, Job, digest, digest_of_text
from pyarrow import fs
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from tables import Table

import tailrace
from peers import duckdb_iceberg, iceberg, s3
from runner import Figure, best_of

OURS = ("Headers", "Python", "Command")
NO_HISTORY: dict[str, Any] = {"snapshots": [], "snapshot-log": [], "metadata-log": []}


@dataclass(frozen=True)
class Case:
    work: str
    table: Table
    peers: str  # Their names, with spaces between.
    verb: str = "read"
    reading: str = "rows"
    key: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # Those that are read; of a write, those that are checked.
    commits: int = 0  # A window of the last so many.
    merged: int = 0  # The rows of a merge's source, before repeated keys are dropped.
    suffix: str = ""  # Of the text that is written.
    bound: str = ""


class Arena:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-wide-")))
        self.duckdb = rivals.DuckDB(stack.enter_context(duckdb_iceberg.connect()))
        self.headers = stack.enter_context(interfaces.headers(self.scratch))
        self.uri = f"sqlite:///{self.scratch}/catalog.db"
        self.catalog: Catalog = SqlCatalog("lake", uri=self.uri)
        self.files: fs.FileSystem = fs.LocalFileSystem()
        self.warehouse = self.scratch.as_uri()
        self.mode = "copy-on-write"
        self.options: dict[str, str] = {}
        self.undelayed: dict[str, str] = {}
        self.decoding: dict[tuple[str, tuple[str, ...]], float] = {}

    def use_rest(self) -> None:
        server = self.stack.enter_context(iceberg.serve())
        self.uri, self.catalog = server.uri, RestCatalog("lake", uri=server.url)
        self.catalog.create_namespace("db")
        self.duckdb.use_catalog(server.url)
        self.mode = "merge-on-read"
        row = pa.table({"id": [1]})
        for number in range(60):  # Warms the server's JVM.
            tailrace.create(f"db.warming{number // 3}", row, self.uri, if_not_exists=True).insert(row)

    def use_store(self, store: s3.S3, delayed: s3.S3) -> None:
        self.options, self.undelayed = delayed.options, store.options
        self.catalog = SqlCatalog("lake", uri=self.uri, **self.options)
        self.catalog.create_namespace("db")
        self.files, self.warehouse = delayed.filesystem(), f"s3://{store.bucket}"
        self.duckdb.use_store(delayed)

    def contenders(self, case: Case) -> Iterator[tuple[str, Contender]]:
        yield "Headers", self.headers
        if case.verb != "export":
            yield "Python", interfaces.python
        yield "Command", partial(interfaces.command, self.scratch)
        polars = rivals.Polars(self.catalog, self.options)
        peers: dict[str, Contender] = {
            "Polars": polars,
            "DuckDB": self.duckdb,
            "PyIceberg": rivals.PyIceberg(self.catalog, self.options),
        }
        yield from ((name, peers[name]) for name in case.peers.split())
        if case.key and case.reading == "rows" and case.verb == "read" and "Polars" in case.peers:
            yield "Polars", partial(polars, by_groups=True)

    def copy(self, metadata: dict[str, Any], empty: bool = False) -> tuple[str, str]:
        """The name and metadata file of a new table, which shares the files of the current snapshot."""
        name = f"t{uuid.uuid4().hex}"
        head = [
            each for each in metadata["snapshots"] if each["snapshot-id"] == metadata["current-snapshot-id"]
        ]
        made: dict[str, Any] = (
            metadata | NO_HISTORY | {"location": f"{self.warehouse}/{name}", "table-uuid": str(uuid.uuid4())}
        )
        made |= {"refs": {}, "current-snapshot-id": -1} if empty else {"snapshots": head}
        made["properties"] = made["properties"] | {
            f"write.{verb}.mode": self.mode for verb in ("update", "delete", "merge")
        }
        file = f"{made['location']}/metadata/00000-{uuid.uuid4()}.metadata.json"
        for folder in () if self.options else ("data", "metadata"):
            (self.scratch / name / folder).mkdir(parents=True)
        with self.files.open_output_stream(file.partition("://")[2]) as out:
            out.write(json.dumps(made).encode())
        self.catalog.register_table(f"db.{name}", file)
        return f"db.{name}", file

    def source_rows(self, case: Case) -> str:
        """Saves the rows that an insert or a merge is given."""
        shape, rows, keys = case.table.arguments[:3]
        given = shapes.rows(shape, 2 * rows, case.merged or rows, 2 * keys)
        if case.key:
            given = given.take(pl.DataFrame(given.select(case.key)).is_unique().arg_true().to_arrow())
        file = self.scratch / f"{uuid.uuid4()}.arrow"
        with pa.ipc.new_file(file, given.schema) as out:
            out.write_table(given, max_chunksize=65536)
        if "DuckDB" in case.peers:
            pq.write_table(given, file.with_suffix(".parquet"))
        return str(file)

    def first_synced(self, case: Case) -> dict[str, Any]:
        """The metadata of a copy that was synced before the window."""
        earlier = case.table.metadata()["metadata-log"][-case.commits]["metadata-file"]
        name, _ = self.copy(case.table.metadata(), empty=True)
        tailrace.open(earlier).sync(name, self.uri, key=case.key, available_now=True)
        return json.loads(self.catalog.load_table(name).metadata.model_dump_json())

    def bare_decoding(self, case: Case) -> str:
        if (case.table.name, case.columns) not in self.decoding:
            root = f"{self.warehouse}/{case.table.folder.name}" if case.table.remote else case.table.folder
            names = [file.relative_to(case.table.folder) for file in case.table.folder.rglob("*.parquet")]
            kinds = [
                [f"{root}/{name}".removeprefix("s3://") for name in names if ("deletes" in name.name) == kind]
                for kind in (False, True)
            ]

            def decode() -> list[pa.Table]:
                columns = list(case.columns) or None
                return [ds.dataset(each, filesystem=self.files).to_table(columns) for each in kinds if each]

            seconds, _ = best_of(decode, 1)
            self.decoding[case.table.name, case.columns] = best_of(decode, 3)[0] if seconds < 0.2 else seconds
        return f"Bare decoding: {Figure('', 0).amount(self.decoding[case.table.name, case.columns])}."

    def written(self, case: Case, job: Job) -> Digest:
        if job.verb == "export":
            return digest_of_text(Path(job.output), pl.scan_iceberg(job.source).collect_schema())
        location = self.catalog.load_table(job.target).metadata_location
        rows = pl.scan_iceberg(location, storage_options=self.undelayed or None)
        return digest(rows.select(case.columns or pl.all()).collect())

    def attempt(
        self, case: Case, job: Job, metadata: dict[str, Any], who: tuple[str, Contender], checked: bool
    ) -> tuple[float, Digest | None]:
        name, contender = who
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        job = replace(job, output=str(output / f"out{case.suffix}"))
        if job.verb not in (*interfaces.READS, "export"):
            copies = job.verb == "sync" and not job.key or job.verb == "compact" and name not in OURS
            source = self.copy(metadata)[1] if job.verb == "compact" else job.source
            target, _ = self.copy(metadata, empty=copies or job.verb == "insert")
            job = replace(job, source=source, catalog=self.uri, target=target, columns=())
        seconds, found = contender(job, checked and job.verb in interfaces.READS)
        if checked and not found:
            found = self.written(case, job)
        shutil.rmtree(output)
        return seconds, found

    def figure(self, case: Case) -> Figure:
        case.table.tidy()
        metadata = case.table.metadata()
        history = [each["snapshot-id"] for each in metadata["snapshot-log"]]
        job = Job(
            verb=case.verb,
            source=case.table.location,
            reading=case.reading,
            key=case.key,
            columns=case.columns,
            snapshots=tuple(history[-case.commits - 1 :]) if case.commits else (),
            input=self.source_rows(case) if case.verb in ("insert", "merge") else "",
        )
        if case.verb == "sync" and case.commits:
            metadata = self.first_synced(case)
        seconds: dict[str, float] = {}
        expected = None
        for who in self.contenders(case):
            name = who[0]
            first, found = self.attempt(case, job, metadata, who, True)
            expected = expected or found
            if found != expected or not found or not found[0]:
                raise AssertionError(f"{case.work}: {name} gave {found}, and the headers {expected}")
            is_far_behind = name not in OURS and first > max(0.25, 2 * seconds.get("Headers", first))
            # A large result's first run is slowed by memory that the process has never had.
            is_long = first > 1 and (case.verb, case.reading) != ("read", "rows")
            more = 0 if is_far_behind or is_long or name == "Command" else min(4, 1 + int(0.4 / first))
            again = (self.attempt(case, job, metadata, who, False)[0] for _ in range(more))
            seconds[name] = min([first, seconds.get(name, first), *again])
        ours = {name: seconds.pop(name) for name in OURS if name in seconds}
        warm = max(cost for name, cost in ours.items() if name != "Command")
        note = self.bare_decoding(case) if case.verb in interfaces.READS else ""
        return Figure(case.work, warm, seconds, target=1, note=note, bound=case.bound, interfaces=ours)

    def figures(self, cases: list[Case]) -> Iterator[Figure]:
        for case in cases:
            print(f"bench: {case.work}", file=sys.stderr)
            yield self.figure(case)


@contextmanager
def on_disk(rest: bool = False) -> Iterator[Arena]:
    with ExitStack() as stack:
        arena = Arena(stack)
        if rest:
            arena.use_rest()
        yield arena


@contextmanager
def on_s3(tables: set[Table], delay: float) -> Iterator[Arena]:
    with ExitStack() as stack:
        store = stack.enter_context(s3.serve())
        delayed, _ = stack.enter_context(s3.delayed(store, delay))
        os.environ.update(delayed.environment)
        for table in tables:
            table.upload(store)
        arena = Arena(stack)
        arena.use_store(store, delayed)
        yield arena
