"""The `data.db` of the original GFlowState, in both of its layouts."""

import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gflowstate.ingest.readers import names, sqlite
from gflowstate.ingest.readers.base import CompletedError, Notes, Position, Reader, WholeFileReader
from gflowstate.ingest.readers.names import ColumnNames
from gflowstate.ingest.readers.tables import negative_reward
from gflowstate.logger.records import Record

TABLES = ("trajectories", "features", "testset", "feature_info")
"""In the order of copying: a trajectory's features are written after it."""
TESTSET_FEATURE = re.compile(r"f_\d+|features")
UNKNOWN_SOURCE = "(source)"
STEP_COLUMNS = "final_id, step, text, final_object, logprobs_forward, logprobs_backward, rowid"
NOTES = {
    "replayed": "Left out {:,} replayed trajectories: they are stored backwards, without their object.",
    "unfinished": "Left out {:,} trajectories that have no final row.",
    "summed": "In {:,} trajectories the stop was summed into the last move. Their totals are "
    "right; those two probabilities are unknown.",
    "placeholder": "In {:,} trajectories log_pb is the placeholder +2, which is read as unknown.",
    "early": "In {:,} trajectories log_pb is stored one row early. It was moved to its own step.",
}


# A state with several parents is not left backwards with certainty. This counts the moves that say
# so, if backward values are on their own rows and if they are one row early.
CONTRADICTIONS = """
WITH moves AS (
    SELECT text, logprobs_backward AS own, lag(logprobs_backward) OVER steps AS early,
        lag(text) OVER steps AS parent
    FROM trajectories WINDOW steps AS (PARTITION BY final_id ORDER BY step))
SELECT total(own = 0), total(early = 0) FROM moves WHERE parent NOT NULL AND text IN (
    SELECT text FROM moves GROUP BY text HAVING count(DISTINCT parent) > 1)
"""


class OriginalReader(WholeFileReader):
    """The testset has a digest of its own, so that it may change while the trajectories stay."""

    def __init__(
        self, path: Path, position: Position | None, notes: Notes, columns: ColumnNames
    ) -> None:
        self._testset = {name: x for name, x in (position or {}).items() if name == "testset"}
        # Version 0.2.0 counted the testset among the records.
        self._counts_testset = bool(position) and not self._testset
        super().__init__(path, position, notes, lambda _: self._counted)
        self._columns = columns
        self._layout = (position or {}).get("layout")
        self._counted: Iterator[tuple[str, Any]] = iter(())

    def __iter__(self) -> Iterator[Record]:
        with sqlite.opened(self) as connection:
            original = _Original(self, connection, self._columns)
            layout = original.survey()
            earlier = _Layout(*self._layout) if self._layout else layout
            self._counted = original.trajectories(earlier)
            if self._counts_testset:
                self._counted = chain(original.testset(), self._counted)
            records = super().__iter__()
            first = list(islice(records, 1))  # which checks all that was imported before
            if layout != earlier:
                raise CompletedError(f"The new rows of {self.path} show how to read the old ones.")
            self._layout = list(layout)
            if not self._counts_testset:
                yield from self._changed_testset(original)
            yield from chain(first, records)

    def _changed_testset(self, original: "_Original") -> Iterator[Record]:
        digest = blake2b(digest_size=8)
        for _, raw in original.testset():
            digest.update(repr(raw).encode())
        if self._testset != {"testset": digest.hexdigest()}:
            yield from (self.checked(place, raw) for place, raw in original.testset())
        self._testset = {"testset": digest.hexdigest()}

    def position(self) -> Position:
        return super().position() | self._testset | {"layout": self._layout}


class _Layout(NamedTuple):
    source: str
    has_backward: bool
    backward_early: bool


def _is_placeholder(value: float | None) -> bool:
    """+2, or a sum of several."""
    return value is not None and value > 0 and value % 2 == 0


class _Original:
    def __init__(
        self, reader: Reader, connection: sqlite3.Connection, columns: ColumnNames
    ) -> None:
        self._reader = reader
        self._sql = connection.execute
        self._tables = sqlite.headers(connection)
        if "trajectories" not in self._tables:
            raise reader.error(
                "",
                "not a data.db of the original GFlowState, which has a table 'trajectories', nor "
                f"a log with a table 'results'. Its tables are {names.listed(self._tables)}",
            )
        for table in TABLES:
            if table in self._tables:
                sqlite.copy(connection, table, self._tables[table])
        self._sql("DETACH file")
        if "features" in self._tables:
            self._sql("CREATE INDEX by_trajectory ON features (final_id)")
        has_info = "feature_info" in self._tables
        self._info = dict(self._sql("SELECT key, value FROM feature_info")) if has_info else {}
        connection.row_factory = sqlite3.Row
        written = {names.column_name(name): name for name in self._tables["trajectories"]}
        self._column_of = {
            names.column_name(field): written[names.column_name(name)]
            for field, name in columns.items()
            if names.column_name(name) in written
        }
        field = "log_reward" if "log_reward" in self._column_of else "reward"
        self._reward_column = field, self._column_of.get(field, "total_reward")
        self._tally: Counter[str] = Counter()

    def testset(self) -> Iterator[tuple[str, Any]]:
        header = self._tables.get("testset", [])
        features = list(filter(TESTSET_FEATURE.fullmatch, header))
        # Columns that it gained later follow the features.
        fixed = {"id", "text", "total_reward", "features_valid", *features}
        metrics = [name for name in header if name not in fixed]
        for row in self._sql("SELECT * FROM testset ORDER BY rowid") if header else ():
            place = f"testset id {row['id']}"
            fields = self._object(place, row, metrics, features)
            yield place, {"kind": "validation", "state": row["text"], **fields}

    def trajectories(self, layout: _Layout) -> Iterator[tuple[str, Any]]:
        [(total,)] = self._sql("SELECT count(DISTINCT final_id) FROM trajectories")
        for number, rows in enumerate(self._trajectories(), 1):
            self._reader.fraction = number / max(number, total)
            if _is_replayed(rows):
                self._tally["replayed"] += 1
            elif not rows[-1]["final_object"]:
                self._tally["unfinished"] += 1
            else:
                place = f"final_id {rows[0]['final_id']}"
                record = self._moves(rows, layout) | self._ending(place, rows[-1])
                if not layout.has_backward:
                    record["log_pb"] = None
                yield place, record
        for name, count in self._tally.items():
            self._reader.note(NOTES[name].format(count))
        if layout.source == UNKNOWN_SOURCE:
            self._reader.note(
                f"The file does not hold the source state; it is named {layout.source}."
            )

    def _trajectories(self) -> Iterator[list[sqlite3.Row]]:
        rows = self._sql(f"SELECT {STEP_COLUMNS} FROM trajectories ORDER BY final_id, step")
        return (list(group) for _, group in groupby(rows, key=lambda row: row["final_id"]))

    def survey(self) -> _Layout:
        """What only the whole file shows."""
        lone = set()
        seen: Counter[str] = Counter()
        for rows in self._trajectories():
            if _is_replayed(rows) or not rows[-1]["final_object"]:
                continue
            backward = [row["logprobs_backward"] or 0 for row in rows]
            seen["placeholder"] += any(map(_is_placeholder, backward))
            seen["real"] += min(backward) < 0
            seen["real first"] += backward[0] < 0
            seen["last"] += backward[-1] != 0
            if _is_lone(rows):
                lone.add(str(rows[0]["text"]))
            else:
                seen["stop" if _ends_summed(rows) else "no stop"] += 1
        # Only where every trajectory ends in a stop is a lone row the source, and not one move.
        has_source = len(lone) == 1 and seen["stop"] and not seen["no stop"]
        early = False
        if seen["real"] and not seen["last"]:
            if_own, if_early = self._sql(CONTRADICTIONS).fetchone()
            early = if_early < if_own or (if_early == if_own and seen["real first"] > 0)
        has_backward = bool(seen["real"] or not seen["placeholder"])
        return _Layout(lone.pop() if has_source else UNKNOWN_SOURCE, has_backward, early)

    def _moves(self, rows: list[sqlite3.Row], layout: _Layout) -> Record:
        forward = [row["logprobs_forward"] for row in rows]
        if _is_lone(rows) and rows[0]["text"] == layout.source:
            return {"states": [layout.source], "log_pf": forward, "log_pb": []}
        backward = [row["logprobs_backward"] for row in rows]
        if layout.backward_early:
            self._tally["early"] += 1
            backward = [0.0, *backward[:-1]]  # the source's row, which held the first, is not kept
        if any(map(_is_placeholder, backward)):
            self._tally["placeholder"] += 1
        record: Record = {
            "states": [layout.source, *(row["text"] for row in rows)],
            "log_pf": forward,
            "log_pb": [None if _is_placeholder(value) else value for value in backward],
        }
        if _ends_summed(rows):
            self._tally["summed"] += 1
            record["log_pf"] = [*forward[:-1], None, None]
            record["total_log_pf"] = None if None in forward else sum(forward)
        return record

    def _ending(self, place: str, last: sqlite3.Row) -> Record:
        row = self._sql("SELECT * FROM trajectories WHERE rowid = ?", [last["rowid"]]).fetchone()
        # Metrics and feature columns have the user's names, and are known by their places.
        header = self._tables["trajectories"]
        metrics = header[header.index("loss") + 1 : header.index("logprobs_forward")]
        features = (
            header[header.index("features_valid") + 1 :] if "features_valid" in header else []
        )
        record = self._object(place, row, metrics, features)
        if name := self._column_of.get("condition"):
            record["condition"] = row[name] if isinstance(row[name], str) else {name: row[name]}
        if "features" in self._tables:
            record["features"] = self._blob_features(row["final_id"])
        loss = row[self._column_of.get("loss", "loss")]
        return {"iteration": row["iteration"], "loss": loss, **record}

    def _blob_features(self, final_id: int) -> list[float] | None:
        found = self._sql(
            "SELECT vec FROM features WHERE final_id = ? AND features_valid", [final_id]
        ).fetchone()
        return self._vector(found["vec"], "dtype") if found else None

    def _object(
        self, place: str, row: sqlite3.Row, named: list[str], feature_columns: list[str]
    ) -> Record:
        metrics = {name: row[name] for name in named if isinstance(row[name], int | float)}
        self._reader.notes.ignored.update(name for name in named if isinstance(row[name], str))
        features = None
        if feature_columns and row["features_valid"]:
            features = [row[name] for name in feature_columns]
            if isinstance(features[0], bytes | None):
                features = self._vector(features[0], "testset_dtype")
        return {**self._reward(place, row), "metrics": metrics, "features": features or None}

    def _reward(self, place: str, row: sqlite3.Row) -> Record:
        field, name = self._reward_column
        if name not in row.keys():  # noqa: SIM118
            return {}
        value = math.nan if row[name] is None else row[name]  # SQLite has no NaN
        if field == "reward" and -math.inf < value < 0:
            raise self._reader.error(place, f"{name} {negative_reward(value, name)}")
        return {field: value}

    def _vector(self, blob: bytes | None, key: str) -> list[float] | None:
        kind = self._info.get(key) or self._info.get("dtype")
        if not blob:
            return None
        if kind not in ("uint8", "float32") or len(blob) % np.dtype(kind).itemsize:
            raise sqlite3.DataError(f"its features are not of the {key} in feature_info")
        return list(np.frombuffer(blob, kind).astype(float).tolist())


def _is_replayed(rows: list[sqlite3.Row]) -> bool:
    return any(_is_placeholder(row["logprobs_forward"]) for row in rows)


def _is_lone(rows: list[sqlite3.Row]) -> bool:
    return len(rows) == 1 and bool(rows[0]["step"] == 1)


def _ends_summed(rows: list[sqlite3.Row]) -> bool:
    before = rows[-2]["step"] if len(rows) > 1 else 0
    return bool(rows[-1]["final_object"] and rows[-1]["step"] > before + 1)
