"""Runs that change under the app, and many sessions at once."""

import subprocess
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from playwright.sync_api import TimeoutError as TimedOut

from gflowstate import Logger
from gflowstate.database.catalogue import delete_run, find_run, save
from gflowstate.ingest.importer import import_run
from gflowstate.ui.selection import Selection
from tests.support import COMMAND, cypher, eventually, runs, write_log
from tests.support.app import App
from tests.support.frozen import thaw

ZOOMED = ("ranking", "projection", "heatmap")
ZOOM = f"{list(ZOOMED)}.map((view) => document.querySelector(`#gf-${{view}} .gf-plot`).layout.xaxis.range)"


def test_a_followed_run_grows_in_all_four_views(database, visit, name, tmp_path):
    def train(iterations):
        for record in runs.exact_grid(iterations, 8):
            log.add(**record)

    with (
        Logger(tmp_path, environment="grid") as log,
        subprocess.Popen(
            [*COMMAND, "import", tmp_path, "--follow", "--run", name], stdout=subprocess.DEVNULL
        ) as follower,
    ):
        try:
            log.add_validation([entry["state"] for entry in runs.grid_validation(8)], 1.0)
            train(range(10))
            eventually(lambda: (info := find_run(database, name)) and info.samples == 160)
            screen = visit(run=name, selection=Selection("search", ("[0, 0]",)), colour="samples")
            for view in ZOOMED:
                screen.page.locator(f"#gf-{view}").hover()
                screen.page.locator(f'#gf-{view} [data-title="Zoom in"]').click()
            pinned = visit(run=name, first=2, last=5)
            screen.settle()
            zoom, bins, edges = (
                screen.page.evaluate(ZOOM),
                screen.content("projection"),
                screen.content("dag")["edges"],
            )
            train(range(10, 40))
            screen.page.get_by_text("640 samples selected").wait_for()
            screen.settle()
        finally:
            follower.terminate()
    assert max(screen.traces("ranking", "sampled")[0]["x"]) == 39
    assert screen.content("heatmap")["data"][0]["x"][-1] == 39.5
    assert screen.content("projection") != bins and screen.content("dag")["edges"] != edges
    assert screen.page.evaluate(ZOOM) == zoom
    screen.page.locator('#gf-ranking [data-title="Reset axes"]').click(force=True)
    screen.page.wait_for_function(f"{ZOOM}[0][1] > 39")
    pinned.page.locator('[aria-label="Last iteration"][placeholder="39"]').wait_for()
    assert pinned.page.get_by_test_id("stSliderThumbValue").all_inner_texts() == ["2", "5"]


def test_a_run_replaced_and_then_deleted_under_the_app(database, visit, load, name, tmp_path):
    load(runs.exact_grid(range(5), 5), run=name)
    screen = visit(run=name, selection=Selection("search", ("[0, 0]",)))
    assert screen.selected == 80
    import_run(write_log(tmp_path / "new.jsonl", runs.exact_grid(range(2), 5)), name, replace=True)
    screen.page.get_by_text("32 samples selected").wait_for()
    load(runs.exact_grid([0], 3))
    delete_run(database, name)
    screen.page.get_by_text("may have been deleted").wait_for()


def test_a_merged_graph_grows_with_its_run(visit, load, name, tmp_path):
    log = write_log(tmp_path / "log.jsonl", runs.exact_grid(range(5), 6))
    load(log, run=name, environment="grid")
    screen = visit(run=name, group="distance", selection=Selection("search", ("distance 0",)))
    screen.page.get_by_text("80 samples selected").wait_for()
    import_run(write_log(log, runs.exact_grid(range(5, 10), 6), "a"), name)
    screen.page.get_by_text("160 samples selected").wait_for()
    screen.settle()
    heatmap = screen.content("heatmap")
    assert heatmap["data"][0]["x"][-1] == 9.5
    assert heatmap["layout"]["yaxis"]["ticktext"][0].startswith("distance")


def test_only_the_console_says_that_a_run_is_incomplete(database, visit, load):
    info = load(runs.exact_grid(range(5), 5)).info
    screen = visit(run=info.name, page="Console")
    assert "incomplete" not in screen.text()
    save(database, replace(info, status="incomplete"))
    screen.page.get_by_text("The run is incomplete").wait_for()
    screen.go("Explore")
    assert "incomplete" not in screen.text() and screen.content("heatmap")["data"]


@pytest.mark.soak
def test_ten_sessions_keep_their_own_selections(visit, load):
    run = load(runs.exact_grid(range(20), 6))
    states = [f"[{x}, {y}]" for x in range(5) for y in range(2)]
    screens = [visit(run=run.info.name) for _ in states]
    for screen, state in zip(screens, states, strict=True):
        screen.page.get_by_label("Search for a state").fill(state)
        screen.page.keyboard.press("Enter")
    for screen, state in zip(screens, states, strict=True):
        screen.page.get_by_text(
            f"{len(run.trajectories(through=state))} samples selected"
        ).wait_for()
        assert screen.settings.selection == Selection("search", (state,))


@pytest.mark.soak
def test_memory_levels_off_over_a_thousand_interactions(visit, load, record_property):
    run = load(runs.exact_grid(range(1_100), 6, batch=2), environment="grid")
    # One view is drawn, to keep this quick; each step is still a rerun with a new range.
    drawn = """(first) => new URLSearchParams(location.search).get('first') == first
        && document.querySelector('.stApp').dataset.testScriptState === 'notRunning'"""
    sizes, done = [], 0
    with App() as app:
        for number, focus in enumerate(["ranking", "projection", "heatmap", "dag"] * 2):
            screen = visit(app, run=run.info.name, focus=focus, top=3, rows=5, across=3)
            box = screen.page.get_by_label("First iteration", exact=True)
            for first in range(125 * number + 1, 125 * number + 126):
                # What is typed within milliseconds of a rerun's end is now and then lost.
                with suppress(TimedOut):
                    box.fill(str(first))
                    screen.page.keyboard.press("Enter")
                    screen.page.wait_for_function(drawn, arg=first, timeout=10_000)
                    done += 1
            screen.page.goto("about:blank")
            sizes.append(psutil.Process(app.process.pid).memory_info().rss / 2**20)
    record_property("megabytes", sizes)
    assert sizes[-1] - sizes[3] < 25 and done >= 990, (sizes, done)


def test_a_run_of_an_earlier_format_opens_in_the_app(visit, database, name):
    thaw(database, 1, name)
    screen = visit(run=name, metric="frequency", first=3, rows_of="transitions")
    assert "[0, 0] → [0, 1]" in screen.content("heatmap")["layout"]["yaxis"]["ticktext"][0]


def test_a_page_that_the_database_failed_halfway_comes_back_by_itself(
    database, visit, name, tmp_path
):
    info = import_run(write_log(tmp_path / "log.jsonl", runs.exact_grid(range(9), 8)), name).run
    rename = "MATCH (b:GFlowBlock {graph: $graph}) SET b.name = reverse(b.name)"
    cypher(database, rename, graph=info.graph)
    screen = visit(run=name)
    assert "is damaged" in screen.text()
    cypher(database, rename, graph=info.graph)  # the list of runs is as it was throughout
    screen.enter("Search for a state", "[0, 0]")
    assert screen.selected == 144
