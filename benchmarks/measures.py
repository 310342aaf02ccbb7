"""Logging and querying."""

import json
import sys
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import baselines, generate
from benchmarks.table import Table, median_seconds
from gflowstate import Logger, open_run
from gflowstate.queries.transitions import METRICS


def logging(table: Table, folder: Path) -> None:
    """The time includes writing to the file, which the logger leaves to its thread."""
    records = list(islice(generate.records("dense", 10**4, range(9, 10)), 16))
    batch = {name: [record[name] for record in records] for name in records[0]}
    with Logger(folder / "logging", environment="grid") as log:

        def hundred(_: int) -> None:
            for _ in range(100):
                log.add_batch(**batch)
            log.flush()

        ours = median_seconds(hundred, 15)
    plain = median_seconds(lambda _: [json.dumps(r) for _ in range(100) for r in records], 15)
    table.timed(
        "Logging 16 trajectories, against `json.dumps`", "dense", ours / 100, plain / 100, 3
    )


def peak_memory(pid: int) -> int:
    """It is known on Linux only."""
    status = Path(f"/proc/{pid}/status").read_text() if sys.platform == "linux" else "VmHWM: 0"
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def lookups(name: str, repeats: int) -> dict[str, float]:
    """Of the source state, its most taken move, and the middle sample's object."""
    run = open_run(name)
    middle = run.samples().iloc[run.info.samples // 2]["state"]
    root = run.trajectories(ending=middle)["states"][0][0]
    child = run.children(root)["state"][0]
    calls = {
        "Children of a state": lambda _: run.children(root),
        "Trajectories of an object": lambda _: run.trajectories(ending=middle),
        "One transition's history": lambda _: run.history(root, child),
    }
    for call in calls.values():
        median_seconds(call, 20, patience=1)
    return {what: median_seconds(call, 3 * repeats) for what, call in calls.items()}


def rankings(table: Table, log: Path, label: str, repeats: int, target: float | None) -> None:
    """Also checks each answer against pandas."""
    run, steps = open_run(log.stem), baselines.flat_steps(log)
    last = run.info.last

    def both(metric: str, spans: list) -> tuple[float, float]:
        ours, theirs = [], []
        seconds = median_seconds(
            lambda n: ours.append(run.transitions(metric, iterations=spans[n])), repeats
        )
        plain = median_seconds(
            lambda n: theirs.append(baselines.top_transitions(steps, metric, spans[n])), repeats
        )
        np.testing.assert_allclose(ours[0]["value"], theirs[0], rtol=1e-9, atol=1e-12)
        return seconds, plain

    tenths = [(int(0.45 * last) + n, int(0.55 * last) + n) for n in range(repeats)]
    for part, spans in (("whole run", [None] * repeats), ("middle tenth", tenths)):
        for metric in METRICS:
            run.transitions(metric, iterations=(0, last // 50))
            table.timed(
                f"Top 150 by {metric}, {part}, against pandas", label, *both(metric, spans), target
            )
