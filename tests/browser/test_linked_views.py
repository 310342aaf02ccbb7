"""The four views, worked with a real mouse."""

import csv
import json
import math

import pytest

from gflowstate.ui.selection import Merging, Selection
from tests.support import runs, walk
from tests.support.app import keys

VIEWS = ("ranking", "projection", "dag", "heatmap")


@pytest.fixture(scope="module")
def run(load):
    left = runs.exact_grid(
        range(30), 8, weight=lambda cell: runs.grid_reward(cell, 8) if cell[0] < 4 else 1e-12
    )
    return load(
        runs.grid_validation(8) + left + runs.exact_grid(range(30, 60), 8), environment="grid"
    )


def assert_all_show(screen, run, trajectories):
    """The count, the DAG, the projection, the ranking and the heatmap agree with these samples."""
    ends = {path[-1] for path in trajectories["states"]}
    moves = {pair for path in trajectories["states"] for pair in zip(path, path[1:], strict=False)}  # noqa: RUF007
    span = (screen.settings.first, screen.settings.last)
    assert screen.selected == len(trajectories) > 0
    assert screen.edges() == {keys(run, *move) for move in moves}
    (points,) = screen.traces("projection", "selected")
    assert {
        str([round(x), round(y)]) for x, y in zip(points["x"], points["y"], strict=True)
    } == ends
    ranked = set(run.ranking(iterations=span)["state"])
    marked = {
        int(name.split(":")[1]) for name in screen.traces("ranking", "sampled")[0]["customdata"]
    }
    assert marked <= set(keys(run, *ends & ranked)) and bool(marked) == bool(ends & ranked)
    rows = run.transitions(limit=20, iterations=span)[["source", "target"]].to_numpy()
    assert screen.traces("heatmap", "taken")[0]["y"] == [
        n for n, row in enumerate(rows, 1) if tuple(row) in moves
    ]


def test_the_range_and_a_selection_in_each_view_reach_the_others(visit, run):
    screen = visit(run=run.info.name, merge=False, top=30, from_source=True, readable=False)
    for view in VIEWS:
        box = screen.page.locator(f".st-key-view-{view}").bounding_box()
        assert box["y"] + box["height"] <= 1080 and box["x"] + box["width"] <= 1920
    assert screen.nodes() == set(keys(run, "[0, 0]"))

    slider = screen.page.get_by_test_id("stSlider").first.bounding_box()
    thumb = screen.page.get_by_test_id("stSliderThumbValue").first.bounding_box()
    y = thumb["y"] + thumb["height"] + 6
    screen.drag((thumb["x"] + thumb["width"] / 2, y), (slider["x"] + 0.6 * slider["width"], y))
    span = (first := screen.settings.first, None)
    assert 30 < first < 45
    assert screen.content("heatmap")["data"][0]["x"][0] == first - 0.5
    assert min(screen.traces("ranking", "sampled")[0]["x"]) == first

    best = run.ranking(top=1, iterations=span)["state"].iloc[-1]
    assert best in screen.hover(screen.point("ranking", 59, 1))
    screen.click(screen.point("ranking", 59, 1))
    assert_all_show(screen, run, run.trajectories(ending=best, iterations=span))

    screen.press("clear")
    assert (screen.selected, screen.nodes()) == (None, set(keys(run, "[0, 0]")))
    screen.click(screen.point("projection", 6, 1))
    assert_all_show(screen, run, run.trajectories(ending="[6, 1]", iterations=span))
    assert (
        screen.page.evaluate(
            "document.querySelector('#gf-projection .gf-plot').layout.yaxis.range[1]"
        )
        < 4
    )

    source, target = run.transitions(limit=3, iterations=span).iloc[2][["source", "target"]]
    assert f"{source} → {target}" in screen.hover(screen.point("heatmap", 50, 3))
    screen.click(screen.point("heatmap", 50, 3))
    assert_all_show(screen, run, run.trajectories(through=(source, target), iterations=span))

    assert target in screen.hover(screen.node(target))
    screen.click(screen.node(target))
    assert_all_show(screen, run, run.trajectories(through=target, iterations=span))

    before = screen.settings, screen.selected, screen.content("dag")["nodes"]
    screen.page.reload()
    screen.settle()
    assert (screen.settings, screen.selected, screen.content("dag")["nodes"]) == before


def test_box_lasso_search_and_the_table_of_samples(visit, run):
    screen, samples = visit(run=run.info.name, scatter=True), run.samples()
    screen.drag(
        *(
            screen.point("projection", *corner)
            for corner in [(5.5, 5.5), (7.4, 5.5), (7.4, 7.4), (5.5, 7.4)]
        )
    )
    assert screen.selected == samples["state"].isin(["[6, 6]", "[6, 7]", "[7, 6]", "[7, 7]"]).sum()
    screen.drag(screen.point("ranking", 50, 0.6), screen.point("ranking", 58, 2.4))
    assert screen.selected == samples["state"].isin(run.ranking(top=2)["state"][-2:]).sum()
    screen.drag(screen.point("heatmap", 20, 3), screen.point("heatmap", 40, 4))
    pairs = run.transitions(limit=4)[["source", "target"]].to_numpy()[2:]
    assert screen.selected == len(
        {n for pair in pairs for n in run.trajectories(tuple(pair), iterations=(20, 40))["sample"]}
    )
    screen.enter("Search for a state", "[6,1]")
    through = run.trajectories(through="[6, 1]")["sample"].tolist()
    assert screen.selected == len(through) and "through [6, 1]" in screen.text()
    screen.page.locator(".st-key-selected button").click()
    with screen.page.expect_download() as started:
        screen.page.get_by_role("dialog").get_by_test_id("stDownloadButton").locator(
            "button"
        ).click()
    rows = list(csv.DictReader(started.value.path().read_text().splitlines()))
    assert [int(row["sample"]) for row in rows] == through


def test_expanding_and_collapsing_a_diamond_keeps_the_users_zoom(visit, run):
    screen = visit(run=run.info.name, focus="dag", from_source=True)
    screen.expand("[0, 0]")
    zoom = "document.querySelector('#gf-dag').network.getScale()"
    screen.page.wait_for_timeout(900)
    fitted = screen.page.evaluate(zoom)
    screen.page.mouse.move(900, 200)
    screen.page.mouse.wheel(0, 200)
    screen.page.wait_for_timeout(200)
    before = screen.page.evaluate(zoom)
    screen.expand("[1, 0]")
    assert keys(run, "[0, 1]", "[1, 1]") in screen.edges()
    screen.click(screen.node("[1, 0]", "less"))
    assert screen.nodes() == set(keys(run, "[0, 0]", "[1, 0]", "[0, 1]", "[1, 1]"))
    screen.click(screen.node("[0, 1]", "less"))
    assert screen.nodes() == set(keys(run, "[0, 0]", "[1, 0]", "[0, 1]"))
    assert screen.page.evaluate(zoom) == pytest.approx(before) and before < fitted


def test_the_children_table_sorts_searches_and_pages(visit, load):
    run = load([walk(["root", f"child {n:02}"], log_pf=[-n / 10]) for n in range(25)])
    screen = visit(run=run.info.name, from_source=True)
    table = screen.children("root")
    first = table.locator("td pre").first
    for button, expected in (
        ("Next", "child 10"),
        ("Probability", "child 00"),
        ("Probability", "child 24"),
    ):
        table.get_by_role("button", name=button).click()
        first.filter(has_text=expected).wait_for()
    table.get_by_label("Search children").fill("d 07")
    table.get_by_text("1 child of root").wait_for()
    screen.changing(table.get_by_role("button", name="Add", exact=True).click)
    assert screen.nodes() == set(keys(run, "root", "child 07"))


def test_parallel_actions_are_separate_and_a_sample_shows_only_its_own(visit, load):
    taken = [("rare", 0.1), ("usual", 0.9), ("usual", 0.9)]
    records = [walk("sa", n, actions=[a], log_pf=[math.log(p)]) for n, (a, p) in enumerate(taken)]
    name = load(records).info.name
    screen = visit(run=name, from_source=True)
    screen.expand("s")
    assert math.dist(screen.edge("rare"), screen.edge("usual")) > 15
    rows = screen.content("heatmap")["layout"]["yaxis"]["ticktext"]
    assert rows == ["s → a (usual)  #1", "s → a (rare)  #2"]
    assert "Probability (forward)\t0.1" in screen.hover(screen.edge("rare"))
    assert "Probability (forward)\t0.9" in screen.hover(screen.point("heatmap", 1, 1))
    assert screen.page.evaluate("document.querySelector('#gf-card .gf-chart').data[0].x") == [1, 2]

    screen.click(screen.edge("usual"))
    one = visit(run=name, selection=Selection("samples", (0,)))
    for shown, count, action, row in ((screen, 2, "usual", 1), (one, 1, "rare", 2)):
        assert shown.selected == count
        assert [edge["label"] for edge in shown.content("dag")["edges"]] == [action]
        assert shown.traces("heatmap", "taken")[0]["y"] == [row]


def test_a_selection_keeps_the_graph_that_it_was_made_in(visit, run):
    grouped = run.coarsened(group="distance")
    screen = visit(run=run.info.name, group="distance", metric="frequency")
    screen.click(screen.point("heatmap", 30, 9))
    pair = tuple(grouped.transitions("frequency").iloc[8][["source", "target"]])
    assert screen.selected == len(grouped.trajectories(through=pair))
    assert visit(run=run.info.name, selection=screen.settings.selection).selected == screen.selected
    whole = Selection("through", keys(run, "[1, 6]"))
    expected = len(run.trajectories(through="[1, 6]"))
    assert visit(run=run.info.name, group="distance", selection=whole).selected == expected


@pytest.mark.parametrize(
    "selection",
    [
        Selection("through", (-1, 10**12)),
        Selection("transitions", (-1, 10**12)),
        Selection("through", (0,), merging=Merging(group="no such attribute")),
    ],
)
def test_what_the_run_does_not_have_selects_nothing(visit, run, selection):
    screen = visit(run=run.info.name, selection=selection)
    assert screen.selected == 0 and "No sample in this range matches" in screen.text("dag")


def test_every_setting_draws_and_downloads(visit, run):
    screen = visit(
        run=run.info.name, dark=True, selection=Selection("objects", keys(run, "[1, 1]"))
    )
    for label, options in {
        "Rank by": ["Loss"],
        "Period": ["Per iteration"],
        "Colour by": [
            "Sample count",
            "Imbalance",
            "Coverage",
            "Reward coverage",
            "Correlation (log P_F alone)",
        ],
        "Transition metric": ["Variance", "Change", "Frequency"],
        "Group by": ["By distance"],
    }.items():
        for option in options:
            screen.choose(label, option)
    screen.page.locator("#gf-heatmap").get_by_text("distance 0 → distance 1").wait_for()
    screen.choose("Group by", "Not grouped")
    screen.press("next")
    assert "#21" in screen.text("heatmap")
    tables = {view: screen.download(view, "CSV").path().read_text().splitlines() for view in VIEWS}
    assert [table[0].split(",")[0] for table in tables.values()] == [
        "iteration",
        "bin",
        "layer",
        "rank",
    ]
    expected = run.transitions("frequency", limit=20, offset=20)
    assert [int(row["count"]) for row in csv.DictReader(tables["heatmap"])] == expected[
        "count"
    ].tolist()
    screen.press("enlarge-heatmap")
    assert screen.page.locator("#gf-heatmap").bounding_box()["width"] > 1800
    assert (
        screen.page.evaluate("getComputedStyle(document.querySelector('.stApp')).backgroundColor")
        != "rgb(255, 255, 255)"
    )


def test_empty_ranges_and_missing_fields_explain_themselves(visit, load):
    name = load([walk("sa", 0), walk("sb", 100)]).info.name
    screen = visit(run=name, first=10, last=20)
    assert all("no samples in this range" in screen.text(view) for view in VIEWS)
    screen = visit(run=name, rank_by="loss", colour="coverage", direction="backward")
    for view, reason in (
        ("ranking", "no loss"),
        ("projection", "no validation set"),
        ("heatmap", "no log_pb"),
    ):
        assert reason in screen.text(view)
    for page in ("Health", "Compare", "Console"):
        screen.go(page)
    assert "Schema" in screen.text()


@pytest.mark.parametrize("seed", range(2))
def test_a_run_with_cycles_and_non_finite_values_is_drawn(visit, load, seed):
    run = load(runs.awkward(seed))
    everything = Selection("samples", tuple(range(60)))
    screen = visit(
        run=run.info.name,
        selection=everything,
        readable=False,
        rows_of="transitions",
        least=1,
        stops=True,
        metric=("change", "probability")[seed],
        scatter=bool(seed),
        rank_by="loss",
    )
    assert screen.selected == 60 and len(screen.nodes()) > 10
    assert "Steps in range" in screen.hover(screen.point("heatmap", 10, 3))
    screen.go("Health")
    screen.page.get_by_text("Warning: non finite").first.wait_for()


def test_the_console(visit, run):
    screen = visit(run=run.info.name, page="Console", first=50)
    page = screen.page

    def ask(query, expected):
        page.get_by_label("Cypher").fill(query)
        page.get_by_role("button", name="Run").click()
        page.get_by_text(expected).first.wait_for()
        screen.settle()

    ask("MATCH (n)\nRETURN m", "Line 2, column 8")
    ask("MATCH (n) DETACH DELETE n", "Refused: it would update")
    ask("UNWIND range(1, 2000) AS x RETURN x", "The result was cut")
    page.get_by_role("combobox", name="Examples").click()
    page.get_by_role("option", name="The first three moves").click()
    screen.settle()
    page.get_by_role("button", name="Run").click()
    page.locator("#gf-result canvas").wait_for()
    assert 4 <= len(screen.content("result")["nodes"]) <= 10 and "4 rows" in screen.text()
    ask("MATCH (s:Sample {run: $run}) WHERE s.iteration = $first RETURN s.id AS sample", "16 rows")
    with page.expect_download() as started:
        page.get_by_role("button", name="JSON").click()
    assert sorted(row["sample"] for row in json.loads(started.value.path().read_text())) == list(
        range(800, 816)
    )
    page.get_by_role("combobox", name="History").click()
    assert page.get_by_role("option").count() == 5
    page.keyboard.press("Escape")
    screen.changing(page.get_by_role("button", name="Select these samples").click)
    assert (screen.settings.page, screen.selected) == ("Explore", 16)
