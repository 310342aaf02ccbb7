"""The `data.db` of the original GFlowState, in both of its layouts."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

import numpy as np

from gflowstate.errors import shorten
from gflowstate.ingest.readers.base import Reader
from gflowstate.logger.records import Record

UNKNOWN_SOURCE = "(source)"
STEP_COLUMNS = "final_id, step, text, final_object, logprobs_forward, logprobs_backward, rowid"
NOTES = {
    "replayed": "Left out {:,} replayed trajectories: they are stored backwards, without their object.",
    "unfinished": "Left out {:,} trajectories that have no final row.",
    "summed": "In {:,} trajectories the stop was summed into the last move. Their totals are "
    "right; those two probabilities are unknown.",
    "placeholder": "In {:,} trajectories log_pb is the placeholder +2, which is read as unknown.",
}


def read_original(reader: Reader) -> Iterator[tuple[str, Any]]:
    try:
        with closing(sqlite3.connect(f"{reader.path.as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            yield from _Original(reader, connection).records()
    except (sqlite3.Error, IndexError, TypeError, ValueError) as error:
        problem = f"not a data.db of the original GFlowState ({shorten(str(error), 100)})"
        raise reader.error("", problem) from None


def _is_placeholder(value: float | None) -> bool:
    """+2, or a sum of several."""
    return value is not None and value > 0 and value % 2 == 0


class _Original:
    def __init__(self, reader: Reader, connection: sqlite3.Connection) -> None:
        self._reader = reader
        self._sql = connection.execute
        self._tables = {
            row[0] for row in self._sql("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
        if "trajectories" not in self._tables:
            raise sqlite3.OperationalError("it has no table 'trajectories'")
        has_info = "feature_info" in self._tables
        self._info = dict(self._sql("SELECT key, value FROM feature_info")) if has_info else {}
        self._tally: Counter[str] = Counter()

    def records(self) -> Iterator[tuple[str, Any]]:
        if "testset" in self._tables:
            for row in self._sql("SELECT * FROM testset ORDER BY rowid"):
                fields = self._object(row, "total_reward", "features_valid")
                yield (
                    f"testset id {row['id']}",
                    {"kind": "validation", "state": row["text"], **fields},
                )
        total, has_stops, has_backward, source = self._survey()
        for number, rows in enumerate(self._trajectories(), 1):
            self._reader.fraction = number / total
            if any(_is_placeholder(row["logprobs_forward"]) for row in rows):
                self._tally["replayed"] += 1
            elif not rows[-1]["final_object"]:
                self._tally["unfinished"] += 1
            else:
                record = self._moves(rows, has_stops, source) | self._ending(rows[-1])
                if not has_backward:
                    record["log_pb"] = None
                yield f"final_id {rows[0]['final_id']}", record
        messages = self._reader.notes.messages
        messages += [NOTES[name].format(count) for name, count in self._tally.items()]
        if source == UNKNOWN_SOURCE:
            messages.append(f"The file does not hold the source state; it is named {source}.")

    def _trajectories(self) -> Iterator[list[sqlite3.Row]]:
        rows = self._sql(f"SELECT {STEP_COLUMNS} FROM trajectories ORDER BY final_id, step")
        return (list(group) for _, group in groupby(rows, key=lambda row: row["final_id"]))

    def _survey(self) -> tuple[int, bool, bool, str]:
        """Trajectories; whether they end in a stop action; whether log_pb is real; the source."""
        total, has_stops, real, placeholders, lone = 0, False, False, False, None
        for rows in self._trajectories():
            total += 1
            if any(_is_placeholder(row["logprobs_forward"]) for row in rows):
                continue
            has_stops = has_stops or _ends_summed(rows)
            backward = [row["logprobs_backward"] for row in rows]
            placeholders = placeholders or any(map(_is_placeholder, backward))
            real = real or any(value and value < 0 for value in backward)
            if len(rows) == 1 and rows[0]["step"] == 1 and rows[0]["final_object"]:
                lone = rows[0]["text"]
        source = lone if has_stops and lone is not None else UNKNOWN_SOURCE
        return total, has_stops, real or not placeholders, source

    def _moves(self, rows: list[sqlite3.Row], has_stops: bool, source: str) -> Record:
        forward = [row["logprobs_forward"] for row in rows]
        if has_stops and len(rows) == 1 and rows[0]["step"] == 1:
            return {"states": [rows[0]["text"]], "log_pf": forward, "log_pb": []}
        backward = [row["logprobs_backward"] for row in rows]
        if any(map(_is_placeholder, backward)):
            self._tally["placeholder"] += 1
        record: Record = {
            "states": [source, *(row["text"] for row in rows)],
            "log_pf": forward,
            "log_pb": [None if _is_placeholder(value) else value for value in backward],
        }
        if _ends_summed(rows):
            self._tally["summed"] += 1
            record["log_pf"] = [*forward[:-1], None, None]
            record["total_log_pf"] = None if None in forward else sum(forward)
        return record

    def _ending(self, last: sqlite3.Row) -> Record:
        row = self._sql("SELECT * FROM trajectories WHERE rowid = ?", [last["rowid"]]).fetchone()
        record = self._object(row, "loss", "logprobs_forward")
        if "features" in self._tables:
            record["features"] = self._blob_features(row["final_id"])
        return {"iteration": row["iteration"], "loss": row["loss"], **record}

    def _blob_features(self, final_id: int) -> list[float] | None:
        found = self._sql(
            "SELECT vec FROM features WHERE final_id = ? AND features_valid", [final_id]
        ).fetchone()
        return self._vector(found["vec"], "dtype") if found else None

    def _object(self, row: sqlite3.Row, metrics_after: str, metrics_before: str) -> Record:
        """Metrics and feature columns have the user's names, and are known by their places."""
        names = row.keys()
        end = names.index(metrics_before) if metrics_before in names else len(names)
        named = names[names.index(metrics_after) + 1 : end]
        metrics = {name: row[name] for name in named if isinstance(row[name], int | float)}
        self._reader.notes.ignored.update(name for name in named if isinstance(row[name], str))
        features = None
        if "features_valid" in names and row["features_valid"]:
            features = list(row[names.index("features_valid") + 1 :])
            if len(features) == 1 and isinstance(features[0], bytes):
                features = self._vector(features[0], "testset_dtype")
        reward = np.nan if row["total_reward"] is None else row["total_reward"]  # SQLite has no NaN
        return {"reward": reward, "metrics": metrics, "features": features or None}

    def _vector(self, blob: bytes | None, key: str) -> list[float] | None:
        kind = self._info.get(key) or self._info.get("dtype")
        if not blob:
            return None
        if kind not in ("uint8", "float32") or len(blob) % np.dtype(kind).itemsize:
            raise sqlite3.DataError(f"its features are not of the {key} in feature_info")
        return list(np.frombuffer(blob, kind).astype(float).tolist())


def _ends_summed(rows: list[sqlite3.Row]) -> bool:
    before = rows[-2]["step"] if len(rows) > 1 else 0
    return bool(rows[-1]["final_object"] and rows[-1]["step"] > before + 1)
