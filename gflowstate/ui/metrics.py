"""Which metrics a run has, and why one may be undefined."""

from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.statistics import CORRELATION_SAMPLES, LARGEST_LOG, floats
from gflowstate.plots.labels import CORRELATIONS, METRICS
from gflowstate.queries.snapshot import Snapshot

ROUNDING = 1e-3
VANISHED_SHARE = 0.1
"""A few rewards too small for a float are as good as 0, and need no log."""


def reward(snapshot: Snapshot) -> str:
    """The column that stands for the reward: its log, where a float cannot hold it."""

    def choose() -> str:
        logs = floats(snapshot.columns.samples["log_reward"])
        logs = logs[np.isfinite(logs)]
        have_vanished = (logs < -LARGEST_LOG).sum() > VANISHED_SHARE * len(logs)
        return "log_reward" if have_vanished or (logs > LARGEST_LOG).any() else "reward"

    return snapshot.remember("reward column", choose, lasting=True)


def reward_notice(snapshot: Snapshot) -> str:
    if reward(snapshot) == "reward":
        return ""
    return "Rewards are beyond a float's range, so their logs are shown."


def drawable(snapshot: Snapshot, health: pd.DataFrame) -> pd.DataFrame:
    """A table of `Run.health` without the rewards that a float cannot hold."""
    return health if reward(snapshot) == "reward" else health.drop(columns=["reward", "top_reward"])


def of_samples(snapshot: Snapshot) -> list[str]:
    """The first is the default."""
    return list(dict.fromkeys([reward(snapshot), "log_reward", "loss", *snapshot.columns.metrics]))


def of_bins(snapshot: Snapshot) -> list[str]:
    others = [name for name in METRICS if name != "reward"]
    return list(dict.fromkeys([*of_samples(snapshot), *others]))


def has_densities(snapshot: Snapshot) -> bool:
    """Whether some steps are continuous. Only a density can exceed 1."""

    def exceeds() -> bool:
        logs = snapshot.columns.steps.log_pf
        return bool(((logs > ROUNDING) & (logs < np.inf)).any())

    return bool(snapshot.environment.precisions) or snapshot.remember("densities", exceeds, True)


def missing(snapshot: Snapshot, name: str) -> str:
    """Why the whole run cannot have this metric; empty if it can."""

    def lacks(column: str) -> bool:
        return bool(snapshot.columns.samples[column].isna().all())

    if name in ("coverage", "reward_coverage") and not snapshot.info.validation:
        return "The run has no validation set. Add one with gflowstate import --validation."
    if name == "reward_coverage" and snapshot.columns.validation["log_reward"].isna().all():
        return "The validation set has no rewards."
    if name == "correlation_validation" and not snapshot.info.rollouts:
        return "The log has no backward rollouts. Log them with add_batch(..., rollout=True)."
    if name in ("correlation", "correlation_forward", "imbalance") and lacks("log_pf"):
        return "The log has no log_pf."
    if name in ("correlation", "imbalance") and lacks("log_pb"):
        return f"The log has no log_pb. Only {METRICS['correlation_forward'].label} is available."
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
    if name in CORRELATIONS and row["samples"] < CORRELATION_SAMPLES:
        return f"It needs {CORRELATION_SAMPLES} samples."
    if name in CORRELATIONS:
        return "Reward or probability is constant here; see Imbalance."
    return "No sample here has a finite value."
