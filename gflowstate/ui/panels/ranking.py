"""The Sample Ranking's controls and events."""

import streamlit as st

from gflowstate.analysis.diagnosis import Finding
from gflowstate.database.schema import state_key
from gflowstate.run import similar_objects
from gflowstate.ui import metrics, widgets
from gflowstate.ui.components import Event, to_json
from gflowstate.ui.figures import common, ranking
from gflowstate.ui.panels.frame import EMPTY_RANGE, Frame, keys
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.widgets import setting


def show(scene: Scene) -> None:
    view, snapshot = scene.view, scene.snapshot
    frame = Frame(scene, "ranking", "Sample Ranking")
    with frame.header:
        metric = widgets.choice(
            "rank_by", "Rank by", metrics.of_samples(snapshot), metrics.label, 150
        )
        widgets.choice(
            "rank_lowest",
            "Order of the ranking",
            (False, True),
            ("Highest", "Lowest").__getitem__,
            110,
        )
        widgets.choice(
            "cumulative", "Period", (True, False), ("Per iteration", "Cumulative").__getitem__, 135
        )
    arguments = (metric, view.top, view.rank_lowest, view.cumulative, scene.span, view.grouped)
    ranks = scene.cached(scene.run.ranking, *arguments)
    with frame.options():
        setting(st.number_input, "top", "Number of ranks")
        setting(
            st.toggle,
            "grouped",
            "Group similar objects",
            help="One line per peak of the reward, held by its best object.",
        )
        widgets.download_csv("ranking", lambda: ranks.drop(columns=["object", "line"]))
    milestones = scene.milestones

    def figure() -> str:
        if ranks.empty:
            reason = metrics.missing(snapshot, metric) or f"No sample in this range has a {metric}."
            return to_json(common.notice(EMPTY_RANGE if scene.samples.empty else reason))
        samples = scene.samples[["sample", "iteration", "object"]]
        samples = samples.assign(
            line=similar_objects(snapshot)[samples["object"]] if view.grouped else samples["object"]
        )
        return to_json(
            ranking.bump_chart(
                snapshot, ranks, samples, scene.selected, scene.span, view.cumulative, milestones
            )
        )

    def on_event(event: Event) -> None:
        for finding in milestones if event["type"] == "click" else ():
            if event["items"] == [ranking.token(finding)]:
                return show_finding(finding)
        chosen = keys(event, "object")
        return widgets.update(selection=Selection("objects", chosen) if chosen else None)

    frame.draw(
        "plot",
        snapshot.remember(
            ("bump chart", arguments, scene.selection_key, tuple(map(ranking.token, milestones))),
            figure,
        ),
        on_event,
        f"{'Groups of similar objects' if view.grouped else 'Objects'}",
        f"by their {'lowest' if view.rank_lowest else 'highest'}",
        f"{metrics.label(metric).lower()} {'so far' if view.cumulative else 'in each iteration'}.",
        "Dots: sampled. Stars: discoveries. Crosses: collapses.",
        "Changes are pooled; narrow the range to see each." * (len(ranks) > ranking.DRAWN_RANKS),
    )


def show_finding(finding: Finding) -> None:
    """Set the range and selection of the four views to what the finding is about."""
    selection = Selection("objects", tuple(map(state_key, finding.states)))
    # What is uncovered has no samples to select, and shows in the projection instead.
    lacking = finding.kind == "uncovered"
    widgets.update(
        page="Explore",
        focus="",
        first=finding.first,
        last=finding.last,
        sheet=1,
        selection=selection if finding.states and not lacking else None,
    )
    if lacking:
        widgets.update(colour="reward_coverage", scatter=False)
