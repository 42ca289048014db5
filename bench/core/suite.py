"""One thread, on the caller's own types, with random keys. Each view takes turns with its peer in one process, and
the digests of their outputs are compared. The heap holds each run's head key and breaks ties by run, so both merges
are stable. The hand-written window loop finds its ends by binary search too.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runner import Figure, best_of, program, run_json

TARGETS = ["bench_core"]
ROOT = Path(__file__).parents[2]
HEAP = "std::priority_queue"


def bench_views() -> Iterator[Figure]:
    seconds = run_json(program("bench_core"))
    for name, work, peer, target in [
        ("merge 16", "`sort_merge` of 16 runs, 8M integers", HEAP, 2),
        ("merge 256", "`sort_merge` of 256 runs, 8M integers", HEAP, 2),
        ("merge text", "`sort_merge` of 16 runs, 2M strings", HEAP, 1),
        ("merge prefixed text", "The same, with a common prefix of 9 bytes", HEAP, 1),
        ("window", "`within` over 10M structs", "a hand-written loop", 1 / 1.05),
        ("fold", "`latest_by` over 8M structs, 1M keys", "a loop with std::unordered_set", 1),
    ]:
        ours, theirs = seconds[name]
        yield Figure(work, ours, {peer: theirs}, target=target)


def bench_compile() -> Iterator[Figure]:
    source = ROOT / "examples/core/latest_orders.cpp"
    with tempfile.TemporaryDirectory() as folder:
        for name, compiler in [("Clang", "clang++"), ("the system's g++", "/usr/bin/g++")]:
            command = [
                compiler,
                "-std=c++20",
                "-O2",
                f"-I{ROOT}/include",
                "-c",
                str(source),
                f"-o{folder}/out.o",
            ]
            seconds, _ = best_of(lambda: subprocess.run(command, check=True), 2)  # noqa: B023
            yield Figure(f"Compile the README's core example with {name}, `-O2`", seconds, {}, limit=3)
