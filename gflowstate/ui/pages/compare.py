"""The Compare page: health curves of several runs, and the differences within a pair."""

import pandas as pd
import streamlit as st

from gflowstate.analysis.columns import Span
from gflowstate.database.catalogue import list_runs
from gflowstate.errors import InputError
from gflowstate.plots.curves import health_curves
from gflowstate.plots.hexagon_map import difference_map
from gflowstate.plots.plane import Plane
from gflowstate.plots.traces import notice
from gflowstate.queries.compare import Comparison, compare
from gflowstate.run import Run
from gflowstate.ui import components, metrics, widgets
from gflowstate.ui.scene import Scene, pinned

SHOWN_OBJECTS = 500


def show(scene: Scene) -> None:
    settings = scene.settings
    runs = [
        run.name for run in list_runs(scene.database) if run.readable and run.name != settings.run
    ]
    if not runs:
        widgets.say("Import a second run to compare this one with.")
        return
    chosen = [name for name in settings.others if name in runs]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.bound(
            st.multiselect,
            "others",
            chosen,
            lambda new: widgets.update(others=tuple(new)),
            label="Compare with",
            options=runs,
            max_selections=5,
        )
        widgets.setting(
            st.slider,
            "final",
            "For a pair, use the last part of each run",
            format="%d%%",
            width=420,
        )
    shown = [scene.run, *map(pinned, chosen)]
    tables = {run.info.name: _health(run) for run in shown}
    components.mount("plot", "overlay", health_curves(tables, 5))
    if len(chosen) != 1:
        widgets.say("Choose exactly one other run to see where the two differ.")
        return
    a, b = shown
    pair = compare(a, b, _final(a, settings.final), _final(b, settings.final))
    key = (b.info, settings.final)
    widgets.say(
        f"A is {a.info.name}, iterations {pair.span_a[0]:,} to {pair.span_a[1]:,}. "
        f"B is {b.info.name}, iterations {pair.span_b[0]:,} to {pair.span_b[1]:,}.",
        "text",
    )
    left, middle, right = (
        column.container(border=True) for column in st.columns([30, 32, 38], gap="xsmall")
    )
    with left:
        widgets.say("Difference in sample share", "title")
        components.mount(
            "plot",
            "difference",
            pair.a.remember(("difference", key), lambda: _difference(pair)),
            size="short",
        )
    for cell, name, title, table in (
        (
            middle,
            "objects",
            "Objects that only one run ever sampled",
            pair.a.remember(("exclusive", b.info), lambda: compare(a, b).exclusive_objects()),
        ),
        (
            right,
            "transitions",
            "Transitions whose probabilities differ most",
            pair.a.remember(("differing", key), pair.transitions),
        ),
    ):
        with cell:
            with st.container(horizontal=True, vertical_alignment="center"):
                widgets.say(f"{title} ({len(table):,})", "title")
                widgets.download_csv(name, table.copy)
            st.dataframe(
                table[:SHOWN_OBJECTS].drop(
                    columns=["log_reward", "count_a", "count_b"], errors="ignore"
                ),
                hide_index=True,
                height=310,
            )


def _health(run: Run) -> pd.DataFrame:
    snapshot = run.snapshot()
    return metrics.drawable(snapshot, snapshot.remember("health", run.health))


def _final(run: Run, percent: int) -> Span:
    first, last = run.snapshot().columns.span()
    return last - (last - first) * percent // 100, last


def _difference(pair: Comparison) -> str:
    try:
        figure = difference_map(pair.bins(), Plane(pair.grid(), pair.points()[0]))
    except InputError as error:
        figure = notice(str(error))
    return components.to_json(figure)
