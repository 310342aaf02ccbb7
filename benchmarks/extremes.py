"""Runs of unusual shapes."""

import statistics
import time
from pathlib import Path

from benchmarks import generate, in_browser
from benchmarks.importing import importing
from benchmarks.table import Table, median_seconds
from gflowstate import open_run
from gflowstate.queries import projections
from tests.support.app import App, Screen


def many_children(table: Table, browser: object, folder: Path, children: int) -> None:
    importing(generate.write(folder / "wide.jsonl", generate.wide(children)), None)
    run, label = open_run("wide"), f"{children:,} children of one state"
    table.timed("`children()`", label, median_seconds(lambda _: run.children("root"), 5))
    with App() as app:
        screen = Screen(browser, app, run="wide", from_source=True, rows_of="transitions")
        started = time.perf_counter()
        rows = screen.children("root")
        table.timed("Open the table of children", label, time.perf_counter() - started)
        add = rows.get_by_text("Add all shown").click
        table.timed("Add ten children", label, in_browser.timed(screen, add))
        assert screen.close() == []


def large_selection(table: Table, browser: object, name: str, size: int) -> None:
    """All trajectories through the source, in ranges that hold this many."""
    run = open_run(name)
    root = run.trajectories(iterations=(0, 0))["states"][0][0]
    with App() as app:
        times = []
        for first in range(3):
            screen = Screen(
                browser, app, run=name, first=first, last=first + size // generate.BATCH - 1
            )
            times.append(in_browser.enter(screen, "Search for a state", root))
            assert screen.selected == size and screen.close() == []
    table.timed(f"Select {size:,} samples", name.replace("-", " "), statistics.median(times))


def many_features(table: Table, browser: object, folder: Path, objects: int) -> None:
    label = f"{objects:,} objects with 2,048 features"
    seconds, memory = importing(generate.featured(folder / "featured", objects), None)
    table.timed("Import", label, seconds)
    table.size("Importer's peak memory", label, memory)
    snapshot = open_run("featured").snapshot()
    table.timed("PCA", label, median_seconds(lambda _: projections.projection(snapshot, None), 1))
    with App() as app:
        screen = Screen(browser, app, run="featured")
        started = time.perf_counter()
        moves = [in_browser.enter(screen, "First iteration", 1)]
        while len(moves) < 5 and "PCA stands in" in screen.text("projection"):
            moves.append(in_browser.enter(screen, "First iteration", len(moves) + 1))
        table.timed("Move the range while UMAP runs", label, statistics.median(moves))
        screen.page.locator("#gf-projection").get_by_text("UMAP 1").wait_for(timeout=1_800_000)
        table.timed("Until UMAP is shown", label, time.perf_counter() - started)
        assert screen.close() == []
