"""Drives the command over an Iceberg table, and checks its answers against the table's known states."""

import os
import random
import subprocess
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from support.commands import run

ADDITIONS = ("insert", "update_after")


def frozen(value):
    """A hashable value in which NaN equals NaN."""
    if isinstance(value, dict):
        return tuple(map(frozen, value.values()))
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return "NaN" if value != value else value


def tuples(table):
    return [frozen(row) for row in table.to_pylist()]


def bag(table):
    return Counter(tuples(table))


def flags(options):
    for name, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            if each is not None:
                yield f"--{name.rstrip('_').replace('_', '-')}={each}"


class Reader:
    """Keyword arguments become flags: `as_="net"` is `--as=net`."""

    def __init__(self, command, table, **options):
        self.command, self.table, self.options = command, str(table), options
        self.notes = ""

    def at(self, **options):
        return Reader(self.command, self.table, **self.options, **options)

    def run(self, verb, *extra, **options):
        arguments = [self.command, verb, self.table, "--format=arrow", *extra, *flags(self.options | options)]
        done = subprocess.run(arguments, capture_output=True, check=False, timeout=120)
        self.notes = done.stderr.decode()
        return done.returncode, pa.ipc.open_stream(
            done.stdout
        ).read_all() if done.stdout and not done.returncode else None

    def arrow(self, verb="read", *extra, **options):
        status, table = self.run(verb, *extra, **options)
        assert status == 0, f"status {status}: {self.notes}"
        return pa.table({}) if table is None else table

    def rows(self, **options):
        return tuples(self.arrow(**options))

    def ids(self, **options):
        return sorted(row[0] for row in self.rows(**options))

    def changes(self, as_="changes", **options):
        """Each as (kind, row)."""
        return [change[:2] for change in split_changes(self.arrow(as_=as_, **options))]

    def error(self, verb="read", *extra, **options):
        status, _ = self.run(verb, *extra, **options)
        assert status in (1, 2), f"status {status}: {self.notes}"
        return self.notes

    def drain(self, checkpoint, **options):
        return self.arrow("stream", "--available-now", checkpoint=checkpoint, **options)

    def drain_ids(self, checkpoint, **options):
        return [row[0] for row in tuples(self.drain(checkpoint, **options))]

    def drain_error(self, checkpoint, **options):
        return self.error("stream", "--available-now", checkpoint=checkpoint, **options)


def split_changes(table):
    """Each as (kind, row, commit time in milliseconds)."""
    if not table.num_rows:
        return []
    times = table["_commit_time"].cast(pa.timestamp("ms", "UTC")).cast(pa.int64()).to_pylist()
    rows = tuples(table.drop_columns(["_change_type", "_commit_time"]))
    return list(zip(table["_change_type"].to_pylist(), rows, times, strict=True))


@dataclass
class State:
    """The rows that a snapshot holds, by its writer's account."""

    id: int
    time: int
    rows: Counter


def applied(rows, changes):
    rows = Counter(rows)
    for kind, row, *_ in changes:
        rows[row] += 1 if kind in ADDITIONS else -1
        assert rows[row] >= 0, f"{row} is removed, but was not there"
    return +rows


def expected_changes(states, first, end):
    changes = Counter()
    for index in range(first, end):
        before, state = states[index - 1].rows if index else Counter(), states[index]
        for kind, rows in (("delete", before - state.rows), ("insert", state.rows - before)):
            changes.update((kind, row, state.time) for row in rows.elements())
    return changes


def expected_rows(states, first, end):
    kept = Counter()
    for index in range(first, end):
        before, after = states[index - 1].rows if index else Counter(), states[index].rows
        kept = kept - (before - after) + (after - before)
    return kept


def check_window(reader, states, first, end, bounds, key):
    """The commits of `states[first:end]`, which `bounds` selects. `key` is the first column, if that is unique."""
    before, after = states[first - 1].rows if first else Counter(), states[end - 1].rows
    expected = expected_changes(states, first, end)
    changes = split_changes(reader.arrow(as_="changes", **bounds))
    assert Counter(changes) == expected
    assert applied(before, changes) == after
    assert bag(reader.arrow(**bounds)) == expected_rows(states, first, end)
    assert applied(before, sorted(reader.changes("net", **bounds), key=lambda change: change[0])) == after
    if not key:
        return
    touched = {row[0] for _, row, _ in expected}
    assert bag(reader.arrow(key=key, **bounds)) == Counter(row for row in after if row[0] in touched)
    copy = {row[0]: row for row in before}
    net = reader.changes("net", key=key, **bounds)
    assert sorted(row[0] for _, row in net) == sorted(touched)
    for kind, row in net:
        copy.pop(row[0], None)
        if kind in ADDITIONS:
            copy[row[0]] = row
    assert Counter(copy.values()) == after


def check_laws(reader, states, key=None, filters=(), windows=3, seed=0):
    """`states` are a whole history, oldest first. `filters` are pairs of a --where and the same in Python."""
    chooser = random.Random(seed)
    assert bag(reader.arrow()) == states[-1].rows
    check_window(reader, states, 0, len(states), {"start": 1}, key)
    starts = [i for i in range(1, len(states)) if states[i].time > states[i - 1].time]
    for turn in range(windows):
        if turn % 2 and len(starts) > 1:
            first, end = sorted(chooser.sample(starts, 2))
            bounds = {"start": states[first].time, "end": states[end].time}
        else:
            first, end = sorted(chooser.sample(range(1, len(states) + 1), 2))
            bounds = {"after_snapshot": states[first - 1].id, "to_snapshot": states[end - 1].id}
        check_window(reader, states, first, end, bounds, key)
    everything = expected_changes(states, 0, len(states))
    for where, passes in filters:
        assert bag(reader.arrow(where=where)) == Counter(filter(passes, states[-1].rows.elements())), where
        changes = split_changes(reader.arrow(as_="changes", start=1, where=where))
        assert Counter(changes) == Counter(each for each in everything.elements() if passes(each[1])), where


def check_starting_modes(reader, folder, oldest, oldest_added, newest, write_more):
    """Starts a stream of changes in each mode, calls `write_more`, which gives the new rows, and drains again.

    `oldest` and `newest` are the rows of the oldest retained and the current snapshot, and `oldest_added` the
    state just before the oldest commit that can be delivered.
    """
    starts = {
        "earliest": oldest_added,
        "latest": newest,
        "earliest-snapshot": Counter(),
        "latest-snapshot": Counter(),
    }
    for mode, start in starts.items():
        changes = split_changes(reader.drain(folder / mode, starting_offset=mode, as_="changes"))
        assert applied(start, changes) == newest, mode
        first_batch = {"earliest-snapshot": oldest, "latest-snapshot": newest}.get(mode, Counter())
        assert applied(Counter(), changes[: first_batch.total()]) == first_batch, mode
        if mode.startswith("latest"):
            assert len(changes) == first_batch.total(), mode
    later = write_more()
    for mode in starts:
        changes = split_changes(reader.drain(folder / mode, starting_offset=mode, as_="changes"))
        assert Counter(each[:2] for each in changes) == Counter(
            [("delete", row) for row in (newest - later).elements()]
            + [("insert", row) for row in (later - newest).elements()]
        ), mode


def check_conformance(program, path):
    """Runs the conformance kit on the table in a folder or metadata file."""
    only = ["--no-skip", "--test-case=the laws hold on a given table"]
    report = run(program("test_iceberg_read"), *only, env=os.environ | {"TAILRACE_TEST_TABLE": str(path)})
    assert " 1 passed" in report
