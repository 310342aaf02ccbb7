"""Ranks objects over iterations."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import pandas as pd

from gflowstate.analysis.statistics import Floats, Ints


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
    """
    first_seen = np.full(objects.max(initial=0) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first_seen, objects, iteration)
    rows = np.flatnonzero(~np.isnan(score))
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
    frame = pd.DataFrame(
        {"iteration": iteration, "object": objects, "standing": np.arange(len(objects))}
    )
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
    same = np.logical_and.reduceat(
        (objects[now] == objects[before]) & (score[now] == score[before]), starts
    )
    same &= sizes == np.append(0, sizes[:-1])
    return ranks[np.repeat(~same, sizes)].reset_index(drop=True)
