"""One cluster of two tablet servers that tiers, expires and takes snapshots within seconds."""

import os
import subprocess
import uuid

import pyarrow as pa
import pytest

from peers import fluss


@pytest.fixture(scope="session")
def cluster():
    with fluss.cluster({**fluss.EAGER, "datalake.format": "lance"}, tablet_servers=2) as server:
        yield server


@pytest.fixture
def new_table(cluster):
    """Creates a table, by default of `id` and `value`, and drops it after the test."""
    names = []

    def attempt(columns, layout):
        name = f"db.t{uuid.uuid4().hex[:8]}"
        cluster.create(name, columns or {"id": "BIGINT", "value": "STRING"}, **layout)
        names.append(name)
        return name

    def create(columns=None, **layout):
        try:
            return attempt(columns, layout)
        except TimeoutError:  # The coordinator's watch can stay blind to one name.
            return attempt(columns, layout)

    yield create
    for name in names:
        cluster.drop(name)


class Command:
    def __init__(self, path, uri):
        self.path, self.uri = path, uri

    def run(self, *arguments, uri=None):
        patient = ["--option", "client.request-timeout=2min"]
        line = [self.path, *map(str, arguments), "--catalog", uri or self.uri, *patient]
        return subprocess.run(line, capture_output=True, check=False)

    def table(self, *arguments, **keywords):
        done = self.run(*arguments, "--format", "arrow", **keywords)
        assert done.returncode == 0, done.stderr.decode()
        return pa.ipc.open_stream(done.stdout).read_all()

    def rows(self, *arguments, **keywords):
        """What `read` gives, in the order of `id` and otherwise as it came."""
        return sorted(self.table("read", *arguments, **keywords).to_pylist(), key=lambda row: row["id"])

    def ids(self, *arguments, **keywords):
        return [row["id"] for row in self.rows(*arguments, **keywords)]

    def error(self, *arguments, **keywords):
        done = self.run(*arguments, **keywords)
        assert done.returncode == 1, done.stderr.decode()
        [line] = done.stderr.decode().splitlines()
        return line


@pytest.fixture
def tailrace(command, cluster):
    return Command(command, cluster.uri)


@pytest.fixture
def live(program, cluster):
    """Runs a case of live.cpp, and calls `act` whenever it asks."""

    def run(case, table, act=None, uri=None, **variables):
        environment = os.environ | {"TAILRACE_CATALOG": uri or cluster.uri, "FLUSS_TABLE": table}
        environment |= {f"FLUSS_{name.upper()}": str(value) for name, value in variables.items()}
        line = [program("test_fluss_live"), f"--test-case={case}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(line, env=environment, text=True, **pipes) as process:
            output = ""
            for said in process.stdout:
                output += said
                if said == "your turn\n":
                    act()
                    print(file=process.stdin, flush=True)
        assert process.returncode == 0 and " 1 passed | 0 failed" in output, output

    return run
