"""Gives validation objects and rollouts the text of the sample that is the same object."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.columns import KEY, WRITTEN, Columns, stacked
from gflowstate.analysis.statistics import LOG_ROUNDING, Ints, marked
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.progress import Progress

MATCHED = ("validation", "rollouts")
BATCH_OBJECTS = 2_000
OBSERVED_OBJECTS = 1_000


def unmatched(columns: Columns) -> Columns:
    """With the objects' texts as they were written."""
    tables = dict(columns.tables)
    for name in MATCHED:
        if WRITTEN in (table := tables[name]).column_names:
            keys = pc.coalesce(table[WRITTEN], table["key"])
            tables[name] = _with_keys(table.drop_columns(WRITTEN), keys)
    return replace(columns, tables=tables)


def _with_keys(table: pa.Table, keys: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index("key"), "key", keys)


def matched(
    columns: Columns, environment: str | None, progress: Progress, notes: list[str]
) -> Columns:
    """Of `unmatched` columns. Unsampled spellings of one object take the text of the first."""
    sampled = pd.unique(columns.array("samples", "key"))
    if environment in (None, "text") or len(columns.objects) == len(sampled):
        return columns
    objects, known = columns.objects, columns.tables["canonical"]
    new = objects[~marked(known["key"].to_numpy(), columns.size("states"))[objects]]
    if len(new):
        guarded = GuardedEnvironment(environment, columns.texts_of(objects[:OBSERVED_OBJECTS]))
        added = {"key": pa.array(new, KEY), "digest": _digests(columns, new, guarded, progress)}
        notes += guarded.errors.values()
        known = stacked([known, pa.table(added)]).combine_chunks()
    digest_of = np.zeros(columns.size("states"), np.int64)
    digest_of[known["key"].to_numpy()] = known["digest"].to_numpy()
    # The sampled objects come first among `objects`, and keep their own texts.
    groups, _ = pd.factorize(digest_of[objects])
    key_of = np.arange(columns.size("states"), dtype=np.int32)
    key_of[objects] = objects[np.unique(groups, return_index=True)[1]][groups]
    key_of[sampled] = sampled
    tables = {**columns.tables, "canonical": known}
    for name in MATCHED:
        written = columns.array(name, "key")
        if not (same := key_of[written] == written).all():
            table = _with_keys(tables[name], pa.array(key_of[written]))
            tables[name] = table.append_column(WRITTEN, pa.array(written, mask=same))
    return replace(columns, tables=tables)


def _digests(
    columns: Columns, keys: Ints, environment: GuardedEnvironment, progress: Progress
) -> Ints:
    digests = bytearray()
    for start in range(0, len(keys), BATCH_OBJECTS):
        for text in columns.texts_of(keys[start : start + BATCH_OBJECTS]):
            digests += blake2b(environment.canonical(text).encode(), digest_size=8).digest()
        progress("Matching validation objects", len(digests) / 8 / len(keys))
    return np.frombuffer(digests, "<i8")


def described(columns: Columns) -> list[str]:
    keys = columns.array("validation", "key")
    distinct = pd.unique(keys)
    count = marked(columns.array("samples", "key"), columns.size("states"))[distinct].sum()
    lines = [f"{count:,} of the {len(distinct):,} validation objects match a sample."]
    if (
        not count
        and len(pd.unique(columns.array("samples", "key"))) == columns.size("samples") > 100
    ):
        lines[0] += " That is to be expected, since no object was sampled twice either."
    rewards = pd.Series(columns.array("validation", "log_reward")).groupby(keys)
    if disagreeing := (rewards.max() > rewards.min() + LOG_ROUNDING).sum():
        lines.append(
            f"{disagreeing:,} validation objects are repeated with rewards that disagree; "
            "the last one counts."
        )
    return lines
