"""read, explain and history."""

import csv
import io
import json
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.public_tables import PUBLIC_TABLES


def arrow(cli, *words):
    return pa.ipc.open_stream(cli.run(*words, "--format", "arrow").stdout).read_all()


@pytest.mark.parametrize(("name", "count"), PUBLIC_TABLES.items())
def test_a_public_table_gives_its_rows_and_they_can_be_written_back(cli, shared_dir, name, count):
    path = shared_dir / "tables" / name
    expected = arrow(cli, "read", path)
    expected.validate(full=True)
    assert expected.num_rows == count
    cli("read", path, "-o", "rows.parquet")
    assert pq.read_table(cli.folder / "rows.parquet").to_pylist() == expected.to_pylist()
    assert len(cli("read", path, "--format", "table").splitlines()) == count + 2
    cli("create", "copy", "--like", "rows.parquet")
    for file in ("rows.csv", "rows.jsonl"):
        cli("read", path, "-o", file)
        cli("insert", "copy", file, *(["--overwrite"] if count else []))
        assert sorted(cli("read", "copy").splitlines()) == sorted(cli("read", path).splitlines())


def test_a_copy_on_write_delete_by_spark_is_only_its_deletes(cli, shared_dir):
    path = shared_dir / "tables/lineitem_iceberg"
    changes = arrow(cli, "read", path, "--start", 1746188480005, "--as", "changes")
    assert changes["_change_type"].to_pylist() == ["delete"] * 8382
    assert arrow(cli, "read", path, "--start", 1746188479060, "--end", 1746188480005).num_rows == 60175


def test_equality_deletes_give_each_state(cli, shared_dir):
    path = shared_dir / "tables/mytable_partitioned"
    states = {3811: [1, 2, 3, 4], 3998: [1, 3, 4], 4134: [1, 4], 4287: [1, 4, 5, 6], 4430: [1, 4, 5]}
    for millis, ids in states.items():
        assert cli.ids("read", path, "--start", 0, "--end", 1760585150000 + millis + 1) == ids


def test_a_uuid_is_printed_and_compared_as_one(cli, shared_dir):
    path = shared_dir / "tables/uuid"
    values = [row["uuid"] for row in cli.rows("read", path)]
    assert values == [str(value) for value in arrow(cli, "read", path)["uuid"].to_pylist()]
    assert cli.rows("read", path, "--where", f"uuid = {values[3]}") == [{"uuid": values[3]}]


@pytest.fixture
def commits(cli, orders):
    cli("update", orders, "--set", "total=13", "--where", "id = 1")
    cli("delete", orders, "--where", "id = 2")
    cli("insert", orders, cli.file("more.csv", "id,customer,total\n4,west,99\n"))
    return cli.rows("history", orders)


def test_history_shows_the_counts(cli, orders, commits):
    counts = [(row["inserted"], row["updated"], row["deleted"], row["copied"]) for row in commits]
    assert counts == [(3, None, None, None), (None, 1, None, 2), (None, None, 1, 2), (1, None, None, None)]
    assert [row["parent_id"] for row in commits[1:]] == [row["snapshot_id"] for row in commits[:-1]]
    assert commits[1]["summary"]["spark.update.num-updated-rows"] == "1"
    assert cli("history", orders, "--format", "table").split("\n")[0].split()[-1] == "copied"


def test_the_three_readings_of_a_window(cli, orders, commits):
    window = ("read", orders, "--start", commits[1]["commit_time"])
    assert cli.ids(*window) == [1, 4]
    changes = cli.rows(*window, "--as", "changes")
    kinds = [(row["_change_type"], row["id"]) for row in changes]
    assert kinds == [("update_before", 1), ("update_after", 1), ("delete", 2), ("insert", 4)]
    assert changes[-1]["_commit_time"] == commits[3]["commit_time"]
    net = {row["id"]: row["_change_type"] for row in cli.rows(*window, "--as", "NET")}
    assert net == {1: "insert", 2: "delete", 4: "insert"}
    assert [row["_change_type"] for row in cli.rows(*window, "--as", "changes", "--no-key")][:2] == [
        "delete",
        "insert",
    ]


def test_every_form_of_a_bound_means_the_same(cli, orders, commits):
    last = datetime.fromisoformat(commits[3]["commit_time"])
    tokyo = last.astimezone(timezone(timedelta(hours=9))).replace(tzinfo=None)
    millis = round(last.timestamp() * 1000)
    for start in (
        ("--start", millis),
        ("--start", tokyo, "--time-zone", "Asia/Tokyo"),
        ("--start", tokyo, "--time-zone", "+09:00"),
        ("--after-snapshot", commits[2]["snapshot_id"]),
        ("--option", f"scan.incremental.start.timestamp={millis}"),
    ):
        assert cli.ids("read", orders, *start) == [4]
    assert cli.ids("read", orders, "--start", "-1h", "--end", millis) == [1, 3]
    assert cli.ids("read", orders, "--to-snapshot", commits[0]["snapshot_id"]) == [1, 2, 3]
    cli.environment["TZ"] = "Asia/Tokyo"
    assert cli.ids("read", orders, "--start", tokyo) == [4]


def test_columns_conditions_and_limit(cli, orders):
    chosen = ("--columns", "Total, id", "--where", "total > 10", "--where", "customer not in (south)")
    assert cli("read", orders, *chosen) == '{"total":12.5,"id":1}\n'
    assert len(cli.rows("read", orders, "--limit", 2)) == 2


def test_notes_on_an_end_in_the_future_and_on_expiry(cli, orders, commits):
    assert "still in the future" in cli.run("read", orders, "--start", "-1h", "--end", "2999-01-01").stderr
    assert cli.run("read", orders, "--start", "-1h").stderr == ""
    cli("expire", orders, "--older-than", commits[3]["commit_time"])
    assert "cut short" in cli.run("read", orders, "--start", "-1h", "--quiet").stderr
    cli.fails(1, "expired", "read", orders, "--start", "-1h", "--as", "net")


def test_explain_says_what_would_be_read(cli, orders, commits):
    text = cli("explain", orders, "--start", commits[3]["commit_time"], "--where", "id > 3")
    assert "Type: [Upsert] [TimeRange: [" in text
    assert "Key:     id\n" in text
    assert text.endswith("Commits: 1\nFiles:   1\nRows:    at most 1 to read\n")
    assert "Files:   0\n" in cli("explain", orders, "--where", "id > 100")


def test_the_format_follows_the_flag_and_then_the_extension(cli, orders):
    rows = cli.rows("read", orders)
    for name, flags in (("a.CSV", ()), ("b.jsonl", ("--format", "csv"))):
        assert cli("read", orders, "-o", name, *flags) == ""
        found = list(csv.DictReader(io.StringIO((cli.folder / name).read_text())))
        assert found == [{key: str(value) for key, value in row.items()} for row in rows]
    cli("read", orders, "-o", "c.arrow")
    assert pa.ipc.open_stream(cli.folder / "c.arrow").read_all().to_pylist() == rows
    cli("read", orders, "-o", "d")
    assert [json.loads(line) for line in (cli.folder / "d").read_text().splitlines()] == rows
    assert cli("read", orders, "--where", "id = 9", "--format", "csv") == "id,customer,total\n"


@pytest.mark.parametrize("pattern", ["data/**/*.parquet", "metadata/snap-*.avro", "metadata/*-m*.avro"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "garbage"])
def test_a_bad_file_is_named_and_no_output_is_left(cli, orders, pattern, damage):
    (file,) = (cli.folder / orders).glob(pattern)
    if damage == "missing":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:-30] if damage == "truncated" else b"?" * file.stat().st_size)
    (cli.folder / "out").mkdir()
    cli.file("out/old.csv", "old")
    for name in ("out/old.csv", "out/new.parquet"):
        cli.fails(1, file.name, "read", orders, "-o", name)
    assert {each.name: each.read_text() for each in (cli.folder / "out").iterdir()} == {"old.csv": "old"}
