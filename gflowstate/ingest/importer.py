"""Imports a log: as a new run, as an addition to its run, or in place of one."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gflowstate.database import catalogue
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, connect
from gflowstate.environments import registry
from gflowstate.errors import InputError, shorten
from gflowstate.ingest.append import append
from gflowstate.ingest.build import build
from gflowstate.ingest.commits import Committer
from gflowstate.ingest.source import LogSource, Source, default_name
from gflowstate.ingest.spool import Spool
from gflowstate.logger import limits
from gflowstate.progress import Progress, silent

POLL_SECONDS = 1.0


class EmptyLogError(InputError):
    """The log holds no trajectory yet."""


@dataclass(frozen=True)
class Summary:
    run: RunInfo
    added: int
    """New samples."""
    notes: list[str]


def import_run(
    path: str | Path | None,
    run: str | None = None,
    *,
    validation: str | Path | None = None,
    environment: str | None = None,
    replace: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Import what the run does not have yet. Without `path`, update the existing `run`."""
    source = LogSource(
        None if path is None else Path(path), Path(validation) if validation else None
    )
    if path is None and (run is None or replace):
        raise InputError("Name the log to import, or with --run a run to add a validation set to.")
    name = default_name(Path(path or "")) if run is None else run
    if not name.strip() or not name.isprintable() or len(name) > limits.NAME_CHARACTERS:
        raise InputError(
            f"A run's name is 1 to {limits.NAME_CHARACTERS} printable characters: use --run."
        )
    if environment:
        registry.load(environment)
        environment = registry.absolute(environment)
    database = connect()
    with catalogue.locked(database, name):
        return store(database, source, RunInfo(name, 0, environment=environment), replace, progress)


def follow(
    path: Path,
    run: str | None = None,
    *,
    validation: Path | None = None,
    environment: str | None = None,
    replace: bool = False,
    progress: Progress = silent,
) -> Iterator[Summary]:
    """Import the log now and whenever it grows, without end. It need not exist yet."""
    seen: object = None
    while True:
        files = LogSource(path).files() if path.exists() else []
        sizes = [(file, file.stat().st_size) for file in files]
        if sizes and sizes != seen:
            seen = sizes
            try:
                yield import_run(
                    path,
                    run,
                    validation=validation,
                    environment=environment,
                    replace=replace,
                    progress=progress,
                )
                replace, progress = False, silent
            except EmptyLogError:
                pass
        time.sleep(POLL_SECONDS)


def store(
    database: Database, source: Source, wanted: RunInfo, anew: bool, progress: Progress
) -> Summary:
    """Bring the run named by `wanted` up to date with `source`. The caller holds the lock."""
    name = wanted.name
    old = catalogue.find_run(database, name, wanted.parent)
    if source.identity is None:
        old = catalogue.require_run(database, name)
    elif old and not anew and old.source != source.identity:
        raise InputError(
            f"The run {name!r} comes from {old.source}. Choose another name with --run, or "
            "overwrite it with --replace."
        )
    base = old if old and not anew else replace(wanted, source=source.identity or "")
    with Spool(source, base, progress) as spool:
        notes = source.notes.lines() + _oddities(spool)
        if not base.samples and not spool.samples:
            raise EmptyLogError(" ".join([f"{source.identity} holds no trajectories.", *notes]))
        environment = wanted.environment or base.environment or _installed(spool.environment, notes)
        catalogue.tidy(database, name, progress)
        if base is not old:
            build(database, spool, replace(base, environment=environment), old, progress)
            catalogue.tidy(database, name, progress)
        else:
            if spool.rows:
                base = append(
                    database, spool, catalogue.require_run(database, name, wanted.parent), progress
                )
            if environment != base.environment or base.status == "partial":
                changes = {"environment": environment, "status": "complete"}
                Committer(database, base).commit(lambda tx: dict(changes))
    return Summary(catalogue.require_run(database, name, wanted.parent), spool.samples, notes)


def _installed(environment: str | None, notes: list[str]) -> str | None:
    """Importing someone's log never runs a file that it points to."""
    if environment is None or environment in registry.BUILT_IN or environment in registry.names():
        return environment
    notes.append(
        f"The log names the environment {shorten(environment)!r}, which is not installed. "
        "States are shown as text; --environment chooses another."
    )
    return None


def _oddities(spool: Spool) -> list[str]:
    notes = [
        f"{count:,} samples have a NaN or infinite {shorten(field)}; averages leave those values out."
        for field, count in spool.non_finite.most_common(10)
    ]
    return notes + [f"{spool.cycles:,} trajectories return to an earlier state."] * bool(
        spool.cycles
    )
