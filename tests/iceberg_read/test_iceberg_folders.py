"""The folder of a catalog's table gives the version that a catalog near it has committed."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

import tailrace
from iceberg_read.writing import Writer, local
from support.commands import run


def ids(table):
    return sorted(table.read().to_arrow()["id"].to_pylist())


def append_uncommitted(writer, *rows):
    """Leaves what a writer does that is killed just before the catalog takes its file."""
    committed = writer.table.metadata_location
    writer.append(*rows)
    with closing(sqlite3.connect(writer.folder / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE iceberg_tables SET metadata_location = ?", [committed])
    writer.table.refresh()


@pytest.fixture
def writer(tmp_path):
    (tmp_path / "lake").mkdir()
    made = Writer(tmp_path / "lake")
    made.append(1)
    return made


def folder_of(writer):
    return local(writer.table.location())


def test_a_catalog_near_the_folder_is_asked(writer):
    (folder_of(writer).parent / "notes.db").write_text("not a database, though it is named as one")
    table = tailrace.open(folder_of(writer))
    append_uncommitted(writer, 2)
    assert ids(table) == ids(tailrace.open(folder_of(writer))) == [1]
    writer.append(3)
    assert ids(table) == [1, 3]


def test_a_catalog_that_was_copied_with_its_warehouse_is_asked(writer, tmp_path):
    append_uncommitted(writer, 2)
    shutil.copytree(writer.folder, tmp_path / "copy")
    assert ids(tailrace.open(tmp_path / "copy" / folder_of(writer).relative_to(writer.folder))) == [1]


def test_a_catalog_that_the_table_has_left_is_not_believed(writer):
    shutil.copy(writer.folder / "catalog.db", writer.folder / "backup.db")
    writer.append(2)
    assert ids(tailrace.open(folder_of(writer))) == [1, 2]
    writer.append(3)
    (writer.folder / "catalog.db").unlink()
    with pytest.raises(tailrace.UsageError, match="belongs to a catalog"):
        tailrace.open(folder_of(writer))


def test_with_no_catalog_to_ask_the_newest_version_is_read_only_on_trust(writer, tmp_path):
    append_uncommitted(writer, 2)
    shutil.move(writer.folder / "catalog.db", writer.folder / "out-of-sight")
    with pytest.raises(tailrace.UsageError, match=r"whether 00002-.* was committed.*trust-newest-metadata"):
        tailrace.open(folder_of(writer))
    assert ids(tailrace.open(writer.table.metadata_location)) == [1]
    assert ids(tailrace.open(folder_of(writer), options={"trust-newest-metadata": "true"})) == [1, 2]


def test_a_hint_vouches_only_for_the_version_that_it_names(writer):
    (folder_of(writer) / "metadata/version-hint.text").write_text(local(writer.table.metadata_location).name)
    shutil.move(writer.folder / "catalog.db", writer.folder / "out-of-sight")
    table = tailrace.open(folder_of(writer))
    assert ids(table) == [1]
    shutil.copy(
        writer.table.metadata_location.removeprefix("file://"),
        folder_of(writer) / "metadata/00002-x.metadata.json",
    )
    with pytest.raises(tailrace.UsageError, match="belongs to a catalog"):
        ids(table)


def test_a_catalog_whose_writer_was_killed_inside_a_transaction_is_asked(writer):
    append_uncommitted(writer, 2)
    # With no room in its cache, SQLite changes the file itself, and only the journal can undo that.
    killed = """import os, sqlite3, sys
sqlite3.connect(sys.argv[1], isolation_level=None).executescript(
    "PRAGMA cache_size = 1; BEGIN; DELETE FROM iceberg_tables; CREATE TABLE t AS SELECT zeroblob(1000000);"
) and os._exit(0)"""
    run(sys.executable, "-c", killed, writer.folder / "catalog.db")
    assert (writer.folder / "catalog.db-journal").exists()
    assert ids(tailrace.open(folder_of(writer))) == [1]


def test_a_folder_that_was_moved_has_no_catalog(writer, tmp_path):
    assert ids(tailrace.open(shutil.move(folder_of(writer), tmp_path / "moved"))) == [1]
