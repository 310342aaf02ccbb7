"""A log on disk: one file or a folder of them, with an optional validation set."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import Any

from gflowstate.errors import InputError
from gflowstate.ingest.readers import formats
from gflowstate.ingest.readers.base import Notes, Reader
from gflowstate.ingest.readers.formats import ColumnNames, ending, unzipped
from gflowstate.logger.records import Record

VALIDATION = "/validation"  # no file has this name


def default_name(path: Path) -> str:
    path = path.resolve()
    known = path.is_file() and ending(path) in formats.ENDINGS
    return unzipped(path).stem if known else path.name


class LogSource:
    def __init__(
        self,
        log: str | Path | None,
        validation_set: str | Path | None = None,
        columns: ColumnNames | None = None,
    ) -> None:
        path, validation = (
            None if given is None else Path(given) for given in (log, validation_set)
        )
        for given in filter(None, (path, validation)):
            if not given.exists():
                raise InputError(f"{given} does not exist.")
        self._path = path and path.resolve()
        self._validation = validation and validation.resolve()
        self.identity = str(self._path) if self._path else None
        self.notes = Notes()
        self._done: dict[str, Any] = {}
        self._reader: Reader | None = None
        self._bytes_done = self._bytes_current = self._bytes_total = 0
        self._columns = dict(columns or {})
        formats.check_columns(self._columns, filter(None, [*self.files(), self._validation]))

    @property
    def fraction(self) -> float:
        current = self._bytes_current * self._reader.fraction if self._reader else 0
        return (self._bytes_done + current) / max(1, self._bytes_total)

    def positions(self) -> dict[str, Any]:
        current = (
            {unzipped(self._reader.path).name: self._reader.position()} if self._reader else {}
        )
        return self._done | current

    def read(self, positions: dict[str, Any]) -> Iterator[tuple[str, Iterable[Record]]]:
        """Each file's name, and its records that follow `positions`."""
        self._done = dict(positions)
        if self._validation:
            yield VALIDATION, self._read_validation(self._validation)
        files = self.files()
        names = {unzipped(file).name for file in files}
        if (gone := positions.keys() - names - {VALIDATION}) and names - positions.keys():
            # The folder may have been cleared for another training, or a file renamed.
            raise InputError(
                f"{self._path}: {min(gone)} was imported and is gone, and there are new files. "
                "Use --replace, or --run with another name."
            )
        self._bytes_total = sum(file.stat().st_size for file in files)
        for file in files:
            self._bytes_current = file.stat().st_size
            self._reader = formats.open_log(
                file, positions.get(unzipped(file).name), self.notes, self._columns
            )
            yield unzipped(file).name, self._reader
            self._done, self._reader = self.positions(), None
            self._bytes_done += self._bytes_current

    def files(self) -> list[Path]:
        if self._path is None or not self._path.is_dir():
            return [self._path] if self._path else []
        return [file for file in formats.log_files(self._path) if file != self._validation]

    def _read_validation(self, file: Path) -> Iterator[Record]:
        with file.open("rb") as content:
            digest = file_digest(content, lambda: blake2b(digest_size=8)).hexdigest()
        if self._done.get(VALIDATION) == digest:
            return
        reader = formats.open_validation(file, self.notes, self._columns)
        count = 0
        for record in reader:
            if record.get("kind") == "validation":
                count += 1
                yield record
        if not count:
            raise reader.error("", "it holds no validation objects")
        self._done[VALIDATION] = digest
