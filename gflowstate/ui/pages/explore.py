"""The four linked views on one screen."""

import streamlit as st

from gflowstate.ui.scene import Scene
from gflowstate.ui.views import dag, heatmap, projection, ranking

VIEWS = {
    "ranking": ranking.show,
    "projection": projection.show,
    "dag": dag.show,
    "heatmap": heatmap.show,
}


def show(scene: Scene) -> None:
    if scene.settings.focus:
        VIEWS[scene.settings.focus](scene)
        return
    cells = [cell for _ in range(2) for cell in st.columns([56, 44], gap="xsmall")]
    for cell, view in zip(cells, VIEWS.values(), strict=True):
        with cell:
            view(scene)
