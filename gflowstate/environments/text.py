"""Features read from the texts themselves."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2}\b)?")
NGRAM_FEATURES = 512
BATCH_CHARACTERS = 200_000
"""Counting takes about 40 bytes for each."""


def common_number_count(texts: Sequence[str]) -> int:
    """How many numbers each text holds, or 0 unless that count and only they tell texts apart."""
    probe = texts[:: max(1, len(texts) // 2_000)]
    numbers = {tuple(NUMBER.findall(text)) for text in probe}
    counts = set(map(len, numbers))
    return counts.pop() if len(counts) == 1 and len(numbers) == len(set(probe)) else 0


def number_table(texts: Sequence[str], count: int) -> NDArray[np.float64]:
    table = np.full((len(texts), count), np.nan)
    for row, text in zip(table, texts, strict=True):
        if len(numbers := NUMBER.findall(text)) == count:
            row[:] = numbers
    return table


def ngram_counts(texts: Sequence[str], longest: int = 3) -> NDArray[np.float32]:
    """Counts of the runs of 1 to `longest` bytes, hashed into a fixed number of columns."""
    counts = np.zeros((len(texts), NGRAM_FEATURES), np.float32)
    sizes = np.cumsum([len(text) for text in texts], dtype=np.int64) // BATCH_CHARACTERS
    for start, end in pairwise([0, *np.flatnonzero(np.diff(sizes)) + 1, len(texts)]):
        encoded = [text.encode() for text in texts[start:end]]
        data, cells = np.frombuffer(b"".join(encoded), np.uint8), counts[start:end].reshape(-1)
        row = np.repeat(np.arange(end - start) * NGRAM_FEATURES, list(map(len, encoded)) or 0)
        hashed = np.zeros(len(data), np.uint64)
        for skip in range(min(longest, len(data))):
            size = len(data) - skip
            hashed = (hashed[:size] + data[skip:]) * np.uint64(0x9E3779B97F4A7C15)
            column = (hashed >> np.uint64(40)).astype(np.int64) % NGRAM_FEATURES
            inside = row[:size] == row[skip:]
            cells += np.bincount((row[:size] + column)[inside], minlength=len(cells))
    return counts
