"""Finds the samples that took a state or transition, and retrieves their paths."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gflowstate.analysis.columns import KEY, Columns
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
        rows = snapshot.ask_graph("queries/moves", samples=part.tolist())
        paths = columns.paths(part, None if rows is None else pa.array(rows, pa.large_list(KEY)))
        found += columns.path_texts(paths)
    return found
