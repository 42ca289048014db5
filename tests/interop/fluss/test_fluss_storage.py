"""Tiered and expired logs, KV snapshots and lakes."""

import contextlib
import random

import pytest
from fluss_steps import (
    EXPIRING,
    TIERED,
    bulky,
    rows,
    wait_for_expiry,
    wait_for_snapshots,
    wait_for_tiering,
    wait_until,
)
from fluss_types import COLUMNS, ROWS, SCALARS

OPTIMIZED = ["--option", "read.optimized=true"]
LAKE = {"table.datalake.enabled": "true"}


def test_tiered_windows_are_exact_though_the_lookup_is_early(cluster, new_table, tailrace, live):
    table = new_table(properties=TIERED)
    marks = []
    for i in range(60):
        marks.append(cluster.mark())
        cluster.write(table, bulky([i]))
    wait_for_tiering(cluster, table)
    early = [i for i in range(1, 45) if cluster.offsets(table, marks[i])[0] < i]
    assert early
    for i in (early[0], early[-1]):
        assert tailrace.rows(table, "--start", marks[i], "--end", marks[i + 14]) == bulky(range(i, i + 14))
    assert tailrace.ids(table, "--columns", "id") == list(range(60))
    live("laws", table, lambda: cluster.write(table, rows([60])))


def test_segments_and_snapshots_are_read_from_s3(cluster, new_table, live, s3):
    """The server tiers to a folder. Its files are copied to S3, and the paths in its replies rewritten."""
    table = new_table(key=["id"], properties=TIERED)
    cluster.write(table, bulky(range(20)), singly=True)
    start = cluster.mark()
    cluster.write(table, bulky(range(20, 40)), singly=True)
    wait_for_snapshots(cluster, table)
    wait_for_tiering(cluster, table)
    remote, store = cluster.folder / "remote", s3.filesystem()
    moved = f"s3://{s3.bucket}/fluss".ljust(len(str(remote)), "-")
    for file in remote.glob(f"*/{table.replace('.', '/')}-*/**/*"):
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            content = file.read_bytes()
            with store.open_output_stream(
                f"{moved.removeprefix('s3://')}/{file.relative_to(remote)}"
            ) as copy:
                copy.write(content)
    keys = {"endpoint": s3.endpoint, "region": s3.region, "key": s3.access_key, "secret": s3.secret_key}
    live("remote files on S3", table, start=start, to=moved, **{"from": remote}, **keys)


def test_an_expired_log_shrinks(cluster, new_table, tailrace, live):
    table = new_table(properties=EXPIRING)
    cluster.write(table, bulky(range(40)), singly=True)
    left = list(range(wait_for_expiry(cluster, table), 40))
    assert tailrace.ids(table) == tailrace.ids(table, "--start", "-1h") == left
    assert "expired" in tailrace.error("read", table, "--start", "-1h", "--as", "net")
    live("laws", table, lambda: cluster.write(table, rows([40])))


@pytest.mark.parametrize("image", ["FULL", "WAL"])
def test_a_key_table_stays_whole_after_its_log_has_expired(
    cluster, new_table, tailrace, live, tmp_path, image
):
    table = new_table(key=["id"], properties={**EXPIRING, "table.changelog.image": image})
    cluster.write(table, bulky(range(40)), singly=True)
    wait_for_expiry(cluster, table)
    cluster.apply(table, [(False, {"id": 1, "value": "new"}), (True, {"id": 2})])
    expected = [*bulky([0]), *rows([1], "new"), *bulky(range(3, 40))]
    assert tailrace.rows(table) == expected

    start = ["--starting-offset", "earliest-snapshot", "--checkpoint", tmp_path, "--available-now"]
    copy = {}
    for change in tailrace.table("stream", table, *start).to_pylist():
        copy[change["id"]] = (
            None if change["_change_type"] in ("delete", "update_before") else change["value"]
        )
    assert {key: value for key, value in copy.items() if value} == {
        row["id"]: row["value"] for row in expected
    }
    if image == "FULL":
        live("laws", table, lambda: cluster.write(table, rows([40])))


@pytest.mark.parametrize("image", ["FULL", "WAL"])
def test_a_plain_read_stays_pinned_behind_newer_snapshots(cluster, new_table, live, image):
    table = new_table(key=["id"], buckets=2, properties={"table.changelog.image": image})
    cluster.write(table, rows(range(300), "old"))

    def overtake():
        for value in ("new", "newer", "newest"):
            cluster.write(table, rows(range(200, 400), value))
            cluster.delete(table, rows(range(0, 300, 7)))
            wait_for_snapshots(cluster, table)

    live("a plain read stays pinned", table, overtake)


def test_plain_reads_follow_a_model_while_snapshots_come_and_go(cluster, new_table, tailrace):
    table = new_table(key=["id"], buckets=3)
    chance, model = random.Random(6), {}
    for step in range(8):
        changes = [
            (chance.random() < 0.3, {"id": chance.randrange(-300, 300), "value": str(step)})
            for _ in range(400)
        ]
        cluster.apply(table, changes)
        for deletes, row in changes:
            model[row["id"]] = None if deletes else row
        assert tailrace.rows(table) == [row for _, row in sorted(model.items()) if row]


def check_merges(cluster, live, table, first, second):
    """Whichever side of the pinned offsets the snapshots fall on, they are merged with a changelog."""
    cluster.write(table, first)

    def overtake():
        cluster.apply(table, second)
        wait_for_snapshots(cluster, table)

    live("a plain read stays pinned", table, overtake)


@pytest.mark.parametrize("kv_format", ["COMPACTED", "INDEXED"])
def test_every_type_in_a_snapshot_across_an_added_column(cluster, new_table, tailrace, live, kv_format):
    # The server's own reader of indexed rows loses the zero bytes that end a binary value.
    lossy = ("digest", "blob") if kv_format == "INDEXED" else ()
    columns = {name: sql for name, sql in COLUMNS.items() if name not in lossy}
    table = new_table(columns, key=["id"], properties={"table.kv.format": kv_format})
    check_merges(cluster, live, table, ROWS, [(True, ROWS[0]), (False, {**ROWS[2], "id": 1})])
    cluster.add_column(table, "later", "STRING")
    cluster.write(table, [{**ROWS[0], "later": "x"}])
    expected = [
        {**row, "id": i, "later": None if i else "x"} for i, row in enumerate([ROWS[0], ROWS[2], *ROWS[2:]])
    ]
    expected = [{name: row[name] for name in [*columns, "later"]} for row in expected]
    assert tailrace.rows(table) == expected
    wait_for_snapshots(cluster, table)
    assert tailrace.rows(table, *OPTIMIZED) == expected


KEYS = [
    ("lance", list(SCALARS), []),
    ("paimon", list(SCALARS), []),
    ("paimon", ["whole", "text"], ["text"]),
    *(("iceberg", [name], []) for name in ("whole", "text", "price", "stamp6", "time3")),
]


@pytest.mark.parametrize(("lake", "key", "bucket_key"), KEYS)
def test_each_encoding_of_keys(cluster, new_table, live, lake, key, bucket_key):
    columns = {name: COLUMNS[name] for name in ["id", *key]}
    table = new_table(columns, key=key, bucket_key=bucket_key, properties={"table.datalake.format": lake})
    check_merges(cluster, live, table, [ROWS[0], ROWS[2]], [(False, {**ROWS[0], "id": 9}), (True, ROWS[2])])


def test_a_snapshot_and_the_later_log_of_a_partition(cluster, new_table, tailrace):  # apache/fluss#3626
    table = new_table(
        {"id": "BIGINT", "value": "STRING", "day": "STRING"}, key=["id", "day"], partition_by=["day"]
    )
    cluster.add_partition(table, day="a")
    cluster.write(table, rows([1, 2], day="a"))
    wait_until(lambda: cluster.snapshots(table, "a") == [2])
    assert tailrace.ids(table, *OPTIMIZED) == [1, 2]
    cluster.write(table, rows([3, 4], day="a"))
    assert tailrace.ids(table) == [1, 2, 3, 4]


def test_lake_enabled_windows_ask_for_no_snapshot(cluster, new_table, tailrace, live):
    for key in ([], ["id"]):
        table = new_table(key=key, properties=LAKE)
        cluster.write(table, rows([1, 2]))
        cluster.commit_to_lake(table)
        if key:
            wait_for_snapshots(cluster, table)
        start = cluster.mark()
        cluster.write(table, rows([3, 4]))
        live("windows ask for no snapshot", table, start=start)
        assert tailrace.ids(table, "--start", start) == [3, 4]
        assert tailrace.ids(table) == [1, 2, 3, 4]


def test_rows_that_only_a_lake_has_are_refused_by_name(cluster, new_table, tailrace):
    table = new_table(properties={**LAKE, **EXPIRING})
    cluster.write(table, bulky(range(40)), singly=True)
    cluster.commit_to_lake(table)
    first = wait_for_expiry(cluster, table)
    assert tailrace.ids(table, "--start", "-1h") == list(range(first, 40))
    assert "only in its data lake" in tailrace.error("read", table)

    table = new_table(
        {"id": "BIGINT", "value": "STRING", "day": "STRING"}, partition_by=["day"], properties=LAKE
    )
    for i, day in enumerate("ab"):
        cluster.add_partition(table, day=day)
        cluster.write(table, rows([i], day=day))
    cluster.commit_to_lake(table)
    assert tailrace.ids(table) == [0, 1]
    cluster.drop_partition(table, day="a")
    assert tailrace.ids(table, "--start", "-1h") == [1]
    assert "only in its data lake" in tailrace.error("read", table)
    cluster.drop_partition(table, day="b")
    assert "only in its data lake" in tailrace.error("read", table)
