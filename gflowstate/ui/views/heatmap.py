"""The Transition Heatmap."""

import numpy as np
import pandas as pd
import streamlit as st

from gflowstate.analysis.outline import taken_by
from gflowstate.analysis.statistics import marked
from gflowstate.plots import transition_heatmap as plot
from gflowstate.plots.colours import Scale
from gflowstate.plots.labels import transition_label
from gflowstate.plots.traces import notice
from gflowstate.queries.transitions import DIRECTIONS, METRICS
from gflowstate.ui import widgets
from gflowstate.ui.components import Event
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.settings import LIMITS
from gflowstate.ui.views.frame import BUILDING, EMPTY_RANGE, Frame, keys
from gflowstate.ui.widgets import setting

COLUMNS, ENLARGED_COLUMNS = 150, 500
"""About three pixels each."""
MEANINGS = {
    "probability": "Ranked by mean probability; cells show it by iteration.",
    "variance": "Variance of the probability over iterations.",
    "change": "Last less first probability: falling is blue, rising is red.",
    "frequency": "Number of steps in range.",
}


def show(scene: Scene) -> None:
    settings = scene.settings
    offset, rows = settings.offset, settings.rows
    frame = Frame(scene, "heatmap", "Transition Heatmap")
    ready = scene.merged is not None and not scene.samples.empty
    ranked = scene.ranked[:rows] if ready else pd.DataFrame()
    with frame.header:
        metric_choice()
        widgets.order_choice("lowest", "Order of transitions", ["offset"])
        more = ready and len(scene.ranked) > rows and offset + rows <= LIMITS["offset"][1]
        for sign, key, to, possible in (
            ("‹", "previous", max(0, offset - rows), offset > 0),
            ("›", "next", offset + rows, more),
        ):
            st.button(
                sign, key, on_click=widgets.update, kwargs={"offset": to}, disabled=not possible
            )
    with frame.options():
        policies = {"options": list(DIRECTIONS), "format_func": str.capitalize, "horizontal": True}
        setting(st.radio, "direction", "Policy", ["offset"], **policies)
        setting(st.toggle, "stops", "Include stop actions", ["offset"])
        setting(st.number_input, "rows", "Rows shown", ["offset"], step=25)
        widgets.download_csv(
            "transitions", lambda: ranked.drop(columns="transition", errors="ignore")
        )
    if ranked.empty:
        frame.draw(notice(_why_empty(scene)), None, MEANINGS[settings.metric])
        return
    shown = ranked.assign(rank=offset + 1 + np.arange(len(ranked)))
    cells, help_lines = _cells(scene), [MEANINGS[settings.metric], "Blank: not sampled."]
    if len(cells.columns) < scene.samples["iteration"].nunique():
        help_lines.append("Iterations are pooled.")
    if scene.selected is not None:
        samples = marked(scene.selected, scene.columns.size("samples"))
        shown["taken"] = taken_by(scene.graph.columns, samples)[ranked["transition"]]
        help_lines.append("Marked: taken by the selection.")
    title = transition_label(settings.metric, settings.direction)
    figure = plot.transition_heatmap(
        shown, cells, scale(scene), title, 40 if settings.focus else 17
    )
    figure.layout.uirevision = f"{offset} {scene.span[0]}"

    def on_event(event: Event) -> None:
        chosen = keys(event, "transition")
        selection = Selection("transitions", chosen, merging=scene.merging)
        widgets.update(selection=selection if chosen else None)

    frame.draw(figure, on_event, *help_lines)


def metric_choice() -> None:
    widgets.choice("metric", "Transition metric", METRICS, str.capitalize, 130, ["offset"])


def scale(scene: Scene) -> Scale:
    """The one that the heatmap's cells and the DAG's edges share."""
    values = np.append(_cells(scene).to_numpy(), [edge.value for edge in scene.edges])
    return plot.colour_scale(scene.settings.metric, values)


def _cells(scene: Scene) -> pd.DataFrame:
    graph, measure, ranked = scene.graph, scene.measure, scene.ranked[: scene.settings.rows]
    most = ENLARGED_COLUMNS if scene.settings.focus == "heatmap" else COLUMNS

    def compute() -> pd.DataFrame:
        histories = []
        for transition, value in zip(ranked["transition"], ranked["value"], strict=True):
            found = graph.index.histories([transition], measure.span)
            values = np.exp(getattr(found, measure.field))
            if measure.metric in ("variance", "frequency"):
                values = np.full(len(values), value)
            if measure.metric == "change":
                values = values - values[np.isfinite(values)][:1]
            histories.append((found.iterations, values))
        return plot.cells(histories, plot.columns(scene.samples["iteration"], most))

    return graph.remember(("cells", tuple(ranked["transition"]), measure, most), compute)


def _why_empty(scene: Scene) -> str:
    metric, field = scene.measure.metric, scene.measure.field
    if scene.merged is None or scene.samples.empty:
        return EMPTY_RANGE if scene.merged else BUILDING
    if not scene.columns.size("steps"):
        return "The log has samples without their steps."
    if scene.settings.offset:
        return "There are no more transitions. Go back."
    if metric != "frequency" and scene.columns.samples[field].isna().all():
        return f"The log has no {field}. Frequency needs none."
    if metric in ("variance", "change"):
        return f"No transition was taken in two iterations of this range, which its {metric} needs."
    if (scene.samples["key"] == scene.samples["source"]).all():
        return "Every trajectory in this range stops at once. Include stop actions under Options."
    return f"No step in this range has a known {field}. Frequency needs none."
