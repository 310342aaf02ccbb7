"""d = log P_F - log P_B - log R, which a perfect sampler keeps at -log Z on every trajectory."""

from itertools import combinations

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.statistics import Floats, Ints

FINAL_SHARE = 0.2
FINAL_SAMPLES = 500
FEWEST_FINAL_SAMPLES = 40
"""The final window is the last share of the iterations. It is widened to the first number of
samples if the run has twice as many, and to the second in any case."""
OUTLIER_SHARE = 0.005
LEVEL_SAMPLES = 1_000
"""A condition's level moves as training goes on, so it is estimated in stretches of this size."""
SAMPLES_PER_GROUP = 3
SAMPLES_PER_KNOT = 25
MOST_KNOTS = 16
CARRYING_SAMPLES = 10
"""A target share is undefined with fewer effective samples."""


def final_span(columns: Columns, span: Span) -> Span:
    """The window in which a range is judged. A later start only cuts it short."""
    iterations = np.sort(columns.iteration[columns.iteration <= span[1]])
    if not (size := len(iterations)):
        return span
    enough = iterations[-min(size, max(FEWEST_FINAL_SAMPLES, min(FINAL_SAMPLES, size // 2)))]
    start = min(iterations[-1] - FINAL_SHARE * (iterations[-1] - iterations[0]), enough)
    return int(max(span[0], iterations[np.searchsorted(iterations, start)])), int(iterations[-1])


def effective_share(group: Ints, d: Floats, size: int) -> Floats:
    """`ess`: (sum w)^2 / (n sum w^2) for w = exp(-d), over the samples whose d is known."""
    logs = np.where(d > -np.inf, -d, np.nan)
    first, second = (statistics.log_mean_exp(group, power * logs, size) for power in (1, 2))
    with np.errstate(invalid="ignore"):
        return statistics.floats(np.exp(2 * first - second))


def clipped(values: Floats) -> Floats:
    """Finite values, with the few most extreme at each end pulled in to the next."""
    if (size := len(values)) < 10:
        return values
    few = max(1 + (size >= 100), int(OUTLIER_SHARE * size))
    low, high = np.partition(values, [few, size - 1 - few])[[few, size - 1 - few]]
    return statistics.floats(np.clip(values, low, high))


def spread(values: Floats) -> float:
    """A standard deviation that a few outliers do not decide."""
    known = values[np.isfinite(values)]
    return float(clipped(known).std()) if len(known) else np.nan


def target_shares(d: Floats, rows: Ints, group: Ints, size: int) -> Floats:
    """Each group's share of on-policy samples weighted to the target. `rows` are its members."""
    weights = np.nan_to_num(statistics.shares(-d))
    total, squares = (np.bincount(group, weights[rows] ** power, size) for power in (1, 2))
    return np.where(statistics.ratio(total**2, squares) >= CARRYING_SAMPLES, total, np.nan)


def condition_codes(table: pd.DataFrame) -> Ints:
    """The same number for rows that are equal."""
    if not table.shape[1]:
        return np.zeros(len(table), np.int64)
    grouped = table.groupby(list(table.columns), dropna=False, observed=True, sort=False)
    return np.asarray(grouped.ngroup(), np.int64)


def relative(values: Floats, conditions: pd.DataFrame) -> Floats:
    """The values less the level that their condition explains; NaN where that cannot be told.

    Conditions that recur have their mean. Numbers that hardly recur have a smooth curve.
    """
    if not (known := np.isfinite(values)).any():
        return values
    rest, codes = np.where(known, np.nan, values), condition_codes(conditions[known])
    numbers = conditions[known].select_dtypes("number")
    if numbers.shape[1] and SAMPLES_PER_GROUP * (codes.max(initial=0) + 1) > known.sum():
        codes = condition_codes(conditions[known].select_dtypes(exclude="number"))
        curves = _curves(np.nan_to_num(numbers.to_numpy(np.float64), posinf=0, neginf=0))
    else:
        curves = np.empty((len(codes), 0))
    sizes, table = np.bincount(codes), np.column_stack([values[known], curves])
    for column in table.T:
        column -= statistics.mean(codes, column, len(sizes))[codes]
    fit, _, rank, _ = np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=1e-9)
    # Fitting the level to these very samples takes away part of their spread.
    freedom = (1 - 1 / sizes[codes]) * (1 - rank / max(1, len(codes)))
    left = statistics.ratio(table[:, 0] - table[:, 1:] @ fit, np.sqrt(freedom))
    rest[known] = np.where(freedom > 0.1, left, np.nan)
    return rest


def _curves(numbers: Floats) -> Floats:
    """Each number bent at its quantiles, and products of pairs, as far as the samples afford."""
    size, width = numbers.shape
    scaled = np.nan_to_num(statistics.ratio(numbers - numbers.mean(0), numbers.std(0)))
    knots = min(MOST_KNOTS, size // SAMPLES_PER_KNOT // width)
    bends = np.quantile(scaled, np.arange(knots) / max(1, knots), axis=0)
    curves = [scaled, *(np.maximum(scaled - bend, 0) ** 2 for bend in bends)]
    if SAMPLES_PER_KNOT * width**2 <= size:
        for a, b in combinations(scaled.T, 2):
            curves += [np.column_stack([a * b, a * a * b, a * b * b])]
    return np.hstack(curves)


def _log_z_gives_levels(samples: pd.DataFrame, conditions: pd.DataFrame) -> bool:
    """Only a batch with several conditions shows it. Without one, an estimate is safer, if possible."""
    if not np.isfinite(samples["log_z"]).all():
        return False
    codes = condition_codes(conditions)
    batches = samples.assign(code=codes).groupby("iteration")
    mixed = batches["code"].nunique() > 1
    if not mixed.any() and SAMPLES_PER_GROUP * (codes.max() + 1) <= len(codes):
        return False
    return bool((batches["log_z"].nunique() > 1)[mixed].all() and samples["log_z"].nunique() > 1)


def levelled(columns: Columns) -> pd.DataFrame:
    """The samples, with each condition's level taken off `log_pf`, since log Z differs by condition.

    The level is the sample's own `log_z` metric, unless that ignores the condition.
    """
    samples = columns.samples
    if not columns.conditions:
        return samples
    conditions, d = samples[columns.conditions], statistics.discrepancy(samples)
    if "log_z" in columns.metrics and _log_z_gives_levels(samples, conditions):
        return samples.assign(log_pf=samples["log_pf"] + samples["log_z"])
    level, order = np.zeros(len(d)), np.argsort(columns.iteration, kind="stable")
    for rows in np.array_split(order, np.clip(len(d) // LEVEL_SAMPLES, 1, 10)):
        with np.errstate(invalid="ignore"):
            level[rows] = d[rows] - relative(d[rows], conditions.iloc[rows])
    return samples.assign(log_pf=samples["log_pf"] - np.where(np.isfinite(d), level, 0))
