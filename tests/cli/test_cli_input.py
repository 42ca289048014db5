"""Compressed input files, and input past a limit."""

import json

import pyarrow as pa
import pytest

MIB = 1 << 20
ROWS = [{"id": row, "text": f"row {row} " + "x" * 50} for row in range(40_000)]
TEXTS = {
    "csv": "id,text\n" + "".join(f"{row['id']},{row['text']}\n" for row in ROWS),
    "jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
}
CODECS = {"gz": "gzip", "zst": "zstd"}


def packed(cli, name, *pieces):
    """Each piece is a frame of its own, as in files that were joined. A number repeats the one before."""
    frames = []
    for piece in pieces:
        if isinstance(piece, int):
            frames[-1] *= piece
        else:
            frames.append(pa.compress(piece.encode(), CODECS[name.rpartition(".")[2]], asbytes=True))
    (cli.folder / name).write_bytes(b"".join(frames))
    return name


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("kind", TEXTS)
def test_compressed_text_reads_whole_or_not_at_all(cli, kind, suffix):
    text = TEXTS[kind]
    name = packed(cli, f"rows.{kind}.{suffix}", text[:1001], text[1001:])
    assert "(id: int64, text: string)" in cli("create", "t", "--like", name)
    cli("insert", "t", name)
    whole = (cli.folder / name).read_bytes()
    for broken in (whole[:-5], whole[: len(whole) // 2], text.encode()):
        (cli.folder / name).write_bytes(broken)
        cli.fails(1, name, "insert", "t", name)
    assert cli.rows("read", "t") == ROWS


def test_a_zstd_window_may_have_128_mib(cli):
    def frame(window_log):
        text = b"id\n1\n"
        block = (len(text) << 3 | 1).to_bytes(3, "little") + text
        (cli.folder / "in.csv.zst").write_bytes(b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3]) + block)
        return "in.csv.zst"

    cli("create", "t", "--like", frame(27))
    cli.fails(1, "too much memory", "insert", "t", frame(28))


@pytest.mark.parametrize(
    ("name", "pieces", "cause"),
    [
        (
            "line.csv.zst",
            ["id,customer\n1,a\n2,", "x" * MIB, 2048],
            "line 3: a record is over the limit of 64 MiB",
        ),
        ("quote.csv.gz", ['id,customer\n1,a\n2,"', "x\n" * MIB, 1024], "line 3: a record is over the limit"),
        ("header.csv.zst", ["x" * MIB, 2048], "first megabyte"),
        (
            "line.jsonl.zst",
            ['{"id":1}\n{"customer":"', "x" * MIB, 2048],
            "line 2: a record is over the limit",
        ),
        ("array.json.zst", ['[{"id":1},\n', '{"id":' * MIB, 400], "line 2: a record is over the limit"),
        ("wide.csv.zst", [",".join(f"c{n}" for n in range(10_001)) + "\n"], "over 10000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_input_past_a_limit_is_refused(cli, orders, name, pieces, cause):
    packed(cli, name, *pieces)
    cli.fails(1, cause, "create", "t", "--like", name)
    cli.fails(1, cause, "insert", orders, name)
    assert cli.ids("read", orders) == [1, 2, 3]


def test_types_are_chosen_for_up_to_10_000_keys_and_64_levels(cli):
    def nested(depth):
        return cli.file("in.jsonl", '{"a":' * depth + "1" + "}" * depth)

    def keys(outer, inner):
        return cli.file(
            "in.jsonl", json.dumps({f"a{i}": dict.fromkeys(range(inner), 1) for i in range(outer)})
        )

    cli("create", "wide", "--like", keys(100, 99))
    cli.fails(1, "over 10000 different keys", "create", "t", "--like", keys(100, 100))
    cli("create", "deep", "--like", nested(30))
    cli.fails(1, "nested more than 64 deep", "create", "t", "--like", nested(65))
