"""Seeded random histories of rows (id, part, v)."""

import random
import time
from collections import Counter

import pyarrow as pa

from iceberg_read.reading import State, bag
from iceberg_read.writing import Writer

SCHEMA = pa.schema([("id", pa.int64()), ("part", pa.int32()), ("v", pa.string())])
TEXTS = [None, "a", "b", "c", "z" * 20]
FILTERS = [
    ("id < 12", lambda row: row[0] < 12),
    ("part = 1", lambda row: row[1] == 1),
    ("v is null", lambda row: row[2] is None),
    ("v >= 'b'", lambda row: row[2] is not None and row[2] >= "b"),
]


def by_pyiceberg(folder, seed, version, unique):
    """Appends, deletes, overwrites and changes of spec through PyIceberg's API, with its own scans as the truth."""
    chooser = random.Random(seed)
    merging = {"commit.manifest-merge.enabled": "true", "commit.manifest.min-count-to-merge": "3"}
    writer = Writer(folder, SCHEMA, {"format-version": str(version), **(merging if seed % 2 else {})})
    table, next_id = writer.table, 0

    def row(key):
        return key, chooser.randrange(3), chooser.choice(TEXTS)

    for step in range(12):
        time.sleep(0.002)
        action = chooser.choice(["append", "append", "delete", "drop", "overwrite"]) if step > 1 else "append"
        if step in (3, 8):
            with table.update_spec() as update:
                update.add_identity("part" if step == 3 else "v")
        if action == "append":
            keys = range(next_id, next_id := next_id + 5)
            writer.append(*(row(key if unique else key % 7) for key in keys))
        elif action == "delete":
            table.delete(f"id = {chooser.randrange(next_id)} or v = 'c'")
        elif action == "drop":
            table.delete(f"part = {chooser.randrange(3)}")
        else:
            low = chooser.randrange(next_id - 2)
            table.overwrite(writer.batch([row(low), row(low + 1)]), f"id >= {low} and id <= {low + 2}")
    logged = {entry.snapshot_id: entry.timestamp_ms for entry in table.metadata.snapshot_log}
    return writer, [
        State(
            each.snapshot_id,
            logged[each.snapshot_id],
            bag(table.scan(snapshot_id=each.snapshot_id).to_arrow()),
        )
        for each in table.snapshots()
    ]


class DeleteFiles:
    """Commits of position and equality deletes, with a list of each file's live rows as the truth."""

    def __init__(self, folder, seed, partitioned):
        self.chooser = random.Random(seed)
        self.writer = Writer(folder, SCHEMA)
        self.partitioned = partitioned
        if partitioned:
            with self.writer.table.update_spec() as update:
                update.add_identity("part")
        self.files = {}
        self.states = []
        for step in range(16):
            self.part = self.chooser.randrange(2)
            actions = [self.append, self.delete_positions, self.delete_equal, self.upsert, self.rewrite]
            snapshot = (self.chooser.choice(actions) if step > 3 and self.live() else self.append)()
            rows = Counter(row for _, rows in self.files.values() for row in rows if row)
            self.states.append(State(snapshot.snapshot_id, snapshot.timestamp_ms, rows))

    def options(self):
        return {"partition": (self.part,) if self.partitioned else (), "metrics": self.chooser.random() < 0.7}

    def live(self):
        return [
            (path, position, row)
            for path, (_, rows) in self.files.items()
            for position, row in enumerate(rows)
            if row and (not self.partitioned or row[1] == self.part)
        ]

    def data(self, rows=None):
        low = self.chooser.randrange(20)
        rows = rows or [
            (low + self.chooser.randrange(6), self.part, self.chooser.choice(TEXTS)) for _ in range(8)
        ]
        file = self.writer.file(rows, **self.options())
        self.files[file.file_path] = file, rows
        return file

    def positions(self):
        live = self.live()
        chosen = [each[:2] for each in self.chooser.sample(live, min(len(live), self.chooser.choice([1, 4])))]
        for path, position in chosen:
            self.files[path][1][position] = None
        return self.writer.position_deletes(chosen, **self.options())

    def equalities(self):
        columns = self.chooser.choice([[0], [2], [0, 2]])
        key = tuple(self.chooser.choice(self.live())[2][column] for column in columns)
        for path, position, row in self.live():
            if tuple(row[column] for column in columns) == key:
                self.files[path][1][position] = None
        return self.writer.equality_deletes([SCHEMA.names[c] for c in columns], [key], **self.options())

    def append(self):
        return self.writer.commit("append", [self.data()])

    def delete_positions(self):
        return self.writer.commit("delete", [self.positions()])

    def delete_equal(self):
        return self.writer.commit("delete", [self.equalities()])

    def upsert(self):
        """As Flink does: equality deletes spare the commit's own rows, and position deletes do not."""
        return self.writer.commit("overwrite", [self.equalities(), self.data(), self.positions()])

    def rewrite(self):
        file, rows = self.files.pop(self.chooser.choice(self.live())[0])
        kept = [row for row in rows if row]
        operation = self.chooser.choice(["replace", "overwrite"])
        kept = kept[1:] if operation == "overwrite" else kept
        return self.writer.commit(operation, [self.data(kept)] if kept else [], [file])
