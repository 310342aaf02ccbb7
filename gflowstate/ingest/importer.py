"""Imports a log: as a new run, as an addition to its run, or in place of one.

The columns are stored first, and become the run's next version in one transaction. The graph
follows them, and until it has, the run is listed as incomplete.
"""

import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis.columns import NONE, Columns
from gflowstate.database import blocks, catalogue
from gflowstate.database.blocks import Stored
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, connect
from gflowstate.database.migration import earlier_records
from gflowstate.database.schema import GRAPH_FORMAT, INDEXED_TEXT_BYTES
from gflowstate.environments import allowed, registry
from gflowstate.errors import InputError, shorten
from gflowstate.ingest import writer
from gflowstate.ingest.columns import read_columns
from gflowstate.ingest.readers.formats import ColumnNames
from gflowstate.ingest.source import LogSource, default_name
from gflowstate.logger import limits
from gflowstate.progress import Progress, progress_bars, silent

POLL_SECONDS = 1.0
REST_SHARE = 0.25
"""A follower rests for this share of the time that it worked, which leaves readers the server."""


class EmptyLogError(InputError):
    """The log holds no trajectory yet."""


@dataclass(frozen=True)
class Summary:
    stored: Stored
    added: int
    """New samples."""
    notes: list[str]

    @property
    def run(self) -> RunInfo:
        return self.stored.info


def import_run(
    path: str | Path | None,
    run: str | None = None,
    *,
    validation: str | Path | None = None,
    environment: str | None = None,
    columns: ColumnNames | None = None,
    replace: bool = False,
    progress: Progress = silent,
    held: Stored | None = None,
) -> Summary:
    """Import what the run does not have yet. Without `path`, update the existing `run`.

    `held` is an earlier version of the run, which spares reading it again.
    """
    source = LogSource(path, validation, columns)
    if path is None and (run is None or replace):
        raise InputError("Name the log to import, or with --run a run to add a validation set to.")
    name = default_name(Path(path or "")) if run is None else run
    if not name.strip() or not name.isprintable() or len(name) > limits.NAME_CHARACTERS:
        raise InputError(
            f"A run's name is 1 to {limits.NAME_CHARACTERS} printable characters: use --run."
        )
    environment = checked_environment(environment)
    database = connect()
    with catalogue.locked(database, name):
        old = (catalogue.find_run if path else catalogue.require_run)(database, name)
        if old is None or replace:
            summary = read(source, Stored(RunInfo(name), Columns()), environment, progress)
        elif path and old.source != source.identity:
            raise InputError(
                f"The run {name!r} comes from {old.source}. Choose another name with --run, or "
                "overwrite it with --replace."
            )
        else:
            base = blocks.load(database, _upgraded(database, old, progress), held)
            summary = read(source, base, environment, progress)
            old = _finish(database, base, progress).info
        return Summary(
            _publish(database, summary.stored, old, progress), summary.added, summary.notes
        )


def follow(path: Path, run: str | None = None, **options: Any) -> Iterator[Summary]:
    """Import the log now and whenever it grows, without end. It need not exist yet."""
    seen: object = None
    while True:
        started = time.monotonic()
        files = LogSource(path).files() if path.exists() else []
        sizes = [(file, file.stat().st_size) for file in files]
        if sizes and sizes != seen:
            seen = sizes
            try:
                yield (summary := import_run(path, run, **options))
                options |= {"replace": False, "progress": silent, "held": summary.stored}
            except EmptyLogError:
                pass
        worked = time.monotonic() - started
        time.sleep(max(POLL_SECONDS - worked, min(REST_SHARE * worked, POLL_SECONDS)))


def current_run(database: Database, name: str) -> RunInfo:
    """Ready to be read: a run of an earlier format is upgraded first."""
    if (info := catalogue.require_run(database, name)).format == GRAPH_FORMAT:
        return info
    with catalogue.locked(database, name), progress_bars() as progress:
        return _upgraded(database, catalogue.require_run(database, name), progress)


def checked_environment(environment: str | None) -> str | None:
    if not environment:
        return None
    return allowed.allow(environment)


def read(source: LogSource, base: Stored, environment: str | None, progress: Progress) -> Summary:
    """The run with all that the source holds beyond `base`. Nothing is written."""
    files = source.read(json.loads(base.info.cursors))
    columns, named = read_columns(
        files, base.columns, lambda: progress("Checking the log", source.fraction)
    )
    progress("Checking the log", 1.0)
    notes = source.notes.lines() + _oddities(columns, base.info.samples)
    if not columns.size("samples"):
        raise EmptyLogError(" ".join([f"{source.identity} holds no trajectories.", *notes]))
    info = replace(
        counted(base.info, columns),
        source=source.identity or base.info.source,
        cursors=json.dumps(source.positions()),
        environment=environment or base.info.environment or _installed(named, notes),
    )
    return Summary(Stored(info, columns), info.samples - base.info.samples, notes)


def _upgraded(database: Database, old: RunInfo, progress: Progress) -> RunInfo:
    if old.format == GRAPH_FORMAT:
        return old
    columns, _ = read_columns([("", earlier_records(database, old, progress))], Columns())
    info = RunInfo(old.name, source=old.source, cursors=old.cursors, environment=old.environment)
    return _publish(database, Stored(counted(info, columns), columns), old, progress).info


def _publish(database: Database, new: Stored, old: RunInfo | None, progress: Progress) -> Stored:
    """Make `new` the run's next version, or if it has no graph yet, the run in place of `old`."""
    info = new.info
    if old and info.graph == old.graph:
        info = replace(info, version=old.version, status=old.status, graphed=old.graphed)
        if info == old:
            return Stored(old, new.columns)
        old = None
    else:
        catalogue.tidy(database, info.name, progress)
        info = catalogue.save(database, replace(info, graph=secrets.randbits(31)))
    info = blocks.store(database, info, new.columns)
    info = replace(info, status="incomplete", transaction_weight=writer.TRANSACTION_WEIGHT)
    return _finish(database, Stored(catalogue.save(database, info, old), new.columns), progress)


def _finish(database: Database, stored: Stored, progress: Progress) -> Stored:
    """Bring the graph up to the columns. This also resumes an import that was cut short."""
    info = stored.info
    catalogue.tidy(database, info.name, progress)
    if info.complete:
        return stored
    if info.long_texts or not info.graphed:
        catalogue.choose_indexes(database)
    if info.graphed < info.samples:
        writer.write_graph(database, info, stored.columns, progress)
    blocks.prune(database, info)
    info = catalogue.save(database, replace(info, status="complete", graphed=info.samples))
    database.write("database/delete_receipts", graph=info.graph)
    return Stored(info, stored.columns)


def counted(info: RunInfo, columns: Columns) -> RunInfo:
    is_move = columns.transitions.target != NONE
    visited = columns.visited(columns.size("samples"))
    lengths = pc.binary_length(columns.tables["states"]["text"]).to_numpy()
    first, last = columns.span()
    return replace(
        info,
        config=json.dumps(columns.config),
        condition=columns.condition_metric,
        samples=columns.size("samples"),
        steps=int(np.count_nonzero(is_move[columns.steps.transition])),
        states=int(np.count_nonzero(visited)),
        transitions=int(np.count_nonzero(is_move)),
        objects=pc.count_distinct(columns.tables["samples"]["key"]).as_py(),
        validation=pc.count_distinct(columns.tables["validation"]["key"]).as_py(),
        rollouts=columns.size("rollouts"),
        first=first,
        last=last,
        long_texts=bool(((lengths > INDEXED_TEXT_BYTES) & visited).any()),
    )


def _installed(environment: str | None, notes: list[str]) -> str | None:
    """Importing someone's log never runs a file that it points to."""
    if environment is None or environment in registry.BUILT_IN or environment in registry.names():
        return environment
    notes.append(
        f"The log names the environment {shorten(environment)!r}, which is not installed. "
        "States are shown as text; --environment chooses another."
    )
    return None


def _oddities(columns: Columns, start: int) -> list[str]:
    samples = columns.tables["samples"].slice(start)
    fields = samples["non_finite"].drop_null().to_pandas().value_counts()[:10]
    notes = [
        f"{count:,} samples have a NaN or infinite {shorten(field)}; averages leave those values out."
        for field, count in fields.items()
    ]
    if cycles := pc.sum(samples["cycle"]).as_py():
        notes.append(f"{cycles:,} trajectories return to an earlier state.")
    return notes
