"""Writes columns back out as a log."""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gflowstate.analysis.columns import CONDITION, METRIC, Columns
from gflowstate.analysis.statistics import Ints, batches
from gflowstate.database.catalogue import RunInfo
from gflowstate.errors import InputError
from gflowstate.ingest.matching import unmatched
from gflowstate.logger import logger
from gflowstate.logger.records import Record
from gflowstate.progress import Progress, silent

BATCH_VALUES = 100_000


def export_run(info: RunInfo, columns: Columns, out: Path, progress: Progress = silent) -> None:
    """Write JSON Lines, gzipped if `out` ends in .gz. The file appears only once it is whole."""
    if out.exists():
        raise InputError(f"{out} already exists.")
    if out.resolve().is_relative_to(info.source):
        raise InputError(f"{out} is in the run's own log folder, where it would be imported again.")
    draft = out.with_name(f".{out.name}.part")
    try:
        with gzip.open(draft, "wb", 6) if out.suffix.lower() == ".gz" else draft.open("wb") as file:
            file.writelines(map(logger.line, _records(info, unmatched(columns), progress)))
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


def _records(info: RunInfo, columns: Columns, progress: Progress) -> Iterator[Record]:
    writers = columns.array("samples", "writer_number")
    header = logger.header(info.environment, columns.config or None)
    yield header | {"condition": columns.condition_metric, "rank": int(writers[0])}
    yield from _objects(columns, "validation")
    weights = 1 + columns.step_counts + columns.array("samples", "feature_count")
    for stretch in np.split(np.arange(info.samples), 1 + np.flatnonzero(np.diff(writers))):
        if stretch[0]:  # writers' policies may differ, so the diagnosis keeps them apart
            yield logger.header(None) | {"rank": int(writers[stretch[0]])}
        for samples in batches(stretch, weights[stretch], BATCH_VALUES):
            yield from _samples(columns, samples)
            progress("Exporting", (samples[-1] + 1) / info.samples)
    yield from _objects(columns, "rollouts")


def _samples(columns: Columns, samples: Ints) -> Iterator[Record]:
    """With unchanged steps already joined."""
    starts = columns.first_steps[samples[0] : samples[-1] + 2]
    steps = columns.tables["steps"][starts[0] : starts[-1]]
    per_step = (columns.text_column(steps["action"], "actions"), steps["log_pf"], steps["log_pb"])
    lists = (
        pa.LargeListArray.from_arrays(starts - starts[0], values.combine_chunks()).to_pylist()
        for values in per_step
    )
    rows = columns.tables["samples"].slice(samples[0], len(samples)).to_pylist()
    paths = columns.path_texts(columns.paths(samples))
    for row, states, actions, forward, backward in zip(rows, paths, *lists, strict=True):
        record = {"iteration": row["iteration"], "states": states}
        has_stop = len(forward) == len(states)
        if any(actions):
            record["actions"] = actions
        for field, logs in (("log_pf", forward), ("log_pb", backward[: len(states) - 1])):
            total = row[field]
            if total is not None and (None in logs or sum(logs) != total):
                record[f"total_{field}"] = total
            is_needed = logs.count(None) < len(logs) or (field == "log_pf" and has_stop)
            if is_needed or (not logs and total is not None):
                record[field] = logs
        yield _record(record, row)


def _objects(columns: Columns, table: str) -> Iterator[Record]:
    for rows in columns.tables[table].to_batches(1_000):
        for row, text in zip(rows.to_pylist(), columns.texts_of(rows["key"]), strict=True):
            if table == "validation":
                yield _record({"kind": "validation", "state": text}, row)
            else:
                totals = {f"total_{field}": row[field] for field in ("log_pf", "log_pb")}
                start = {"kind": "rollout", "iteration": row["iteration"], "states": [text]}
                yield _record(start | totals, row)


def _record(start: Record, row: Record) -> Record:
    """With the fields that a row of samples, validation objects or rollouts holds."""

    def named(prefix: str) -> Record | None:
        known = (name for name in row if name.startswith(prefix) and row[name] is not None)
        return {name.removeprefix(prefix): row[name] for name in known} or None

    # A reward too large or small for a float was logged as its log alone.
    derived = row["reward"] in (0, math.inf) and math.isfinite(row["log_reward"])
    packed = row.get("packed_features")
    fields = {
        "reward": None if derived else row["reward"],
        "log_reward": row["log_reward"],
        "loss": row.get("loss"),
        "metrics": named(METRIC),
        "features": packed and np.frombuffer(zlib.decompress(packed)).tolist(),
        "condition": named(CONDITION) or row.get("condition"),
        "on_policy": row.get("on_policy"),
    }
    return start | {name: value for name, value in fields.items() if value is not None}
