"""The projection as hexagons, coloured by a figure of each bin."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.hexagons import HexGrid
from gflowstate.analysis.statistics import Floats, Ints, floats
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.colours import Scale
from gflowstate.plots.plane import Plane, points
from gflowstate.plots.traces import Trace

COLOUR_STEPS = 32
MANY_SELECTED = 200
"""More objects get faint marks, which leave their hexagons' colours visible."""


def hexagon_map(
    bins: pd.DataFrame,
    metric: str,
    plane: Plane,
    selected: pd.DataFrame | None = None,
    zoom: Floats | None = None,
) -> go.Figure:
    """`bins` is as from `Run.bins`. `selected` has objects' key, x and y; `zoom` is one x and y."""
    grid = plane.grid
    if pd.api.types.is_numeric_dtype(bins[metric]):
        values = floats(bins[metric])
        if metric == "samples":
            values = np.where(values == 0, np.nan, values)
        scale = _scale(metric, values)
        data = _hexagons(grid, bins["bin"].to_numpy(), values, scale)
        axis = scale.plotly(labels.escaped(labels.label(metric)))
    else:
        data, axis = _categories(grid, bins["bin"].to_numpy(), bins[metric]), {}
    tokens, unseen = traces.tokens("bin", bins["bin"]), {"size": 6, "opacity": 0}
    data.append(traces.markers(bins["x"], bins["y"], unseen, tokens, name="bins", showlegend=False))
    if selected is not None and len(selected):
        lit = np.unique(grid.locate(floats(selected[["x", "y"]])))
        dot: dict[str, Any] = {
            "size": 4 if zoom is None else 8,
            "color": colours.HIGHLIGHT,
            "line": {"color": "white", "width": 0.7},
        }
        if zoom is None and len(selected) > MANY_SELECTED:
            dot |= {"size": 2, "opacity": 0.5, "line": {"width": 0}}
        data += [
            _outlines(grid, lit, colours.HIGHLIGHT, 2, name="lit", showlegend=False),
            # Unless zoomed in, points would get in the way of pointing at their hexagons.
            points(selected, dot, "selected", inert=zoom is None),
        ]
    figure = plane.figure(data, axis)
    if zoom is not None:
        reach = np.array([-1.6, 1.6])
        figure.layout.xaxis.range = zoom[0] + reach * grid.width
        figure.layout.yaxis.range = zoom[1] + reach * grid.height
    return figure


def difference_map(bins: pd.DataFrame, plane: Plane) -> go.Figure:
    """`bins` has bin, x, y, two runs' share_a and share_b, and their difference."""
    scale = Scale.around_zero(bins["difference"], ("more in B", "more in A"))
    data = _hexagons(plane.grid, bins["bin"].to_numpy(), floats(bins["difference"]), scale)
    shares = [
        f"A {labels.number(100 * a)}%, B {labels.number(100 * b)}%"
        for a, b in zip(bins["share_a"], bins["share_b"], strict=True)
    ]
    data.append(traces.markers(bins["x"], bins["y"], {"opacity": 0}, hoverinfo="text", text=shares))
    figure = plane.figure(data, scale.plotly("Share in A less share in B"))
    return figure.update_layout(showlegend=False, dragmode="zoom", uirevision="compare")


def _scale(metric: str, values: Floats) -> Scale:
    ends = labels.METRICS[metric].ends if metric in labels.METRICS else None
    if metric == "imbalance":
        return Scale.around_zero(values, ends, least=0.1, robust=True)
    if metric in labels.CORRELATIONS:
        return Scale(-1, 1, colours.DIVERGING[::-1], words=("inverse", "proportional"))
    if ends:
        return Scale.around_zero([1], ends)
    return Scale.of_metric(metric, values)


def _hexagons(grid: HexGrid, bins: Ints, values: Floats, scale: Scale) -> list[Trace]:
    """Polygons, since hexagon markers do not tile; one trace per colour, since each costs time."""
    steps = np.round(scale.position(values) * COLOUR_STEPS) / COLOUR_STEPS
    data = [traces.colour_bar()]
    for step in np.unique(steps[~np.isnan(steps)]):
        outlines = _outlines(grid, bins[steps == step], colours.BACKGROUND, 1, name="hexagons")
        data.append(outlines | {"fill": "toself", "fillcolor": scale.at(step), "showlegend": False})
    if np.isnan(steps).any():
        data.append(_outlines(grid, bins[np.isnan(steps)], colours.GREY, 0.6, name="undefined"))
    return data


def _categories(grid: HexGrid, bins: Ints, values: "pd.Series[Any]") -> list[Trace]:
    """The commonest values have a colour each, and the others share the last."""
    named = values.value_counts().index[: len(colours.CATEGORIES) - 1].sort_values()
    members = [(labels.escaped(name, 16), values == name) for name in named]
    members.append(("others", values.notna() & ~values.isin(named)))
    shades = [*colours.CATEGORIES[: len(named)], colours.CATEGORIES[-1]]
    data = [
        _outlines(
            grid, bins[held], colours.BACKGROUND, 1, name=name, fill="toself", fillcolor=shade
        )
        for (name, held), shade in zip(members, shades, strict=True)
        if held.any()
    ]
    if values.isna().any():
        data.append(_outlines(grid, bins[values.isna()], colours.GREY, 0.6, name="undefined"))
    return data


def _outlines(grid: HexGrid, bins: Ints, colour: str, width: float, **extra: Any) -> Trace:
    shape = np.vstack([grid.corners(), [np.nan, np.nan]])
    x, y = (grid.centres(bins)[:, None] + shape).reshape(-1, 2).T
    return traces.lines(x, y, colour, width, **extra)
