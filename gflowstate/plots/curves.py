"""Health curves, for one run or several overlaid."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.diagnosis import Finding
from gflowstate.plots import colours, labels, traces

MAY_BE_LOGARITHMIC = ("loss", "d_variance", "reward", "top_reward")


def health_curves(
    tables: Mapping[str, pd.DataFrame], columns: int = 3, findings: Sequence[Finding] = ()
) -> go.Figure:
    """`tables` has `Run.health` by run name. Discoveries and collapses among `findings` are marked."""
    names = [n for n in labels.HEALTH if any(table[n].notna().any() for table in tables.values())]
    names = [n for n in names if n != "correlation_forward" or "correlation" not in names]
    if not names:
        return traces.notice("There are no samples in this range.")
    data, titles, marks, axes = [], [], [], {}
    for index, name in enumerate(names):
        suffix = str(index + 1) if index else ""
        x, y = f"x{suffix}", f"y{suffix}"
        style = {"mode": "lines+markers", "marker": {"size": 3}, "hoverinfo": "x+y"}
        style |= {"xaxis": x, "yaxis": y}
        for number, (run, colour) in enumerate(zip(tables, cycle(colours.CATEGORIES))):
            table = tables[run]
            known = table[table[name].notna()] if name == "correlation_validation" else table
            curve = traces.lines((known["first"] + known["last"]) / 2, known[name], colour)
            legend = {"name": labels.escaped(run), "legendgroup": number, "showlegend": not index}
            data.append(curve | style | legend)
        axes[f"yaxis{suffix}"] = _value_axis(name, pd.concat([t[name] for t in tables.values()]))
        axes[f"xaxis{suffix}"] = {
            "title": {"text": "Iteration" if index + columns >= len(names) else ""},
            "showgrid": False,
            "matches": "x" if index else None,
        }
        corner = {"xref": f"{x} domain", "x": 0, "xanchor": "left"}
        corner |= {"yref": f"{y} domain", "y": 1, "yanchor": "bottom"}
        titles.append({"text": labels.HEALTH[name], "showarrow": False} | corner)
        marks += [
            traces.dotted_line(found.first, shade, xref=x, yref=f"{y} domain", y0=0, y1=1)
            for found in findings
            if (shade := colours.MILESTONES.get(found.kind))
        ]
    rows = -(-len(names) // columns)
    return traces.figure(
        data,
        **axes,
        grid={
            "rows": rows,
            "columns": columns,
            "pattern": "independent",
            "xgap": 0.16,
            "ygap": 0.38,
        },
        annotations=titles,
        shapes=marks,
        showlegend=len(tables) > 1,
        legend={"orientation": "h", "x": 0, "yref": "container", "y": 1, "yanchor": "top"},
        margin={"t": 56 if len(tables) > 1 else 26},
        uirevision="health",
        height=150 * rows + 60,
    )


def _value_axis(name: str, values: Any) -> dict[str, Any]:
    axis, scale = (
        {"type": "linear", "exponentformat": "power", "nticks": 5},
        colours.Scale.over(values),
    )
    if scale.log and name in MAY_BE_LOGARITHMIC:
        decades = np.log10(scale.high) - np.log10(scale.low)
        axis |= {"type": "log", "dtick": max(1, round(decades / 4))}
    return axis
