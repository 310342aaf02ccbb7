"""The Sample Ranking."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gflowstate.analysis.diagnosis import Diagnosis, Finding
from gflowstate.analysis.ranking import crossing
from gflowstate.plots.bump_chart import DRAWN_RANKS, bump_chart, tokens
from gflowstate.plots.labels import label
from gflowstate.plots.traces import notice
from gflowstate.queries.derived import similar_objects
from gflowstate.ui import metrics, sparsity, widgets
from gflowstate.ui.components import Event, to_json
from gflowstate.ui.contrast import side_by_side
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.trailing import Dated
from gflowstate.ui.views.frame import EMPTY_RANGE, Frame, keys, polygon
from gflowstate.ui.widgets import choice, setting

PICTURED_RANKS = 20
LISTED_LINES = 30
"""A box over more lines is kept as a box, which makes a shorter URL."""


def show(scene: Scene) -> None:
    settings, snapshot, milestones = scene.settings, scene.snapshot, tokens(scene.milestones)
    frame = Frame(scene, "ranking", "Sample Ranking")
    with frame.header:
        metric = choice("rank_by", "Rank by", metrics.of_samples(snapshot), label, 130)
        widgets.order_choice("rank_lowest", "Order of the ranking")
        periods = ("Per iteration", "Cumulative")
        choice("cumulative", "Period", (True, False), periods.__getitem__, 122)
    lowest, cumulative, grouped = settings.rank_lowest, settings.cumulative, settings.grouped
    top = settings.top or _suitable_top(scene)
    arguments = (metric, top, lowest, cumulative, scene.span, grouped)
    ranks = scene.cached(scene.run.ranking, *arguments)
    with frame.options():
        setting(st.number_input, "top", "Number of ranks", shown=top)
        hint = "One line per peak of the reward, held by its best object."
        setting(st.toggle, "grouped", "Group similar objects", help=hint)
        widgets.download_csv("ranking", lambda: _table(ranks, metric))

    def on_event(event: Event) -> None:
        clicked = [milestones[item] for item in event["items"] if item in milestones]
        if clicked and scene.overall and event["type"] == "click":
            show_finding(scene.overall, clicked[0])
        else:
            widgets.select(selection(event), event.get("add"))

    def selection(event: Event) -> Selection | None:
        chosen, corners = keys(event, "object"), polygon(event)
        if corners:
            inside = ranks[crossing(ranks, scene.span[1], np.reshape(corners, (-1, 2)))]
            chosen = tuple(scene.columns.objects[inside.drop_duplicates("line")["object"]].tolist())
        if len(chosen) > LISTED_LINES:
            return Selection("ranks", (*arguments[:4], *scene.span, grouped, *corners))
        return Selection("groups" if grouped else "objects", chosen) if chosen else None

    key = ("bump chart", arguments, scene.selection_key, settings.focus, tuple(milestones))
    frame.draw(
        snapshot.remember(key, lambda: to_json(_figure(scene, ranks, metric))),
        on_event,
        "Groups of similar objects" if grouped else "Objects",
        f"by their {'lowest' if lowest else 'highest'} {label(metric).lower()}",
        "so far." if cumulative else "in each iteration.",
        metrics.reward_notice(snapshot) if metric == "log_reward" else "",
        "Dots: sampled.",
        "Stars: discoveries. Crosses: collapses." if milestones else "",
        "Changes are pooled; narrow the range to see each." if len(ranks) > DRAWN_RANKS else "",
    )


def _suitable_top(scene: Scene) -> int:
    """Where the best keep changing, many lines are a tangle; and pictures need room."""
    quarter, enlarged = 20, 30
    if sparsity.objects_are_sparse(scene.snapshot):
        texts = scene.columns.object_texts([0])
        quarter, enlarged = (6, 10) if _pictures(scene, texts) else (10, 20)
    return enlarged if scene.settings.focus else quarter


def _pictures(scene: Scene, texts: list[str]) -> dict[str, dict[str, str]]:
    """None at all, unless each says more than a line of text."""
    drawn = {text: scene.snapshot.environment.render(text) for text in texts}
    if all(picture.is_svg or "\n" in picture.content.strip() for picture in drawn.values()):
        return dict(zip(drawn, side_by_side(list(drawn.values()), 12, 26), strict=True))
    return {}


def _table(ranks: pd.DataFrame, metric: str) -> pd.DataFrame:
    name = f"metrics.{metric}" if metric == "rank" else metric
    return ranks.drop(columns=["object", "line"]).rename(columns={"value": name})


def _figure(scene: Scene, ranks: pd.DataFrame, metric: str) -> go.Figure:
    settings, snapshot = scene.settings, scene.snapshot
    if ranks.empty:
        reason = metrics.missing(snapshot, metric) or f"No sample in this range has a {metric}."
        return notice(EMPTY_RANGE if scene.samples.empty else reason)
    objects = scene.samples["object"]
    lines = similar_objects(snapshot)[objects] if settings.grouped else objects
    samples = scene.samples[["iteration"]].assign(line=lines)
    if scene.selected is not None and settings.selection:
        samples["selected"] = np.isin(scene.samples["sample"], scene.selected, kind="table")
    ranks = ranks.assign(key=scene.columns.objects[ranks["object"]])
    final = ranks["state"][ranks["iteration"] == ranks["iteration"].max()].tolist()
    enlarged = bool(settings.focus)
    pictures = (
        _pictures(scene, final) if len(final) <= PICTURED_RANKS // (1 if enlarged else 2) else {}
    )
    figure = bump_chart(
        ranks, samples, scene.span, settings.cumulative, scene.milestones, pictures, enlarged
    )
    return figure.update_layout(uirevision=f"{snapshot.info.graph} {scene.span[0]}")


def show_finding(found: Dated[Diagnosis], finding: Finding) -> None:
    """Show its samples in the four views. The range stays, and with it the diagnosis."""
    if len(finding.samples):
        selection = Selection.of_finding(finding, found.value.findings, found.span)
        focus = widgets.current().focus if widgets.current().page == "Explore" else ""
        widgets.update(page="Explore", focus=focus, selection=selection)
    else:
        colour = "reward_coverage" if finding.kind == "uncovered" else "coverage"
        widgets.update(
            page="Explore", focus="projection", selection=None, colour=colour, scatter=False
        )
