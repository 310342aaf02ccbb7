"""Ranked transitions as rows, and iterations as columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import statistics
from gflowstate.analysis.statistics import Floats
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.colours import Scale

ROW_PIXELS = 12


def columns(iterations: Any, most: int) -> pd.IntervalIndex:
    """One around each distinct iteration, or `most` of equal width if there are more than that."""
    logged = np.sort(pd.unique(np.asarray(iterations)))
    if len(logged) > most:
        return pd.IntervalIndex.from_breaks(
            np.linspace(logged[0] - 0.5, logged[-1] + 0.5, most + 1)
        )
    half = np.diff(logged).min() / 2 if len(logged) > 1 else 0.5
    middles = (logged[1:] + logged[:-1]) / 2
    return pd.IntervalIndex.from_breaks([*logged[:1] - half, *middles, *logged[-1:] + half])


def cells(histories: Sequence[tuple[Any, Floats]], pools: pd.IntervalIndex) -> pd.DataFrame:
    """A row of means from each transition's iterations and values; NaN where it was not taken."""
    rows = [
        statistics.mean(np.searchsorted(pools.right[:-1], iterations), values, len(pools))
        for iterations, values in histories
    ]
    return pd.DataFrame(np.reshape(rows, (len(rows), len(pools))), columns=pools)


def colour_scale(metric: str, values: Floats) -> Scale:
    if metric == "change":
        return Scale.around_zero(values, ("falling", "rising"))
    scale = Scale.over(values)
    if metric == "probability" and not (scale.log and np.nanquantile(values, 0.25) < 0.02):
        return Scale(0.0, max(1.0, scale.high))
    return scale


def transition_heatmap(
    ranked: pd.DataFrame, table: pd.DataFrame, scale: Scale, title: str, label_length: int = 40
) -> go.Figure:
    """`ranked` has rank, transition, source, target and action, and may flag rows as `taken`.

    `table` has its `cells`.
    """
    if ranked.empty:
        return traces.notice("No transition is ranked in this range.")
    ranks, shades = ranked["rank"].to_numpy(), scale.position(table.to_numpy())
    pools: Any = table.columns
    edges = np.append(pools.left[0], pools.right)
    # A row of one or two thin cells is easily missed.
    sampled = ~np.isnan(shades)
    row, column = np.nonzero(sampled & (sampled.sum(axis=1, keepdims=True) <= len(pools) // 50))
    square = {"symbol": "square", "size": 8, "color": shades[row, column], "coloraxis": "coloraxis"}
    data = [
        {
            "type": "heatmap",
            "z": traces.rounded(shades),
            "x": edges,
            "y": np.append(ranks, ranks[-1] + 1) - 0.5,
            "coloraxis": "coloraxis",
            "hoverinfo": "none",
            "ygap": 1,
        },
        traces.markers(edges[:1], ranks[:1], {"opacity": 0}),  # a heatmap alone has no box tool
        traces.markers(pools.mid[column], ranks[row], square),
    ]
    veils = []
    if "taken" in ranked:
        taken = ranks[ranked["taken"]]
        arrow = {"symbol": "triangle-right", "size": 9, "color": colours.HIGHLIGHT}
        x = np.full(len(taken), edges[0])
        data.append(traces.markers(x, taken, arrow, name="taken", cliponaxis=False))
        veil = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}}
        veil |= {"fillcolor": colours.BACKGROUND, "opacity": 0.7}
        veils = [veil | {"y0": rank - 0.5, "y1": rank + 0.5} for rank in ranks[~ranked["taken"]]]
    tokens = traces.tokens("transition", ranked["transition"])
    return traces.figure(
        data,
        xaxis={"title": {"text": "Iteration"}, "range": edges[[0, -1]], "showgrid": False},
        yaxis={
            "range": [ranks[-1] + 0.5, ranks[0] - 0.5],
            "tickvals": ranks,
            "ticktext": _row_labels(ranked, label_length),
            "tickfont": {"size": 10},
            "showgrid": False,
            "ticklabelstandoff": 5,
        },
        coloraxis=scale.plotly(title),
        shapes=veils,
        margin={"t": 24},
        dragmode="select",
        height=ROW_PIXELS * len(ranks) + 65,
        meta={"rows": dict(zip(map(str, ranks), tokens, strict=True))},
    )


def _row_labels(ranked: pd.DataFrame, length: int) -> list[str]:
    """Rows that share both states also name their action."""
    written = []
    parallel = ranked.duplicated(["source", "target"], keep=False)
    for row, shared in zip(ranked.to_dict("records"), parallel, strict=True):
        target = "stop" if pd.isna(row["target"]) else labels.escaped(row["target"], length)
        named = shared and not pd.isna(row["action"])
        action = f" ({labels.escaped(row['action'], length)})" if named else ""
        written.append(
            f"{labels.escaped(row['source'], length)} → {target}{action}  #{row['rank']}"
        )
    return written
