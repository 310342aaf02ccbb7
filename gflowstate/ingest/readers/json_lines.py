"""JSON Lines, plain or gzipped."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any

import orjson

from gflowstate.ingest.readers import content
from gflowstate.ingest.readers.base import Notes, Position, Reader
from gflowstate.logger import limits
from gflowstate.logger.records import Record

JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
BLANK_LINES = 100_000
_CUT = object()


def _digest(line: bytes) -> str:
    return blake2b(line, digest_size=8).hexdigest()


class JsonLinesReader(Reader):
    def __init__(self, path: Path, position: Position | None, notes: Notes) -> None:
        super().__init__(path, position, notes)
        self._offset = self._lines = self._crc = 0
        self._first = self._last = b""

    def position(self) -> Position:
        # The first and last lines show most rewrites at a glance, and the CRC shows the rest.
        return {
            "offset": self._offset,
            "lines": self._lines,
            "first": [len(self._first), _digest(self._first)],
            "last": [len(self._last), _digest(self._last)],
            "crc": self._crc,
        }

    def __iter__(self) -> Iterator[Record]:
        with self.path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if content.is_zipped(self.path) else stored
            try:
                self._resume(file)
                yield from self._records(file, stored)
            except EOFError:
                self._note_cut()
            except (gzip.BadGzipFile, zlib.error) as error:
                if self._offset == 0 and self.path.stat().st_size < 2:
                    return self._note_cut()
                place = f"after line {self._lines}"
                raise self.error(place, f"damaged gzip data ({error})") from None

    def _resume(self, file: io.BufferedIOBase) -> None:
        if not self.start:
            return
        try:
            self._offset, self._lines = self.start["offset"], self.start["lines"]
            self._first = file.read(self.start["first"][0])
            file.seek(self._offset - self.start["last"][0])
            self._last = file.read(self.start["last"][0])
        except EOFError:
            raise self.changed() from None
        self._crc = self.start.get("crc", 0)
        if self.position() != {"crc": 0} | self.start:
            raise self.changed()
        if not self.trusts:
            _, self._crc = content.checksum(self.path, self._offset)
            # Release 0.2.0 stored none.
            if self._crc != self.start.get("crc", self._crc):
                raise self.changed()

    def _records(self, file: io.BufferedIOBase, stored: io.BufferedIOBase) -> Iterator[Record]:
        # What a writer adds from now on is left to the next import, or this one might never end.
        size = self.path.stat().st_size
        blank = checked_at = 0
        while (file is not stored or self._offset < size) and (
            line := file.readline(limits.RECORD_BYTES + 1)
        ):
            record = None
            if line.removeprefix(codecs.BOM_UTF8).strip():
                blank = 0
                if (record := self._parse(line)) is None:
                    return self._note_cut()
            elif (blank := blank + 1) > BLANK_LINES:
                raise self.error(self._place(), f"more than {BLANK_LINES:,} blank lines in a row")
            self._first = self._first or line
            self._last = line if record else self._last + line
            self._offset += len(line)
            self._crc = zlib.crc32(line, self._crc)
            self._lines += line.endswith(b"\n")
            if self._offset - checked_at > 2**18:
                checked_at = self._offset
                self.fraction = stored.tell() / size
                self.check_expansion(self._offset, stored.tell())
            if record:
                yield record

    def _parse(self, line: bytes) -> Record | None:
        """None for a last line that its writer has not finished."""
        if len(line) > limits.RECORD_VALUES:
            self._check_size(line)
        try:
            raw: Any = orjson.loads(line)
        except orjson.JSONDecodeError:
            # Python's own parser is slower, but knows NaN and Infinity.
            if (raw := self._parse_leniently(line)) is _CUT:
                return None
        return self.checked(self._place(), raw)

    def _parse_leniently(self, line: bytes) -> Any:
        place = self._place()
        try:
            return json.loads(line.decode("utf-8-sig"))
        except RecursionError:
            raise self.error(place, "its lists or objects are nested too deeply") from None
        except ValueError as error:
            started = line.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\0")[:1] in (b"{", b"")
            # More after a whole object is not a cut: the lines end in something else.
            started = started and getattr(error, "msg", "") != "Extra data"
            if not line.endswith(b"\n") and (started or codecs.BOM_UTF8.startswith(line)):
                return _CUT
            if isinstance(error, UnicodeDecodeError):
                raise self.error(place, "not UTF-8 text") from None
            reason = "a number is too long"
            if isinstance(error, json.JSONDecodeError):
                reason = f"{error.msg} at column {error.pos + 1}"
            raise self.error(place, f"not one JSON object on one line ({reason})") from None

    def _check_size(self, line: bytes) -> None:
        if len(line) > limits.RECORD_BYTES:
            raise self.error(self._place(), f"longer than {limits.RECORD_BYTES >> 20} MB")
        if line.count(b",") > limits.RECORD_VALUES:
            outside, _ = JSON_STRING.subn(b"", line, count=limits.RECORD_VALUES)
            if outside.count(b",") > limits.RECORD_VALUES:
                raise self.error(self._place(), f"more than {limits.RECORD_VALUES:,} values")

    def _place(self) -> str:
        return f"line {self._lines + 1}"

    def _note_cut(self) -> None:
        self.note(
            f"{self.path} is cut off at {self._place()}. All records before it were read; "
            "import again once it is complete."
        )
