"""Two runs side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gflowstate.analysis.hexagons import NOWHERE, HexGrid
from gflowstate.analysis.statistics import Floats, ratio
from gflowstate.errors import InputError
from gflowstate.progress import silent
from gflowstate.queries import projections, trajectories
from gflowstate.queries.features import Features
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.queries.transitions import Measure
from gflowstate.run import ACROSS, Iterations, Run


@dataclass
class Comparison:
    """Columns that end in `_a` describe the first run, those in `_b` the second."""

    a: Snapshot
    b: Snapshot
    span_a: Span
    span_b: Span

    @cached_property
    def _sides(self) -> dict[str, tuple[Snapshot, Span]]:
        return {"a": (self.a, self.span_a), "b": (self.b, self.span_b)}

    def points(self) -> tuple[str, list[Floats]]:
        """How the shared projection was made, and each run's objects in it."""

        def fit() -> tuple[str, list[Floats]]:
            # One environment reads both runs' texts, so that their features mean the same.
            sources = [Features(snapshot, self.a.environment) for snapshot in (self.a, self.b)]
            if sources[0].logged_width != sources[1].logged_width:
                raise InputError("The runs log different features, so they share no projection.")
            fitted, points = projections.fit_together(sources, None, silent)
            if any(np.isnan(placed).all() for placed in points):
                raise InputError(
                    "The runs' objects have different features, so they share no projection."
                )
            return fitted.method, [placed[:, :2] for placed in points]

        return self.a.remember(("shared projection", self.b.info), fit)

    def grid(self, across: int = ACROSS) -> HexGrid:
        return HexGrid.over(np.concatenate(self.points()[1]), across)

    def bins(self, across: int = ACROSS) -> pd.DataFrame:
        """`difference` is the first run's share of samples less the second's."""
        grid = self.grid(across)
        counts = {}
        for (side, (snapshot, span)), xy in zip(self._sides.items(), self.points()[1], strict=True):
            bins = pd.Series(grid.locate(xy)[snapshot.within(span)["object"]])
            counts[f"samples_{side}"] = bins[bins != NOWHERE].value_counts()
        table = pd.DataFrame(counts).fillna(0).astype(int).rename_axis("bin").reset_index()
        table[["x", "y"]] = grid.centres(table["bin"].to_numpy())
        for side in "ab":
            table[f"share_{side}"] = ratio(table[f"samples_{side}"], table[f"samples_{side}"].sum())
        return table.assign(difference=table["share_a"] - table["share_b"])

    def exclusive_objects(self) -> pd.DataFrame:
        """The objects that only one run sampled, best first."""
        found = []
        for (snapshot, span), (other, other_span) in zip(
            self._sides.values(), reversed(self._sides.values()), strict=True
        ):
            samples = snapshot.within(span)
            own = samples[~samples["key"].isin(other.within(other_span)["key"])]
            table = own.groupby("object").agg(
                reward=("reward", "max"),
                log_reward=("log_reward", "max"),
                samples=("sample", "size"),
                first_seen=("iteration", "min"),
            )
            named = pd.DataFrame(
                {"run": snapshot.info.name, "state": snapshot.text_series(table.index)}
            )
            found.append(pd.concat([named, table.reset_index(drop=True)], axis=1))
        return pd.concat(found).sort_values(
            ["log_reward", "samples"], ascending=False, ignore_index=True
        )

    def transitions(self, limit: int = 150) -> pd.DataFrame:
        """By difference in forward probability, among those that both take more than once."""
        a, b = (
            pd.DataFrame(
                snapshot.read(
                    "queries/all_repeated", stops=False, **Measure(span).parameters(snapshot)
                )[0]
            )
            .astype({"source_key": np.int64, "target_key": np.int64})
            .rename(columns={"value": "probability"})
            for snapshot, span in self._sides.values()
        )
        table = a.merge(b, on=["source_key", "target_key"], suffixes=("_a", "_b"))
        table["difference"] = table["probability_a"] - table["probability_b"]
        table = table.sort_values("difference", key=np.abs, ascending=False, ignore_index=True)[
            :limit
        ]
        keys = {end: table.pop(f"{end}_key").tolist() for end in ("source", "target")}
        text = trajectories.texts(self.a, {*keys["source"], *keys["target"]})
        return pd.concat(
            [pd.DataFrame({end: [text[k] for k in keys[end]] for end in keys}), table], axis=1
        )


def compare(
    a: Run, b: Run, iterations_a: Iterations = None, iterations_b: Iterations = None
) -> Comparison:
    first, second = a.snapshot(), b.snapshot()
    return Comparison(first, second, first.span(iterations_a), second.span(iterations_b))
