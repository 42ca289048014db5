from types import SimpleNamespace

import pyarrow as pa
import pytest

import tailrace
from support.history import mark


@pytest.fixture
def shop(tmp_path):
    """An Iceberg table with three commits, and the times around them."""
    catalog = f"sqlite:///{tmp_path}/catalog.db"
    schema = pa.schema([("id", pa.int64()), ("status", pa.string())])
    orders = tailrace.create("shop.orders", schema, catalog)
    times = [mark()]
    for ids, status in (([1, 2], "placed"), ([2, 3], "paid"), ([3], "shipped")):
        orders.insert(pa.table({"id": ids, "status": [status] * len(ids)}))
        times.append(mark())
    return SimpleNamespace(catalog=catalog, orders=orders, times=times)
