"""Python beside C++: each pins a window of an open Iceberg table and reads it into an Arrow table.

Python calls `pyarrow.table(table.read(...))`. The two take turns, and their row counts are checked equal.
"""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

import tailrace
from runner import Figure, best_of, program, run_json
from runner.changelog import changelog

TARGETS = ["bench_python", "tailrace_python"]
LARGE = (20_000_000, 1_000_000, 40)
SMALL = (100, 10, 1)


def prepare() -> None:
    changelog(*LARGE)
    changelog(*SMALL)


def both(folder: Path, key: list[str], runs: int) -> tuple[float, dict[str, float]]:
    table = tailrace.open(folder)
    python = native = float("inf")
    for _ in range(3):
        seconds, rows = run_json(program("bench_python"), folder, runs, *key)
        native = min(native, seconds)
        seconds, result = best_of(lambda: pa.table(table.read(0, key=key)), runs)
        python = min(python, seconds)
        assert result.num_rows == rows
        del result
    return python, {"C++": native}


def bench_large() -> Iterator[Figure]:
    yield Figure("Python: read a window of 20M rows", *both(changelog(*LARGE), [], 4), target=1 / 1.05)
    yield Figure("Python: fold it to 1M keys", *both(changelog(*LARGE), ["id"], 4), target=1 / 1.05)


def bench_small() -> Iterator[Figure]:
    ours, peers = both(changelog(*SMALL), [], 200)
    yield Figure(
        "Python: read a window of 100 rows", ours, peers, limit=peers["C++"] + 0.001, note="C++ plus 1 ms."
    )
