"""Whether one object has several rewards, and if so, whether that is noise or a condition."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.columns import Columns
from gflowstate.analysis.statistics import Floats, Ints

VARYING_NATS = 0.02
FOLLOWING_CORRELATION = 0.3
FOLLOWING_SIGMAS = 5.0
"""The policy knows of the variation if, for one object, its probability follows the reward."""
FEW_REPEATS = 500
EXPLAINED_BY_METRIC = 0.7
TRIED_METRICS = 20


@dataclass(frozen=True)
class Variation:
    log_reward: Floats
    """For each sample, the best estimate of what the policy should follow."""
    noise_left: Floats
    """The variance of that estimate."""
    deviation: Floats
    """Each log reward less its object's mean."""
    noise: float = 0.0
    """Their standard deviation; 0 if rewards do not vary."""
    hidden: bool = False
    metric: str | None = None
    """A metric that explains d, and so may be the condition."""


def find_variation(columns: Columns, samples: pd.DataFrame, final: slice) -> Variation:
    log_reward, flow = statistics.floats(samples["log_reward"]), statistics.log_flow(samples)
    case = balance.condition_codes(samples[["object", *columns.conditions]])
    deviation, counts = _within(case, log_reward)
    steady = Variation(log_reward, np.zeros(len(case)), deviation)
    freedom = (1 - 1 / counts).sum()
    if not freedom or (noise := np.sqrt(np.nansum(deviation**2) / freedom)) < VARYING_NATS:
        return steady
    varying = replace(steady, noise=float(noise))
    with np.errstate(invalid="ignore"):
        d = (flow - log_reward)[final]
    if not balance.spread(d) > 0.1:  # the policy follows the rewards as they change
        return varying
    recent = final
    if len(case[final]) - len(np.unique(case[final])) < FEW_REPEATS:
        recent = slice(len(case) // 3, None)
    late, late_counts = _within(case[recent], log_reward[recent])
    moved = _within(case[recent], flow[recent])[0]
    correlation = statistics.regression(np.zeros(len(late), int), late, moved, 1)[0][0]
    chance = FOLLOWING_SIGMAS / np.sqrt(max(1, (1 - 1 / late_counts).sum()))
    metric = explaining_metric(columns, samples.iloc[final], d)[0]
    if metric and not np.nanstd(_within(case, statistics.floats(samples[metric]))[0]) > 1e-9:
        metric = None  # it is a property of the object
    follows = abs(correlation) > max(FOLLOWING_CORRELATION, chance) and np.nanstd(moved) > 0.1
    if follows or metric:
        return replace(varying, hidden=True, metric=metric)
    # Trajectory balance leads to the mean log reward. Few repeats leave its noise uncertain.
    mean = np.where(np.isfinite(log_reward), log_reward - deviation, log_reward)
    left = noise**2 * (1 + 3 * np.sqrt(2 / freedom)) / counts
    with np.errstate(invalid="ignore"):
        if balance.spread((flow - mean)[final]) > balance.spread(d) + 0.05:
            return varying  # the rewards changed before the final window
    return replace(varying, log_reward=mean, noise_left=left)


def explaining_metric(
    columns: Columns, samples: pd.DataFrame, d: Floats
) -> tuple[str | None, float]:
    """The custom metric that explains most of d, and that share, if one explains enough."""
    total, shares = balance.spread(d), {}
    for name in columns.metrics[:TRIED_METRICS]:
        if name != "log_z" and total > 0 and samples[name].nunique() > 1:
            shares[name] = 1 - (balance.spread(balance.relative(d, samples[[name]])) / total) ** 2
    good = {name: share for name, share in shares.items() if share >= EXPLAINED_BY_METRIC}
    best = max(good, key=good.__getitem__, default=None)
    return best, good.get(best or "", 0.0)


def _within(case: Ints, values: Floats) -> tuple[Floats, Ints]:
    """Each value less its case's mean, and the number of samples of that case."""
    counts = np.bincount(case)
    with np.errstate(invalid="ignore"):
        deviation = values - statistics.mean(case, values, len(counts))[case]
    return np.where(np.isfinite(deviation), deviation, np.nan), counts[case]
