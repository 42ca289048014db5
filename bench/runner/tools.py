"""Timing, generated data and equality checks."""

import inspect
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from peers.cache import cached_folder

T = TypeVar("T")


def program(name: str) -> str:
    return str(Path(os.environ["TAILRACE_BUILD"], "bin", name))


def dataset(name: str, fill: Callable[..., object], *arguments: object) -> Path:
    """The folder that `fill(folder, *arguments)` made. It is made again when that function's text changes."""
    recipe = inspect.getsource(fill) + repr(arguments)
    return cached_folder(f"data/{name}", recipe, lambda folder: fill(folder, *arguments))


def best_of(
    work: Callable[[], T], runs: int = 5, before: Callable[[], object] | None = None
) -> tuple[float, T]:
    """The seconds of the fastest run, and the last run's result. `before` runs untimed ahead of each."""
    best = float("inf")
    results: list[T] = []
    for _ in range(runs):
        results.clear()
        if before:
            before()
        start = time.perf_counter()
        results.append(work())
        best = min(best, time.perf_counter() - start)
    return best, results[0]


def race(contenders: Mapping[str, Callable[[], Any]], expected: Any, runs: int = 3) -> dict[str, float]:
    """Times each contender, and checks that it gave the rows of `expected`."""
    seconds = {}
    for name, work in contenders.items():
        seconds[name], rows = best_of(work, runs)
        assert_same_rows(rows, expected, name)
    return seconds


def assert_same_rows(actual: Any, expected: Any, label: str = "the result") -> None:
    """Compares two sources of Arrow data as multisets of rows, in the column names and types of `expected`."""
    import polars

    wanted = pa.table(expected)
    given = pa.table(actual).select(wanted.column_names).cast(wanted.schema)
    ours, theirs = (polars.DataFrame(table).hash_rows().sort() for table in (given, wanted))
    if not ours.equals(theirs):
        raise AssertionError(f"{label} differs: {given.num_rows} rows, against {wanted.num_rows} expected")


def run_json(*command: object) -> Any:
    """Runs a program that times itself, and parses the JSON that it prints."""
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def peak_memory(command: Sequence[object]) -> float:
    """Runs a program with its output dropped, and returns its peak resident size in MiB."""
    # A child's peak starts at its parent's size, so a small process stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return run_json(sys.executable, "-S", "-c", measure, *command) / 1024
