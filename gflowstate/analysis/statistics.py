"""Statistics per group, where groups are numbered from 0. NaN and infinite values are left out."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

CORRELATION_SAMPLES = 10
LARGEST_LOG = 708.0
LOG_ROUNDING = 1e-6
"""Between log rewards; it passes what single precision does to a number."""


def floats(column: Any) -> Floats:
    return np.asarray(column, np.float64)


def ratio(above: Any, below: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return floats(above) / floats(below)


def mean(group: Ints, values: Any, size: int) -> Floats:
    values = floats(values)
    known = np.isfinite(values)
    total = np.bincount(group[known], values[known], size)
    return ratio(total, np.bincount(group[known], minlength=size))


def mean_reward(group: Ints, table: pd.DataFrame, size: int) -> Floats:
    """Infinite where a reward is too large for a float, rather than the mean of the others."""
    too_large = np.isinf(floats(table["reward"])) & np.isfinite(floats(table["log_reward"]))
    return np.where(marked(group[too_large], size), np.inf, mean(group, table["reward"], size))


def reward_order(table: pd.DataFrame) -> Floats:
    """Numbers that sort as the rewards do. Those beyond a float's range have their order as logs."""
    with np.errstate(divide="ignore"):
        logs = np.log(floats(table["reward"]))
    given = floats(table["log_reward"])
    beyond = np.where(logs > 0, np.maximum(given, LARGEST_LOG), np.minimum(given, -LARGEST_LOG))
    # Rewards this close to 0 have lost most of their digits.
    return np.where(np.abs(logs) > LARGEST_LOG, beyond, logs)


def variance(group: Ints, values: Floats, size: int) -> Floats:
    return mean(group, (values - mean(group, values, size)[group]) ** 2, size)


def log_mean_exp(group: Ints, logs: Floats, size: int) -> Floats:
    """Minus infinity counts, as 0."""
    known = logs < np.inf
    group, logs = group[known], logs[known]
    peak = np.full(size, -np.inf)
    np.maximum.at(peak, group, logs)
    peak[peak == -np.inf] = 0.0
    with np.errstate(divide="ignore"):
        return floats(peak + np.log(mean(group, np.exp(logs - peak[group]), size)))


def regression(
    group: Ints, x: Any, y: Any, size: int, least: int = CORRELATION_SAMPLES
) -> tuple[Floats, Floats]:
    """Pearson's correlation and the slope of y on x; NaN for few samples or a constant x."""
    x, y = floats(x), floats(y)
    known = np.isfinite(x) & np.isfinite(y)
    group, x, y = group[known], x[known], y[known]
    dx, dy = x - mean(group, x, size)[group], y - mean(group, y, size)[group]
    xx, yy, xy = (np.bincount(group, product, size) for product in (dx * dx, dy * dy, dx * dy))
    enough = np.bincount(group, minlength=size) >= least
    xx = np.where(enough & _varies(group, x, size), xx, np.nan)
    yy = np.where(_varies(group, y, size), yy, np.nan)
    return np.clip(ratio(xy, np.sqrt(xx * yy)), -1, 1), ratio(xy, xx)


def _varies(group: Ints, values: Floats, size: int) -> Mask:
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(low, group, values)
    np.maximum.at(high, group, values)
    return floats(high - low) > 1e-12


def log_flow(samples: pd.DataFrame) -> Floats:
    """Total log P_F less total log P_B: one trajectory's estimate of log P(object)."""
    with np.errstate(invalid="ignore"):
        return floats(samples["log_pf"]) - floats(samples["log_pb"])


def known_flow(samples: pd.DataFrame) -> tuple[Floats, str]:
    """`log_flow`, or log P_F alone where no sample has it; and which of the two it is."""
    if np.isnan(flow := log_flow(samples)).all():
        return floats(samples["log_pf"]), "log P_F alone"
    return flow, "log P_F − log P_B"


def sample_figures(group: Ints, samples: pd.DataFrame, size: int) -> dict[str, Floats]:
    """What both a window of iterations and a bin say of their samples."""
    log_reward = samples["log_reward"]
    correlation, slope = regression(group, log_reward, log_flow(samples), size)
    return {
        "reward": mean_reward(group, samples, size),
        **{name: mean(group, samples[name], size) for name in ("log_reward", "loss")},
        "correlation": correlation,
        "slope": slope,
        "correlation_forward": regression(group, log_reward, samples["log_pf"], size)[0],
    }


def discrepancy(samples: pd.DataFrame) -> Floats:
    """d, which a perfect sampler keeps at -log Z on every trajectory."""
    with np.errstate(invalid="ignore"):
        return log_flow(samples) - floats(samples["log_reward"])


def imbalance(samples: pd.DataFrame) -> Floats:
    """d less its iteration's mean."""
    d = discrepancy(samples)
    iteration, distinct = pd.factorize(samples["iteration"])
    return d - mean(iteration, d, len(distinct))[iteration]


def shares(log_rewards: Any) -> Floats:
    """Each reward's share of their sum."""
    logs = floats(log_rewards)
    known = np.isfinite(logs)
    weights = np.exp(np.where(known, logs, -np.inf) - (logs[known].max() if known.any() else 0))
    return ratio(weights, weights.sum())


def effective_number(group: Ints, counts: Any, size: int) -> Floats:
    """The exponential of the entropy of each group's counts, which are positive."""
    p = ratio(counts, np.bincount(group, counts, size)[group])
    return floats(np.exp(-np.bincount(group, p * np.log(p), size)))


def spaced(size: int, most: int) -> Ints:
    """At most `most` evenly spaced indices."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """All of `arange(start, start + size)`, joined."""
    joined = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    joined += np.arange(len(joined))
    return joined


def marked(chosen: Any, size: int) -> Mask:
    mask = np.zeros(size, bool)
    mask[chosen] = True
    return mask


def batches(items: Ints, weights: Any, limit: float) -> list[Ints]:
    """Consecutive parts, each of which weighs at most the limit plus one item."""
    cuts = np.flatnonzero(np.diff(np.cumsum(weights, dtype=np.float64) // limit)) + 1
    return np.split(items, cuts) if len(items) else []
