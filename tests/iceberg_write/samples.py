"""Rows of every type that can be written."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa

PARTITIONS = [
    "flag, small, text, day, price, stamp",
    "bucket(3, id), bucket(4, text), bucket(5, wide), bucket(2, stamp), bucket(3, bytes), bucket(3, day)",
    "truncate(2, text), truncate(10, small), truncate(50, price), truncate(1, bytes), year(day), hour(stamp)",
    "month(day), day(stamp), place.zip",
]


def every_type():
    stamps = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2027, 3, 1, 5), None]
    return pa.table(
        {
            "id": [1, 2, 3],
            "flag": [True, False, None],
            "small": pa.array([-1, 17, None], pa.int32()),
            "single": pa.array([-1.5, float("inf"), None], pa.float32()),
            "double": [2.5, -1e300, None],
            "price": pa.array([Decimal("-0.01"), Decimal("14.20"), None], pa.decimal128(9, 2)),
            "long_price": pa.array([Decimal("-1.5"), Decimal(10**14), None], pa.decimal128(18, 2)),
            "wide": pa.array([Decimal(-(10**30)), Decimal("1.28"), None], pa.decimal128(38, 2)),
            "day": [dt.date(1969, 12, 31), dt.date(2027, 3, 1), None],
            "local": pa.array(stamps, pa.timestamp("us")),
            "stamp": pa.array(stamps, pa.timestamp("us", "UTC")),
            "text": ["../a b/%41=ä", "é" * 300, None],
            "bytes": [b"\x00\x01", b"\xff" * 20, None],
            "fixed": pa.array([b"ab", b"\xff\x00", None], pa.binary(2)),
            "place": [{"zip": 7, "height": 1.5}, {"zip": None, "height": 2.5}, None],
            "tags": [["a", None], [], None],
            "scores": pa.array([[("x", 1)], [], None], pa.map_(pa.string(), pa.int64())),
        }
    )


def beyond_spark():
    return pa.table(
        {
            "id": [1, 2],
            "clock": [dt.time(1, 2, 3, 4), None],
            "token": pa.array([uuid.UUID(int=2**127 + 5).bytes, None], pa.uuid()),
            "odd": [float("nan"), 1.0],
        }
    )
