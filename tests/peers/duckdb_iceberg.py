"""DuckDB with its Iceberg extension, for benchmarks.

The extension is packaged only for an older DuckDB than the one we otherwise time, so it has its own process.
"""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .cache import cached_folder

VERSION = "1.5.5"
EXTENSIONS = ("avro", "httpfs", "iceberg")
_connection: Any = None


def _connect(folder: Path) -> None:
    global _connection
    sys.path.insert(0, str(folder))
    import duckdb

    if duckdb.__version__ != VERSION:
        raise RuntimeError("the main script imports duckdb at its top; import it in a function instead")
    _connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in EXTENSIONS:
        _connection.load_extension(str(next(folder.rglob(f"{name}.duckdb_extension"))))


def _execute(sql: str, reduce: Callable[[Any], Any] | None) -> tuple[float, Any]:
    start = time.perf_counter()
    table = _connection.execute(sql).to_arrow_table()
    return time.perf_counter() - start, reduce(table) if reduce else table


@contextmanager
def connect() -> Iterator[Callable[..., tuple[float, Any]]]:
    """Yields a function that runs SQL, and returns the seconds it took and its result as an Arrow table.

    A second argument is applied to that table, untimed, before it leaves DuckDB's process.
    """
    packages = [f"duckdb=={VERSION}", *(f"duckdb-extension-{name}=={VERSION}" for name in EXTENSIONS)]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", *packages, "--target"]
    folder = cached_folder(
        "duckdb-iceberg", str(packages), lambda f: subprocess.run([*install, f], check=True)
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _connect, (folder,)) as process:
        yield lambda sql, reduce=None: process.submit(_execute, sql, reduce).result()
