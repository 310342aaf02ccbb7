"""Imports and opens a dense run of 1e8 steps. It uses a Neo4j of its own, and 15 GB of disk."""

import json
import os
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import generate, importing
from benchmarks.measures import peak_memory
from benchmarks.table import Table
from gflowstate.database.server.local import LocalServer
from tests.support.app import App, Screen, launch_chromium

STEPS, REPEATS, MEMORY_TARGET, RUN = 10**6, 100, 4e9, "dense 1e8"


def write(log: Path) -> Path:
    """Each iteration of a smaller run is repeated, since sampling is slow."""
    lines: dict[int, list[str]] = {}
    for record in generate.records("dense", STEPS):
        lines.setdefault(record.pop("iteration"), []).append(json.dumps(record)[1:])
    with log.open("w") as file:
        for iteration in range(len(lines) * REPEATS):
            file.writelines(
                f'{{"iteration": {iteration}, {x}\n' for x in lines[iteration // REPEATS]
            )
    return log


def main() -> None:
    table = Table("The limit")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ.update(GFLOWSTATE_HOME=str(Path(scratch, "home")), NEO4J_URI="")
        try:
            seconds, memory = importing.importing(write(Path(scratch, "limit.jsonl")), "grid")
            table.timed("Import", RUN, seconds)
            table.size("Importer's peak memory", RUN, memory, MEMORY_TARGET)
            browser, started = launch_chromium(playwright), time.perf_counter()
            with App() as app:
                screen = Screen(browser, app, patience=600, run="limit")
                table.timed("First full page", RUN, time.perf_counter() - started)
                table.size("App's peak memory", RUN, peak_memory(app.process.pid), MEMORY_TARGET)
                assert screen.close() == []
        finally:
            print(table)
            LocalServer().stop()


if __name__ == "__main__":
    main()
