"""Rows of CSV, TSV and Parquet files, as people and spreadsheets save them."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from gflowstate.errors import InputError, shorten
from gflowstate.ingest.readers.base import Reader
from gflowstate.logger import limits, records
from gflowstate.logger.records import FieldError, Record, field_name

SEPARATORS = ",;\t|"
TITLE_LINES = 30
TEXT_COLUMNS = frozenset({"state", "action", "trajectory", "features"})
UNKNOWN = frozenset({"", "na", "n/a", "null", "none", "#n/a"})
FEATURE_COLUMN = re.compile(r"(?:f_|features?_?)(\d+)")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\xa0\u202f])\d{3}(\1\d{3})*([.,]\d+)?")
DECIMAL = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
Row = dict[str, Any]

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.TEXT_CHARACTERS))


class ParquetTable:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        with self._plain_errors():
            self._file = pq.ParquetFile(reader.path)
            meta = self._file.metadata
            groups = map(meta.row_group, range(meta.num_row_groups))
            columns = [group.column(i) for group in groups for i in range(group.num_columns)]
            self.columns = _column_names(reader, self._file.schema_arrow.names)
        expanded = sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in columns)
        reader.check_expansion(expanded, reader.path.stat().st_size)

    def rows(self) -> Iterator[tuple[str, Row]]:
        number = 0
        with self._plain_errors():
            for batch in self._file.iter_batches(batch_size=256):
                for row in batch.rename_columns(self.columns).to_pylist():
                    number += 1
                    yield f"row {number}", row
                self._reader.fraction = number / self._file.metadata.num_rows

    def number(self, field: str, cell: Any) -> float | None:
        return None if cell is None else records.number(field, cell)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise self._reader.error(
                "", f"not readable as Parquet ({shorten(str(error), 100)})"
            ) from None


class TextTable:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._skip, self._separator, self._header = self._find_header()
        self.columns = _column_names(reader, self._header)

    def rows(self) -> Iterator[tuple[str, Row]]:
        # Spaces after separators belong to the layout only if the header has them too.
        spaced = any(name.startswith(" ") for name in self._header[1:])
        width = len(self.columns)
        with self._lines() as lines:
            cells = csv.reader(
                islice(lines, self._skip + 1, None),
                delimiter=self._separator,
                skipinitialspace=spaced,
                strict=True,
            )
            place = f"line {self._skip + 2}"
            try:
                for row in cells:
                    if "".join(row).strip() and row != self._header:
                        if len(row) < width or "".join(row[width:]).strip():
                            raise self._reader.error(
                                place,
                                f"{len(row)} cells under {width} column names. A text that "
                                f"holds {self._separator!r} must be in quotes",
                            )
                        yield place, dict(zip(self.columns, row, strict=False))
                    place = f"line {self._skip + 2 + cells.line_num}"
            except csv.Error as error:
                raise self._reader.error(place, f"not valid CSV ({error})") from None

    def number(self, field: str, cell: str) -> float | None:
        text = cell.strip().replace("−", "-")
        if text.lower() in UNKNOWN:
            return None
        grouped = GROUPED.fullmatch(text)
        if grouped and grouped[1] in ".," and not grouped[2] and not grouped[3]:
            if not self._is_decimal_mark(grouped[1]):
                raise FieldError(
                    field,
                    f"is {text}, where {grouped[1]!r} may mark thousands or decimals. "
                    "Save the numbers without thousands separators",
                )
        elif grouped and not (grouped[3] or "").startswith(grouped[1]):
            text = text.replace(grouped[1], "")
        return records.number(field, text.replace(",", ".") if DECIMAL.fullmatch(text) else text)

    def _is_decimal_mark(self, mark: str) -> bool:
        """Settles a number such as 1,234 by the file's other numbers."""
        if mark == ".":
            return self._decimal_marks != {","}
        return self._decimal_marks == {","} or (not self._decimal_marks and self._separator == ";")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        cells = (
            cell.strip()
            for _, row in self.rows()
            for name, cell in row.items()
            if name not in TEXT_COLUMNS
        )
        return {
            m[1] for cell in cells if (m := DECIMAL.fullmatch(cell)) and not GROUPED.fullmatch(cell)
        }

    def _find_header(self) -> tuple[int, str, list[str]]:
        with self._lines() as lines:
            for skipped, line in enumerate(islice(lines, TITLE_LINES)):
                for separator in SEPARATORS:
                    try:
                        cells = next(csv.reader([line], delimiter=separator), [])
                    except csv.Error:
                        continue
                    if len(cells) > 1 and "state" in map(_column_name, cells):
                        return skipped, separator, cells
        raise self._reader.error(
            "", f"no header with a 'state' column among others in its first {TITLE_LINES} lines"
        )

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        def bounded(file: TextIO) -> Iterator[str]:
            while line := file.readline(limits.RECORD_BYTES + 1):
                if len(line) > limits.RECORD_BYTES or line.count(",") > limits.RECORD_VALUES:
                    raise self._reader.error("", "one of its lines is too long")
                yield line

        try:
            with self._reader.path.open(encoding="utf-8-sig", newline="") as file:
                yield bounded(file)
        except UnicodeDecodeError:
            raise self._reader.error("", "not UTF-8 text. Save it as 'CSV UTF-8'") from None


Table = ParquetTable | TextTable


def open_table(reader: Reader) -> Table:
    is_parquet = reader.path.suffix.lower() in (".parquet", ".pq")
    return ParquetTable(reader) if is_parquet else TextTable(reader)


def converted(
    reader: Reader, table: Table, convert: Callable[[Row], Record]
) -> Iterator[tuple[str, Record]]:
    """Each row through `convert`, with its place added to any complaint."""
    for place, row in table.rows():
        try:
            record = convert(row)
        except FieldError as problem:
            raise reader.error(place, problem) from None
        yield place, record


def object_fields(reader: Reader, table: Table, row: Row, taken: frozenset[str]) -> Record:
    """Reward, features and metrics. Any other column of numbers is a metric."""
    record: Record = {}
    metrics: dict[str, Any] = {}
    features: dict[int, float | None] = {}
    for name, cell in row.items():
        if name in taken or name.startswith(("unnamed:", "__")) or not name:
            continue
        if name in records.SCALARS:
            record[name] = table.number(name, cell)
        elif name == "features":
            record[name] = _json_list(cell) if isinstance(cell, str) else cell
        elif name == "metrics" and not isinstance(cell, str):
            metrics.update(as_mapping(cell))
        elif column := FEATURE_COLUMN.fullmatch(name):
            features[int(column[1])] = table.number(name, cell)
        else:
            try:
                metrics[name] = table.number(name, cell)
            except InputError as problem:
                if isinstance(cell, str) and GROUPED.fullmatch(cell.strip()):
                    raise problem from None
                reader.notes.ignored.add(shorten(name))
    if any(value is not None for value in features.values()):
        record["features"] = [features[index] for index in sorted(features)]
    record["metrics"] = {name: value for name, value in metrics.items() if value is not None}
    return {name: value for name, value in record.items() if value is not None}


def as_mapping(cell: Any) -> Mapping[str, Any]:
    """Parquet holds named numbers as a struct, or as a map, which arrives as pairs."""
    try:
        return dict(cell or {})
    except (TypeError, ValueError):
        raise FieldError("metrics", "must map names to numbers") from None


def _json_list(cell: str) -> Any:
    try:
        return json.loads(cell) if cell.strip() else None
    except (ValueError, RecursionError):
        raise FieldError("features", "must be a list such as [0.5, 1]") from None


def _column_name(cell: str) -> str:
    return field_name(cell.strip().strip('"'))


def _column_names(reader: Reader, header: list[str]) -> list[str]:
    names = list(map(_column_name, header))
    while names and not names[-1]:
        names.pop()
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise reader.error("header", f"the column {shorten(name)!r} appears twice")
        seen.add(name)
    return names
