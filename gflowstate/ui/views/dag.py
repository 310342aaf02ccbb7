"""The DAG View."""

import pandas as pd
import streamlit as st

from gflowstate.analysis.dag import Expansion
from gflowstate.plots.labels import number, transition_label
from gflowstate.ui import widgets
from gflowstate.ui.components import Event
from gflowstate.ui.network import network
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.views import heatmap
from gflowstate.ui.views.frame import BUILDING, EMPTY_RANGE, Frame, keys
from gflowstate.ui.widgets import setting

OF_ONE_GRAPH = ("expansion", "selection", "offset")
GUIDE = (
    "Click a +n node for its children, − to collapse, and a state for all trajectories through it."
)
SELECTED = "The selected samples' trajectories."


def show(scene: Scene) -> None:
    settings = scene.settings
    frame = Frame(scene, "dag", "DAG View")
    with frame.header:
        if settings.focus:
            heatmap.metric_choice()
        if precisions := scene.snapshot.environment.precisions:
            widgets.choice(
                "precision",
                "Precision",
                ["", *map(str, precisions)],
                lambda p: f"Precision {p}" if p else "Full precision",
                145,
                OF_ONE_GRAPH,
            )
        if scene.attributes:
            widgets.choice(
                "group",
                "Group by",
                ["", *scene.attributes],
                lambda name: f"By {name}" if name else "Not grouped",
                160,
                OF_ONE_GRAPH,
            )
        setting(st.toggle, "merge", "Merge chains")
    options = frame.options()
    with options:
        setting(st.number_input, "budget", "Most states drawn for a selection", step=20)
        st.button(
            "Back to the root",
            on_click=lambda: widgets.update(expansion=Expansion(), selection=None),
        )
    if scene.merged is None or scene.samples.empty or not scene.outline.states:
        reason = "No sample in this range matches the selection." if scene.merged else BUILDING
        frame.draw({"notice": EMPTY_RANGE if scene.samples.empty else reason}, None)
        return
    graph, outline, edges = scene.graph, scene.outline, scene.edges
    texts = dict(zip(outline.states, graph.columns.texts_of(outline.states), strict=True))
    pictures = {state: graph.environment.render(text) for state, text in texts.items()}
    title = transition_label(settings.metric, settings.direction)
    drawing = network(outline, edges, pictures, heatmap.scale(scene), title)

    def table() -> pd.DataFrame:
        rows = [(texts[e.source], texts[e.target], e.actions, e.count, e.value) for e in edges]
        return pd.DataFrame(rows, columns=["source", "target", "actions", "count", settings.metric])

    def html() -> str:
        from gflowstate.ui.html_export import standalone

        tooltips = {f"state:{state}": text for state, text in texts.items()}
        for drawn, edge in zip(drawing["edges"], edges, strict=False):
            tooltips[drawn["id"]] = "\n".join(
                [*filter(None, edge.actions), f"{title}: {number(edge.value)}"]
            )
        return standalone(
            drawing, f"{settings.run}, iterations {scene.span[0]:,} to {scene.span[1]:,}", tooltips
        )

    with options:
        widgets.download_csv("dag", table)
        widgets.download("Stand-alone HTML", "dag.html", html, "text/html")
    help_lines = [GUIDE, outline.note] if settings.selection is None else [outline.note or SELECTED]
    if graph is not scene.snapshot:
        help_lines.append(
            "A merged transition's probability is the mean over the logged steps in it."
        )
    drawing["subject"] = f"{graph.info.graph} {hash((scene.merging, settings.selection))}"
    # The table of children offers only those that no edge leads to yet.
    child = graph.columns.transitions.target
    drawing["moves"] = [f"{edge.source}:{child[edge.path[0]]}" for edge in edges]
    frame.draw(drawing, lambda event: _on_event(scene, event), *help_lines)


def _on_event(scene: Scene, event: Event) -> None:
    settings, outline, columns = widgets.current(), scene.outline, scene.graph.columns
    if children := keys(event, "child"):
        # A chain is added whole, so that the switch only decides whether its links are drawn.
        # The table of a live run may list children that this version does not have yet.
        known = range(columns.size("states") if settings.merge else 0)
        ends = [scene.chains.end(child) if child in known else child for child in children]
        widgets.update(expansion=settings.expansion.add(ends))
    elif parent := keys(event, "less"):
        roots = set(columns.roots).intersection(outline.states)
        shown = Expansion(frozenset(outline.states) - roots, settings.expansion.cut)
        widgets.update(expansion=shown.collapse(parent[0], roots, outline.ends))
    elif state := keys(event, "state"):
        widgets.update(selection=Selection("through", state, merging=scene.merging))
    elif move := keys(event, "edge"):
        widgets.update(selection=Selection("transitions", move, merging=scene.merging))
