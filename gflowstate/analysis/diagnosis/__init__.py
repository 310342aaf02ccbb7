"""Says whether training worked and, if not, why. Thresholds are named beside their checks."""

from dataclasses import dataclass, replace

import numpy as np

from gflowstate.analysis.diagnosis import (
    convergence,
    coverage,
    exploration,
    log_checks,
    policy,
    rewards,
    sums,
)
from gflowstate.analysis.diagnosis.evidence import Evidence, Subject
from gflowstate.analysis.diagnosis.finding import Finding, finding_table, times

__all__ = ["Diagnosis", "Finding", "Subject", "diagnose", "finding_table"]

CAUSES = ("biased_action", "wrong_decision", "reward_scale", "disproportion")


@dataclass(frozen=True)
class Diagnosis:
    verdict: str
    """Converged on what it has seen, unconverged, or unknown."""
    reason: str
    findings: list[Finding]
    """Warnings first, causes before their symptoms; then notes, in order of iteration."""
    modes: int = 0
    spread: float = np.nan
    on_policy: bool | None = None


def diagnose(subject: Subject) -> Diagnosis:
    findings, evidence = _gather(subject)
    if evidence is None:
        if not findings:
            return Diagnosis("unknown", "There are no samples in this range.", [])
        return Diagnosis(
            "unconverged", "No sample is logged soundly, so nothing else is judged.", findings
        )
    modes = exploration.find_modes(evidence)
    findings += _without_consequences(evidence, modes)
    findings += exploration.discoveries(evidence, modes)
    findings.sort(key=lambda one: (one.severity == "note", one.severity == "note" and one.first))
    spread = np.nan if evidence.undecidable else evidence.spread
    return Diagnosis(
        *_verdict(evidence, findings), findings, len(modes), spread, evidence.sampling.on_policy
    )


def _gather(subject: Subject) -> tuple[list[Finding], Evidence | None]:
    samples = subject.samples.sort_values("iteration", kind="stable")
    continuous = bool(subject.describer.precisions)
    findings, sound, pile = log_checks.check_samples(subject.columns, samples, continuous)
    piled = samples[pile] if pile.any() else None
    evidence = Evidence(**vars(replace(subject, samples=samples[sound], piled=piled)))
    return findings, evidence if sound.any() else None


def _without_consequences(evidence: Evidence, modes: list[exploration.Mode]) -> list[Finding]:
    """A named cause silences the findings that merely follow from it."""
    mismatch, wrong_sums = list(rewards.mismatch(evidence)), list(sums.check(evidence))
    unreachable = list(coverage.unreachable(evidence))
    found = [*mismatch, *(one.finding for one in wrong_sums), *unreachable]
    if not mismatch:
        found += rewards.varying(evidence)
    if all(one.finding.kind != "forward_sum" for one in wrong_sums):
        found += policy.off_policy(evidence)
    found += policy.blocked_actions(evidence)
    if mismatch or any(one.is_widespread for one in wrong_sums):
        return found
    uneven = [*convergence.findings(evidence), *rewards.wasted(evidence)]
    if any(one.kind in CAUSES for one in uneven):
        return found + uneven
    collapses = list(exploration.collapses(evidence, modes))
    lasting = [one for one in collapses if not one.over]
    if lasting:
        uneven = uneven if evidence.is_far else []
    else:
        found += log_checks.frozen(evidence)
    found += uneven + collapses
    if not (
        lasting or unreachable or wrong_sums or any(one.kind == "regression" for one in uneven)
    ):
        missed = list(coverage.uncovered(evidence))
        found += missed if missed or uneven else coverage.disproportion(evidence)
    return found


def _verdict(evidence: Evidence, findings: list[Finding]) -> tuple[str, str]:
    warnings = dict.fromkeys(one.kind for one in findings if one.severity == "warning")
    if evidence.undecidable:
        return "unknown", f"Convergence cannot be judged, because {evidence.undecidable}."
    if warnings:
        if list(warnings) == ["unconverged"]:
            return "unconverged", "The policy does not yet sample in proportion to the rewards."
        kinds = ", ".join(kind.replace("_", " ") for kind in warnings)
        return "unconverged", f"Something is wrong with this run ({kinds})."
    if len(np.unique(evidence.objects[evidence.judged])) == 1:
        return "unknown", "Convergence cannot be judged, because only one object is sampled."
    closeness = (
        "exactly"
        if evidence.spread < 0.05
        else f"to within a factor of about {times(evidence.spread)}"
    )
    if worthless := len(evidence.worthless):
        closeness += f", apart from the samples with a reward of 0 ({worthless:,})"
    return "converged", (
        f"{evidence.during}, the policy's probabilities follow the rewards {closeness}. That holds "
        "for what it has sampled: a log cannot show modes that were never found."
    )
