"""Times pages and modes in the browser: on first use in a new app, and as the range moves.

Compare shows every run in the database, so `sweep` times that.
"""

import statistics
import time
from collections.abc import Callable

from benchmarks.in_browser import enter, timed
from benchmarks.measures import peak_memory
from gflowstate import open_run
from tests.support.app import App, Screen


def tour(browser: object, name: str, repeats: int) -> tuple[dict[str, float], int]:
    """Seconds for each, and the app's peak bytes. No range is used twice."""
    run, times = open_run(name).pinned(), {}
    first, last = run.info.last // 8, run.info.last
    ranges = ((start, end) for end in range(last, 0, -1) for start in range(first, first + 4))
    attribute, has_parts = run.attribute_names()[0], len(run.parts(1, (0, 3))) > 0
    with App() as app:
        screen = Screen(browser, app, size=(1440, 900), run=name, method="pca")
        page = screen.page

        def move() -> float:
            start, end = next(ranges)
            if end != (screen.settings.last or last):
                return enter(screen, "Last iteration", end)
            if start == (screen.settings.first or 0):
                return move()
            return enter(screen, "First iteration", start)

        def measure(what: str, action: Callable[[], object] | None, moves: bool = True) -> None:
            if action:
                times[what] = timed(screen, action)
            if moves:
                times[f"{what}: move the range"] = statistics.median(move() for _ in range(repeats))

        def select(what: str) -> None:
            measure(what, page.locator("#gf-shares tbody tr").first.click, False)
            page.locator(".gf-which", has_text="so far").wait_for(state="detached", timeout=600_000)
            screen.settle()
            screen.press("clear")

        def choose(label: str, option: str) -> Callable[[], object]:
            page.get_by_role("combobox", name=label).click()
            (found := page.get_by_role("option", name=option, exact=True)).hover()
            return found.click

        def go(to: str) -> Callable[[], object]:
            return page.locator(".st-key-bar").get_by_text(to, exact=True).click

        _await_diagnosis(screen)
        measure("Explore as it opens", None)
        if page.get_by_role("combobox", name="Transition metric").count():
            screen.choose("Rows", "Actions")
        measure("Heatmap by depth", choose("Columns", "Depth"))
        measure("Heatmap by bias", choose("Action metric", "Bias"))
        measure("Heatmap by reward effect", choose("Action metric", "Reward effect"))
        measure("Projection as a scatter", choose("Form", "Scatter"))
        measure("Objects", go("Objects"))
        measure("Objects, diverse", page.get_by_text("Diverse", exact=True).click)
        if has_parts:
            select("Select a part")
            measure("Objects by group", choose("Shares of", f"By {attribute}"))
        select("Select a group")
        measure("Health", go("Health"))
        measure("Console", go("Console"), False)
        screen.go("Explore")
        measure("Heatmap of transitions", choose("Rows", "Transitions"))
        memory = peak_memory(app.process.pid)
        assert screen.close() == []
    return times, memory


def _await_diagnosis(screen: Screen) -> None:
    """The first page leaves it to the background, where it would slow what is timed next."""
    time.sleep(1.5)
    screen.page.locator("#gf-updates progress").wait_for(state="detached", timeout=600_000)
    screen.settle()
