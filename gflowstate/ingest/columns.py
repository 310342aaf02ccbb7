"""Turns the values that records log about their objects into Arrow columns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gflowstate.database.blocks import METRIC
from gflowstate.ingest.records import Record

NUMBERS = pa.list_(pa.float64())


def numbers(records: Sequence[Record], field: str) -> pa.Array:
    """Null where unknown, which Arrow keeps apart from NaN."""
    return pa.array([record.get(field) for record in records], pa.float64())


def rewards(records: Sequence[Record]) -> dict[str, pa.Array]:
    """Both forms of the reward, whichever was logged."""
    plain, logged = numbers(records, "reward"), numbers(records, "log_reward")
    with np.errstate(all="ignore"):
        from_log = pa.array(np.exp(logged.to_numpy(zero_copy_only=False)))
        from_plain = pa.array(np.log(plain.to_numpy(zero_copy_only=False)))
    return {"reward": plain.fill_null(from_log), "log_reward": logged.fill_null(from_plain)}


def metrics(records: Sequence[Record]) -> dict[str, pa.Array]:
    named = [record.get("metrics", {}) for record in records]
    names = dict.fromkeys(name for values in named for name in values)
    return {METRIC + name: numbers(named, name) for name in names}


def totals(records: Sequence[Record], field: str) -> pa.Array:
    return pa.array([_total(record, field) for record in records], pa.float64())


def features(records: Sequence[Record], keys: Any, start: int) -> pa.Table:
    """A row for each record that has features."""
    rows = [row for row, record in enumerate(records) if record.get("features")]
    return pa.table(
        {
            "row": pa.array([start + row for row in rows], pa.int64()),
            "key": keys[rows],
            "features": pa.array([records[row]["features"] for row in rows], NUMBERS),
        }
    )


def non_finite(records: Sequence[Record], table: dict[str, pa.Array]) -> pa.Array:
    """For each sample, the first field that is NaN or infinite. A reward of 0 is valid."""
    names = np.full(len(records), None, object)
    for name in reversed(
        ["log_reward", "loss", "log_pf", "log_pb", *(n for n in table if METRIC in n)]
    ):
        column = table[name]
        values = column.fill_null(0.0).to_numpy()
        wrong = ~np.isfinite(values)
        if name == "log_reward":
            wrong &= values != -np.inf
            name = "reward"
        elif name in ("log_pf", "log_pb") and column.null_count:
            # An unknown entry hides the others from the total.
            for row in np.flatnonzero(column.is_null()).tolist():
                steps = records[row].get(name, ())
                wrong[row] = any(x is not None and not math.isfinite(x) for x in steps)
        names[wrong] = name.removeprefix(METRIC)
    return pa.array(names, pa.string())


def _total(record: Record, field: str) -> Any:
    if (given := record.get("total_" + field)) is not None:
        return given
    steps = record.get(field)
    return None if steps is None or None in steps else sum(steps, 0.0)
