"""What it costs to include each header that the manual names: Clang's CPU time on a file with nothing else in it.

Beyond the headers of other libraries, a backend's time is spread thinly over the containers, algorithms and concept
checks that its inline functions instantiate. No template takes over 3%, so
[a precompiled header](building.md#compile-times) is the remedy. The last two rows compile the demonstration, which
creates, writes and reads an Iceberg table, at `-O0`.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runner import Figure

ROOT = Path(__file__).parents[2]
HEADERS = """
    tailrace.hpp error.hpp log/source.hpp scan/scan.hpp stream/stream.hpp stream/sync.hpp memory/table.hpp
    views/within.hpp views/latest_by.hpp views/sort_merge.hpp views/merge_changelog.hpp testing/conformance.hpp
    io/storage.hpp columnar/part.hpp columnar/query.hpp columnar/batch_log.hpp columnar/structs.hpp
    columnar/conformance.hpp columnar/parse_filter.hpp columnar/input/file.hpp columnar/output/row_writer.hpp
    iceberg/catalog.hpp iceberg/write.hpp iceberg/sync.hpp iceberg/alter.hpp iceberg/expire.hpp
    fluss/catalog.hpp paimon/paimon.hpp
""".split()  # noqa: SIM905


def compile_seconds(*arguments: object) -> float:
    compiler = subprocess.Popen(["clang++", "-std=c++20", f"-I{ROOT}/include", *map(str, arguments)])
    _, status, used = os.wait4(compiler.pid, 0)
    compiler.returncode = os.waitstatus_to_exitcode(status)
    if compiler.returncode != 0:
        raise subprocess.CalledProcessError(compiler.returncode, compiler.args)
    return used.ru_utime + used.ru_stime


def bench_headers() -> Iterator[Figure]:
    def alone(header: str) -> Figure:
        seconds = compile_seconds("-fsyntax-only", "-include", f"tailrace/{header}", "-xc++", os.devnull)
        return Figure(f"`{header}`", seconds)

    with ThreadPoolExecutor(int(os.environ["TAILRACE_JOBS"])) as pool:
        yield from pool.map(alone, HEADERS)


def bench_libraries() -> Iterator[Figure]:
    sources = (
        file
        for part in ("columnar", "io", "http", "iceberg")
        for file in (ROOT / "include/tailrace" / part).rglob("*.hpp")
    )
    names = {
        name for file in sources for name in re.findall(r"^#include <(.+)>", file.read_text(), re.MULTILINE)
    }
    included = (f"-include{name}" for name in sorted(names) if "intrin" not in name)
    seconds = compile_seconds("-fsyntax-only", *included, "-xc++", os.devnull)
    yield Figure("The other libraries' headers that Iceberg's include", seconds)


def bench_precompiled() -> Iterator[Figure]:
    demo = ROOT / "examples/demo/demo.cpp"
    includes = [line for line in demo.read_text().splitlines(keepends=True) if line.startswith("#include")]
    with tempfile.TemporaryDirectory() as scratch:
        header, compiled, out = (Path(scratch, name) for name in ("all.hpp", "all.pch", "demo.o"))
        header.write_text("".join(includes))
        compile_seconds("-fpch-instantiate-templates", "-c", "-xc++-header", header, "-o", compiled)
        yield Figure("The demonstration", compile_seconds("-c", demo, "-o", out))
        with_it = compile_seconds("-include-pch", compiled, "-c", demo, "-o", out)
        yield Figure("The same, with its includes precompiled", with_it)
