"""Appends lines to a log folder from a background thread, so training never waits for the disk."""

import logging
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path

FLUSH_SECONDS = 0.25
RETRY_SECONDS = 2.0
BACKLOG_BYTES = 256 * 2**20
CLOCK_SECONDS = 2.0
CLOCK = b'{"kind":"clock","time":'


def clock(seconds: float) -> bytes:
    """Clock records show when a writer was at work, which tells ranks from a script run twice."""
    return b"%b%.6f}\n" % (CLOCK, seconds)


class LogFile:
    def __init__(self, folder: Path, header: bytes) -> None:
        self.folder = folder
        self.pid = os.getpid()
        self._header = header
        self._backlog: deque[bytes] = deque()
        self._queued = self._dropped = self._vanished = 0
        self._failing = False
        self._clocked = 0.0
        self.last_write = time.time()
        self._counting = threading.Lock()
        self._writing = threading.Lock()
        self._closed = threading.Event()
        self._begin_file()
        self._append()  # a folder that cannot be written fails now, not during training
        threading.Thread(target=self._keep_flushing, name="gflowstate-log", daemon=True).start()

    def write(self, lines: list[bytes]) -> None:
        size = sum(map(len, lines))
        with self._counting:
            if self._queued + size > BACKLOG_BYTES:
                self._dropped += len(lines)
            else:
                self._queued += size
                self._backlog.extend(lines)
                self.last_write = time.time()
                if abs(self.last_write - self._clocked) >= CLOCK_SECONDS:
                    self._add_clock(self.last_write)

    def flush(self) -> None:
        with self._writing:
            try:
                if self._backlog:
                    self._append()
                self._failing = False
            except OSError as error:
                if not self._failing:
                    self._failing = True
                    _warn(
                        f"cannot write to {self.folder} ({error.strerror}). Training goes on; up "
                        f"to {BACKLOG_BYTES >> 20} MB of records are kept until it can."
                    )

    def close(self, ended: float) -> int:
        """The number of records that were lost."""
        self._closed.set()
        with self._counting:
            self._add_clock(ended)
        self.flush()
        if not os.path.exists(self._path):
            self._vanished += self._records
        if lost := self._dropped + self._vanished + _count(self._backlog):
            _warn(f"{lost:,} records were lost: they could not be kept in {self.folder}.")
        return lost

    def _add_clock(self, seconds: float) -> None:
        self._clocked = seconds
        self._backlog.append(line := clock(seconds))
        self._queued += len(line)

    def _keep_flushing(self) -> None:
        while not self._closed.wait(RETRY_SECONDS if self._failing else FLUSH_SECONDS):
            self.flush()

    def _begin_file(self) -> None:
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        unique = f"{time.time_ns() // 1000 % 10**6:06}-{secrets.token_hex(4)}"
        self._path = self.folder / f"{stamp}-{unique}.jsonl"
        self._size = self._records = 0
        self._unwritten = self._header

    def _append(self) -> None:
        # Opened each time: an open handle would go on writing to a deleted file.
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._size and not self._path.exists():
            _warn(f"{self._path} has vanished; the log goes on in a new file.")
            self._vanished += self._records
            self._begin_file()
        with self._path.open("ab", buffering=0) as file:
            lines = self._backlog.copy()
            data = memoryview(self._unwritten + b"".join(lines))
            # A write that failed midway is resumed at the very byte, so no record is damaged.
            start = max(0, os.fstat(file.fileno()).st_size - self._size)
            while start < len(data):
                start += file.write(data[start:])
        self._size += len(data)
        self._records += _count(lines)
        self._unwritten = b""
        with self._counting:
            for _ in lines:
                self._queued -= len(self._backlog.popleft())


def _count(lines: Iterable[bytes]) -> int:
    return sum(not line.startswith(CLOCK) for line in lines)


def _warn(message: str) -> None:
    # Not `warnings`, which a training script may turn into errors or silence.
    logging.getLogger("gflowstate").warning("GFlowState: %s", message)
