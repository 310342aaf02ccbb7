"""What surrounds every page: the run, the range, the selection, and which page is shown."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from gflowstate.database.catalogue import RunInfo, list_runs
from gflowstate.database.connection import Database, connect
from gflowstate.errors import GFlowStateError
from gflowstate.plots.labels import counted
from gflowstate.ui import components, widgets
from gflowstate.ui.pages import compare, console, explore, health, objects
from gflowstate.ui.scene import FILTERED_PAGES, Scene, stamp
from gflowstate.ui.selection import Selection
from gflowstate.ui.views import condition, samples
from gflowstate.ui.widgets import current, update

PAGES = {
    "Explore": explore.show,
    "Objects": objects.show,
    "Health": health.show,
    "Compare": compare.show,
    "Console": console.show,
}
OF_ONE_RUN = (
    *("first", "last", "selection", "condition", "expansion", "precision", "group", "offset"),
    *("rows_of", "least", "best_by", "bounds", "trade_off", "shares_of"),
)
REPLACED = (
    "This run has been replaced, so the selection or the expanded states that belonged to the "
    "earlier one were dropped."
)
WELCOME = """\
### There are no runs yet

Train and import a small example:
```
gflowstate demo --no-ui
```
Or import a log of your own, written with `gflowstate.Logger`:
```
gflowstate import runs/my-run
```
This page shows the run as soon as it is there.
"""


def main() -> None:
    st.set_page_config("GFlowState", layout="wide")
    st.html(components.BROWSER / "app.css")
    widgets.restore()
    news = st.container(key="news")
    try:
        database = connect()
        listed = list_runs(database)
        runs = {run.name: run for run in listed if run.readable}
        if not current().run and runs:
            update(run=next(iter(runs)))
        widgets.publish()
        seen = stamp(listed, current())
        if not runs:
            st.markdown(WELCOME)
        else:
            _page(database, runs)
    except GFlowStateError as error:
        seen = "failed"  # no stamp equals it, so the page is tried again once the database answers
        widgets.say(str(error), "problem")
    with news:
        components.mount("news", "updates", {"stamp": seen}, lambda event: update())


def _page(database: Database, runs: dict[str, RunInfo]) -> None:
    settings = current()
    bar = st.container(key="bar", horizontal=True, vertical_alignment="center", gap="xsmall")
    with bar:
        widgets.say("GFlowState", "brand", width="content")
        tabs: dict[str, Any] = {
            "options": list(PAGES),
            "required": True,
            "label_visibility": "collapsed",
        }
        widgets.setting(st.segmented_control, "page", "Page", **tabs)
        names = list(dict.fromkeys([*runs, settings.run]))
        widgets.choice("run", "Run", names, str, 150, OF_ONE_RUN)
    notices = st.container(key="notices")
    if settings.run not in runs:
        problem = f"There is no run named {settings.run!r}; it may have been deleted."
        widgets.say(f"{problem} Choose another.", "problem")
        return
    scene = Scene(database, settings)
    _tie(scene)
    with bar:
        if settings.page != "Compare":
            _range(scene)
            if settings.page in FILTERED_PAGES:
                condition.show(scene)
            _selection(scene)
    PAGES[settings.page](scene)
    with notices:
        errors = scene.snapshot.environment.errors.values()
        for problem in dict.fromkeys([*errors, *scene.problems]):
            widgets.say(problem, "problem")


def _tie(scene: Scene) -> None:
    """Take over the scene's graph, and say what that dropped until the user does something else."""
    old, new = current(), scene.settings
    if (old.selection, old.expansion) != (new.selection, new.expansion):
        st.session_state["untied"] = new
    if old != new:
        update(**vars(new))
        widgets.publish()
    if st.session_state.get("untied") == new:
        scene.problems.append(REPLACED)
    else:
        st.session_state.pop("untied", None)


def _range(scene: Scene) -> None:
    low, high = scene.columns.span()
    first, last = (min(max(end, low), high) for end in scene.span)

    def move(start: int | None, end: int | None) -> None:
        # An end that is left open follows a live run as it grows.
        start, end = sorted((low if start is None else start, high if end is None else end))
        start, end = min(start, high), max(end, low)
        update(first=start if start > low else None, last=end if end < high else None, offset=0)

    def box(name: str, value: int, limit: int, on_change: Callable[[int | None], None]) -> None:
        # With limits or a value that grow with a live run, it would lose what is being typed.
        widgets.bound(
            st.number_input,
            name,
            None if getattr(scene.settings, name) is None else value,
            on_change,
            label=f"{name.capitalize()} iteration",
            label_visibility="collapsed",
            placeholder=str(limit),
            step=1,
            width=max(58, 22 + 8 * len(str(high))),
        )

    widgets.say("Iterations", "label", width="content")
    box("first", first, low, lambda new: move(new, current().last))
    if low < high:
        widgets.bound(
            st.slider,
            "range",
            (first, max(first, last)),
            lambda new: move(*new),
            label="Iterations",
            label_visibility="collapsed",
            min_value=low,
            max_value=high,
        )
    box("last", last, high, lambda new: move(current().first, new))
    st.button(
        "All",
        key="whole",
        help="Return to the whole range",
        disabled=scene.settings.first is None and scene.settings.last is None,
        on_click=lambda: move(None, None),
    )


def _selection(scene: Scene) -> None:
    selection = scene.settings.selection
    widgets.bound(
        st.text_input,
        "search",
        selection.items[0] if selection and selection.kind == "search" else "",
        lambda text: update(selection=Selection("search", (text,)) if text.strip() else None),
        label="Search for a state",
        placeholder="Search for a state",
        label_visibility="collapsed",
        width=125,
    )
    count = "Nothing" if scene.selected is None else counted(len(scene.selected), "sample")
    st.button(
        f"{count} selected",
        key="selected",
        disabled=scene.selected is None,
        on_click=lambda: samples.set_open(True),
    )
    if scene.selection_name:
        widgets.say(scene.selection_name, "which", width=125)
    st.button(
        "Clear", key="clear", disabled=selection is None, on_click=lambda: update(selection=None)
    )
    samples.show(scene)
