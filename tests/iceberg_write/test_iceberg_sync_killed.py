"""The sync command is killed at random moments, two copies at a time, while its source changes."""

import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from random import Random

import pyarrow as pa
import pytest

import tailrace
from iceberg_write import model
from support.commands import run

KILLS = 200


@pytest.mark.parametrize(("key", "mode"), [((), "merge-on-read"), (("--key", "id"), "copy-on-write")])
def test_a_sync_that_is_killed_again_and_again_ends_equal(tmp_path, command, key, mode):
    source = tailrace.create(tmp_path / "source", model.SCHEMA)
    catalog = f"sqlite:///{tmp_path}/catalog.db"
    sync = [
        command,
        "sync",
        tmp_path / "source",
        "db.copy",
        "--target-catalog",
        catalog,
        "--mode",
        mode,
        *key,
        "--available-now",
    ]
    random, rows = Random(mode), []

    def write():
        nonlocal rows
        operation = model.any_operation(random, rows)
        # These rows repeat keys, and copy-on-write would change which of two is the newer.
        operation.call(source, mode="merge-on-read" if key else random.choice(model.MODES))
        rows = operation.after

    # The moments follow how long a run takes on this machine, so that they cover all of it and some runs finish.
    moments, limit, kills, rounds = Random(1), 0.05, 0, 0
    with ThreadPoolExecutor(1) as writer:
        while kills < KILLS:
            rounds += 1
            writing = writer.submit(write)
            copies = [subprocess.Popen(sync, stderr=subprocess.PIPE, text=True) for _ in range(2)]
            for copy in copies:
                time.sleep(moments.uniform(0.2, 0.5) * limit)
                copy.kill()
            for copy in copies:
                message = copy.communicate()[1]
                assert copy.returncode in (0, -signal.SIGKILL), message
                kills += copy.returncode != 0
                limit *= 1.02 if copy.returncode else 0.9
            writing.result()
            if rounds % 25 == 0:
                run(*sync)
                target = tailrace.open("db.copy", catalog)
                target.compact()
                target.expire(datetime.now(UTC))
    run(*sync)
    expected = model.bag(pa.table(source.read(key="id"))) if key else Counter(rows)
    assert model.bag(pa.table(tailrace.open("db.copy", catalog).read())) == expected
    assert model.bag(pa.table(source.read())) == Counter(rows)
