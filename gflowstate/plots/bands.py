"""A panel per figure, with each group of runs as its mean and a band from the least to the most."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import seeds
from gflowstate.analysis.figures import FIGURES
from gflowstate.errors import check_choice
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.panels import Panel, panel_grid

OF_HEALTH = ("loss", "reward", "objects", "effective_objects", "total_variation")
AXES = {"iteration": "Iteration", "samples": "Samples"}
DASHES = ("solid", "dash", "dot")
PANEL_PIXELS = 165


def group_curves(
    curves: pd.DataFrame, names: Sequence[str] = (), against: str = "iteration", columns: int = 4
) -> go.Figure:
    """`curves` is as from `Experiment.run_curves`. By default, all the figures that it has."""
    known = list(curves.columns.drop(["run", "group"], errors="ignore"))
    check_choice("against", against, AXES)
    for name in names:
        check_choice("A column", name, known)
    names = [name for name in names or [*FIGURES, *OF_HEALTH] if np.isfinite(curves[name]).any()]
    if not names:
        return traces.notice("No run has a value of this figure. Its summary says why.")
    panels = []
    for name in names:
        groups = zip(seeds.bands(curves, name).groupby("group", sort=False), cycle(_looks()))
        data = [
            trace | {"legendgroup": number}
            for number, ((group, band), look) in enumerate(groups)
            for trace in _band(str(group), band[band["runs"] > 0], against, look)
        ]
        panels.append(Panel(name, _title(name), data))
    pixels = PANEL_PIXELS if len(panels) > 2 else 2 * PANEL_PIXELS
    return panel_grid(panels, columns, AXES[against], pixels)


def _title(name: str) -> str:
    if name in FIGURES:
        return FIGURES[name].label + (" so far" if FIGURES[name].so_far else "")
    return labels.HEALTH.get(name, labels.escaped(name))


def _looks() -> list[dict[str, Any]]:
    return [{"color": c, "dash": dash, "width": 1.8} for dash in DASHES for c in colours.CATEGORIES]


def _band(group: str, band: pd.DataFrame, against: str, look: dict[str, Any]) -> list[traces.Trace]:
    x = band["last" if against == "iteration" else "samples"].to_numpy()
    name = labels.escaped(group, seeds.LABEL_CHARACTERS)
    mean = traces.lines(x, band["mean"].to_numpy(), look["color"], name=name)
    mean |= {
        "line": look,
        "hoverinfo": "x+y+name",
        "mode": "lines" if len(x) > 9 else "lines+markers",
    }
    if not (band["runs"] > 1).any():
        return [mean]
    edge = np.append(x, x[::-1]), np.append(band["low"], band["high"].to_numpy()[::-1])
    area = {"fill": "toself", "fillcolor": look["color"], "opacity": 0.2, "showlegend": False}
    return [traces.lines(*edge, look["color"], 0, name=name, **area), mean]
