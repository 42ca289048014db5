"""Input past a parser's limit, in a process that may allocate 1 GiB (`RLIMIT_DATA`).

A time is that of the whole process, which reads the file and must end with the message that names the cause. Files
for `create --like` go through the command, and the others through the headers.
"""

import json
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from runner import Figure, best_of, dataset, program

TARGETS = ["bench_limits", "tailrace_command"]
MIB = 1 << 20
RECORDED = Path(__file__).parents[2] / "tests/fluss/recorded"
ONE_STRING = json.dumps({"columns": [{"name": "s", "data_type": {"type": "STRING"}}]})

MEASURING = "Avro records no size, so zlib must unpack the first 256 MiB, which is not kept."

# The work, the file, and what the message must say. A file's name begins with its parser's.
CASES = [
    ("An Avro block that inflates to 2 GiB", "avro.deflate", "limit of 256 MiB"),
    ("The same in zstd", "avro.zstandard", "limit of 256 MiB"),
    ("An Avro schema nested a million deep", "avro.deep", "nest more than"),
    ("An Avro schema that expands to 2^40 types", "avro.doubling", "too large"),
    ("A gzipped metadata file of 2 GiB", "metadata.gz", "limit of 1024 MiB"),
    ("An Iceberg type nested a million deep", "metadata.deep", "nest more than"),
    ("A deletion vector that claims 2^63 bitmaps", "puffin.count", "cut short"),
    ("A Fluss reply that claims 2 GiB", "fluss_frame.long", "256 MiB"),
    ("A Fluss schema nested 15 million deep", "fluss_schema.deep", "nests more than"),
    ("A Fluss batch that claims to unpack to 2 GiB", "fluss_batch.bomb", "1024 MiB"),
    ("A Fluss row whose string claims 2 GiB", "fluss_row.long", "2147483647 bytes"),
    ("A checkpoint of 300 MiB", "checkpoint.long", "over the limit"),
    ("A time bound of 100 MiB", "time.long", "256 bytes"),
    ("A partition name of 100 MiB", "partition.long", "KiB"),
    ("A filter of 100 MiB", "filter.long", "64 MiB"),
    ("A gzipped CSV file with a header of 2 GiB", "input.csv.gz", "first megabyte"),
    ("A JSON row nested a million deep", "input.jsonl", "deep"),
]


def fill(folder: Path) -> None:
    def counted(data: bytes) -> bytes:
        number, digits = len(data) << 1, b""
        while number >= 128:
            number, digits = number >> 7, digits + bytes([number & 127 | 128])
        return digits + bytes([number]) + data

    def avro(schema: str, codec: str = "null", block: bytes = b"") -> bytes:
        header = b"".join(counted(text.encode()) for text in ("avro.schema", schema, "avro.codec", codec))
        return b"Obj\1\4" + header + bytes(17) + b"\2" + counted(block) + bytes(16)

    def record(name: str, *fields: object) -> dict[str, object]:
        return {"type": "record", "name": name, "fields": [{"name": "f", "type": each} for each in fields]}

    def deflated(window_bits: int) -> bytes:
        packer = zlib.compressobj(6, wbits=window_bits)
        return b"".join(packer.compress(b"x" * MIB) for _ in range(2048)) + packer.flush()

    row = json.dumps(record("r", "string"))
    doubling = record("t0", "int")
    for level in range(1, 41):
        doubling = record(f"t{level}", doubling, f"t{level - 1}")
    deep = "[" * 10**6 + "]" * 10**6
    vector = b"\xd1\xd3\x39\x64" + struct.pack("<Q", 1 << 63)
    batch = bytearray((RECORDED / "zstd.bin").read_bytes())
    struct.pack_into("<q", batch, batch.index(b"\x28\xb5\x2f\xfd") - 8, 2 << 30)
    gzipped = deflated(31)
    files = {
        "avro.deflate": avro(row, "deflate", deflated(-15)),
        "avro.zstandard": avro(row, "zstandard", pa.compress(bytes(2048 * MIB), "zstd", asbytes=True)),
        "avro.deep": avro(deep),
        "avro.doubling": avro(json.dumps(doubling)),
        "metadata.gz": gzipped,
        "metadata.deep": f'{{"format-version":2,"location":"t","schema":{deep}}}'.encode(),
        "puffin.count": struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector)),
        "fluss_frame.long": b"\x7f\xff\xff\xff\0",
        "fluss_schema.deep": b"[" * 15 * 10**6,
        "fluss_batch.bomb": bytes(batch),
        "fluss_row.long": b"\0\xff\xff\xff\xff\x07",
        "checkpoint.long": b"tailrace-checkpoint 1" + b" 1" * 150 * MIB,
        "time.long": b"1" * 100 * MIB,
        "partition.long": b"k=v/" * 25 * MIB,
        "filter.long": b"id in 1" + b",1" * 50 * MIB,
        "input.csv.gz": gzipped,
        "input.jsonl": f'{{"a":{deep}}}\n'.encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)


def prepare() -> None:
    dataset("limits", fill)


def command_for(file: Path, scratch: str) -> list[object]:
    parser = file.name.split(".")[0]
    if parser == "input":
        return [program("tailrace"), "create", Path(scratch, "table"), "--like", file]
    schema = ONE_STRING if parser == "fluss_row" else (RECORDED / "schema.json").read_text()
    return [program("bench_limits"), parser, file, schema]


def bench_refusals() -> Iterator[Figure]:
    folder = dataset("limits", fill)
    with tempfile.TemporaryDirectory() as scratch:
        for work, name, reason in CASES:
            capped = ["prlimit", f"--data={1 << 30}", *map(str, command_for(folder / name, scratch))]
            seconds, done = best_of(partial(subprocess.run, capped, capture_output=True, text=True), 2)
            if done.returncode != 1 or reason not in done.stderr or len(done.stderr) > 1000:
                raise AssertionError(f"{work}: status {done.returncode}, {done.stderr[:300]}")
            yield Figure(work, seconds, limit=1, bound=MEASURING)
