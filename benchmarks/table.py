"""Collects measurements, and prints them as Markdown."""

import statistics
import sys
import time
from collections.abc import Callable

COLUMNS = ("What", "Measured", "Baseline", "Ratio", "Target", "Met")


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


class Table:
    def __init__(self) -> None:
        self._rows: list[tuple[str, ...]] = []

    def timed(
        self, what: str, seconds: float, baseline: float | None = None, target: float | None = None
    ) -> None:
        ratio = baseline and seconds / baseline
        self._add(
            what,
            duration(seconds),
            duration(baseline) if baseline else "",
            f"{ratio:.2g}x" if ratio and ratio < 10 else f"{ratio:.1f}x" if ratio else "",
            f"{target:.2g}x" if target else "",
            "" if not (ratio and target) else "yes" if ratio <= target else "**no**",
        )

    def size(self, what: str, size: float, target: float | None = None) -> None:
        met = "" if not target else "yes" if size <= target else "**no**"
        self._add(
            what, f"{size / 1e6:,.0f} MB", "", "", f"{target / 1e6:,.0f} MB" if target else "", met
        )

    def within(self, what: str, seconds: float, limit: float | None) -> None:
        met = "" if not limit else "yes" if seconds <= limit else "**no**"
        self._add(what, duration(seconds), "", "", duration(limit) if limit else "", met)

    def _add(self, *cells: str) -> None:
        print("  ".join(cells), file=sys.stderr, flush=True)
        self._rows.append(cells)

    def __str__(self) -> str:
        rows = [COLUMNS, ("---",) * len(COLUMNS), *self._rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
