"""Tables with one row per step."""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

from gflowstate.errors import shorten
from gflowstate.ingest.readers import cells
from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.tables import Row, Table
from gflowstate.logger.records import FieldError, Record, whole_number

REQUIRED = ("iteration", "trajectory", "step", "state")
NUMBERS = ("iteration", "step", "log_pf", "log_pb")
STEP_COLUMNS = frozenset({*REQUIRED, "action", "log_pf", "log_pb"})


def read_steps(table: Table) -> Iterator[tuple[str, Any]]:
    if missing := [name for name in REQUIRED if name not in table.columns]:
        raise table.lacks(missing[0], f"a table of steps needs the columns {', '.join(missing)}")
    reader = table.reader
    ordinals: dict[tuple[int, str], int] = {}

    def step(row: Row) -> Record:
        if row["trajectory"] in (None, ""):
            raise FieldError("trajectory", "is missing")
        if not isinstance(state := table.state(row), str):
            raise FieldError("state", f"must be text, not {shorten(repr(row['state']))}")
        numbers: Record = {name: table.number(name, row[name]) for name in NUMBERS if name in row}
        action, trajectory = row.get("action"), str(row["trajectory"]).strip()
        iteration = whole_number("iteration", numbers["iteration"])
        return {
            **numbers,
            "iteration": iteration,
            "step": whole_number("step", numbers["step"]),
            "ordinal": ordinals.setdefault((iteration, trajectory), len(ordinals)),
            "state": state,
            "action": None if action is None or str(action) in ("", "nan") else str(action),
            "object": table.object_fields(row, STEP_COLUMNS),
        }

    # Rows come in any order; a temporary database sorts them without holding them in memory.
    with closing(sqlite3.connect("")) as sorter:
        sorter.execute("CREATE TABLE steps (ordinal, step, place, fields)")
        sorter.executemany(
            "INSERT INTO steps VALUES (?, ?, ?, ?)",
            (
                (row["ordinal"], row["step"], place, json.dumps(row, default=str))
                for place, row in table.converted(step)
            ),
        )
        ordered = sorter.execute("SELECT ordinal, place, fields FROM steps ORDER BY ordinal, step")
        for ordinal, group in groupby(ordered, key=lambda row: row[0]):
            rows = [{**json.loads(fields), "place": place} for _, place, fields in group]
            reader.fraction = ordinal / len(ordinals)
            place = f"the trajectory at {rows[0]['place']}"
            unfinished = reader.open_ended and ordinal == len(ordinals) - 1
            rewards = (row["object"].keys() & {"reward", "log_reward"} for row in rows)
            if unfinished and not any(rewards):
                reader.note(f"In {reader.path}, {place} has no reward yet and was left out.")
            else:
                yield place, _trajectory(reader, rows)


def _trajectory(reader: Reader, rows: list[Row]) -> Record:
    for due, row in enumerate(rows, min(1, rows[0]["step"])):
        if row["step"] != due:
            raise reader.error(row["place"], f"field 'step' is {row['step']} where {due} is due")
    first, last = rows[0], rows[-1]
    if cells.is_blank(last["action"]) and cells.is_blank(last.get("log_pf")):
        last["action"] = None
    # NumPy and the csv module write an empty cell as nan.
    for name in ("log_pb",) if last["action"] else ("log_pb", "log_pf"):
        if math.isnan(last.get(name) or 0):
            last[name] = None
    shifted = first.get("log_pf") is first.get("log_pb") is None and last.get("log_pf") is not None
    if last.get("log_pb") or (shifted and all(row["log_pf"] is not None for row in rows[1:])):
        raise reader.error(
            last["place"],
            "log_pf and log_pb seem to describe the move into each row's state. They must "
            "describe the move out of it, so log_pb is empty on a trajectory's last row",
        )
    moves = rows if last.get("log_pf") is not None or last["action"] else rows[:-1]
    record: Record = {"metrics": {}}
    for row in rows:
        metrics = _latest(record["metrics"], row["object"]["metrics"])
        record = _latest(record, row["object"]) | {"metrics": metrics}
    record |= {"iteration": first["iteration"], "states": [row["state"] for row in rows]}
    if "log_pf" in first:
        record["log_pf"] = [row["log_pf"] for row in moves]
    if "log_pb" in first:
        record["log_pb"] = [row["log_pb"] for row in rows[:-1]]
    if any(row["action"] for row in moves):
        record["actions"] = [row["action"] for row in moves]
    return record


def _latest(earlier: Record, later: Record) -> Record:
    """The later values, except that a NaN does not replace a number."""
    return earlier | {name: x for name, x in later.items() if x == x or name not in earlier}
