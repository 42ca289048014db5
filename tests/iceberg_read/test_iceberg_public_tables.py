"""Tables that other engines wrote, and that were moved afterwards."""

import datetime
import decimal
import uuid
from collections import Counter

import pytest

from iceberg_read.reading import Reader
from support.public_tables import PUBLIC_TABLES


@pytest.fixture
def public(command, shared_dir):
    return lambda name: Reader(command, shared_dir / "tables" / name)


@pytest.mark.parametrize("name", PUBLIC_TABLES)
def test_whole_table_and_whole_history(public, name):
    assert public(name).arrow().num_rows == PUBLIC_TABLES[name]
    # This table's compaction changed what its mapping gives for the column that was added again.
    reader = public(name).at(columns="a" if name == "name_mapping" else None)
    assert Counter(reader.rows(start=1)) == Counter(reader.rows())


def test_copy_on_write_delete_gives_only_deletes(public):
    table = public("lineitem_iceberg")
    assert table.arrow(start=1746188479060, end=1746188480005).num_rows == 60175
    kinds = table.arrow(start=1746188480005, as_="changes")["_change_type"].to_pylist()
    assert Counter(kinds) == {"delete": 8382}


def test_equality_deletes_commit_by_commit(public):
    states = {3811: [1, 2, 3, 4], 3998: [1, 3, 4], 4134: [1, 4], 4287: [1, 4, 5, 6], 4430: [1, 4, 5]}
    for time, ids in states.items():
        assert public("mytable_partitioned").ids(start=1, end=1760585150001 + time) == ids


def test_appends_one_by_one(public):
    table = public("is_null_is_not_null")
    ids = table.arrow("history")["snapshot_id"].to_pylist()
    assert sorted(len(table.rows(to_snapshot=each)) for each in ids) == [3, 6, 8]


def test_a_column_added_again_is_null(public):
    table = public("name_mapping").arrow()
    assert (table["a"].null_count, table["b"].null_count) == (0, 10000)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("partition_bigint", [-(2**63), 2**63 - 1]),
        ("partition_bool", [False, True]),
        ("partition_timestamp", ["2023-05-15T14:30:45", "2023-08-22T09:15:20"]),
        ("partition_decimal_integer", list(map(decimal.Decimal, ["1.23", "42.563", "1234.5432"]))),
    ],
)
def test_partition_column_absent_from_files(public, name, values):
    found = public(name).ids(columns="partition_col")
    assert [each.isoformat() if isinstance(each, datetime.datetime) else each for each in found] == values
    assert public(name).ids(columns="partition_col", where=f"partition_col = {values[0]}") == found[:1]


def test_defaults_fill_the_older_file(public):
    table = public("add_columns_with_defaults").arrow()
    assert all(column.null_count == 0 for column in table.columns)
    older = table.slice(0, 1).to_pylist()[0]
    assert older == older | {
        "col_boolean": True,
        "col_integer": 342342,
        "col_long": -(2**63),
        "col_float": pytest.approx(0.34234),
        "col_double": 0.342343242342342,
        "col_decimal": decimal.Decimal("12345.00"),
        "col_date": datetime.date(2003, 10, 20),
        "col_time": datetime.time(microsecond=12345),
        "col_timestamp": datetime.datetime(1970, 1, 1, microsecond=12345),
        "col_timestamptz": datetime.datetime(1970, 1, 1, microsecond=12345, tzinfo=datetime.UTC),
        "col_string": "HELLO",
        "col_uuid": uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        "col_fixed": bytes.fromhex("010203ff03"),
        "col_binary": bytes.fromhex("0102"),
    }


def test_uuid_bounds_lose_no_row(public):
    values = public("uuid").ids()
    assert all(isinstance(each, uuid.UUID) for each in values)
    for each in (values[0], values[4], values[-1]):
        assert public("uuid").ids(where=f"uuid >= {each}") == [v for v in values if v >= each]


def test_filter_across_specs(public):
    table = public("hive_partitioned_table")
    views = [row for row in table.rows(columns="event_type,user_id") if row[0] == "view"]
    assert views
    assert table.rows(columns="event_type,user_id", where="event_type = view") == views
