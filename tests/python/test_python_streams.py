from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyarrow as pa
import pytest

import tailrace
from support.history import rows_of

ONE_FILE = {"streaming-max-files-per-micro-batch": 1}


def drained(stream):
    rows = []
    with stream:
        for batch in stream:
            rows += rows_of(batch)
            batch.acknowledge()
    return sorted(rows)


def test_a_batch_comes_again_until_it_is_acknowledged(shop, tmp_path):
    def stream():
        return shop.orders.stream(tmp_path / "checkpoint", available_now=True, options=ONE_FILE)

    with stream() as first:
        next(first).acknowledge()
        lost = next(first)
        with pytest.raises(tailrace.CheckpointError):
            stream()
    with stream() as second:
        again = next(second)
        assert (again.id, rows_of(again)) == (lost.id, [(2, "paid"), (3, "paid")])
        again.acknowledge()
    assert drained(stream()) == [(3, "shipped")]
    assert drained(stream()) == []


def test_acknowledging_twice_does_not_pass_over_the_next_batch(shop, tmp_path):
    with shop.orders.stream(tmp_path / "checkpoint", options=ONE_FILE) as stream:
        first = next(stream)
        first.acknowledge()
        second = next(stream)
        first.acknowledge()
    with shop.orders.stream(tmp_path / "checkpoint") as stream:
        assert next(stream).id == second.id


def test_a_second_pass_over_a_batch_is_an_error(shop):
    with shop.orders.stream() as stream:
        batch = next(stream)
        assert batch.to_arrow().num_rows > 0
        with pytest.raises(tailrace.UsageError, match="only once"):
            batch.to_arrow()


def test_where_a_stream_starts(shop):
    assert drained(shop.orders.stream(starting_offset="latest", available_now=True)) == []
    with pytest.warns(UserWarning, match="ignored"):
        stream = shop.orders.stream(
            from_timestamp=shop.times[2], starting_offset="latest", available_now=True
        )
    assert drained(stream) == [(3, "shipped")]


def test_another_thread_ends_a_waiting_stream(shop):
    stream = shop.orders.stream(starting_offset="latest", poll_interval=timedelta(hours=1))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(list, stream)
        stream.close()
        assert waiting.result(60) == []


def test_sync_follows_until_stopped(shop, tmp_path):
    stop, steps = tailrace.Stop(), []

    def on_commit(summary):
        steps.append(summary)
        if len(steps) == 1:
            shop.orders.insert(pa.table({"id": [1], "status": ["returned"]}))
        else:
            stop.request()

    pause = timedelta(milliseconds=10)
    shop.orders.sync(tmp_path / "copy", key="id", poll_interval=pause, on_commit=on_commit, stop=stop)
    assert [(step.inserted, step.updated) for step in steps] == [(3, 0), (0, 1)]
    copy = tailrace.open(tmp_path / "copy")
    assert rows_of(copy.read()) == [(1, "returned"), (2, "paid"), (3, "shipped")]
    shop.orders.delete("id = 2")
    shop.orders.sync(copy, key="id", available_now=True)
    assert rows_of(copy.read(), "id") == [(1,), (3,)]


def test_an_error_in_a_callback_ends_the_sync(shop, tmp_path):
    with pytest.raises(ZeroDivisionError):
        shop.orders.sync(tmp_path / "copy", key="id", on_commit=lambda _: 1 / 0)
