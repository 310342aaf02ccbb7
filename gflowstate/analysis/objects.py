"""The best objects, and how far they lie from each other and from known ones."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import Columns
from gflowstate.analysis.statistics import Floats, Ints

Measure = Callable[[Sequence[str]], Floats]
"""The distances from some texts, a row each, to fixed others."""
DistancesTo = Callable[[Sequence[str]], Measure]

BATCH = 256
MATRIX_CELLS = 5_000_000
TYPICAL_OBJECTS = 100
CANDIDATES = 2_500
"""A diverse set is chosen among so many of the best objects, and as many spread over the rest."""
HALVINGS = 6
ROUNDING = 1e-9


def object_table(
    columns: Columns, samples: pd.DataFrame, metric: str, lowest: bool
) -> pd.DataFrame:
    """A row per object that has the metric, with its best sample's values.

    A custom metric that this sample lacks is the mean over the object's other samples. The index
    is a score, of which the lowest ranks first.
    """
    objects, size = samples["object"].to_numpy(), len(columns.objects)
    score = statistics.reward_order(samples) if metric == "reward" else samples[metric].to_numpy()
    score = score if lowest else -score
    top, first = np.full(size, np.nan), np.full(size, np.iinfo(np.int64).max)
    np.fmin.at(top, objects, score)
    np.minimum.at(first, objects, samples["iteration"].to_numpy())
    rows = np.flatnonzero(score == top[objects])
    rows = rows[~pd.Index(objects[rows]).duplicated()]
    chosen = objects[rows]
    table = {
        "reward": samples["reward"].to_numpy()[rows],
        "log_reward": samples["log_reward"].to_numpy()[rows],
        "first": first[chosen],
        "samples": np.bincount(objects, minlength=size)[chosen],
    }
    if metric in ("loss", "log_pf", "log_pb"):
        table[metric] = samples[metric].to_numpy()[rows]
    for name in columns.metrics:
        values = samples[name].to_numpy()
        means = statistics.mean(objects, values, size)[chosen]
        table[column_of(name)] = np.where(np.isnan(values[rows]), means, values[rows])
    return pd.DataFrame(table | {"object": chosen}, score[rows], copy=False)


def leading(columns: Columns, table: pd.DataFrame, k: int) -> pd.DataFrame:
    """The first k rows of an `object_table` in the ranking's order."""
    score = table.index.to_numpy()
    if k < len(table):
        table = table[score <= np.partition(score, k - 1)[k - 1]]
    first = np.zeros(len(columns.objects), np.int64)
    first[table["object"]] = table["first"]
    order = in_order(columns, table["object"].to_numpy(), table.index.to_numpy(), first)
    return table.iloc[order[:k]].reset_index(drop=True)


def in_order(columns: Columns, objects: Ints, score: Floats, first: Ints) -> Ints:
    """The places of these objects by lowest score, then by `first` iteration, then by text."""
    texts = columns.text_column(columns.objects[objects])
    keys = pa.table({"score": score, "first": first[objects], "text": texts})
    return np.asarray(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]))


def column_of(metric: str) -> str:
    """A custom metric keeps its name, unless a column of `best` has it."""
    return f"metrics.{metric}" if metric in ("rank", "first", "novelty") else metric


def separated(
    texts: Sequence[str],
    distances_to: DistancesTo,
    least: float,
    most: int | None = None,
    kept: Sequence[int] = (),
) -> list[int]:
    """The places of the texts that, taken in order, lie at least so far from all kept before."""
    kept, start = list(kept), 0
    while start < len(texts) and len(kept) != most:
        batch = list(texts[start : start + BATCH])
        measure, free = distances_to(batch), np.ones(len(batch), bool)
        free[[place - start for place in kept if 0 <= place - start < len(batch)]] = False
        if kept:
            free &= (measure([texts[place] for place in kept]) >= least - ROUNDING).all(axis=0)
        for place in np.flatnonzero(free).tolist():
            if free[place] and len(kept) != most:
                row = measure([batch[place]])[0]
                if not np.isnan(row[place]):  # else it has no distance to anything
                    kept.append(start + place)
                    free &= row >= least - ROUNDING
        start += len(batch)
    return kept


def diverse(columns: Columns, ranked: Ints, distances_to: DistancesTo, k: int) -> Ints:
    """The places of k good objects that are unlike each other. The best one comes first.

    They lie half the median distance apart. While that gives fewer than k, it is halved again.
    """
    places = np.arange(min(len(ranked), 2 * CANDIDATES))
    if len(ranked) > len(places):
        spread = np.geomspace(CANDIDATES, len(ranked) - 1, CANDIDATES).astype(np.int64)
        places = np.union1d(places[:CANDIDATES], spread)
    typical = pair_distances(
        columns.object_texts(ranked[statistics.spaced(len(ranked), TYPICAL_OBJECTS)]), distances_to
    )
    least = float(np.median(typical)) if len(typical) else 0.0
    texts = columns.object_texts(ranked[places])
    kept: list[int] = []
    for _ in range(HALVINGS):
        least /= 2
        kept = separated(texts, distances_to, least, min(k, len(texts)), kept)
    rest = np.flatnonzero(~statistics.marked(places[kept], len(ranked)))
    return np.sort(np.append(places[kept], rest[: k - len(kept)]))


def pair_distances(texts: Sequence[str], distances_to: DistancesTo) -> Floats:
    """Of each pair that has one."""
    if len(texts) < 2:
        return np.empty(0)
    pairs = distances_to(texts)(texts)[np.triu_indices(len(texts), 1)]
    return pairs[~np.isnan(pairs)]


def nearest(texts: Sequence[str], measure: Measure, others: int) -> Floats:
    """Each text's distance to the nearest of the so many others."""
    step = max(1, MATRIX_CELLS // others)
    parts = (np.fmin.reduce(measure(texts[at : at + step]), 1) for at in range(0, len(texts), step))
    return np.concatenate([np.empty(0), *parts])
