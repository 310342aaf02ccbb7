"""Graphs of the same samples with merged states: at a lower precision, or grouped by an attribute."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from gflowstate.database import catalogue
from gflowstate.database.catalogue import RunInfo
from gflowstate.errors import InputError, shorten
from gflowstate.ingest import export
from gflowstate.ingest.importer import store
from gflowstate.ingest.readers.base import Notes
from gflowstate.logger.records import Record
from gflowstate.progress import Progress, silent
from gflowstate.queries.snapshot import Snapshot


class _Coarsened:
    """A run's samples as a source, each state passed through `merge`."""

    def __init__(self, snapshot: Snapshot, merge: Callable[[str], str], identity: str) -> None:
        self.identity: str | None = identity
        self.notes = Notes()
        self.fraction = 0.0
        self._snapshot = snapshot
        self._merge = lru_cache(100_000)(merge)
        self._read = 0

    def read(self, positions: dict[str, Any]) -> Iterator[Record]:
        self._read = positions.get("samples", 0)
        for record in export.samples(self._snapshot, self._read, with_features=False):
            self._read += 1
            self.fraction = self._read / self._snapshot.info.samples
            yield record | {"states": list(map(self._merge, record["states"]))}

    def positions(self) -> dict[str, Any]:
        return {"samples": self._read}


def attribute_names(snapshot: Snapshot) -> list[str]:
    texts = snapshot.texts(range(min(20, len(snapshot.keys))))
    return list(
        dict.fromkeys(str(name) for text in texts for name in snapshot.environment.attributes(text))
    )


def _merging(
    snapshot: Snapshot, precision: int | None, group: str | None
) -> tuple[str, _Coarsened]:
    """The merged graph's name, and its source."""
    info, environment = snapshot.info, snapshot.environment
    if group is not None and group not in attribute_names(snapshot):
        raise InputError(f"The environment names no attribute {group!r}.")
    if group is None and precision not in environment.precisions:
        raise InputError(f"precision must be one of {environment.precisions}, not {precision!r}.")

    def merge(text: str) -> str:
        if group is None:
            return environment.coarsen(text, precision or 0)
        value = environment.attributes(text).get(group)
        return f"no {group}" if value is None else f"{group} {value}"

    label = f"precision {precision}" if group is None else f"by {shorten(group)}"
    # If the environment's code changes, so does this, and the graph is built again.
    identity = f"{environment.revision}: {shorten(merge(snapshot.texts([0])[0]))}"
    return f"{info.name} ({label}, {info.graph})", _Coarsened(snapshot, merge, identity)


def stored_snapshot(
    snapshot: Snapshot, precision: int | None, group: str | None
) -> Snapshot | None:
    """As far as it has been built."""
    name, source = _merging(snapshot, precision, group)
    database = snapshot.database
    found = catalogue.find_run(database, name, snapshot.info.graph)
    if found is None or found.source != source.identity:
        return None
    held: Snapshot | None = snapshot.carried.get(name)
    if held is None or held.info != found or held.database is not database:
        held = snapshot.carried[name] = Snapshot(database, found, held)
    return held


def coarse_snapshot(
    snapshot: Snapshot, precision: int | None, group: str | None, progress: Progress = silent
) -> Snapshot:
    """Built on first use, kept, and extended as the run grows. Samples keep their numbers."""
    info, database = snapshot.info, snapshot.database
    found = stored_snapshot(snapshot, precision, group)
    if found and found.info.samples >= info.samples:
        return found
    name, source = _merging(snapshot, precision, group)
    wanted = RunInfo(name, 0, parent=info.graph, environment=None if group else info.environment)
    with catalogue.locked(database, info.name):
        anew = stored_snapshot(snapshot, precision, group) is None
        return Snapshot(database, store(database, source, wanted, anew, progress).run, found)
