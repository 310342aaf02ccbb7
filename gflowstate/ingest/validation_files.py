"""The validation objects that a run has from files of their own, rather than from its log."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b, file_digest
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.columns import Columns, stacked
from gflowstate.ingest.choices import ValidationFile
from gflowstate.ingest.columns import read_columns
from gflowstate.ingest.numbering import Numbering
from gflowstate.ingest.readers.base import Notes, Reader
from gflowstate.ingest.readers.formats import ColumnNames, open_validation
from gflowstate.logger.records import Record


@dataclass(frozen=True)
class ValidationSet:
    """A file's rows, with the columns whose states they name."""

    path: str
    digest: str
    rows: pa.Table
    columns: Columns


def digest_of(file: Path, names: ColumnNames) -> str:
    with file.open("rb") as content:
        digest = file_digest(content, lambda: blake2b(digest_size=8))
    digest.update(repr(sorted(names.items())).encode() if names else b"")
    return digest.hexdigest()


def read_set(
    file: Path, log: str, digest: str, names: ColumnNames, notes: list[str]
) -> ValidationSet:
    reader = open_validation(file, Notes(), names)
    columns, _ = read_columns([("", records_of(reader))], Columns())
    notes += reader.notes.lines()
    return ValidationSet(place(file, log), digest, columns.tables["validation"], columns)


def records_of(reader: Reader) -> Iterator[Record]:
    records = (record for record in reader if record.get("kind") == "validation")
    if (first := next(records, None)) is None:
        raise reader.error("", "it holds no validation objects")
    return chain([first], records)


def place(file: Path, log: str) -> str:
    return str(file.relative_to(log) if file.parent.is_relative_to(log) else file)


def sets_of(columns: Columns, files: tuple[ValidationFile, ...]) -> list[ValidationSet]:
    table = columns.tables["validation"]
    return [ValidationSet(f.path, f.digest, table[f.start : f.end], columns) for f in files]


def without(old: ValidationSet, columns: Columns) -> ValidationSet:
    """Less the objects that these columns list."""
    listed = columns.text_column(columns.array("validation", "key"))
    is_listed = pc.is_in(old.columns.text_column(old.rows["key"]), listed.combine_chunks())
    return replace(old, rows=old.rows.filter(pc.invert(is_listed)))


def with_set(
    columns: Columns, files: tuple[ValidationFile, ...], new: ValidationSet
) -> tuple[Columns, tuple[ValidationFile, ...]]:
    """The set takes the place of its earlier self: the file at its path, or with its content."""
    table, kept, removed = columns.tables["validation"], [], 0
    for file in files:
        start, end = file.start - removed, file.end - removed
        if file.path == new.path or file.digest == new.digest:
            table, removed = stacked([table[:start], table[end:]]), removed + end - start
        else:
            kept.append(replace(file, start=start, end=end))
    numbering = Numbering(replace(columns, tables={**columns.tables, "validation": _used(table)}))
    rows = _used(new.rows)
    data = {name: rows[name].combine_chunks() for name in rows.column_names}
    texts = new.columns.text_column(data["key"]).combine_chunks()
    numbering.add("validation", data | {"key": numbering.number("states", texts)})
    added = ValidationFile(new.path, new.digest, table.num_rows, table.num_rows + rows.num_rows)
    return numbering.columns(), (*kept, added)


def _used(table: pa.Table) -> pa.Table:
    """Without the metrics that only other rows had."""
    unused = [n for n in table.column_names if ":" in n and table[n].null_count == table.num_rows]
    return table.drop_columns(unused)
