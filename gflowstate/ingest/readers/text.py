"""Lines of text files, and rows of CSV and TSV as people and spreadsheets save them."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from gflowstate.ingest.readers import content, names
from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.cells import UNKNOWN
from gflowstate.ingest.readers.names import ColumnNames
from gflowstate.ingest.readers.tables import AmbiguousNumberError, Row, Table
from gflowstate.logger import limits, records

SEPARATORS = "\t,;|"
TITLE_LINES = 30
TEXT_COLUMNS = frozenset({"state", "action", "trajectory", "features"})
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\xa0\u202f])\d{3}(\1\d{3})*([.,]\d+)?")
DECIMAL = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
ACCOUNTED = re.compile(r"\(\d+\.\d+\)|\d+[.,]\d+-")

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.TEXT_CHARACTERS))


def lines(reader: Reader) -> Iterator[str]:
    """Of a plain or gzipped file. A last line without its end marks the reader as open-ended."""
    opener = gzip.open if content.is_zipped(reader.path) else open
    stored, expanded = reader.path.stat().st_size, 0
    try:
        with opener(reader.path, "rt", encoding="utf-8-sig", newline="") as file:
            while line := file.readline(limits.RECORD_BYTES + 1):
                if len(line) > limits.RECORD_BYTES or line.count(",") > limits.RECORD_VALUES:
                    raise reader.error("", "one of its lines is too long")
                expanded += len(line)
                if opener is not open:
                    reader.check_expansion(expanded, stored)
                reader.open_ended = not line.endswith(("\n", "\r"))
                yield line
                if reader.open_ended:  # a writer may have gone on with this line meanwhile
                    return
    except UnicodeDecodeError:
        raise reader.error("", "not UTF-8 text. Save it as 'CSV UTF-8'") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise reader.error("", f"damaged or unfinished gzip data ({error})") from None


def note_open_end(reader: Reader) -> None:
    if reader.open_ended:
        reader.note(
            f"The last line of {reader.path} has no line end, so it may be cut short. "
            "If it is, import again once the file is complete."
        )


class TextTable(Table):
    def __init__(self, reader: Reader, columns: ColumnNames) -> None:
        self._skip, self._separator, self._header = _find_header(reader, columns)
        header = list(self._header)
        while header and not header[-1].strip():
            header.pop()
        super().__init__(reader, header, columns)

    def rows(self) -> Iterator[tuple[str, Row]]:
        # Spaces after separators belong to the layout only if the header has them too.
        spaced = any(name.startswith(" ") for name in self._header[1:])
        width = len(self.columns)
        cells = csv.reader(
            islice(lines(self.reader), self._skip + 1, None),
            delimiter=self._separator,
            skipinitialspace=spaced,
            strict=True,
        )
        place = f"line {self._skip + 2}"
        try:
            for row in cells:
                if len(row) < width and self.reader.open_ended:
                    self.reader.note(
                        f"{self.reader.path}, {place}, lacks some cells and was left out."
                    )
                elif "".join(row).strip() and row not in (self._header, ["```"]):
                    if len(row) < width or "".join(row[width:]).strip():
                        raise self.reader.error(
                            place,
                            f"{len(row)} cells under {width} column names. A text that "
                            f"holds {self._separator!r} must be in quotes, and the last column needs a name",
                        )
                    yield place, dict(zip(self.columns, row, strict=False))
                place = f"line {self._skip + 2 + cells.line_num}"
        except csv.Error as error:
            raise self.reader.error(place, f"not valid CSV ({error})") from None

    def number(self, field: str, cell: str) -> float | None:
        text = cell.strip().replace("−", "-")
        if text.lower() in UNKNOWN:
            return None
        if ACCOUNTED.fullmatch(text):
            raise AmbiguousNumberError(field, f"is {text}. Write a negative number as -1.5")
        grouped = GROUPED.fullmatch(text)
        if grouped and grouped[1] in ".," and not grouped[2] and not grouped[3]:
            if not self._is_decimal_mark(grouped[1]):
                raise AmbiguousNumberError(
                    field,
                    f"is {text}, where {grouped[1]!r} may mark thousands or decimals, which is "
                    "ambiguous. Save the numbers without thousands separators, or with other "
                    "than three decimals",
                )
        elif grouped and not (grouped[3] or "").startswith(grouped[1]):
            text = text.replace(grouped[1], "")
        return records.number(field, text.replace(",", ".") if DECIMAL.fullmatch(text) else text)

    def _is_decimal_mark(self, mark: str) -> bool:
        """Settles a number such as 1,234 by the file's other numbers, or else its separator."""
        if not self._decimal_marks:
            return mark == ("," if self._separator == ";" else ".")
        return self._decimal_marks == {","} if mark == "," else "." in self._decimal_marks

    @cached_property
    def _decimal_marks(self) -> set[str]:
        open_ended = self.reader.open_ended
        cells = (
            cell.strip()
            for _, row in self.rows()
            for name, cell in row.items()
            if name not in TEXT_COLUMNS
        )
        marks = {
            m[1] for cell in cells if (m := DECIMAL.fullmatch(cell)) and not GROUPED.fullmatch(cell)
        }
        self.reader.open_ended = open_ended  # the pass that asked has not reached the end
        return marks


def _find_header(reader: Reader, columns: ColumnNames) -> tuple[int, str, list[str]]:
    """The first line that names a column of states; failing that, the widest, for the message."""
    found = []
    for skipped, line in enumerate(islice(lines(reader), TITLE_LINES)):
        for separator in SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator), [])
            except csv.Error:
                continue
            named, width = names.may_hold_states(cells, columns), sum(map(bool, cells))
            if named and width > 1:
                return skipped, separator, cells
            found.append(((named, width), (skipped, separator, cells)))
    return max(found, key=lambda one: one[0])[1] if found else (0, ",", [])
