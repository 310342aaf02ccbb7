"""The Transition Heatmap."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.statistics import Floats, Ints, Mask
from gflowstate.queries import transitions
from gflowstate.queries.snapshot import Snapshot
from gflowstate.queries.transitions import Measure
from gflowstate.ui import colours
from gflowstate.ui.colours import Scale
from gflowstate.ui.figures import common
from gflowstate.ui.figures.common import Figure

ROW_PIXELS = 12


@dataclass(frozen=True)
class Cells:
    values: Floats
    """A row per transition and a column per pool; NaN where it was not sampled."""
    edges: Floats
    pooled: bool
    first: int
    """The start of the range."""


def cells(graph: Snapshot, ranked: pd.DataFrame, measure: Measure, columns: int) -> Cells:
    logged: Ints = np.sort(graph.within(measure.span)["iteration"].unique())
    if pooled := len(logged) > columns:
        edges = np.linspace(logged[0] - 0.5, logged[-1] + 0.5, columns + 1)
    else:
        half = np.diff(logged).min() / 2 if len(logged) > 1 else 0.5
        edges = np.concatenate(
            [[logged[0] - half], (logged[1:] + logged[:-1]) / 2, [logged[-1] + half]]
        )
    pairs = list(zip(ranked["source_key"].tolist(), ranked["target_key"].tolist(), strict=True))
    by_iteration = measure.metric in ("probability", "change")
    histories = transitions.histories(graph, pairs, measure.span, [measure.field] * by_iteration)
    values = np.full((len(pairs), len(edges) - 1), np.nan)
    for row, pair, value in zip(values, pairs, ranked["value"], strict=True):
        iterations, *logs = histories.get(pair, [np.empty(0)] * 2)
        shown = np.exp(logs[0]) if by_iteration else np.full(len(iterations), value)
        if measure.metric == "change":
            shown = shown - shown[np.isfinite(shown)][:1]
        row[:] = statistics.mean(
            np.clip(np.searchsorted(edges, iterations) - 1, 0, len(row) - 1), shown, len(row)
        )
    return Cells(values, edges, pooled, measure.span[0])


def shared_scale(metric: str, values: Floats) -> Scale:
    """For the heatmap's cells and the DAG's edges together."""
    if metric == "change":
        return Scale.around_zero(values, ("falling", "rising"))
    scale = Scale.over(values)
    if metric == "probability" and not (scale.log and np.nanquantile(values, 0.25) < 0.02):
        return Scale(0.0, max(1.0, scale.high))
    return scale


def heatmap(
    ranked: pd.DataFrame,
    table: Cells,
    scale: Scale,
    title: str,
    offset: int,
    taken: Mask | None,
    length: int,
) -> Figure:
    """`taken` says which rows the selected samples took; `length` is that of a state's label."""
    ranks = offset + 1 + np.arange(len(ranked))
    labels = [
        f"{common.text(source, length)} → {'stop' if target is None else common.text(target, length)}  #{rank}"
        for rank, source, target in zip(ranks, ranked["source"], ranked["target"], strict=True)
    ]
    drawn = {
        "type": "heatmap",
        "z": common.rounded(scale.position(table.values)),
        "x": table.edges,
        "y": np.append(ranks, ranks[-1] + 1) - 0.5,
        "coloraxis": "coloraxis",
        "hoverinfo": "none",
        "ygap": 1,
    }
    # A heatmap alone has no box or lasso tool.
    data = [drawn, common.markers([table.edges[0]], [ranks[0]], {"opacity": 0})]
    # A row of one or two thin cells is easily missed.
    sampled = ~np.isnan(table.values)
    row, column = np.nonzero(
        sampled & (sampled.sum(axis=1, keepdims=True) <= sampled.shape[1] // 50)
    )
    square = {
        "symbol": "square",
        "size": 8,
        "color": scale.position(table.values[row, column]),
        "coloraxis": "coloraxis",
    }
    data.append(
        common.markers((table.edges[column] + table.edges[column + 1]) / 2, ranks[row], square)
    )
    shapes = []
    if taken is not None:
        style = {"symbol": "triangle-right", "size": 9, "color": colours.HIGHLIGHT}
        data.append(
            common.markers(
                [table.edges[0]] * taken.sum(), ranks[taken], style, name="taken", cliponaxis=False
            )
        )
        veil = {
            "type": "rect",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "fillcolor": "page",
            "opacity": 0.7,
            "line": {"width": 0},
        }
        shapes = [veil | {"y0": rank - 0.5, "y1": rank + 0.5} for rank in ranks[~taken].tolist()]
    layout = {
        "xaxis": {"title": {"text": "Iteration"}, "range": table.edges[[0, -1]], "showgrid": False},
        "yaxis": {
            "range": [ranks[-1] + 0.5, offset + 0.5],
            "tickvals": ranks,
            "ticktext": labels,
            "tickfont": {"size": 10},
            "showgrid": False,
            "ticklabelstandoff": 5,
        },
        "coloraxis": scale.plotly(title),
        "shapes": shapes,
        "margin": {"t": 24},
        "dragmode": "select",
        "uirevision": f"{offset} {table.first}",
    }
    rows = {
        str(rank): f"move:{a}:{b}"
        for rank, a, b in zip(ranks, ranked["source_key"], ranked["target_key"], strict=True)
    }
    return common.figure(data, layout, rows=rows, height=ROW_PIXELS * len(ranks) + 65)
