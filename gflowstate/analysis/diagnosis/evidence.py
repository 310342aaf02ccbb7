"""What the checks read. Each piece is computed once, when a check first asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, sampling, statistics
from gflowstate.analysis.actions import SampleSteps
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.diagnosis.finding import Exhibit, Finding, exhibit
from gflowstate.analysis.diagnosis.variation import Variation, find_variation
from gflowstate.analysis.parts import Anatomy, Describer, Parts, find_parts
from gflowstate.analysis.statistics import Floats, Ints

FEWEST_SAMPLES = 10
CONVERGED_SPREAD = 0.7
"""The largest standard deviation of d, in nats: a typical trajectory is within a factor of 2."""
CONVERGED_ESS = 0.35
SPARED_WEIGHTS = 0.002
"""The verdict's `ess` leaves out this share of the largest weights, and at least two."""
WINDOW_SAMPLES = 100
MOST_WINDOWS = 50
STEP_BUDGET = 400_000
"""Checks on steps read about this many, from the end of the run."""
SPARSE_SINGLES = 0.8
"""Objects count as not revisited if this share of them was sampled once."""
NAMED_STATES = 50
NAMED_PARTS = 12


@dataclass
class Subject:
    columns: Columns
    describer: Describer
    span: Span
    samples: pd.DataFrame
    """Those in range, relative to their condition."""
    points: Callable[[], Floats]
    """The leading principal components of each object's features."""
    anatomy: Callable[[], Anatomy]
    piled: pd.DataFrame | None = None
    """Samples that are left out for their reward alone. They still show how samples were drawn."""


class Evidence(Subject):
    """Its samples are only those that were logged soundly, in order of iteration."""

    @cached_property
    def iteration(self) -> Ints:
        return self.samples["iteration"].to_numpy(np.int64)

    @cached_property
    def objects(self) -> Ints:
        return self.samples["object"].to_numpy(np.int64)

    @cached_property
    def final(self) -> slice:
        """The rows of the final window."""
        first = balance.final_span(self.columns, self.span)[0]
        start = min(int(np.searchsorted(self.iteration, first)), len(self.iteration) - 1)
        return slice(start, len(self.iteration))

    @property
    def during(self) -> str:
        return f"In iterations {self.iteration[self.final.start]:,} to {self.iteration[-1]:,}"

    @cached_property
    def variation(self) -> Variation:
        return find_variation(self.columns, self.samples, self.final)

    @cached_property
    def d(self) -> Floats:
        """With noisy rewards replaced by their object's mean."""
        with np.errstate(invalid="ignore"):
            return statistics.log_flow(self.samples) - self.variation.log_reward

    @cached_property
    def judged(self) -> Ints:
        """The rows of the final window whose d is known."""
        return np.arange(len(self.d))[self.final][np.isfinite(self.d[self.final])]

    @cached_property
    def worthless(self) -> Ints:
        """The rows of the final window that the policy can reach, although their reward is 0."""
        samples, start = self.samples.iloc[self.final], int(self.final.start)
        is_zero = statistics.floats(samples["log_reward"]) == -np.inf
        return start + np.flatnonzero(is_zero & np.isfinite(statistics.log_flow(samples)))

    @cached_property
    def undecidable(self) -> str:
        """Why d says nothing about this run; empty if it does."""
        for name in ("log_pf", "log_pb"):
            if self.columns.samples[name].isna().all():
                return f"the log has no {name}"
        if len(self.judged) < FEWEST_SAMPLES:
            if len(self.worthless) >= FEWEST_SAMPLES:
                return f"fewer than {FEWEST_SAMPLES} recent samples have a reward above 0"
            own = statistics.discrepancy(self.columns.samples.iloc[self.numbers(self.final)])
            if np.isfinite(own).sum() >= FEWEST_SAMPLES and self.columns.conditions:
                return "too few samples share a condition, and no log_z metric gives its level"
            return f"fewer than {FEWEST_SAMPLES} samples have known probabilities and rewards"
        if self.variation.hidden:
            return "the rewards seem to depend on a condition that is not declared"
        return ""

    def spread_in(self, rows: Any) -> float:
        """Of d, less what the noise of the rewards accounts for."""
        noise = self.variation.noise_left[rows].mean()
        return float(np.sqrt(np.maximum(0, balance.spread(self.d[rows]) ** 2 - noise)))

    @cached_property
    def spread(self) -> float:
        return self.spread_in(self.judged)

    @cached_property
    def is_far(self) -> bool:
        """Whether the final window's d is too uneven, or a few trajectories lack most of the flow."""
        d = np.sort(self.d[self.judged])[max(2, int(SPARED_WEIGHTS * len(self.judged))) :]
        ess = balance.effective_share(np.zeros(len(d), int), d, 1)[0]
        is_noisy = self.variation.noise_left[self.judged].mean() > 0.05
        return bool(self.spread > CONVERGED_SPREAD or (ess < CONVERGED_ESS and not is_noisy))

    @cached_property
    def edges(self) -> Ints:
        """Of windows of whole iterations with about equally many samples, as rows."""
        count = np.clip(len(self.iteration) // WINDOW_SAMPLES, 1, MOST_WINDOWS)
        starts = self.iteration[np.arange(count) * len(self.iteration) // count]
        return np.append(np.unique(np.searchsorted(self.iteration, starts)), len(self.iteration))

    @cached_property
    def window(self) -> Ints:
        """Of each sample."""
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    @cached_property
    def spreads(self) -> Floats:
        return np.array(
            [self.spread_in(slice(a, b)) for a, b in zip(self.edges, self.edges[1:], strict=False)]
        )

    @cached_property
    def levels(self) -> Floats:
        """The mean of d in each window. On-policy, it rises as the policy leaves the target."""
        parts = (d[np.isfinite(d)] for d in np.split(self.d, self.edges[1:-1]))
        return np.array([balance.clipped(d).mean() if len(d) else np.nan for d in parts])

    def curve(self, title: str, series: dict[str, Any], level: float | None = None) -> Exhibit:
        """Of values for each window."""
        middles = self.iteration[(self.edges[:-1] + self.edges[1:]) // 2]
        return exhibit("lines", title, {"Iteration": middles, **series}, level)

    def steps_of(self, rows: Any, budget: int = STEP_BUDGET) -> SampleSteps:
        """Of as many of the last of these rows as the budget allows."""
        return self._last_steps(self.samples.iloc[rows], budget)

    def _last_steps(self, samples: pd.DataFrame, budget: int) -> SampleSteps:
        behind = samples["step_count"].to_numpy()[::-1].cumsum()
        kept = max(FEWEST_SAMPLES, int(np.searchsorted(behind, budget, side="right")))
        return SampleSteps(self.columns, samples.iloc[-kept:])

    @cached_property
    def late_steps(self) -> SampleSteps:
        """Of the second half of the samples, and at least of the final window."""
        return self.steps_of(slice(min(self.final.start, len(self.iteration) // 2), None))

    @property
    def continuous(self) -> bool:
        return bool(self.describer.precisions)

    @cached_property
    def sampling(self) -> sampling.Sampling:
        steps = self.late_steps
        if self.piled is not None:
            late = self.piled[self.piled["iteration"] >= steps.samples["iteration"].iloc[0]]
            drawn = pd.concat([steps.samples, late]).sort_values(["iteration", "sample"])
            steps = self._last_steps(drawn, STEP_BUDGET)
        return sampling.judge(steps, self.continuous)

    @cached_property
    def is_sparse(self) -> bool:
        counts = np.bincount(self.objects)
        return bool((counts == 1).sum() > SPARSE_SINGLES * (counts > 0).sum())

    @cached_property
    def parts(self) -> Parts:
        return find_parts(self.anatomy(), self.samples, NAMED_PARTS)

    def numbers(self, rows: Any) -> Ints:
        return np.asarray(self.samples["sample"].to_numpy()[rows])

    def texts(self, objects: Any) -> list[str]:
        return self.columns.object_texts(pd.unique(np.asarray(objects, np.int64))[:NAMED_STATES])

    def finding(
        self, kind: str, rows: Any, message: str, first: Any = None, **more: Any
    ) -> Finding:
        """About these rows, from `first` or the start of the final window to the end."""
        first = self.iteration[self.final.start] if first is None else first
        last = more.pop("last", self.iteration[-1])
        return Finding(kind, int(first), int(last), message, self.numbers(rows), **more)


def onset(iteration: Ints, gain: Floats) -> int:
    """The iteration from which the gains, which are in order of iteration, add up to the most."""
    starts = np.flatnonzero(np.diff(iteration, prepend=iteration[0] - 1))
    later = np.nan_to_num(gain, posinf=0, neginf=0)[::-1].cumsum()[::-1]
    return int(iteration[starts[later[starts].argmax()]])
