"""Reads a stored run back as log records."""

import gzip
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gflowstate.database import blocks
from gflowstate.database.blocks import METRIC
from gflowstate.errors import InputError, RunNotFoundError
from gflowstate.logger import logger
from gflowstate.logger.records import Record
from gflowstate.progress import Progress, silent
from gflowstate.queries import trajectories
from gflowstate.queries.snapshot import Snapshot


def export_run(snapshot: Snapshot, out: Path, progress: Progress = silent) -> None:
    """Write JSON Lines, gzipped if `out` ends in .gz. The file appears only once it is whole."""
    if out.exists():
        raise InputError(f"{out} already exists.")
    if out.resolve().parent == Path(snapshot.info.source):
        raise InputError(f"{out} is in the run's own log folder, where it would be imported again.")
    draft = out.with_name(f".{out.name}.part")
    try:
        with gzip.open(draft, "wb", 6) if out.suffix.lower() == ".gz" else draft.open("wb") as file:
            file.write(logger.line(logger.header(snapshot.info.environment)))
            file.writelines(map(logger.line, _validation(snapshot)))
            for number, record in enumerate(samples(snapshot), 1):
                file.write(logger.line(record))
                if number % 500 == 0 or number == snapshot.info.samples:
                    progress("Exporting", number / snapshot.info.samples)
            file.writelines(map(logger.line, _rollouts(snapshot)))
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


def samples(snapshot: Snapshot, start: int = 0, with_features: bool = True) -> Iterator[Record]:
    """The trajectories from number `start` on, with unchanged steps already joined."""
    info = snapshot.info
    parts = ["samples", "steps", *["features"] * with_features]
    for block in blocks.read_blocks(snapshot.database, info.graph, "samples", parts, start, page=2):
        if start == info.samples:  # a live run has grown meanwhile
            break
        ids = np.arange(start, min(block.end, info.samples))
        rows, steps = (
            block.parts[name].slice(start - block.start, len(ids)).to_pylist() for name in parts[:2]
        )
        features = _features(block.parts["features"]) if with_features else {}
        for sample, row, lists, states in zip(
            ids.tolist(), rows, steps, trajectories.states(snapshot, ids), strict=True
        ):
            record = {"iteration": row["iteration"], "states": states, **lists, "loss": row["loss"]}
            for field in ("log_pf", "log_pb"):
                if lists[field] is None or None in lists[field] or sum(lists[field]) != row[field]:
                    record[f"total_{field}"] = row[field]
            yield _finish(record, row, features.get(sample))
        start += len(ids)
    if start < info.samples:
        raise RunNotFoundError(
            f"Run {info.name!r} was deleted or replaced while it was being read."
        )


def _validation(snapshot: Snapshot) -> Iterator[Record]:
    parts = ["validation", "features"]
    for block in blocks.read_blocks(
        snapshot.database, snapshot.info.graph, "validation", parts, page=2
    ):
        features = _features(block.parts["features"])
        for number, row in enumerate(block.parts["validation"].to_pylist(), block.start):
            yield _finish({"kind": "validation", "state": row["text"]}, row, features.get(number))


def _rollouts(snapshot: Snapshot) -> Iterator[Record]:
    for block in blocks.read_blocks(
        snapshot.database, snapshot.info.graph, "rollouts", ["rollouts"]
    ):
        for row in block.parts["rollouts"].to_pylist():
            record = {"kind": "rollout", "iteration": row["iteration"], "states": [row["text"]]}
            totals = {f"total_{field}": row[field] for field in ("log_pf", "log_pb")}
            yield _finish(record | totals, row, None)


def _features(table: pa.Table) -> dict[int, Any]:
    return dict(zip(table["row"].to_pylist(), table["features"].to_pylist(), strict=True))


def _finish(record: Record, row: Record, features: Any) -> Record:
    metrics = {
        name.removeprefix(METRIC): value
        for name, value in row.items()
        if name.startswith(METRIC) and value is not None
    }
    # A reward too large or small for a float was logged as its log alone.
    derived = row["reward"] in (0, math.inf) and math.isfinite(row["log_reward"])
    record |= {
        "reward": None if derived else row["reward"],
        "log_reward": row["log_reward"],
        "metrics": metrics or None,
        "features": features,
    }
    return {name: value for name, value in record.items() if value is not None}
