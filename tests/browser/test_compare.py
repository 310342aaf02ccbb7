"""The Compare page and the report, in a real browser."""

import csv
from pathlib import Path

from gflowstate import read_logs
from gflowstate.report import write_report
from tests.support import runs
from tests.support.sweeps import HOSTILE, hostile_log, sweep


def downloaded(screen, key):
    with screen.page.expect_download() as download:
        screen.page.locator(f".st-key-download-{key} button:visible").first.click()
    return Path(download.value.path()).read_text("utf-8")


def test_two_groups_have_bands_a_verdict_and_exports(visit, load, tmp_path):
    for folder in sweep(tmp_path).glob("*/*"):
        load(folder, run=f"page-{folder.parent.name}-{folder.name}", config={"page": True})
    screen = visit(run="page-bent-seed0", page="Compare", others=("page-exact-seed1",))
    bands = [trace for trace in screen.content("overlay")["data"] if trace.get("fill")]
    assert len({trace["name"] for trace in bands}) == 2
    assert "is better on ESS" in screen.text() and "Actions: uses per trajectory" in screen.text()
    box = screen.page.get_by_label("Filter runs")
    box.fill("page-*")
    box.press("Enter")
    screen.settle()
    rows = list(csv.DictReader(downloaded(screen, "runs-csv").splitlines()))
    assert [row["verdict"] for row in rows] == ["unconverged"] * 3 + ["converged"] * 3
    assert [key for key in rows[0] if "config." in key] == ["config.policy", "config.seed"]
    screen.page.get_by_text("By group").click()
    screen.settle()
    assert r" & 3 & 3 converged & 1 $\pm$ " in downloaded(screen, "runs-tex")
    screen.page.get_by_role("button", name="Definitions").click()
    box = screen.page.get_by_label("Least reward of a mode")
    box.fill("30")
    box.press("Enter")
    screen.page.get_by_text("Modes are objects with a reward of at least 30.").wait_for()


def test_runs_of_different_environments_share_nothing(visit, load, tmp_path):
    grid, text = load(runs.exact_grid(range(5), 4)), load(hostile_log(tmp_path, 0))
    screen = visit(run=grid.info.name, page="Compare", others=(text.info.name,))
    assert "different environments" in screen.text()
    assert "Difference in sample share" not in screen.text()


def test_the_report_opens_offline_and_text_stays_text(browser, tmp_path):
    out = tmp_path / "report.html"
    write_report(read_logs(*(hostile_log(tmp_path, n) for n in range(2))), out)
    context = browser.new_context(offline=True)
    page, events = context.new_page(), []
    for kind in ("pageerror", "dialog", "console", "request"):
        page.on(kind, lambda event: events.append(getattr(event, "url", event)))
    page.goto(out.as_uri())
    page.wait_for_selector(".js-plotly-plot .scatterlayer path", state="attached")
    assert HOSTILE in page.inner_text("body") and page.locator("img").count() == 0
    assert "<img src=x" in page.locator(".legendtext").first.text_content()
    assert events == [out.as_uri()]
    context.close()
