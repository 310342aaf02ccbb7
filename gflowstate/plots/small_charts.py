"""The charts of a hover card. One that has nothing to show has no traces."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import statistics
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.traces import Trace
from gflowstate.plots.transition_heatmap import Cells

CURVE_POINTS = 120
DOTS = 400
BLUE, ORANGE = colours.CATEGORIES[:2]


def probabilities(history: pd.DataFrame, title: str = "Probability") -> go.Figure:
    """`history` has iteration, forward and backward."""
    data = [*_curve(history, "forward", BLUE), *_curve(history, "backward", ORANGE)]
    return _chart(data, "Iteration", title, legend=True)


def shares(cells: Cells, across: str) -> go.Figure:
    """Of one action."""
    x, y = (cells.edges[1:] + cells.edges[:-1]) / 2, np.nan_to_num(cells.values[0])
    curve = traces.lines(x, y, BLUE, mode="lines+markers", marker={"size": 3})
    return _chart([curve], across, "Share of steps")


def losses(samples: pd.DataFrame) -> go.Figure:
    data = _curve(samples, "loss", BLUE)
    log = any(colours.Scale.over(curve["y"]).log for curve in data)
    return _chart(data, "Iteration", labels.label("loss"), log=log)


def rewards(samples: pd.DataFrame, validation: pd.DataFrame) -> go.Figure:
    logs = [t["log_reward"][np.isfinite(t["log_reward"])].round(9) for t in (samples, validation)]
    edges = np.histogram_bin_edges(np.concatenate(logs), 12)
    middles = (edges[1:] + edges[:-1]) / 2
    data = [
        traces.bars(middles, np.histogram(values, edges)[0] / len(values), colour, name=name)
        for values, name, colour in zip(
            logs, ("samples", "validation"), (BLUE, ORANGE), strict=True
        )
        if len(values)
    ]
    return _chart(data, labels.label("log_reward"), "Share", legend=True)


def proportion(samples: pd.DataFrame) -> go.Figure:
    """A perfect sampler's dots lie on a line of slope 1."""
    drawn = samples.iloc[statistics.spaced(len(samples), DOTS)]
    y, title = statistics.known_flow(drawn)
    dots = traces.markers(drawn["log_reward"], y, {"size": 4, "color": BLUE, "opacity": 0.5})
    note = f" ({DOTS} samples)" if len(drawn) < len(samples) else ""
    return _chart([] if np.isnan(y).all() else [dots], labels.label("log_reward") + note, title)


def _curve(table: pd.DataFrame, column: str, colour: str) -> list[Trace]:
    """Means over pools of iterations, if any value is known."""
    known = np.isfinite(table[column])
    x, y = table["iteration"][known], table[column][known]
    if x.empty:
        return []
    pools = np.unique(traces.pool(x, (x.min(), x.max()), CURVE_POINTS), return_inverse=True)[1]
    at, means = (statistics.mean(pools, values, pools.max() + 1) for values in (x, y))
    return [traces.lines(at, means, colour, name=column, mode="lines+markers", marker={"size": 3})]


def _chart(data: list[Trace], x: str, y: str, legend: bool = False, log: bool = False) -> go.Figure:
    values: dict[str, Any] = {"type": "log" if log else "linear", "exponentformat": "power"}
    return traces.figure(
        data,
        xaxis={"title": {"text": x, "standoff": 2}, "nticks": 5},
        yaxis={"title": {"text": y, "standoff": 2}, "nticks": 4} | values,
        showlegend=legend,
        legend=traces.LEGEND_ABOVE,
        font={"size": 10},
        margin={"t": 22},
    )
