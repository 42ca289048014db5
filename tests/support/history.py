"""Helpers for tests that write a history and read windows of it."""

import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa


def mark():
    """A time in epoch milliseconds that is after every commit so far, and before any to come."""
    time.sleep(0.002)
    now = time.time_ns() // 1_000_000
    time.sleep(0.002)
    return now


def instant(millis, zone=UTC):
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=millis)).astimezone(zone)


def wall_clock(millis, zone):
    return instant(millis, zone).strftime("%F %T.%f")


def rows_of(data, *columns):
    """The rows of any Arrow data, as sorted tuples."""
    table = pa.table(data)
    values = [table[name].to_pylist() for name in columns or table.column_names]
    return sorted(zip(*values, strict=True), key=repr)
