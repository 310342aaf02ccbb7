"""Figures that describe training, per window of iterations."""

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.hexagons import NOWHERE
from gflowstate.analysis.statistics import Floats, Ints

WINDOWS = 50
TOP_OBJECTS = 10


def health_table(
    samples: pd.DataFrame,
    first_seen: Ints,
    validation: pd.DataFrame,
    bin_of: Ints,
    span: tuple[int, int],
    window: int | None,
) -> pd.DataFrame:
    """One row per window that has samples. `first_seen` and `bin_of` are indexed by object."""
    first, last = span
    width = window or max(1, -(-(last - first) // WINDOWS))
    # The last iteration joins the last window rather than standing alone, unless widths are set.
    index = (samples["iteration"].to_numpy() - first) // width
    final = (last - first) // width if window else max(0, last - first - (width > 1)) // width
    group, numbers = pd.factorize(np.minimum(index, final), sort=True)
    size = len(numbers)
    starts = first + numbers * width
    table = pd.DataFrame(
        {"first": starts, "last": np.where(numbers == final, last, starts + width - 1)}
    )
    table["samples"] = np.bincount(group, minlength=size)
    for name in ("loss", "reward"):
        table[name] = statistics.mean(group, samples[name], size)
    rewards = statistics.floats(samples["reward"])
    found = pd.DataFrame(
        {
            "window": group,
            "object": samples["object"].to_numpy(),
            "reward": np.where(np.isfinite(rewards), rewards, np.nan),
        }
    )
    objects = (
        found.groupby(["window", "object"], sort=False)["reward"].agg(["size", "max"]).reset_index()
    )
    of = objects["window"].to_numpy()
    table["objects"] = np.bincount(of, minlength=size)
    table["new_objects"] = np.bincount(
        of[first_seen[objects["object"]] >= starts[of]], minlength=size
    )
    table["effective_objects"] = statistics.effective_number(of, objects["size"], size)
    best = objects.sort_values("max", ascending=False).groupby("window").head(TOP_OBJECTS)
    table["top_reward"] = statistics.mean(best["window"].to_numpy(), best["max"], size)
    log_reward, d = samples["log_reward"], statistics.discrepancy(samples)
    flow = statistics.log_flow(samples)
    table["correlation"], table["slope"] = statistics.regression(group, log_reward, flow, size)
    table["correlation_forward"] = statistics.regression(
        group, log_reward, samples["log_pf"], size
    )[0]
    table["d_variance"] = statistics.variance(group, d, size)
    table["log_z"] = statistics.log_mean_exp(group, np.where(np.isfinite(flow), -d, np.nan), size)
    table["reward_covered"], table["total_variation"] = _against(validation, bin_of, found, size)
    return table


def _against(
    validation: pd.DataFrame, bin_of: Ints, found: pd.DataFrame, size: int
) -> tuple[Floats, Floats]:
    validation = validation[bin_of[validation["object"]] != NOWHERE]
    if validation.empty:
        return np.full(size, np.nan), np.full(size, np.nan)
    place, ids = pd.factorize(bin_of)
    target = np.bincount(
        place[validation["object"]], statistics.shares(validation["log_reward"]), len(ids)
    )
    cells = found["window"].to_numpy() * len(ids) + place[found["object"]]
    counts = np.bincount(cells, minlength=size * len(ids)).reshape(size, len(ids)) * (
        ids != NOWHERE
    )
    sampled = statistics.ratio(counts, counts.sum(axis=1, keepdims=True))
    return (counts > 0) @ target, np.abs(sampled - target).sum(axis=1) / 2


def estimate_probabilities(rollouts: pd.DataFrame) -> pd.DataFrame:
    """log P(x) per iteration and object: the log of the mean of P_F / P_B over its rollouts."""
    grouped = rollouts.groupby(["iteration", "object"])
    table = grouped["log_reward"].agg(log_reward="last", rollouts="size").reset_index()
    number = np.asarray(grouped.ngroup(), np.int64)
    return table.assign(
        log_p=statistics.log_mean_exp(number, statistics.log_flow(rollouts), len(table))
    )


def with_validation_correlation(table: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """Adds the correlation of log P(x) with log R, by each object's last estimate in the window."""
    window = np.searchsorted(table["first"], estimates["iteration"], side="right") - 1
    latest = estimates.assign(window=window)[window >= 0].drop_duplicates(
        ["window", "object"], keep="last"
    )
    correlation, _ = statistics.regression(
        latest["window"].to_numpy(), latest["log_reward"], latest["log_p"], len(table)
    )
    return table.assign(correlation_validation=correlation)
