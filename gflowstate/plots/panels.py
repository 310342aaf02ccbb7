"""A grid of small charts that share their x axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from gflowstate.analysis.statistics import floats
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.traces import Trace

MAY_BE_LOGARITHMIC = ("loss", "d_variance", "reward", "top_reward")
COUNTS = ("objects", "new_objects", "effective_objects", "modes", "scaffolds")
LEAST_SPANS = {
    **dict.fromkeys((*labels.CORRELATIONS, "pearson", "spearman", "slope"), 0.1),
    **dict.fromkeys(("ess", "elbo", "log_z", "reward_covered", "total_variation"), 0.1),
    **dict.fromkeys(("log_reward", "top_log_reward"), 0.1),
    "d_variance": 0.01,
    "loss": 1e-6,
}
LEAST_RELATIVE_SPAN = 1e-3
"""No axis spans less than these, so that rounding noise looks as flat as it is."""


@dataclass(frozen=True)
class Panel:
    name: str
    """Of the column that it shows."""
    title: str
    data: list[Trace]
    """With at least one finite value. Traces of one `legendgroup` share an entry of the legend."""


def panel_grid(
    panels: Sequence[Panel],
    columns: int,
    across: str,
    row_pixels: int,
    marks: Sequence[tuple[int, str]] = (),
) -> go.Figure:
    """`marks` are the places and colours of dotted lines through all panels."""
    columns, rows = min(columns, len(panels)), -(-len(panels) // columns)
    data, titles, shapes, axes, listed = [], [], [], {}, set()
    for index, panel in enumerate(panels):
        suffix = str(index + 1) if index else ""
        x, y = f"x{suffix}", f"y{suffix}"
        for trace in panel.data:
            is_listed = trace.get("showlegend", trace["legendgroup"] not in listed)
            data.append(trace | {"xaxis": x, "yaxis": y, "showlegend": is_listed})
            if is_listed:
                listed.add(trace["legendgroup"])
        values = np.concatenate([floats(trace["y"]) for trace in panel.data])
        axes[f"yaxis{suffix}"] = _value_axis(panel.name, values)
        axes[f"xaxis{suffix}"] = {
            "title": {"text": across if index + columns >= len(panels) else ""},
            "showgrid": False,
            "matches": "x" if index else None,
        }
        corner = {"xref": f"{x} domain", "x": 0, "xanchor": "left"}
        corner |= {"yref": f"{y} domain", "y": 1, "yanchor": "bottom"}
        titles.append({"text": panel.title, "showarrow": False} | corner)
        extent = {"xref": x, "yref": f"{y} domain", "y0": 0, "y1": 1}
        shapes += [traces.dotted_line(place, colour, **extent) for place, colour in marks]
    grid = {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.2, "ygap": 0.38}
    return traces.figure(
        data,
        **axes,
        grid=grid,
        annotations=titles,
        shapes=shapes,
        showlegend=True,
        legend={"orientation": "h", "x": 0, "yref": "container", "y": 1, "yanchor": "top"},
        margin={"t": 56},
        uirevision=across,
        height=row_pixels * rows + 60,
    )


def _value_axis(name: str, values: Any) -> dict[str, Any]:
    axis = {"type": "linear", "exponentformat": "power", "nticks": 5}
    if name in COUNTS:
        return axis | {"rangemode": "tozero"}
    known = floats(values)[np.isfinite(floats(values))]
    low, high, scale = known.min(), known.max(), colours.Scale.over(known)
    least = max(LEAST_SPANS.get(name, 0), LEAST_RELATIVE_SPAN * max(-low, high))
    if high - low < least:
        start = low / 2 + high / 2 - least / 2
        if low >= 0:
            start = max(start, 0)
        return axis | {"range": [start - least / 20, start + least * 1.05]}
    if scale.log and name in MAY_BE_LOGARITHMIC:
        decades = np.log10(scale.high) - np.log10(scale.low)
        axis |= {"type": "log", "dtick": max(1, round(decades / 4))}
    return axis
