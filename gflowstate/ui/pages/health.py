"""The Health page: curves and findings."""

from functools import partial

import streamlit as st

from gflowstate.plots.curves import health_curves
from gflowstate.ui import components, metrics, widgets
from gflowstate.ui.scene import Scene
from gflowstate.ui.views.frame import EMPTY_RANGE
from gflowstate.ui.views.ranking import show_finding


def show(scene: Scene) -> None:
    if scene.samples.empty:
        widgets.say(EMPTY_RANGE)
        return
    left, right = st.columns([30, 70])
    with left, st.container(border=True, key="findings"):
        widgets.say("Findings", "title")
        table = scene.cached(scene.run.diagnose, scene.span)
        findings = scene.run.diagnosis(scene.span).findings
        if all(finding.kind == "discovery" for finding in findings):
            widgets.say("No trouble was found in this range.")
        for index, finding in enumerate(
            sorted(findings, key=lambda finding: finding.kind == "discovery")
        ):
            good = finding.kind == "discovery"
            st.button(
                f"{finding.kind.replace('_', ' ').capitalize()}: iterations {finding.first:,} to {finding.last:,}",
                key=f"finding {index}",
                icon=":material/star:" if good else ":material/warning:",
                type="secondary" if good else "primary",
                on_click=partial(show_finding, scene, finding),
            )
            widgets.say(finding.message, "text")
        widgets.download_csv("findings", lambda: table)
    with right, st.container(border=True):
        curves = scene.cached(scene.run.health, scene.span)
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.say("Health", "title")
            widgets.download_csv("health", lambda: curves)
        figure = health_curves({scene.settings.run: curves}, 3, findings)
        components.mount("plot", "health", figure, size="tall")
        absent = [
            metrics.missing(scene.snapshot, name) for name in ("loss", "correlation", "coverage")
        ]
        widgets.say(
            " ".join(["Dotted lines mark discoveries (orange) and collapses (red).", *absent])
        )
