"""Reads a log's files, each from where the last import left it."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gflowstate.errors import InputError
from gflowstate.ingest.readers import formats
from gflowstate.ingest.readers.base import CompletedError, Notes, Position, Reader
from gflowstate.ingest.readers.formats import ColumnNames
from gflowstate.ingest.survey import Stamp, stamp
from gflowstate.logger.records import Record

RECHECK_SECONDS = 60.0
"""How long a follower trusts that a growing file has only been appended to."""


@dataclass(frozen=True)
class Visit:
    """A file had this stamp when it was read up to this position."""

    stamp: Stamp
    position: Position
    checked_stamp: Stamp
    checked_time: float
    """When all that was imported from it was last compared with it."""


class LogSource:
    def __init__(
        self, files: Mapping[str, Path], columns: ColumnNames, visits: dict[Path, Visit]
    ) -> None:
        """A follower keeps `visits` between imports."""
        self.notes = Notes()
        self.positions: dict[str, Position] = {}
        """Of the files that have been read."""
        self._files, self._columns, self._visits = files, columns, visits
        self._reader: Reader | None = None
        self._bytes_done = self._bytes_current = 0
        self._bytes_total = sum(file.stat().st_size for file in self._files.values())

    @property
    def fraction(self) -> float:
        current = self._bytes_current * self._reader.fraction if self._reader else 0
        return min(1, (self._bytes_done + current) / max(1, self._bytes_total))

    def read(self, positions: Mapping[str, Position]) -> Iterator[tuple[str, Iterable[Record]]]:
        """Each file's name, and its records that follow `positions`."""
        for name, file in self._files.items():
            now, visit = stamp(file), self._visits.get(file)
            if visit and visit.position != positions.get(name):
                visit = None
            self._bytes_current = now[0]
            trusted = visit and time.monotonic() < visit.checked_time + RECHECK_SECONDS
            if not visit or visit.stamp != now or not (trusted or visit.checked_stamp == now):
                reader = formats.open_log(file, positions.get(name), self.notes, self._columns)
                checked = now, time.monotonic()
                if visit and trusted and now[0] > visit.stamp[0]:
                    reader.trusts, checked = True, (visit.checked_stamp, visit.checked_time)
                self._reader = reader
                yield name, reader
                visit = self._visits[file] = Visit(now, reader.position(), *checked)
            self.positions[name], self._reader = visit.position, None
            self._bytes_done += self._bytes_current


def continues(file: Path, position: Position, columns: ColumnNames) -> bool:
    """Whether the file starts with what was read, perhaps under another name, up to `position`."""
    if ("offset" in position) != (formats.ending(file) in formats.JSON_LINES):
        return False
    try:
        next(iter(formats.open_log(file, position, Notes(), columns)), None)
    except InputError as error:
        return isinstance(error, CompletedError)
    return True
