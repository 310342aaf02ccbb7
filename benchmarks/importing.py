"""Imports, beside an earlier release: each has a server of its own, and they take turns."""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks import generate
from benchmarks.table import Table
from gflowstate.database.catalogue import require_run
from gflowstate.database.connection import connect
from gflowstate.database.server.local import LocalServer
from tests.support import COMMAND, ROOT

EARLIER = "bd38ade"
"""The commit of release 0.2.0."""
TARGETS = {"dense": 1 / 1.5, "sparse": 1 / 2}
LAG_TARGET = 10
IMPORT = """
import json, sys, time
from gflowstate.database.connection import connect
from gflowstate.ingest.importer import import_run
connect()
started = time.perf_counter()
import_run(sys.argv[1], sys.argv[2], environment=sys.argv[3] or None)
seconds = time.perf_counter() - started
status = open("/proc/self/status").read() if sys.platform == "linux" else "VmHWM: 0"
print(json.dumps([seconds, 1024 * int(status.split("VmHWM:")[1].split()[0])]))
"""


class Import(NamedTuple):
    seconds: float
    memory: int


def importing(
    log: Path,
    environment: str | None,
    name: str | None = None,
    source: Path = ROOT,
    **variables: str,
) -> Import:
    """In a process of its own, by the package in the folder `source`."""
    arguments = [sys.executable, "-c", IMPORT, log, name or log.stem, environment or ""]
    printed = subprocess.check_output(arguments, cwd=source, env=os.environ | variables)
    return Import(*json.loads(printed))


@dataclass
class Release:
    source: Path
    home: Path

    def seconds(self, log: Path, name: str) -> float:
        return importing(log, None, name, self.source, GFLOWSTATE_HOME=str(self.home)).seconds

    def disk(self) -> int:
        """Stopping the server writes everything out."""
        server = LocalServer(self.home)
        server.stop()
        return sum(f.stat().st_size for f in (server.folder / "data" / "databases").rglob("*"))


def beside_earlier(table: Table, folder: Path, shape: str, size: str, repeats: int) -> None:
    archive = subprocess.check_output(["git", "archive", EARLIER, "gflowstate"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "earlier", filter="data")
    log = generate.write(folder / "beside.jsonl", generate.records(shape, int(float(size))))
    releases = [
        Release(source, folder / f"{source.name}-{shape}-home")
        for source in (ROOT, folder / "earlier")
    ]
    try:
        first, *warm = ([r.seconds(log, f"run-{n}") for r in releases] for n in range(1 + repeats))
    finally:
        disk = [release.disk() / (1 + repeats) for release in releases]
    target = TARGETS[shape] if size == "1e6" else None
    table.timed("Into a new server, against 0.2.0", f"{shape} {size}", *first)
    medians = map(statistics.median, zip(*warm, strict=True))
    table.timed("Into a warm server, against 0.2.0", f"{shape} {size}", *medians, target)
    table.size("Disk, against 0.2.0", f"{shape} {size}", disk[0], disk[1] if target else None)


def following(table: Table, log: Path, shape: str, size: str, seconds: float) -> None:
    """Adds two iterations a second to the log, and watches how old the oldest missing one gets."""
    steps, database = int(float(size)), connect()
    iteration, samples = generate.iterations(shape, steps), require_run(database, log.stem).samples
    written: dict[int, float] = {}
    lags = {"samples": [0.0], "graphed": [0.0]}
    with subprocess.Popen(
        [*COMMAND, "import", log, "--follow"], stdout=subprocess.PIPE
    ) as follower:
        try:
            follower.stdout.readline()
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                generate.write(log, generate.records(shape, steps, [iteration]), "a")
                iteration, samples = iteration + 1, samples + generate.BATCH
                written[samples] = time.monotonic()
                for _ in range(5):
                    time.sleep(0.1)
                    info, now = require_run(database, log.stem), time.monotonic()
                    for name, ages in lags.items():
                        ages += [
                            now - at for due, at in written.items() if due > getattr(info, name)
                        ]
        finally:
            follower.terminate()
    for name, what in (("samples", "the app"), ("graphed", "the graph")):
        limit = LAG_TARGET if shape == "dense" else None
        table.within(
            f"Longest lag of {what} with `--follow`", f"{shape} {size}", max(lags[name]), limit
        )
