"""Takes the docs' screenshots from the demos, with a Neo4j of its own. `health` takes that one alone."""

import os
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from gflowstate import Logger
from gflowstate.database.server.local import LocalServer
from gflowstate.demo.grid import GridTrainer
from tests.support import ROOT, cli
from tests.support.app import App, Screen, launch_chromium
from tests.support.libraries import run_script


def hasty_run(folder):
    trainer = GridTrainer(rate=0.02)
    with Logger(folder, environment="grid") as log:
        log.add_validation(**trainer.validation())
        for iteration, batch in enumerate(trainer.train(5_001)):
            if iteration % 5 == 0:
                log.add_batch(iteration, **batch)
    return folder


def take(browser, app, only_health):
    def screen(size=(1366, 768), **view):
        opened = Screen(browser, app, size=size, **{"run": "demo-grid"} | view)
        opened.page.wait_for_timeout(2_500)
        opened.settle()
        return opened

    def save(opened, name):
        opened.page.wait_for_timeout(500)
        opened.page.screenshot(path=ROOT / "docs" / "images" / f"{name}.png")
        assert opened.close() == []

    save(screen((1440, 900), run="demo-sequence", page="Health"), "health")
    if only_health:
        return
    save(screen((1440, 900), run="molecules", page="Objects"), "molecules")
    save(screen((1920, 1080)), "overview")
    save(screen((1440, 900), run="demo-crystal", page="Objects"), "objects")
    save(screen(focus="ranking"), "ranking")
    save(screen((1920, 1080), run="demo-crystal", dark=True, scatter=True), "dark")
    projection = screen(focus="projection", colour="loss")
    projection.hover(projection.point("projection", 16.5, 3))
    save(projection, "projection")
    dag = screen(run="demo-crystal", focus="dag", from_source=True)
    for state in ("start", "SG229", "SG229 Pt6"):
        dag.expand(state)
    dag.children("SG229 Pt6 Pd2")
    save(dag, "dag")
    heatmap = screen(focus="heatmap", metric="change", lowest=True, first=500)
    heatmap.hover(heatmap.point("heatmap", 3_500, 6))
    save(heatmap, "heatmap")
    save(screen((1920, 1080), page="Compare", others=("hasty",)), "compare")
    console = screen((1600, 1080), page="Console")
    console.page.get_by_role("combobox", name="Examples").click()
    console.changing(console.page.get_by_role("option", name="The first three moves").click)
    console.page.get_by_role("button", name="Run").click()
    console.page.locator("#gf-result canvas").wait_for()
    save(console, "console")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GFLOWSTATE_HOME=home, NEO4J_URI="")
        try:
            only_health = sys.argv[1:] == ["health"]
            cli("demo", "sequence", "--no-ui")
            if not only_health:
                for demo in ("grid", "crystal"):
                    cli("demo", demo, "--no-ui")
                molecules = Path(home) / "molecules"
                run_script(sys.executable, ROOT / "examples" / "molecules.py", molecules, cwd=home)
                cli("import", molecules)
                cli("import", hasty_run(Path(home) / "hasty"))
            with App() as running, sync_playwright() as playwright:
                take(launch_chromium(playwright), running, only_health)
        finally:
            LocalServer().stop()
