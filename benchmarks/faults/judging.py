"""Compares a run's findings with what was planted in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.faults.cases import Case
from benchmarks.faults.logs import logged
from benchmarks.faults.planting import Truth

Finding = dict[str, Any]

VALUE_WITHIN = 0.3  # of the true value
ITERATION_WITHIN = 0.05  # of the run
CAUSES = {
    "biased_action",
    "wrong_decision",
    "reward_scale",
    "forward_sum",
    "backward_sum",
    "reward_mismatch",
    "unreachable",
    "suspect_log",
}
HARMLESS = {"healthy", "off_policy", "varying_reward"}  # any warning about these is wrong


@dataclass(frozen=True)
class Outcome:
    case: Case
    parameters: str
    truth: Truth
    findings: list[Finding]
    verdict: str
    named: bool
    blamed: list[str]  # the kinds of the warnings that are wrong


def run(case: Case, folder: Path) -> Outcome:
    log, truth, parameters = logged(case, folder)
    findings: list[Any] = log.diagnose().to_dict("records")
    length = log.info.last - log.info.first
    named = any(names(finding, case.kind, truth, length) for finding in findings)
    blamed = sorted({finding["kind"] for finding in findings if misleads(finding, case, truth)})
    verdict = log.summary()["verdict"].iloc[0]
    return Outcome(case, parameters, truth, findings, verdict, named, blamed)


def names(finding: Finding, kind: str, truth: Truth, length: float) -> bool:
    if finding["kind"] != kind or not _points_at(finding, truth):
        return False
    if truth.value and not abs(finding["value"] / truth.value - 1) <= VALUE_WITHIN:
        return False
    if truth.iteration is None:
        return True
    return bool(abs(finding["first"] - truth.iteration) <= ITERATION_WITHIN * length)


def misleads(finding: Finding, case: Case, truth: Truth) -> bool:
    """A warning of a symptom, such as `unconverged`, is true of any harmful fault."""
    if finding["severity"] != "warning":
        return False
    if case.fault is None or case.kind in HARMLESS:
        return True
    if finding["kind"] == case.kind:
        return not _points_at(finding, truth)
    return finding["kind"] in CAUSES and finding["kind"] not in case.fault.also


def _points_at(finding: Finding, truth: Truth) -> bool:
    if truth.actions and not set(truth.actions) & set(finding["actions"]):
        return False
    return truth.state is None or truth.state in finding["states"]
