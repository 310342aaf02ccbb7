"""Times in the browser: from an action until all four views are drawn, animation included."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable

from benchmarks.measures import peak_memory
from gflowstate import open_run
from tests.support.app import SETTLED, App, Screen

FIRST_PAGE = "First full page, new app process"
AWAITED = """() => /Counting…|not ready yet|(?<![\\d,])0 samples selected/.test(
    document.querySelector('.stApp').textContent)"""
"""A page says so while its content is computed in the background."""
STOPWATCH = """() => {
    if (window.stopwatch) return;
    window.stopwatch = {};
    for (const name of ['keydown', 'pointerup']) {
        addEventListener(name, (event) => (stopwatch.start = event.timeStamp), true);
    }
    // A drawing counts once the frame that shows it is done.
    const stop = () => requestAnimationFrame(() => setTimeout(() => (stopwatch.end = performance.now())));
    const attributeFilter = ['data-busy', 'data-test-script-state'];
    new MutationObserver(stop).observe(document.body, {subtree: true, attributeFilter});
}"""


def timed(screen: Screen, action: Callable[[], object]) -> float:
    """By the page's own clock. Polling would take a pause between two drawings for the end."""
    screen.page.evaluate(STOPWATCH)
    screen.changing(action)
    is_quiet = "performance.now() - stopwatch.end > 500"
    screen.page.wait_for_function(
        f"() => {is_quiet} && ({SETTLED})() && !({AWAITED})()", polling=100, timeout=600_000
    )
    return screen.page.evaluate("stopwatch.end - stopwatch.start") / 1000


def enter(screen: Screen, label: str, value: object) -> float:
    box = screen.page.get_by_label(label, exact=True)
    box.fill(str(value))
    return timed(screen, lambda: screen.page.keyboard.press("Enter"))


def actions(browser: object, name: str, repeats: int, starts: int) -> tuple[dict[str, float], int]:
    """Seconds for each action, and the app's peak bytes. Every repeat has a range of its own."""
    run = open_run(name)
    last = run.info.last
    root = run.trajectories(iterations=(0, 0))["states"][0][0]
    times = defaultdict(list)
    for _ in range(starts):
        started = time.perf_counter()
        with App() as app:
            screen = Screen(browser, app, run=name)
            times[FIRST_PAGE].append(time.perf_counter() - started)
            assert screen.close() == []
    with App() as app:
        screen = Screen(browser, app, run=name, from_source=True, rows_of="transitions")
        page = screen.page
        for repeat in range(repeats):
            times["Move the range"].append(enter(screen, "First iteration", last // 5 + repeat + 1))
            page.get_by_role("combobox", name="Transition metric").click()
            option = page.get_by_role(
                "option", name=("Variance", "Frequency", "Change", "Probability")[repeat % 4]
            )
            option.hover()
            times["Change a metric"].append(timed(screen, option.click))
            point = screen.point("ranking", last, 1 + repeat)
            screen.approach(point)
            times["Select an object"].append(
                timed(screen, lambda point=point: page.mouse.click(*point))
            )
            screen.press("clear")
            children = screen.children(root)
            times["Expand the DAG"].append(
                timed(screen, children.get_by_text("Add all shown").click)
            )
            children.get_by_label("Close").click()
            screen.settle()
            screen.click(screen.node(root, "less"))
        memory = peak_memory(app.process.pid)
        assert screen.close() == []
    return {what: statistics.median(values) for what, values in times.items()}, memory
