"""PyIceberg reads what we write, and prunes by our bounds and partitions."""

import json
import sqlite3
import struct
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.expressions import EqualTo, IsNaN, IsNull
from pyiceberg.types import LongType

import tailrace
from iceberg_write import model, samples


@pytest.fixture
def uri(tmp_path):
    return f"sqlite:///{tmp_path}/catalog.db"


def peer_table(uri):
    return SqlCatalog(catalog_name(uri), uri=uri).load_table("db.t")


def catalog_name(uri):
    with closing(sqlite3.connect(uri.removeprefix("sqlite:///"))) as database:
        return database.execute("SELECT catalog_name FROM iceberg_tables").fetchone()[0]


@pytest.mark.parametrize("partition_by", [(), "status"])
@pytest.mark.parametrize("mode", model.MODES)
@pytest.mark.parametrize("version", [2, 3])
def test_random_operations(uri, version, mode, partition_by):
    table = tailrace.create(
        "db.t", model.SCHEMA, uri, partition_by=partition_by, properties={"format-version": version}
    )
    random, rows = Random(f"{version}{mode}{partition_by}"), []
    for step in range(12):
        operation = model.any_operation(random, rows)
        operation.call(table, mode=mode)
        rows = operation.after
        if operation.changes_rows:
            summary = peer_table(uri).current_snapshot().summary
            assert {key: int(summary[key]) for key in operation.counts} == operation.counts
        if step == 7:
            table.compact()
        assert model.bag(peer_table(uri).scan().to_arrow()) == Counter(rows)


@pytest.mark.parametrize("partition_by", [(), *samples.PARTITIONS])
def test_every_type_is_read_back_and_found_by_a_filter(uri, partition_by):
    rows = samples.every_type()
    table = tailrace.create("db.t", rows, uri, partition_by=partition_by)
    table.insert(rows)
    table.update({"id": 3}, pc.field("id") == 3)
    table.merge(rows.slice(1, 1), "id", mode="merge-on-read")
    peer = peer_table(uri)
    assert peer.scan().to_arrow().sort_by("id").to_pylist() == rows.to_pylist()
    for name in (
        "flag",
        "small",
        "double",
        "price",
        "long_price",
        "wide",
        "day",
        "local",
        "stamp",
        "text",
        "bytes",
    ):
        for key, value in zip((1, 2, 3), rows[name].to_pylist(), strict=True):
            test = IsNull(name) if value is None else EqualTo(name, value)
            assert peer.scan(test, selected_fields=("id",)).to_arrow()["id"].to_pylist() == [key], test


def test_times_uuids_and_nan(uri):
    rows = samples.beyond_spark()
    tailrace.create("db.t", rows, uri, partition_by="bucket(4, clock)").insert(rows)
    peer = peer_table(uri)
    assert (
        peer.scan().to_arrow().sort_by("id").drop_columns("odd").to_pylist()
        == rows.drop_columns("odd").to_pylist()
    )
    assert peer.scan(IsNaN("odd")).to_arrow()["id"].to_pylist() == [1]


def test_metrics_and_file_settings_follow_the_table(uri):
    rows = pa.table(
        {"a": ["x" * 20, "y" * 20, None], "b": ["secret"] * 3, "c": [1.0, float("nan"), -2.0], "d": [1, 2, 3]}
    )
    properties = {
        "write.metadata.metrics.column.b": "none",
        "write.metadata.metrics.column.d": "counts",
        "write.parquet.compression-codec": "snappy",
        "write.parquet.row-group-limit": 2,
    }
    tailrace.create("db.t", rows, uri, properties=properties).insert(rows)
    [file] = [task.file for task in peer_table(uri).scan().plan_files()]
    assert (file.lower_bounds[1], file.upper_bounds[1]) == (b"x" * 16, b"y" * 15 + b"z")
    assert (file.lower_bounds[3], file.upper_bounds[3]) == (struct.pack("<d", -2), struct.pack("<d", 1))
    assert set(file.lower_bounds) == {1, 3}
    assert dict(file.null_value_counts) == {1: 1, 3: 0, 4: 0}
    assert dict(file.nan_value_counts) == {3: 1}
    path = Path(file.file_path.removeprefix("file://"))
    footer = pq.read_metadata(path)
    assert file.file_size_in_bytes == path.stat().st_size
    assert (footer.num_row_groups, len(file.split_offsets), file.split_offsets[0]) == (2, 2, 4)
    assert footer.row_group(0).column(0).compression == "SNAPPY"


def test_more_partitions_than_the_budget_holds(uri):
    rows = pa.table({"id": range(30_000), "part": [key % 40 for key in range(30_000)]})
    table = tailrace.create("db.t", rows, uri, partition_by="part")
    table.insert(pa.Table.from_batches(rows.to_batches(5000)), memory_budget=400_000)
    assert len(list(peer_table(uri).scan().plan_files())) > 40
    assert table.compact()["added_data_files"] == 40
    assert peer_table(uri).scan().to_arrow().sort_by("id").to_pydict() == rows.to_pydict()


def test_a_nested_column_has_a_dictionary_only_where_its_values_repeat(tmp_path):
    rows = pa.table({"items": [[{"serial": i, "kind": i % 3}] for i in range(20_000)]})
    tailrace.create(tmp_path, rows).insert(rows)
    group = pq.read_metadata(next(tmp_path.rglob("*.parquet"))).row_group(0)
    assert [group.column(i).has_dictionary_page for i in range(2)] == [False, True]


def test_files_of_an_older_schema_and_spec_are_changed(tmp_path, uri):
    catalog = SqlCatalog("peer", uri=uri, warehouse=tmp_path.as_uri())
    catalog.create_namespace("db")
    peer = catalog.create_table("db.t", pa.schema({"id": pa.int32(), "state": pa.string()}))
    peer.append(pa.table({"id": pa.array(range(4), pa.int32()), "state": list("aabb")}))
    with peer.update_schema() as schema:
        schema.rename_column("state", "status").update_column("id", LongType()).add_column(
            "amount", LongType()
        )
    peer.update_spec().add_identity("status").commit()
    table = tailrace.open("db.t", uri)
    table.merge(model.to_arrow([(1, "b", 1)]), "id", mode="merge-on-read")
    expected = Counter([(0, "a", None), (1, "b", 1), (2, "b", None), (3, "b", None)])
    assert model.bag(peer.refresh().scan().to_arrow()) == expected
    assert table.delete(pc.field("id") == 3).copied == 2
    assert model.bag(peer.refresh().scan("status = 'b'").to_arrow()) == Counter([(1, "b", 1), (2, "b", None)])
    assert {task.file.spec_id for task in peer.scan().plan_files()} == {0, 1}


def test_a_column_that_is_left_out_takes_its_write_default(tmp_path):
    rows = pa.table({"id": [1], "status": ["given"]})
    tailrace.create(tmp_path, rows, properties={"format-version": 3})
    [file] = (tmp_path / "metadata").glob("*.metadata.json")
    metadata = json.loads(file.read_text())
    metadata["schemas"][0]["fields"][1]["write-default"] = "new"
    file.write_text(json.dumps(metadata))
    table = tailrace.open(tmp_path)
    table.insert(rows)
    table.insert(pa.table({"id": [2]}))
    table.merge(pa.table({"id": [1, 3]}), "id")
    assert pa.table(table.read()).sort_by("id")["status"].to_pylist() == ["given", "new", "new"]


def test_a_write_default_inside_a_struct_is_not_stored_as_null(tmp_path):
    rows = pa.table({"id": [1], "items": [[{"count": 1, "unit": "kg"}]]})
    tailrace.create(tmp_path, rows, key="id", properties={"format-version": 3})
    [file] = (tmp_path / "metadata").glob("*.metadata.json")
    metadata = json.loads(file.read_text())
    metadata["schemas"][0]["fields"][1]["type"]["element"]["fields"][1]["write-default"] = "each"
    file.write_text(json.dumps(metadata))
    table = tailrace.open(tmp_path)
    table.insert(rows)
    for write in (table.insert, table.upsert):
        with pytest.raises(tailrace.UnsupportedError, match=r"'items\.element\.unit', whose default"):
            write(pa.table({"id": [1], "items": [[{"count": 2}]]}))
    assert pa.table(table.read()).to_pylist() == rows.to_pylist()


def test_a_table_of_format_1_takes_only_copy_on_write(tmp_path, uri):
    catalog = SqlCatalog("peer", uri=uri, warehouse=tmp_path.as_uri())
    catalog.create_namespace("db")
    peer = catalog.create_table("db.t", model.SCHEMA, properties={"format-version": "1"})
    table = tailrace.open("db.t", uri)
    for key in (1, 3):
        table.insert(model.to_arrow([(key, "a", 0), (key + 1, "b", 0)]))
    with pytest.raises(tailrace.UsageError, match="format 1"):
        table.delete(pc.field("id") == 1, mode="merge-on-read")
    table.delete(pc.field("id") == 1)
    assert table.compact()["rewritten_data_files"] == 2
    assert sorted(peer.refresh().scan().to_arrow()["id"].to_pylist()) == [2, 3, 4]
