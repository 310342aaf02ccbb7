"""What metrics are called, and how states and numbers are written."""

import re
from html import escape
from typing import Any, NamedTuple

import numpy as np


class Metric(NamedTuple):
    label: str
    meaning: str = ""
    """Of a hexagon's value, unless that is the mean over its samples."""
    ends: tuple[str, str] | None = None
    """What the two ends of its scale mean."""


METRICS = {
    "samples": Metric("Sample count", "Samples in each hexagon."),
    "reward": Metric("Reward"),
    "log_reward": Metric("Log reward"),
    "loss": Metric("Loss"),
    "correlation": Metric(
        "Correlation",
        "Of log P_F − log P_B with log R: 1 is proportional. Where reward is constant, use Imbalance.",
    ),
    "correlation_forward": Metric(
        "Correlation (log P_F alone)",
        "Of log P_F alone with log R, as in the paper. It ignores how many paths reach an object.",
    ),
    "correlation_validation": Metric(
        "Correlation (validation set)",
        "Of log P(x), estimated from the latest backward rollouts, with log R.",
    ),
    "imbalance": Metric(
        "Imbalance",
        "Mean of log P_F − log P_B − log R, less its iteration's mean: above 0 is over-sampled.",
        ("under-sampled", "over-sampled"),
    ),
    "coverage": Metric(
        "Coverage",
        "Sampled objects against validation objects: −1 only validation, +1 only sampled.",
        ("only validation", "only sampled"),
    ),
    "reward_coverage": Metric(
        "Reward coverage",
        "Samples against the validation set's reward: near 0 for a perfect on-policy sampler.",
        ("too few samples", "too many samples"),
    ),
}
CORRELATIONS = ("correlation", "correlation_forward", "correlation_validation")
# Apart from METRICS, since a custom metric may have one of these names, as log_z often does.
HEALTH = {
    "loss": "Mean loss",
    "d_variance": "Variance of log P_F − log P_B − log R",
    "ess": "Effective sample size, ess",
    "log_z": "Estimate of log Z",
    **{name: METRICS[name].label for name in CORRELATIONS},
    "slope": "Slope on log R (1 is proportional)",
    "elbo": "ELBO, at most log Z",
    "reward": "Mean reward",
    "log_reward": "Mean log reward",
    "top_reward": "Mean reward of the 10 best objects",
    "top_log_reward": "Mean log reward of the 10 best objects",
    "objects": "Distinct objects",
    "new_objects": "New objects",
    "effective_objects": "Effective number of objects",
    "reward_covered": "Validation reward covered",
    "total_variation": "Distance to the target",
}
LONG_DECIMAL = re.compile(r"(\d\.(?:0*[1-9]|0)\d)\d{3,}")


def label(metric: str) -> str:
    return METRICS[metric].label if metric in METRICS else metric


def condition_label(column: str) -> str:
    name = column.removeprefix("condition.")
    return "Condition" if column == "condition" else f"Condition: {name}"


def meaning(metric: str) -> str:
    """Of a hexagon's value."""
    known = METRICS.get(metric, Metric(metric))
    name = known.label.lower() if metric in METRICS else metric
    return known.meaning or f"Mean {name} of each hexagon's samples."


def transition_label(metric: str, direction: str, has_densities: bool = False) -> str:
    if metric == "frequency":
        return "Steps"
    name = f"{direction.capitalize()} {metric}"
    if not has_densities:
        return name
    return f"{name} or density" if metric == "probability" else f"{name} of probability or density"


def number(value: Any) -> str:
    if value is None or np.isnan(value):
        return "unknown"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def figure(metric: str, value: Any) -> str:
    """A large log reward keeps its decimals, each of which is a factor of the reward."""
    return f"{value:,.2f}" if metric == "log_reward" and 100 <= abs(value) < 1e9 else number(value)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def escaped(text: str, length: int = 40) -> str:
    """A user's text as one line that Plotly will not read as markup."""
    return escape(abridge(text, length), quote=False).replace("$", "&#36;")


def abridge(text: str, length: int) -> str:
    """Keeps both ends, since states that are built step by step differ at the end.

    Long decimals are cut first, or their last digits would be all that is left.
    """
    ends = text if len(text) < 2_000 else text[:1_000] + text[-1_000:]
    line = " ".join(ends.split()) or "(empty)"
    if len(line) > length:
        line = LONG_DECIMAL.sub(r"\1…", line)
    head = (length - 1) // 3
    return line if len(line) <= length else f"{line[:head]}…{line[head + 1 - length :]}"
