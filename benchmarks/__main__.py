"""Prints every figure beside its baseline. It uses a Neo4j of its own, in a temporary folder."""

import argparse
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import calls, extremes, generate, importing, in_browser, measures, pages
from benchmarks.table import Table
from gflowstate import open_run
from gflowstate.database.server.local import LocalServer
from gflowstate.queries import projections
from tests.support import COMMAND
from tests.support.app import launch_chromium

SIZES = {"1e4": 10**4, "1e6": 10**6, "1e7": 10**7}
SHAPES = ("dense", "sparse")
BROWSER_TARGETS = {"1e6": 2, "1e7": 4}
FIRST_PAGE_TARGET = 4
MEMORY_TARGET = 2e9
SLOW_REPEATS = 3
MOLECULE_SHARE = 100
"""The run of molecules is this much smaller than the largest."""


@dataclass
class Benchmark:
    browser: object
    folder: Path
    sizes: list[str]
    repeats: int

    def __post_init__(self) -> None:
        self.imports = Table("Logging and importing")
        self.calls = Table("Commands and methods, against `json.loads` over the log")
        self.queries = Table("Queries of the graph")
        self.app = Table("The app, against the same at 1e4 steps")
        self.unusual = Table("Unusual runs")
        self.slow = min(self.repeats, SLOW_REPEATS)

    def __str__(self) -> str:
        return "".join(map(str, (self.imports, self.calls, self.queries, self.app, self.unusual)))

    def log(self, shape: str, size: str, steps: int) -> Path:
        return generate.write(self.folder / f"{shape}-{size}.jsonl", generate.records(shape, steps))

    def shape(self, shape: str) -> None:
        environment, largest = generate.ENVIRONMENTS[shape], self.sizes[-1]
        warming = self.log(shape, "warming", min(2 * 10**5, SIZES[largest]))
        importing.importing(warming, None)
        logs, seconds = {}, {}
        for size in self.sizes:
            log = logs[size] = self.log(shape, size, SIZES[size])
            seconds[size], memory = importing.importing(log, environment)
            projections.projection(open_run(log.stem).snapshot(), None)  # as the command does
            if size == "1e7":
                run = f"{shape} {size}"
                self.imports.timed(
                    "Import, against 1e6", run, seconds[size], seconds.get("1e6"), 12
                )
                self.imports.size("Importer's peak memory", run, memory, MEMORY_TARGET)
        for size in self.sizes[1:] or self.sizes:
            calls.time_calls(self.calls, logs[size], environment, f"{shape} {size}", size == "1e7")
        small, large, run = logs["1e4"].stem, logs[largest].stem, f"{shape} {largest}"
        base = measures.lookups(small, self.repeats)
        for what, took in measures.lookups(large, self.repeats).items():
            self.queries.timed(f"{what}, against 1e4", run, took, base[what], 5)
        target = 1 if largest == "1e7" else None
        measures.rankings(self.queries, logs[largest], run, self.repeats, target)
        self._browse(warming.stem, small, large, run, BROWSER_TARGETS.get(largest))
        extremes.large_selection(self.app, self.browser, large, SIZES[largest] // 100)
        importing.following(self.imports, logs[largest], shape, largest, 8 * self.repeats)
        for log in logs.values():
            log.unlink()

    def molecules(self) -> None:
        steps = max(10**4, SIZES[self.sizes[-1]] // MOLECULE_SHARE)
        run, log = f"molecules 1e{len(str(steps)) - 1}", self.log("molecules", "large", steps)
        calls.time_calls(self.calls, log, "molecule", run)
        if steps > 10**4:
            small = self.log("molecules", "small", 10**4)
            for each in (small, log):
                subprocess.run([*COMMAND, "import", each], check=True, capture_output=True)
            self._tour(small.stem, log.stem, run, BROWSER_TARGETS["1e7"])

    def _browse(self, warming: str, small: str, large: str, run: str, target: float | None) -> None:
        for name in dict.fromkeys([warming, small, large]):
            open_run(name).projection()  # or the app would fit it beside what is timed
        if small != large:
            in_browser.actions(self.browser, warming, 4, 0)
        base, memory = in_browser.actions(self.browser, small, self.repeats, self.slow)
        times = base
        if small != large:
            times, memory = in_browser.actions(self.browser, large, self.repeats, self.slow)
        for what, seconds in times.items():
            self.app.timed(what, run, seconds, base[what], target)
        first = base[in_browser.FIRST_PAGE]
        self.app.within(f"{in_browser.FIRST_PAGE}, at 1e4", run, first, FIRST_PAGE_TARGET)
        memory = max(memory, self._tour(small, large, run, target))
        self.app.size("Peak memory", run, memory, MEMORY_TARGET)

    def _tour(self, small: str, large: str, run: str, target: float | None) -> int:
        tours = [
            pages.tour(self.browser, name, self.slow) for name in dict.fromkeys([small, large])
        ]
        (base, _), (times, memory) = tours[0], tours[-1]
        for what, seconds in times.items():
            self.app.timed(what, run, seconds, base[what], target)
        return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shapes = list(generate.ENVIRONMENTS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--shapes", nargs="*", choices=shapes, default=shapes)
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 7))
    parser.add_argument("--log", nargs="+", type=Path, default=[], help="JSON Lines of your own")
    parser.add_argument(
        "--no-extremes", action="store_true", help="skip the runs of unusual shapes"
    )
    parser.add_argument(
        "--no-beside", dest="beside", action="store_false", help="skip the comparison with 0.2.0"
    )
    options = parser.parse_args()
    sizes, large = sorted({"1e4", *options.sizes}), [s for s in options.shapes if s in SHAPES]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = Path(scratch), launch_chromium(playwright)
        os.environ.update(GFLOWSTATE_HOME=str(folder / "home"), NEO4J_URI="")
        run = Benchmark(browser, folder, sizes, options.repeats)
        try:
            measures.logging(run.imports, folder)
            for shape in large if options.beside else ():
                importing.beside_earlier(run.imports, folder, shape, sizes[:2][-1], run.slow)
            for shape in large:
                run.shape(shape)
            if "molecules" in options.shapes:
                run.molecules()
            for log in options.log:
                calls.time_calls(run.calls, log, None, log.name)
            if not options.no_extremes:
                extremes.many_children(run.unusual, browser, folder, SIZES[sizes[-1]] // 200)
                extremes.many_features(run.unusual, browser, folder, SIZES[sizes[-1]] // 200)
        finally:
            print(run)
            LocalServer().stop()


if __name__ == "__main__":
    main()
