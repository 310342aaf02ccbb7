"""What each metric is called, what it means, and why it may be undefined."""

from typing import Any

from gflowstate.analysis.statistics import CORRELATION_SAMPLES
from gflowstate.queries.snapshot import Snapshot

LABELS = {
    "samples": "Sample count",
    "reward": "Reward",
    "log_reward": "Log reward",
    "loss": "Loss",
    "correlation": "Correlation",
    "correlation_forward": "Correlation (log P_F alone)",
    "correlation_validation": "Correlation (validation set)",
    "imbalance": "Imbalance",
    "coverage": "Coverage",
    "reward_coverage": "Reward coverage",
}
OF_BINS = {
    "samples": "Samples in each hexagon.",
    "reward": "Mean reward of each hexagon's samples.",
    "log_reward": "Mean log reward of each hexagon's samples.",
    "loss": "Mean loss of each hexagon's samples.",
    "correlation": "Of log P_F − log P_B with log R: 1 is proportional. Where reward is constant, use Imbalance.",
    "correlation_forward": "Of log P_F alone with log R, as in the paper. It ignores how many paths reach an object.",
    "correlation_validation": "Of log P(x), estimated from the latest backward rollouts, with log R.",
    "imbalance": "Mean of log P_F − log P_B − log R, less its iteration's mean: above 0 is over-sampled.",
    "coverage": "Sampled objects against validation objects: −1 only validation, +1 only sampled.",
    "reward_coverage": "Samples against the validation set's reward: near 0 for a perfect on-policy sampler.",
}
ENDS = {
    "imbalance": ("under-sampled", "over-sampled"),
    "coverage": ("only validation", "only sampled"),
    "reward_coverage": ("too few samples", "too many samples"),
}
OF_TRANSITIONS = {
    "probability": "Ranked by mean probability; cells show it by iteration.",
    "variance": "Variance of the probability over iterations.",
    "change": "Last less first probability: falling is blue, rising is red.",
    "frequency": "Number of steps in range.",
}
NO_BACKWARD = "The log has no log_pb."
NO_VALIDATION = "The run has no validation set. Add one with gflowstate import --validation."


def label(name: str) -> str:
    return LABELS.get(name, name)


def of_samples(snapshot: Snapshot) -> list[str]:
    return ["reward", "log_reward", "loss", *snapshot.metrics]


def of_bins(snapshot: Snapshot) -> list[str]:
    return ["samples", *of_samples(snapshot), *list(LABELS)[4:]]


def missing(snapshot: Snapshot, name: str) -> str:
    """Why the whole run cannot have this metric; empty if it can."""

    def lacks(column: str) -> bool:
        return bool(snapshot.samples[column].isna().all())

    if name in ("coverage", "reward_coverage") and not snapshot.info.validation:
        return NO_VALIDATION
    if name == "correlation_validation" and not snapshot.info.rollouts:
        return "The log has no backward rollouts. Log them with add_batch(..., rollout=True)."
    if name in ("correlation", "correlation_forward", "imbalance") and lacks("log_pf"):
        return "The log has no log_pf."
    if name in ("correlation", "imbalance") and lacks("log_pb"):
        return f"{NO_BACKWARD} Only Correlation (log P_F alone) is available."
    return "The log has no loss." if name == "loss" and lacks("loss") else ""


def why_undefined(snapshot: Snapshot, name: str, row: Any) -> str:
    """For one bin."""
    if reason := missing(snapshot, name):
        return reason
    if name == "correlation_validation":
        return "It needs rollouts in range from 3 objects whose rewards differ."
    if name == "reward_coverage":
        return "Fewer than 5 samples are both seen and expected here."
    if not row["samples"]:
        return "Nothing was sampled here in this range."
    if name.startswith("correlation"):
        few = row["samples"] < CORRELATION_SAMPLES
        return (
            f"It needs {CORRELATION_SAMPLES} samples."
            if few
            else "Reward or probability is constant here; see Imbalance."
        )
    return "No sample here has a finite value."
