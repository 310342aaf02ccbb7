"""Prints every figure beside its baseline. It uses a Neo4j of its own, in a temporary folder."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import baselines, extremes, generate, in_browser, measures
from benchmarks.table import Table
from gflowstate import open_run
from gflowstate.database.connection import connect
from gflowstate.database.server.local import LocalServer
from gflowstate.queries import projections
from tests.support.app import launch_chromium

SIZES = {"1e4": 10**4, "1e6": 10**6, "1e7": 10**7}
BROWSER_TARGETS = {"1e6": 2, "1e7": 4}
MEMORY_TARGET = 2e9
SLOW_REPEATS = 3


def shape_figures(
    table: Table, browser: object, folder: Path, shape: str, sizes: list[str], repeats: int
) -> None:
    logs, imports, slow = {}, {}, min(repeats, SLOW_REPEATS)
    warming = generate.write(
        folder / f"{shape}-warming.jsonl", generate.records(shape, min(2 * 10**5, SIZES[sizes[-1]]))
    )
    measures.importing(warming, None)
    baselines.bare_import(connect(), warming, open_run(warming.stem).info)
    for size in sizes:
        label = f"{shape} {size}"
        log = logs[size] = generate.write(
            folder / f"{shape}-{size}.jsonl", generate.records(shape, SIZES[size])
        )
        names = [log.stem] + [f"{log.stem}-{n}" for n in range(1, 1 if size == "1e7" else slow)]
        times = [measures.importing(log, generate.ENVIRONMENTS[shape], name) for name in names]
        imports[size], checking, memory = map(statistics.median, zip(*times, strict=True))
        run = open_run(log.stem)
        projections.projection(run.snapshot(), None)  # as `gflowstate import` does
        if size == "1e7":
            table.timed(f"Import, {label}", imports[size], imports.get("1e6"), 12)
            table.size(f"Importer's peak memory, {label}", memory, MEMORY_TARGET)
        else:
            bare = statistics.median(baselines.bare_import(connect(), log, run.info) for _ in names)
            table.timed(f"Import, {label}", imports[size], bare, 2 if size == "1e6" else None)
            table.timed(f"Checking the log alone, {label}", checking, bare)
        if size == "1e4":
            alone = measures.lookups(log.stem, repeats)

    small = measures.lookups(logs["1e4"].stem, repeats)
    table.timed(
        f"Three look-ups, {shape} 1e4 beside {sizes[-1]}", sum(small.values()), sum(alone.values())
    )
    middle = sizes[min(1, len(sizes) - 1)]
    for what, seconds in measures.lookups(logs[middle].stem, repeats).items():
        table.timed(f"{what}, {shape} {middle}", seconds, small[what], 5)

    largest = sizes[-1]
    measures.rankings(
        table, logs[largest], f"{shape} {largest}", repeats, 1 if largest == "1e7" else None
    )

    in_browser.actions(browser, warming.stem, 4 if repeats > 1 else 1, 1)
    base = in_browser.actions(browser, logs["1e4"].stem, repeats, slow)[0]
    for size in sizes[1:] or sizes:
        times, memory = in_browser.actions(browser, logs[size].stem, repeats, slow)
        for what, seconds in times.items():
            table.timed(f"{what}, {shape} {size}", seconds, base[what], BROWSER_TARGETS.get(size))
    table.size(f"App's peak memory, {shape} {largest}", memory, MEMORY_TARGET)
    extremes.large_selection(table, browser, logs[largest].stem, SIZES[largest] // 100)

    appends = [
        measures.appending(logs[size], shape, SIZES[size], 2 * repeats)
        for size in dict.fromkeys(["1e4", largest])
    ]
    table.timed(f"Append 1,000 steps, {shape} {largest}", appends[-1], appends[0], 3)
    if "1e6" in logs:
        table.size(f"Disk per million steps, {shape}", measures.disk_per_million_steps(logs["1e6"]))
    for log in logs.values():
        log.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument(
        "--shapes", nargs="*", choices=generate.ENVIRONMENTS, default=list(generate.ENVIRONMENTS)
    )
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, 7))
    parser.add_argument(
        "--no-extremes", action="store_true", help="skip the runs of unusual shapes"
    )
    options = parser.parse_args()
    sizes = sorted({"1e4", *options.sizes})
    largest = SIZES[sizes[-1]]
    table = Table()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = Path(scratch), launch_chromium(playwright)
        os.environ.update(GFLOWSTATE_HOME=str(folder / "home"), NEO4J_URI="")
        try:
            measures.logging(table, folder)
            for shape in options.shapes:
                shape_figures(table, browser, folder, shape, sizes, options.repeats)
            if not options.no_extremes:
                extremes.many_children(table, browser, folder, largest // 200)
                extremes.many_features(table, browser, folder, largest // 50)
        finally:
            print(table)
            LocalServer().stop()


if __name__ == "__main__":
    main()
