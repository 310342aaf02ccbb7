"""The table of the selected samples."""

import streamlit as st

from gflowstate.ui import widgets
from gflowstate.ui.scene import Scene

SHOWN_ROWS = 5_000


def set_open(is_open: bool) -> None:
    """Kept in the session, so that the table outlasts a live run's reruns."""
    st.session_state["samples open"] = is_open


def show(scene: Scene) -> None:
    if st.session_state.get("samples open"):
        _table(scene)


@st.dialog("Selected samples", width="large", on_dismiss=lambda: set_open(False))
def _table(scene: Scene) -> None:
    samples = scene.run.samples(scene.span)
    selected = samples[samples["sample"].isin([] if scene.selected is None else scene.selected)]
    st.dataframe(selected[:SHOWN_ROWS], hide_index=True, height=520)
    if len(selected) > SHOWN_ROWS:
        widgets.say(
            f"Showing the first {SHOWN_ROWS:,} of {len(selected):,}. The CSV file has them all."
        )
    widgets.download_csv("samples", lambda: selected)
