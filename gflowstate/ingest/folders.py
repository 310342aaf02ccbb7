"""Which files under a path are its log."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gflowstate.errors import InputError
from gflowstate.ingest.readers import formats
from gflowstate.ingest.readers.formats import JSON_LINES, ending, unzipped
from gflowstate.ingest.readers.parquet import is_partition
from gflowstate.ingest.survey import LogFile

RANK = re.compile(
    r"(.*[\W_])?(rank|worker|node|proc|process|gpu|actor|host)[\W_]?\d+", re.IGNORECASE
)
"""A bare number is no rank: that is how sweeps name their runs."""
DEPTH = 3


def existing(path: str | Path) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Path(path).resolve()


def default_name(path: Path) -> str:
    path = path.resolve()
    known = ending(path) in (formats.ENDINGS if path.is_file() else formats.PARQUET)
    return unzipped(path).stem if known else path.name


def named(paths: Sequence[Path], run: str | None) -> list[tuple[Path, str | None]]:
    """Each log with its run's name. Logs of the same name take their folders' names before it."""
    distinct = list({path.resolve(): path for path in paths}.values())
    if len(distinct) < 2:
        return [(path, run) for path in distinct]
    if run is not None:
        raise InputError("--run names one run, and each path is a run. Import them one by one.")
    names = [default_name(path) for path in distinct]
    folders = [list(path.resolve().parent.parts[1:]) for path in distinct]
    while shared := [place for place, name in enumerate(names) if names.count(name) > 1]:
        for place in shared:
            if not folders[place]:
                raise InputError(f"{distinct[place]} has another log's name. Import it with --run.")
            names[place] = f"{folders[place].pop()}-{names[place]}"
    return list(zip(distinct, names, strict=True))


def find_files(
    path: Path,
    notes: list[str],
    excluded: Collection[Path] = (),
    merge: bool = False,
    waits: bool = False,
) -> dict[str, Path]:
    """By names that stay the same when a file is gzipped, or the folder is moved.

    One who `waits` for a log does not take what may be its validation set for it.
    """
    if not path.is_dir():
        return {unzipped(path).name: path}
    files = _own_files(path, notes, excluded)
    others = {
        folder: _own_files(folder, notes, excluded) for folder in _other_logs(path, excluded, DEPTH)
    }
    if others:
        files = [file for file in files if not LogFile(file).is_foreign]
    elif not files and (not waits or ending(path) in formats.PARQUET):
        files = _listed(path, excluded, tables=True)
    names = ", ".join(folder.relative_to(path).as_posix() for folder in list(others)[:5])
    if merge or (not files and len(others) == 1):
        files += [file for found in others.values() for file in found]
    elif others and files:
        notes.append(f"The logs in these subfolders were not read: {names}. --merge adds them.")
    elif others:
        raise InputError(
            f"{path} holds {len(others)} separate logs, in {names}. Name the ones that you want, "
            f"as in `gflowstate import {path}/*/`, or pool them with --merge."
        )
    return {unzipped(file).relative_to(path).as_posix(): file for file in files}


def _own_files(folder: Path, notes: list[str], excluded: Collection[Path]) -> list[Path]:
    files = logs = _listed(folder, excluded)
    if foreign := [file for file in files if LogFile(file).is_foreign]:
        # Another tool's JSON Lines must not hide a table or a database.
        rest = _listed(folder, {*excluded, *foreign})
        if not (logs := [file for file in rest if file in files or formats.holds_states(file)]):
            return files
        notes += [f"{file} was not read: it does not start like a log." for file in foreign]
    return [file for file in logs if ending(file) in JSON_LINES] or logs


def _listed(folder: Path, excluded: Collection[Path], tables: bool = False) -> list[Path]:
    """Those of the folder and of its ranks' subfolders."""
    parts = _with_ranks(folder, DEPTH)
    return [file for part in parts for file in formats.log_files(part, excluded, tables)]


def _is_part(folder: Path) -> bool:
    return bool(RANK.fullmatch(folder.name)) or is_partition(folder)


def _with_ranks(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    for child in _subfolders(folder, depth):
        if _is_part(child):
            yield from _with_ranks(child, depth - 1)


def _other_logs(folder: Path, excluded: Collection[Path], depth: int) -> Iterator[Path]:
    """The subfolders that hold a log for sure, unlike those of checkpoints and other tools."""
    for child in _subfolders(folder, depth):
        if not _is_part(child) and _holds_a_log(child, excluded):
            yield child
        else:
            yield from _other_logs(child, excluded, depth - 1)


def _holds_a_log(folder: Path, excluded: Collection[Path]) -> bool:
    # Other tools' files may be unreadable, or vanish while they are looked at.
    with suppress(OSError):
        return any(LogFile(file).is_log for file in _listed(folder, excluded))
    return False


def _subfolders(folder: Path, depth: int) -> list[Path]:
    """Links such as `latest` would repeat a folder."""
    visible = (child for child in sorted(folder.glob("[!.]*/")) if not child.is_symlink())
    return [child for child in visible if os.access(child, os.R_OK | os.X_OK)] if depth else []
