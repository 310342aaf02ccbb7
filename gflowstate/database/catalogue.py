"""The runs in a database: listing, locking and removing them."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

from gflowstate.database import migrations
from gflowstate.database.connection import Database, Transaction
from gflowstate.database.schema import GRAPH_FORMAT, ensure_schema
from gflowstate.errors import GFlowStateError, RunNotFoundError
from gflowstate.progress import Progress, silent

BATCH = 5_000


@dataclass(frozen=True)
class RunInfo:
    """The properties of a run's node.

    `graph` identifies one stored graph: a replaced run keeps its name and gets a new `graph`.
    `status` is "building" (never shown), "partial" (a whole prefix of its log), "renaming"
    (whole, but its nodes still carry a staging name), "complete" or "deleting".
    """

    name: str
    graph: int
    format: int = GRAPH_FORMAT
    upgrading: bool = False
    status: str = "building"
    version: int = 0
    source: str = ""
    cursors: str = "{}"
    environment: str | None = None
    parent: int | None = None
    samples: int = 0
    steps: int = 0
    states: int = 0
    transitions: int = 0
    objects: int = 0
    validation: int = 0
    validation_rows: int = 0
    rollouts: int = 0
    refits: int = 0
    first: int | None = None
    last: int | None = None

    @classmethod
    def of(cls, properties: dict[str, Any]) -> "RunInfo":
        return cls(**{f.name: properties[f.name] for f in fields(cls) if f.name in properties})

    @property
    def readable(self) -> bool:
        return self.status in ("complete", "partial", "renaming")

    @property
    def current(self) -> bool:
        return self.format == GRAPH_FORMAT and not self.upgrading

    def positions(self) -> dict[str, Any]:
        """How far each file of the source has been read."""
        return dict(json.loads(self.cursors))

    def check_format(self) -> "RunInfo":
        if self.format > GRAPH_FORMAT:
            raise GFlowStateError(
                f"Run {self.name!r} is stored in graph format {self.format}, and this version "
                f"reads up to {GRAPH_FORMAT}. Upgrade GFlowState."
            )
        return self


def all_graphs(database: Database) -> list[RunInfo]:
    return [RunInfo.of(row["run"]) for row in database.read("database/runs")]


def list_runs(database: Database) -> list[RunInfo]:
    """One entry per name; a readable graph wins over an unfinished one."""
    graphs = [g for g in all_graphs(database) if g.parent is None and g.status != "deleting"]
    return list({g.name: g for g in sorted(graphs, key=lambda g: (g.name, g.readable))}.values())


def find_run(database: Database, name: str, parent: int | None = None) -> RunInfo | None:
    """Ready to be read: a graph of an earlier format is upgraded first."""
    graphs = [RunInfo.of(row["run"]) for row in database.read("database/run", name=name)]
    found = next((g.check_format() for g in graphs if g.readable and g.parent == parent), None)
    if found is None or found.current:
        return found
    print(f"Upgrading {name!r} to graph format {GRAPH_FORMAT}. This is done once.", file=sys.stderr)
    migrations.upgrade(database, found.graph)
    return find_run(database, name, parent)


def require_run(database: Database, name: str, parent: int | None = None) -> RunInfo:
    if found := find_run(database, name, parent):
        return found
    runs = list_runs(database)
    if any(run.name == name for run in runs):
        raise RunNotFoundError(
            f"The import of {name!r} has not finished. If it was interrupted, run it again."
        )
    known = ", ".join(repr(run.name) for run in runs[:10]) or "none"
    raise RunNotFoundError(f"There is no run named {name!r}. Runs: {known}.")


@contextmanager
def locked(database: Database, name: str) -> Iterator[None]:
    """Wait to be the only writer of this name.

    The lock is a node in a transaction that never commits, so it ends with its process.
    """
    ensure_schema(database)
    with database.session() as session:
        transaction = session.begin_transaction()
        Transaction(transaction).run("database/lock", name=name)
        yield


def tidy(database: Database, name: str, progress: Progress = silent) -> None:
    """Finish what an earlier writer of this name left undone. The caller holds the lock."""
    graphs = all_graphs(database)
    named = [graph.check_format() for graph in graphs if graph.name == name]
    for graph in named:
        if not graph.readable:
            for derived in graphs:
                if derived.parent == graph.graph:
                    _erase(database, derived, progress)
            _erase(database, graph, progress)
    for graph in named:
        if graph.status == "renaming":
            _sweep(database, graph, "rename", "Naming the new graph", progress)
            database.write("database/set_status", graph=graph.graph, status="complete")


def delete_run(database: Database, name: str, progress: Progress = silent) -> None:
    with locked(database, name):
        graphs = [g.check_format() for g in all_graphs(database) if g.name == name]
        if not graphs:
            require_run(database, name)
        for graph in graphs:
            database.write("database/retire", graph=graph.graph)
        tidy(database, name, progress)


def _erase(database: Database, graph: RunInfo, progress: Progress) -> None:
    database.write("database/retire", graph=graph.graph)
    _sweep(database, graph, "delete", "Removing the old graph", progress)
    for kind in ("pages", "blocks"):
        while database.write(f"database/delete_{kind}", graph=graph.graph)[0]["count"]:
            pass
    database.write("database/delete_run", graph=graph.graph)


def _sweep(database: Database, graph: RunInfo, verb: str, stage: str, progress: Progress) -> None:
    """Apply a statement to the graph's samples and then its states, a batch at a time."""
    done = 0
    for kind in ("samples", "states"):
        start: int | None = -(2**63)
        while start is not None:
            (row,) = database.write(
                f"database/{verb}_{kind}", graph=graph.graph, run=graph.name, start=start, n=BATCH
            )
            start = row["reached"] if row["count"] == BATCH else None
            done += row["count"]
            progress(stage, min(1.0, done / max(1, graph.samples + graph.states)))
    progress(stage, 1.0)
