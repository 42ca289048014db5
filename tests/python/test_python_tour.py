"""The examples of docs/python.md."""

from datetime import timedelta

import pyarrow
from pyarrow.compute import field

import tailrace
from support.history import rows_of


def test_the_tour(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    catalog = "sqlite:///catalog.db"
    placed = pyarrow.table({"id": [1, 2, 3], "status": ["placed"] * 3})
    orders = tailrace.create("shop.orders", placed, catalog=catalog, key="id")
    orders.insert(placed)
    orders.update({"status": "paid"}, where="id = 2")

    orders = tailrace.open("shop.orders", catalog=catalog)
    latest = pyarrow.table(orders.read(start=timedelta(hours=1), key=["id"]))
    assert rows_of(latest) == [(1, "placed"), (2, "paid"), (3, "placed")]

    seen = []
    with orders.stream("checkpoint", reading="changes", available_now=True) as stream:
        for batch in stream:
            seen.append(batch.to_arrow())
            batch.acknowledge()
    assert sum(map(len, seen)) == 5

    news = pyarrow.table({"id": [1, 3, 4], "status": ["cancelled", "paid", "placed"]})
    summary = orders.merge(
        news,
        on="id",
        clauses=[
            tailrace.when_matched(field("source", "status") == "cancelled").delete(),
            tailrace.when_matched().update(),
            tailrace.when_not_matched().insert(),
        ],
    )
    assert (summary.inserted, summary.updated, summary.deleted) == (1, 1, 1)

    orders.sync("warehouse/orders_copy", available_now=True)
    assert rows_of(tailrace.open("warehouse/orders_copy").read()) == [(2, "paid"), (3, "paid"), (4, "placed")]
