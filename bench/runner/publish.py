"""Writes the kept figures to docs/benchmarks.md, with a chart."""

import os
import re
from importlib.metadata import version
from pathlib import Path

from .figure import Figure, markdown
from .suites import ROOT, Suite

PEERS = {
    "DuckDB": "duckdb",
    "Polars": "polars",
    "PyIceberg": "pyiceberg",
    "PyArrow": "pyarrow",
    "Spark": "pyspark",
}
INTRODUCTION = """\
# Benchmarks

`./dev bench` measures every figure here, `./dev bench SUITE` those of one section, and `./dev bench --publish`
writes this page from the latest runs.

Each peer does the same work on the same data in the same run, and its result is checked against ours. A time is
the best of several runs, with files in the page cache and servers on loopback. The ratio is the best peer's cost
over ours, so above 1 tailrace is ahead.

- Hardware: {hardware}.
- Build: Clang at `-O2`, with no `-march`.
- Peers: {peers}.

![Ratio to the best peer, for each benchmark that has a target](benchmarks.svg)
"""


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else os.uname().machine}, {memory:.0f} GiB of memory, Linux"


def _chart(figures: list[Figure], file: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure as Canvas
    from matplotlib.patches import Patch

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tailrace", "font.size": 9})
    colours = {True: "#2f6f9f", False: "#d98324"}
    canvas = Canvas(figsize=(11, 1.2 + 0.26 * len(figures)), layout="constrained")
    axes = canvas.subplots()
    rows = range(len(figures))
    ratios = [figure.ratio or 0 for figure in figures]
    axes.barh(rows, [ratio - 1 for ratio in ratios], left=1, color=[colours[bool(f.met)] for f in figures])
    targets = axes.scatter(
        [f.target or 1 for f in figures], rows, marker="|", color="black", s=120, label="target"
    )
    axes.set_yticks(rows, [figure.work.replace("`", "") for figure in figures])
    axes.set_ylim(len(figures) - 0.4, -0.6)
    axes.secondary_yaxis("right").set_yticks(rows, [f"{ratio:.2f}x" for ratio in ratios])
    axes.set_xscale("log", base=2)
    axes.set_xlim(0.5, 64)  # Longer bars are cut, so that losses and near misses show.
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xlabel("The best peer's time over ours")
    keys = [Patch(color=colours[True], label="met"), Patch(color=colours[False], label="missed"), targets]
    canvas.legend(handles=keys, loc="outside upper right", ncols=3, frameon=False)
    canvas.savefig(file, metadata={"Date": None, "Creator": None})


def publish(suites: list[Suite]) -> None:
    peers = ", ".join(f"{name} {version(package)}" for name, package in PEERS.items())
    page = [INTRODUCTION.format(hardware=_hardware(), peers=peers)]
    charted: list[Figure] = []
    for suite in suites:
        if figures := suite.figures():
            page.append(f"## `{suite.name}`\n\n{suite.method}\n\n{markdown(figures)}\n")
            charted += [figure for figure in figures if figure.target and figure.ratio]
    (ROOT / "docs/benchmarks.md").write_text("\n".join(page))
    _chart(charted, ROOT / "docs/benchmarks.svg")
