from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.table import StaticTable

import tailrace
from support.history import rows_of

MODES = pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])


@pytest.fixture
def stock(tmp_path):
    rows = pa.table({"id": [1, 2, 3], "count": [10, 20, 30]})
    table = tailrace.create(tmp_path / "stock", rows, key="id")
    assert table.insert(rows).inserted == 3
    return table


@MODES
def test_update_and_delete(stock, mode, tmp_path):
    assert stock.update({"count": pc.field("count") + 1}, "id >= 2", mode=mode).updated == 2
    assert stock.update({"count": None}, pc.field("id") == 3, mode=mode).updated == 1
    assert stock.delete("id = 1", mode=mode).deleted == 1
    assert stock.delete("id = 1", mode=mode) == tailrace.Summary()
    newest = max((tmp_path / "stock/metadata").glob("*.metadata.json"))
    assert rows_of(stock.read()) == rows_of(StaticTable.from_metadata(str(newest)).scan().to_arrow())
    assert rows_of(stock.read()) == [(2, 21), (3, None)]


@MODES
def test_merge_with_clauses(stock, mode):
    delivery = pa.table({"id": [1, 2, 4], "count": [0, 5, 40]})
    done = stock.merge(
        delivery,
        clauses=[
            tailrace.when_matched(pc.field("source", "count") == 0).delete(),
            tailrace.when_matched().update(
                {"count": pc.field("target", "count") + pc.field("source", "count")}
            ),
            tailrace.when_not_matched().insert(),
            tailrace.when_not_matched_by_source().update({"count": -1}),
        ],
        mode=mode,
    )
    assert (done.inserted, done.updated, done.deleted, done.not_matched_by_source_updated) == (1, 2, 1, 1)
    assert rows_of(stock.read()) == [(2, 25), (3, -1), (4, 40)]


def test_upsert_overwrite_and_upkeep(stock):
    done = stock.merge(pa.table({"id": [3, 4], "count": [31, 40]}), mode="merge-on-read")
    assert (done.inserted, done.updated) == (1, 1)
    assert stock.compact()["rewritten_data_files"] > 0
    assert stock.expire("+1s", retain_last=1)["snapshots"] == 2
    assert rows_of(stock.read()) == [(1, 10), (2, 20), (3, 31), (4, 40)]
    stock.add_columns(pa.schema([("note", pa.string())]))
    stock.overwrite(pa.record_batch({"id": [7], "count": [70], "note": ["new"]}))
    assert rows_of(stock.read()) == [(7, 70, "new")]


def test_values_of_other_types(tmp_path):
    schema = pa.schema(
        [("price", pa.decimal128(9, 2)), ("at", pa.timestamp("us", "UTC")), ("name", pa.string())]
    )
    table = tailrace.create(tmp_path / "t", schema)
    table.insert(pa.Table.from_pylist([{}], schema))
    table.update(
        {"price": Decimal("1.5"), "at": datetime(2027, 1, 1, 9), "name": "null"}, time_zone="Asia/Tokyo"
    )
    assert rows_of(table.read()) == [(Decimal("1.50"), datetime(2027, 1, 1, tzinfo=UTC), "null")]


def test_a_read_feeds_a_write(stock, tmp_path):
    copy = tailrace.create(tmp_path / "copy", stock)
    copy.insert(stock.read(where="id > 1"))
    assert rows_of(copy.read()) == [(2, 20), (3, 30)]


def test_an_input_that_fails_commits_nothing(stock):
    def batches():
        yield pa.record_batch({"id": [8], "count": [80]})
        raise RuntimeError("the feed broke")

    schema = pa.schema([("id", pa.int64()), ("count", pa.int64())])
    with pytest.raises(tailrace.Error, match="the feed broke"):
        stock.insert(pa.RecordBatchReader.from_batches(schema, batches()))
    assert len(rows_of(stock.read())) == 3


def test_wrong_calls_change_nothing(stock):
    with pytest.raises(tailrace.UsageError, match="needs a condition"):
        stock.delete([])
    with pytest.raises(tailrace.UsageError, match="not Arrow data"):
        stock.insert([{"id": 4}])
    with pytest.raises(tailrace.UsageError, match="merge-on-read"):
        stock.delete("id = 1", mode="fast")
    with pytest.raises(tailrace.UnsupportedError):
        stock.repair_partitions()
    assert stock.history().to_arrow().num_rows == 1
