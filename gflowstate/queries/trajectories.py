"""Finds the samples that took a state or transition, and retrieves their paths."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from gflowstate.analysis.columns import Columns
from gflowstate.analysis.statistics import Ints, Mask, batches, marked
from gflowstate.queries.snapshot import Snapshot

BATCH_STEPS = 400_000
Numbers = Sequence[int] | Ints


def among(numbers: Numbers, size: int) -> Mask:
    """Numbers that name nothing are ignored: they may come from a URL."""
    numbers = np.asarray(numbers, np.int64)
    return marked(numbers[(numbers >= 0) & (numbers < size)], size)


def ending(columns: Columns, keys: Numbers) -> Mask:
    return np.asarray(among(keys, columns.size("states"))[columns.array("samples", "key")])


def through(columns: Columns, keys: Numbers) -> Mask:
    """A trajectory through a state either leaves it or ends there."""
    leaving = among(keys, columns.size("states"))[columns.transitions.source]
    return taking(columns, np.flatnonzero(leaving)) | ending(columns, keys)


def taking(columns: Columns, transitions: Numbers) -> Mask:
    steps = among(transitions, columns.size("transitions"))[columns.steps.transition]
    return marked(columns.owner[steps], columns.size("samples"))


def states(snapshot: Snapshot, samples: Ints) -> list[list[str]]:
    columns, found = snapshot.columns, []
    for part in batches(samples, 1 + columns.step_counts[samples], BATCH_STEPS):
        paths = snapshot.ask_graph("queries/paths", samples=part.tolist())
        paths = columns.paths(part).to_pylist() if paths is None else paths
        texts = columns.text_column(np.fromiter(chain.from_iterable(paths), np.int64))
        offsets = np.cumsum([0, *map(len, paths)])
        found += pa.LargeListArray.from_arrays(offsets, texts.combine_chunks()).to_pylist()
    return found
