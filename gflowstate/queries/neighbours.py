"""A state's children, and the edges that the DAG View draws between states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import NONE, Span
from gflowstate.analysis.histories import Histories
from gflowstate.analysis.outline import Path
from gflowstate.queries import transitions
from gflowstate.queries.snapshot import Snapshot
from gflowstate.queries.transitions import Measure


@dataclass(frozen=True)
class Edge:
    path: Path
    source: int
    target: int
    actions: list[str | None]
    count: int
    value: float


def children(snapshot: Snapshot, key: int, span: Span, stops: bool) -> pd.DataFrame:
    """Most taken first. A stop has no `state`, and its `key` is -1."""
    columns, measure = snapshot.columns, Measure(span)
    target = columns.transitions.target
    rows = snapshot.ask_graph(
        "queries/children", np.array([key]), stops=stops, **measure.parameters
    )
    if rows is None:
        leaving = np.flatnonzero((columns.transitions.source == key) & (stops | (target != NONE)))
        found = transitions.measured(snapshot, leaving, measure)
        taken = found["transition"].to_numpy()
        rows = list(zip(taken, columns.labels(taken), found["count"], found["value"], strict=True))
    kinds = {"move": np.int64, "action": object, "count": np.int64, "probability": np.float64}
    table = pd.DataFrame(rows, columns=list(kinds), dtype=object).astype(kinds)
    table["key"] = np.where(table["move"] == NONE, NONE, target[table["move"]]).astype(np.int64)
    table.insert(0, "state", pd.Series(columns.texts_of(table["key"]), dtype=object))
    table = table[["state", "action", "count", "probability", "key"]]
    order = ["count", "state", "action"]
    return table.sort_values(order, ascending=[False, True, True], ignore_index=True)


def edges(snapshot: Snapshot, paths: Sequence[Path], measure: Measure) -> list[Edge]:
    """A chain's probability is the product of its moves' probabilities."""
    columns = snapshot.columns
    moves = np.unique(np.fromiter(chain.from_iterable(paths), np.int64))
    table = transitions.measured(snapshot, moves, measure).set_index("transition").reindex(moves)
    counts, values = table["count"].fillna(0).astype(int).to_dict(), table["value"].to_dict()
    labels = dict(zip(moves.tolist(), columns.labels(moves), strict=True))
    combine = min if measure.metric == "frequency" else math.prod
    value_of = {path: combine(values[move] for move in path) for path in paths}
    if measure.metric in ("variance", "change"):
        chains = [path for path in paths if len(path) > 1]
        products = [snapshot.index.histories(list(path), measure.span).product() for path in chains]
        found = transitions.measure_histories(snapshot, Histories.joined(products), measure)
        value_of |= dict.fromkeys(chains, math.nan)
        value_of |= {chains[place]: value for place, _, value in found if value is not None}
    return [
        Edge(
            path,
            int(columns.transitions.source[path[0]]),
            int(columns.transitions.target[path[-1]]),
            [labels[move] for move in path],
            min(counts[move] for move in path),
            float(value_of[path]),
        )
        for path in paths
    ]
