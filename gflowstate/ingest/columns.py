"""Turns records into the columns of blocks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.database.blocks import METRIC
from gflowstate.database.schema import state_key
from gflowstate.logger.records import Record

NUMBERS = pa.list_(pa.float64())


def samples(records: list[Record], iterations: Ints, keys: Ints) -> dict[str, Any]:
    table = {
        **rewards(records),
        "loss": numbers(records, "loss"),
        "log_pf": totals(records, "log_pf"),
        "log_pb": totals(records, "log_pb"),
        **metrics(records),
    }
    wrong = non_finite(records, table)
    widths = np.array([len(record.get("features", ())) for record in records], np.int32)
    return {
        "iteration": iterations,
        "key": keys,
        **table,
        "non_finite": wrong,
        "feature_count": widths,
    }


def step_extremes(
    log_pf: Floats, log_pb: Floats, visits: Ints, owner: Ints, starts: Ints
) -> dict[str, Any]:
    """What the diagnosis needs to know of each sample's steps."""
    logs = np.stack([log_pf, log_pb])
    logs[np.isinf(logs)] = np.nan
    seen = np.sort(owner * len(visits) + visits)
    cycle = np.zeros(len(starts), bool)
    cycle[seen[1:][seen[1:] == seen[:-1]] // max(1, len(visits))] = True
    return {
        "highest_step": np.fmax.reduceat(np.fmax(*logs), starts),
        "lowest_step": np.fmin.reduceat(np.fmin(*logs), starts),
        "cycle": cycle,
    }


def validation(records: list[Record], start: int) -> dict[str, pa.Table]:
    texts = [record["state"] for record in records]
    keys = state_keys(texts)
    table = {
        "key": keys,
        "text": text_column(texts),
        **rewards(records),
        **metrics(records),
    }
    return {"validation": pa.table(table), "features": features(records, keys, start)}


def rollouts(records: list[Record]) -> dict[str, pa.Table]:
    texts = [record["states"][-1] for record in records]
    table = {
        "iteration": pa.array([record["iteration"] for record in records], pa.int64()),
        "key": state_keys(texts),
        "text": text_column(texts),
        **rewards(records),
        "log_pf": totals(records, "log_pf"),
        "log_pb": totals(records, "log_pb"),
    }
    return {"rollouts": pa.table(table)}


def state_keys(texts: Sequence[str]) -> Ints:
    return np.fromiter(map(state_key, texts), np.int64, len(texts))


def text_column(texts: Sequence[str]) -> pa.Array:
    return pa.array(texts, pa.large_string())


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
