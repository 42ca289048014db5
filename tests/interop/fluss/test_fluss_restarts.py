"""Tablet servers that are killed, in mid-read and between reads."""

import threading

from fluss_steps import bulky, local_segments, wait_until


def server_of(cluster, table):
    return int(local_segments(cluster, table)[0].relative_to(cluster.folder).parts[0].removeprefix("data-"))


def test_a_read_outlives_a_restart_and_an_empty_last_segment_hides_nothing(
    cluster, new_table, tailrace, live
):
    table = new_table(properties={"table.log.tiered.local-segments": "100"})
    cluster.write(table, bulky(range(20)), singly=True)
    middle = cluster.mark()
    cluster.write(table, bulky(range(20, 40)), singly=True)
    index = server_of(cluster, table)
    # A lone replica that is killed cuts its log back to the watermark that it last saved.
    table_id = local_segments(cluster, table)[0].parents[1].name.rpartition("-")[2]
    saved = cluster.folder / f"data-{index}/high-watermark-checkpoint"
    wait_until(lambda: saved.exists() and f"{table_id} 0 40" in saved.read_text().splitlines())
    restart = threading.Thread(target=cluster.start_tablet_server, args=[index])

    def crash_just_after_rolling():
        cluster.kill_tablet_server(index)
        local_segments(cluster, table)[-1].with_name(f"{40:020}.log").touch()
        restart.start()

    try:
        live("a read outlives its server", table, crash_just_after_rolling, rows=40)
    finally:
        restart.join()
    assert cluster.offsets(table, middle) == [40]  # The server's own answer is late.
    assert tailrace.ids(table, "--start", middle) == list(range(20, 40))


def test_a_read_follows_its_buckets_to_their_new_leader(cluster, new_table, tailrace, live):
    properties = {"table.replication.factor": "2", "table.log.tiered.local-segments": "100"}
    table = new_table(buckets=2, bucket_key=["id"], properties=properties)
    for first in range(0, 60, 10):
        cluster.write(table, bulky(range(first, first + 10)))
    try:
        live("a read outlives its server", table, cluster.kill_tablet_server, rows=60)
        assert tailrace.ids(table, "--start", "-1h") == list(range(60))
    finally:
        cluster.start_tablet_server()
