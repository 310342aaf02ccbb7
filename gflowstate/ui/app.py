"""What surrounds every page: the run, the range, the selection, and which page is shown."""

import streamlit as st

from gflowstate.database.catalogue import RunInfo, list_runs
from gflowstate.database.connection import Database, connect
from gflowstate.errors import GFlowStateError
from gflowstate.plots.labels import counted
from gflowstate.ui import components, widgets
from gflowstate.ui.pages import compare, console, explore, health
from gflowstate.ui.scene import Scene, stamp
from gflowstate.ui.selection import Selection
from gflowstate.ui.views import samples
from gflowstate.ui.widgets import current, update

PAGES = {
    "Explore": explore.show,
    "Health": health.show,
    "Compare": compare.show,
    "Console": console.show,
}
OF_ONE_RUN = ("first", "last", "selection", "expansion", "precision", "group", "offset")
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
    seen = "unreachable"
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
        widgets.say(str(error), "problem")
    with news:
        components.mount("news", "updates", {"stamp": seen}, lambda event: update())


def _page(database: Database, runs: dict[str, RunInfo]) -> None:
    settings = current()
    bar = st.container(key="bar", horizontal=True, vertical_alignment="center", gap="xsmall")
    with bar:
        widgets.say("GFlowState", "brand", width="content")
        widgets.setting(
            st.segmented_control,
            "page",
            "Page",
            options=list(PAGES),
            required=True,
            label_visibility="collapsed",
        )
        widgets.choice(
            "run", "Run", list(dict.fromkeys([*runs, settings.run])), str, 170, OF_ONE_RUN
        )
    notices = st.container(key="notices")
    if settings.run not in runs:
        widgets.say(
            f"There is no run named {settings.run!r}; it may have been deleted. Choose another.",
            "problem",
        )
        return
    scene = Scene(database, settings)
    _tie(scene)
    with bar:
        if settings.page != "Compare":
            _range(scene)
            _selection(scene)
    PAGES[settings.page](scene)
    with notices:
        for problem in dict.fromkeys(
            [*scene.snapshot.environment.errors.values(), *scene.problems]
        ):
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

    def move(start: int, end: int) -> None:
        # An end that is left open follows a live run as it grows.
        start, end = sorted((start, end))
        update(first=start if start > low else None, last=end if end < high else None, offset=0)

    widgets.say("Iterations", "label", width="content")
    box = {"min_value": low, "max_value": high, "label_visibility": "collapsed", "width": 66}
    widgets.bound(
        st.number_input, "first", first, lambda new: move(new, last), label="First iteration", **box
    )
    if low < high:
        span = (first, max(first, last))
        widgets.bound(
            st.slider,
            "range",
            span,
            lambda new: move(*new),
            label="Iterations",
            **box | {"width": "stretch"},
        )
    widgets.bound(
        st.number_input, "last", last, lambda new: move(first, new), label="Last iteration", **box
    )


def _selection(scene: Scene) -> None:
    selection = scene.settings.selection
    widgets.bound(
        st.text_input,
        "search",
        selection.items[0] if selection and selection.kind == "search" else "",
        lambda text: update(selection=Selection("search", (text,)) if text else None),
        label="Search for a state",
        placeholder="Search for a state",
        label_visibility="collapsed",
        width=135,
    )
    count = "Nothing" if scene.selected is None else counted(len(scene.selected), "sample")
    if st.button(f"{count} selected", key="selected", disabled=selection is None, width=180):
        samples.show(scene)
    st.button(
        "Clear", key="clear", disabled=selection is None, on_click=lambda: update(selection=None)
    )
