"""PyIceberg and tailrace take turns on one SQLite catalog."""

import datetime as dt
import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.expressions import EqualTo, IsNull

from support.driver import Driver, orders


@pytest.fixture
def ours(command, tmp_path):
    return Driver(command, tmp_path, f"sqlite:///{tmp_path}/catalog.db")


def theirs(tmp_path, name="default"):
    return SqlCatalog(name, uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=(tmp_path / "py").as_uri())


def ids(table):
    return sorted(table.refresh().scan().to_arrow()["id"].to_pylist())


def test_a_catalog_that_we_made(ours, tmp_path):
    ours("create", "shop.orders", "--like", orders(1), "--partition-by", "region")
    ours("insert", "shop.orders", orders(1, 2))
    catalog = theirs(tmp_path)
    assert catalog.list_namespaces() == [("shop",)]
    table = catalog.load_table("shop.orders")
    table.append(orders(3, 4))
    ours("delete", "shop.orders", "--where", "id = 3", "--mode", "merge-on-read")
    assert ids(table) == ours.ids("shop.orders") == [1, 2, 4]
    catalog.create_table("shop.theirs", orders(1).schema).append(orders(5))
    assert ours.ids("shop.theirs") == [5]


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_catalog_that_they_made(ours, tmp_path, version):
    catalog = theirs(tmp_path, "lake")
    catalog.create_namespace("a.b", {"location": (tmp_path / "own").as_uri()})
    properties = {"format-version": version, "commit.manifest.min-count-to-merge": "2"}
    table = catalog.create_table("a.b.t", orders(1).schema, properties=properties)
    table.append(orders(1, 2))
    ours("insert", "a.b.t", orders(3))
    ours("delete", "lake.a.b.t", "--where", "id = 1")
    table.refresh().append(orders(4))
    ours("insert", "a.b.t", orders(5))
    ours("expire", "a.b.t", "--older-than", "now")
    assert ids(table) == ours.ids("a.b.t") == [2, 3, 4, 5]
    assert len(table.snapshots()) == 1
    assert table.current_snapshot().summary["total-records"] == "4"
    ours("create", "a.b.u", "--like", orders(1))
    assert catalog.load_table("a.b.u").location() == (tmp_path / "own/u").as_uri()


PARTITIONS = {
    "flag": pa.array([True, False]),
    "small": pa.array([-5, 7], pa.int32()),
    "big": pa.array([-(2**62), 2**40]),
    "single": pa.array([-1.5, 2.25], pa.float32()),
    "double": pa.array([-(2.0**100), 0.125]),  # PyIceberg narrows these to floats.
    "price": pa.array([Decimal("-1.25"), Decimal("1234567890123456.78")], pa.decimal128(20, 2)),
    "day": pa.array([dt.date(1969, 12, 31), dt.date(2027, 1, 1)]),
    "clock": pa.array([dt.time(0, 0, 1), dt.time(23, 59)]),
    "local": pa.array([dt.datetime(1960, 1, 1), dt.datetime(2027, 1, 1, 9)]),
    "instant": pa.array([dt.datetime(1960, 1, 1), dt.datetime(2027, 1, 1, 9)], pa.timestamp("us", "UTC")),
    "1 größe": pa.array(["a/b=c", "é"]),
    "raw": pa.array([b"\0", b"\xff\x01"]),
    "code": pa.array([b"ab", b"\xfe\xff"], pa.binary(2)),
}


def test_they_prune_our_merged_manifests_by_every_partition_type(ours, tmp_path):
    columns = {name: pa.concat_arrays([each, pa.nulls(1, each.type)]) for name, each in PARTITIONS.items()}
    rows = pa.table({"id": [0, 1, 2], **columns})
    by = ",".join(PARTITIONS)
    ours(
        "create",
        "t",
        "--like",
        rows,
        "--partition-by",
        by,
        "--property",
        "commit.manifest.min-count-to-merge=2",
    )
    for row in range(3):
        ours("insert", "t", rows.slice(row, 1))
    table = theirs(tmp_path).load_table("default.t")
    assert len(table.current_snapshot().manifests(table.io)) == 2
    for name in PARTITIONS:
        for row, value in enumerate(rows[name].to_pylist()):
            test = IsNull(name) if value is None else EqualTo(name, value)
            found = [task.file.lower_bounds[1][0] for task in table.scan(test).plan_files()]
            assert found == [row], name


def test_eight_processes_lose_nothing(ours, tmp_path):
    ours("create", "t", "--like", orders(1))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: ours("insert", "t", orders(i)), range(24)))
    table = theirs(tmp_path).load_table("default.t")
    assert ids(table) == list(range(24))
    assert [each.sequence_number for each in table.snapshots()] == list(range(1, 25))


@pytest.mark.parametrize("name", ["legacy_v1", "mytable_partitioned", "hive_partitioned_table"])
def test_a_copy_of_a_public_table_takes_commits(command, shared_dir, tmp_path, name):
    ours = Driver(command, tmp_path)
    table = shutil.copytree(shared_dir / "tables" / name, tmp_path / name)
    rows = ours.rows("read", table)
    ours("insert", table, rows)
    ours("compact", table)
    ours("expire", table, "--older-than", "now")
    moved = table.rename(tmp_path / "moved")
    assert sorted(map(str, ours.rows("read", moved).to_pylist())) == sorted(map(str, rows.to_pylist() * 2))
