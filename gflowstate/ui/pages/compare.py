"""The Compare page: a table of runs, the curves of their groups, and what tells two apart."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from gflowstate.analysis.figures import FIGURES, MOST_TOP, Definitions
from gflowstate.database.catalogue import list_runs
from gflowstate.database.schema import GRAPH_FORMAT
from gflowstate.errors import InputError
from gflowstate.experiment import Contrast, Experiment
from gflowstate.plots import tables
from gflowstate.plots.bands import AXES, group_curves
from gflowstate.plots.colours import CATEGORIES
from gflowstate.plots.hexagon_map import difference_map
from gflowstate.plots.labels import counted
from gflowstate.plots.plane import Plane
from gflowstate.plots.traces import notice
from gflowstate.queries.compare import Comparison, compare, compare_ends
from gflowstate.ui import components, widgets
from gflowstate.ui.scene import Scene, pinned

SHOWN_ROWS = 500
TABLE_ROWS = 8
ROW_PIXELS = 28
WIDEST_COLUMN = 300
DRAWN_GROUPS = len(CATEGORIES)


def show(scene: Scene) -> None:
    runs = [run for run in list_runs(scene.database) if run.readable]
    runs = [run for run in runs if run.format <= GRAPH_FORMAT]
    every = Experiment.stored(scene.database, runs)
    bar = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    waiting = st.empty()

    def progress(stage: str, done: float) -> None:
        waiting.progress(done, f"{stage}. This is done once for each version of a run.")

    every.progress = progress
    with bar:
        listed = _listed(every, scene.settings.run)
        others = _others(scene, every)
        by_group = _kept(st.toggle, "by group", False, label="By group")
        against = _kept(
            st.segmented_control,
            "against",
            "iteration",
            label="Curves against",
            options=list(AXES),
            format_func=AXES.get,
            required=True,
            label_visibility="collapsed",
        )
        chosen = _definitions(listed.metrics())
    summary = listed.summary(**chosen)
    table = tables.by_group(summary) if by_group else tables.overview(summary)
    with bar:
        widgets.download_csv("runs", table.copy)
        widgets.download("LaTeX", "runs.tex", partial(tables.latex, table), "text/x-tex")
    _table(table, summary)
    drawn, left_out = _drawn(every, listed, scene.settings.run, others)
    found = None
    if len(drawn.by_environment()) > 1:
        widgets.say("These runs are of different environments, so only their curves are shown.")
    elif len(drawn.groups) == 2:
        key = ("contrast", Definitions(**chosen))
        found = _remembered(scene, drawn, key, lambda: drawn.contrast(**chosen))
        widgets.say(str(found), "text")
    figure = _remembered(
        scene,
        drawn,
        ("curves", against, Definitions(**chosen)),
        lambda: components.to_json(group_curves(drawn.run_curves(**chosen), (), against, 5)),
    )
    components.mount("plot", "overlay", figure)
    widgets.say(
        "A line is a group's mean, and its band runs from the lowest run to the highest. All windows "
        f"hold equally many samples. {left_out} {tables.described(Definitions(**chosen))}"
    )
    if found:
        _contrast(found)
        named = [scene.settings.run, *others]
        _pair(
            scene,
            *(min(runs, key=lambda name: name not in named) for runs in drawn.groups.values()),
        )
    elif len(every) > 1:
        widgets.say(
            "Choose one run under Compare with, to see how its group differs from this run's."
        )
    else:
        widgets.say("Import a second run to compare this one with.")
    waiting.empty()


def _kept(widget: Callable[..., Any], name: str, default: Any, **options: Any) -> Any:
    """A widget whose value lasts while the user is on other pages."""
    kept = st.session_state.setdefault("compare", {})
    value = kept.get(name, default)
    widgets.bound(widget, f"compare {name}", value, partial(kept.__setitem__, name), **options)
    return value


def _listed(every: Experiment, run: str) -> Experiment:
    """The current run's group comes first."""
    hint = "Filter runs, as in lr* base"
    box = {
        "label": "Filter runs",
        "placeholder": hint,
        "label_visibility": "collapsed",
        "width": 230,
    }
    patterns = _kept(st.text_input, "patterns", "", **box).split() or [""]
    names = [n for n in every.members if any(p in n or fnmatchcase(n, p) for p in patterns)]
    if not names:
        widgets.say("No run matches, so all are listed.", width="content")
    own = every.group_of.get(run)
    return every.among(sorted(names or every.members, key=lambda n: every.group_of[n] != own))


def _others(scene: Scene, every: Experiment) -> list[str]:
    options = [name for name in every.members if name != scene.settings.run]
    others = [name for name in scene.settings.others if name in options][: DRAWN_GROUPS - 1]
    widgets.bound(
        st.multiselect,
        "others",
        others,
        lambda new: widgets.update(others=tuple(new)),
        label="Compare with",
        placeholder="Compare with",
        label_visibility="collapsed",
        options=options,
        max_selections=DRAWN_GROUPS - 1,
    )
    return others


def _definitions(metrics: list[str]) -> dict[str, Any]:
    def number(name: str, label: str, default: float = 0.0, **options: Any) -> Any:
        return _kept(st.number_input, name, default, label=label, **options)

    with st.popover("Definitions"):
        k = number("k", "k, for the top figures", 10, min_value=1, max_value=MOST_TOP)
        positive: dict[str, Any] = {"min_value": 0.0, "format": "%g"}
        threshold = number("threshold", "Least reward of a mode (0: automatic)", **positive)
        distance = number(
            "distance", "Least distance between modes", disabled=not threshold, **positive
        )
        options = [f"{sign}{name}" for sign in ("", "-") for name in ["reward", *metrics]]
        objectives = _kept(
            st.multiselect,
            "objectives",
            [],
            label="Objectives, for the hypervolume",
            help="A minus sign means that less is better.",
            options=list(
                dict.fromkeys([*options, *st.session_state["compare"].get("objectives", [])])
            ),
        )
        reference = [
            number(f"worst {name}", f"Worst value of objective {place}", format="%g")
            for place, name in enumerate(objectives, 1)
        ]
    chosen = {"k": k}
    if threshold:
        chosen |= {"threshold": threshold, "distance": distance}
    if len(objectives) > 1:
        chosen |= {"objectives": objectives, "reference": reference}
    return chosen


def _table(table: pd.DataFrame, summary: pd.DataFrame) -> None:
    def column(name: str) -> Any:
        if pd.api.types.is_float_dtype(table[name]):
            digits = "%.4g" if name in FIGURES else "%.12g"
            return st.column_config.NumberColumn(tables.heading(name), format=digits)
        # The table's own guess cuts a text that few rows have.
        heading, longest = tables.heading(name), max(map(len, map(str, table[name])), default=0)
        width = min(WIDEST_COLUMN, 20 + 7 * longest) if longest > len(heading) + 4 else None
        return st.column_config.Column(heading, width=width, pinned=name == table.columns[0])

    _frame(table, TABLE_ROWS, column_config={name: column(name) for name in table.columns})
    if reasons := tables.reasons(summary):
        with st.expander("Why some figures are undefined", type="compact"):
            for line in reasons:
                widgets.say(line)


def _frame(table: pd.DataFrame, rows: int, **options: Any) -> None:
    height = ROW_PIXELS * min(rows, max(1, len(table))) + 34
    st.dataframe(
        table,
        hide_index=True,
        height=height,
        row_height=ROW_PIXELS,
        placeholder=tables.UNDEFINED,
        **options,
    )


def _drawn(
    every: Experiment, listed: Experiment, run: str, others: list[str]
) -> tuple[Experiment, str]:
    """The groups of the chosen runs, or else those listed for one environment; and a note."""
    if others:
        names = [run, *others]
        groups = list(dict.fromkeys(every.group_of[name] for name in names))
        return every.among(names).apart() if len(groups) == 1 else every.only(*groups), ""
    first = run if run in listed.members else next(iter(listed.members))
    alike = next(part for part in listed.by_environment().values() if first in part.members)
    groups = list(dict.fromkeys([alike.group_of[first], *alike.groups]))[:DRAWN_GROUPS]
    note = ""
    if left_out := len(listed.groups) - len(groups):
        note = f"Not drawn: {counted(left_out, 'group')}. Filter the runs, or choose under Compare with."
    return alike.only(*groups), note


def _remembered(scene: Scene, runs: Experiment, key: Any, compute: Callable[[], Any]) -> Any:
    versions = tuple((m.info.graph, m.info.version) for m in runs.members.values())
    return scene.snapshot.remember((key, versions, tuple(runs.group_of.values())), compute)


def _contrast(found: Contrast) -> None:
    widgets.say(
        f"A is {found.a}, and B is {found.b}. Figures that accumulate are taken after "
        f"{found.samples:,} samples of each run, and the others at its end.",
        "text",
    )
    for cell, name, title, table in zip(
        _cells(),
        ("figures", "actions", "parts"),
        ("Figures", "Actions: uses per trajectory", "Parts: share of samples"),
        (found.figures, found.actions, found.parts),
        strict=True,
    ):
        with cell:
            _titled(name, title, table, tables.sides(table[:SHOWN_ROWS]))


def _pair(scene: Scene, first: str, second: str) -> None:
    a, b = pinned(first), pinned(second)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        note = st.container()
        share = widgets.setting(
            st.slider, "final", "The last part of the shorter run", format="%d%%", width=300
        )
    pair, key = compare_ends(a, b, share), (b.info, share)
    with note:
        widgets.say(
            f"One run of each, by its last {pair.samples:,} samples. "
            f"A is {first}, iterations {pair.span_a[0]:,} to {pair.span_a[1]:,}. "
            f"B is {second}, iterations {pair.span_b[0]:,} to {pair.span_b[1]:,}.",
            "text",
        )
    left, middle, right = _cells()
    with left:
        widgets.say("Difference in sample share", "title")
        difference = pair.a.remember(("difference", key), lambda: _difference(pair))
        components.mount("plot", "difference", difference, size="short")
    with middle:
        table = pair.a.remember(("exclusive", b.info), lambda: compare(a, b).exclusive_objects())
        shown = table[:SHOWN_ROWS].drop(columns=["log_reward", "side"])
        _titled("objects", "Objects that only one run ever sampled", table, shown)
    with right:
        table = pair.a.remember(("differing", key), pair.transitions)
        shown = table.fillna({"target": "(stop)"}).drop(
            columns=["count_a", "count_b", "difference"]
        )
        shown = shown.rename(columns={"probability_a": "A", "probability_b": "B"})
        _titled("transitions", "Probabilities that differ most", table, shown)


def _cells() -> list[Any]:
    return [column.container(border=True) for column in st.columns(3, gap="xsmall")]


def _titled(name: str, title: str, table: pd.DataFrame, shown: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.say(title, "title")
        widgets.download_csv(name, table.copy)
    if table.empty:
        widgets.say("There are none to compare.")
        return
    _frame(shown, 9)
    if len(shown) < len(table):
        widgets.say(f"The first {len(shown):,} of {len(table):,} rows. The CSV has all.")


def _difference(pair: Comparison) -> str:
    try:
        figure = difference_map(pair.bins(), Plane(pair.grid(), pair.points()[0], pair.axes()))
    except InputError as error:
        figure = notice(str(error))
    return components.to_json(figure)
