"""Decides which of a log's files go to which run, and whether that run can be added to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gflowstate.database.blocks import Stored
from gflowstate.database.catalogue import RunInfo
from gflowstate.errors import InputError
from gflowstate.ingest import experiments
from gflowstate.ingest.choices import Choices, Request, positions_of
from gflowstate.ingest.experiments import Files
from gflowstate.ingest.folders import find_files
from gflowstate.ingest.readers import formats
from gflowstate.ingest.readers.base import Position
from gflowstate.ingest.source import Visit, continues
from gflowstate.ingest.survey import LogFile, stamp

Located = Mapping[str, Mapping[str, Position]]
"""By run, its positions under the names that their files have now."""


@dataclass
class Memory:
    """What a follower keeps between imports, so as not to read it again."""

    runs: dict[str, Stored] = field(default_factory=dict)
    files: dict[Path, LogFile] = field(default_factory=dict)
    visits: dict[Path, Visit] = field(default_factory=dict)

    def file(self, path: Path) -> LogFile:
        if path not in self.files or self.files[path].stamp != stamp(path):
            self.files[path] = LogFile(path)
        return self.files[path]


@dataclass(frozen=True)
class Plan:
    name: str
    source: str
    files: Files | None
    """None if the log is not to be read."""
    old: RunInfo | None = None
    positions: Mapping[str, Position] | None = None
    """Where `old` has read the files to. None if the run is made anew."""
    notes: list[str] = field(default_factory=list)
    is_latest: bool = True
    family: str | None = None
    """The name of the folder's first run."""
    is_other_log: bool = False
    """Whether `old` has choices that were made for a log of which no file is left."""


def plan(
    path: Path,
    request: Request,
    family: Sequence[RunInfo],
    free_names: Iterator[str],
    memory: Memory,
    only: str | None = None,
) -> list[Plan]:
    """One for each experiment. `family` are the runs that the name's earlier imports made.

    If the user named a later one of them, `only` that may be replaced by another experiment.
    """
    notes: list[str] = []
    files, merge = _files(path, request, family, memory, notes)
    moved = [run for run in family if run.source != str(path)]
    found = {run.name: _located(run, files) for run in family}
    imported = {file for positions in found.values() for file in positions}
    if not request.replace and moved and not any(_holds(run, found, files) for run in moved):
        raise InputError(
            f"The run {moved[0].name!r} comes from {moved[0].source}. Choose another name with "
            "--run, or overwrite it with --replace."
        )
    kept = experiments.without_copies(files, imported, notes)
    for run in family:
        # A longer copy takes over from the file that was imported.
        if found[run.name].keys() - kept.keys():
            found[run.name] |= _located(run, kept)
    parts = [kept] if merge else experiments.split(kept)

    left, olds = list(family), []
    for part in parts:
        old = next((run for run in left if found[run.name].keys() & part.keys()), None)
        olds.append(old)
        left = [run for run in left if run is not old]
    if family and not any(olds) and not request.replace:
        _require_files(family[0], found, path)
    plans = []
    for part, old in zip(parts, olds, strict=True):
        if old is None and request.replace:
            old = next((run for run in left if only in (None, run.name)), None)
            left = [run for run in left if run is not old]
        positions = None
        if old and not request.replace:
            choices = Choices.of(old)
            # Without --merge, the subfolders that it pooled are still there, but are not read.
            unpooled = find_files(path, [], merge=True) if choices.merge and not merge else {}
            _require_files(old, found, path, unpooled)
            positions = {file: at for file, at in found[old.name].items() if file in part}
            if len(positions) < len(positions_of(old)):
                positions = None  # it has files that are known by now to belong elsewhere
            elif choices.updated(request).columns != choices.columns:
                positions = None
        name = old.name if old else next(free_names)
        is_other = bool(old and request.replace and _is_other_log(old, found, files))
        is_latest = part is parts[-1]
        plans.append(
            Plan(name, str(path), part, old, positions, is_latest=is_latest, is_other_log=is_other)
        )
    plans[-1].notes.extend(notes)
    plans[-1].notes.extend(
        f"The run {run.name!r} is left as it is, though this log no longer has an experiment for "
        "it. `gflowstate delete` removes it."
        for run in left
    )
    return plans


def _files(
    path: Path, request: Request, family: Sequence[RunInfo], memory: Memory, notes: list[str]
) -> tuple[Files, bool]:
    """The log's files, and whether they are to be pooled."""
    choices = [Choices.of(run) for run in family] or [Choices()]
    given = [Path(request.validation)] if request.validation else []
    excluded = {*given, *(path / file.path for chosen in choices for file in chosen.validation)}
    if not request.replace:
        excluded -= {path / file for run in family for file in positions_of(run)}
    merge = choices[0].updated(request).merge
    paths = find_files(path, notes, excluded, merge)
    formats.check_columns(request.columns or {}, [*paths.values(), *given])
    return {name: memory.file(file) for name, file in paths.items()}, merge


def _located(run: RunInfo, files: Files) -> dict[str, Position]:
    """The run's positions under the names that their files have now."""
    positions, columns = positions_of(run), Choices.of(run).columns
    found = {name: position for name, position in positions.items() if name in files}
    for position in (position for name, position in positions.items() if name not in files):
        others = (name for name in files if name not in found)
        if name := next((n for n in others if continues(files[n].path, position, columns)), None):
            found[name] = position
    return found


def _continuing(run: RunInfo, found: Located, files: Files) -> Iterator[bool]:
    columns = Choices.of(run).columns
    return (continues(files[name].path, at, columns) for name, at in found[run.name].items())


def _is_other_log(run: RunInfo, found: Located, files: Files) -> bool:
    """Finding out reads a table twice, so it is only done for a run that has something at stake."""
    choices = Choices.of(run)
    matters = (
        run.choices == "{}" or bool(choices.config) or not all(f.path for f in choices.validation)
    )
    return matters and not any(_continuing(run, found, files))


def _holds(run: RunInfo, found: Located, files: Files) -> bool:
    """Whether the files hold all that the run has, so that they are its log in another place."""
    is_located = 0 < len(positions_of(run)) == len(found[run.name])
    return is_located and all(_continuing(run, found, files))


def _require_files(run: RunInfo, found: Located, path: Path, spared: Collection[str] = ()) -> None:
    located = list(found[run.name].values())
    for name, position in positions_of(run).items():
        if position not in located and name not in spared:
            raise InputError(
                f"{path}: {name} was imported and is gone. Put it back, or use --replace to "
                f"import {run.name!r} anew from the files that are there."
            )
