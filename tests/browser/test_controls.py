"""Controls that keep their values, a layout that fits, and the modes for sparse runs."""

import csv
import math
import random
import threading

import numpy as np
import pytest

from gflowstate.ingest.importer import import_run
from gflowstate.ui.selection import Selection
from tests.support import eventually, runs, walk, write_log

VIEWS = ("ranking", "projection", "dag", "heatmap")
BOXES = "(query) => [...document.querySelectorAll(query)].map((e) => e.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def grid(load):
    return load(runs.grid_validation(8) + runs.exact_grid(range(40), 8), environment="grid")


@pytest.fixture(scope="module")
def words():
    """Strings in which `F` is never added from depth 4 on, under two kinds of condition."""
    rng, records = random.Random(0), []
    for number in range(2_400):
        letters = [rng.choice("ACDF" if depth < 4 else "ACD") for depth in range(10)]
        text = "".join(letters)
        records.append(
            walk(
                [text[:end] for end in range(11)],
                number // 8,
                actions=[f"put {letter} at {depth}" for depth, letter in enumerate(letters)],
                log_pf=[-math.log(4 if depth < 4 else 3) for depth in range(10)],
                log_pb=[0.0] * 10,
                log_reward=text.count("A") + rng.random(),
                condition={"beta": 1 + number % 3, "weight": number / 2_400},
            )
        )
    return records


@pytest.fixture(scope="module")
def sparse(load, words):
    return load(words, environment="sequence")


def overlap(a, b):
    return min(a["right"], b["right"]) - max(a["left"], b["left"]) > 1 and (
        min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1
    )


def test_options_keep_their_values_and_back_works(visit, grid):
    screen = visit(run=grid.info.name)
    for first, view in enumerate(VIEWS, 1):
        screen.enter("First iteration", 2 * first)
        before = screen.settings
        with screen.options(view) as popover:
            assert "1" not in [
                box.input_value() for box in popover.get_by_label("Number of ranks").all()
            ]
        screen.enter("First iteration", 2 * first + 1)
        assert vars(screen.settings) == vars(before) | {"first": 2 * first + 1}
    screen.changing(screen.page.go_back)
    assert screen.settings == before
    assert screen.page.get_by_label("First iteration", exact=True).input_value() == "8"
    screen.press("whole")
    assert (screen.settings.first, screen.settings.last) == (None, None)


def test_search_ignores_spelling_and_says_what_it_matched(visit, grid):
    screen, samples = visit(run=grid.info.name), grid.samples()
    for text in ("[3,2]", " (3.0, 2) "):
        screen.enter("Search for a state", text)
        assert screen.selected == len(grid.trajectories(through="[3, 2]"))
        assert "through [3, 2]" in screen.text()
    screen.enter("Search for a state", "6]")
    assert screen.selected == samples["state"].str.endswith("6]").sum()
    assert "ending in objects that contain 6]" in screen.text()
    screen.enter("Search for a state", " ")
    assert screen.selected is None


def test_shift_adds_and_a_selection_outlasts_merging_and_enlarging(visit, grid):
    screen, samples = visit(run=grid.info.name), grid.samples()
    best = grid.ranking(top=2)["state"][-2:].tolist()
    ends = screen.page.locator("#gf-ranking .gf-end")
    screen.changing(ends.nth(0).click)
    screen.changing(lambda: ends.nth(1).click(modifiers=["Shift"]))
    chosen = set(samples["sample"][samples["state"].isin(best)])
    assert screen.selected == len(chosen) and "ending in 2 objects" in screen.text()
    screen.page.keyboard.down("Shift")
    screen.click(screen.point("heatmap", 20, 9))
    screen.page.keyboard.up("Shift")
    move = tuple(grid.transitions().iloc[8][["source", "target"]])
    chosen |= set(grid.trajectories(through=move)["sample"])
    assert screen.selected == len(chosen)
    screen.choose("Group by", "By distance")
    screen.press("enlarge-heatmap")
    assert screen.selected == len(chosen)
    screen.page.get_by_text("Marked: taken by the selection.").wait_for()


def test_a_grouped_line_selects_its_group_and_validation_can_be_hidden(visit, grid):
    screen, samples = visit(run=grid.info.name, grouped=True, scatter=True), grid.samples()
    screen.changing(screen.page.locator("#gf-ranking .gf-end").first.click)
    best = grid.ranking(top=1, grouped=True)["state"].iloc[-1]
    assert screen.selected == (samples["state"] == best).sum() and "in 1 group" in screen.text()
    assert "Coordinate 1" in screen.text("projection")
    assert "with log R: 1.000 in range" in screen.text("projection")
    assert len(screen.traces("projection", "validation")[0]["x"]) == 64
    with screen.options("projection") as popover:
        screen.changing(popover.get_by_text("Show the validation set").click)
    assert screen.traces("projection", "validation")[0]["x"] == []


@pytest.mark.parametrize("size", [(1440, 900), (1280, 720)])
def test_the_views_fit_and_nothing_is_covered(visit, grid, size):
    screen = visit(
        run=grid.info.name, size=size, top=30, selection=Selection("search", ("[1, 1]",))
    )
    for box in screen.page.evaluate(BOXES, '[class*="st-key-view-"], .st-key-bar > *'):
        assert box["right"] <= size[0] and box["bottom"] <= size[1] - 18  # the progress line's
    labels = screen.page.evaluate(BOXES, "#gf-ranking .gf-end")
    assert len(labels) >= 10 and not any(map(overlap, labels, labels[1:]))
    titles = screen.page.evaluate(BOXES, ".gf-title, .legend, .cbtitle, .gf-end")
    for toolbar in screen.page.evaluate(BOXES, ".modebar"):
        assert not any(overlap(toolbar, title) for title in titles)


def test_a_sparse_run_opens_on_actions_and_shows_one_missing_by_depth(visit, sparse, words):
    screen = visit(run=sparse.info.name, method="pca")
    table = sparse.actions(by="kind")
    ticks = screen.content("heatmap")["layout"]["yaxis"]["ticktext"]
    assert ticks == [f"{action}  #{rank}" for rank, action in enumerate(table["action"], 1)]
    screen.choose("Columns", "Depth")
    rare = screen.content("heatmap")["data"][0]["z"][3]
    assert [cell is not None for cell in rare] == [True] * 4 + [False] * 6
    assert f"{table['count'][3]:,}" in screen.hover(screen.point("heatmap", 2, 4))
    screen.drag(screen.point("heatmap", 0.8, 3.7), screen.point("heatmap", 2.2, 4.3))
    assert screen.selected == sum("F" in record["states"][-1][1:3] for record in words)
    screen.choose("Action metric", "Reward effect")
    rows = list(csv.DictReader(screen.download("heatmap", "CSV").path().read_text().splitlines()))
    best = table.nlargest(1, "reward_effect").iloc[0]
    assert (rows[0]["action"], "value" in rows[0]) == ("put A", False)
    assert float(rows[0]["reward_effect"]) == pytest.approx(best["reward_effect"])
    screen.choose("Rows", "Transitions")
    rows = list(csv.DictReader(screen.download("heatmap", "CSV").path().read_text().splitlines()))
    assert min(int(row["count"]) for row in rows) >= 5 and "forward_probability" in rows[0]


def test_a_box_selects_all_that_pooling_hides_in_a_short_url(visit, sparse):
    screen = visit(run=sparse.info.name, method="pca", cumulative=False, top=30)
    screen.drag(screen.point("ranking", 20.5, 1.5), screen.point("ranking", 280.5, 7.5))
    ranks, samples = sparse.ranking(cumulative=False), sparse.samples()
    x = np.array(screen.settings.selection.items[7::2])
    inside = ranks["iteration"].between(math.floor(x.min()), x.max()) & ranks["rank"].between(2, 7)
    assert screen.selected == samples["state"].isin(ranks["state"][inside]).sum() > 1_000
    assert len(screen.page.url) < 400
    header = screen.download("ranking", "CSV").path().read_text().splitlines()[0]
    assert header == "iteration,rank,state,reward"


def test_a_condition_filters_selects_and_colours(visit, sparse):
    screen, samples = visit(run=sparse.info.name, method="pca"), sparse.samples()
    screen.choose("Colour by", "Condition: beta")
    assert screen.traces("projection", "hexagons")
    screen.page.locator(".st-key-condition button:visible").click()
    screen.choose("Values", "2.0")
    kept = samples[samples["condition.beta"] == 2]
    assert screen.selected == len(kept) and screen.traces("heatmap", "taken")
    ends = [end["label"] for end in screen.content("ranking")["layout"]["meta"]["ends"]["items"]]
    assert ends == kept.sort_values("reward", ascending=False)["state"].unique()[:10].tolist()
    between = ("condition.weight", "between", "0.25", "0.5")
    health = visit(run=sparse.info.name, page="Health", condition=between)
    health.page.get_by_text("601 samples, ").wait_for()


def test_the_controls_work_while_a_run_grows(visit, load, name, tmp_path):
    log = write_log(tmp_path / "log.jsonl", runs.exact_grid(range(100), 4, batch=2))
    load(log, run=name, environment="grid")
    screen = visit(run=name, focus="heatmap", selection=Selection("search", ("[0, 0]",)))
    page, done = screen.page, threading.Event()

    def train():
        for iteration in range(100, 10_000):
            import_run(write_log(log, runs.exact_grid([iteration], 4, batch=2), "a"), name)
            if done.wait(0.3):
                return

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        box = page.get_by_label("First iteration", exact=True)
        box.press_sequentially("12", delay=1_200)
        screen.changing(lambda: box.press("Enter"))
        assert (screen.settings.first, screen.settings.last) == (12, None)

        # During a rerun, Streamlit keeps the slider before it, hidden.
        page.locator("[data-testid=stSlider]:visible").hover()
        screen.settle()
        slider = page.locator("[data-testid=stSlider]:visible").bounding_box()
        thumb = page.locator("[data-testid=stSliderThumbValue]:visible").first.bounding_box()
        page.mouse.move(thumb["x"] + thumb["width"] / 2, y := thumb["y"] + thumb["height"] + 6)
        page.mouse.down()
        page.wait_for_timeout(2_600)
        page.mouse.move(slider["x"] + slider["width"] / 2, y, steps=4)
        screen.changing(page.mouse.up)
        assert screen.settings.first > 40 and screen.settings.last is None

        page.locator(".st-key-selected button").click()
        page.get_by_role("dialog").wait_for()
        screen.settle()
        table = page.get_by_role("dialog").element_handle()
        shown = screen.selected
        page.wait_for_timeout(3_500)
        assert table.is_visible()
        page.keyboard.press("Escape")
        page.get_by_role("dialog").wait_for(state="detached")
        eventually(lambda: screen.selected > shown)
    finally:
        done.set()
        trainer.join()


def test_a_condition_of_texts_colours_and_filters_the_map(visit, load):
    records = [
        walk(["[0, 0]", f"[{x}, 1]"], x, condition="hot" if x > 4 else "cold") for x in range(9)
    ]
    name = load(records, environment="grid").name
    screen = visit(run=name, colour="condition")
    assert screen.traces("projection", "hot") and screen.traces("projection", "cold")
    screen = visit(run=name, scatter=True, condition=("condition", "is", "hot"))
    with screen.download("projection", "CSV").path().open() as file:
        assert [row["state"] for row in csv.DictReader(file)] == [f"[{x}, 1]" for x in range(5, 9)]
