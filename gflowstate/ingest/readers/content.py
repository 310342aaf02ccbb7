"""A file's bytes, whether or not it is gzipped, for telling whether they have changed."""

import gzip
import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gflowstate.logger import limits

CHUNK_BYTES = 2**20


def is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """Damage ends the reading quietly, since it is for the file's reader to report."""
    with (
        suppress(EOFError, gzip.BadGzipFile, zlib.error),
        gzip.GzipFile(path) if is_zipped(path) else path.open("rb") as file,
    ):
        yield file


def most_bytes(path: Path) -> int:
    return limits.DECOMPRESSION_ALLOWANCE + limits.DECOMPRESSION_RATIO * path.stat().st_size


def checksum(path: Path, length: float = math.inf) -> list[int]:
    """The number of bytes, up to `length`, and their CRC. Unlike a hash, a CRC can be continued."""
    end, done, crc = min(length, most_bytes(path)), 0, 0
    with opened(path) as file:
        while chunk := file.read1(int(min(CHUNK_BYTES, end - done))):
            done, crc = done + len(chunk), zlib.crc32(chunk, crc)
    return [done, crc]
