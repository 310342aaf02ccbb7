"""Every command and public method on one log, against the time that `json.loads` takes over it."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.table import Table, median_seconds
from gflowstate import open_run
from gflowstate.run import Run
from tests.support import COMMAND

TARGETS = {
    "actions()": 2,
    "parts()": 10,
    "gflowstate diagnose PATH": 15,
    "bins()": 40,
    "gflowstate delete": 60,
    "coarsened(group)": 20,
    "gflowstate export": 15,
    "trajectories(through=source)": 10,
}
"""For a sparse run of 1e6 steps."""
PLAIN = (
    *("samples", "steps", "validation", "rollouts", "ranking", "best", "bins", "projection"),
    *("health", "actions", "parts", "decisions", "diagnose", "summary", "curves", "transitions"),
)


def parse(log: Path) -> None:
    with log.open("rb") as lines:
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


def time_calls(table: Table, log: Path, environment: str, label: str, has_targets: bool) -> None:
    """Slowest first. A method's first call is timed, and its second, which may find a cache."""
    name, times = f"{log.stem}-calls", {}

    def once(call: Callable[[], object]) -> float:
        return median_seconds(lambda _: call(), 1)

    def command(what: str, *arguments: object) -> None:
        line = [*COMMAND, what.split()[0], *arguments]
        times[f"gflowstate {what}"] = once(
            partial(subprocess.run, line, check=True, capture_output=True)
        )

    baseline = median_seconds(lambda _: parse(log), 5)
    command("diagnose PATH", log, "--environment", environment)
    command("import", log, "--run", name, "--environment", environment)
    times["open_run(), with its columns"] = once(lambda: open_run(name).snapshot())
    for what, call in methods(open_run(name)).items():
        times[what], times[f"{what}, again"] = once(call), once(call)
    command("runs")
    command("diagnose RUN", name)
    command("cypher", "--run", name, "MATCH (s:State {run: $run}) RETURN count(s)")
    command("export", name, log.with_name(f"{name}.jsonl"))
    command("delete", name, "--yes")
    for what, seconds in sorted(times.items(), key=lambda entry: -entry[1]):
        target = TARGETS.get(what) if has_targets else None
        table.timed(f"`{what}`, {label}", seconds, baseline, target)
