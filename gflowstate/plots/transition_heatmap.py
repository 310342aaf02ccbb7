"""Ranked transitions or actions as rows, and iterations or depths as columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import statistics
from gflowstate.analysis.histories import Histories
from gflowstate.analysis.statistics import Floats, Ints, Mask
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.colours import Scale
from gflowstate.plots.distinct import distinct_labels

ROW_PIXELS = 9


@dataclass(frozen=True)
class Cells:
    """`values` and `sampled` have the shape (rows, columns)."""

    edges: Floats
    values: Floats
    sampled: Mask


def column_edges(positions: Any, most: int) -> Floats:
    """A column around each distinct position, or `most` of equal width if there are more."""
    logged = np.sort(pd.unique(np.asarray(positions)))
    if len(logged) > most:
        return np.linspace(logged[0] - 0.5, logged[-1] + 0.5, most + 1)
    half = np.diff(logged).min() / 2 if len(logged) > 1 else 0.5
    middles = (logged[1:] + logged[:-1]) / 2
    return np.concatenate([logged[:1] - half, middles, logged[-1:] + half])


def column_of(edges: Floats, positions: Any) -> Ints:
    return np.asarray(np.searchsorted(edges[1:-1], positions))


def pooled_cells(rows: int, edges: Floats, row: Ints, x: Ints, values: Floats) -> Cells:
    """The means of the values that fall into each cell."""
    shape = (rows, len(edges) - 1)
    cell, size = row * shape[1] + column_of(edges, x), rows * shape[1]
    means, sampled = statistics.mean(cell, values, size), statistics.marked(cell, size)
    return Cells(edges, means.reshape(shape), sampled.reshape(shape))


def history_cells(found: Histories, ranked: Any, metric: str, field: str, edges: Floats) -> Cells:
    """`ranked` has each history's value of the metric."""
    row = found.owner
    with np.errstate(over="ignore"):
        values = np.exp(getattr(found, field))
    if metric == "change":
        known = np.flatnonzero(np.isfinite(values))
        values -= values[known[np.searchsorted(row[known], np.arange(len(found)))]][row]
    elif metric != "probability":
        values = statistics.floats(ranked)[row]
    return pooled_cells(len(found), edges, row, found.iterations, values)


def colour_scale(metric: str, values: Floats) -> Scale:
    if metric == "change":
        return Scale.around_zero(values, ("falling", "rising"))
    scale = Scale.robust(values)
    is_plain = not scale.log and 0.5 < scale.high <= 1 and not (values > 1).any()
    if metric == "probability" and (is_plain or scale.low == 0 < scale.high <= 1):
        return Scale(0.0, 1.0)
    return scale


def transition_heatmap(
    rows: pd.DataFrame, cells: Cells, scale: Scale, title: str, across: str = "Iteration"
) -> go.Figure:
    """`rows` has rank, label and token, and may flag some as `taken`."""
    if rows.empty:
        return traces.notice("Nothing is ranked in this range.")
    ranks, shades, edges = rows["rank"].to_numpy(), scale.position(cells.values), cells.edges
    grid = {"type": "heatmap", "x": edges, "y": np.append(ranks, ranks[-1] + 1) - 0.5, "ygap": 1}
    # A row of one or two thin cells is easily missed.
    is_thin = cells.sampled.sum(axis=1, keepdims=True) <= len(edges) // 50
    row, column = np.nonzero(cells.sampled & is_thin)
    square = {"symbol": "square", "size": 8, "color": list(map(scale.at, shades[row, column]))}
    data = [
        grid | {"z": traces.rounded(shades), "coloraxis": "coloraxis", "hoverinfo": "none"},
        traces.markers(edges[:1], ranks[:1], {"opacity": 0}),  # a heatmap alone has no box tool
        traces.markers((edges[column] + edges[column + 1]) / 2, ranks[row], square),
    ]
    if (unknown := cells.sampled & np.isnan(shades)).any():
        grey = {"colorscale": [colours.GREY] * 2, "showscale": False, "hoverinfo": "skip"}
        data.append(grid | grey | {"z": np.where(unknown, 1, np.nan), "name": "unknown"})
    veils = []
    if "taken" in rows:
        taken = ranks[rows["taken"]]
        arrow = {"symbol": "triangle-right", "size": 9, "color": colours.HIGHLIGHT}
        x = np.full(len(taken), edges[0])
        data.append(traces.markers(x, taken, arrow, name="taken", cliponaxis=False))
        veil = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}}
        veil |= {"fillcolor": colours.BACKGROUND, "opacity": 0.7}
        veils = [veil | {"y0": rank - 0.5, "y1": rank + 0.5} for rank in ranks[~rows["taken"]]]
    xaxis = {"title": {"text": across}, "range": edges[[0, -1]], "showgrid": False}
    return traces.figure(
        data,
        xaxis=xaxis | ({"dtick": 1} if edges[-1] - edges[0] <= 20 else {}),
        yaxis={
            "range": [ranks[-1] + 0.5, ranks[0] - 0.5],
            "tickvals": ranks,
            "ticktext": [
                f"{labels.escaped(label, 200)}  #{rank}"
                for label, rank in zip(rows["label"], ranks, strict=True)
            ],
            "tickfont": {"size": 10},
            "showgrid": False,
            "ticklabelstandoff": 5,
        },
        coloraxis=scale.plotly(title),
        shapes=veils,
        margin={"t": 22},
        dragmode="select",
        height=ROW_PIXELS * len(ranks) + 60,
        meta={"rows": dict(zip(map(str, ranks), rows["token"], strict=True))},
    )


def transition_names(
    ranked: pd.DataFrame, length: int, move_name: Callable[[str, str], str | None]
) -> list[str]:
    """Both states and the action; or, where that is too long, the source and the action.

    A move without an action has its `move_name`, numbered if several rows share that.
    """
    moves: Sequence[Any] = list(ranked[["source", "target", "action"]].itertuples(index=False))
    source = distinct_labels(ranked["source"], length)
    target = distinct_labels(ranked["target"].dropna(), length)
    action = distinct_labels(ranked["action"].dropna(), length)
    names = []
    for move in moves:
        start, end = source[move.source], target.get(move.target, "stop")
        if pd.isna(move.action) or pd.isna(move.target):
            names.append(f"{start} → {end}")
        elif len(start + end + action[move.action]) <= 2 * length:
            names.append(f"{start} → {end} ({action[move.action]})")
        else:
            names.append(f"{start} ({action[move.action]})")
    unlabelled = (m if pd.isna(m.action) and not pd.isna(m.target) else None for m in moves)
    own = [move and move_name(move.source, move.target) for move in unlabelled]
    for row, name in enumerate(own):
        if name:
            names[row] = f"{name} ({own[: row + 1].count(name)})" if own.count(name) > 1 else name
    return names
