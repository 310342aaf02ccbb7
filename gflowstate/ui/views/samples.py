"""The table of the selected samples."""

import streamlit as st

from gflowstate.ui import widgets
from gflowstate.ui.scene import Scene

SHOWN_ROWS = 5_000


@st.dialog("Selected samples", width="large")
def show(scene: Scene) -> None:
    samples = scene.run.samples(scene.span)
    selected = samples[samples["sample"].isin([] if scene.selected is None else scene.selected)]
    st.dataframe(selected[:SHOWN_ROWS], hide_index=True, height=520)
    if len(selected) > SHOWN_ROWS:
        widgets.say(
            f"Showing the first {SHOWN_ROWS:,} of {len(selected):,}. The CSV file has them all."
        )
    widgets.download_csv("samples", lambda: selected)
