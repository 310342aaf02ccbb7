"""Splits padded arrays or tensors into one set of fields per trajectory.

NumPy, torch and JAX values are read through `tolist`, so none of them is imported.
"""

from collections.abc import Mapping
from typing import Any

from gflowstate.logger.records import STEP_FIELDS, FieldError, Record, whole_number


def plain(value: Any) -> Any:
    """An array, tensor or tuple as a list; a zero-dimensional one as a number."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def split(fields: Record, lengths: Any, time_major: bool, stop: bool) -> list[Record]:
    """`lengths` counts each trajectory's states; `stop` says whether a stop action follows."""
    steps = {name: _rows(name, fields[name], time_major) for name in STEP_FIELDS if name in fields}
    if "states" not in steps:
        raise FieldError("states", "is missing")
    size = len(steps["states"])
    if lengths is not None:
        counts = [whole_number("lengths", n) for n in _per_trajectory("lengths", lengths, size)]
        steps = {name: _unpad(name, rows, counts, stop) for name, rows in steps.items()}
    elif time_major:
        raise FieldError("lengths", "is needed with time_major=True")
    return spread(fields | steps, size)


def spread(fields: Record, size: int) -> list[Record]:
    """One record per entry of the fields. Named numbers have an entry per record under each name."""
    columns = {}
    for field, value in fields.items():
        if isinstance(value, Mapping):
            named = {name: _per_trajectory(f"{field}.{name}", v, size) for name, v in value.items()}
            columns[field] = [{name: v[i] for name, v in named.items()} for i in range(size)]
        elif value is not None:
            columns[field] = _per_trajectory(field, value, size)
    return [{name: column[i] for name, column in columns.items()} for i in range(size)]


def _rows(field: str, value: Any, time_major: bool) -> list[Any]:
    outer = plain(value)
    rows = list(map(plain, outer)) if isinstance(outer, list) else [outer]
    if not all(isinstance(row, list) for row in rows):
        raise FieldError(field, "must have two dimensions: trajectories and steps")
    if not time_major:
        return rows
    if len(set(map(len, rows))) > 1:
        raise FieldError(field, "must be rectangular with time_major=True")
    return [list(column) for column in zip(*rows, strict=True)]


def _unpad(field: str, rows: list[Any], counts: list[int], stop: bool) -> list[Any]:
    fewer = 0 if field == "states" or (stop and field != "log_pb") else 1
    if not rows and max(counts, default=0) <= fewer:
        return [[] for _ in counts]  # no time steps at all, so the batch size was not visible
    rows = _per_trajectory(field, rows, len(counts))
    for row, count in zip(rows, counts, strict=True):
        if count < 1:
            raise FieldError("lengths", f"holds {count}; every trajectory has a source state")
        if len(row) < count - fewer:
            problem = f"has {len(row)} steps; {count} states need {count - fewer}."
            if field != "states" and not fewer:
                problem += " Pass stop=False if there is no stop action."
            raise FieldError(field, problem)
    return [row[: count - fewer] for row, count in zip(rows, counts, strict=True)]


def _per_trajectory(field: str, value: Any, size: int) -> list[Any]:
    """One value stands for the whole batch."""
    values = plain(value)
    if not isinstance(values, list):
        return [values] * size
    if len(values) != size:
        raise FieldError(field, f"has {len(values)} entries for {size} trajectories")
    return values
