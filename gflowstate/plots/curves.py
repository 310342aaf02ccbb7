"""Health curves, for one run or several overlaid."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.statistics import floats
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.traces import Trace

DRAWN_METRICS = 12
MAY_BE_LOGARITHMIC = ("loss", "d_variance", "reward", "top_reward")
PERFECT_AT_ONE = ("ess", "correlation", "correlation_validation", "slope")
PERFECT_COLUMNS = {name: f"{name}_perfect" for name in ("reward_covered", "total_variation")}
ON_POLICY_ONLY = ("ess", "elbo", "log_z", *PERFECT_COLUMNS)
COUNTS = ("objects", "new_objects", "effective_objects")
STAND_INS = {"correlation_forward": "correlation", "top_log_reward": "top_reward"}
"""Each is drawn only for a run that lacks the other."""
LEAST_SPANS = {
    **dict.fromkeys((*labels.CORRELATIONS, "slope", *ON_POLICY_ONLY), 0.1),
    **dict.fromkeys(("log_reward", "top_log_reward"), 0.1),
    "d_variance": 0.01,
    "loss": 1e-6,
}
LEAST_RELATIVE_SPAN = 1e-3
"""No axis spans less than these, so that rounding noise looks as flat as it is."""


def health_curves(
    tables: Mapping[str, pd.DataFrame],
    columns: int = 3,
    findings: Sequence[Finding] = (),
    on_policy: bool | None = None,
) -> go.Figure:
    """`tables` has `Run.health` by run name. Discoveries and collapses among `findings` are marked."""
    names = _panels(list(tables.values()))
    if not names:
        return traces.notice("There are no samples in this range.")
    data: list[Trace] = []
    titles, marks, axes = [], [], {}
    dates = {(f.first, f.kind) for f in findings if f.kind in colours.MILESTONES}
    for index, name in enumerate(names):
        suffix = str(index + 1) if index else ""
        x, y = f"x{suffix}", f"y{suffix}"
        curves = list(_curves(tables, name, on_policy is False and name in ON_POLICY_ONLY))
        data += [curve | {"xaxis": x, "yaxis": y} for curve in curves]
        axes[f"yaxis{suffix}"] = _value_axis(name, np.concatenate([c["y"] for c in curves]))
        axes[f"xaxis{suffix}"] = {
            "title": {"text": "Iteration" if index + columns >= len(names) else ""},
            "showgrid": False,
            "matches": "x" if index else None,
        }
        corner = {"xref": f"{x} domain", "x": 0, "xanchor": "left"}
        corner |= {"yref": f"{y} domain", "y": 1, "yanchor": "bottom"}
        titles.append({"text": _title(name, on_policy), "showarrow": False} | corner)
        extent = {"xref": x, "yref": f"{y} domain", "y0": 0, "y1": 1}
        marks += [
            traces.dotted_line(first, colours.MILESTONES[kind], **extent)
            for first, kind in sorted(dates)
        ]
    for kind in sorted({kind for _, kind in dates}):
        dotted = {"color": colours.MILESTONES[kind], "dash": "dot", "width": 1.5}
        data.append(traces.lines([None], [None], "", line=dotted, name=kind, legendgroup=kind))
    listed = set()
    for trace in data:
        trace["showlegend"] = trace["legendgroup"] not in listed
        listed.add(trace["legendgroup"])
    rows = -(-len(names) // columns)
    return traces.figure(
        data,
        **axes,
        grid={
            "rows": rows,
            "columns": columns,
            "pattern": "independent",
            "xgap": 0.2,
            "ygap": 0.38,
        },
        annotations=titles,
        shapes=marks,
        showlegend=True,
        legend={"orientation": "h", "x": 0, "yref": "container", "y": 1, "yanchor": "top"},
        margin={"t": 56},
        uirevision="health",
        height=150 * rows + 60,
    )


def custom_metrics(table: pd.DataFrame) -> list[str]:
    """The columns of `Run.health` that get a panel under the user's own name."""
    own = {"first", "last", "samples", *labels.HEALTH, *PERFECT_COLUMNS.values()}
    return [n for n in table.columns if n not in own and n != _learned(table) and _has(table, n)]


def _learned(table: pd.DataFrame) -> str:
    """The column of the log Z that the model learned, if it was logged."""
    return next((n for n in ("metrics.log_z", "log_Z", "logZ", "logz") if _has(table, n)), "")


def _has(table: pd.DataFrame, name: str) -> bool:
    return name in table and bool(np.isfinite(floats(table[name])).any())


def _panels(tables: list[pd.DataFrame]) -> list[str]:
    def is_drawn(table: pd.DataFrame, name: str) -> bool:
        if name == "log_z" and _learned(table):
            return True
        return _has(table, name) and not _has(table, STAND_INS.get(name, ""))

    names = [name for name in labels.HEALTH if any(is_drawn(table, name) for table in tables)]
    custom = dict.fromkeys(name for table in tables for name in custom_metrics(table))
    return names + list(custom)[:DRAWN_METRICS]


def _curves(tables: Mapping[str, pd.DataFrame], name: str, is_void: bool) -> Iterator[Trace]:
    is_alone = len(tables) == 1
    for number, (run, colour) in enumerate(zip(tables, cycle(colours.CATEGORIES))):
        table = tables[run]
        if name == "correlation_validation" and name in table:
            table = table[table[name].notna()]  # rollouts are logged only now and then
        x = (table["first"] + table["last"]) / 2
        if name in table:
            style = {"mode": "lines+markers", "marker": {"size": 3}, "hoverinfo": "x+y"}
            legend = {"name": labels.escaped(run), "legendgroup": number, "legendrank": number}
            yield (
                traces.lines(x, table[name], colour, opacity=0.35 if is_void else 1)
                | style
                | legend
            )
        if name == "log_z" and (learned := _learned(table)):
            line = {"color": colours.CATEGORIES[2] if is_alone else colour, "dash": "dashdot"}
            legend = {"name": "learned log Z", "legendgroup": "learned", "hoverinfo": "x+y"}
            yield traces.lines(x, table[learned], colour, line=line) | legend
        if _has(table, level := PERFECT_COLUMNS.get(name, "")):
            shade = colours.GREY if is_alone else colour
            yield traces.reference(x, table[level], "a perfect sampler", shade)
        elif name in PERFECT_AT_ONE and _has(table, name):
            yield traces.reference(x, np.ones(len(x)), "a perfect sampler")


def _title(name: str, on_policy: bool | None) -> str:
    if name not in labels.HEALTH:
        return f"Mean {labels.escaped(name, 32)}"
    if name not in ON_POLICY_ONLY or on_policy:
        return labels.HEALTH[name]
    return f"{labels.HEALTH[name]} ({'if on-policy' if on_policy is None else 'does not hold'})"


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
