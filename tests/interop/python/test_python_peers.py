"""The module with Polars, DuckDB and the real servers."""

import duckdb
import polars
import pyarrow as pa
import pytest

import tailrace
from support.history import mark, rows_of


def test_polars_and_duckdb_give_and_take_rows(tmp_path):
    frame = polars.DataFrame({"id": [1, 2], "name": ["a", "b"]})
    table = tailrace.create(tmp_path / "t", frame)
    table.insert(frame)
    table.insert(duckdb.sql("SELECT 2 AS id, 'c' AS name"))
    latest = table.read(0, key="id")
    assert polars.DataFrame(latest).sort("id").rows() == [(1, "a"), (2, "c")]
    assert duckdb.sql("SELECT count(*) FROM latest a JOIN latest b USING (id)").fetchall() == [(2,)]
    # DuckDB's threads read from one table while ours write to another.
    table.insert(duckdb.sql("SELECT id + 10 AS id, name FROM latest"))
    with table.stream(available_now=True) as stream:
        batch = next(stream)  # noqa: F841  # DuckDB finds it by name.
        assert duckdb.sql("SELECT count(*) FROM batch").fetchall() == [(5,)]


def test_a_fluss_key_table(fluss_server, tmp_path):
    fluss_server.create("py.orders", {"id": "BIGINT", "status": "STRING"}, key=["id"], buckets=2)
    fluss_server.write("py.orders", [{"id": 1, "status": "placed"}, {"id": 2, "status": "placed"}])
    start = mark()
    fluss_server.write("py.orders", [{"id": 2, "status": "paid"}])
    orders = tailrace.open("py.orders", fluss_server.uri)
    assert (orders.backend, orders.key) == ("fluss", ["id"])
    assert rows_of(orders.read(start)) == [(2, "paid")]
    orders.sync(tmp_path / "copy", available_now=True)
    assert rows_of(tailrace.open(tmp_path / "copy").read()) == [(1, "placed"), (2, "paid")]
    with pytest.raises(tailrace.UnsupportedError):
        orders.delete("id = 1")


def test_partitions_of_a_format_table(paimon_server, monkeypatch):
    for name, value in paimon_server.environment.items():
        monkeypatch.setenv(name, value)
    rows = pa.table({"id": [1, 2], "region": ["eu", "a/b='c'%"]})
    managed = {"metastore.partitioned-table": True}
    sales = tailrace.create("py.sales", rows, paimon_server.uri, partition_by="region", properties=managed)
    sales.insert(rows)
    assert rows_of(sales.add_partitions({"region": "us"}), "action") == [("add",)]
    assert rows_of(sales.add_partitions("region=us", if_not_exists=True), "action") == [("skip",)]
    sales.overwrite(pa.table({"id": [3]}), partition={"region": "eu"})
    sales.drop_partitions({"region": "a/b='c'%"})
    assert rows_of(sales.partitions()) == [("eu",), ("us",)]
    assert rows_of(sales.read()) == [(3, "eu")]
    assert rows_of(sales.repair_partitions("sync", dry_run=True)) == []
    with pytest.raises(tailrace.UnsupportedError, match="history"):
        sales.read("-1h")
