"""The Health page, the links from its findings, and rewards that a float cannot hold."""

import math
from functools import cache

import pytest

from gflowstate.analysis.dag import Expansion
from gflowstate.ingest.importer import import_run
from gflowstate.ui.selection import Selection
from tests.support import runs, write_log
from tests.support.app import keys


@cache
def healthy():
    return runs.grid_validation(8) + runs.exact_grid(range(100), 8)


@cache
def stuck():
    return runs.exact_grid(range(100, 200), 8, weight=lambda cell: 1 if cell == (1, 1) else 1e-12)


def selected_numbers(screen):
    screen.page.locator(".st-key-selected button").click()
    with screen.page.expect_download() as started:
        screen.page.get_by_role("dialog").get_by_test_id("stDownloadButton").locator(
            "button"
        ).click()
    screen.page.get_by_role("dialog").get_by_role("button", name="Close").click()
    screen.page.get_by_role("dialog").wait_for(state="hidden")
    return [int(line.split(",")[0]) for line in started.value.path().read_text().splitlines()[1:]]


def health(visit, run, **view):
    screen = visit(run=run.info.name, page="Health", **view)
    screen.page.locator(".gf-verdict").wait_for()
    screen.page.locator("#gf-health .main-svg").first.wait_for()
    screen.settle()
    return screen


def titles(screen):
    return [title["text"] for title in screen.content("health")["layout"]["annotations"]]


def test_a_warning_leads_and_its_link_selects_its_samples(visit, load):
    run = load(healthy() + stuck(), environment="grid")
    warning = run.diagnosis().findings[0]
    screen = health(visit, run)
    before = screen.page.locator(".st-key-findings").inner_text()
    assert before.index("Not converged") < before.index(warning.message) < before.index("Discov")
    drawn = screen.content(f"exhibit-{warning.kind}-0")["data"][0]["y"]
    assert drawn == pytest.approx(warning.exhibit.table.iloc[:, 1].tolist())
    levels = [trace["y"] for trace in screen.traces("health", "a perfect sampler")]
    for name in ("reward_covered_perfect", "total_variation_perfect"):
        assert pytest.approx(run.health()[name].tolist()) in levels

    screen.press(f"link-{warning.kind}-0")
    assert (screen.settings.page, screen.settings.first, screen.settings.last) == (
        "Explore",
        None,
        None,
    )
    assert selected_numbers(screen) == sorted(warning.samples) and len(screen.page.url) < 200
    screen.go("Health")
    assert screen.page.locator(".st-key-findings").inner_text() == before


@pytest.mark.parametrize(("fixture", "last"), [("demo", None), ("crystal_demo", 100)])
def test_every_link_of_a_demo_selects_its_samples(visit, request, fixture, last):
    run = request.getfixturevalue(fixture)
    screen, findings = health(visit, run, last=last), run.diagnosis((None, last)).findings
    links = screen.page.locator('[class*="st-key-link-"] button')
    assert links.count() == len(findings) > 0
    for number, finding in enumerate(sorted(findings, key=lambda one: one.kind == "discovery")):
        screen.changing(links.nth(number).click)
        assert screen.selected == len(finding.samples) > 0
        screen.go("Health")


def test_a_star_selects_its_discovery_from_the_first_sample_on(visit, demo):
    screen, found = visit(run="demo-grid", focus="ranking"), demo.diagnosis().findings[-1]
    screen.page.locator("#gf-ranking .shapelayer path").first.wait_for(state="attached")
    screen.settle()
    screen.click(screen.point("ranking", found.first, -0.3))
    chosen = selected_numbers(screen)
    assert chosen == sorted(found.samples) and screen.settings.first is None
    assert demo.samples()["iteration"][chosen].min() == found.first


def test_a_finding_without_samples_leads_to_the_coverage(visit, load):
    def near(cell):
        return runs.grid_reward(cell, 8) if max(cell) < 4 else 1e-12

    records = runs.grid_validation(8) + runs.exact_grid(range(60), 8, weight=near)
    screen = health(visit, load(records, environment="grid"))
    screen.press("link-uncovered-0")
    assert screen.selected is None and "too few samples" in screen.text("projection")


def test_an_off_policy_run_with_metrics_of_its_own(visit, load):
    name = "<b>$x$</b>"
    more = {"on_policy": False, "metrics": {"log_z": 2.5, name: 1}}
    screen = health(visit, load([one | more for one in runs.exact_grid(range(40), 8)]))
    assert "Estimate of log Z (does not hold)" in titles(screen) and "off-policy" in screen.text()
    assert set(screen.traces("health", "learned log Z")[0]["y"]) == {2.5}
    assert f"Mean {name}" in screen.page.locator("#gf-health").text_content()


def test_a_live_run_keeps_its_pictures_and_a_link_its_samples(visit, load, name, tmp_path):
    log = write_log(tmp_path / "log.jsonl", healthy() + stuck()[:800])
    run = load(log, run=name, environment="grid")
    warning = run.diagnosis().findings[0]
    screen, linked = health(visit, run), health(visit, run)
    linked.press(f"link-{warning.kind}-0")
    screen.page.evaluate(
        """() => {
            const drawn = [...document.querySelectorAll('.gf-verdict, .gf-plot')];
            window.kept = () => drawn.slice(1).every((plot) => plot.isConnected);
            window.gaps = 0;
            const check = () => (window.gaps += !document.querySelector('.gf-verdict'));
            new MutationObserver(check).observe(document.body, {childList: true, subtree: true});
        }"""
    )
    import_run(write_log(log, stuck()[800:], "a"), name)
    screen.page.get_by_text("3,200 samples, iterations 0 to 199").wait_for()
    assert screen.page.evaluate("[kept(), gaps]") == [True, 0]
    linked.page.locator('[aria-label="Last iteration"][placeholder="199"]').wait_for()
    linked.settle()
    assert linked.selected == len(warning.samples)


@pytest.mark.parametrize("shift", [800, -1_500])
def test_rewards_beyond_a_float_are_shown_as_logs(visit, load, shift):
    records = runs.exact_grid(range(30), 8)
    for record in records:
        record["log_reward"] = math.log(record.pop("reward")) + shift
    run, best = load(records, environment="grid"), f"{math.log(2.51) + shift:,.2f}"
    screen = visit(run=run.info.name)
    for view in ("ranking", "projection"):
        assert "beyond a float's range" in screen.text(view)
    card = screen.hover(screen.point("ranking", 20, 1))
    assert f"Log reward (mean)\t{best}" in card and "Reward (mean)" not in card
    assert f"Log reward\t{best}" in screen.hover(screen.point("projection", 1, 1))
    screen = health(visit, run)
    assert "beyond a float's range" in screen.text() and "Mean reward" not in titles(screen)
    assert {"Mean log reward", "Mean log reward of the 10 best objects"} <= set(titles(screen))


def test_numbers_from_a_replaced_run_are_dropped(visit, load, name, tmp_path):
    run = load(runs.exact_grid(range(5), 5), run=name)
    state = keys(run, "[1, 0]")
    screen = visit(
        run=name, selection=Selection("through", state), expansion=Expansion(frozenset(state))
    )
    earlier = screen.settings
    assert screen.selected and earlier.graph == run.info.graph
    other = write_log(tmp_path / "new.jsonl", runs.exact_grid(range(5), 5, seed=1))
    import_run(other, name, replace=True)
    for page in (screen, visit(**vars(earlier))):
        page.page.get_by_text("This run has been replaced").wait_for()
        page.settle()
        assert page.selected is None and not page.settings.is_numbered
    screen.enter("Search for a state", "[0, 0]")
    assert screen.selected == 80 and "has been replaced" not in screen.text()
