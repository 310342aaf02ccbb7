"""Imports a log: as new runs, as additions to its runs, or in place of them."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from gflowstate.analysis.columns import Columns
from gflowstate.database import blocks, catalogue
from gflowstate.database.blocks import Stored
from gflowstate.database.catalogue import DamagedError, RunInfo
from gflowstate.database.connection import Database, connect
from gflowstate.errors import InputError
from gflowstate.ingest import publishing, reading
from gflowstate.ingest.choices import Choices, Request
from gflowstate.ingest.folders import default_name, existing
from gflowstate.ingest.plans import Memory, Plan, plan
from gflowstate.ingest.readers import formats
from gflowstate.ingest.summary import Summary
from gflowstate.logger import limits
from gflowstate.progress import Progress, silent


def import_run(
    path: str | Path | None, run: str | None = None, progress: Progress = silent, **options: Any
) -> Summary:
    """As `import_runs`, with the fields of a `Request`; the summary is the latest experiment's."""
    return import_runs(path, run, Request(**options), progress)[-1]


def import_runs(
    path: str | Path | None,
    run: str | None,
    request: Request,
    progress: Progress = silent,
    memory: Memory | None = None,
) -> list[Summary]:
    """Import what is new, as one run per experiment. Without `path`, update the existing `run`."""
    source, memory = None if path is None else existing(path), memory or Memory()
    if source is None and (run is None or request.replace or request.merge is not None):
        raise InputError("Name the log to import, or with --run a run to add a validation set to.")
    name = default_name(source or Path()) if run is None else run
    if not name.strip() or not name.isprintable() or len(name) > limits.NAME_CHARACTERS:
        raise InputError(
            f"A run's name is 1 to {limits.NAME_CHARACTERS} printable characters: use --run."
        )
    request, database = request.checked(), connect()
    with ExitStack() as locks:
        if source:
            plans = _plans(database, source, name, request, memory, locks)
        else:
            locks.enter_context(catalogue.locked(database, name))
            old = catalogue.require_run(database, name)
            given = [Path(request.validation)] if request.validation else []
            if request.columns and not given:
                raise InputError("--column names a file's columns. Give the log, or --validation.")
            formats.check_columns(request.columns or {}, given)
            plans = [Plan(name, old.source, None, old, {})]
        # All is read and checked before anything is written.
        summaries: list[Summary] = []
        loaded: dict[str, Stored] = {}
        for each in plans:
            earlier = summaries[-1].stored if summaries else None
            if each.old:
                old = publishing.upgraded(database, each.old, progress)
                earlier = loaded[each.name] = _load(database, old, request, memory)
            summaries.append(reading.read(each, earlier, request, memory, progress))
            if summaries[1:] and not each.old:
                summaries[-1].notes.insert(0, _separate(each.name, summaries[-2].run.name))
        for place, summary in enumerate(summaries):
            before = loaded.get(summary.run.name)
            if before and before.info.graph == summary.run.graph:
                before = publishing.finish(database, before, progress)
            replaced = before.info if before else None
            stored = publishing.publish(database, summary.stored, replaced, progress)
            summaries[place] = replace(summary, stored=stored)
            memory.runs[stored.info.name] = stored
    return summaries


def _plans(
    database: Database, source: Path, name: str, request: Request, memory: Memory, locks: ExitStack
) -> list[Plan]:
    """With each run's name locked."""
    named = catalogue.find_run(database, name)
    only = None
    if named and named.source == str(source) and Choices.of(named).family != name:
        only, name = name, Choices.of(named).family
    held: set[str] = set()
    needed = {name}
    while needed - held:
        for other in sorted(needed - held):
            locks.enter_context(catalogue.locked(database, other))
        held |= needed
        runs = [run for run in catalogue.list_runs(database) if run.readable]
        family = [r for r in runs if r.name == name or _is_sibling(r, name, runs)]
        family.sort(key=lambda run: (len(run.name), run.name))
        taken = {run.name for run in runs}
        free = (other for other in reading.run_names(name) if other not in taken)
        plans = plan(source, request, [run.check_format() for run in family], free, memory, only)
        needed = {each.name for each in plans}
    return [replace(each, family=name) for each in plans]


def _is_sibling(run: RunInfo, name: str, runs: list[RunInfo]) -> bool:
    """Not if the first run has since been replaced by another log."""
    sources = [other.source for other in runs if other.name == name]
    is_related = run.name.startswith(f"{name}-") and Choices.of(run.check_format()).family == name
    return is_related and sources in ([], [run.source])


def _load(database: Database, info: RunInfo, request: Request, memory: Memory) -> Stored:
    try:
        return blocks.load(database, info, memory.runs.get(info.name))
    except DamagedError:
        if not request.replace:
            raise
    choices = replace(Choices.of(info), validation=())
    return Stored(replace(info, choices=choices.as_json()), Columns())


def _separate(name: str, earlier: str) -> str:
    return (
        f"The folder holds another experiment, which started over after {earlier!r} had ended. "
        f"It is the run {name!r}; --merge pools them."
    )
