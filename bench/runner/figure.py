"""One row of the table, and where rows are kept between runs."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from peers.cache import cache_root

OUTCOME = ("Best peer", "Ratio", "Target", "Result", "Note")


@dataclass
class Figure:
    """A cost of ours beside the peers' costs for the same work. Lower is better."""

    work: str
    ours: float
    peers: dict[str, float] = field(default_factory=dict)
    target: float | None = None  # The least ratio of the best peer's cost to ours. "Within 5%" is 1 / 1.05.
    limit: float | None = None  # The most that our cost may be.
    unit: str = "s"
    note: str = ""
    bound: str = ""  # What a profile shows the cost to be bound by. Shown only beside a miss.
    interfaces: dict[str, float] = field(default_factory=dict)  # Shown in place of `ours`, a column each.

    @property
    def ratio(self) -> float | None:
        return min(self.peers.values()) / self.ours if self.peers and self.ours else None

    @property
    def met(self) -> bool | None:
        checks = []
        if self.target is not None:
            checks.append((self.ratio or 0) >= self.target)
        if self.limit is not None:
            checks.append(self.ours <= self.limit)
        return all(checks) if checks else None

    def amount(self, value: float) -> str:
        unit = self.unit
        if unit == "s" and value < 0.1:
            value, unit = value * 1000, "ms"
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

    @property
    def costs(self) -> dict[str, float]:
        return self.interfaces or {"tailrace": self.ours}

    def cells(self, interfaces: Iterable[str]) -> tuple[str, ...]:
        best = min(self.peers, key=self.peers.__getitem__, default=None)
        targets = []
        if self.target is not None:
            targets.append(f"{self.target:g}x" if self.target >= 1 else f"within {1 / self.target - 1:.0%}")
        if self.limit is not None:
            targets.append(f"under {self.amount(self.limit)}")
        return (
            self.work,
            *(self.amount(self.costs[name]) if name in self.costs else "" for name in interfaces),
            f"{best}: {self.amount(self.peers[best])}" if best else "",
            f"{self.ratio:.2f}x" if self.ratio else "",
            ", ".join(targets),
            {True: "met", False: "missed", None: ""}[self.met],
            " ".join(filter(None, [self.note, self.bound if self.met is False else ""])),
        )


def _rows(figures: list[Figure]) -> list[tuple[str, ...]]:
    interfaces = dict.fromkeys(name for figure in figures for name in figure.costs)
    return [("Work", *interfaces, *OUTCOME), *(figure.cells(interfaces) for figure in figures)]


def markdown(figures: Iterable[Figure]) -> str:
    rows = _rows(list(figures))
    rows.insert(1, ("---",) * len(rows[0]))
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def plain(figures: Iterable[Figure]) -> str:
    rows = _rows(list(figures))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _file(suite: str, function: str) -> Path:
    return cache_root() / "figures" / suite / f"{function}.json"


def keep(suite: str, function: str, figures: list[Figure]) -> None:
    file = _file(suite, function)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps([asdict(figure) for figure in figures], indent=1))


def kept(suite: str, function: str) -> list[Figure]:
    file = _file(suite, function)
    return [Figure(**fields) for fields in json.loads(file.read_text())] if file.exists() else []
