"""What the two ends of a log file tell about it and its writer, without reading its records."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from gflowstate.ingest.readers import content
from gflowstate.ingest.readers.formats import JSON_LINES, PARQUET, ending
from gflowstate.logger import limits
from gflowstate.logger.log_file import CLOCK_SECONDS
from gflowstate.logger.records import Record, field_name

END_BYTES = 2**16
Stamp = tuple[int, int, int]


def stamp(path: Path) -> Stamp:
    """The size, and times that change whenever the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class LogFile:
    """One version of a file. What is not asked for is not read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp = stamp(path)
        self._originals: dict[Path, bool] = {}

    @property
    def is_log(self) -> bool:
        return bool(self.header) or {"iteration", "states"} <= self._first_record.keys()

    @property
    def is_foreign(self) -> bool:
        """Whether it is JSON Lines of another kind, such as metrics or a validation set."""
        return bool(self._first_record) and not {"kind", "states"} & self._first_record.keys()

    @property
    def header(self) -> Record:
        return self._first_record if self._first_record.get("kind") == "header" else {}

    @cached_property
    def first_iteration(self) -> float | None:
        """Of its first sample."""
        samples = (r for r in self._records() if r.get("kind") in (None, "trajectory"))
        return number(next(samples, {}).get("iteration"))

    @cached_property
    def is_empty(self) -> bool:
        kinds = (record.get("kind") for record in self._records())
        return bool(self.header) and all(kind in ("header", "clock") for kind in kinds)

    @cached_property
    def started(self) -> float | None:
        """When its writer did, if it has clocks."""
        opening = (r for r in self._records() if r.get("kind") != "header")
        return _time(next(opening, {}))

    def ended(self) -> float:
        """The last time at which its writer is known to have been at work."""
        last, is_last_line = self._last_clock
        if is_last_line:
            return last
        # It has written since its last clock, so it was killed or is still running.
        pid = self.header.get("pid")
        recent = time.time() < last + 2 * CLOCK_SECONDS
        if recent and type(pid) is int and 0 < pid < 2**31 and psutil.pid_exists(pid):
            return time.time()
        modified = self.stamp[1] / 1e9
        return modified if last < modified < last + 2 * CLOCK_SECONDS else last

    @cached_property
    def head(self) -> bytes:
        with content.opened(self.path) as file:
            return file.read(END_BYTES)
        return b""

    @cached_property
    def length(self) -> int:
        return self._checksum[0] if content.is_zipped(self.path) else self.stamp[0]

    def is_copy_of(self, other: "LogFile") -> bool:
        """Also if the other has grown since it was copied."""
        if not self.head or not other.head.startswith(self.head) or self.length > other.length:
            return False
        if ending(self.path) in PARQUET and self.path.parent != other.path.parent:
            return False  # a partition's folder holds some of its values
        if other.path not in self._originals:
            same = content.checksum(other.path, self.length) == self._checksum
            self._originals[other.path] = same
        return self._originals[other.path] and not self.is_empty

    @cached_property
    def _checksum(self) -> list[int]:
        return content.checksum(
            self.path, math.inf if content.is_zipped(self.path) else self.length
        )

    @cached_property
    def _first_record(self) -> Record:
        return next(self._records(), {})

    @cached_property
    def _last_clock(self) -> tuple[float, bool]:
        """Its time, and whether it ends the file."""
        size, reach = 0 if content.is_zipped(self.path) else self.stamp[0], END_BYTES
        while True:
            last = clock = None
            for line in self._lines(max(0, size - reach)):
                clock = _time(_parsed(line)) if b'"clock"' in line else None
                last = last if clock is None else clock
            if last is not None or reach >= size:
                return last or 0.0, clock is not None
            reach *= 16

    def _records(self) -> Iterator[Record]:
        return map(_parsed, self._lines())

    def _lines(self, start: int = 0) -> Iterator[bytes]:
        if ending(self.path) not in JSON_LINES:
            return
        left, blank = content.most_bytes(self.path), 0
        with content.opened(self.path) as file:
            file.seek(start)
            if start:
                file.readline(limits.RECORD_BYTES)  # the rest of a line
            while left > 0 and blank < END_BYTES and (line := file.readline(limits.RECORD_BYTES)):
                left -= len(line)
                blank = blank + 1 if line.isspace() else 0
                if not blank:
                    yield line


def number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def _time(record: Record) -> float | None:
    return number(record.get("time")) if record.get("kind") == "clock" else None


def _parsed(line: bytes) -> Record:
    """Empty for a damaged line, which is for the file's reader to report."""
    with suppress(ValueError, RecursionError):
        if line.count(b",") <= limits.RECORD_VALUES and isinstance(raw := json.loads(line), dict):
            return {field_name(name): value for name, value in raw.items()}
    return {}
