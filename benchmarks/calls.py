"""Every command and public method on one log, against the time that `json.loads` takes over it."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.table import Table, median_seconds
from gflowstate import open_run
from gflowstate.run import Run
from tests.support import COMMAND

TARGETS = {
    "`actions()`": 2,
    "`parts()`": 10,
    "`gflowstate diagnose PATH`": 15,
    "`bins()`": 40,
    "`gflowstate delete`": 60,
    "`coarsened(group)`": 20,
    "`gflowstate export`": 15,
    "`trajectories(through=source)`": 10,
}
TARGETED = "sparse 1e6"
NEW = " in a new installation"
FIRST_BINS = "import sys, gflowstate; gflowstate.open_run(sys.argv[1]).bins(neighbours=14)"
"""Other neighbours than the default, so that the next call cannot use this map."""
PLAIN = (
    *("samples", "steps", "validation", "rollouts", "ranking", "best", "bins", "projection"),
    *("health", "actions", "parts", "decisions", "diagnose", "summary", "curves", "transitions"),
)


def parse(log: Path) -> None:
    with (gzip.open if log.suffix == ".gz" else open)(log, "rb") as lines:
        for line in lines:
            json.loads(line)


def methods(run: Run) -> dict[str, Callable[[], object]]:
    source, child = run.steps([0]).iloc[0][["source", "target"]]
    calls = {f"{name}()": getattr(run, name) for name in PLAIN} | {
        "children(source)": partial(run.children, source),
        "history(source, child)": partial(run.history, source, child),
        "trajectories(through=source)": partial(run.trajectories, through=source),
    }
    for attribute in run.attribute_names()[:1]:
        calls["groups(attribute)"] = partial(run.groups, attribute)
        calls["coarsened(group)"] = partial(run.coarsened, group=attribute)
    return calls


def time_calls(
    table: Table, log: Path, environment: str | None, label: str, imported: bool = False
) -> None:
    """A method's first call is timed, and its second, which may find a cache.

    Unless the log has been `imported`, importing and deleting it are timed too.
    """
    name = log.stem if imported else f"{log.stem}-calls"
    with tempfile.TemporaryDirectory() as scratch:
        baseline = median_seconds(lambda _: parse(log), 5)
        table.timed("`json.loads`, the baseline", label, baseline)

        def timed(what: str, call: Callable[[], object], again: bool = False) -> None:
            times = [median_seconds(lambda _: call(), 1) for _ in range(1 + again)]
            target = TARGETS.get(what.replace(NEW, "")) if label == TARGETED else None
            table.timed(what, label, times[0], baseline, target, *times[1:])

        def process(what: str, line: list[object], **variables: str) -> None:
            options = {"check": True, "capture_output": True, "env": os.environ | variables}
            timed(what, partial(subprocess.run, line, **options))

        def command(what: str, *arguments: object) -> None:
            process(f"`gflowstate {what}`", [*COMMAND, what.split()[0], *arguments])

        chosen = ("--environment", environment) if environment else ()
        command("diagnose PATH", log, *chosen)
        if not imported:
            command("import", log, "--run", name, *chosen)
        if label == TARGETED:  # numba keeps what it compiles
            process(
                f"`bins()`{NEW}", [sys.executable, "-c", FIRST_BINS, name], NUMBA_CACHE_DIR=scratch
            )
        timed("`open_run()`", lambda: open_run(name).snapshot())
        for what, call in methods(open_run(name)).items():
            timed(f"`{what}`", call, again=True)
        command("runs")
        command("diagnose RUN", name)
        command("cypher", "--run", name, "MATCH (s:State {run: $run}) RETURN count(s)")
        command("report", name, "--out", Path(scratch, "report.html"))
        command("export", name, Path(scratch, "out.jsonl"))
        if not imported:
            command("delete", name, "--yes")
