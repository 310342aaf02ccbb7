"""The Compare page with many runs, against the same with five. It uses a Neo4j of its own."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import generate
from benchmarks.table import Table
from gflowstate.database.server.local import LocalServer
from tests.support import COMMAND
from tests.support.app import App, Screen, launch_chromium

FEW, MANY, STEPS, TARGET = 5, 100, 10**5, 3


def visits(browser: object) -> tuple[float, float]:
    """Seconds for a new app process's first visit, and the median of three more."""
    times = []
    with App() as app:
        for _ in range(4):
            started = time.perf_counter()
            screen = Screen(browser, app, page="Compare")
            screen.page.locator(".gf-plot .scatterlayer path").first.wait_for(state="attached")
            times.append(time.perf_counter() - started)
            assert screen.close() == []
    return times[0], statistics.median(times[1:])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser, seconds = Path(scratch), launch_chromium(playwright), []
        os.environ.update(GFLOWSTATE_HOME=str(folder / "home"), NEO4J_URI="")
        body = generate.write(folder / "body", generate.records("dense", STEPS)).read_text()
        logs = [folder / f"run-{number}.jsonl" for number in range(MANY)]
        for number, log in enumerate(logs):
            config = {"variant": number // FEW, "seed": number % FEW}
            header = {"kind": "header", "format": 2, "environment": "grid", "config": config}
            log.write_text(f"{json.dumps(header)}\n{body}")
        try:
            for added in (logs[:FEW], logs[FEW:]):
                subprocess.run([*COMMAND, "import", *added], check=True, capture_output=True)
                seconds.append(visits(browser))
        finally:
            LocalServer().stop()
    table = Table("Compare, against the same with five runs")
    for visit, few, many in zip(("first visit", "later visits"), *seconds, strict=True):
        table.timed(visit.capitalize(), f"{MANY} runs of 1e5 steps", many, few, TARGET)
    print(table)


if __name__ == "__main__":
    main()
