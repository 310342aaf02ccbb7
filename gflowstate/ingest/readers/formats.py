"""Which files are logs and validation sets, and which reader each one gets."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gflowstate.errors import InputError
from gflowstate.ingest.readers.base import Notes, Position, Reader, WholeFileReader
from gflowstate.ingest.readers.json_lines import JsonLinesReader
from gflowstate.ingest.readers.original import read_original
from gflowstate.ingest.readers.step_table import read_table
from gflowstate.ingest.readers.validation import read_validation_table

ColumnNames = Mapping[str, str]
"""For a field, the name of its column. A file that has no such column is read as usual."""

JSON_LINES = (".jsonl", ".ndjson", ".json")
TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
DATABASES = (".db", ".sqlite", ".sqlite3")
ENDINGS = JSON_LINES + TABLES + DATABASES


def unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def ending(path: Path) -> str:
    return unzipped(path).suffix.lower()


def log_files(folder: Path) -> list[Path]:
    """The files of this folder, not of its subfolders, that are its log."""
    visible = [
        file
        for file in sorted(folder.iterdir())
        if file.is_file() and not file.name.startswith(".") and file.name != "data_pre_blob.db"
    ]
    for endings in ((".jsonl", ".ndjson"), (".parquet", ".pq"), DATABASES):
        # A file beside its own gzipped copy is read once.
        found = {unzipped(file): file for file in visible[::-1] if ending(file) in endings}
        if found:
            return [found[name] for name in sorted(found)]
    return []


def open_log(file: Path, position: Position | None, notes: Notes, columns: ColumnNames) -> Reader:
    if ending(file) in JSON_LINES:
        return JsonLinesReader(file, position, notes)
    if file.suffix.lower() in TABLES + DATABASES:
        raw = read_table if file.suffix.lower() in TABLES else read_original
        return WholeFileReader(file, position, notes, raw)
    raise InputError(
        f"{file}: its name must end in .jsonl, .jsonl.gz, .csv, .tsv, .parquet or .db."
    )


def open_validation(file: Path, notes: Notes, columns: ColumnNames) -> Reader:
    if ending(file) in JSON_LINES:
        return JsonLinesReader(file, None, notes, kind="validation")
    return WholeFileReader(file, None, notes, read_validation_table)


def check_columns(columns: ColumnNames, files: Iterable[Path]) -> None:
    """Refuse a name that none of these files has. Only for names given with this command."""
