"""The State Projection."""

from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from gflowstate.analysis import conditions, statistics
from gflowstate.analysis.balance import final_span
from gflowstate.analysis.projection import FIT_OBJECTS
from gflowstate.plots.hexagon_map import hexagon_map
from gflowstate.plots.labels import condition_label, label, meaning
from gflowstate.plots.object_scatter import object_scatter, scatter_table
from gflowstate.plots.plane import DRAWN_POINTS
from gflowstate.plots.traces import notice
from gflowstate.queries import projections
from gflowstate.queries.derived import binned
from gflowstate.queries.projections import Projection
from gflowstate.ui import metrics, widgets
from gflowstate.ui.components import Event, to_json
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.views.frame import EMPTY_RANGE, Frame, keys, polygon
from gflowstate.ui.widgets import choice, setting

METHODS = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PCA"}


def show(scene: Scene) -> None:
    settings, snapshot, neighbours = scene.settings, scene.snapshot, scene.neighbours
    placed = projections.projection(snapshot, neighbours)
    fitted = placed.map.method != "features"
    frame = Frame(scene, "projection", "State Projection")
    with frame.header:
        choice("scatter", "Form", (False, True), ("Hexagons", "Scatter").__getitem__, 108)
        if settings.scatter:
            sizes = metrics.of_samples(snapshot)
            metric = choice("size_by", "Size by", sizes, lambda name: f"Size: {label(name)}", 190)
        else:
            offered = {name: label(name) for name in metrics.of_bins(snapshot)}
            offered |= {name: condition_label(name) for name in scene.columns.conditions}
            metric = choice("colour", "Colour by", list(offered), offered.__getitem__, 190)
    with frame.options():
        setting(st.slider, "across", "Hexagons across")
        if settings.scatter:
            setting(st.toggle, "tinted", "Colour as well as size by the metric")
        if snapshot.info.validation:
            setting(st.toggle, "validation", "Show the validation set")
        if fitted:
            methods: dict[str, Any] = {"options": list(METHODS), "format_func": METHODS.get}
            if setting(st.radio, "method", "Method", horizontal=True, **methods) == "umap":
                setting(st.number_input, "neighbours", "UMAP neighbours")
            hint = "For a run that has grown much since its projection was fitted."
            st.button("Fit again", on_click=lambda: projections.forget(snapshot), help=hint)
        if settings.scatter:
            widgets.download_csv("projection", lambda: _scatter_table(scene, metric))
        else:
            widgets.download_csv("bins", lambda: _bins(scene, metric))

    def on_event(event: Event) -> None:
        bins, objects = keys(event, "bin"), keys(event, "object")
        selection = Selection("objects", objects) if objects else None
        if bins:
            grid = binned(snapshot, settings.across, neighbours)[0]
            selection = Selection("bins", (*astuple(grid), *bins), neighbours)
        elif objects and (corners := polygon(event)):
            # The area also holds the objects that were thinned out of the drawing.
            selection = Selection("area", corners, neighbours)
        widgets.select(selection, event.get("add"))

    form = (settings.scatter, settings.tinted, settings.across, settings.validation)
    key = (scene.span, form, metric, neighbours, scene.selection_key)
    content, notes = snapshot.remember(("projection", key), lambda: _figure(scene, metric, placed))
    sized = f"One point per object, sized by mean {label(metric).lower()}."
    unplaced = np.isnan(placed.xy[:, 0]).sum()
    is_partial = fitted and placed.fitted > FIT_OBJECTS
    stands_in = fitted and neighbours != scene.wanted_method
    frame.draw(
        content,
        on_event,
        f"PCA stands in while {METHODS[settings.method]} is fitted." if stands_in else "",
        sized if settings.scatter else _meaning(scene, metric),
        metrics.reward_notice(snapshot) if metric == "log_reward" else "",
        *notes,
        snapshot.remember(("correlation", scene.span), lambda: _correlation(scene)),
        f"Fitted on up to {FIT_OBJECTS:,} objects." if is_partial else "",
        f"{unplaced:,} objects have no features and are left out." if unplaced else "",
    )


def _meaning(scene: Scene, metric: str) -> str:
    if metric == "condition" and metric in scene.columns.conditions:
        return "The commonest condition of each hexagon's samples."
    return meaning(metric)


def _bins(scene: Scene, metric: str) -> pd.DataFrame:
    bins = scene.bins if scene.settings.validation else scene.bins.query("samples > 0")
    if metric not in scene.columns.conditions:
        return bins
    bin_of = binned(scene.snapshot, scene.settings.across, scene.neighbours)[1]
    typical = conditions.typical(scene.samples[metric], bin_of[scene.samples["object"]])
    return bins.join(typical, on="bin")


def _correlation(scene: Scene) -> str:
    samples = scene.snapshot.levelled(scene.span)
    log_reward = statistics.floats(samples["log_reward"])
    (flow, name), (start, _) = statistics.known_flow(samples), final_span(scene.columns, scene.span)
    is_final = samples["iteration"].to_numpy() >= start
    whole, final = (
        statistics.regression(np.zeros(len(y), int), x, y, 1)[0][0]
        for x, y in ((log_reward, flow), (log_reward[is_final], flow[is_final]))
    )
    # Early samples of an untrained policy can hide that the end is sound.
    late = "" if np.isnan(final) or is_final.all() else f", {final:.3f} from {start:,} on"
    words = f"Correlation of {name} with log R: {whole:.3f} in range{late}."
    return "" if np.isnan(whole) else words


def _figure(scene: Scene, metric: str, placed: Projection) -> tuple[str, list[str]]:
    """As JSON, with notes on what had to be left out."""
    settings, snapshot, selection = scene.settings, scene.snapshot, scene.settings.selection
    reason = EMPTY_RANGE if scene.samples.empty else metrics.missing(snapshot, metric)
    if reason or np.isnan(placed.xy).all():
        return to_json(notice(reason or "No object has usable features.")), []
    columns, plane = scene.columns, scene.run.plane(settings.across, scene.neighbours)
    places = pd.DataFrame({"key": columns.objects, "x": placed.xy[:, 0], "y": placed.xy[:, 1]})
    chosen = columns.samples["object"].to_numpy()[scene.selected if selection else []]
    selected, zoom, notes = places[statistics.marked(chosen, len(places))].dropna(), None, []
    if settings.scatter:
        objects = scatter_table(places, scene.samples, columns.validation, metric)
        objects = objects.dropna(subset="x")
        objects["validation"] &= settings.validation
        figure = object_scatter(objects, metric, plane, scene.span, settings.tinted, selected)
        if (total := objects["iteration"].count()) > DRAWN_POINTS:
            notes.append(f"Drawing {DRAWN_POINTS:,} of {total:,} objects.")
    else:
        if selection and selection.neighbours == scene.neighbours:
            zoom = selection.only_hexagon()
        figure = hexagon_map(_bins(scene, metric), metric, plane, selected, zoom)
    if len(selected) > DRAWN_POINTS:
        notes.append(f"Marking {DRAWN_POINTS:,} of {len(selected):,} selected objects.")
    figure.layout.uirevision = f"{snapshot.info.graph} {scene.neighbours} {zoom}"
    return to_json(figure), notes


def _scatter_table(scene: Scene, metric: str) -> pd.DataFrame:
    places = scene.run.projection(scene.neighbours)
    table = scatter_table(places, scene.samples, scene.columns.validation, metric)
    return table[table["validation"] | (table["samples"] > 0)]
