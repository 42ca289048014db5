"""One piece of work, in terms that every contender understands, and how results are compared."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

CHEAP = "amount < 10"  # What updates and deletes select: 1% of the rows. main.cpp has it too.

Digest = tuple[int, int]
# The seconds that a job took and, if that was asked for and it gave rows, their digest.
Outcome = tuple[float, Digest | None]


@dataclass(frozen=True, kw_only=True)
class Job:
    verb: str  # read, export, stream, insert, merge, update, delete, compact or sync
    source: str = ""  # The metadata file of the table that is read.
    reading: str = "rows"
    key: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    snapshots: tuple[int, ...] = ()  # A window's: the one before it, then its own.
    input: str = ""  # An Arrow file of the rows to write.
    output: str = ""  # A file of text, or a checkpoint.
    catalog: str = ""
    target: str = ""

    @property
    def after(self) -> int | None:
        return self.snapshots[0] if self.snapshots else None


Contender = Callable[[Job, bool], Outcome]


def digest(rows: Any) -> Digest:
    """The number of rows and the sum of their hashes. Of a change, only whether it adds or removes counts."""
    frame = pl.DataFrame(rows)
    if "_change_type" in frame.columns:
        added = pl.col("_change_type").is_in(["insert", "update_after"])
        frame = frame.with_columns(added=added).drop("_change_type", "_commit_time")
    return frame.height, int(frame.hash_rows().sum())


def digest_of_text(file: Path, like: pl.Schema) -> Digest:
    if file.suffix == ".jsonl":
        return digest(pl.read_ndjson(file, schema=like))
    nested = {name: kind for name, kind in like.items() if kind.is_nested()}
    rows = pl.read_csv(file, schema={**like, **dict.fromkeys(nested, pl.String())})
    return digest(rows.with_columns(pl.col(name).str.json_decode(kind) for name, kind in nested.items()))


def timed(work: Callable[[], Any], checked: bool) -> Outcome:
    start = time.perf_counter()
    rows = work()
    return time.perf_counter() - start, digest(rows) if checked else None
