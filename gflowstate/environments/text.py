"""Features read from the texts themselves."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2}\b)?")
NGRAM_FEATURES = 512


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
    encoded = [text.encode() for text in texts]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    owner = np.repeat(np.arange(len(texts)), [len(text) for text in encoded])
    counts = np.zeros(len(texts) * NGRAM_FEATURES, np.float32)
    hashed = np.zeros(len(data), np.uint64)
    for skip in range(min(longest, len(data))):
        size = len(data) - skip
        hashed = (hashed[:size] + data[skip:]) * np.uint64(0x9E3779B97F4A7C15)
        column = (hashed >> np.uint64(40)).astype(np.int64) % NGRAM_FEATURES
        inside = owner[:size] == owner[skip:]
        cells, times = np.unique(
            (owner[:size] * NGRAM_FEATURES + column)[inside], return_counts=True
        )
        counts[cells] += times
    return counts.reshape(len(texts), NGRAM_FEATURES)
