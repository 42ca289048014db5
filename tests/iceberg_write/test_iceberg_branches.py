"""Row operations on a branch that PyIceberg made, and reads back."""

from collections import Counter
from random import Random

import pytest
from pyiceberg.catalog.sql import SqlCatalog

import tailrace
from iceberg_write import model

ROWS = [(key, "a", key) for key in range(20)]


@pytest.fixture
def uri(tmp_path):
    return f"sqlite:///{tmp_path}/catalog.db"


@pytest.fixture
def peer(uri):
    tailrace.create("db.t", model.SCHEMA, uri).insert(model.to_arrow(ROWS))
    table = SqlCatalog("default", uri=uri).load_table("db.t")
    head = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_branch(head, "audit").create_tag(head, "first").commit()
    return table


def rows_at(peer, ref):
    return model.bag(peer.refresh().scan().use_ref(ref).to_arrow())


@pytest.mark.parametrize("mode", model.MODES)
def test_a_branch_and_main_change_apart(uri, peer, mode):
    tables = {ref: tailrace.open("db.t", uri, ref=ref) for ref in ("audit", "main")}
    rows, random = dict.fromkeys(tables, ROWS), Random(mode)
    for make in (model.insert, model.update, model.merge, model.delete):
        for ref, table in tables.items():
            operation = make(random, rows[ref])
            assert operation.call(table, mode=mode).snapshot_id == peer.refresh().refs()[ref].snapshot_id
            rows[ref] = operation.after
            assert {ref: rows_at(peer, ref) for ref in tables} == {ref: Counter(rows[ref]) for ref in tables}
    assert tables["audit"].compact()["snapshot_id"] == peer.refresh().refs()["audit"].snapshot_id
    assert model.bag(tables["audit"].read().to_arrow()) == Counter(rows["audit"])
    tables["audit"].overwrite(model.to_arrow(ROWS[:1]))
    assert rows_at(peer, "audit") == Counter(ROWS[:1])
    assert rows_at(peer, "main") == Counter(rows["main"])


def test_a_tag_and_a_missing_branch_take_no_write(uri, peer):
    with pytest.raises(tailrace.UsageError, match="is a tag"):
        tailrace.open("db.t", uri, ref="first").delete("id = 1")
    with pytest.raises(tailrace.NotFoundError, match="no branch or tag 'other'"):
        tailrace.open("db.t", uri, ref="other")
    assert rows_at(peer, "first") == Counter(ROWS)
