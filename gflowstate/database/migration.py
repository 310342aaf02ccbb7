"""Reads a run of graph format 1 or 2 back as records, so that the importer can store it anew.

Those formats kept each step's own action and probabilities in blocks, and its states in the graph.
"""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from gflowstate.analysis.columns import METRIC
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, Row
from gflowstate.progress import Progress

PARTS = {
    "validation": ["validation", "features"],
    "samples": ["samples", "features", "steps"],
    "rollouts": ["rollouts"],
}


def earlier_records(database: Database, info: RunInfo, progress: Progress) -> Iterator[Row]:
    read = partial(database.read, graph=info.graph)
    for kind, parts in PARTS.items():
        start = 0
        while found := read("database/earlier_block", kind=kind, start=start, parts=parts):
            end = found[0]["end"]
            rows, *others = (
                pa.ipc.open_stream(part).read_all().to_pylist() for part in found[0]["parts"]
            )
            features = {row["row"]: row["features"] for row in others[0]} if others else {}
            if kind == "samples":
                (stored,) = read("database/earlier_paths", start=start, end=end)
                for row, states, steps in zip(rows, stored["paths"], others[1], strict=True):
                    row["trajectory"] = steps | {"states": states}
                progress(f"Upgrading {info.name}", end / info.samples)
            for number, row in enumerate(rows, start):
                yield _record(kind, row) | {"features": features.get(number, ())}
            start = end


def _record(kind: str, row: Row) -> Row:
    record = {name: row.get(name) for name in ("iteration", "reward", "log_reward", "loss")}
    record["metrics"] = {n.removeprefix(METRIC): x for n, x in row.items() if n.startswith(METRIC)}
    if kind == "validation":
        return record | {"kind": kind, "state": row["text"]}
    record |= {"total_log_pf": row["log_pf"], "total_log_pb": row["log_pb"]}
    if kind == "rollouts":
        return record | {"kind": "rollout", "states": [row["text"]]}
    return record | dict(row["trajectory"])
