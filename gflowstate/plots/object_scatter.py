"""The projection as a scatter: one point per object."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import Span
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.colours import Scale
from gflowstate.plots.plane import Plane, points, thinned


def scatter_table(
    places: pd.DataFrame, samples: pd.DataFrame, validation: pd.DataFrame, size_by: str
) -> pd.DataFrame:
    """Row i of `places` is object i. `iteration` is its first among `samples`, or NaN."""
    size = len(places)
    sampled, first = samples["object"].to_numpy(), np.full(size, np.nan)
    np.fmin.at(first, sampled, samples["iteration"].to_numpy(np.float64))
    table = places.assign(samples=np.bincount(sampled, minlength=size), iteration=first)
    table[size_by] = statistics.mean(sampled, samples[size_by], size)
    return table.assign(validation=table.index.isin(validation["object"]))


def object_scatter(
    objects: pd.DataFrame,
    size_by: str,
    plane: Plane,
    span: Span,
    tinted: bool = False,
    selected: pd.DataFrame | None = None,
) -> go.Figure:
    """`objects` is a `scatter_table`, and it and `selected` have key, x and y.

    The iteration gives the colour, unless the points are `tinted` by what gives their size.
    """
    sampled = thinned(objects[objects["iteration"].notna()])
    name = labels.escaped(labels.label(size_by))
    sizes = Scale.of_metric(size_by, sampled[size_by])
    scale, colour_by = (sizes, size_by) if tinted else (Scale.of_iterations(span), "iteration")
    size = np.nan_to_num(sizes.position(sampled[size_by]))
    largest = 13 if len(sampled) < 1_000 else 8
    dot = {
        "size": traces.rounded(3 + (largest - 3) * size, 1),
        "color": traces.rounded(scale.position(sampled[colour_by])),
        "coloraxis": "coloraxis",
        "opacity": 0.9,
        "line": {"width": 0},
    }
    square = {"symbol": "square-open", "size": 6, "color": colours.GREY, "line": {"width": 0.6}}
    data = [
        points(objects[objects["validation"]], square, "validation"),
        points(sampled, dot, "sampled") | {"showlegend": False},
    ]
    for width, sign, end in ((3, "≤", sizes.low), (largest, "≥", sizes.high)):
        key = f"{name} {sign} {labels.number(end)}"
        data.append(
            traces.markers([None], [None], {"size": width, "color": colours.GREY}, name=key)
        )
    if selected is not None and len(selected):
        ring = {"size": 11, "symbol": "circle-open", "color": colours.HIGHLIGHT}
        ring["line"] = {"width": 2.5}  # a thin one is lost among thousands of points
        data.append(points(selected, ring, "selected", inert=True))
    return plane.figure(data, scale.plotly(name if tinted else "Iteration when first sampled"))
