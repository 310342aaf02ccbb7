"""Summaries of stretches of a long history, and the bounds on its metrics that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gflowstate.analysis.statistics import Floats, Ints, ratio

FIGURES = 5
SLACK = 1e-9
"""Bounds are widened by this share, for rounding."""


def summarize(iterations: Any, counts: Any, logs: Any, size: int) -> tuple[Ints, Ints, Floats]:
    """For each `size` entries: the first and last iteration; the steps; and of the known
    probabilities their number, mean, sum of squared deviations, lowest and highest."""
    iterations = np.asarray(iterations, np.int64)
    starts = np.arange(0, len(iterations), size)
    lengths = np.diff(starts, append=len(iterations))
    with np.errstate(over="ignore", invalid="ignore"):
        p = np.exp(np.asarray(logs, np.float64))
        known = np.add.reduceat(~np.isnan(p), starts)
        low, high = np.fmin.reduceat(p, starts), np.fmax.reduceat(p, starts)
        # Shifted, so that a constant probability has a variance of exactly 0.
        mean = low + ratio(
            np.add.reduceat(np.nan_to_num(p - np.repeat(low, lengths)), starts), known
        )
        squares = np.add.reduceat(np.nan_to_num((p - np.repeat(mean, lengths)) ** 2), starts)
    spans = np.column_stack([iterations[starts], iterations[starts + lengths - 1]])
    steps = np.add.reduceat(np.asarray(counts, np.int64), starts)
    return spans, steps, np.column_stack([known, mean, squares, low, high])


@dataclass(frozen=True)
class Pages:
    """The pages of many histories, each history's in order."""

    history: Ints
    spans: Ints
    steps: Ints
    figures: Floats
    size: int
    """The number of histories."""

    def bounds(self, metric: str, span: tuple[int, int]) -> tuple[Floats, Floats]:
        """The least and the most that each history's value can be in range; NaN if it has none."""
        touched = (self.spans[:, 1] >= span[0]) & (self.spans[:, 0] <= span[1])
        if metric != "frequency":
            touched &= self.figures[:, 0] > 0
        history, spans = self.history[touched], self.spans[touched]
        inner = (spans[:, 0] >= span[0]) & (spans[:, 1] <= span[1])
        present = np.bincount(history, minlength=self.size) > 0
        if metric == "frequency":
            steps = self.steps[touched]
            least, most = (
                np.maximum(1, self._sum(history, steps * inner)),
                self._sum(history, steps),
            )
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                least, most = self._of_probabilities(metric, history, inner, self.figures[touched])
                room = SLACK * np.maximum(np.abs(least), np.abs(most)) * (least != most)
            least, most = (
                np.nan_to_num(least - room, nan=-np.inf),
                np.nan_to_num(most + room, nan=np.inf),
            )
        return np.where(present, least, np.nan), np.where(present, most, np.nan)

    def _of_probabilities(
        self, metric: str, history: Ints, inner: Any, figures: Floats
    ) -> tuple[Floats, Floats]:
        known, mean, squares, low, high = figures.T

        def extremes(chosen: Any) -> tuple[Floats, Floats]:
            lows, highs = np.full((2, self.size), np.nan)
            np.fmin.at(lows, history[chosen], low[chosen])
            np.fmax.at(highs, history[chosen], high[chosen])
            return lows, highs

        lowest, highest = extremes(slice(None))
        if metric == "change":
            early = extremes(np.diff(history, prepend=-1) != 0)
            late = extremes(np.diff(history, append=-1) != 0)
            # A page that is only partly in range may have nothing known there, so the next counts too.
            second = extremes(np.roll((np.diff(history, prepend=-1) != 0) & ~inner, 1))
            last_but_one = extremes(np.roll((np.diff(history, append=-1) != 0) & ~inner, -1))
            return (
                np.fmin(late[0], last_but_one[0]) - np.fmax(early[1], second[1]),
                np.fmax(late[1], last_but_one[1]) - np.fmin(early[0], second[0]),
            )
        # Whole pages are known exactly; of the two at the ends, any part may lie in range.
        whole, partial = known * inner, known * ~inner
        n = self._sum(history, whole)
        centre = lowest + ratio(self._sum(history, whole * (mean - lowest[history])), n)
        below, above = np.maximum(0, centre[history] - low), np.maximum(0, high - centre[history])
        if metric == "probability":
            down, up = (ratio(self._sum(history, partial * side), n) for side in (below, above))
            return np.fmax(lowest, centre - down), np.fmin(highest, centre + up)
        inside = self._sum(history, inner * (squares + known * (mean - centre[history]) ** 2))
        outside = self._sum(history, partial * np.maximum(below, above) ** 2)
        least = np.fmax(0, ratio(inside, self._sum(history, known)))
        return least, np.fmin(ratio(inside + outside, n), (highest - lowest) ** 2 / 4)

    def _sum(self, history: Ints, values: Any) -> Floats:
        return np.asarray(np.bincount(history, values, self.size), np.float64)
