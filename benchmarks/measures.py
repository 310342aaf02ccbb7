"""Logging, importing and querying."""

import json
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import baselines, generate
from benchmarks.table import Table, median_seconds
from gflowstate import Logger, open_run
from gflowstate.database.server.local import LocalServer
from gflowstate.ingest.importer import import_run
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
    table.timed("Logging 16 grid trajectories", ours / 100, plain / 100, 3)


class Import(NamedTuple):
    seconds: float
    checking: float
    """The seconds before anything is written."""
    memory: int


def _import(log: Path, environment: str | None, name: str | None) -> Import:
    started, reached = time.perf_counter(), {}

    def progress(stage: str, _: float) -> None:
        reached[stage] = time.perf_counter() - started

    import_run(log, name, environment=environment, progress=progress)
    return Import(time.perf_counter() - started, reached["Checking the log"], peak_memory())


def peak_memory(pid: int | str = "self") -> int:
    """On Linux; elsewhere only that of this process is known."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if pid == "self" else 0
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def importing(log: Path, environment: str | None, name: str | None = None) -> Import:
    """In a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_import, log, environment, name).result()


def disk_per_million_steps(log: Path) -> float:
    """In a server of its own: one that holds other runs has free space to fill first."""
    home = log.with_suffix(".home")
    server = LocalServer(home)

    def used() -> int:
        server.stop()  # which writes everything out
        return sum(f.stat().st_size for f in (server.folder / "data" / "databases").rglob("*"))

    server.start()
    before = used()
    try:
        with patch.dict(os.environ, GFLOWSTATE_HOME=str(home)):
            steps = import_run(log).run.steps
    finally:
        after = used()
    return (after - before) * 1e6 / steps


def appending(log: Path, shape: str, steps: int, repeats: int) -> float:
    end = generate.iterations(shape, steps)
    batches = [
        list(generate.records(shape, steps, range(end + n, end + n + 1)))
        for n in range(repeats + 1)
    ]

    def append(_: int) -> None:
        import_run(generate.write(log, batches.pop(0), "a"))

    append(0)
    return median_seconds(append, repeats)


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
            table.timed(f"Top 150 by {metric}, {part}, {label}", *both(metric, spans), target)
