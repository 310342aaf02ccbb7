"""The State Projection: hexagons, or a scatter."""

from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.hexagons import HexGrid
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.ui import colours, metrics
from gflowstate.ui.colours import Scale
from gflowstate.ui.figures import common
from gflowstate.ui.figures.common import Trace

COLOUR_STEPS = 32
DRAWN_POINTS = 5_000
AXES = {"features": "Feature", "pca": "PCA", "umap": "UMAP"}


def scale_for(name: str, values: Any) -> Scale:
    if name == "imbalance":
        return Scale.around_zero(values, metrics.ENDS[name], least=0.1)
    if name in metrics.ENDS or (name.startswith("correlation") and name in metrics.LABELS):
        return Scale.around_zero([1], metrics.ENDS.get(name))
    return Scale.over(values)


def hexagons(grid: HexGrid, bins: Ints, values: Floats, scale: Scale) -> list[Trace]:
    """Polygons, since hexagon markers do not tile; one trace per colour, since each costs time."""
    steps = np.round(scale.position(values) * COLOUR_STEPS) / COLOUR_STEPS
    data = [common.colour_bar()]
    for step in np.unique(steps[~np.isnan(steps)]):
        colour = scale.at(step)
        data.append(
            outlines(
                grid,
                bins[steps == step],
                "page",
                1,
                fill="toself",
                fillcolor=colour,
                name="hexagons",
                showlegend=False,
            )
        )
    if np.isnan(steps).any():
        data.append(outlines(grid, bins[np.isnan(steps)], colours.UNDEFINED, 0.6, name="undefined"))
    return data


def outlines(grid: HexGrid, bins: Ints, colour: str, width: float, **extra: Any) -> Trace:
    shape = np.vstack([grid.corners(), [np.nan, np.nan]])
    x, y = (grid.centres(bins)[:, None] + shape).reshape(-1, 2).T
    return common.lines(x, y, colour, width, **extra)


def bin_targets(grid: HexGrid, bins: Ints) -> Trace:
    x, y = grid.centres(bins).T
    return common.markers(
        x, y, {"size": 6, "opacity": 0}, common.tokens("bin", bins), name="bins", showlegend=False
    )


def points(
    snapshot: Snapshot, xy: Floats, objects: Ints, style: dict[str, Any], name: str
) -> Trace:
    return common.markers(
        xy[objects, 0],
        xy[objects, 1],
        style,
        common.tokens("object", snapshot.keys[objects]),
        name=name,
    )


def drawable(xy: Floats, objects: Any) -> tuple[Ints, int]:
    """Distinct objects that have a place, thinned out if there are too many; and their number."""
    placed = np.flatnonzero((np.bincount(objects, minlength=len(xy)) > 0) & ~np.isnan(xy[:, 0]))
    return placed[statistics.spaced(len(placed), DRAWN_POINTS)], len(placed)


def scatter(
    snapshot: Snapshot, xy: Floats, samples: pd.DataFrame, size_by: str, span: Span
) -> tuple[list[Trace], Scale, str]:
    """One point per object, coloured by its first iteration in range."""
    sampled = samples["object"].to_numpy()
    objects, total = drawable(xy, sampled)
    first = np.full(len(xy), np.inf)
    np.minimum.at(first, sampled, samples["iteration"].to_numpy(np.float64))
    size = statistics.mean(sampled, samples[size_by], len(xy))[objects]
    scale = Scale(span[0], max(span[1], span[0] + 1))
    largest = 13 if len(objects) < 1_000 else 8
    style = {
        "size": common.rounded(
            3 + (largest - 3) * np.nan_to_num(Scale.over(size).position(size)), 1
        ),
        "color": common.rounded(scale.position(first[objects])),
        "coloraxis": "coloraxis",
        "opacity": 0.9,
        "line": {"width": 0},
    }
    reference = drawable(xy, snapshot.validation["object"].to_numpy())[0]
    square = {
        "symbol": "square-open",
        "size": 6,
        "color": colours.UNDEFINED,
        "line": {"width": 0.6},
    }
    data = [
        points(snapshot, xy, reference, square, "validation"),
        points(snapshot, xy, objects, style, "sampled") | {"showlegend": False},
        # The legend would copy the points' mean colour, which can vanish on a dark page.
        common.markers(
            [None], [None], {"size": 8, "color": colours.UNDEFINED}, name="sampled object"
        ),
    ]
    return data, scale, f"Drawing {len(objects):,} of {total:,} objects." * (total > len(objects))


def layout(
    grid: HexGrid, method: str, scale: Scale, title: str, revision: str, zoom: Floats | None = None
) -> dict[str, Any]:
    """`zoom` holds the centres of the bins to zoom to."""
    axes: list[dict[str, Any]] = [
        {"title": {"text": f"{AXES[method]} {n}"}, "showgrid": False} for n in (1, 2)
    ]
    axes[1] |= {"scaleanchor": "x", "scaleratio": grid.width / grid.height}
    if zoom is not None:
        for axis, centres, size in zip(axes, zoom.T, (grid.width, grid.height), strict=True):
            axis["range"] = [centres.min() - 1.6 * size, centres.max() + 1.6 * size]
    return {
        "xaxis": axes[0],
        "yaxis": axes[1],
        "coloraxis": scale.plotly(common.text(title)),
        "dragmode": "lasso",
        "hoverdistance": 30,
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1,
            "yanchor": "bottom",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "margin": {"t": 24},
        "uirevision": revision,
    }
