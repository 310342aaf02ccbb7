"""Transitions' histories: an entry for each iteration in which one was taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.statistics import Floats, Ints

LISTS = ("iterations", "counts", "log_pf", "log_pb")
BLOCK_STEPS = 200_000


@dataclass(frozen=True)
class Histories:
    """History i has the entries from `starts[i]` to `starts[i + 1]`, in order of iteration."""

    starts: Ints
    iterations: Ints
    counts: Ints
    log_pf: Floats
    """The log of the mean of the known probabilities; NaN if there is none."""
    log_pb: Floats

    @classmethod
    def joined(cls, parts: Sequence["Histories"]) -> "Histories":
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        lists = (np.concatenate([getattr(part, name) for part in parts] or [[]]) for name in LISTS)
        return cls(sizes.cumsum(), *lists)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def lists(self, *names: str) -> dict[str, Any]:
        """As parameters for Cypher."""
        return {name: getattr(self, name).tolist() for name in ("starts", *(names or LISTS))}

    def narrowed(self, field: str) -> "Histories":
        """In less than half the memory: both lists of probabilities are this one."""
        logs = getattr(self, field)
        return Histories(self.starts, _narrow(self.iterations), _narrow(self.counts), logs, logs)

    def product(self) -> "Histories":
        """The one history of a chain of these: the iterations in which every link was taken."""
        iterations, group, links = np.unique(
            self.iterations, return_inverse=True, return_counts=True
        )
        whole = links == len(self)
        forward, backward = (np.bincount(group, x)[whole] for x in (self.log_pf, self.log_pb))
        starts = np.array([0, whole.sum()])
        return Histories(starts, iterations[whole], np.ones(starts[1], int), forward, backward)


def _narrow(numbers: Ints) -> Ints:
    return numbers.astype(np.min_scalar_type(-1 - int(np.abs(numbers).max(initial=0))))


class StepIndex:
    """Finds the steps of given transitions, among those of the samples in a range."""

    def __init__(self, columns: Columns, span: Span) -> None:
        self._columns = columns
        samples = np.flatnonzero(columns.in_range(span))
        samples = samples[np.argsort(columns.iteration[samples], kind="stable")]
        # A counting sort in blocks, since sorting all at once takes several times their memory.
        blocks = statistics.batches(samples, columns.step_counts[samples], BLOCK_STEPS)
        size, taken = columns.size("transitions"), columns.steps.transition
        self.counts = np.zeros(size, np.int32)
        for block in blocks:
            np.add.at(self.counts, taken[columns.step_rows(block)], np.int32(1))
        self._firsts = self.counts.cumsum(dtype=np.int32) - self.counts
        self._rows, free = np.empty(self.counts.sum(), np.int32), self._firsts.copy()
        for rows in map(columns.step_rows, blocks):
            # Sorting each with its place is stable too, and several times quicker than argsort.
            placed = np.sort(taken[rows].astype(np.int64) << 32 | np.arange(len(rows)))
            rows, transition = rows[placed & (2**32 - 1)], placed >> 32
            starts = np.flatnonzero(np.diff(transition, prepend=-1))
            sizes, transition = np.diff(starts, append=len(rows)), transition[starts]
            self._rows[statistics.ranges(free[transition], sizes)] = rows
            free[transition] += sizes.astype(np.int32)

    def rows(self, transitions: Any) -> Ints:
        return self._rows[statistics.ranges(self._firsts[transitions], self.counts[transitions])]

    def histories(self, transitions: Any, span: Span | None = None) -> Histories:
        transitions = np.asarray(transitions, np.int64)
        parts = statistics.batches(transitions, self.counts[transitions], 2 * BLOCK_STEPS)
        return Histories.joined([self._histories(part, span) for part in parts or [transitions]])

    def _histories(self, transitions: Ints, span: Span | None) -> Histories:
        columns, rows = self._columns, self.rows(transitions)
        history = np.repeat(np.arange(len(transitions)), self.counts[transitions])
        iteration = columns.iteration[columns.owner[rows]]
        if span:
            inside = (iteration >= span[0]) & (iteration <= span[1])
            rows, history, iteration = rows[inside], history[inside], iteration[inside]
        is_first = np.ones(len(rows), bool)
        is_first[1:] = (np.diff(history) != 0) | (np.diff(iteration) != 0)
        entry, size = is_first.cumsum() - 1, int(is_first.sum())
        return Histories(
            np.searchsorted(history[is_first], np.arange(len(transitions) + 1)).astype(np.int32),
            iteration[is_first],
            np.bincount(entry, minlength=size).astype(np.int32),
            statistics.log_mean_exp(entry, columns.steps.log_pf[rows], size),
            statistics.log_mean_exp(entry, columns.steps.log_pb[rows], size),
        )


def promise(histories: Histories, metric: str, field: str, span: Span) -> Floats:
    """A score that orders histories as their metric does, to shortlist those that Cypher measures.

    It is NaN where the metric is undefined, and is never shown.
    """
    size, logs = len(histories), getattr(histories, field)
    inside = (histories.iterations >= span[0]) & (histories.iterations <= span[1])
    if metric == "frequency":
        steps = np.add.reduceat(histories.counts * inside, histories.starts[:-1], dtype=np.int64)
        return np.where(steps > 0, steps, np.nan)
    inside &= logs < np.inf
    starts = np.append(0, inside.cumsum())[histories.starts]
    sizes = np.diff(starts)
    scored = np.flatnonzero(sizes > (metric != "probability"))
    sizes, score = sizes[scored], np.full(size, np.nan)
    entries = np.flatnonzero(inside)[statistics.ranges(starts[scored], sizes)]
    firsts = sizes.cumsum() - sizes
    with np.errstate(over="ignore", invalid="ignore"):
        p = np.exp(logs[entries])
        moved = p - np.repeat(p[firsts], sizes)
        drift = np.add.reduceat(moved, firsts) / sizes
        if metric == "probability":
            score[scored] = p[firsts] + drift
        elif metric == "change":
            score[scored] = moved[firsts + sizes - 1]
        else:
            score[scored] = np.add.reduceat((moved - np.repeat(drift, sizes)) ** 2, firsts) / sizes
    return np.where(np.isfinite(score), score, np.nan)
