"""The Health page: the verdict, the findings with their evidence, and the curves."""

import re

import pandas as pd
import streamlit as st

from gflowstate.analysis.diagnosis import Diagnosis, Finding, finding_table
from gflowstate.analysis.diagnosis.finding import Exhibit
from gflowstate.plots.curves import DRAWN_METRICS, custom_metrics, health_curves
from gflowstate.plots.exhibits import exhibit_chart
from gflowstate.plots.labels import counted
from gflowstate.ui import components, metrics, widgets
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import finding_names
from gflowstate.ui.trailing import Dated
from gflowstate.ui.views.frame import EMPTY_RANGE
from gflowstate.ui.views.ranking import show_finding

VERDICTS = {
    "converged": "Converged on what it has seen",
    "unconverged": "Not converged",
    "unknown": "Convergence is unknown",
}
OFF_POLICY = (
    "The samples are off-policy, so ess, the ELBO, the estimate of log Z and the comparisons of "
    "counts with the target do not hold. Those curves are faded. The counts of objects describe "
    "the samples, and not the policy."
)
GLOSSARY = (
    "d is log P_F − log P_B − log R, which a perfect sampler keeps the same for every sample."
)
DRAWN_DISCOVERIES = 6


def show(scene: Scene) -> None:
    if scene.samples.empty:
        widgets.say(EMPTY_RANGE)
        return
    iterations = (scene.settings.first, scene.settings.last)
    found = scene.trailing(scene.run.diagnosis, iterations, "Diagnosing", wait=2.0)
    # Two fixed places, so that a new finding does not make the browser build the curves anew.
    with st.container(key="findings", gap="xsmall"):
        if found:
            _findings(found)
        else:
            widgets.say("The diagnosis is not ready yet.")
    with st.container(key="curves", border=True, gap="xxsmall"):
        if curves := scene.trailing(scene.run.health, iterations, "Computing curves", wait=2.0):
            _curves(scene, curves.value, found.value if found else None)
        else:
            widgets.say("The curves are not ready yet.")


def _findings(found: Dated[Diagnosis]) -> None:
    diagnosis = found.value
    with st.container(key="verdict", gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.say(VERDICTS[diagnosis.verdict], f"verdict gf-{diagnosis.verdict}")
            scope = f"{counted(found.samples, 'sample')}, {_period(*found.span)}"
            widgets.say(scope, width="content")
            widgets.download_csv("findings", lambda: finding_table(diagnosis.findings))
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.say(diagnosis.reason, "text")
            if any(re.search(r"\bd\b", one.message) for one in diagnosis.findings):
                widgets.say(GLOSSARY, width="content")
    named = {f"{kind}-{n}": one for (kind, n), one in finding_names(diagnosis.findings).items()}
    discoveries = {name: one for name, one in named.items() if one.kind == "discovery"}
    for name, finding in named.items():
        if name not in discoveries:
            _card(found, name, finding)
    if discoveries:
        _discoveries(found, discoveries)


def _card(found: Dated[Diagnosis], name: str, finding: Finding) -> None:
    with st.container(key=f"{finding.severity}-{name}", border=True):
        words, picture = st.columns([55, 45])
        with words, st.container(gap="xsmall"):
            kind = finding.kind.replace("_", " ")
            widgets.say(f"{finding.severity.capitalize()}: {kind}", "title")
            widgets.say(finding.message, "text")
            with st.container(horizontal=True, vertical_alignment="center"):
                _link(found, name, finding)
                widgets.say(_period(finding.first, finding.last).capitalize())
        if finding.exhibit:
            with picture:
                figure = exhibit_chart(finding.exhibit, finding.first)
                components.mount("plot", f"exhibit-{name}", figure, size="exhibit")


def _discoveries(found: Dated[Diagnosis], named: dict[str, Finding]) -> None:
    with st.container(key="note-discoveries", border=True):
        words, picture = st.columns([55, 45])
        highest = sorted(named.values(), key=lambda one: -one.value)[:DRAWN_DISCOVERIES]
        with words, st.container(gap="xxsmall"):
            widgets.say(f"Discoveries ({len(named)})", "title")
            with st.container(key="discoveries", gap="xxsmall"):
                for name, finding in named.items():
                    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                        widgets.say(finding.message, "brief")
                        _link(found, name, finding)
        exhibits = [one.exhibit for one in named.values() if one in highest and one.exhibit]
        if exhibits and len(exhibits[0].table) > 1:
            shares = [exhibits[0].table.iloc[:, 0], *(one.table.iloc[:, 1] for one in exhibits)]
            title = exhibits[0].title if len(named) == len(highest) else "Share of the highest"
            with picture:
                figure = exhibit_chart(Exhibit("lines", pd.concat(shares, axis=1), title))
                components.mount("plot", "exhibit-discoveries", figure, size="exhibit")


def _link(found: Dated[Diagnosis], name: str, finding: Finding) -> None:
    size = len(finding.samples)
    st.button(
        f"Show {counted(size, 'sample')}" if size else "Show the coverage",
        key=f"link-{name}",
        type="tertiary" if finding.kind == "discovery" else "secondary",
        on_click=show_finding,
        args=(found, finding),
    )


def _period(first: int, last: int) -> str:
    return f"iteration {first:,}" if first == last else f"iterations {first:,} to {last:,}"


def _curves(scene: Scene, table: pd.DataFrame, diagnosis: Diagnosis | None) -> None:
    snapshot, on_policy = scene.snapshot, diagnosis.on_policy if diagnosis else None
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.say("Curves", "title")
        widgets.download_csv("health", lambda: table)
    warnings = [OFF_POLICY if on_policy is False else "", metrics.reward_notice(snapshot)]
    widgets.say(" ".join(warnings), "text")
    drawable, findings = metrics.drawable(snapshot, table), diagnosis.findings if diagnosis else ()
    figure = health_curves(drawable, scene.settings.run, 4, findings, on_policy)
    components.mount("plot", "health", figure)
    notes = [metrics.missing(snapshot, name) for name in ("loss", "correlation", "coverage")]
    if len(custom_metrics(table)) > DRAWN_METRICS:
        notes.append(f"The first {DRAWN_METRICS} custom metrics are drawn; the CSV file has all.")
    widgets.say(" ".join(notes))
