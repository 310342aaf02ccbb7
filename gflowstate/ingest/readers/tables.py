"""What tables of every format share: named columns, and the fields of an object in a row."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gflowstate.errors import InputError, shorten
from gflowstate.ingest.readers import cells, names
from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.names import ColumnNames
from gflowstate.logger import records
from gflowstate.logger.records import FieldError, Record

FEATURE_COLUMN = re.compile(r"(?:f_|features?_?)(\d{1,9})")
CONDITION_PREFIX = "ci_"
TOTALS = ("total", "totals", "grand total", "sum")
Row = dict[str, Any]


class AmbiguousNumberError(FieldError):
    """Its column is one of numbers, and must not be passed over as one of texts."""


class Table(ABC):
    def __init__(self, reader: Reader, header: Sequence[str], columns: ColumnNames) -> None:
        self.reader = reader
        self.header = list(header)
        try:
            self.columns = names.fields_of(header, columns)
        except InputError as problem:
            raise reader.error("header", problem) from None
        self._written = dict(zip(self.columns, header, strict=True))
        # Recursion's logs name their conditions `ci_*`. Elsewhere that is a confidence interval.
        self._recursion = "condition" not in self.columns and "r" in map(names.column_name, header)
        self._with_numbers: set[str] = set()
        self._with_texts: set[str] = set()
        self._rewards: list[float] = []
        pairs = zip(header, self.columns, strict=True)
        reader.notes.ignored.update(name for name, field in pairs if name.strip() and not field)

    @abstractmethod
    def rows(self) -> Iterator[tuple[str, Row]]:
        """Each row by field, with its place."""

    def number(self, field: str, cell: Any) -> float | None:
        return None if cell is None else records.number(field, cell)

    def name_of(self, field: str) -> str:
        """The column that holds it."""
        return names.column_name(self._written[field])

    def lacks(self, field: str, problem: str) -> InputError:
        return self.reader.error("", names.missing(problem, field, self.header))

    def converted(self, convert: Callable[[Row], Record]) -> Iterator[tuple[str, Record]]:
        """Each row through `convert`, with its place added to any complaint."""
        for place, row in self.rows():
            try:
                record = convert(row)
            except FieldError as problem:
                raise self.reader.error(place, problem) from None
            yield place, record
        notes = self.reader.notes
        notes.ignored.update(map(shorten, self._with_texts - self._with_numbers))
        if mixed := sorted(self._with_texts & self._with_numbers):
            notes.messages.append(
                f"In {self.reader.path}, the cells of {names.listed(mixed)} that are not numbers "
                "are read as unknown."
            )

    def state(self, row: Row) -> Any:
        """Spaces may be part of a state, but not of a molecule or a sequence."""
        text = cells.state_text(row["state"])
        return text.strip() if isinstance(text, str) and self.name_of("state") != "state" else text

    def check_not_total(self, state: Any, fields: Record) -> None:
        """For tables with a row per object, under which a spreadsheet may have put a sum."""
        reward: Any = fields.get("reward", fields.get("log_reward", math.nan))
        if (
            str(state).strip(" :").lower() in TOTALS
            and len(self._rewards) > 1
            and math.isclose(reward, sum(self._rewards), rel_tol=1e-3)
        ):
            raise FieldError("state", "seems to be a total of the rows above. Remove this row")
        if not math.isnan(reward):
            self._rewards.append(reward)

    def object_fields(self, row: Row, taken: frozenset[str]) -> Record:
        """Reward, features, condition and metrics. Any other column of numbers is a metric."""
        record: Record = {}
        metrics: dict[str, Any] = {}
        conditions: dict[str, Any] = {}
        features: dict[int, float | None] = {}
        for name, cell in row.items():
            if name in taken or name.startswith(("unnamed:", "__")) or not name:
                continue
            if name in records.SCALARS:
                record[name] = self.number(name, cell)
            elif name == "features":
                record[name] = cells.as_list(name, cell)
            elif name == "on_policy":
                record[name] = cells.truth(name, cell)
            elif name == "condition":
                record[name] = self._condition(cell)
            elif name == "metrics" and (not isinstance(cell, str) or cell.startswith("{")):
                metrics.update(cells.as_mapping(name, cell))
            elif column := FEATURE_COLUMN.fullmatch(name):
                features[int(column[1])] = self.number(name, cell)
            elif (value := self._number_if_any(name, cell)) is None:
                continue
            elif self._recursion and name.startswith(CONDITION_PREFIX):
                conditions[name.removeprefix(CONDITION_PREFIX)] = value
            else:
                metrics[name] = value
        if -math.inf < (record.get("reward") or 0) < 0:
            raise FieldError("reward", negative_reward(record["reward"], self.name_of("reward")))
        if any(value is not None for value in features.values()):
            record["features"] = [features[index] for index in sorted(features)]
        if conditions:
            record["condition"] = conditions
        record["metrics"] = {name: value for name, value in metrics.items() if value is not None}
        return {name: value for name, value in record.items() if value is not None}

    def _number_if_any(self, name: str, cell: Any) -> float | None:
        try:
            value = self.number(name, cell)
        except AmbiguousNumberError:
            raise
        except FieldError:
            self._with_texts.add(name)
            return None
        if value is not None:
            self._with_numbers.add(name)
        return value

    def _condition(self, cell: Any) -> Any:
        if isinstance(cell, dict | list):
            return cells.as_mapping("condition", cell)
        try:
            value = self.number("condition", cell)
        except AmbiguousNumberError:
            raise
        except FieldError:
            return str(cell)
        return None if cells.is_blank(value) else {self.name_of("condition"): value}


def negative_reward(value: float, column: str) -> str:
    return f"is negative ({value}). If it is a log reward, use --column log_reward={column}"
