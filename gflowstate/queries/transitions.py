"""Transitions' values, neighbourhoods and histories, computed in Neo4j."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.dag import Pair
from gflowstate.analysis.statistics import Floats
from gflowstate.database.schema import PAGE
from gflowstate.errors import InputError
from gflowstate.queries.snapshot import Snapshot, Span

METRICS = ("probability", "variance", "change", "frequency")
DIRECTIONS = {"forward": "log_pf", "backward": "log_pb"}


@dataclass(frozen=True)
class Measure:
    span: Span
    metric: str = "probability"
    direction: str = "forward"

    def __post_init__(self) -> None:
        for name, value, known in (
            ("metric", self.metric, METRICS),
            ("direction", self.direction, DIRECTIONS),
        ):
            if value not in known:
                raise InputError(f"{name} must be one of {', '.join(known)}, not {value!r}.")

    @property
    def field(self) -> str:
        return DIRECTIONS[self.direction]

    def parameters(self, snapshot: Snapshot) -> dict[str, Any]:
        """For the statements that include `span` or `measure`."""
        info = snapshot.info
        longest = min(info.samples, (info.last or 0) - (info.first or 0) + 1)
        return {
            "first": self.span[0],
            "last": self.span[1],
            "metric": self.metric,
            "field": self.field,
            "page": PAGE,
            # One more than is needed, for a run that grows meanwhile.
            "halves": [2**power for power in range(longest.bit_length(), -1, -1)],
        }


def children(snapshot: Snapshot, key: int, span: Span, stops: bool = False) -> pd.DataFrame:
    """Most taken first."""
    parameters = Measure(span).parameters(snapshot)
    (row,) = snapshot.read("queries/children", key=key, stops=stops, **parameters)
    kinds = {
        "key": np.int64,
        "state": object,
        "action": object,
        "count": np.int64,
        "probability": np.float64,
    }
    frame = pd.DataFrame(row["children"], columns=list(kinds)).astype(kinds)
    frame.loc[frame["key"] == key, "state"] = None
    return frame.sort_values(["count", "state"], ascending=[False, True], ignore_index=True)


def values(
    snapshot: Snapshot, pairs: Sequence[Pair], measure: Measure
) -> dict[Pair, tuple[str | None, int, float]]:
    """The action, count and value of each pair that was taken in range."""
    (row,) = snapshot.read("queries/values", pairs=list(pairs), **measure.parameters(snapshot))
    return {
        (source, target): (action, count, math.nan if value is None else value)
        for source, target, action, count, value in row["edges"]
    }


def histories(
    snapshot: Snapshot, pairs: Sequence[Pair], span: Span, lists: Sequence[str]
) -> dict[Pair, list[Floats]]:
    """For each pair that was taken in range, its iterations and then the named lists."""
    parameters = Measure(span).parameters(snapshot)
    rows = snapshot.read("queries/histories", pairs=list(pairs), lists=list(lists), **parameters)
    return {
        (row["source"], row["target"]): [
            np.array(x, np.float64) for x in (row["iterations"], *row["lists"])
        ]
        for row in rows
    }


def history(snapshot: Snapshot, pair: Pair, span: Span) -> pd.DataFrame:
    found = histories(snapshot, [pair], span, ["counts", "log_pf", "log_pb"])
    iterations, counts, forward, backward = found.get(pair, [np.empty(0)] * 4)
    with np.errstate(over="ignore"):
        return pd.DataFrame(
            {
                "iteration": iterations.astype(np.int64),
                "count": counts.astype(np.int64),
                "forward": np.exp(forward),
                "backward": np.exp(backward),
            }
        )
