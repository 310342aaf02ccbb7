"""Prints every figure beside its baseline. It uses a Neo4j of its own, in a temporary folder."""

import argparse
import os
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import calls, extremes, generate, importing, in_browser, measures
from benchmarks.table import Table
from gflowstate import open_run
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
    importing.importing(warming, None)
    for size in sizes:
        log = logs[size] = generate.write(
            folder / f"{shape}-{size}.jsonl", generate.records(shape, SIZES[size])
        )
        imports[size], memory = importing.importing(log, generate.ENVIRONMENTS[shape])
        projections.projection(open_run(log.stem).snapshot(), None)  # as `gflowstate import` does
        if size == "1e7":
            table.timed(f"Import, {shape} {size}", imports[size], imports.get("1e6"), 12)
            table.size(f"Importer's peak memory, {shape} {size}", memory, MEMORY_TARGET)
        if size == "1e4":
            alone = measures.lookups(log.stem, repeats)

    small = measures.lookups(logs["1e4"].stem, repeats)
    table.timed(
        f"Three look-ups, {shape} 1e4 beside {sizes[-1]}", sum(small.values()), sum(alone.values())
    )
    middle = sizes[min(1, len(sizes) - 1)]
    for what, seconds in measures.lookups(logs[middle].stem, repeats).items():
        table.timed(f"{what}, {shape} {middle}", seconds, small[what], 5)

    targeted = (shape, middle) == ("sparse", "1e6")
    calls.time_calls(
        table, logs[middle], generate.ENVIRONMENTS[shape], f"{shape} {middle}", targeted
    )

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

    importing.following(table, logs[largest], shape, largest, 8 * repeats)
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
    parser.add_argument(
        "--no-beside", dest="beside", action="store_false", help="skip the comparison with 0.2.0"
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
            for shape in options.shapes if options.beside else ():
                slow = min(options.repeats, SLOW_REPEATS)
                importing.beside_earlier(table, folder, shape, sizes[:2][-1], slow)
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
