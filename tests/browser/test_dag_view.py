"""The DAG View's opening, switches, table of children and exports."""

import csv
import math

import pytest

from gflowstate.ui.selection import Selection
from tests.support import runs, walk
from tests.support.app import keys

LABELS = """() => Object.values(document.querySelector('#gf-dag').network.body.edges)
    .map((edge) => edge.options.label ?? '')"""
ZOOM = "document.querySelector('#gf-dag').network.getScale()"


def option(screen, text):
    screen.page.locator(".st-key-options-dag button:visible").click()
    popover = screen.page.get_by_test_id("stPopoverBody").locator("visible=true")
    screen.changing(popover.get_by_text(text, exact=True).click)
    screen.page.locator(".st-key-view-dag .gf-title").click()
    popover.wait_for(state="hidden")


@pytest.fixture(scope="module")
def sparse(load):
    """Trajectories without action labels that share only their first step. The last is best."""
    paths = (["s", "first", *(f"state {n}.{step}" for step in range(8))] for n in range(60))
    return load([walk(path, n, reward=1 + n) for n, path in enumerate(paths)])


def test_it_opens_on_the_best_and_a_chain_loses_its_label_when_unmerged(visit, sparse):
    screen = visit(run=sparse.info.name)
    assert set(keys(sparse, *(f"state 59.{step}" for step in range(8)))) <= screen.nodes()
    assert screen.page.evaluate(ZOOM) > 0.6 and "#1" in str(screen.content("dag")["nodes"])
    option(screen, "Merge chains")
    assert "(8 steps)" in screen.page.evaluate(LABELS)
    option(screen, "Merge chains")
    assert set(screen.page.evaluate(LABELS)) == {""}

    # A view that was dragged away comes back when nothing would be left in it.
    screen.changing(screen.page.locator(".st-key-view-dag").get_by_text("Source", exact=True).click)
    screen.expand("s")
    box = screen.page.locator("#gf-dag").bounding_box()
    screen.page.mouse.move(box["x"] + box["width"] - 20, box["y"] + box["height"] - 10)
    screen.page.mouse.down()
    screen.page.mouse.move(box["x"], box["y"] + box["height"] - 10, steps=5)
    screen.page.mouse.up()
    assert screen.node("s")[0] < box["x"]
    option(screen, "Back to the root")
    assert box["x"] < screen.node("s")[0] < box["x"] + box["width"]


def test_a_large_selection_is_readable_and_its_exports_say_what_they_hold(visit, sparse):
    screen = visit(run=sparse.info.name, selection=Selection("samples", tuple(range(40))))
    assert 10 <= len(screen.nodes()) < 80 and screen.page.evaluate(ZOOM) > 0.6
    rows = list(csv.DictReader(screen.download("dag", "CSV").path().read_text().splitlines()))
    assert (rows[0]["source"], rows[0]["actions"], rows[0]["count"]) == ("s", "", "40")
    reached = {"s"}
    for row in rows:
        assert row["source"] in reached
        reached.add(row["target"])
    header = screen.download("dag", "Stand-alone HTML").path().read_text().split("<header>")[-1]
    assert f"{len(rows)} of 321 transitions" in header and "Trajectories " in header


def test_shift_adds_a_state_to_the_selection(visit, load):
    run = load([walk("sax"), walk("sby"), walk("sbz")])
    screen = visit(
        run=run.name, focus="dag", merge=False, selection=Selection("objects", keys(run, "x", "y"))
    )
    screen.page.keyboard.down("Shift")
    screen.click(screen.node("b"))
    screen.page.keyboard.up("Shift")
    assert screen.selected == 3


def test_a_change_of_precision_keeps_the_selection(visit, crystal_demo):
    selection = Selection("through", keys(crystal_demo, "SG229 Pt6"))
    screen = visit(run="demo-crystal", focus="dag", selection=selection)
    before = screen.selected
    screen.choose("Precision", "Precision 0")
    assert screen.selected == before > 0


def test_the_children_table_has_what_is_wanted_and_sorts_by_attributes(visit, load):
    run = load(runs.exact_grid(range(20), 4), environment="grid")
    screen = visit(run=run.info.name, focus="dag", from_source=True)
    table = screen.children("[0, 0]")
    table.get_by_role("button", name="Wanted").wait_for()
    for first in ("[1, 0]", "[0, 1]"):
        table.get_by_role("button", name="coordinate 1").click()
        table.locator(f"tr:nth-child(2)[title='{first}']").wait_for()
    names, cells = (table.locator("tr").nth(n).locator("> *").all_inner_texts() for n in (0, 1))
    row = dict(zip(names, cells, strict=True))
    assert math.isclose(float(row["Wanted"]), float(row["Probability"]), abs_tol=0.01)
    table.get_by_label("Search children").fill("[1, 0]")
    table.get_by_text("1 child of [0, 0]").wait_for()
