"""The rows of each shape. All have `id`, `seq` (distinct, and rising from row to row), `amount` and `status`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

STATUSES = pa.array(["placed", "paid", "packed", "shipped", "returned"])
SCATTER = -7046029254386353131


def labelled(prefix: str, numbers: Any) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def wide_columns(random: np.random.Generator, count: int) -> dict[str, Any]:
    words = labelled("word-", np.arange(300))
    kinds: list[Callable[[], Any]] = [
        lambda: random.integers(1_000_000, size=count),
        lambda: pa.array(random.integers(100_000, size=count) / 100, mask=random.random(count) < 0.1),
        lambda: words.take(random.integers(len(words), size=count)),
        lambda: random.integers(50, size=count, dtype=np.int32),
        lambda: random.random(count) < 0.3,
    ]
    return {f"c{index}": kinds[index % len(kinds)]() for index in range(196)}


def nested_columns(random: np.random.Generator, count: int) -> dict[str, Any]:
    ends = np.concatenate([[0], random.integers(5, size=count).cumsum()]).astype(np.int32)
    items = pa.StructArray.from_arrays(
        [labelled("sku-", random.integers(5000, size=ends[-1])), random.integers(9, size=ends[-1])],
        ["sku", "quantity"],
    )
    address = [labelled("city-", random.integers(900, size=count)), random.integers(9000, size=count) / 100]
    return {
        "tags": pa.ListArray.from_arrays(ends, random.integers(100_000, size=ends[-1])),
        "items": pa.ListArray.from_arrays(ends, items),
        "address": pa.StructArray.from_arrays(address, ["city", "latitude"]),
    }


def rows(shape: str, first: int, count: int, keys: int) -> pa.Table:
    """The rows from `seq` = `first` on, with ids below `keys` where the shape draws them."""
    random = np.random.default_rng(first)
    seq = np.arange(first, first + count)
    ids = random.integers(keys, size=count)
    special: dict[str, Any] = {
        "long": lambda: {"id": labelled(f"https://example.com/{'a/long/shared/path/' * 3}", ids)},
        "composite": lambda: {"id": ids // 100, "region": labelled("region-", ids % 100)},
        "skewed": lambda: {"id": random.zipf(1.2, count) % keys * SCATTER},
        "sorted": lambda: {"id": seq // 5},
        "distinct": lambda: {"id": seq * SCATTER},
        "counted": lambda: {"id": seq},
        "upserts": lambda: {"id": random.choice(keys, count, replace=False)},
        "wide": lambda: wide_columns(random, count),
        "nested": lambda: nested_columns(random, count),
        "plain": dict,
    }
    common = {
        "id": ids,
        "seq": seq,
        "amount": random.integers(100_000, size=count) / 100,
        "status": STATUSES.take(random.integers(len(STATUSES), size=count)),
    }
    return pa.table(common | special[shape]())
