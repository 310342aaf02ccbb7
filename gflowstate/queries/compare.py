"""Two runs side by side."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import Span
from gflowstate.analysis.hexagons import ACROSS, NOWHERE, HexGrid
from gflowstate.analysis.statistics import Floats, ratio
from gflowstate.errors import InputError
from gflowstate.progress import silent
from gflowstate.queries import projections, transitions
from gflowstate.queries.features import Features
from gflowstate.queries.snapshot import Snapshot
from gflowstate.queries.transitions import Measure


@dataclass
class Comparison:
    """Columns that end in `_a` describe the first run, those in `_b` the second."""

    a: Snapshot
    b: Snapshot
    span_a: Span
    span_b: Span
    samples: int | None = None
    """Of each range, only its last so many samples are counted."""

    @cached_property
    def _sides(self) -> dict[str, tuple[Snapshot, Span]]:
        return {"a": (self.a, self.span_a), "b": (self.b, self.span_b)}

    def _counted(self, snapshot: Snapshot, span: Span) -> pd.DataFrame:
        samples = snapshot.columns.within(span)
        if self.samples is None:
            return samples
        return samples.sort_values("iteration", kind="stable").tail(self.samples)

    def points(self) -> tuple[str, list[Floats]]:
        """How the shared projection was made, and each run's objects in it."""

        def fit() -> tuple[str, list[Floats]]:
            if len({snapshot.info.environment or "text" for snapshot in (self.a, self.b)}) > 1:
                raise _apart("The runs are of different environments")
            # One environment reads both runs' texts, so that their features mean the same.
            sources = [Features(snapshot, self.a.environment) for snapshot in (self.a, self.b)]
            if sources[0].logged_width != sources[1].logged_width:
                raise _apart("The runs log different features")
            fitted, points = projections.fit_together(sources, None, silent)
            if any(np.isnan(placed).all() for placed in points):
                raise _apart("The runs' objects have different features")
            return fitted.method, [placed[:, :2] for placed in points]

        return self.a.remember(("shared projection", self.b.info), fit)

    def axes(self) -> dict[str, list[str]]:
        return self.a.environment.axes()

    def grid(self, across: int = ACROSS) -> HexGrid:
        return HexGrid.over(np.concatenate(self.points()[1]), across)

    def bins(self, across: int = ACROSS) -> pd.DataFrame:
        """`difference` is the first run's share of samples less the second's.

        Columns:
            bin, x, y, samples_a, samples_b, share_a, share_b, difference.

        Example:
            >>> compare(run, run).bins(across=5)
        """
        grid = self.grid(across)
        counts = {}
        for (side, (snapshot, span)), xy in zip(self._sides.items(), self.points()[1], strict=True):
            bins = pd.Series(grid.locate(xy)[self._counted(snapshot, span)["object"]])
            counts[f"samples_{side}"] = bins[bins != NOWHERE].value_counts()
        table = pd.DataFrame(counts).fillna(0).astype(int).rename_axis("bin").reset_index()
        table[["x", "y"]] = grid.centres(table["bin"].to_numpy())
        for side in "ab":
            table[f"share_{side}"] = ratio(table[f"samples_{side}"], table[f"samples_{side}"].sum())
        return table.assign(difference=table["share_a"] - table["share_b"])

    def exclusive_objects(self) -> pd.DataFrame:
        """The objects that only one run sampled, best first.

        Columns:
            run, state, reward, log_reward, samples, first_seen, side (`a` or `b`).

        Example:
            >>> compare(run, run, (0, 1_000)).exclusive_objects()
        """
        found = []
        for (side, (snapshot, span)), (_, (other, other_span)) in permutations(self._sides.items()):
            samples = self._counted(snapshot, span)
            theirs = other.columns.texts_of(self._counted(other, other_span)["key"].unique())
            own = samples[~samples["key"].isin(snapshot.columns.find(theirs))]
            table = own.groupby("object").agg(
                reward=("reward", "max"),
                log_reward=("log_reward", "max"),
                samples=("sample", "size"),
                first_seen=("iteration", "min"),
            )
            named = {
                "run": snapshot.info.name,
                "state": snapshot.columns.object_series(table.index),
            }
            found.append(pd.DataFrame(named).join(table.reset_index(drop=True)).assign(side=side))
        order = ["log_reward", "samples"]
        return pd.concat(found).sort_values(order, ascending=False, ignore_index=True)

    def transitions(self, limit: int = 150) -> pd.DataFrame:
        """By difference in forward probability, among those that both take more than once.

        A stop is among them, and has no `target`.

        Columns:
            source, target, action, count_a, probability_a, count_b, probability_b, difference.

        Example:
            >>> compare(run, run, (0, 1_000)).transitions(limit=5)
        """
        a, b = (_repeated(snapshot, span) for snapshot, span in self._sides.values())
        pairs = a.merge(b, on=["source", "target", "action"], suffixes=("_a", "_b"))
        pairs = pairs.loc[(pairs["score_a"] - pairs["score_b"]).abs().nlargest(limit).index]
        for side, (snapshot, span) in self._sides.items():
            chosen = pairs[f"transition_{side}"].to_numpy()
            found = transitions.measured(snapshot, chosen, Measure(span)).set_index("transition")
            pairs[f"count_{side}"] = found["count"][chosen].to_numpy()
            pairs[f"probability_{side}"] = found["value"][chosen].to_numpy()
        pairs["difference"] = pairs["probability_a"] - pairs["probability_b"]
        return pairs.filter(regex="^(?!score_|transition_)").reset_index(drop=True)


def _apart(reason: str) -> InputError:
    return InputError(f"{reason}, so they share no projection.")


def _repeated(snapshot: Snapshot, span: Span) -> pd.DataFrame:
    chosen, score = transitions.scores(snapshot, Measure(span), repeated=True)
    table = pd.DataFrame({"transition": chosen, "score": score}).dropna()
    return transitions.described(snapshot.columns, table)


class _Run(Protocol):
    def snapshot(self) -> Snapshot: ...


def compare(a: _Run, b: _Run, iterations_a: Any = None, iterations_b: Any = None) -> Comparison:
    """Two imported runs side by side, each within its own range of iterations.

    Example:
        >>> compare(run, run, (0, 1_000), (4_000, None))
    """
    first, second = a.snapshot(), b.snapshot()
    spans = first.columns.span(iterations_a), second.columns.span(iterations_b)
    return Comparison(first, second, *spans)


def compare_ends(a: _Run, b: _Run, percent: int) -> Comparison:
    """Over equally many samples from the end of each run: this share of the shorter one's."""
    first, second = a.snapshot(), b.snapshot()
    samples = max(1, min(first.info.samples, second.info.samples) * percent // 100)
    span_a, span_b = (
        (int(np.partition(columns.iteration, -samples)[-samples]), int(columns.iteration.max()))
        for columns in (first.columns, second.columns)
    )
    return Comparison(first, second, span_a, span_b, samples)
