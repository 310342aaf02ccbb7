"""Ranks objects over iterations."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import pandas as pd

from gflowstate.analysis import regions
from gflowstate.analysis.statistics import Floats, Ints, Mask


def groups(points: Floats, log_reward: Floats) -> Ints:
    """For each object, the one that stands for its peak of the reward.

    An object down in the valley has -1, or a peak's line would start long before it was found.
    """
    peak_of, _ = regions.basins(points, log_reward)
    is_low = log_reward < log_reward[peak_of] + np.log(regions.MODE_VALLEY)
    return np.where(peak_of < 0, np.arange(len(points)), np.where(is_low, -1, peak_of))


def crossing(ranks: pd.DataFrame, last: int, polygon: Floats) -> Mask:
    """The rows that lie partly in a polygon of iterations and ranks. Each holds until a change."""
    start, level = ranks["iteration"].to_numpy(), ranks["rank"].to_numpy()
    times = np.unique(start)
    end = np.append(times[1:], last + 0.5)[np.searchsorted(times, start)]
    (x1, y1), (x2, y2) = polygon.T, np.roll(polygon, 1, axis=0).T
    found = np.zeros(len(ranks), bool)
    for y in np.unique(level):
        cut, rows = (y1 > y) != (y2 > y), np.flatnonzero(level == y)
        edges = np.sort(x1[cut] + (y - y1[cut]) * (x2 - x1)[cut] / (y2 - y1)[cut])
        before = np.searchsorted(edges, start[rows], side="left")
        found[rows] = (before % 2 == 1) | (np.searchsorted(edges, end[rows]) > before)
    return found


def rank(
    iteration: Ints,
    objects: Ints,
    score: Floats,
    text_order: Callable[[Ints], Ints],
    top: int,
    cumulative: bool,
) -> pd.DataFrame:
    """Columns iteration, rank and row: the sample that gives an object its rank.

    The lowest score ranks first. Ties go to the object first seen, then by `text_order`.
    All ranks are listed for each iteration at which an object or its score changes in them.
    Samples whose object is -1 are left out.
    """
    first_seen = np.full(objects.max(initial=0) + 2, np.iinfo(np.int64).max)
    np.minimum.at(first_seen, objects, iteration)
    rows = np.flatnonzero(~np.isnan(score) & (objects >= 0))
    rows = rows[np.argsort(iteration[rows], kind="stable")]
    rows = _contenders(rows, objects, score, top) if cumulative else rows
    if not len(rows):
        return pd.DataFrame({"iteration": rows, "rank": rows, "row": rows})
    order = np.lexsort((text_order(objects[rows]), first_seen[objects[rows]], score[rows]))
    rows = rows[order]  # best first, so that an object's standing is a single number from here on
    ranks = (_so_far if cumulative else _within)(iteration[rows], objects[rows], top)
    ranks["row"] = rows[ranks.pop("standing").to_numpy(np.int64)]
    return _changes_only(ranks, objects, score)


def _contenders(rows: Ints, objects: Ints, score: Floats, top: int) -> Ints:
    """Drop the samples that cannot enter the ranking or improve their object's place in it."""
    best = np.full(objects.max(initial=0) + 1, np.nan)
    bar = np.inf
    kept = []
    start, size = 0, 256
    while start < len(rows):
        block = rows[start : start + size]
        block = block[(score[block] <= bar) & ~(score[block] >= best[objects[block]])]
        np.fmin.at(best, objects[block], score[block])
        if len(seen := best[best <= bar]) >= top:
            bar = np.partition(seen, top - 1)[top - 1]
        kept.append(block)
        start, size = start + size, min(2 * size, 32_768)
    return np.concatenate([rows[:0], *kept])


def _so_far(iteration: Ints, objects: Ints, top: int) -> pd.DataFrame:
    order = np.argsort(iteration, kind="stable")
    owner = objects.tolist()
    leaders: list[int] = []
    iterations: list[int] = []
    standings: list[int] = []
    arrivals = zip(iteration[order].tolist(), order.tolist(), strict=True)
    for at, group in groupby(arrivals, key=lambda arrival: arrival[0]):
        best: dict[int, int] = {}
        for standing in sorted(leaders + [standing for _, standing in group]):
            best.setdefault(owner[standing], standing)
        if (updated := list(best.values())[:top]) != leaders:
            leaders = updated
            iterations += [at] * len(leaders)
            standings += leaders
    return _numbered(pd.DataFrame({"iteration": iterations, "standing": standings}))


def _within(iteration: Ints, objects: Ints, top: int) -> pd.DataFrame:
    frame = pd.DataFrame({"iteration": iteration, "object": objects}).reset_index(names="standing")
    frame = frame.drop_duplicates(["iteration", "object"]).sort_values("iteration", kind="stable")
    ranks = _numbered(frame.drop(columns="object"))
    return ranks[ranks["rank"] <= top].reset_index(drop=True)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(rank=frame.groupby("iteration").cumcount() + 1)


def _changes_only(ranks: pd.DataFrame, objects: Ints, score: Floats) -> pd.DataFrame:
    starts = np.flatnonzero(ranks["rank"] == 1)
    sizes = np.diff(starts, append=len(ranks))
    now = ranks["row"].to_numpy()
    before = now[np.maximum(np.arange(len(now)) - np.repeat(sizes, sizes), 0)]
    stays = (objects[now] == objects[before]) & (score[now] == score[before])
    same = np.logical_and.reduceat(stays, starts) & (sizes == np.append(0, sizes[:-1]))
    return ranks[np.repeat(~same, sizes)].reset_index(drop=True)
