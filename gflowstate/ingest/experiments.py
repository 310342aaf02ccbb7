"""Tells a folder's experiments apart, by when their writers ran and where they started."""

from bisect import bisect_left
from collections.abc import Mapping

from gflowstate.ingest.survey import LogFile, number

Files = Mapping[str, LogFile]
LAUNCH_SECONDS = 60.0
"""How far apart one job's ranks may start to log, and their machines' clocks may be."""
TOGETHER_SECONDS = 5.0
"""How far apart one job's processes may be launched."""


def without_copies(files: Files, imported: set[str], notes: list[str]) -> Files:
    """Of files with the same content, the longest is kept, or else one that is imported."""
    if len(files) < 2:
        return files
    kept = dict(files)
    # Files that start like another come right after it.
    order = sorted(files, key=lambda name: files[name].head)
    heads = [files[name].head for name in order]
    for name in sorted(files, key=lambda name: (name in imported, -len(name))):
        file = files[name]
        start = end = bisect_left(heads, file.head)
        while end < len(heads) and heads[end].startswith(file.head):
            end += 1
        others = (other for other in order[start:end] if other in kept and other != name)
        if original := next((other for other in others if file.is_copy_of(files[other])), None):
            notes.append(f"{name} is a copy of {original}, and is not counted again.")
            del kept[name]
    return kept


def split(files: Files) -> list[Files]:
    """In order of time. Files without clocks cannot be told apart, and join the first."""
    if len(files) < 2:
        return [files]
    experiments: list[list[str]] = [[]]
    origin = None
    for launch in _launches(files):
        firsts = [files[name].first_iteration for name in launch]
        first = min((iteration for iteration in firsts if iteration is not None), default=None)
        if first is not None and origin is None:
            origin = first
        elif first is not None and origin is not None and first <= origin:
            origin = first
            experiments.append([])
        # A script that has logged nothing must not leave its config on the one before it.
        if not all(files[name].is_empty for name in launch):
            experiments[-1] += launch
    experiments[0] += [name for name, file in files.items() if file.started is None]
    return [{name: files[name] for name in sorted(names)} for names in experiments]


def _launches(files: Files) -> list[list[str]]:
    """The writers that ran together."""
    launches: list[list[str]] = []
    of_job: dict[str, list[str]] = {}
    clocked = [(file.started, name) for name, file in files.items() if file.started is not None]
    for _, name in sorted(clocked):
        job = str(files[name].header.get("job") or f"/{name}")
        if job not in of_job:
            if not launches or not _joins(name, launches[-1], files):
                launches.append([])
            of_job[job] = launches[-1]
        of_job[job].append(name)
    return launches


def _joins(name: str, launch: list[str], files: Files) -> bool:
    file, rank = files[name], _rank(name, files[name])
    start, end = file.started or 0.0, max(files[other].ended() for other in launch)
    if not end < start <= end + LAUNCH_SECONDS:
        return start <= end
    # Ranks that log briefly can miss each other by a hair, as can a short script that is run
    # twice. Only ranks have different numbers, or processes that were there at the same time.
    ranks = {_rank(other, files[other]) for other in launch}
    if rank and all(ranks) and rank not in ranks:
        return True
    return any(_launched_together(files[other], file, end) for other in launch)


def _launched_together(earlier: LogFile, later: LogFile, end: float) -> bool:
    first, second = (number(file.header.get("launched")) for file in (earlier, later))
    if first is None or second is None or earlier.header.get("pid") == later.header.get("pid"):
        return False
    return second < end and abs(second - first) <= TOGETHER_SECONDS


def _rank(name: str, file: LogFile) -> str:
    """From its header, or else the subfolder that it is in."""
    rank = file.header.get("rank")
    return name.rpartition("/")[0] if rank is None else str(rank)
