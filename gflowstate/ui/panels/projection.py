"""The State Projection's controls and events."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import streamlit as st

from gflowstate.analysis import statistics
from gflowstate.analysis.hexagons import NOWHERE
from gflowstate.analysis.projection import FIT_OBJECTS
from gflowstate.analysis.statistics import Ints, spaced
from gflowstate.queries import projections
from gflowstate.run import binned
from gflowstate.ui import colours, metrics, widgets
from gflowstate.ui.components import Event, to_json
from gflowstate.ui.figures import common
from gflowstate.ui.figures import projection as figures
from gflowstate.ui.panels.frame import EMPTY_RANGE, Frame, keys
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.widgets import setting

LASSO_CORNERS = 60


def show(scene: Scene) -> None:
    view, snapshot = scene.view, scene.snapshot
    frame = Frame(scene, "projection", "State Projection")
    with frame.header:
        widgets.choice("scatter", "Form", (False, True), ("Hexagons", "Scatter").__getitem__, 120)
        if view.scatter:
            metric = widgets.choice(
                "size_by",
                "Size by",
                metrics.of_samples(snapshot),
                lambda name: f"Size: {metrics.label(name)}",
                215,
            )
        else:
            metric = widgets.choice(
                "colour", "Colour by", metrics.of_bins(snapshot), metrics.label, 215
            )
    neighbours = scene.neighbours
    placed = projections.projection(snapshot, neighbours)
    with frame.options():
        setting(st.slider, "across", "Hexagons across")
        if placed.map.method != "features":
            setting(st.number_input, "neighbours", "UMAP neighbours")
            st.button(
                "Fit again",
                on_click=lambda: projections.forget(snapshot),
                help="For a run that has grown much since its projection was fitted.",
            )
        if view.scatter:
            widgets.download_csv("projection", lambda: _points(scene, metric))
        else:
            widgets.download_csv(
                "bins", lambda: scene.run.bins(scene.span, view.across, neighbours)
            )
    key = (
        "projection",
        scene.span,
        view.scatter,
        metric,
        view.across,
        neighbours,
        scene.selection_key,
    )
    content, note = snapshot.remember(key, lambda: _figure(scene, metric, placed))

    def on_event(event: Event) -> None:
        bins, objects = keys(event, "bin"), keys(event, "object")
        selection = Selection("objects", objects) if objects else None
        if bins:
            selection = Selection(
                "bins", (*astuple(binned(snapshot, view.across, neighbours)[0]), *bins), neighbours
            )
        elif objects and (corners := event.get("polygon")):
            # The area also holds the objects that were thinned out of the drawing.
            polygon = np.array(corners, float)[spaced(len(corners), LASSO_CORNERS)]
            selection = Selection("area", tuple(polygon.ravel().tolist()), neighbours)
        widgets.update(selection=selection)

    unplaced = int(np.isnan(placed.xy[:, 0]).sum())
    frame.draw(
        "plot",
        content,
        on_event,
        "PCA stands in while UMAP is fitted." * (placed.map.method == "pca" and neighbours is None),
        f"One point per object, sized by mean {metrics.label(metric).lower()}."
        if view.scatter
        else metrics.OF_BINS.get(metric, f"Mean {metric} of each hexagon's samples."),
        note,
        f"Fitted on up to {FIT_OBJECTS:,} objects."
        * (placed.map.method != "features" and placed.fitted > FIT_OBJECTS),
        f"{unplaced:,} objects have no features and are left out." * bool(unplaced),
    )


def _points(scene: Scene, metric: str) -> pd.DataFrame:
    """The scatter's data: the objects sampled in range, and the validation objects."""
    table, samples = scene.run.projection(scene.neighbours), scene.samples
    table = table.join(samples.groupby("object")["iteration"].agg(samples="size", iteration="min"))
    table[metric] = statistics.mean(samples["object"].to_numpy(), samples[metric], len(table))
    table["validation"] = table.index.isin(scene.snapshot.validation["object"])
    return table.query("validation or samples > 0")


def _figure(scene: Scene, metric: str, placed: projections.Projection) -> tuple[str, str]:
    view, snapshot, xy = scene.view, scene.snapshot, placed.xy
    reason = EMPTY_RANGE if scene.samples.empty else metrics.missing(snapshot, metric)
    if reason or np.isnan(xy).all():
        return to_json(common.notice(reason or "No object has usable features.")), ""
    grid, bin_of = binned(snapshot, view.across, scene.neighbours)
    chosen: Ints = snapshot.samples["object"].to_numpy()[
        [] if scene.selected is None else scene.selected
    ]
    zoom, note = None, ""
    if view.scatter:
        data, scale, note = figures.scatter(snapshot, xy, scene.samples, metric, scene.span)
        title = "Iteration when first sampled"
    else:
        table = scene.cached(scene.run.bins, scene.span, view.across, scene.neighbours)
        bins, values = table["bin"].to_numpy(), table[metric].to_numpy(np.float64)
        values = np.where(values == 0, np.nan, values) if metric == "samples" else values
        scale, title = figures.scale_for(metric, values), metrics.label(metric)
        data = figures.hexagons(grid, bins, values, scale)
        selection = view.selection
        own = (
            selection
            and selection.kind == "bins"
            and len(selection.items) == 5
            and selection.neighbours == scene.neighbours
        )
        if selection and own:
            zoom = selection.grid.centres(np.array(selection.items[4:]))
        if len(chosen):
            lit = np.setdiff1d(bin_of[chosen], [NOWHERE])
            data.append(
                figures.outlines(grid, lit, colours.HIGHLIGHT, 2, name="lit", showlegend=False)
            )
        data.append(figures.bin_targets(grid, bins))
    if len(chosen):
        objects, total = figures.drawable(xy, chosen)
        dot = {
            "size": 8 if zoom is not None else 4,
            "color": colours.HIGHLIGHT,
            "line": {"color": "white", "width": 0.7},
        }
        ring = {"size": 11, "symbol": "circle-open", "color": colours.HIGHLIGHT}
        trace = figures.points(snapshot, xy, objects, ring if view.scatter else dot, "selected")
        # Unless zoomed in, points would get in the way of pointing at their hexagons.
        data.append(
            trace if zoom is not None else trace | {"hoverinfo": "skip", "customdata": None}
        )
        note += f" Marking {len(objects):,} of {total:,} selected objects." * (total > len(objects))
    revision = f"{snapshot.info.graph} {scene.neighbours} {zoom}"
    return to_json(
        common.figure(data, figures.layout(grid, placed.map.method, scale, title, revision, zoom))
    ), note
