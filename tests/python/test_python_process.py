"""The GIL, Ctrl-C, and what the package ships."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pyarrow as pa
import pytest

import tailrace
from support.history import rows_of


def interrupt_when(ready):
    """A Python thread sends the signal, so it is sent only if the work has let go of the GIL."""
    threading.Thread(target=lambda: (ready(), os.kill(os.getpid(), signal.SIGINT))).start()


@pytest.fixture(autouse=True)
def ctrl_c_is_handled():
    """A shell starts a background job with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_waiting_stream(shop):
    stream = shop.orders.stream(starting_offset="latest", poll_interval=timedelta(hours=1))
    with stream, pytest.raises(KeyboardInterrupt):
        interrupt_when(lambda: time.sleep(0.2))
        next(stream)


def test_ctrl_c_ends_a_write_and_commits_nothing(shop):
    started = threading.Event()
    batch = pa.record_batch({"id": [9], "status": ["endless"]})

    def endless():
        while True:
            started.set()
            yield batch

    with pytest.raises(KeyboardInterrupt):
        interrupt_when(started.wait)
        shop.orders.insert(pa.RecordBatchReader.from_batches(batch.schema, endless()))
    assert rows_of(shop.orders.read(where="id = 9")) == []


def test_ctrl_c_leaves_a_server_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        catalog = f"iceberg+http://127.0.0.1:{silent.getsockname()[1]}"
        held = []
        with pytest.raises(KeyboardInterrupt):
            interrupt_when(lambda: held.append(silent.accept()[0]))
            tailrace.open("a.b", catalog, options={"http.max-retries": 0})
        held[0].close()


@pytest.mark.parametrize("consume", [pa.table, tailrace.Rows.to_arrow])
def test_ctrl_c_ends_a_read_which_can_then_be_run_again(tmp_path, consume):
    rows = pa.table({"id": pa.array(range(300_000)).cast("string")})
    table = tailrace.create(tmp_path / "t", rows)
    table.insert(rows)
    read = table.read(0, key="id")
    with pytest.raises(KeyboardInterrupt):
        interrupt_when(lambda: time.sleep(0.05))
        while True:
            try:
                consume(read)
            except pa.ArrowException as error:  # PyArrow's own error comes just before the interrupt.
                assert "interrupted by KeyboardInterrupt" in str(error)
    assert consume(read).num_rows == rows.num_rows


@pytest.mark.parametrize("imports", ["import pyarrow, tailrace", "import tailrace, pyarrow"])
def test_a_pyarrow_with_its_own_arrow_is_refused(tmp_path, imports):
    (tmp_path / "pyarrow").mkdir()
    (tmp_path / "pyarrow/__init__.py").touch()
    (tmp_path / "pyarrow/libarrow.so.2500").touch()
    done = subprocess.run([sys.executable, "-c", imports], cwd=tmp_path, capture_output=True, text=True)
    assert "ImportError: tailrace cannot share a process with pip's pyarrow" in done.stderr


def test_importing_needs_neither_pyarrow_nor_spark():
    check = "import sys, tailrace; assert not {'pyarrow', 'pyspark'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_stub_names_all_that_the_native_module_has(source_dir):
    def public(thing):
        return [name for name in getattr(thing, "__members__", vars(thing)) if name[0] != "_"]

    native = tailrace._native
    classes = [thing for thing in vars(native).values() if isinstance(thing, type)]
    stub = (source_dir / "python/tailrace/_native.pyi").read_text()
    declared = re.findall(
        r"^(?:class | *def )([A-Za-z]\w*)|^ *([a-z]\w*)(?: = \d|: str$)", stub, re.MULTILINE
    )
    assert sorted(map("".join, declared)) == sorted(
        name for thing in [native, *classes] for name in public(thing)
    )
