"""The Compare page: health curves of several runs, and the differences within a pair."""

import streamlit as st

from gflowstate.database.catalogue import list_runs
from gflowstate.errors import InputError
from gflowstate.queries.compare import Comparison, compare
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.run import Run
from gflowstate.ui import components, widgets
from gflowstate.ui.colours import Scale, number
from gflowstate.ui.figures import common, health, projection
from gflowstate.ui.scene import Scene, snapshot_of

SHOWN_OBJECTS = 500


def show(scene: Scene) -> None:
    database, view = scene.snapshot.database, scene.view
    runs = {run.name: run for run in list_runs(database) if run.readable and run.name != view.run}
    if not runs:
        widgets.say("Import a second run to compare this one with.")
        return
    chosen = [name for name in view.others if name in runs]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.bound(
            st.multiselect,
            "others",
            chosen,
            lambda new: widgets.update(others=tuple(new)),
            label="Compare with",
            options=list(runs),
            max_selections=5,
        )
        widgets.setting(
            st.slider,
            "final",
            "For a pair, use the last part of each run",
            format="%d%%",
            width=420,
        )
    snapshots = [
        scene.snapshot,
        *(snapshot_of(database, runs[name]) for name in chosen),
    ]
    tables = {s.info.name: s.remember("health", Run(s).health) for s in snapshots}
    components.mount("plot", "overlay", health.curves(tables, 5))
    if len(chosen) != 1:
        widgets.say("Choose exactly one other run to see where the two differ.")
        return
    a, b = snapshots
    pair = Comparison(a, b, _final(a, view.final), _final(b, view.final))
    key = (b.info, view.final)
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
            a.remember(("difference", key), lambda: _difference(pair)),
            size="short",
        )
    for cell, name, title, table in (
        (
            middle,
            "objects",
            "Objects that only one run ever sampled",
            a.remember(("exclusive", b.info), lambda: compare(Run(a), Run(b)).exclusive_objects()),
        ),
        (
            right,
            "transitions",
            "Transitions whose probabilities differ most",
            a.remember(("differing", key), pair.transitions),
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


def _final(snapshot: Snapshot, percent: int) -> Span:
    first, last = snapshot.span(None)
    return last - (last - first) * percent // 100, last


def _difference(pair: Comparison) -> common.Figure:
    try:
        bins, grid = pair.bins(), pair.grid()
    except InputError as error:
        return common.notice(str(error))
    scale = Scale.around_zero(bins["difference"], ("more in B", "more in A"))
    data = projection.hexagons(grid, bins["bin"].to_numpy(), bins["difference"].to_numpy(), scale)
    shares = [
        f"A {number(100 * a)}%, B {number(100 * b)}%"
        for a, b in zip(bins["share_a"], bins["share_b"], strict=True)
    ]
    data.append(
        common.markers(bins["x"].to_numpy(), bins["y"].to_numpy(), {"opacity": 0})
        | {"hoverinfo": "text", "text": shares}
    )
    layout = projection.layout(
        grid, pair.points()[0], scale, "Share in A less share in B", "compare"
    )
    return common.figure(data, layout | {"showlegend": False, "dragmode": "zoom"})
