"""Fits a run's projection once, keeps it in Neo4j, and places objects that arrive later."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real

import numpy as np
import pandas as pd

from gflowstate.analysis.projection import FIT_OBJECTS, TSNE, Map, Method, fit
from gflowstate.analysis.statistics import Floats, Ints, spaced
from gflowstate.database import blocks
from gflowstate.errors import DatabaseError, InputError
from gflowstate.progress import Progress, silent
from gflowstate.queries.features import Features
from gflowstate.queries.snapshot import Snapshot

NEIGHBOURS = 15
FIT_VALUES = 40_000_000
"""Of very long feature vectors, fewer are used for fitting."""
RESAVE_OBJECTS = 5_000
PREFIX = "projection "


@dataclass(frozen=True)
class Projection:
    map: Map
    keys: Ints
    points: Floats
    """A row per key; NaN for an object without features. PCA keeps more than two columns."""
    fitted: int
    """How many objects the run had when the map was fitted."""

    @property
    def xy(self) -> Floats:
        return self.points[:, :2]


def name(method: Method) -> str:
    if method is None:
        return "PCA"
    return "t-SNE" if method == TSNE else "UMAP"


def projection(snapshot: Snapshot, neighbours: Method, progress: Progress = silent) -> Projection:
    """Its rows are the snapshot's objects."""
    if neighbours not in (None, TSNE) and not (isinstance(neighbours, Real) and neighbours >= 2):
        raise InputError(f'neighbours must be at least 2, "tsne" or None, not {neighbours!r}.')
    if neighbours is not None and projection(snapshot, None, progress).map.method == "features":
        neighbours = None
    if found := stored(snapshot, neighbours):
        return found
    fitted, (points,) = fit_together([Features(snapshot)], neighbours, progress)
    found = Projection(fitted, snapshot.columns.objects, points, len(points))
    _save(snapshot, kind := _kind(snapshot, neighbours), found)
    snapshot.inherited[kind] = found
    return found


def stored(snapshot: Snapshot, neighbours: Method) -> Projection | None:
    kind, keys = _kind(snapshot, neighbours), snapshot.columns.objects
    least = min(100, len(keys))  # a map of a live run's first few objects says little of the rest
    found: Projection | None = snapshot.inherited.get(kind)
    if found is None or found.fitted < least:
        found = _load(snapshot, kind)
    if found is None or found.fitted < least:
        return None
    if found.keys is not keys:
        rows = pd.Index(found.keys).get_indexer(pd.Index(keys))
        points, new = found.points[rows], np.flatnonzero(rows < 0)
        points[new] = np.nan
        for objects, features in Features(snapshot).batches(new) if len(new) else ():
            points[objects] = found.map.place(features)
        found = snapshot.inherited[kind] = replace(found, keys=keys, points=points)
        if len(new) > RESAVE_OBJECTS:
            _save(snapshot, kind, found)
    return found


def forget(snapshot: Snapshot) -> None:
    """Drop the stored projections, so that they are fitted anew."""
    assert snapshot.database
    snapshot.database.write("database/refit", graph=snapshot.info.graph, prefix=PREFIX, kept=[])


def fit_together(
    sources: Sequence[Features], neighbours: Method, progress: Progress
) -> tuple[Map, list[Floats]]:
    """One map for the objects of all sources, and each source's points."""
    taken: list[np.ndarray] = []
    # Features are slow to compute, so those that float32 holds exactly also serve for placing.
    exact: list[list[tuple[Ints, Floats]]] = [[] for _ in sources]
    for source, kept in zip(sources, exact, strict=True):
        most = min(FIT_OBJECTS, FIT_VALUES // max(1, source.width)) // len(sources)
        for objects, features in source.batches(spaced(source.count, most)):
            taken.append(features.astype(np.float32))
            if np.array_equal(taken[-1], features):
                kept.append((objects, taken[-1]))
    width = max((table.shape[1] for table in taken), default=0)
    none = np.empty((0, width), np.float32)
    if neighbours:
        progress(f"Fitting {name(neighbours)}", 0.0)
    fitted = fit(np.concatenate([none, *(t for t in taken if t.shape[1] == width)]), neighbours)
    placed = []
    for source, kept in zip(sources, exact, strict=True):
        points = np.full((source.count, fitted.place(none).shape[1]), np.nan)
        rest = np.setdiff1d(np.arange(source.count), [n for objects, _ in kept for n in objects])
        done = 0
        for objects, features in chain(kept, source.batches(rest)):
            points[objects] = fitted.place(features)
            done += len(objects)
            progress("Placing objects", done / source.count)
        placed.append(points)
    return fitted, placed


def _kind(snapshot: Snapshot, neighbours: Method) -> str:
    features = snapshot.remember("fingerprint", lambda: Features(snapshot).fingerprint())
    return f"{PREFIX}{neighbours} {features} {snapshot.info.validation} {snapshot.info.refits}"


def _save(snapshot: Snapshot, kind: str, result: Projection) -> None:
    if snapshot.database is None or snapshot.columns.pooled:
        return
    data = io.BytesIO()
    np.savez(data, keys=result.keys, points=result.points, fitted=result.fitted, **vars(result.map))
    # A user who may only read the database still gets the projection, fitted each time.
    with suppress(DatabaseError):
        blocks.put(snapshot.database, snapshot.info.graph, kind, data.getvalue())


def _load(snapshot: Snapshot, kind: str) -> Projection | None:
    if snapshot.database is None or snapshot.columns.pooled:
        return None
    for data in blocks.get(snapshot.database, snapshot.info.graph, [kind]).values():
        arrays = dict(np.load(io.BytesIO(data)))
        keys, points, fitted = (arrays.pop(name) for name in ("keys", "points", "fitted"))
        return Projection(Map(**arrays), keys, points, int(fitted))
    return None
