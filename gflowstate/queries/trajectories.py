"""Finds the samples that took a state or transition, and their paths."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np

from gflowstate.analysis.dag import Pair
from gflowstate.analysis.statistics import Ints, Mask
from gflowstate.errors import RunNotFoundError
from gflowstate.queries.snapshot import Snapshot

BATCH = 20_000


def among(snapshot: Snapshot, samples: Iterable[int]) -> Mask:
    ids = samples if isinstance(samples, np.ndarray) else np.fromiter(samples, np.int64)
    mask = np.zeros(snapshot.info.samples, bool)
    mask[ids[(ids >= 0) & (ids < len(mask))]] = True  # a live run may have grown meanwhile
    return mask


def ending(snapshot: Snapshot, keys: Sequence[int]) -> Mask:
    return np.isin(snapshot.samples["key"].to_numpy(), np.array(keys, np.int64))


def through(snapshot: Snapshot, keys: Sequence[int]) -> Mask:
    (row,) = snapshot.read("queries/through", keys=list(keys))
    return among(snapshot, chain.from_iterable(row["samples"])) | ending(snapshot, keys)


def taking(snapshot: Snapshot, pairs: Sequence[Pair]) -> Mask:
    rows = snapshot.read("queries/taking", pairs=list(pairs))
    return among(snapshot, chain.from_iterable(row["samples"] for row in rows))


def paths(snapshot: Snapshot, samples: Ints) -> list[list[int]]:
    """The keys of each sample's states."""
    found: dict[int, list[int]] = {}
    for start in range(0, len(samples), BATCH):
        (row,) = snapshot.read("queries/paths", samples=samples[start : start + BATCH].tolist())
        found.update(zip(row["ids"], row["paths"], strict=True))
    if len(found) < len(samples):
        raise RunNotFoundError(
            f"Run {snapshot.info.name!r} was deleted or replaced while it was being read."
        )
    return [found[sample] for sample in samples.tolist()]


def texts(snapshot: Snapshot, keys: Collection[int]) -> dict[int, str]:
    """Of those keys that name a state."""
    wanted = list(keys)
    found: dict[int, str] = {}
    for start in range(0, len(wanted), BATCH):
        (row,) = snapshot.read("queries/texts", keys=wanted[start : start + BATCH])
        found.update(zip(row["keys"], row["texts"], strict=True))
    return found


def states(snapshot: Snapshot, samples: Ints) -> list[list[str]]:
    keyed = paths(snapshot, samples)
    text_of = texts(snapshot, set(chain.from_iterable(keyed))).__getitem__
    return [list(map(text_of, path)) for path in keyed]
