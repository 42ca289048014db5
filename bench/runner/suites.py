"""Finds and runs the suites."""

import ast
import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

from .figure import Figure, keep, kept

ROOT = Path(__file__).parents[2]


@dataclass
class Suite:
    """What a suite's text declares. It is not imported, since its peers may not share a process with another's."""

    file: Path
    method: str
    targets: list[str]
    functions: list[str]

    @property
    def name(self) -> str:
        return self.file.parent.name

    def figures(self) -> list[Figure]:
        return [figure for function in self.functions for figure in kept(self.name, function)]

    def run(self) -> None:
        sys.path.insert(0, str(self.file.parent))
        module = importlib.import_module("suite")
        if hasattr(module, "prepare"):
            module.prepare()
        for function in self.functions:
            print(f"bench: {self.name} {function}", file=sys.stderr)
            keep(self.name, function, list(getattr(module, function)()))


def _declared(file: Path) -> Suite:
    tree = ast.parse(file.read_text())
    suite = Suite(file, ast.get_docstring(tree) or "", [], [])
    for node in tree.body:
        match node:
            case ast.FunctionDef(name=name) if name.startswith("bench_"):
                suite.functions.append(name)
            case ast.Assign(targets=[ast.Name(id="TARGETS")], value=value):
                suite.targets = list(ast.literal_eval(value))
    return suite


def suites() -> dict[str, Suite]:
    return {suite.name: suite for suite in map(_declared, sorted(ROOT.glob("bench/*/suite.py")))}
