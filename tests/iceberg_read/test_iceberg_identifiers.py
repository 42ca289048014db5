"""Identifier fields inside a struct."""

import pyarrow as pa
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField, StringType, StructType

import tailrace
from iceberg_read.writing import Writer


def users(folder, *identifiers):
    user = StructType(NestedField(3, "id", LongType(), True), NestedField(4, "region", StringType(), True))
    fields = NestedField(1, "user", user, True), NestedField(2, "v", StringType())
    writer = Writer(folder, Schema(*fields, identifier_field_ids=list(identifiers)))
    for value in "ab":
        writer.append(({"id": 1, "region": "north"}, value))
    return tailrace.open("db.t", writer.uri)


def values(rows):
    return rows.to_arrow()["v"].to_pylist()


def test_a_struct_of_identifiers_is_the_key(tmp_path):
    table = users(tmp_path, 3, 4)
    assert table.key == ["user"]
    assert values(table.read("-1h")) == ["b"]
    table.sync(tmp_path / "copy", available_now=True)
    assert table.upsert(pa.table({"user": [{"id": 1, "region": "north"}], "v": ["c"]})).updated == 2
    table.sync(tmp_path / "copy", available_now=True)
    assert values(tailrace.open(tmp_path / "copy").read()) == ["c"]


def test_a_part_of_a_struct_is_refused_wherever_the_key_counts(tmp_path):
    table = users(tmp_path, 3)
    for call in (
        lambda: table.key,
        lambda: table.read("-1h"),
        lambda: table.read("-1h", reading="net"),
        lambda: table.stream(tmp_path / "checkpoint", reading="changes"),
        lambda: table.sync(tmp_path / "copy", available_now=True),
        lambda: table.upsert(table.read()),
    ):
        with pytest.raises(tailrace.UnsupportedError, match=r"identified by user\.id"):
            call()
    assert not (tmp_path / "copy").exists()

    assert values(table.read()) == values(table.read("-1h", key=[])) == ["a", "b"]
    assert values(table.read("-1h", key="user")) == ["b"]
    with table.stream(available_now=True) as stream:
        assert values(next(stream)) == ["a", "b"]
    table.sync(tmp_path / "copy", key=[], available_now=True)
    assert values(tailrace.open(tmp_path / "copy").read()) == ["a", "b"]
    assert table.compact()["rows"] == 2
