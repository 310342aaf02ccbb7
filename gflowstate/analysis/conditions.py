"""A run seen under some of its conditions."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.statistics import Ints, Mask

LISTED_VALUES = 12
"""A number with more values than this is chosen by range."""


@dataclass(frozen=True, eq=False)
class Restricted(Columns):
    """Columns in which only the `kept` samples are ever in range. All keep their numbers."""

    condition: tuple[str, ...] = ()
    kept: Mask = field(default_factory=lambda: np.empty(0, bool))

    @classmethod
    def of(cls, columns: Columns, condition: tuple[str, ...]) -> "Restricted":
        given = {one.name: getattr(columns, one.name) for one in fields(Columns)}
        restricted = cls(**given, condition=condition, kept=_meeting(columns, condition))
        # The views that were derived from the tables hold for both.
        vars(restricted).update(vars(columns), objects=columns.objects)
        return restricted

    def in_range(self, span: Span) -> Mask:
        return super().in_range(span) & self.kept


def values_of(column: "pd.Series[Any]") -> list[str] | None:
    """Those of a text, or of a number that has few; else None."""
    values = sorted(column.dropna().unique().tolist())
    is_range = pd.api.types.is_numeric_dtype(column) and len(values) > LISTED_VALUES
    return None if is_range else list(map(str, values))


def typical(column: "pd.Series[Any]", group: Ints) -> "pd.Series[Any]":
    """Each group's mean of a number, or its commonest text."""
    if pd.api.types.is_numeric_dtype(column):
        return column.groupby(group).mean()
    counts = column.groupby([group, column], observed=True).size().sort_values(kind="stable")
    pairs = counts.index.to_frame(index=False).set_axis(["group", "value"], axis=1)
    last = pairs.drop_duplicates("group", keep="last").set_index("group")
    return pd.Series(last["value"].astype(str), name=column.name)


def applies(columns: Columns, condition: tuple[str, ...]) -> bool:
    """A condition is a column, and then "is" with values or "between" with two numbers."""
    if len(condition) < 3 or condition[0] not in columns.conditions:
        return False
    if not pd.api.types.is_numeric_dtype(columns.samples[condition[0]]):
        return condition[1] == "is"
    return bool(pd.to_numeric(pd.Series(condition[2:]), errors="coerce").notna().all())


def _meeting(columns: Columns, condition: tuple[str, ...]) -> Mask:
    column, values = columns.samples[condition[0]], condition[2:]
    if not pd.api.types.is_numeric_dtype(column):
        return np.asarray(column.isin(values))
    numbers = list(map(float, values))
    if condition[1] == "between":
        return np.asarray(column.between(min(numbers), max(numbers)))
    return np.asarray(column.isin(numbers))
