"""The Objects page, worked with a real mouse."""

import csv
import random
import re

import pytest

from tests.support import walk

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def run(load):
    """The policy takes up the rewarded motif ABC halfway."""
    rng, records = random.Random(0), []
    for n in range(800):
        word = "".join(rng.choices("ABCD", k=4)) + ("ABC" if n >= 400 else "DDD")
        records.append(
            walk(
                [word[:end] for end in range(8)],
                n // 8,
                actions=[f"append {letter}" for letter in word],
                log_reward=3.0 * ("ABC" in word) + word.count("A") / 4,
                metrics={"mass": sum(map(ord, word)) - 450, MARKUP: n},
            )
        )
    return load(records, environment="sequence")


def gallery(screen):
    return screen.page.locator("#gf-gallery figure").all_inner_texts()


def download(screen, label):
    with screen.page.expect_download() as started:
        screen.page.locator(".st-key-view-gallery").get_by_role("button", name=label).click()
    return started.value.path().read_text()


def test_the_best_objects_are_filtered_taken_away_and_traced(visit, run):
    screen = visit(run=run.info.name, page="Objects")
    page = screen.page
    assert gallery(screen) == run.best()["state"].tolist()
    assert MARKUP in screen.text("gallery") and page.locator("img[src=x]").count() == 0

    screen.changing(page.get_by_text("Diverse", exact=True).click)
    page.locator(".st-key-filter button:visible").click()
    screen.enter("mass at least", 14)
    page.locator(".st-key-view-gallery .gf-title").click()
    expected = run.best(diverse=True, where={"mass": (14, None)})
    assert gallery(screen) == expected["state"].tolist() != run.best()["state"].tolist()
    rows = list(csv.DictReader(download(screen, "CSV").splitlines()))
    assert [row["state"] for row in rows] == gallery(screen)
    sheet = download(screen, "Pictures")
    assert re.findall("<pre>(.*?)</pre>", sheet) == gallery(screen) and MARKUP not in sheet
    (front,) = screen.traces("trade-off", "Pareto front")
    assert min(front["x"]) >= 14 and max(front["y"]) == expected["reward"][0]

    cards = page.locator("#gf-gallery article")
    screen.changing(cards.nth(1).click)
    screen.changing(lambda: cards.nth(2).click(modifiers=["Shift"]))
    assert screen.selected == expected["samples"][1:3].sum()
    assert page.locator("#gf-gallery .gf-selected").count() == 2

    screen.changing(cards.first.get_by_text("How it was built").click)
    steps = sorted(screen.content("dag")["edges"], key=lambda edge: edge["step"])
    assert [edge["label"] for edge in steps] == [f"append {x}" for x in expected["state"][0]]


def test_parts_and_groups_show_their_shares_and_select(visit, run):
    screen = visit(run=run.info.name, page="Objects")
    rows, states = screen.page.locator("#gf-shares tbody tr"), run.samples()["state"]
    rows.first.wait_for()
    cells = rows.first.locator("td").all_inner_texts()
    assert cells[0] == "ABC" and cells[3].strip() == "100%" and float(cells[2].strip("%\n")) < 10
    screen.changing(rows.first.click)
    assert screen.selected == states.str.contains("ABC").sum()

    screen.choose("Shares of", "By last token")
    screen.page.locator("#gf-shares th").get_by_text("last token").wait_for()
    screen.changing(rows.get_by_role("button", name="D", exact=True).click)
    assert screen.selected == 400
    other = rows.get_by_role("button", name="C", exact=True)
    screen.changing(lambda: other.click(modifiers=["Shift"]))
    assert screen.selected == 800
    assert {row["name"] for row in screen.content("shares")["rows"] if row["selected"]} == {
        "C",
        "D",
    }


def test_the_crystal_demo_over_samples_one_structure_early_on(visit, crystal_demo):
    screen = visit(run="demo-crystal", page="Objects", shares_of="composition")
    row = screen.page.locator("#gf-shares tr").filter(
        has=screen.page.get_by_title("Pd2", exact=True)
    )
    row.wait_for()
    early, late = map(float, re.findall(r"([\d.]+) × target", row.inner_text()))
    assert 1.6 < early < 3 and 0.7 < late < 1.3
