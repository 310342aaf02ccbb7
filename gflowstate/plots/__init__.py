"""Plotly figures. The functions here take a run; a file per plot draws from DataFrames."""

from gflowstate.plots.of_runs import (
    actions,
    curves,
    difference,
    evidence,
    health,
    heatmap,
    history,
    pareto,
    parts,
    projection,
    proportion,
    ranking,
    scatter,
)

__all__ = [
    "actions",
    "curves",
    "difference",
    "evidence",
    "health",
    "heatmap",
    "history",
    "pareto",
    "parts",
    "projection",
    "proportion",
    "ranking",
    "scatter",
]
