"""Pieces that all plots share.

A point's `customdata` is a token such as `object:<key>`, which names it for the app's hover cards
and selections. What else the app's script needs is in `layout.meta`.
"""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from gflowstate.analysis.columns import Span
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.plots.colours import GREY

Trace = dict[str, Any]

AXIS = {
    "automargin": True,
    "zeroline": False,
    "ticks": "",
    "gridcolor": "rgba(128, 128, 128, 0.18)",
    "title": {"standoff": 6},
}
TEMPLATE = {
    "margin": {"l": 8, "r": 8, "t": 6, "b": 8},
    "hovermode": "closest",
    "xaxis": AXIS,
    "yaxis": AXIS,
}
LEGEND_ABOVE = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


def figure(data: list[Trace], **layout: Any) -> go.Figure:
    return go.Figure(data, {"template": {"layout": TEMPLATE}, "showlegend": False} | layout)


def notice(message: str) -> go.Figure:
    """In place of a figure that has nothing to show."""
    return figure([], meta={"notice": message}, xaxis_visible=False, yaxis_visible=False)


def lines(x: Any, y: Any, colour: str, width: float = 1.5, **extra: Any) -> Trace:
    look = {"mode": "lines", "line": {"color": colour, "width": width}, "hoverinfo": "skip"}
    return {"type": "scatter", "x": x, "y": y, **look, **extra}


def bars(x: Any, y: Any, colour: str, **extra: Any) -> Trace:
    return {"type": "bar", "x": x, "y": y, "marker": {"color": colour}, **extra}


def reference(x: Any, y: Any, name: str, colour: str = GREY) -> Trace:
    """A dashed line where the values should be."""
    line = {"color": colour, "width": 1.5, "dash": "dash"}
    return lines(x, y, colour, line=line, name=name, legendgroup=name)


def markers(
    x: Any, y: Any, marker: dict[str, Any], tokens: list[str] | None = None, **extra: Any
) -> Trace:
    look = {"mode": "markers", "marker": marker, "hoverinfo": "none" if tokens else "skip"}
    return {"type": "scatter", "x": x, "y": y, "customdata": tokens, **look, **extra}


def tokens(kind: str, numbers: Any) -> list[str]:
    return [f"{kind}:{number}" for number in np.asarray(numbers).tolist()]


def dotted_line(x: int, colour: str, **extent: Any) -> dict[str, Any]:
    line = {"dash": "dot", "width": 1, "color": colour}
    return {"type": "line", "x0": x, "x1": x, "line": line} | extent


def colour_bar() -> Trace:
    """Shows the layout's colour axis for figures whose colours are not drawn through it."""
    return markers([None], [None], {"color": [0], "coloraxis": "coloraxis"}, showlegend=False)


def pool(iterations: Any, span: Span, pools: int) -> Ints:
    """The number of each iteration's pool, among this many of equal width."""
    return (np.asarray(iterations, np.int64) - span[0]) * pools // (span[1] - span[0] + 1)


def rounded(values: Any, digits: int = 3) -> Floats:
    """Shorter JSON, for values that are only drawn."""
    return np.asarray(values, np.float64).round(digits)
