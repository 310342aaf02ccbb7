"""The Transition Heatmap."""

import math

import numpy as np
import pandas as pd
import streamlit as st

from gflowstate.analysis.outline import taken_by
from gflowstate.analysis.statistics import Floats, Ints, Mask, marked
from gflowstate.plots import transition_heatmap as plot
from gflowstate.plots.colours import Scale
from gflowstate.plots.distinct import distinct_labels
from gflowstate.plots.labels import transition_label
from gflowstate.plots.traces import notice, tokens
from gflowstate.queries.transitions import DIRECTIONS, METRICS
from gflowstate.ui import drawn, heatmap_rows, metrics, widgets
from gflowstate.ui.components import Event
from gflowstate.ui.heatmap_rows import REGRESSED, REGRESSED_SAMPLES, ActionRows
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import UNMERGED, Selection
from gflowstate.ui.settings import CHOICES, LIMITS
from gflowstate.ui.views.frame import BUILDING, EMPTY_RANGE, Frame, keys, polygon
from gflowstate.ui.widgets import choice, setting

ROWS = {"transitions": "Transitions", "actions": "Actions", "kinds": "Action kinds"}
MEANINGS = {
    "probability": "Ranked by mean probability.",
    "variance": "Variance of the probability over iterations.",
    "change": "Last less first probability: falling is blue, rising is red.",
    "frequency": "Ranked by the number of steps.",
    "bias": "Bias: the nats by which the policy over-favours an action.",
    "reward_effect": "Reward effect: the nats that each use adds to the log reward.",
}


def show(scene: Scene) -> None:
    settings, by = scene.settings, heatmap_rows.row_kind(scene)
    of_transitions = by == "transitions"
    metric = settings.metric if of_transitions else settings.action_metric
    ranked = _ranked(scene, by)
    more, ranked = len(ranked) > settings.rows, ranked[: settings.rows]
    frame = Frame(scene, "heatmap", "Transition Heatmap" if settings.focus else "Heatmap")
    _controls(scene, frame, by, more, ranked)
    if ranked.empty:
        frame.draw(notice(_why_empty(scene, by, metric)), None, MEANINGS[metric])
        return
    ranks = settings.offset + 1 + np.arange(len(ranked))
    if of_transitions:
        numbers, cells = ranked["transition"].to_numpy(), heatmap_rows.transition_cells(scene)
        move_name = scene.graph.environment.move_name
        names = plot.transition_names(ranked, 40 if settings.focus else 17, move_name)
        colours, legend, least = scale(scene), title(scene), heatmap_rows.least_count(scene)
        note = f"Taken at least {least:,} times." if least > 1 else ""
    else:
        numbers, names = ranked.index.to_numpy(), _action_names(scene, ranked)
        shares, probabilities = ActionRows(scene, by).cells(numbers, settings.by_depth)
        cells = probabilities if metric == "probability" else shares
        colours = plot.colour_scale(metric, cells.values)
        legend = title(scene, metric) if metric == "probability" else "Share of steps"
        is_thinned = metric in REGRESSED and len(scene.samples) > REGRESSED_SAMPLES
        note = f"From {REGRESSED_SAMPLES:,} evenly spaced samples." if is_thinned else ""
    rows = pd.DataFrame({"rank": ranks, "label": names, "token": tokens(by[:-1], numbers)})
    if scene.selected is not None:
        rows["taken"] = _taken(scene, by)[numbers]
    across = "Depth (steps before)" if settings.by_depth else "Iteration"
    figure = plot.transition_heatmap(rows, cells, colours, legend, across)
    figure.layout.uirevision = f"{by} {settings.by_depth} {settings.offset} {scene.span[0]}"
    is_pooled = not settings.by_depth and len(cells.edges) <= scene.samples["iteration"].nunique()
    frame.draw(
        figure,
        lambda event: _on_event(scene, by, cells.edges, event),
        MEANINGS[metric],
        note,
        "Blank: not sampled.",
        "Grey: probability unknown." if (cells.sampled & np.isnan(cells.values)).any() else "",
        "Iterations are pooled." if is_pooled else "",
        "" if scene.selected is None else _marking(rows["taken"].sum()),
    )


def _controls(scene: Scene, frame: Frame, by: str, more: bool, ranked: pd.DataFrame) -> None:
    settings = scene.settings
    offset, rows = settings.offset, settings.rows
    with frame.header:
        offered = [
            kind for kind in ROWS if kind in heatmap_rows.kinds_of_row(scene.whole.snapshot())
        ]
        if len(offered) > 1:
            choice("rows_of", "Rows", offered, ROWS.__getitem__, 122, ["offset"], shown=by)
        if by == "transitions":
            metric_choice()
        else:
            options = CHOICES["action_metric"]
            choice("action_metric", "Action metric", options, _worded, 128, ["offset"])
        choice("by_depth", "Columns", (False, True), ("Iterations", "Depth").__getitem__, 108)
        for sign, key, to, possible in (
            ("‹", "previous", max(0, offset - rows), offset > 0),
            ("›", "next", offset + rows, more and offset + rows <= LIMITS["offset"][1]),
        ):
            st.button(
                sign, key, on_click=widgets.update, kwargs={"offset": to}, disabled=not possible
            )
    with frame.options():
        setting(st.toggle, "lowest", "Lowest first", ["offset"])
        policies = {"options": list(DIRECTIONS), "format_func": str.capitalize, "horizontal": True}
        setting(st.radio, "direction", "Policy", ["offset"], **policies)
        if by == "transitions" and scene.merged:
            setting(st.toggle, "stops", "Include stop actions", ["offset"])
            least = heatmap_rows.least_count(scene)
            setting(st.number_input, "least", "Least number of steps", ["offset"], shown=least)
        setting(st.number_input, "rows", "Rows shown", ["offset"], step=5)
        widgets.download_csv(by, lambda: _table(scene, by, ranked))


def metric_choice() -> None:
    choice("metric", "Transition metric", METRICS, _worded, 128, ["offset"])


def title(scene: Scene, metric: str = "") -> str:
    """Of the transitions' colours."""
    has_densities = metrics.has_densities(scene.snapshot)
    return transition_label(
        metric or scene.settings.metric, scene.settings.direction, has_densities
    )


def scale(scene: Scene) -> Scale:
    """The one that the DAG's edges share with the heatmap's transitions."""
    values = np.array([edge.value for edge in drawn.edges(scene)], np.float64)
    if heatmap_rows.row_kind(scene) == "transitions":
        values = np.append(values, heatmap_rows.transition_cells(scene).values)
    return plot.colour_scale(scene.settings.metric, values)


def _ranked(scene: Scene, by: str) -> pd.DataFrame:
    """From the first row that is shown."""
    if scene.samples.empty or (by == "transitions" and scene.merged is None):
        return pd.DataFrame()
    if by == "transitions":
        return heatmap_rows.ranked_transitions(scene)
    return ActionRows(scene, by).ranked()[scene.settings.offset :]


def _table(scene: Scene, by: str, ranked: pd.DataFrame) -> pd.DataFrame:
    settings, table = scene.settings, ranked.drop(columns="transition", errors="ignore")
    table.insert(0, "rank", settings.offset + 1 + np.arange(len(table)))
    if by == "transitions" and settings.metric != "frequency":
        return table.rename(columns={"value": f"{settings.direction}_{settings.metric}"})
    table = table.drop(columns="value", errors="ignore")
    return table.rename(columns={"probability": f"{settings.direction}_probability"})


def _worded(metric: str) -> str:
    return metric.replace("_", " ").capitalize()


def _action_names(scene: Scene, ranked: pd.DataFrame) -> list[str]:
    short = distinct_labels(ranked["action"], 70 if scene.settings.focus else 32)
    names = [short[action] for action in ranked["action"]]
    if scene.settings.action_metric not in REGRESSED:
        return names
    return [f"{name} ({value:+.2f})" for name, value in zip(names, ranked["value"], strict=True)]


def _taken(scene: Scene, by: str) -> Mask:
    """For each transition or action, whether a selected sample took it."""
    graph = scene.graph if by == "transitions" else scene.whole.snapshot()

    def compute() -> Mask:
        columns, samples = graph.columns, marked(scene.selected, scene.columns.size("samples"))
        if by == "transitions":
            return taken_by(columns, samples)
        actions = columns.steps.action[np.repeat(samples, columns.step_counts)]
        labels = ActionRows(scene, by).labels
        return marked(labels.code[actions], len(labels.names) + 1)

    return graph.remember(("taken", by, scene.selection_key, scene.span), compute)


def _marking(taken: int) -> str:
    return "Marked: taken by the selection." if taken else "The selection took none of these."


def _on_event(scene: Scene, by: str, edges: Floats, event: Event) -> None:
    chosen = keys(event, by[:-1])
    if not chosen:
        widgets.select(None, event.get("add"))
        return
    window = None
    if corners := polygon(event):
        x = np.array(corners[::2])
        touched: Ints = plot.column_of(edges, [x.min(), x.max()])
        window = (math.floor(edges[touched[0]]) + 1, math.floor(edges[touched[1] + 1]))
    selection = Selection(
        by,
        chosen,
        merging=scene.merging if by == "transitions" else UNMERGED,
        iterations=None if scene.settings.by_depth else window,
        depths=window if scene.settings.by_depth else None,
    )
    widgets.select(selection, event.get("add"))


def _why_empty(scene: Scene, by: str, metric: str) -> str:
    field = scene.measure.field
    if scene.samples.empty:
        return EMPTY_RANGE
    if by == "transitions" and scene.merged is None:
        return BUILDING
    if not scene.columns.size("steps"):
        return "The log has samples without their steps."
    if scene.settings.offset:
        return f"There are no more {by}. Go back."
    if metric in REGRESSED:
        reason = metrics.missing(scene.snapshot, "imbalance") if metric == "bias" else ""
        return reason or "Too few samples in this range have finite values."
    if metric != "frequency" and scene.columns.samples[field].isna().all():
        return f"The log has no {field}. Frequency needs none."
    if by == "transitions" and (least := heatmap_rows.least_count(scene)) > 1:
        return f"No transition has a {metric} and {least:,} steps in this range. Allow fewer under Options."
    if metric in ("variance", "change"):
        return f"No transition was taken in two iterations of this range, which its {metric} needs."
    if (scene.samples["key"] == scene.samples["source"]).all():
        return "Every trajectory in this range stops at once. Include stop actions under Options."
    return f"No step in this range has a known {field}. Frequency needs none."
