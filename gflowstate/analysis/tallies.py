"""How often, and how likely, each action was taken, by iteration or by depth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.statistics import Floats, Ints

BLOCK_STEPS = 50_000


@dataclass(frozen=True)
class Tally:
    """Steps, summed into entries. Several entries may have the same row and x."""

    row: Ints
    x: Ints
    """An iteration or a depth."""
    steps: Floats
    known: Floats
    """How many of the steps have a probability."""
    total: Floats
    """The sum of those probabilities."""

    @classmethod
    def of(cls, row: Ints, x: Ints, logs: Floats) -> "Tally":
        """From single steps."""
        row_code, rows = pd.factorize(row)
        x_code, xs = pd.factorize(x)
        entry, pairs = pd.factorize(row_code * len(xs) + x_code)
        with np.errstate(over="ignore"):
            p = np.exp(logs)
        known = np.isfinite(p)
        sums = (np.bincount(entry, w, len(pairs)) for w in (None, known, np.where(known, p, 0)))
        return cls(rows[pairs // len(xs)], xs[pairs % len(xs)], *map(statistics.floats, sums))

    @classmethod
    def joined(cls, parts: list["Tally"]) -> "Tally":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def sums(self, group: Ints, size: int) -> tuple[Floats, Floats]:
        """Each group's steps and mean probability. `group` has a number for each entry, or -1."""
        steps, known, total = (
            np.bincount(group + 1, values, size + 1)[1:]
            for values in (self.steps, self.known, self.total)
        )
        return statistics.floats(steps), statistics.ratio(total, known)


class ActionTallies:
    """Summed once in blocks of iterations, so that a range reads only the steps at its two ends.

    A tally's `row` is the step's action.
    """

    def __init__(self, columns: Columns, field: str, by_depth: bool) -> None:
        self._columns, self._field, self._by_depth = columns, field, by_depth
        self._order = np.argsort(columns.iteration, kind="stable")
        self._iterations = columns.iteration[self._order]

    def within(self, span: Span) -> Tally:
        start, end = (np.searchsorted(self._iterations, at) for at in (span[0], span[1] + 1))
        return Tally.joined([self._read(self._order[:0]), *self._pieces(int(start), int(end))])

    def _pieces(self, start: int, end: int) -> Iterator[Tally]:
        low = 0
        for samples, whole in self._blocks:
            inside = samples[max(0, start - low) : max(0, end - low)]
            low += len(samples)
            if len(inside):
                yield whole if len(inside) == len(samples) else self._read(inside)

    @cached_property
    def _blocks(self) -> list[tuple[Ints, Tally]]:
        sizes = self._columns.step_counts[self._order]
        blocks = statistics.batches(self._order, sizes, BLOCK_STEPS)
        return [(samples, self._read(samples)) for samples in blocks]

    def _read(self, samples: Ints) -> Tally:
        columns = self._columns
        rows = columns.step_rows(samples)
        x = positions(columns, rows, self._by_depth)
        return Tally.of(columns.steps.action[rows], x, getattr(columns.steps, self._field)[rows])


def positions(columns: Columns, rows: Ints, by_depth: bool) -> Ints:
    """The iteration or the depth of these steps."""
    owner = columns.owner[rows]
    return np.asarray(rows - columns.first_steps[owner] if by_depth else columns.iteration[owner])
