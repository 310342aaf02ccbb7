"""Figures that describe training, per window of iterations."""

from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.hexagons import NOWHERE
from gflowstate.analysis.statistics import Ints

WINDOWS = 50
TOP_OBJECTS = 10


def windows(iterations: Ints, span: Span, width: int | None) -> tuple[Ints, Ints]:
    """The first and last iteration of each window.

    Without a width they hold equally many logged iterations, and the first takes the few left over.
    """
    if width:
        firsts = span[0] + np.unique((iterations - span[0]) // width) * width
        return firsts, np.minimum(firsts + width - 1, span[1])
    logged = np.unique(iterations)
    least = max(1, round(len(logged) / WINDOWS))
    size = min(range(least, least + least // 2 + 1), key=lambda n: len(logged) % n / n)
    lasts = logged[size - 1 + len(logged) % size :: size]
    return np.append(span[0], lasts + 1)[:-1], lasts


def health_table(
    columns: Columns, samples: pd.DataFrame, bin_of: Ints, span: Span, width: int | None
) -> pd.DataFrame:
    """One row per window that has samples. `bin_of` is indexed by object."""
    firsts, lasts = windows(samples["iteration"].to_numpy(), span, width)
    group = np.searchsorted(lasts, samples["iteration"])
    return window_table(columns, samples, bin_of, group, (firsts, lasts))


def window_table(
    columns: Columns, samples: pd.DataFrame, bin_of: Ints, group: Ints, spans: tuple[Ints, Ints]
) -> pd.DataFrame:
    """`group` is each sample's window, and `spans` has the windows' first and last iterations."""
    (firsts, lasts), size = spans, len(spans[0])
    table: dict[str, Any] = {"first": firsts, "last": lasts}
    table["samples"] = np.bincount(group, minlength=size)
    table |= statistics.sample_figures(group, samples, size)
    table |= _of_objects(columns, samples, group, firsts)
    table |= balance_figures(columns, samples, group, size)
    table |= _against(columns.validation, bin_of, samples["object"].to_numpy(), group, size)
    for name in columns.metrics:
        taken = name in table or name == "correlation_validation"
        table[f"metrics.{name}" if taken else name] = statistics.mean(group, samples[name], size)
    return pd.DataFrame(table)


def balance_figures(
    columns: Columns, samples: pd.DataFrame, group: Ints, size: int
) -> dict[str, Any]:
    """Those that follow from d. Each condition has a log Z of its own, so there is none in all."""
    d = np.where(np.isfinite(statistics.log_flow(samples)), statistics.discrepancy(samples), np.nan)
    own = (
        statistics.discrepancy(columns.samples.iloc[samples["sample"]]) if columns.conditions else d
    )
    log_z = statistics.log_mean_exp(group, -d, size)
    # A reward of 0 makes the mean of -d minus infinity. That of the others may exceed log Z.
    is_unbounded = statistics.marked(group[d == np.inf], size)
    return {
        "d_variance": statistics.variance(group, d, size),
        "ess": balance.effective_share(group, d, size),
        "elbo": np.where(is_unbounded, np.nan, statistics.mean(group, -own, size)),
        "log_z": np.full(size, np.nan) if columns.conditions else log_z,
    }


def _top_rewards(samples: pd.DataFrame, group: Ints, size: int) -> dict[str, Any]:
    """The mean over each group's best distinct objects."""
    order = np.argsort(-statistics.reward_order(samples), kind="stable")
    ranked = samples[["object", "reward", "log_reward"]].assign(group=group).iloc[order]
    ranked = ranked[ranked["log_reward"] < np.inf].drop_duplicates(["group", "object"])
    best = ranked.groupby("group").head(TOP_OBJECTS)
    return {
        "top_reward": statistics.mean_reward(best["group"].to_numpy(), best, size),
        "top_log_reward": statistics.mean(best["group"].to_numpy(), best["log_reward"], size),
    }


def _of_objects(
    columns: Columns, samples: pd.DataFrame, group: Ints, firsts: Ints
) -> dict[str, Any]:
    size, first_seen = len(firsts), np.full(len(columns.objects), np.iinfo(np.int64).max)
    np.minimum.at(first_seen, columns.samples["object"], columns.iteration)
    pairs, counts = np.unique(group * len(first_seen) + samples["object"], return_counts=True)
    window, objects = np.divmod(pairs, len(first_seen))
    return {
        "objects": np.bincount(window, minlength=size),
        "new_objects": np.bincount(window[first_seen[objects] >= firsts[window]], minlength=size),
        "effective_objects": statistics.effective_number(window, counts, size),
        **_top_rewards(samples, group, size),
    }


def _against(
    validation: pd.DataFrame, bin_of: Ints, objects: Ints, group: Ints, size: int
) -> dict[str, Any]:
    """Each beside what a perfect sampler would read with as many samples."""
    names = [f"{n}{p}" for n in ("reward_covered", "total_variation") for p in ("", "_perfect")]
    is_placed = bin_of[validation["object"]] != NOWHERE
    validation = validation[is_placed & np.isfinite(validation["log_reward"])]
    if validation.empty:
        return dict.fromkeys(names, np.full(size, np.nan))
    from scipy.special import gammaln, xlogy

    place, ids = pd.factorize(bin_of)
    shares = statistics.shares(validation["log_reward"])
    target = np.minimum(1, np.bincount(place[validation["object"]], shares, len(ids)))
    counts = np.bincount(group * len(ids) + place[objects], minlength=size * len(ids))
    counts = counts.reshape(size, len(ids)) * (ids != NOWHERE)
    n = counts.sum(axis=1, keepdims=True)
    # De Moivre's formula for the mean absolute deviation of a binomial count, here halved.
    k = np.floor(n * target) + 1
    ways = gammaln(n + 1) - gammaln(k) - gammaln(n - k + 1)
    deviation = np.exp(ways + xlogy(k, target) + xlogy(np.maximum(n - k + 1, 0), 1 - target))
    figures = (
        (counts > 0) @ target,
        (1 - (1 - target) ** n) @ target,
        np.abs(statistics.ratio(counts, n) - target).sum(axis=1) / 2,
        statistics.ratio(deviation.sum(axis=1), n[:, 0]),
    )
    return dict(zip(names, figures, strict=True))


def estimate_probabilities(rollouts: pd.DataFrame) -> pd.DataFrame:
    """log P(x) per iteration and object: the log of the mean of P_F / P_B over its rollouts."""
    grouped = rollouts.groupby(["iteration", "object"])
    table = grouped["log_reward"].agg(log_reward="last", rollouts="size").reset_index()
    number = np.asarray(grouped.ngroup(), np.int64)
    log_p = statistics.log_mean_exp(number, statistics.log_flow(rollouts), len(table))
    return table.assign(log_p=log_p)


def with_validation_correlation(table: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """Adds the correlation of log P(x) with log R, by each object's last estimate in the window."""
    window = np.searchsorted(table["first"], estimates["iteration"], side="right") - 1
    latest = estimates.assign(window=window)[window >= 0]
    latest = latest.drop_duplicates(["window", "object"], keep="last")
    correlation, _ = statistics.regression(
        latest["window"].to_numpy(), latest["log_reward"], latest["log_p"], len(table)
    )
    return table.assign(correlation_validation=correlation)
