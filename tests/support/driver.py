"""Iceberg tables through the tailrace command."""

import os
import subprocess
import uuid

import pyarrow as pa
import pyarrow.parquet as pq


class Driver:
    def __init__(self, command, folder, catalog=None, options=None, environment=None):
        self.command, self.folder, self.catalog = command, folder, catalog
        self.options, self.environment = options or {}, environment or {}

    def attempt(self, *arguments):
        """Runs one verb. Tables and lists of rows among the arguments become Parquet files."""
        line = [self.command, *map(self._argument, arguments)]
        line += ["--catalog", self.catalog] if self.catalog else []
        for name, value in self.options.items():
            line += ["--option", f"{name}={value}"]
        return subprocess.run(line, capture_output=True, env=os.environ | self.environment, timeout=120)

    def __call__(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, (done.returncode, done.stderr.decode())
        return done.stdout

    def refusal(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode in (1, 2), done
        return done.stderr.decode()

    def rows(self, verb, *arguments):
        return pa.ipc.open_stream(self(verb, *arguments, "--format", "arrow")).read_all()

    def ids(self, table, *arguments):
        return sorted(self.rows("read", table, *arguments)["id"].to_pylist())

    def _argument(self, value):
        if not isinstance(value, pa.Table | list):
            return str(value)
        path = self.folder / f"{uuid.uuid4()}.parquet"
        pq.write_table(value if isinstance(value, pa.Table) else pa.Table.from_pylist(value), path)
        return str(path)


def orders(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "region": [("eu", "us")[i % 2] for i in ids]})
