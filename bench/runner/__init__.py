"""What a benchmark suite is written with.

A suite is `bench/<area>/suite.py`. Its docstring is published as its method. It may define `TARGETS`, the CMake
targets that it runs, and `prepare()`, which makes its data. Each function named `bench_*` yields `Figure`s.
It may import the other modules of its folder.
"""

from .figure import Figure
from .tools import assert_same_rows, best_of, dataset, peak_memory, program, race, run_json

__all__ = ["Figure", "assert_same_rows", "best_of", "dataset", "peak_memory", "program", "race", "run_json"]
