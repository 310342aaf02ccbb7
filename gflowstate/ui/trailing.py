"""Slow results that follow a live run at their own pace, so that no page waits for an append."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from gflowstate.analysis.columns import Span
from gflowstate.analysis.conditions import Restricted
from gflowstate.log import Iterations
from gflowstate.queries.snapshot import Snapshot
from gflowstate.ui import jobs

T = TypeVar("T")


@dataclass(frozen=True)
class Dated(Generic[T]):
    """A result, and what it was computed from."""

    value: T
    span: Span
    samples: int
    basis: Hashable
    """All else that it depends on."""


@dataclass
class Trail:
    latest: Dated[Any] | None = None
    job: jobs.Job | None = None

    @property
    def is_pending(self) -> bool:
        return self.job is not None and not self.job.done.is_set()

    @property
    def error(self) -> str:
        return self.job.error if self.job else ""


_trails: LRUCache[Hashable, Trail] = LRUCache(32)
_finding = threading.Lock()


def follow(
    snapshot: Snapshot,
    method: Callable[[Span], Any],
    iterations: Iterations,
    label: str,
    wait: float,
    slack: float,
    quiet: bool = False,
) -> Trail:
    """Computes `method` anew once its range has grown by the share `slack`, one job at a time.

    Only the first result is waited for: until a later one is ready, the one before stands in.
    """
    info, columns, span = snapshot.info, snapshot.columns, snapshot.columns.span(iterations)
    asked = (
        info.graph,
        method.__name__,
        columns.condition if isinstance(columns, Restricted) else (),
    )
    with _finding:
        trail = _trails.setdefault((asked, iterations), Trail())
    if trail.is_pending:
        return trail
    latest = trail.latest = (trail.job and trail.job.result) or trail.latest
    samples, basis = int(columns.in_range(span).sum()), _basis(snapshot, span)
    if latest and latest.basis == basis and samples <= (1 + slack) * latest.samples:
        return trail
    trail.job = jobs.start(
        (asked, span, samples, basis),
        info.name,
        label,
        lambda _: Dated(method(span), span, samples, basis),
        0.0 if latest else wait,
        quiet=quiet or bool(latest),
    )
    trail.latest = trail.job.result or latest
    return trail


def _basis(snapshot: Snapshot, span: Span) -> Hashable:
    info, columns = snapshot.info, snapshot.columns
    listed = columns.validation[["object", "log_reward"]].to_numpy().tobytes()
    rollouts = int(columns.rollouts["iteration"].between(*span).sum())
    return hash(listed), rollouts, info.environment, snapshot.environment.revision, info.condition
