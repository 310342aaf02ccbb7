"""A run's summary and curves: the papers' figures, each with a reason where it is undefined."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, figures, health, objects, statistics
from gflowstate.analysis.columns import Span
from gflowstate.analysis.figures import FIGURES, Definitions
from gflowstate.analysis.statistics import CORRELATION_SAMPLES, Ints
from gflowstate.queries import derived
from gflowstate.queries.objects import novelty
from gflowstate.queries.snapshot import Snapshot

SCAFFOLD_OBJECTS = 20_000
PROBED_OBJECTS = 200


class UndefinedError(Exception):
    """The log cannot support a figure."""


class Figures:
    """Of the samples in one range."""

    def __init__(self, snapshot: Snapshot, span: Span, definitions: Definitions) -> None:
        self.snapshot, self.columns, self.span = snapshot, snapshot.columns, span
        self.definitions = definitions
        samples = snapshot.levelled(span)
        if not samples["iteration"].is_monotonic_increasing:
            samples = samples.sort_values("iteration", kind="stable")
        self.samples = samples
        self.iteration, self.objects = samples["iteration"].to_numpy(), samples["object"].to_numpy()
        self.diagnosis = derived.diagnosis_of(snapshot, span)
        self.final_span = balance.final_span(self.columns, span)
        self.final = samples.iloc[int(np.searchsorted(self.iteration, self.final_span[0])) :]
        self.reasons: dict[str, str] = {}

    def summary(self) -> dict[str, Any]:
        found, final, ends = self.diagnosis, self.final, np.array([len(self.samples)])
        estimates = self._estimates
        since = min(self.final_span[0], estimates["iteration"].max())
        values = health.balance_figures(self.columns, final, np.zeros(len(final), int), 1)
        values |= self._papers(ends, len(final), [estimates[estimates["iteration"] >= since]])
        row = {name: np.asarray(values[name])[0].item() for name in [*FIGURES, *values]}
        return {
            "verdict": found.verdict,
            "reason": found.reason,
            "warnings": sum(finding.severity == "warning" for finding in found.findings),
            "samples": len(self.samples),
            "first": self.final_span[0],
            "last": self.final_span[1],
            "final_samples": len(final),
            "on_policy": found.on_policy,
            "spread": found.spread,
            **row,
            "undefined": {name: self._why(name) for name in FIGURES if np.isnan(row[name])},
        }

    def curves(self, size: int) -> pd.DataFrame:
        ends = figures.window_ends(len(self.samples), size)
        size = min(size, len(self.samples))
        starts = ends - size
        rows = statistics.ranges(starts, np.full(len(ends), size))
        table = health.window_table(
            self.columns,
            self.samples.iloc[rows],
            derived.health_bins(self.snapshot),
            np.repeat(np.arange(len(ends)), size),
            (self.iteration[starts], self.iteration[ends - 1]),
        )
        # Rollouts count from where the window before ends, so that none falls between two.
        window = np.searchsorted(table["last"][:-1], self._estimates["iteration"])
        estimates = [self._estimates[window == place] for place in range(len(ends))]
        arrivals = figures.arrivals(self.samples, None)
        own = self._papers(ends, size, estimates) | {
            "samples": ends,
            "new_objects": np.searchsorted(arrivals, ends) - np.searchsorted(arrivals, starts),
        }
        taken = {n: f"metrics.{n}" for n in own if n in table and n in self.columns.metrics}
        taken = {name: new for name, new in taken.items() if new not in table}
        return table.rename(columns=taken).assign(**own)

    def to_target_by_size(self) -> dict[int, tuple[float, float]]:
        """Of the final window, and of its last 2, 4, 8 and so on samples."""
        count = len(self.final)
        try:
            sizes = [count, *(2**power for power in range(count.bit_length()))]
            return {n: figures.to_target(self.objects[-n:], self._target) for n in sizes}
        except UndefinedError:
            return {}

    def _papers(self, ends: Ints, size: int, estimates: list[pd.DataFrame]) -> dict[str, Any]:
        """Each figure at each end; that of a window is of the last `size` samples before it."""
        tops = figures.leaders(self.columns, self.samples, ends, self.definitions.k)
        group = np.repeat(np.arange(len(tops)), np.array(list(map(len, tops)), int))
        best = self.samples.iloc[np.concatenate([ends[:0], *tops])]
        sets = [tuple(self.objects[top].tolist()) for top in tops]

        def to_target() -> Any:
            target = self._target
            return [figures.to_target(self.objects[end - size : end], target) for end in ends]

        computations: dict[tuple[str, ...], Callable[[], Any]] = {
            ("modes",): lambda: self._modes(ends),
            ("top_diversity",): lambda: list(map(cache(self._diversity), sets)),
            ("novelty",): lambda: self._novelty(best["object"].to_numpy(), group, len(ends)),
            ("scaffolds",): lambda: self._scaffolds(ends),
            ("l1", "jensen_shannon"): to_target,
            ("pearson", "spearman"): lambda: self._correlations(estimates),
            ("hypervolume",): lambda: self._hypervolumes(ends),
        }
        table: dict[str, Any] = {
            "top_reward": statistics.mean_reward(group, best, len(ends)),
            "top_log_reward": statistics.mean(group, best["log_reward"], len(ends)),
        }
        for names, compute in computations.items():
            try:
                values = np.reshape(compute(), (len(ends), len(names)))
            except UndefinedError as error:
                self.reasons |= dict.fromkeys(names, str(error))
                values = np.full((len(ends), len(names)), np.nan)
            table |= zip(names, values.T, strict=True)
        return table

    def _modes(self, ends: Ints) -> Any:
        threshold, distance = self.definitions.threshold, self.definitions.distance
        if threshold is None:
            dates = sorted(one.first for one in self.diagnosis.findings if one.kind == "discovery")
            lasts = self.iteration[ends - 1] if dates else ends
            return self.diagnosis.modes - len(dates) + np.searchsorted(dates, lasts, "right")
        rows = figures.arrivals(self.samples, threshold)
        if distance:
            texts = self.columns.object_texts(self.objects[rows])
            rows = rows[objects.separated(texts, self.snapshot.environment.distances_to, distance)]
        return np.searchsorted(rows, ends)

    def _diversity(self, top: tuple[int, ...]) -> float:
        texts = self.columns.object_texts(top)
        pairs = objects.pair_distances(texts, self.snapshot.environment.distances_to)
        return float(pairs.mean()) if len(pairs) else np.nan

    def _novelty(self, best: Ints, group: Ints, size: int) -> Any:
        self._need_validation()
        place, distinct = pd.factorize(best)
        nearest = novelty(self.snapshot, self.columns.object_texts(distinct))
        return statistics.mean(group, nearest[place], size)

    def _scaffolds(self, ends: Ints) -> Any:
        columns, scaffold = self.columns, self.snapshot.environment.scaffold
        probe = columns.object_texts(statistics.spaced(len(columns.objects), PROBED_OBJECTS))
        if all(scaffold(text) is None for text in probe):
            raise UndefinedError("The environment gives these objects no scaffold.")
        threshold = self.definitions.threshold
        rows = figures.arrivals(self.samples, threshold)
        if threshold is None and len(rows) > SCAFFOLD_OBJECTS:
            raise UndefinedError(
                f"With more than {SCAFFOLD_OBJECTS:,} objects, it needs a reward threshold."
            )

        def firsts() -> Ints:
            found = pd.Series(map(scaffold, columns.object_texts(self.objects[rows])), dtype=object)
            return rows[(found.notna() & ~found.duplicated()).to_numpy()]

        key = ("scaffolds", self.span, threshold)
        return np.searchsorted(self.snapshot.remember(key, firsts), ends)

    @cached_property
    def _target(self) -> Any:
        self._need_validation()
        if not len(self.objects):
            raise UndefinedError
        if self.columns.conditions:
            raise UndefinedError("Each condition has a target of its own.")
        target = figures.target_of(self.columns)
        if outside := len(np.unique(self.objects[np.isnan(target[self.objects])])):
            raise UndefinedError(
                f"The validation set is not the whole space: it has no reward for {outside:,} "
                "of the sampled objects."
            )
        if self.diagnosis.on_policy is False:
            raise UndefinedError(
                "The samples are off-policy, so their counts are not the policy's."
            )
        return target

    @cached_property
    def _estimates(self) -> pd.DataFrame:
        return derived.estimates(self.columns, self.span)

    def _correlations(self, estimates: list[pd.DataFrame]) -> Any:
        if self._estimates.empty:
            raise UndefinedError("The log has no backward rollouts in this range.")
        return list(map(figures.correlations, estimates))

    def _hypervolumes(self, ends: Ints) -> Any:
        objectives = self.definitions.objectives
        if not objectives:
            raise UndefinedError("No objectives were named.")
        names = [name.removeprefix("-") for name in objectives]
        for name in names:
            if name not in ("reward", "log_reward", *self.columns.metrics):
                raise UndefinedError(f"The log has no metric {name!r}.")
        signs = np.where([name.startswith("-") for name in objectives], -1, 1)
        reference = signs * np.array(self.definitions.reference or 0.0)
        return figures.hypervolumes(statistics.floats(self.samples[names]) * signs, reference, ends)

    def _need_validation(self) -> None:
        if not self.snapshot.info.validation:
            raise UndefinedError("The run has no validation set.")

    def _why(self, name: str) -> str:
        if self.samples.empty:
            return "There are no samples in this range."
        if name in self.reasons:
            return self.reasons[name]
        if name in ("pearson", "spearman"):
            return f"It needs rollouts of {CORRELATION_SAMPLES} objects whose rewards differ."
        if name in ("top_diversity", "novelty"):
            failure = self.snapshot.environment.errors.get("distance")
            return failure or "It needs two objects between which there is a distance."
        if name == "top_reward":
            return "No sample has a finite reward."
        if name == "log_z" and self.columns.conditions:
            return "Each condition has a log Z of its own."
        if name == "elbo" and (statistics.discrepancy(self.final) == np.inf).any():
            return "Some final samples have a reward of 0, which makes it minus infinity."
        lacking = [field for field in ("log_pf", "log_pb") if self.final[field].isna().all()]
        return f"The final samples have no {' or '.join(lacking) or 'finite probabilities'}."
