"""The axes that the hexagon map and the scatter share, and objects as points on them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.hexagons import HexGrid
from gflowstate.analysis.statistics import spaced
from gflowstate.plots import traces
from gflowstate.plots.traces import Trace

DRAWN_POINTS = 5_000
AXES = {"features": "Feature", "pca": "PCA", "umap": "UMAP"}


@dataclass(frozen=True)
class Plane:
    grid: HexGrid
    method: str
    """How the projection was made: one of AXES."""

    def figure(self, data: list[Trace], coloraxis: dict[str, Any]) -> go.Figure:
        x, y = ({"title": {"text": f"{AXES[self.method]} {n}"}, "showgrid": False} for n in (1, 2))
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


def thinned(objects: pd.DataFrame) -> pd.DataFrame:
    return objects.iloc[spaced(len(objects), DRAWN_POINTS)]


def points(objects: pd.DataFrame, style: dict[str, Any], name: str, inert: bool = False) -> Trace:
    """`objects` has key, x and y. Inert points cannot be pointed at."""
    drawn = thinned(objects)
    tokens = None if inert else traces.tokens("object", drawn["key"])
    return traces.markers(drawn["x"], drawn["y"], style, tokens, name=name)
