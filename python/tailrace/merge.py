"""The clauses of `Table.merge`. In an expression, `field("source", "x")` and `field("target", "x")` name columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _arguments
from ._native import MergeAction, MergeCase
from .errors import UsageError

if TYPE_CHECKING:
    from pyarrow.compute import Expression


@dataclass(frozen=True)
class Clause:
    """A row takes the first clause of its case whose condition is true, or none."""

    _request: _arguments.Request


@dataclass(frozen=True)
class When:
    """A case that awaits its action. With no values, all the source's columns are taken by name."""

    _case: MergeCase
    _condition: Expression | None

    def insert(self, values: Mapping[str, object] | None = None) -> Clause:
        return self._then(MergeAction.insert, values or {})

    def update(self, values: Mapping[str, object] | None = None) -> Clause:
        return self._then(MergeAction.update, values or {})

    def delete(self) -> Clause:
        return self._then(MergeAction.delete, {})

    def _then(self, action: MergeAction, values: Mapping[str, object]) -> Clause:
        if self._condition is not None and not _arguments.is_expression(self._condition):
            raise UsageError("the condition of a merge clause is a pyarrow.compute.Expression")
        assigned = {name: _arguments.serialised(value) for name, value in values.items()}
        return Clause(
            {"when": self._case, "action": action, "values": assigned} | _arguments.condition(self._condition)
        )


def when_matched(condition: Expression | None = None) -> When:
    return When(MergeCase.matched, condition)


def when_not_matched(condition: Expression | None = None) -> When:
    return When(MergeCase.not_matched, condition)


def when_not_matched_by_source(condition: Expression | None = None) -> When:
    return When(MergeCase.not_matched_by_source, condition)
