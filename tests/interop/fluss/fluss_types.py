"""Every Fluss type, with values at its edges and the Arrow type that it is read as."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa

MOMENTS = [
    datetime(2027, 1, 2, 3, 4, 5, 678901),
    datetime(1969, 12, 31, 23, 59, 58, 999001),
    datetime(1970, 1, 1),
]
MILLIS = [moment.replace(microsecond=moment.microsecond // 1000 * 1000) for moment in MOMENTS]
SECONDS = [moment.replace(microsecond=0) for moment in MOMENTS]
TIMES = [time(23, 59, 59, 999000), time(0, 0), time(12, 30, 1, 5000)]
LONG = [Decimal("-9999999999999999999999999999.9999999999"), Decimal("0E-10"), Decimal("0.0000000128")]
POINT = pa.struct([("x", pa.int32()), ("label", pa.string())])


def list_of(element):
    return pa.list_(pa.field("element", element))


SCALARS = {
    "flag": ("BOOLEAN", pa.bool_(), [True, False, True]),
    "tiny": ("TINYINT", pa.int8(), [-128, 0, 127]),
    "small": ("SMALLINT", pa.int16(), [-32768, 0, 32767]),
    "whole": ("INT", pa.int32(), [-(2**31), 129, 2**31 - 1]),
    "big": ("BIGINT", pa.int64(), [-(2**63), 256, 2**63 - 1]),
    "single": ("FLOAT", pa.float32(), [-1.5, 0.0, 2.0**100]),
    "wide": ("DOUBLE", pa.float64(), [-1e-300, 0.0, 1e300]),
    "code": ("CHAR(5)", pa.string(), ["abcde", "", "é"]),
    "text": ("STRING", pa.string(), ["longer than a slot, ünïcödé", "", "seven77"]),
    "digest": ("BINARY(3)", pa.binary(3), [b"\x00\x01\x02", b"\xff\x00\x00", b"abc"]),
    "blob": ("BYTES", pa.binary(), [b"\x00\xff" * 100, b"", b"ends in \x00"]),
    "price": (
        "DECIMAL(9, 2)",
        pa.decimal128(9, 2),
        [Decimal("-9999999.99"), Decimal("0.00"), Decimal("1.28")],
    ),
    "exact": ("DECIMAL(38, 10)", pa.decimal128(38, 10), LONG),
    "day": ("DATE", pa.date32(), [date(1, 1, 1), date(1970, 1, 1), date(9999, 12, 31)]),
    "time0": ("TIME(0)", pa.time32("s"), [value.replace(microsecond=0) for value in TIMES]),
    "time3": ("TIME(3)", pa.time32("ms"), TIMES),
    "time6": ("TIME(6)", pa.time64("us"), TIMES),
    "time9": ("TIME(9)", pa.time64("ns"), TIMES),
    "stamp0": ("TIMESTAMP(0)", pa.timestamp("s"), SECONDS),
    "stamp3": ("TIMESTAMP(3)", pa.timestamp("ms"), MILLIS),
    "stamp6": ("TIMESTAMP(6)", pa.timestamp("us"), MOMENTS),
    "stamp9": ("TIMESTAMP(9)", pa.timestamp("ns"), MOMENTS),
    "instant3": ("TIMESTAMP_LTZ(3)", pa.timestamp("ms", "UTC"), [m.replace(tzinfo=UTC) for m in MILLIS]),
    "instant6": ("TIMESTAMP_LTZ(6)", pa.timestamp("us", "UTC"), [m.replace(tzinfo=UTC) for m in MOMENTS]),
}
ARRAYS = {
    f"{name}_list": (f"ARRAY<{sql}>", list_of(arrow), [[*values, None], [], values[:1] * 33])
    for name, (sql, arrow, values) in SCALARS.items()
    if name
    in ("flag", "small", "whole", "wide", "code", "text", "digest", "price", "exact", "time6", "stamp6")
}
NESTED = {
    "grid": ("ARRAY<ARRAY<INT>>", list_of(list_of(pa.int32())), [[[1, None], None, []], [], [[7]]]),
    "point": (
        "ROW<x INT, label STRING>",
        POINT,
        [{"x": -1, "label": "a"}, {"x": None, "label": None}, {"x": None, "label": "b"}],
    ),
    "route": (
        "ARRAY<ROW<x INT, label STRING>>",
        list_of(POINT),
        [[{"x": 1, "label": "the first stop"}, None], [], [{"x": None, "label": None}]],
    ),
    "counts": (
        "MAP<STRING, BIGINT>",
        pa.map_(pa.string(), pa.int64()),
        [[("a", 1), ("a long key", None)], [], [("", -1)]],
    ),
    "stops": (
        "MAP<INT, ARRAY<STRING>>",
        pa.map_(pa.int32(), list_of(pa.string())),
        [[(1, ["x", None]), (2, None)], [], [(3, [])]],
    ),
}
TYPES = {**SCALARS, **ARRAYS, **NESTED}

COLUMNS = {"id": "INT", **{name: sql for name, (sql, _, _) in TYPES.items()}}
SCHEMA = pa.schema([("id", pa.int32()), *((name, arrow) for name, (_, arrow, _) in TYPES.items())])
# Three full rows, one of nulls, and two with every other column null.
ROWS = [
    {
        "id": row,
        **{
            name: values[row % 3] if row < 3 or (row > 3 and (row + column) % 2) else None
            for column, (name, (_, _, values)) in enumerate(TYPES.items())
        },
    }
    for row in range(6)
]

LOG_FORMATS = {
    "zstd": {},
    "lz4": {"table.log.arrow.compression.type": "LZ4_FRAME"},
    "plain": {"table.log.arrow.compression.type": "NONE"},
    "indexed": {"table.log.format": "INDEXED"},
    "compacted": {"table.log.format": "COMPACTED"},
}
