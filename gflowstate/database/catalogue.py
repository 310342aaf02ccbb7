"""The runs in a database: listing, locking, changing and removing them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any

from gflowstate.database.connection import Database, Transaction
from gflowstate.database.schema import GRAPH_FORMAT, ensure_schema, index_texts
from gflowstate.errors import DatabaseError, GFlowStateError, RunNotFoundError
from gflowstate.progress import Progress, silent

DELETED_NODES = 5_000
DELETED_STEPS = 200_000
COUNTS = ("samples", "steps", "states", "transitions", "objects", "first", "last")
PLAIN = ("name", "graph", "format", "status", "version", "environment", "validation", "long_texts")
"""With COUNTS, what a run's node has as properties of their own."""


class DamagedError(DatabaseError):
    """Part of what a run has stored is missing or unreadable."""


@dataclass(frozen=True)
class RunInfo:
    """One version of a run.

    `graph` identifies one stored graph: a replaced run keeps its name and gets a new `graph`.
    `status` is "staged" (never shown), "incomplete" (its columns are whole, and its graph has the
    first `graphed` samples for sure), "complete" or "deleting".
    """

    name: str
    graph: int = 0
    format: int = GRAPH_FORMAT
    status: str = "staged"
    version: int = 0
    source: str = ""
    cursors: str = field(default="{}", repr=False)
    """How far each file of the source has been read, as JSON."""
    choices: str = field(default="{}", repr=False)
    """What the user chose when importing it, as JSON."""
    blocks: str = field(default="{}", repr=False)
    """The names and sizes of each table's blocks, as JSON."""
    config: str = "{}"
    condition: str | None = None
    """The custom metric that counts as the condition."""
    environment: str | None = None
    samples: int = 0
    steps: int = 0
    states: int = 0
    transitions: int = 0
    objects: int = 0
    validation: int = 0
    rollouts: int = 0
    first: int = 0
    last: int = 0
    graphed: int = 0
    transaction_weight: int = 0
    long_texts: bool = False
    refits: int = 0
    parent: int | None = None
    """Earlier formats stored a run's merged graphs as runs under it."""

    @classmethod
    def of(cls, node: dict[str, Any]) -> "RunInfo":
        """Neo4j can show some properties from before a commit and some from after, so all that must
        agree is in one."""
        known = node | json.loads(node.get("info", "{}"))
        return cls(**{f.name: known[f.name] for f in fields(cls) if f.name in known})

    @property
    def readable(self) -> bool:
        return self.status not in ("staged", "building", "deleting") and self.parent is None

    @property
    def complete(self) -> bool:
        """Whether Cypher finds all of the run, and nothing else, under its name."""
        return self.status == "complete"

    def check_format(self) -> "RunInfo":
        if self.format > GRAPH_FORMAT:
            raise GFlowStateError(
                f"Run {self.name!r} is stored in graph format {self.format}, and this version "
                f"reads up to {GRAPH_FORMAT}. Upgrade GFlowState."
            )
        return self


def all_graphs(database: Database, name: str | None = None) -> list[RunInfo]:
    return [RunInfo.of(row["run"]) for row in database.read("database/runs", name=name)]


def list_runs(database: Database) -> list[RunInfo]:
    """One entry per name; a readable graph wins over an unfinished one."""
    graphs = [g for g in all_graphs(database) if g.parent is None and g.status != "deleting"]
    return list({g.name: g for g in sorted(graphs, key=lambda g: (g.name, g.readable))}.values())


def find_run(database: Database, name: str) -> RunInfo | None:
    return next((g.check_format() for g in all_graphs(database, name) if g.readable), None)


def require_run(database: Database, name: str) -> RunInfo:
    if found := find_run(database, name):
        return found
    runs = list_runs(database)
    for run in runs:
        if run.name == name and run.readable:  # it was being replaced a moment ago
            return run.check_format()
        if run.name == name:
            raise RunNotFoundError(
                f"The import of {name!r} has not finished. If it was interrupted, run it again."
            )
    known = ", ".join(repr(run.name) for run in runs[:10]) or "none"
    raise RunNotFoundError(f"There is no run named {name!r}. Runs: {known}.")


def is_current(database: Database, info: RunInfo) -> bool:
    return database.read("database/version", graph=info.graph) == [{"version": info.version}]


def save(database: Database, info: RunInfo, replaced: RunInfo | None = None) -> RunInfo:
    """Store this as the run's next version, in place of the graph `replaced`."""
    info = replace(info, version=info.version + 1)
    whole = asdict(info)
    node = {name: whole[name] for name in PLAIN + COUNTS}
    del whole["format"], whole["refits"]
    node["info"] = json.dumps(whole)
    settings = json.loads(info.config).items()
    node |= {f"config.{name}": _property(value) for name, value in settings if name.isprintable()}

    def switch(tx: Transaction) -> None:
        if replaced:
            tx.run("database/retire", graph=replaced.graph)
        if not tx.run("database/save_run", run=node):
            raise changed_by_another(info)

    database.transact(switch)
    return info


def _property(value: Any) -> Any:
    """A setting as it is, or as JSON if Neo4j cannot hold it."""
    items = value if isinstance(value, list) else [value]
    kinds = set(map(type, items))
    if kinds == {int, float}:
        kinds = {float}
    fits = len(kinds) < 2 and kinds <= {str, bool, int, float}
    if value is None or (fits and all(abs(x) < 2**63 for x in items if type(x) is int)):
        return [float(x) for x in items] if kinds == {float} and items is value else value
    return json.dumps(value, ensure_ascii=False)


def damaged(info: RunInfo) -> DamagedError:
    return DamagedError(f"Run {info.name!r} is damaged. Import its log with --replace.")


def changed_by_another(info: RunInfo) -> DatabaseError:
    return DatabaseError(f"Run {info.name!r} was changed by another command. Import again.")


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
    """Remove the name's graphs that are replaced or were never shown. The caller holds the lock."""
    graphs = all_graphs(database)
    for graph in graphs:
        if graph.name == name and graph.parent is None and not graph.check_format().readable:
            for derived in [*(g for g in graphs if g.parent == graph.graph), graph]:
                _erase(database, derived, progress)


def delete_run(database: Database, name: str, progress: Progress = silent) -> None:
    with locked(database, name):
        graphs = [graph.check_format() for graph in all_graphs(database, name)]
        if not graphs:
            require_run(database, name)
        for graph in graphs:
            database.write("database/retire", graph=graph.graph)
        tidy(database, name, progress)
    if any(graph.long_texts for graph in graphs):
        choose_indexes(database)


def choose_indexes(database: Database) -> None:
    with locked(database, ""):  # no run has this name
        index_texts(database, not has_long_texts(database))


def has_long_texts(database: Database) -> bool:
    return bool(database.read("database/long_texts"))


def _erase(database: Database, graph: RunInfo, progress: Progress) -> None:
    database.write("database/retire", graph=graph.graph)
    # Formats 1 and 2 gave each node its graph's number, and could hold several under one name.
    prefix, done = "delete_earlier" if graph.format < GRAPH_FORMAT else "delete", 0
    for kind, count in (("samples", graph.samples), ("states", graph.states)):
        size = max(1, min(DELETED_NODES, DELETED_STEPS * count // max(1, graph.steps)))
        size = size if count else DELETED_NODES
        delete = partial(database.write, f"database/{prefix}_{kind}", graph=graph.graph, n=size)
        while deleted := delete()[0]["count"]:
            done += deleted
            progress("Removing the old graph", min(1, done / max(1, graph.samples + graph.states)))
    database.administer("database/delete_rest", graph=graph.graph)
    database.write("database/delete_run", graph=graph.graph)
