"""Says in plain words what happened in a run. Thresholds are named beside their checks."""

from gflowstate.analysis.diagnosis import exploration, log_checks, proportion
from gflowstate.analysis.diagnosis.evidence import Evidence, Finding

__all__ = ["Evidence", "Finding", "diagnose", "exploration"]


def diagnose(evidence: Evidence) -> list[Finding]:
    if evidence.samples.empty:
        return []
    findings = [
        *exploration.findings(evidence),
        *proportion.findings(evidence),
        *log_checks.findings(evidence),
    ]
    return sorted(findings, key=lambda finding: finding.first)
