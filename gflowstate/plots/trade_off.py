"""Two metrics of the objects against each other, with their Pareto front."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import pareto, statistics
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.traces import Trace

POINTS = 2_500


class Objective(NamedTuple):
    column: str
    title: str
    lowest: bool = False


def trade_off(
    objects: pd.DataFrame, x: Objective, y: Objective, marked: Sequence[int] = ()
) -> go.Figure:
    """`objects` has `key` and both columns. Those with the `marked` keys get a ring."""
    values = np.column_stack([statistics.floats(objects[axis.column]) for axis in (x, y)])
    keys, known = objects["key"].to_numpy(), np.flatnonzero(np.isfinite(values).all(axis=1))
    if not len(known):
        return traces.notice("No object has both of these values.")
    front = np.flatnonzero(pareto.front(values, [x.lowest, y.lowest]))
    front = front[np.argsort(values[front, 0], kind="stable")]

    def points(rows: Any, name: str, marker: dict[str, Any], **extra: Any) -> Trace:
        if len(rows) > POINTS:
            name = f"{name} ({POINTS:,} of {len(rows):,})"
        rows = rows[statistics.spaced(len(rows), POINTS)]
        tokens = traces.tokens("object", keys[rows])
        return traces.markers(values[rows, 0], values[rows, 1], marker, tokens, name=name, **extra)

    blue, orange = colours.CATEGORIES[:2]
    # The steps enclose what the front beats.
    steps = {"color": orange, "width": 1.5, "shape": "hv" if x.lowest else "vh"}
    dot = {"size": 4 if len(known) > 500 else 7, "color": colours.GREY, "opacity": 0.55}
    ring = {"size": 12, "symbol": "circle-open", "color": blue, "line": {"width": 2}}
    data = [
        points(known, "objects", dot),
        points(
            front, "Pareto front", {"size": 7, "color": orange}, mode="lines+markers", line=steps
        ),
        points(np.flatnonzero(np.isin(keys, marked)), "in the gallery", ring),
    ]
    return traces.figure(
        data,
        xaxis=_axis(x, values[known, 0]),
        yaxis=_axis(y, values[known, 1]),
        showlegend=True,
        legend=traces.LEGEND_ABOVE,
        margin={"t": 24},
        modebar={"remove": ["select2d", "lasso2d"]},
        dragmode="zoom",
        uirevision=str((x.column, y.column)),
    )


def _axis(objective: Objective, values: Any) -> dict[str, Any]:
    """Logarithmic where most values would lie in one corner, and none is 0."""
    is_log = values.min() > 0 and values.max() > colours.LOG_RATIO * np.median(values)
    return {
        "title": {"text": labels.escaped(objective.title)},
        "type": "log" if is_log else "linear",
        "exponentformat": "power",
    }
