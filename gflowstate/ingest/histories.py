"""Per-iteration histories of transitions, and the properties in which they are stored."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gflowstate.analysis.pages import FIGURES, summarize
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.database.schema import PAGE
from gflowstate.ingest.steps import Steps

Properties = dict[str, Any]
DIRECTIONS = ("log_pf", "log_pb")
LISTS = ("iterations", "counts", *DIRECTIONS, "log_pf_counts", "log_pb_counts")
PAGE_WIDTHS = {
    "iterations_pages": 2,
    "counts_pages": 1,
    "log_pf_pages": FIGURES,
    "log_pb_pages": FIGURES,
}
"""The numbers that each list of summaries has for a page."""


@dataclass
class Entries:
    """Rows of (transition, iteration). The `_counts` say how many steps each log-probability,
    which is the log of their mean probability, stands for; it is NaN where they are 0."""

    transition: Ints
    iterations: Ints
    counts: Ints
    log_pf: Floats
    log_pb: Floats
    log_pf_counts: Ints
    log_pb_counts: Ints

    @classmethod
    def of_steps(cls, transition: Ints, steps: Steps) -> "Entries":
        known = [(logs < np.inf).astype(np.int64) for logs in (steps.log_pf, steps.log_pb)]
        ones = np.ones(len(transition), np.int64)
        return cls(
            transition, steps.iteration, ones, steps.log_pf, steps.log_pb, known[0], known[1]
        )

    @classmethod
    def of_stored(cls, transitions: list[int], stored: list[list[Any]]) -> "Entries":
        """From each transition's values of LISTS. An entry of `_counts` that is missing or -1
        means that its steps are all known or all unknown."""
        columns: list[list[Any]] = [[] for _ in LISTS]
        sizes = []
        for lists in stored:
            sizes.append(len(lists[0] or ()))
            for column, values in zip(columns, lists, strict=True):
                column += values or ()
                column += [-1] * (sizes[-1] - len(values or ()))
        iterations, counts = (np.array(column, np.int64) for column in columns[:2])
        forward, backward = (np.array(column, np.float64) for column in columns[2:4])
        known = [
            np.where(np.array(column) < 0, counts * (logs < np.inf), column).astype(np.int64)
            for column, logs in zip(columns[4:], (forward, backward), strict=True)
        ]
        owners = np.repeat(np.array(transitions, np.int64), sizes)
        return cls(owners, iterations, counts, forward, backward, known[0], known[1])

    def __add__(self, other: "Entries") -> "Entries":
        return Entries(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def take(self, rows: Any) -> "Entries":
        return Entries(*(column[rows] for column in vars(self).values()))

    def merged(self) -> "Entries":
        """One row per transition and iteration, in that order."""
        rows = self.take(np.lexsort((self.iterations, self.transition)))
        starts = _run_starts(rows.transition, rows.iterations)
        return Entries(
            rows.transition[starts],
            rows.iterations[starts],
            np.add.reduceat(rows.counts, starts),
            _log_mean(rows.log_pf, rows.log_pf_counts, starts),
            _log_mean(rows.log_pb, rows.log_pb_counts, starts),
            np.add.reduceat(rows.log_pf_counts, starts),
            np.add.reduceat(rows.log_pb_counts, starts),
        )

    def spans(self) -> list[tuple[int, int]]:
        """The rows of each transition, once merged."""
        return list(pairwise([*_run_starts(self.transition).tolist(), len(self.transition)]))

    def lists(self) -> list[Properties]:
        """The stored lists of each transition, once merged."""
        spans = self.spans()
        iterations, counts, forward, backward = (getattr(self, name).tolist() for name in LISTS[:4])
        stored = [
            {
                "iterations": iterations[a:b],
                "counts": counts[a:b],
                "log_pf": forward[a:b],
                "log_pb": backward[a:b],
            }
            for a, b in spans
        ]
        starts = _run_starts(self.transition)
        for name in LISTS[4:]:
            # Stored only where an iteration has both known and unknown steps.
            known = getattr(self, name)
            for index in np.flatnonzero(
                np.add.reduceat((known > 0) & (known < self.counts), starts)
            ):
                stored[index][name] = known[slice(*spans[index])].tolist()
        return stored


def pages(lists: Properties, before: int = 0) -> Properties:
    """Summaries of each PAGE entries, so that queries need not visit them all.

    `pages` counts the full ones, with those `before` the lists. A shorter history has none.
    """
    if not before and len(lists["iterations"]) < PAGE:
        return {}
    stored: Properties = {"pages": before + len(lists["iterations"]) // PAGE}
    iterations, counts = np.array(lists["iterations"]), np.array(lists["counts"])
    for name in DIRECTIONS:
        parts = zip(
            ("iterations", "counts", name),
            summarize(iterations, counts, lists[name], PAGE),
            strict=True,
        )
        stored |= {f"{part}_pages": values.ravel().tolist() for part, values in parts}
    return stored


def _run_starts(*columns: Ints) -> Ints:
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)


def _log_mean(logs: Floats, weights: Ints, starts: Ints) -> Floats:
    """The log of the weighted mean of exp(logs), without underflow."""
    logs = np.where(weights > 0, logs, -np.inf)
    peak = np.maximum.reduceat(logs, starts)
    peak[peak == -np.inf] = 0.0
    scaled = weights * np.exp(logs - np.repeat(peak, np.diff(starts, append=len(logs))))
    with np.errstate(divide="ignore", invalid="ignore"):
        means: Floats = peak + np.log(
            np.add.reduceat(scaled, starts) / np.add.reduceat(weights, starts)
        )
    return means
