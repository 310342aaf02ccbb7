"""The Transition Heatmap's controls and events."""

import numpy as np
import pandas as pd
import streamlit as st

from gflowstate.queries.subgraph import TRACED_SAMPLES
from gflowstate.queries.transitions import DIRECTIONS, METRICS
from gflowstate.ui import metrics, widgets
from gflowstate.ui.colours import Scale
from gflowstate.ui.components import Event
from gflowstate.ui.figures import common, heatmap
from gflowstate.ui.panels.frame import BUILDING, EMPTY_RANGE, Frame, keys
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.view import LIMITS
from gflowstate.ui.widgets import setting

COLUMNS = {False: 150, True: 500}
"""In a quarter of the screen and enlarged: about three pixels each."""


def show(scene: Scene) -> None:
    view = scene.view
    frame = Frame(scene, "heatmap", "Transition Heatmap")
    ready = scene.graph is not None and not scene.samples.empty
    ranked = scene.ranked[: view.rows] if ready else pd.DataFrame()
    with frame.header:
        metric_choice()
        widgets.choice(
            "lowest",
            "Order of transitions",
            (False, True),
            ("Highest", "Lowest").__getitem__,
            105,
            ["sheet"],
        )
        more = ready and len(scene.ranked) > view.rows and view.sheet < LIMITS["sheet"][1]
        st.button(
            "‹",
            key="previous",
            disabled=view.sheet == 1,
            on_click=lambda: widgets.update(sheet=view.sheet - 1),
        )
        st.button(
            "›",
            key="next",
            disabled=not more,
            on_click=lambda: widgets.update(sheet=view.sheet + 1),
        )
    with frame.options():
        setting(
            st.radio,
            "direction",
            "Policy",
            ["sheet"],
            options=list(DIRECTIONS),
            format_func=str.capitalize,
            horizontal=True,
        )
        setting(st.toggle, "stops", "Include stop actions", ["sheet"])
        setting(st.number_input, "rows", "Rows on a page", ["sheet"], step=25)
        widgets.download_csv(
            "transitions",
            lambda: ranked.drop(columns=["source_key", "target_key"], errors="ignore"),
        )

    def on_event(event: Event) -> None:
        pairs = keys(event, "move")
        widgets.update(selection=Selection("transitions", pairs) if pairs else None)

    if ranked.empty:
        frame.draw(
            "plot", common.notice(_why_empty(scene)), on_event, metrics.OF_TRANSITIONS[view.metric]
        )
        return
    taken = None
    if scene.selected is not None:
        source, target = scene.outline.taken.to_numpy(np.int64).T
        rows = zip(ranked["source_key"], ranked["target_key"], strict=True)
        taken = np.array([((source == a) & (target == b)).any() for a, b in rows])
    table = _cells(scene)
    frame.draw(
        "plot",
        heatmap.heatmap(
            ranked,
            table,
            scale(scene),
            title(scene),
            (view.sheet - 1) * view.rows,
            taken,
            40 if view.focus else 17,
        ),
        on_event,
        metrics.OF_TRANSITIONS[view.metric],
        "Blank: not sampled.",
        "Iterations are pooled." * table.pooled,
        ""
        if scene.selected is None
        else f"Marked: taken by {'those traced' if len(scene.selected) > TRACED_SAMPLES else 'the selection'}.",
    )


def metric_choice() -> None:
    widgets.choice("metric", "Transition metric", METRICS, str.capitalize, 130, ["sheet"])


def title(scene: Scene) -> str:
    view = scene.view
    return "Steps" if view.metric == "frequency" else f"{view.direction.capitalize()} {view.metric}"


def scale(scene: Scene) -> Scale:
    """The one that the heatmap's cells and the DAG's edges share."""
    cells = _cells(scene).values.ravel() if len(scene.ranked) else np.empty(0)
    return heatmap.shared_scale(
        scene.view.metric, np.concatenate([cells, [edge.value for edge in scene.edges]])
    )


def _cells(scene: Scene) -> heatmap.Cells:
    graph, columns = scene.graph, COLUMNS[scene.view.focus == "heatmap"]
    assert graph
    ranked = scene.ranked[: scene.view.rows]
    key = (
        "cells",
        tuple(ranked["source_key"]),
        tuple(ranked["target_key"]),
        scene.measure,
        columns,
    )
    return graph.remember(key, lambda: heatmap.cells(graph, ranked, scene.measure, columns))


def _why_empty(scene: Scene) -> str:
    view = scene.view
    if scene.graph is None or scene.samples.empty:
        return EMPTY_RANGE if scene.graph else BUILDING
    if view.sheet > 1:
        return "There are no more transitions. Go back a page."
    if view.metric != "frequency" and scene.snapshot.samples[scene.measure.field].isna().all():
        return f"The log has no {scene.measure.field}. Frequency needs none."
    if view.metric in ("variance", "change"):
        return f"No transition was taken in two iterations of this range, which its {view.metric} needs."
    if (scene.samples["key"] == scene.samples["source"]).all():
        return "Every trajectory in this range stops at once. Include stop actions under Options."
    return f"No step in this range has a known {scene.measure.field}. Frequency needs none."
