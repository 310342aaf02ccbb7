"""The Objects page: the best objects, two of their metrics, and what they are made of."""

import streamlit as st

from gflowstate.ui import components, widgets
from gflowstate.ui.scene import Scene
from gflowstate.ui.views import gallery, shares, trade_off
from gflowstate.ui.views.frame import EMPTY_RANGE


def show(scene: Scene) -> None:
    st.html(components.BROWSER / "objects.css")
    if scene.samples.empty:
        widgets.say(EMPTY_RANGE)
        return
    left, right = st.columns([61, 39], gap="xsmall")
    with left, st.container(gap="xsmall"):
        best = gallery.show(scene)
        trade_off.show(scene, best)
    # Last, since finding the parts is slow and would take the processor from the gallery.
    with right:
        shares.show(scene)
