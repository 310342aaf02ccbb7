"""The projection as a scatter: one point per object."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.plots import colours, traces
from gflowstate.plots.colours import Scale
from gflowstate.plots.plane import Plane, points, thinned
from gflowstate.plots.traces import Span


def object_scatter(objects: pd.DataFrame, size_by: str, plane: Plane, span: Span) -> go.Figure:
    """`objects` has key, x, y, `size_by`, and the flags validation and (optionally) selected.

    Its `iteration` is the first in `span` at which each was sampled, or NaN.
    """
    sampled = thinned(objects[objects["iteration"].notna()])
    scale = Scale.of_iterations(span)
    size = np.nan_to_num(Scale.robust(sampled[size_by]).position(sampled[size_by]))
    largest = 13 if len(sampled) < 1_000 else 8
    dot = {
        "size": traces.rounded(3 + (largest - 3) * size, 1),
        "color": traces.rounded(scale.position(sampled["iteration"])),
        "coloraxis": "coloraxis",
        "opacity": 0.9,
        "line": {"width": 0},
    }
    square = {"symbol": "square-open", "size": 6, "color": colours.GREY, "line": {"width": 0.6}}
    data = [
        points(objects[objects["validation"]], square, "validation"),
        points(sampled, dot, "sampled") | {"showlegend": False},
        # The legend would copy the points' mean colour, which can vanish on a dark background.
        traces.markers([None], [None], {"size": 8, "color": colours.GREY}, name="sampled object"),
    ]
    if "selected" in objects and objects["selected"].any():
        ring = {"size": 11, "symbol": "circle-open", "color": colours.HIGHLIGHT}
        data.append(points(objects[objects["selected"]], ring, "selected", inert=True))
    return plane.figure(data, scale.plotly("Iteration when first sampled"))
