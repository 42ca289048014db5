"""`./dev bench`: builds and runs the suites, and prints one table."""

import argparse
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

from .figure import plain
from .publish import publish
from .suites import ROOT, Suite, suites


def succeeds(suite: Suite) -> bool:
    process = multiprocessing.get_context("spawn").Process(target=suite.run)
    process.start()
    process.join()
    return process.exitcode == 0


def main() -> int:
    known = suites()
    parser = argparse.ArgumentParser(prog="./dev bench", description="Times tailrace beside its peers.")
    parser.add_argument("suites", nargs="*", choices=list(known), help="default: all")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the functions with this in their name")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--prepare", action="store_true", help="build and make the data, but time nothing")
    action.add_argument("--show", action="store_true", help="print the latest figures")
    action.add_argument(
        "--publish", action="store_true", help="write the latest figures to docs/benchmarks.md"
    )
    arguments = parser.parse_args()
    if arguments.publish:
        publish(list(known.values()))
        return 0

    chosen = [known[name] for name in arguments.suites or known]
    for suite in chosen:
        suite.functions = (
            [] if arguments.prepare else [name for name in suite.functions if arguments.k in name]
        )
    failed = []
    if not arguments.show:
        if "TAILRACE_OPTIMIZE:STRING=-O0" in Path(os.environ["TAILRACE_BUILD"], "CMakeCache.txt").read_text():
            parser.error("this build is unoptimised: run ./dev run cmake build -DTAILRACE_OPTIMIZE=-O2")
        if targets := {target for suite in chosen for target in suite.targets}:
            subprocess.run([ROOT / "dev", "build", *sorted(targets)], check=True)
        failed = [suite for suite in chosen if not succeeds(suite)]
    if not arguments.prepare:
        print(plain(figure for suite in chosen if suite not in failed for figure in suite.figures()))
    for suite in failed:
        print(f"bench: the suite {suite.name} failed", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
