"""The axes that the hexagon map and the scatter share, and objects as points on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.hexagons import HexGrid
from gflowstate.analysis.statistics import spaced
from gflowstate.plots import labels, traces
from gflowstate.plots.traces import Trace

DRAWN_POINTS = 5_000
AXES = {"features": "Feature", "pca": "PCA", "umap": "UMAP", "tsne": "t-SNE"}
NAMED_CATEGORIES = 24


@dataclass(frozen=True)
class Plane:
    grid: HexGrid
    method: str
    """How the projection was made: one of AXES."""
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The environment's names for its features, and for the values of those that are categories."""

    def figure(self, data: list[Trace], coloraxis: dict[str, Any]) -> go.Figure:
        x, y = self._axis(0), self._axis(1)
        return traces.figure(
            data,
            xaxis=x,
            yaxis=y | {"scaleanchor": "x", "scaleratio": self.grid.width / self.grid.height},
            coloraxis=coloraxis,
            dragmode="lasso",
            hoverdistance=30,
            showlegend=True,
            legend=traces.LEGEND_ABOVE | {"itemclick": False, "itemdoubleclick": False},
            margin={"t": 24},
        )

    def _axis(self, number: int) -> dict[str, Any]:
        title = f"{AXES[self.method]} {number + 1}"
        axis: dict[str, Any] = {"showgrid": False, "constrain": "domain"}
        if self.method != "features":
            axis["showticklabels"] = False  # a fitted map has no units
        elif number < len(self.axes):
            title, names = list(self.axes.items())[number]
            if 0 < len(names) <= NAMED_CATEGORIES:
                axis["tickvals"] = list(range(len(names)))
                axis["ticktext"] = [labels.escaped(name, 14) for name in names]
                axis["tickfont"] = {"size": 10}
        return axis | {"title": {"text": labels.escaped(title)}}


def thinned(objects: pd.DataFrame) -> pd.DataFrame:
    return objects.iloc[spaced(len(objects), DRAWN_POINTS)]


def points(objects: pd.DataFrame, style: dict[str, Any], name: str, inert: bool = False) -> Trace:
    """`objects` has key, x and y. Inert points cannot be pointed at."""
    drawn = thinned(objects)
    tokens = None if inert else traces.tokens("object", drawn["key"])
    return traces.markers(drawn["x"], drawn["y"], style, tokens, name=name)
