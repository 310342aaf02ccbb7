"""The DAG View."""

import math
from dataclasses import replace

import pandas as pd
import streamlit as st

from gflowstate.analysis.dag import Expansion
from gflowstate.plots.labels import number
from gflowstate.ui import drawn, heatmap_rows, widgets
from gflowstate.ui.components import Event
from gflowstate.ui.network import Drawing, network
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.views import heatmap
from gflowstate.ui.views.frame import BUILDING, EMPTY_RANGE, Frame, keys
from gflowstate.ui.widgets import setting

OF_ONE_GRAPH = ("expansion", "offset")
STARTS = ("Best", "Source")
GUIDE = (
    "Click a +n node for its children, − to collapse, and a state for all trajectories through it."
)
MERGED = "A merged transition's probability is the mean over the logged steps in it."


def show(scene: Scene) -> None:
    settings = scene.settings
    frame = Frame(scene, "dag", "DAG View")
    outline = None if scene.merged is None or scene.samples.empty else drawn.outline(scene)
    with frame.header:
        _choices(scene)
    options = frame.options()
    with options:
        if not settings.focus and heatmap_rows.row_kind(scene) != "transitions":
            widgets.say("Transition metric", "label")
            heatmap.metric_choice()  # which the heatmap otherwise offers for both
        merged = outline.merged if outline and outline.states else bool(settings.merge)
        widgets.bound(
            st.toggle, "merge", merged, lambda on: widgets.update(merge=on), label="Merge chains"
        )
        setting(st.toggle, "readable", "Only as many trajectories as can be read")
        setting(st.number_input, "budget", "Most states drawn", step=20)
        st.button(
            "Back to the root",
            on_click=lambda: widgets.update(
                expansion=Expansion(), selection=None, from_source=True
            ),
        )
    if outline is None or not outline.states:
        reason = "No sample in this range matches the selection." if scene.merged else BUILDING
        if scene.merged and drawn.shows_best(scene):
            reason = "No sample in this range has a known reward. Choose Source."
        frame.draw({"notice": EMPTY_RANGE if scene.samples.empty else reason}, None)
        return
    graph, edges, ranks = scene.graph, drawn.edges(scene), _ranks(scene)
    title = heatmap.title(scene)
    scale, pictures = heatmap.scale(scene), drawn.pictures(scene, outline.states)
    drawing = network(outline, edges, pictures, scale, title, drawn.room(scene), ranks)
    notes = [_subject(scene, len(ranks)), "" if drawn.shows_best(scene) and ranks else outline.note]
    if any(math.isnan(edge.value) for edge in edges):
        notes.append("Grey: undefined.")
    if graph is not scene.snapshot:
        notes.append(MERGED)
    if scene.condition and drawn.room(scene) is None:
        notes.append("From the source, the samples of all conditions count.")
    elif scene.condition and drawn.shows_best(scene):
        notes.append(f"These are the best {scene.selection_name}.")
    with options:
        widgets.download_csv("dag", lambda: _table(scene, drawing))
        widgets.download(
            "Stand-alone HTML", "dag.html", lambda: _html(scene, drawing, notes), "text/html"
        )
    subject = (scene.merging, settings.selection, settings.from_source)
    drawing["subject"] = f"{graph.info.graph} {hash(subject)}"
    # The table of children offers only those that no edge leads to yet.
    child = graph.columns.transitions.target
    drawing["moves"] = [f"{edge.source}:{child[edge.path[0]]}" for edge in edges]
    hint = "Enlarge for more." if outline.note and not settings.focus else ""
    help_lines = [GUIDE, *notes[1:]] if drawn.room(scene) is None else [*notes, hint]
    frame.draw(drawing, lambda event: _on_event(scene, event), *help_lines)


def _choices(scene: Scene) -> None:
    settings = scene.settings

    def start(name: str | None) -> None:
        if name:
            widgets.update(from_source=name == "Source", selection=None)
        else:
            widgets.update()

    widgets.bound(
        st.segmented_control,
        "from_source",
        None if settings.selection else STARTS[settings.from_source],
        start,
        label="Show the best objects' trajectories, or explore from the source",
        options=STARTS,
        label_visibility="collapsed",
    )
    if settings.focus:
        heatmap.metric_choice()
    if precisions := scene.snapshot.environment.precisions:
        widgets.choice(
            "precision",
            "Precision",
            ["", *map(str, precisions)],
            lambda p: f"Precision {p}" if p else "Full precision",
            140,
            OF_ONE_GRAPH,
        )
    if scene.attributes:
        widgets.choice(
            "group",
            "Group by",
            ["", *scene.attributes],
            lambda name: f"By {name}" if name else "Not grouped",
            150,
            OF_ONE_GRAPH,
        )


def _ranks(scene: Scene) -> dict[int, str]:
    """Of the best objects that are drawn. A merged state has that of its best member."""
    if not drawn.shows_best(scene):
        return {}
    ends = scene.graph.columns.array("samples", "key")[drawn.best_samples(scene)].tolist()
    shown = set(drawn.outline(scene).states)
    return {key: f"#{ends.index(key) + 1}" for key in ends if key in shown}


def _subject(scene: Scene, ranks: int) -> str:
    if scene.settings.selection:
        return f"Trajectories {scene.selection_name}."
    if scene.settings.from_source:
        return "States explored from the source."
    if ranks > 1:
        return f"How {ranks} of the best objects were built. # is the rank by reward."
    return "How the best object was built."


def _table(scene: Scene, drawing: Drawing) -> pd.DataFrame:
    """A row per edge, from the source onwards."""
    texts_of = scene.graph.columns.texts_of
    rows = []
    for line, edge in zip(drawing["edges"], drawn.edges(scene), strict=False):
        ends, actions = texts_of([edge.source, edge.target]), "; ".join(filter(None, edge.actions))
        rows.append((line["step"], *ends, actions, len(edge.path), edge.count, edge.value))
    names = ["layer", "source", "target", "actions", "moves", "count", scene.settings.metric]
    return pd.DataFrame(rows, columns=names).sort_values("layer", kind="stable")


def _html(scene: Scene, drawing: Drawing, notes: list[str]) -> str:
    from gflowstate.ui.html_export import standalone

    settings, states = scene.settings, drawn.outline(scene).states
    texts = scene.graph.columns.texts_of(states)
    tooltips = {f"state:{state}": text for state, text in zip(states, texts, strict=True)}
    measured = heatmap.title(scene)
    for line, edge in zip(drawing["edges"], drawn.edges(scene), strict=False):
        lines = [*filter(None, edge.actions), f"{measured}: {number(edge.value)}"]
        tooltips[line["id"]] = "\n".join(lines)
    title = f"{settings.run}, iterations {scene.span[0]:,} to {scene.span[1]:,}"
    return standalone(drawing, title, " ".join(filter(None, notes)), tooltips)


def _on_event(scene: Scene, event: Event) -> None:
    settings, outline, columns = widgets.current(), drawn.outline(scene), scene.graph.columns
    if children := keys(event, "child"):
        # A chain is added whole, so that the switch only decides whether its links are drawn.
        # The table of a live run may list children that this version does not have yet.
        known = range(columns.size("states") if outline.merged else 0)
        ends = [drawn.chains(scene).end(child) if child in known else child for child in children]
        widgets.update(expansion=settings.expansion.add(ends))
    elif parent := keys(event, "less"):
        roots = set(columns.roots).intersection(outline.states)
        shown = replace(settings.expansion, added=frozenset(outline.states) - roots)
        widgets.update(expansion=shown.collapse(parent[0], roots, outline.ends))
    for drawn_as, kind in (("badge", "objects"), ("state", "through"), ("edge", "transitions")):
        if items := keys(event, drawn_as):
            widgets.select(Selection(kind, items, merging=scene.merging), event.get("add"))
