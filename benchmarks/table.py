"""Collects measurements, and prints them as Markdown."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable


def median_seconds(call: Callable[[int], object], repeats: int, patience: float = 6.0) -> float:
    """`call` gets the number of the repeat. Slow calls are repeated less."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        started = time.perf_counter()
        call(len(times))
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


class Table:
    """A row for each thing measured, the worst ratio first, and a column for each run."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._cells: dict[str, dict[str, str]] = defaultdict(dict)
        self._targets: dict[str, dict[str, None]] = defaultdict(dict)
        self._worst: dict[str, float] = defaultdict(float)
        self._runs: dict[str, None] = {}

    def timed(
        self,
        what: str,
        run: str,
        seconds: float,
        baseline: float | None = None,
        target: float | None = None,
        again: float | None = None,
    ) -> None:
        cell, ratio = duration(seconds), seconds / baseline if baseline else 0.0
        if ratio:
            cell += f", {ratio:.2g}x" if ratio < 10 else f", {ratio:.0f}x"
        if again is not None:
            cell += f" ({duration(again)})"
        self._worst[what] = max(self._worst[what], ratio)
        self._add(what, run, cell, f"{target:.2g}x" if target else "", ratio > (target or ratio))

    def size(self, what: str, run: str, size: float, limit: float | None = None) -> None:
        self._add(
            what, run, megabytes(size), megabytes(limit) if limit else "", size > (limit or size)
        )

    def within(self, what: str, run: str, seconds: float, limit: float | None) -> None:
        missed = seconds > (limit or seconds)
        self._add(what, run, duration(seconds), duration(limit) if limit else "", missed)

    def _add(self, what: str, run: str, cell: str, target: str, missed: bool) -> None:
        self._runs[run] = self._targets[what][target] = None
        self._cells[what][run] = f"**{cell}**" if missed else cell
        print(f"{what}, {run}: {self._cells[what][run]}", file=sys.stderr, flush=True)

    def __str__(self) -> str:
        rows = [["", "Target", *self._runs], ["---"] * (2 + len(self._runs))]
        for what in sorted(self._cells, key=lambda what: -self._worst[what]):
            targets = ", ".join(filter(None, self._targets[what]))
            rows.append([what, targets, *(self._cells[what].get(run, "") for run in self._runs)])
        lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        return f"### {self._title}\n\n{lines}\n" if self._cells else ""
