"""Logs as tables: a row is a step, a trajectory, or a sample without its steps."""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

from gflowstate.ingest.readers import cells
from gflowstate.ingest.readers.step_table import read_steps
from gflowstate.ingest.readers.tables import Row, Table
from gflowstate.logger.records import STEP_FIELDS, Record

AS_THEY_ARE = frozenset({"kind", "state", "format", "environment", "config"})


def read_log_table(table: Table) -> Iterator[tuple[str, Any]]:
    has = set(table.columns)
    if not has & {"state", "states"}:
        raise table.lacks("state", "it has no header with a 'state' column")
    if not has & {"reward", "log_reward"}:
        raise table.lacks("reward", "a log needs 'reward' or 'log_reward'")
    if "states" in has:
        if "iteration" not in has:
            raise table.lacks("iteration", "a table of trajectories needs 'iteration'")
        return _read_trajectories(table)
    return read_steps(table) if has & {"trajectory", "step", "action"} else _read_samples(table)


def _read_trajectories(table: Table) -> Iterator[tuple[str, Any]]:
    taken = AS_THEY_ARE | {"iteration", *STEP_FIELDS}

    def trajectory(row: Row) -> Record:
        record = table.object_fields(row, taken)
        record |= {name: row[name] for name in AS_THEY_ARE & row.keys()}
        record |= {name: cells.as_list(name, row[name]) for name in STEP_FIELDS if name in row}
        record["iteration"] = table.number("iteration", row["iteration"])
        # The digest of what is imported depends on the fields' order, which is the columns'.
        return cells.with_text_states({name: None for name in row if name in record} | record)

    return table.converted(trajectory)


def _read_samples(table: Table) -> Iterator[tuple[str, Any]]:
    numbers = count()
    taken = frozenset({"state", "iteration", "log_pf", "log_pb"})

    def sample(row: Row) -> Record:
        state, record = table.state(row), table.object_fields(row, taken)
        table.check_not_total(state, record)
        if not record.keys() & {"reward", "log_reward"}:
            record["reward"] = math.nan  # which SQLite and pandas write as nothing
        for name in sorted(row.keys() & {"log_pf", "log_pb"}):
            record.setdefault(f"total_{name}", table.number(name, row[name]))
        given = "iteration" in row
        iteration = table.number("iteration", row["iteration"]) if given else next(numbers)
        return {"iteration": iteration, "states": [state], **record}

    yield from table.converted(sample)
    numbered = "" if "iteration" in table.columns else ", and its number as the iteration"
    note = (
        f"There are no steps: each row is read as a sample{numbered}. "
        "If this is a validation set, pass it with --validation."
    )
    if note not in table.reader.notes.messages:
        table.reader.note(note)
