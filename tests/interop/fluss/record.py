"""Records what a real server stores for every type in every log format, for the tests that need no JVM.

Run it with `./dev run python tests/interop/fluss/record.py`.
"""

import json
from pathlib import Path

import pyarrow as pa
from fluss_types import COLUMNS, LOG_FORMATS, ROWS, SCHEMA

from peers import fluss


def record(cluster, folder):
    for name, properties in LOG_FORMATS.items():
        cluster.create(f"recorded.{name}", COLUMNS, properties=properties)
        cluster.write(f"recorded.{name}", ROWS)
        [log] = cluster.folder.glob(f"data-0/recorded/{name}-*/log-0/*.log")
        (folder / f"{name}.bin").write_bytes(log.read_bytes())
    (folder / "schema.json").write_text(json.dumps(cluster.describe("recorded.zstd")["schema"]) + "\n")
    with pa.ipc.new_stream(folder / "expected.arrows", SCHEMA) as expected:
        expected.write_table(pa.Table.from_pylist(ROWS, SCHEMA))


if __name__ == "__main__":
    with fluss.cluster() as server:
        record(server, Path(__file__).parents[2] / "fluss/recorded")
