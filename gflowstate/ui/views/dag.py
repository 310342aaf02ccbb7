"""The DAG View."""

import pandas as pd
import streamlit as st

from gflowstate.analysis.dag import Expansion
from gflowstate.plots.labels import number, transition_label
from gflowstate.queries import subgraph, trajectories
from gflowstate.queries.snapshot import Snapshot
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
    settings, graph = scene.settings, scene.graph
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
    if graph is None or scene.samples.empty or not scene.outline.states:
        reason = "No sample in this range matches the selection." if graph else BUILDING
        frame.draw({"notice": EMPTY_RANGE if scene.samples.empty else reason}, None)
        return
    outline, edges = scene.outline, scene.edges
    texts = graph.remember(
        ("texts", tuple(outline.states)), lambda: trajectories.texts(graph, outline.states)
    )
    pictures = {state: graph.environment.render(text) for state, text in texts.items()}
    title = transition_label(settings.metric, settings.direction)
    drawing = network(outline, edges, pictures, heatmap.scale(scene), title)

    def table() -> pd.DataFrame:
        rows = [(texts[e.path[0]], texts[e.path[-1]], e.actions, e.count, e.value) for e in edges]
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
    drawing["subject"] = f"{graph.info.graph} {hash(settings.selection)}"
    frame.draw(drawing, lambda event: _on_event(graph, outline, event), *help_lines)


def _on_event(graph: Snapshot, outline: subgraph.Outline, event: Event) -> None:
    expansion = widgets.current().expansion
    if children := keys(event, "child"):
        # A chain is added whole, so that the switch only decides whether its links are drawn.
        ends = subgraph.chain_ends(graph, children) if widgets.current().merge else children
        widgets.update(expansion=expansion.add(ends))
    elif parent := keys(event, "less"):
        roots = set(graph.roots).intersection(outline.states)
        shown = Expansion(frozenset(outline.states) - roots, expansion.cut)
        widgets.update(expansion=shown.collapse(parent[0], roots, outline.ends))
    elif state := keys(event, "state"):
        widgets.update(selection=Selection("through", state))
    elif move := keys(event, "edge"):
        widgets.update(selection=Selection("transitions", move))
