"""A row group from which several commits delete is decoded once, but only for reads of the same columns."""

import pyarrow as pa

import tailrace
from iceberg_read.writing import Writer


def test_equality_deletes_that_take_turns_on_the_members_of_one_struct(tmp_path):
    writer = Writer(tmp_path, pa.schema({"s": pa.struct({"a": pa.int64(), "b": pa.int64()})}))
    first = writer.append(*(({"a": i, "b": 100 + i},) for i in range(12)))
    for i in range(10):
        name, value = ("a", i) if i % 2 == 0 else ("b", 100 + i)
        writer.commit("delete", [writer.equality_deletes([f"s.{name}"], [({name: value},)])])
    changes = tailrace.open("db.t", writer.uri).read(after_snapshot=first.snapshot_id, reading="changes")
    assert [each["a"] for each in changes.to_arrow()["s"].to_pylist()] == list(range(10))
