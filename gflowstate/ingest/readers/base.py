"""What all readers share: notes for the summary, and resuming after what is already imported."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any

from gflowstate.errors import InputError
from gflowstate.ingest.readers import content
from gflowstate.logger import limits, records
from gflowstate.logger.records import Record

Position = dict[str, Any]


class CompletedError(InputError):
    """A file has only grown, but that changed a record which was imported while it was cut off."""


@dataclass
class Notes:
    """What the user should know about an import that succeeds."""

    messages: list[str] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)

    def lines(self) -> list[str]:
        fields = ", ".join(map(repr, sorted(self.ignored)))
        return self.messages + ([f"Fields that were not read: {fields}."] if fields else [])


class Reader(ABC):
    """Yields the records of one file that follow `position`."""

    def __init__(self, path: Path, position: Position | None, notes: Notes) -> None:
        self.path = path
        self.start = position
        self.notes = notes
        self.fraction = 0.0
        self.open_ended = False
        self.trusts = False
        """Whether a glance at what is imported will do, in place of comparing all of it."""

    @abstractmethod
    def __iter__(self) -> Iterator[Record]: ...

    @abstractmethod
    def position(self) -> Position:
        """Where to resume after the record last yielded."""

    def error(self, place: str, problem: object) -> InputError:
        return InputError(f"{self.path}{', ' if place else ''}{place}: {problem}".rstrip(".") + ".")

    def note(self, message: str) -> None:
        self.notes.messages.append(message)

    def checked(self, place: str, raw: Any) -> Record:
        try:
            return records.check(raw, self.notes.ignored)
        except InputError as problem:
            raise self.error(place, problem) from None

    def changed(self) -> InputError:
        return self.error("", "what was imported from it has changed since. Use --replace")

    def check_expansion(self, expanded: int, stored: int) -> None:
        if expanded > limits.DECOMPRESSION_ALLOWANCE + limits.DECOMPRESSION_RATIO * stored:
            raise self.error("", f"it expands more than {limits.DECOMPRESSION_RATIO}-fold")


RawRecords = Callable[[Reader], Iterator[tuple[str, Any]]]
"""Yields each record of the reader's file, unchecked, with its place."""


class WholeFileReader(Reader):
    """For formats that cannot be resumed at a byte: reads all, and skips what is imported."""

    def __init__(
        self, path: Path, position: Position | None, notes: Notes, raw: RawRecords
    ) -> None:
        super().__init__(path, position, notes)
        self._raw = raw
        self._count = 0
        self._content: list[int] = []
        self._digest = blake2b(digest_size=8)

    def __iter__(self) -> Iterator[Record]:
        imported = self.start["records"] if self.start else 0
        self._content = content.checksum(self.path)
        for place, raw in self._raw(self):
            record = self.checked(place, raw)
            self._count += 1
            self._digest.update(json.dumps(record).encode())
            if self._count > imported:
                yield record
            elif self.start and self._count == imported and self._differs(self.start):
                raise self.changed()
        if self._count < imported:
            raise self.changed()

    def position(self) -> Position:
        return {"records": self._count, "digest": self._digest.hexdigest(), "bytes": self._content}

    def changed(self) -> InputError:
        earlier = (self.start or {}).get("bytes")
        has_grown = earlier and earlier[0] < self._content[0]
        if earlier and has_grown and content.checksum(self.path, earlier[0]) == earlier:
            return CompletedError(f"{self.path} was cut off when it was last imported.")
        return super().changed()

    def _differs(self, position: Position) -> bool:
        return bool(self._digest.hexdigest() != position["digest"])
