"""The tables, on disk and on S3. Each is made once, in a SQLite catalog of its own."""

import hashlib
import inspect
import json
import logging
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import shapes
from pyarrow import fs
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

import tailrace
from iceberg_read.writing import Writer, local
from peers import s3
from runner import dataset

M = 1_000_000
ZSTD = {"write.parquet.compression-codec": "zstd"}
logging.getLogger("pyiceberg").setLevel(logging.ERROR)


@dataclass
class Place:
    """Where a table is to be made."""

    folder: Path
    warehouse: str
    options: dict[str, str]

    @property
    def uri(self) -> str:
        return f"sqlite:///{self.folder}/catalog.db"

    def catalog(self) -> SqlCatalog:
        return SqlCatalog("lake", uri=self.uri, warehouse=self.warehouse, **self.options)

    def create(
        self,
        shape: str,
        properties: dict[str, str] | None = None,
        files: int = 0,
        partition_by: list[str] | None = None,
    ) -> tailrace.Table:
        """For tailrace to write, with so many partitions or with those given."""
        return tailrace.create(
            "db.t",
            shapes.rows(shape, 0, 1, 1),
            self.uri,
            partition_by=[f"bucket({files}, id)"] if files else partition_by or [],
            properties={**ZSTD, **(properties or {})},
            options=self.options | {"warehouse": self.warehouse, "catalog-name": "lake"},
        )


def appends(place: Place, shape: str, rows: int, keys: int, commits: int) -> None:
    """Written by PyIceberg."""
    lake = place.catalog()
    lake.create_namespace("db")
    table = lake.create_table("db.t", shapes.rows(shape, 0, 1, 1).schema, properties=ZSTD)
    for first in range(0, rows, rows // commits):
        table.append(shapes.rows(shape, first, rows // commits, keys))


def tiny_commits(place: Place, commits: int, rows: int) -> None:
    """Each commit would copy the record of all earlier ones, so those are set aside until the end."""
    place.create("plain", {"write.metadata.delete-after-commit.enabled": "true"})
    histories: dict[str, list[Any]] = {"snapshots": [], "snapshot-log": []}
    for start in range(0, commits, 50):
        table = tailrace.open("db.t", place.uri)
        for commit in range(start, start + 50):
            table.insert(shapes.rows("plain", commit * rows, rows, commits))
        file = local(place.catalog().load_table("db.t").metadata_location)
        metadata = json.loads(file.read_text())
        for name, history in histories.items():
            history += metadata[name][-50:]
            metadata[name] = history[-1:] if start + 50 < commits else history
        file.write_text(json.dumps(metadata, separators=(",", ":")))


def deletes(place: Place, version: int, rows: int, files: int, commits: int) -> None:
    """Each commit after the first deletes a few rows of every file."""
    table = place.create("counted", {"format-version": str(version)}, files)
    table.insert(shapes.rows("counted", 0, rows, rows))
    for low in range(100, 100 + 10 * commits, 10):
        table.delete([f"amount >= {low}", f"amount < {low + 5}"], mode="merge-on-read")


def upserts(place: Place, shape: str, rows: int, changed: int, commits: int, mode: Any) -> None:
    table = place.create(shape)
    base = shapes.rows(shape, 0, rows, rows)
    table.insert(base.set_column(0, "id", base["seq"]))
    for first in range(rows, rows + commits * changed, changed):
        ids = shapes.rows("upserts", first, changed, rows + changed)["id"]
        table.merge(shapes.rows(shape, first, changed, rows).set_column(0, "id", ids), "id", mode=mode)


def compacted(place: Place, rows: int, keys: int, commits: int, partition_by: str) -> None:
    """Each partition's file holds rows of every commit, and so records their ages."""
    table = place.create("upserts", partition_by=[partition_by])
    for first in range(0, rows, rows // commits):
        table.insert(shapes.rows("upserts", first, rows // commits, keys))
    table.compact()


def equality_deletes(place: Place, rows: int, commits: int, changed: int) -> None:
    """As Flink upserts: each commit has a file of new rows, and one that deletes their keys."""
    writer: Any = Writer
    lake = writer(place.folder, shapes.rows("counted", 0, 1, 1).schema, ZSTD)
    for first in range(0, rows, rows // 10):
        lake.table.append(shapes.rows("counted", first, rows // 10, rows))
    schema = schema_to_pyarrow(lake.table.schema())

    def file(content: DataFileContent, some: Any, **more: Any) -> DataFile:
        path = local(lake.table.location()) / f"data/{uuid.uuid4()}{'-deletes' if more else ''}.parquet"
        pq.write_table(some, path, compression="zstd")
        sizes: Any = {"record_count": some.num_rows, "file_size_in_bytes": path.stat().st_size}
        kind: Any = {"content": content, "file_format": FileFormat.PARQUET, "partition": Record()}
        return DataFile.from_args(file_path=str(path), **sizes, **kind, **more)

    for first in range(rows, rows + commits * changed, changed):
        new = shapes.rows("upserts", first, changed, rows).cast(schema)
        gone = file(DataFileContent.EQUALITY_DELETES, new.select(["id"]), equality_ids=[1])
        lake.commit("overwrite", [file(DataFileContent.DATA, new), gone])


def fill(folder: Path, make: Callable[..., None], arguments: tuple[Any, ...], remote: bool) -> None:
    if not remote:
        place = Place(folder, folder.as_uri(), {})
        make(place, *arguments)
        (folder / "location").write_text(place.catalog().load_table("db.t").metadata_location)
        return
    with s3.serve() as store:
        os.environ.update(store.environment)  # So that no client falls back on AWS.
        place = Place(folder, f"s3://{store.bucket}/{folder.name}", store.options)
        make(place, *arguments)
        (folder / "location").write_text(place.catalog().load_table("db.t").metadata_location)
        files = store.filesystem()
        for each in files.get_file_info(fs.FileSelector(f"{store.bucket}/{folder.name}", recursive=True)):
            if each.is_file:
                copy = folder / each.path.split("/", 2)[2]
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(files.open_input_file(each.path).read())


class Table:
    """A recipe. A remote table is kept on disk too, and uploaded to each new server."""

    def __init__(self, make: Callable[..., None], *arguments: Any, remote: bool = False) -> None:
        recipe = repr((inspect.getsource(make), inspect.getsource(shapes), arguments, remote))
        self.name = f"wide-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
        self.arguments = arguments
        self.remote = remote
        self.make = lambda folder: fill(folder, make, arguments, remote)

    @property
    def folder(self) -> Path:
        return dataset(self.name, self.make)

    @property
    def location(self) -> str:
        return (self.folder / "location").read_text()

    def metadata(self) -> dict[str, Any]:
        return json.loads(next(self.folder.rglob(self.location.rpartition("/")[2])).read_text())

    def tidy(self) -> None:
        """DuckDB puts its delete files beside the data files that a copy shares with this table."""
        made = (self.folder / "location").stat().st_mtime
        for file in self.folder.rglob("*.parquet"):
            if not self.remote and file.stat().st_mtime > made:
                file.unlink()

    def upload(self, store: s3.S3) -> None:
        target = f"{store.bucket}/{self.folder.name}"
        fs.copy_files(str(self.folder), target, destination_filesystem=store.filesystem())
