"""Slow work that runs outside the page's rerun, with progress that the page can show."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from gflowstate.analysis.projection import Method
from gflowstate.errors import GFlowStateError, shorten
from gflowstate.progress import Progress
from gflowstate.queries.projections import name

Work = Callable[[Progress], Any]


class Job:
    def __init__(self, run: str, label: str, work: Work, quiet: bool) -> None:
        self.run, self.label = run, label
        self.stage, self.fraction = "", 0.0
        self.started = time.monotonic()
        self.result: Any = None
        self.error = ""
        self.done = threading.Event()
        self.awaited = False
        """Whether a page went on without it, and so must be redrawn when it ends."""
        self.quiet = quiet
        """Whether the page has something to show meanwhile, and needs no progress bar."""
        threading.Thread(target=self._work, args=[work], daemon=True).start()

    def _work(self, work: Work) -> None:
        try:
            self.result = work(self._report)
        except Exception as error:
            self.error = f"{self.label} failed: {shorten(str(error) or repr(error), 300)}"
        self.done.set()

    def _report(self, stage: str, fraction: float) -> None:
        self.stage, self.fraction = stage, fraction


_jobs: LRUCache[Hashable, Job] = LRUCache(64)
_starting = threading.Lock()
_fitting = threading.Lock()


def start(key: Hashable, run: str, label: str, work: Work, wait: float, quiet: bool = False) -> Job:
    """The job with this key, started if it is new. One that failed is tried again after a minute."""
    with _starting:
        job = _jobs.get(key)
        if job is None or (job.error and time.monotonic() - job.started > 60):
            job = _jobs[key] = Job(run, label, work, quiet)
    if not job.done.wait(0 if job.awaited else wait):
        job.awaited = True
    return job


def of(run: str) -> list[Job]:
    with _starting:
        return [job for job in _jobs.values() if job.run == run and job.awaited]


def fit_umap(run: str, neighbours: Method, progress: Progress) -> dict[Hashable, Any]:
    """The projection, as an entry for `Snapshot.inherited`, since not every user may store it.

    It has a process of its own: compiling UMAP would hold this one's interpreter for a minute.
    """
    command = [sys.executable, "-P", "-m", "gflowstate.ui.fit_umap", str(os.getpid())]
    progress(f"Starting {name(neighbours)}", 0.0)
    with (
        _fitting,
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, str(neighbours), out := Path(folder, "projection"), run],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        ) as child,
    ):
        line = ""
        for line in child.stdout or ():
            if line.startswith("progress\t"):
                _, stage, fraction = line.split("\t")
                progress(stage, float(fraction))
        if child.wait():
            raise GFlowStateError(line)
        return dict(pickle.loads(out.read_bytes()))
