"""An Iceberg table of appended changes, for the suites that use the Python module."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from .tools import dataset


def _fill(folder: Path, rows: int, keys: int, commits: int) -> None:
    import tailrace

    random = np.random.default_rng(7)
    statuses = pa.array(["placed", "paid", "packed", "shipped", "returned"])
    for offsets in np.array_split(np.arange(rows), commits):
        size = len(offsets)
        changes = pa.table(
            {
                "id": random.integers(keys, size=size),
                "seq": offsets,
                "amount": random.integers(100_000, size=size) / 100,
                "status": statuses.take(random.integers(len(statuses), size=size)),
            }
        )
        tailrace.create(folder / "db/changes", changes, if_not_exists=True).insert(changes)


def changelog(rows: int, keys: int, commits: int) -> Path:
    """The table's folder. `seq` rises from row to row, so that a peer can tell which change is the latest."""
    return dataset("changelog", _fill, rows, keys, commits) / "db/changes"
