"""Turns checked records into columns, a batch at a time."""

import gc
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.columns import CONDITION, METRIC, NONE, NUMBER, TEXT, Columns
from gflowstate.analysis.statistics import Ints, marked, ranges
from gflowstate.ingest.numbering import LoggedSteps, Numbering
from gflowstate.logger.records import WRITER_FIELDS, Record

BATCH_WEIGHT = 200_000
"""A state weighs 1. Other content weighs in by the memory that it takes as a Python object."""
STATES_PER_WEIGHT = 8
LISTS = (("states", TEXT), ("actions", TEXT), ("log_pf", NUMBER), ("log_pb", NUMBER))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Records hold no cycles, and searching them for some takes a quarter of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_garbage_collection()
def read_columns(
    files: Iterable[tuple[str, Iterable[Record]]],
    base: Columns,
    on_batch: Callable[[], None] = lambda: None,
) -> tuple[Columns, str | None]:
    """`base` with the records of these writers, and the first environment that they name."""
    numbering, config, environment = Numbering(base), dict(base.config), None
    batch: dict[str | None, list[Record]] = defaultdict(list)
    weight, most = 0.0, BATCH_WEIGHT
    for file, records in files:
        writer, places = file, dict[str, int]()
        for record in records:
            if (kind := record.get("kind")) == "header":
                # Files that were joined, and exports, have a header for each of their writers.
                place = places.setdefault(repr(list(map(record.get, WRITER_FIELDS))), len(places))
                writer = f"{file} {place}" if place else file
                environment = environment or record.get("environment")
                config |= record.get("config", {})
                continue
            if kind == "clock":
                continue
            record["writer"] = writer
            batch[kind].append(record)
            states = record.get("states") or [record["state"]]
            weight += 8 + len(states) * (1 + len(states[-1]) / 100)
            weight += len(record.get("features", ())) / 4 + len(record.get("metrics", ()))
            if weight >= most:
                _add(numbering, batch)
                # Each batch is compared with all known states, so batches grow with them.
                weight, most = 0.0, max(BATCH_WEIGHT, numbering.states // STATES_PER_WEIGHT)
                on_batch()
    _add(numbering, batch)
    return replace(numbering.columns(), config=config), environment


def _add(numbering: Numbering, batch: dict[str | None, list[Record]]) -> None:
    if records := batch.pop("validation", None):
        keys = numbering.number("states", pa.array([r["state"] for r in records], TEXT))
        table = {"key": keys, **_rewards(records), **_features(records), **_metrics(records)}
        numbering.add("validation", table)
    if records := batch.pop(None, None):
        _add_samples(numbering, records)
    if records := batch.pop("rollout", None):
        keys = numbering.number("states", pa.array([r["states"][-1] for r in records], TEXT))
        numbering.add("rollouts", {"key": keys, **_totals(records), **_conditions(records)})


def _add_samples(numbering: Numbering, records: list[Record]) -> None:
    states, actions, forward, backward = (
        pa.array([record.get(name) for record in records], pa.list_(kind)) for name, kind in LISTS
    )
    visits, sizes = numbering.number("states", states.flatten()), _lengths(states)
    firsts, lasts = sizes.cumsum() - sizes, sizes.cumsum() - 1
    # Every visit starts a step: a move, or the stop if the trajectory logs one.
    targets = np.roll(visits, -1)
    targets[lasts] = NONE
    is_step = np.ones(len(visits), bool)
    is_step[lasts] = (_lengths(forward) == sizes) | (_lengths(actions) == sizes)

    def per_step(lists: pa.Array, values: pa.Array) -> pa.Array:
        place = np.full(len(visits), -1)
        place[ranges(firsts, _lengths(lists))] = np.arange(len(values))
        return values.take(pa.array(place[is_step], mask=place[is_step] < 0))

    # A stop that has a label alone takes nothing away from the unchanged steps that join it.
    ends_still = (sizes > 1) & (visits[lasts] == visits[lasts - 1])
    joined = marked(lasts[ends_still & (_lengths(forward) == sizes - 1)], len(visits))
    log_pf = pc.if_else(joined[is_step], 0.0, per_step(forward, forward.flatten()))
    labels = pa.array(numbering.number("actions", actions.flatten()))
    steps = LoggedSteps(
        sample=np.repeat(np.arange(len(records)), sizes)[is_step],
        source=visits[is_step],
        target=targets[is_step],
        action=per_step(actions, labels).fill_null(NONE).to_numpy(),
        log_pf=log_pf,
        log_pb=per_step(backward, backward.flatten()),
    )
    table = _totals(records) | {"loss": _numbers(records, "loss")} | _metrics(records)
    writers = pa.array([record["writer"] for record in records], TEXT)
    table |= {
        "non_finite": _non_finite(records, table),
        "source": visits[firsts],
        "key": visits[lasts],
        "writer_number": numbering.number("writers", writers),
        **_features(records),
        **_conditions(records),
        **_optional("on_policy", [record.get("on_policy") for record in records], pa.bool_()),
    }
    numbering.add_samples(table, steps, _lengths(forward) + _lengths(actions) > 0)


def _lengths(lists: pa.Array) -> Ints:
    return np.asarray(np.diff(lists.offsets.to_numpy()), np.int64)


def _numbers(records: Sequence[Record], field: str) -> pa.Array:
    return pa.array([record.get(field) for record in records], NUMBER)


def _rewards(records: Sequence[Record]) -> dict[str, Any]:
    """Both forms of the reward, whichever was logged."""
    plain, logged = _numbers(records, "reward"), _numbers(records, "log_reward")
    with np.errstate(all="ignore"):
        from_log = pa.array(np.exp(logged.to_numpy(zero_copy_only=False)))
        from_plain = pa.array(np.log(plain.to_numpy(zero_copy_only=False)))
    return {"reward": plain.fill_null(from_log), "log_reward": logged.fill_null(from_plain)}


def _totals(records: Sequence[Record]) -> dict[str, Any]:
    def total(record: Record, field: str, given: str) -> Any:
        if given in record:
            return record[given]
        try:
            return sum(record[field], 0.0)
        except (KeyError, TypeError):  # the list or one of its entries is unknown
            return None

    return {
        "iteration": [record["iteration"] for record in records],
        **_rewards(records),
        "log_pf": pa.array([total(r, "log_pf", "total_log_pf") for r in records], NUMBER),
        "log_pb": pa.array([total(r, "log_pb", "total_log_pb") for r in records], NUMBER),
    }


def _named(prefix: str, named: Sequence[Record]) -> dict[str, pa.Array]:
    names = dict.fromkeys(name for values in named for name in values)
    return {prefix + name: _numbers(named, name) for name in names}


def _metrics(records: Sequence[Record]) -> dict[str, pa.Array]:
    return _named(METRIC, [record.get("metrics", {}) for record in records])


def _conditions(records: Sequence[Record]) -> dict[str, pa.Array]:
    given = [record.get("condition") for record in records]
    texts = _optional("condition", [c if type(c) is str else None for c in given], TEXT)
    return texts | _named(CONDITION, [c if type(c) is dict else {} for c in given])


def _optional(name: str, values: list[Any], kind: pa.DataType) -> dict[str, pa.Array]:
    column = pa.array(values, kind)
    return {name: column} if column.null_count < len(column) else {}


def _features(records: Sequence[Record]) -> dict[str, Any]:
    """Compressed one by one: fingerprints shrink fiftyfold, and few vectors are needed at once."""
    vectors = [record.get("features") or () for record in records]
    packed = [zlib.compress(np.array(v, float).data, 1) if v else None for v in vectors]
    return {"packed_features": packed, "feature_count": list(map(len, vectors))}


def _non_finite(records: Sequence[Record], table: dict[str, pa.Array]) -> Any:
    """For each sample, the first field that is NaN or infinite. A reward of 0 is valid."""
    names = np.full(len(records), None, object)
    metrics = [name for name in table if name.startswith(METRIC)]
    for name in reversed(["log_reward", "loss", "log_pf", "log_pb", *metrics]):
        column = table[name]
        values = column.fill_null(0.0).to_numpy()
        wrong = ~np.isfinite(values)
        if name == "log_reward":
            wrong &= values != -np.inf
            name = "reward"
        elif name in ("log_pf", "log_pb") and column.null_count:
            # An unknown entry hides the others from the total.
            for row in np.flatnonzero(column.is_null()).tolist():
                steps = records[row].get(name) or ()
                wrong[row] = any(x is not None and not math.isfinite(x) for x in steps)
        names[wrong] = name.removeprefix(METRIC)
    return names
