"""Wide rows that a rewrite copied are paired by their first columns, and must cancel just as narrow ones do."""

from collections import Counter
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.io.pyarrow import schema_to_pyarrow

import tailrace
from iceberg_read.writing import Writer

CELLS = [
    (pa.float64(), [0.0, -0.0, float("nan"), None]),
    (pa.string(), ["", "a", None]),
    (pa.list_(pa.float64()), [[], [0.0], [-0.0], [float("nan")], [None], None]),
    (pa.bool_(), [False, True, None]),
] * 4
SCHEMA = pa.schema(
    [(name, pa.int64()) for name in "abcd"] + [(f"c{i}", kind) for i, (kind, _) in enumerate(CELLS)]
)


def one_group(writer, rows):
    file = writer.file(rows, metrics=False)
    pq.write_table(writer.batch(rows).cast(schema_to_pyarrow(writer.table.schema())), file.file_path)
    return file


def without(rows, others):
    """The oldest of equal rows cancel. Their text tells the zeros apart, and makes NaNs alike."""
    left, kept = Counter(map(repr, others)), []
    for row in map(repr, rows):
        left[row] -= 1
        kept += [row] * (left[row] < 0)
    return kept


@pytest.mark.parametrize("seed", range(6))
def test_the_changes_are_the_difference_in_order(tmp_path, seed):
    random = Random(seed)
    # Some rows share their first columns, and some of those all.
    old = [(i, 0, 0, 0, *(random.choice(values) for _, values in CELLS)) for i in range(1500)]
    for _ in range(10):
        twin, at = random.choice(old), random.randrange(len(old))
        old[at] = twin if random.random() < 0.5 else twin[:4] + old[at][4:]
    new = list(old)
    for _ in range(8):
        at, column = random.randrange(len(new)), random.randrange(len(CELLS))
        new[at] = (*new[at][: 4 + column], random.choice(CELLS[column][1]), *new[at][5 + column :])
    twins = [row for row in old if sum(other[0] == row[0] for other in old) > 1]
    for row in random.sample(twins, 3):
        del new[next(i for i, other in enumerate(new) if other[0] == row[0])]
    new += random.sample(twins, 3)

    writer = Writer(tmp_path, SCHEMA)
    before = [one_group(writer, old[:700]), one_group(writer, old[700:])]
    first = writer.commit("append", before)
    writer.commit("overwrite", [one_group(writer, new[:1000]), one_group(writer, new[1000:])], before)
    found = tailrace.open("db.t", writer.uri).read(after_snapshot=first.snapshot_id, reading="changes")
    changes = [tuple(row.values()) for row in found.to_arrow().to_pylist()]
    assert [repr(row[:-2]) for row in changes if row[-2] == "delete"] == without(old, new)
    assert [repr(row[:-2]) for row in changes if row[-2] == "insert"] == without(new, old)
