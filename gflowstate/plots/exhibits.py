"""The small picture of a finding's evidence."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.diagnosis.finding import Exhibit
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.traces import Trace

TITLE_WIDTH = 20
IDEAL = "proportional"
"""A series of this name is what the others should be."""


def exhibit_chart(exhibit: Exhibit, since: int | None = None) -> go.Figure:
    """`since` is the iteration at which the finding starts."""
    table = exhibit.table
    x, name = table.iloc[:, 0], str(table.columns[0])
    is_named = not pd.api.types.is_numeric_dtype(x)
    places = np.arange(len(x)) if is_named else x.to_numpy()
    data = [
        _series(exhibit.style, places, values.to_numpy(), str(series), colour)
        for (series, values), colour in zip(table.iloc[:, 1:].items(), cycle(colours.CATEGORIES))
    ]
    # Dots and bars need no name where there is only one kind; a line's name says what it follows.
    data[0]["showlegend"] = len(data) > 1 or exhibit.style == "lines"
    along: dict[str, Any] = {"title": {"text": name}, "showgrid": False}
    title = exhibit.title if is_named else "<br>".join(textwrap.wrap(exhibit.title, TITLE_WIDTH))
    values = {"title": {"text": title}, "nticks": 5, "exponentformat": "power"}
    if exhibit.level is not None:
        room, shade = (0.5, colours.CATEGORIES[1]) if exhibit.style == "bars" else (0, colours.GREY)
        ends = [places.min() - room, places.max() + room]
        data.append(traces.reference(ends, [exhibit.level] * 2, "healthy level", shade))
    if is_named:
        # Names lie along the y axis, where they have room.
        data = [trace | {"x": trace["y"], "y": trace["x"], "orientation": "h"} for trace in data]
        data = [trace | {"hoverinfo": "x"} for trace in data]
        ticks = [labels.escaped(str(text), 28) for text in x]
        along |= {"tickvals": places, "ticktext": ticks, "autorange": "reversed"}
    is_dated = name == "Iteration" and exhibit.style == "lines" and since is not None
    return traces.figure(
        data,
        xaxis=values if is_named else along,
        yaxis=along if is_named else values,
        shapes=[traces.dotted_line(since or 0, colours.GREY, yref="paper", y0=0, y1=1)]
        if is_dated
        else [],
        showlegend=True,
        legend=traces.LEGEND_ABOVE,
        margin={"t": 24},
        uirevision="exhibit",
    )


def _series(style: str, x: Any, y: Any, name: str, colour: str) -> Trace:
    named = {"name": labels.escaped(name, 28), "hoverinfo": "x+y"}
    if style == "bars":
        return traces.bars(x, y, colour, **named)
    if style == "lines":
        return traces.lines(x, y, colour, mode="lines+markers", marker={"size": 3}) | named
    if name == IDEAL:
        order = np.argsort(x)
        return traces.reference(x[order], y[order], name)
    return traces.markers(x, y, {"size": 5, "color": colour, "opacity": 0.55}) | named
