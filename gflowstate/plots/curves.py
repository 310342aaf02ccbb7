"""A run's health curves."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.figures import ON_POLICY_FIGURES
from gflowstate.analysis.statistics import floats
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.panels import Panel, panel_grid
from gflowstate.plots.traces import Trace

DRAWN_METRICS = 12
PERFECT_AT_ONE = ("ess", "correlation", "correlation_validation", "slope")
PERFECT_COLUMNS = {name: f"{name}_perfect" for name in ("reward_covered", "total_variation")}
ON_POLICY_ONLY = (*ON_POLICY_FIGURES, *PERFECT_COLUMNS)
STAND_INS = {"correlation_forward": "correlation", "top_log_reward": "top_reward"}
"""Each is drawn only for a run that lacks the other."""


def health_curves(
    table: pd.DataFrame,
    run: str,
    columns: int = 3,
    findings: Sequence[Finding] = (),
    on_policy: bool | None = None,
) -> go.Figure:
    """`table` is from `Run.health`. Discoveries and collapses among `findings` are marked."""
    names = _panels(table)
    if not names:
        return traces.notice("There are no samples in this range.")
    panels = [
        Panel(
            name,
            _title(name, on_policy),
            list(_curves(table, run, name, on_policy is False and name in ON_POLICY_ONLY)),
        )
        for name in names
    ]
    dates = sorted({(f.first, f.kind) for f in findings if f.kind in colours.MILESTONES})
    for kind in sorted({kind for _, kind in dates}):
        dotted = {"color": colours.MILESTONES[kind], "dash": "dot", "width": 1.5}
        entry = traces.lines([None], [None], "", line=dotted, name=kind, legendgroup=kind)
        panels[-1].data.append(entry)
    marks = [(first, colours.MILESTONES[kind]) for first, kind in dates]
    return panel_grid(panels, columns, "Iteration", 150, marks)


def custom_metrics(table: pd.DataFrame) -> list[str]:
    """The columns of `Run.health` that get a panel under the user's own name."""
    own = {"first", "last", "samples", *labels.HEALTH, *PERFECT_COLUMNS.values()}
    return [n for n in table.columns if n not in own and n != _learned(table) and _has(table, n)]


def _learned(table: pd.DataFrame) -> str:
    """The column of the log Z that the model learned, if it was logged."""
    return next((n for n in ("metrics.log_z", "log_Z", "logZ", "logz") if _has(table, n)), "")


def _has(table: pd.DataFrame, name: str) -> bool:
    return name in table and bool(np.isfinite(floats(table[name])).any())


def _panels(table: pd.DataFrame) -> list[str]:
    def is_drawn(name: str) -> bool:
        if name == "log_z" and _learned(table):
            return True
        return _has(table, name) and not _has(table, STAND_INS.get(name, ""))

    return [*filter(is_drawn, labels.HEALTH), *custom_metrics(table)[:DRAWN_METRICS]]


def _curves(table: pd.DataFrame, run: str, name: str, is_void: bool) -> Iterator[Trace]:
    if name == "correlation_validation":
        table = table[table[name].notna()]  # rollouts are logged only now and then
    x, colour = (table["first"] + table["last"]) / 2, colours.CATEGORIES[0]
    if name in table:
        style = {"mode": "lines+markers", "marker": {"size": 3}, "hoverinfo": "x+y"}
        legend = {"name": labels.escaped(run), "legendgroup": "run", "legendrank": 0}
        yield traces.lines(x, table[name], colour, opacity=0.35 if is_void else 1) | style | legend
    if name == "log_z" and (learned := _learned(table)):
        line = {"color": colours.CATEGORIES[2], "dash": "dashdot"}
        legend = {"name": "learned log Z", "legendgroup": "learned", "hoverinfo": "x+y"}
        yield traces.lines(x, table[learned], colour, line=line) | legend
    if _has(table, level := PERFECT_COLUMNS.get(name, "")):
        yield traces.reference(x, table[level], "a perfect sampler")
    elif name in PERFECT_AT_ONE and _has(table, name):
        yield traces.reference(x, np.ones(len(x)), "a perfect sampler")


def _title(name: str, on_policy: bool | None) -> str:
    if name not in labels.HEALTH:
        return f"Mean {labels.escaped(name, 32)}"
    if name not in ON_POLICY_ONLY or on_policy:
        return labels.HEALTH[name]
    return f"{labels.HEALTH[name]} ({'if on-policy' if on_policy is None else 'does not hold'})"
