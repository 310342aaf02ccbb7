"""Imports logs whenever they grow."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gflowstate.ingest.choices import Request
from gflowstate.ingest.folders import find_files
from gflowstate.ingest.importer import import_runs
from gflowstate.ingest.plans import Memory
from gflowstate.ingest.reading import EmptyLogError
from gflowstate.ingest.source import RECHECK_SECONDS
from gflowstate.ingest.summary import Summary
from gflowstate.ingest.survey import stamp

POLL_SECONDS = 1.0
REST_SHARE = 0.25
"""A follower rests for this share of the time that it worked, which leaves readers the server."""


def follow(logs: Sequence[tuple[Path, str | None]], request: Request) -> Iterator[Summary]:
    """Each log goes to the run named beside it, without end. It need not exist yet."""
    followers = [Follower(path, run, request) for path, run in logs]
    while True:
        started = time.monotonic()
        for follower in followers:
            yield from follower.poll()
        worked = time.monotonic() - started
        time.sleep(max(POLL_SECONDS - worked, min(REST_SHARE * worked, POLL_SECONDS)))


class Follower:
    def __init__(self, path: Path, run: str | None, request: Request) -> None:
        self._path, self._run, self._request = path, run, request
        self._memory = Memory()
        self._seen: object = None
        self._told: dict[str, list[str]] = {}

    def poll(self) -> list[Summary]:
        """A summary for each run of which there is news, with the notes that are new."""
        found = find_files(self._path, [], merge=True, waits=True) if self._path.exists() else {}
        files = found.values()
        given = [Path(self._request.validation)] if self._request.validation else []
        stamps = [(file, stamp(file)) for file in (*files, *given) if file.exists()]
        seen = stamps, time.monotonic() // RECHECK_SECONDS
        news = []
        if files and seen != self._seen:
            self._seen = seen
            with suppress(EmptyLogError):
                for summary in import_runs(
                    self._path, self._run, self._request, memory=self._memory
                ):
                    told = self._told.get(summary.run.name)
                    notes = [note for note in summary.notes if note not in (told or ())]
                    if summary.added or notes or told is None:
                        news.append(replace(summary, notes=notes))
                    self._told[summary.run.name] = summary.notes
                self._request = replace(self._request, replace=False)
        return news
