"""Short labels for several texts, which keep what tells those texts apart."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from gflowstate.plots.labels import abridge

CONTEXT = 3
"""Characters kept before the first one that differs."""


def distinct_labels(texts: Iterable[str], length: int) -> dict[str, str]:
    """For each text, one line of at most `length` characters."""
    labels = {text: abridge(text, length) for text in texts}
    lines = {text: " ".join(text.split()) for text in labels}
    for _ in range(len(labels)):
        alike = defaultdict(list)
        for text, label in labels.items():
            alike[label].append(text)
        mended: dict[str, str] = {}
        for group in alike.values():
            if len(different := {lines[text] for text in group}) > 1:
                pairs = zip(min(different), max(different), strict=False)
                shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
                mended |= {text: _from(lines[text], shared - CONTEXT, length) for text in group}
        if mended.items() <= labels.items():
            break
        labels |= mended
    return labels


def _from(line: str, start: int, length: int) -> str:
    start = min(start, len(line) + 1 - length)
    rest = line if start <= 0 else f"…{line[start:]}"
    return rest if len(rest) <= length else f"{rest[: length - 1]}…"
