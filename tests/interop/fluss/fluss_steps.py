"""Ways to bring a table of `id` and `value` into a state."""

import hashlib
import time

EXPIRING = {"table.log.ttl": "1s", "table.log.tiered.local-segments": "1"}
TIERED = {"table.log.tiered.local-segments": "1"}


def rows(ids, value="v", **more):
    return [{"id": i, "value": value, **more} for i in ids]


def bulky(ids, **more):
    """Rows of which about a dozen fill a segment, if they are written singly."""
    return [{"id": i, "value": hashlib.shake_128(str(i).encode()).hexdigest(800), **more} for i in ids]


def wait_until(holds):
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def local_segments(cluster, table):
    return sorted(cluster.folder.glob(f"data-*/{table.replace('.', '/')}-*/**/log-*/*.log"))


def wait_for_tiering(cluster, table, buckets=1):
    """Until each bucket has only its newest segment on local disk."""
    wait_until(lambda: len(local_segments(cluster, table)) == buckets)


def wait_for_expiry(cluster, table):
    """Until a table of one bucket has only its newest segment at all. Returns where that begins."""
    wait_for_tiering(cluster, table)
    first = int(local_segments(cluster, table)[0].stem)
    wait_until(lambda: cluster.offsets(table, "earliest") == [first])
    assert first > 0
    return first


def wait_for_snapshots(cluster, table):
    wait_until(lambda: cluster.snapshots(table) == cluster.offsets(table))
