import json
import random
import signal
import subprocess

import pyarrow as pa
import pytest
from fluss_steps import rows, wait_for_snapshots

DAILY = {"id": "BIGINT", "value": "STRING", "day": "STRING"}


def drain(tailrace, table, checkpoint, *more):
    done = tailrace.run(
        "stream", table, "--checkpoint", checkpoint, "--available-now", "--format", "jsonl", *more
    )
    assert done.returncode == 0, done.stderr.decode()
    changes = map(json.loads, done.stdout.splitlines())
    return sorted((row["id"], row["value"], row.get("_change_type", "insert")) for row in changes)


def test_each_start_of_a_key_table(cluster, new_table, tailrace, tmp_path):
    table = new_table(key=["id"], buckets=2)
    cluster.write(table, rows([1, 2], "a"))
    wait_for_snapshots(cluster, table)
    middle = cluster.mark()
    cluster.apply(table, [(True, {"id": 1}), (False, {"id": 3, "value": "b"})])
    later = [(1, "a", "delete"), (3, "b", "insert")]
    history = sorted([(1, "a", "insert"), (2, "a", "insert"), *later])
    starts = {
        ("--starting-offset", "earliest"): history,
        ("--starting-offset", "earliest-snapshot"): history,
        ("--starting-offset", "latest-snapshot"): [(2, "a", "insert"), (3, "b", "insert")],
        ("--option", "scan.startup.mode=full"): [(2, "a", "insert"), (3, "b", "insert")],
        ("--starting-offset", "latest"): [],
        ("--from-timestamp", middle): later,
    }
    for index, (start, expected) in enumerate(starts.items()):
        assert drain(tailrace, table, tmp_path / str(index), *start) == expected, start
    cluster.write(table, rows([2], "c"))
    for index, start in enumerate(starts):
        resumed = drain(tailrace, table, tmp_path / str(index), *start)
        assert resumed == [(2, "a", "update_before"), (2, "c", "update_after")], start


def test_a_partition_that_appears_while_the_stream_runs(cluster, new_table, command, tmp_path):
    table = new_table(DAILY, partition_by=["day"], buckets=2)
    cluster.add_partition(table, day="a")
    cluster.write(table, rows([0], day="a"))
    line = [command, "stream", table, "--catalog", cluster.uri, "--checkpoint", tmp_path, "--format", "jsonl"]
    line += ["--option", "streaming-snapshot-polling-interval-ms=50"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["id"] == 0
            for i, day in enumerate("bcab", 1):
                cluster.add_partition(table, day=day)
                cluster.write(table, rows([i], day=day))
                assert json.loads(process.stdout.readline()) == rows([i], day=day)[0]
        finally:
            process.kill()


@pytest.mark.parametrize("keyed", [True, False], ids=["key", "log"])
def test_sync_into_iceberg_exactly_once(cluster, new_table, command, tmp_path, keyed):
    table = new_table(key=["id"] * keyed, buckets=3)
    target = tmp_path / "copy"
    sync = [command, "sync", table, target, "--catalog", cluster.uri]
    chance, model = random.Random(6), {}

    def change(step):
        batch = [
            (keyed and chance.random() < 0.3, {"id": chance.randrange(60), "value": str(step)})
            for _ in range(80)
        ]
        cluster.apply(table, batch)
        for deletes, row in batch:
            model[row["id"] if keyed else len(model)] = None if deletes else row

    def check():
        subprocess.run([*sync, "--available-now"], check=True)
        copy = subprocess.run(
            [command, "read", target, "--format", "arrow"], check=True, stdout=subprocess.PIPE
        )
        found = pa.ipc.open_stream(copy.stdout).read_all().to_pylist()
        assert sorted(map(str, found)) == sorted(str(row) for row in model.values() if row)

    change(0)
    if keyed:
        wait_for_snapshots(cluster, table)
    change(1)
    check()
    for step in range(2, 14, 3):
        with subprocess.Popen([*sync, "--option", "streaming-snapshot-polling-interval-ms=10"]) as running:
            for more in range(3):
                change(step + more)
            running.send_signal(signal.SIGKILL)
        check()
    versions = sorted(target.glob("metadata/*.json"))
    check()
    assert sorted(target.glob("metadata/*.json")) == versions
