"""Which files are logs and validation sets, and which reader each one gets."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from gflowstate.errors import InputError
from gflowstate.ingest.readers import names, parquet, sqlite, text
from gflowstate.ingest.readers.base import Notes, Position, RawRecords, Reader, WholeFileReader
from gflowstate.ingest.readers.log_table import read_log_table
from gflowstate.ingest.readers.named_lines import NamedLinesReader
from gflowstate.ingest.readers.names import ColumnNames as ColumnNames
from gflowstate.ingest.readers.original import OriginalReader
from gflowstate.ingest.readers.tables import Table
from gflowstate.ingest.readers.validation import read_fasta, read_smiles, read_validation_table

JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = parquet.ENDINGS
TABLES = (".csv", ".tsv", ".txt", *PARQUET)
DATABASES = (".db", ".sqlite", ".sqlite3")
REFERENCES = dict.fromkeys((".smi", ".smiles"), read_smiles) | dict.fromkeys(
    (".fasta", ".fa", ".faa", ".fna", ".fas"), read_fasta
)
ENDINGS = JSON_LINES + TABLES + DATABASES
BEFORE_MIGRATION = "data_pre_blob.db"
LOG_FIELDS = frozenset({"kind", "states", "iteration", "trajectory", "step"})
PEEKED_LINES = 100


def unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def ending(path: Path) -> str:
    return unzipped(path).suffix.lower()


def log_files(folder: Path, excluded: Collection[Path] = (), tables: bool = False) -> list[Path]:
    """The files of this folder, not of its subfolders, that are its log.

    With `tables`, Parquet files count even if they may as well be validation sets.
    """
    visible = [
        file
        for file in sorted(set(folder.iterdir()).difference(excluded))
        if file.is_file() and not file.name.startswith(".") and file.name != BEFORE_MIGRATION
    ]
    for endings in ((".jsonl", ".ndjson"), PARQUET, DATABASES):
        # A file beside its own gzipped copy is read once.
        found = {unzipped(file): file for file in visible[::-1] if ending(file) in endings}
        logs = [found[name] for name in sorted(found)]
        if logs := [f for f in logs if (tables and endings is PARQUET) or not _lists_objects(f)]:
            return logs
    return []


def holds_states(file: Path) -> bool:
    """Whether its columns show that it is a log, and not another tool's file."""
    with suppress(InputError):
        fields = names.fields_of(_header(file, {}, lines=1), {})
        return bool(fields if ending(file) in DATABASES else {"state", "states"} & set(fields))
    return False


def open_log(file: Path, position: Position | None, notes: Notes, columns: ColumnNames) -> Reader:
    if ending(file) in JSON_LINES:
        return NamedLinesReader(file, position, notes, columns)
    if ending(file) in DATABASES and "results" not in _tables(file):
        return OriginalReader(file, position, notes, columns)
    if ending(file) in TABLES + DATABASES:
        return _whole(file, position, notes, lambda one: read_log_table(_table(one, columns)))
    if ending(file) in REFERENCES:
        raise InputError(f"{file} holds no samples. Pass it with --validation.")
    raise InputError(
        f"{file}: its name must end in .jsonl, .csv or .tsv, with or without .gz, or in .parquet "
        "or .db."
    )


def open_validation(file: Path, notes: Notes, columns: ColumnNames) -> Reader:
    if ending(file) in JSON_LINES:
        return NamedLinesReader(file, None, notes, columns, kind="validation")
    if ending(file) in REFERENCES:
        return _whole(file, None, notes, REFERENCES[ending(file)])
    return _whole(file, None, notes, lambda one: read_validation_table(_table(one, columns)))


def check_columns(columns: ColumnNames, files: Iterable[Path]) -> None:
    """Refuse a name that none of these files has. Only for names given with this command."""
    for field in columns:
        if names.column_name(field) not in names.USUAL:
            raise InputError(f"--column: {field!r} is none of {', '.join(names.USUAL)}.")
    absent = {names.column_name(name): name for name in columns.values()}
    if len(absent) < len(columns):
        raise InputError("--column: one column cannot hold two fields.")
    headers: dict[tuple[str, ...], Path] = {}
    for file in files if absent else ():
        headers.setdefault(header := tuple(_header(file, columns)), file)
        for name in header:
            absent.pop(names.column_name(name), None)
    if absent and any(headers):
        have = (f"{file} has {names.listed(header)}." for header, file in headers.items() if header)
        raise InputError(f"There is no column {min(absent.values())!r}. {' '.join(have)}")


def _whole(file: Path, position: Position | None, notes: Notes, raw: RawRecords) -> Reader:
    def noted(reader: Reader) -> Iterator[tuple[str, Any]]:
        yield from raw(reader)
        text.note_open_end(reader)

    return WholeFileReader(file, position, notes, noted)


def _table(reader: Reader, columns: ColumnNames) -> Table:
    if ending(reader.path) in DATABASES:
        return sqlite.ResultsTable(reader, _tables(reader.path).get("results", []), columns)
    kind = parquet.ParquetTable if ending(reader.path) in PARQUET else text.TextTable
    return kind(reader, columns)


def _peek(file: Path) -> Reader:
    """A reader whose notes nobody sees."""
    return WholeFileReader(file, None, Notes(), lambda _: iter(()))


def _tables(file: Path) -> dict[str, list[str]]:
    with sqlite.opened(_peek(file)) as connection:
        return sqlite.headers(connection)


def _header(file: Path, columns: ColumnNames, lines: int = PEEKED_LINES) -> list[str]:
    if ending(file) in REFERENCES:
        return []
    if ending(file) in DATABASES:
        tables = _tables(file)
        return [name for one in ("results", "trajectories") for name in tables.get(one, [])]
    if ending(file) not in JSON_LINES:
        return _table(_peek(file), columns).header
    keys: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):  # its reader will say what is wrong
        for line in islice(filter(str.strip, text.lines(_peek(file))), lines):
            record = {**json.loads(line)}
            keys |= {"kind": None} if record.get("kind") in ("header", "clock") else record
    return list(keys)


def _lists_objects(file: Path) -> bool:
    """Whether it is a validation set that lies among a log's files."""
    with suppress(InputError):
        if ending(file) not in DATABASES:
            fields = names.fields_of(_header(file, {}, lines=1), {})
            return "state" in fields and LOG_FIELDS.isdisjoint(fields)
    return False
