import re
import time

import pytest
from fluss_steps import bulky, local_segments, rows, wait_until
from fluss_types import COLUMNS, LOG_FORMATS, ROWS, SCHEMA

from peers import fluss

DAILY = {"id": "BIGINT", "value": "STRING", "day": "STRING"}


@pytest.mark.parametrize("log_format", LOG_FORMATS)
def test_every_type_across_an_added_column(cluster, new_table, tailrace, log_format):
    table = new_table(COLUMNS, properties=LOG_FORMATS[log_format])
    cluster.write(table, ROWS[:4])
    cluster.add_column(table, "later", "STRING")
    cluster.write(table, [{**row, "later": "x"} for row in ROWS[4:]])
    expected = [{**row, "later": "x" if row["id"] >= 4 else None} for row in ROWS]
    result = tailrace.table("read", table, "--start", "-1h")
    assert result.schema.types[:-1] == SCHEMA.types
    assert result.to_pylist() == expected
    for columns in (["later", "id"], ["route", "id", "text"], ["id"]):
        chosen = tailrace.rows(table, "--columns", ",".join(columns))
        assert chosen == [{name: row[name] for name in columns} for row in expected]


def test_log_windows(cluster, new_table, tailrace):
    table = new_table(buckets=3, bucket_key=["id"])
    assert tailrace.ids(table) == tailrace.ids(table, "--start", "-1h") == []
    marks = []
    for step in range(3):
        marks.append(cluster.mark())
        cluster.write(table, bulky(range(step * 100, step * 100 + 100)))
    assert tailrace.rows(table) == bulky(range(300))
    assert tailrace.ids(table, "--start", marks[1]) == list(range(100, 300))
    assert tailrace.ids(table, "--start", marks[1], "--end", marks[2]) == list(range(100, 200))
    assert tailrace.ids(table, "--start", cluster.mark()) == []
    assert tailrace.ids(table, "--start", cluster.mark() + 3_600_000) == []


@pytest.mark.parametrize("log_format", ["zstd", "compacted"])
def test_key_windows(cluster, new_table, tailrace, log_format):
    table = new_table(key=["id"], buckets=2, properties=LOG_FORMATS[log_format])
    cluster.write(table, rows([1, 2, 3, 4], "old"))
    start = cluster.mark()
    cluster.write(table, rows([2, 5, 6], "new"))
    cluster.delete(table, rows([3, 4, 6]))
    cluster.write(table, rows([4], "back"))
    end = cluster.mark()
    cluster.write(table, rows([2], "late"))
    cluster.delete(table, rows(range(90, 96)), singly=True)  # Absent keys leave batches without rows.

    def read(*more):
        found = tailrace.rows(table, "--start", start, "--end", end, *more)
        return [(row["id"], row["value"], row.get("_change_type")) for row in found]

    assert read() == [(2, "new", None), (4, "back", None), (5, "new", None)]
    assert read("--as", "changes") == [
        *[(2, "old", "update_before"), (2, "new", "update_after"), (3, "old", "delete")],
        *[(4, "old", "delete"), (4, "back", "insert"), (5, "new", "insert")],
        *[(6, "new", "insert"), (6, "new", "delete")],
    ]
    assert [(key, kind) for key, _, kind in read("--as", "net")] == [
        *[(2, "insert"), (3, "delete"), (4, "insert"), (5, "insert"), (6, "delete")]
    ]
    assert tailrace.table("read", table, "--start", end, "--columns", "value").to_pylist() == [
        {"value": "late"}
    ]


def test_partitions_are_pruned_and_may_be_made_again(cluster, new_table, tailrace):
    table = new_table(
        {**DAILY, "zone": "INT"}, key=["day", "id", "zone"], partition_by=["zone", "day"], buckets=2
    )
    for day, zone in [("a", 1), ("a", -2), ("b", 1)]:
        cluster.add_partition(table, day=day, zone=str(zone))
        cluster.write(table, rows(range(4), day=day, zone=zone))
    window = [table, "--start", "-1h"]
    assert len(tailrace.rows(*window)) == len(tailrace.rows(table)) == 12
    wanted = ["--where", "day = a", "--where", "zone < 0"]
    assert tailrace.rows(*window, *wanted) == rows(range(4), day="a", zone=-2)
    plan = tailrace.run("explain", *window, *wanted).stdout.decode()
    assert re.search(r"Shards: +2\n", plan)
    cluster.drop_partition(table, day="b", zone="1")
    cluster.add_partition(table, day="b", zone="1")
    cluster.write(table, rows([9], day="b", zone=1))
    assert tailrace.ids(*window, "--where", "day = b") == tailrace.ids(table, "--where", "day = b") == [9]


def test_a_partition_and_a_table_that_are_dropped_under_a_scan(cluster, new_table, live):
    table = new_table(DAILY, partition_by=["day"])
    for day in "ab":
        cluster.add_partition(table, day=day)
        cluster.write(table, rows([1], day=day))

    def drop_partition():
        cluster.drop_partition(table, day="a")
        wait_until(lambda: len(local_segments(cluster, table)) == 1)

    def replace_table():
        cluster.drop(table)
        cluster.create(table, DAILY, partition_by=["day"])

    steps = iter([drop_partition, replace_table])
    live("what is dropped after a scan is pinned", table, lambda: next(steps)())


@pytest.mark.parametrize("partitioned", [False, True], ids=["whole", "partitioned"])
@pytest.mark.parametrize("keyed", [False, True], ids=["log", "key"])
def test_laws(cluster, new_table, live, keyed, partitioned):
    layout = {"key": ["id", "day"] * keyed, "partition_by": ["day"] * partitioned, "buckets": 2}
    table = new_table(DAILY, **layout)
    for day in "ab" * partitioned:
        cluster.add_partition(table, day=day)
    for step in range(5):
        cluster.write(table, [*rows(range(step, step + 6), f"v{step}", day="a"), *rows([step], day="b")])
        if keyed:
            cluster.delete(table, rows([step + 1, 99], day="a"))
        time.sleep(0.3)  # So that KV snapshots fall between the commits.
    live("laws", table, lambda: cluster.write(table, rows([2, 50], "more", day="a")))


def test_the_manuals_example(live, fluss_server):
    live("the manual's example", "demo.orders", uri=fluss_server.uri)


def test_names_logins_and_their_errors(cluster, new_table, tailrace):
    cluster.create("fluss.bare", {"id": "INT"})
    cluster.write("fluss.bare", [{"id": 7}])
    for name in ("bare", "fluss.bare", "fluss_catalog.fluss.bare"):
        assert tailrace.ids(name) == [7]
    for name in ("fluss.absent", "nowhere.bare"):
        assert f"table {name} does not exist" in tailrace.error("read", name)

    def login(password):
        prefix = "client.security.sasl"
        return ["--option", f"{prefix}.username={fluss.USER}", "--option", f"{prefix}.password={password}"]

    assert tailrace.ids("bare", *login(fluss.PASSWORD), uri=cluster.secure_uri) == [7]
    denied = tailrace.error("read", "bare", *login("not-the-password"), uri=cluster.secure_uri)
    assert "login was denied" in denied and "not-the-password" not in denied
    assert "login was denied" in tailrace.error("read", "bare", uri=cluster.secure_uri)
    cluster.drop("fluss.bare")


def test_a_batch_that_is_corrupt_on_the_servers_disk(cluster, new_table, tailrace):
    table = new_table()
    cluster.write(table, rows(range(3)), singly=True)
    [log] = cluster.folder.glob(f"data-*/{table.replace('.', '/')}-*/log-0/*.log")
    with log.open("r+b") as stored:
        stored.seek(-20, 2)
        stored.write(b"junk")
    assert "the batch at offset 2 of bucket 0 is corrupt" in tailrace.error("read", table)
