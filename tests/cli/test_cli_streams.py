"""stream and sync."""

import json
import signal

import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import StringType

DRAIN = ("--checkpoint", "position", "--available-now")


def add(cli, table, row):
    cli("insert", table, "-", feed=f"id\n{row}\n".encode())


def test_a_stream_goes_on_from_its_checkpoint(cli, orders):
    assert cli.ids("stream", orders, *DRAIN) == [1, 2, 3]
    assert cli("stream", orders, *DRAIN) == ""
    add(cli, orders, 4)
    assert cli("stream", orders, *DRAIN, "--starting-offset", "latest", "--columns", "id") == '{"id":4}\n'
    cli("delete", orders, "--where", "id = 1")
    cli.fails(1, "streaming-skip-", "stream", orders, *DRAIN)
    changes = cli.rows("stream", orders, *DRAIN, "--as", "changes")
    assert [(row["_change_type"], row["id"]) for row in changes] == [("delete", 1)]


def test_start_flags(cli, orders):
    add(cli, orders, 4)
    last = cli.rows("history", orders)[-1]["commit_time"]
    for number, (flags, ids) in enumerate(
        [
            (("--starting-offset", "latest"), []),
            (("--starting-offset", "Latest-Snapshot"), [1, 2, 3, 4]),
            (("--from-timestamp", last), [4]),
            (("--option", "scan.startup.mode=latest"), []),
        ]
    ):
        assert cli.ids("stream", orders, "--checkpoint", number, "--available-now", *flags) == ids
    both = cli.run("stream", orders, *DRAIN, "--from-timestamp", last, "--starting-offset", "latest")
    assert "warning" in both.stderr


def test_a_wrong_call_saves_no_start(cli, orders):
    cli.fails(2, "no column", "stream", orders, *DRAIN, "--starting-offset", "latest", "--columns", "nope")
    cli.fails(2, "latest-snapshot", "stream", orders, *DRAIN, "--starting-offset", "newest")
    cli.fails(2, "{}", "stream", orders, *DRAIN, "-o", "all.parquet")
    assert cli.ids("stream", orders, *DRAIN) == [1, 2, 3]


def test_a_file_is_appended_to_or_made_for_each_batch(cli, orders):
    for row in (4, 5):
        add(cli, orders, row)
        cli("stream", orders, *DRAIN, "--columns", "id", "-o", "all.csv")
    assert (cli.folder / "all.csv").read_text() == "id\n1\n2\n3\n4\n5\n"
    cli(
        "stream",
        orders,
        "--checkpoint",
        "other",
        "--available-now",
        "--max-files",
        1,
        "-o",
        "part-{}.parquet",
    )
    parts = sorted(cli.folder.glob("part-*"))
    assert [pq.read_table(part)["id"].to_pylist() for part in parts] == [[1, 2, 3], [4], [5]]


def test_a_batch_whose_output_failed_comes_again(cli, large):
    with open("/dev/full", "wb") as full, cli.start("stream", large, *DRAIN, stdout=full) as process:
        assert b"No space" in process.communicate()[1]
    assert process.returncode == 1
    with cli.start("stream", large, *DRAIN) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 1
    assert len(cli("stream", large, *DRAIN).splitlines()) == 100_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_live_stream_delivers_new_columns_and_stops_on_a_signal(cli, number):
    uri = cli.environment["TAILRACE_CATALOG"] = f"sqlite:///{cli.folder}/catalog.db"
    cli("create", "db.t", "--like", cli.file("in.csv", "id\n1\n"))
    add(cli, "db.t", 1)
    with cli.start("stream", "db.t", "--checkpoint", "position", "--poll-interval", 20) as process:
        try:
            assert json.loads(process.stdout.readline()) == {"id": 1}
            cli.fails(1, "in use", "stream", "db.t", *DRAIN)
            with SqlCatalog("default", uri=uri).load_table("db.t").update_schema() as change:
                change.add_column("note", StringType())
            cli("insert", "db.t", "-", feed=b"id,note\n2,new\n")
            assert json.loads(process.stdout.readline()) == {"id": 2, "note": "new"}
        finally:
            process.send_signal(number)
        assert process.wait() == 0
    assert cli("stream", "db.t", *DRAIN) == ""


@pytest.mark.parametrize("target", [("copy",), ("db.copy", "--target-catalog", "sqlite:///catalog.db")])
def test_sync_keeps_a_copy_equal(cli, orders, target):
    copy = [word.replace("target-", "") for word in target]
    assert "3 inserted" in cli.run("sync", orders, *target, "--available-now").stderr
    cli("update", orders, "--set", "total=1", "--where", "id = 1")
    cli("delete", orders, "--where", "id = 2")
    add(cli, orders, 4)
    for _ in range(2):
        cli("sync", orders, *target, "--available-now")
        assert sorted(cli("read", *copy).splitlines()) == sorted(cli("read", orders).splitlines())
    assert len(cli.rows("history", *copy)) == 2


def test_sync_follows_until_it_is_stopped(cli, orders):
    with cli.start(
        "sync", orders, "copy", "--poll-interval", 20, "--columns", "id", "--where", "id > 2"
    ) as process:
        try:
            assert b"1 inserted" in process.stderr.readline()
            add(cli, orders, 4)
            assert b"1 inserted" in process.stderr.readline()
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert sorted(cli("read", "copy").splitlines()) == ['{"id":3}', '{"id":4}']
