"""The four linked views on one screen."""

import streamlit as st

from gflowstate.ui.panels import dag, heatmap, projection, ranking
from gflowstate.ui.scene import Scene

PANELS = {
    "ranking": ranking.show,
    "projection": projection.show,
    "dag": dag.show,
    "heatmap": heatmap.show,
}


def show(scene: Scene) -> None:
    if scene.view.focus:
        PANELS[scene.view.focus](scene)
        return
    cells = [cell for _ in range(2) for cell in st.columns([56, 44], gap="xsmall")]
    for cell, panel in zip(cells, PANELS.values(), strict=True):
        with cell:
            panel(scene)
