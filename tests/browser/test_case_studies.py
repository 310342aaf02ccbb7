"""The paper's two case studies, on the demos, and the pages that go beyond it."""

import json

import numpy as np
import pytest

from gflowstate.environments.crystal import Cell
from gflowstate.ui.selection import Selection
from tests.support import runs
from tests.support.app import keys


def figure(card, name):
    return next(line.split("\t")[1] for line in card.splitlines() if line.startswith(f"{name}\t"))


def test_the_grid(visit, demo):
    screen = visit(run="demo-grid")
    screen.page.locator("#gf-ranking .shapelayer path").nth(3).wait_for(state="attached")
    screen.settle()
    # The ranking shows when each mode was found.
    discoveries = screen.traces("ranking", "milestones")[0]["x"]
    assert len(discoveries) == 4 and np.diff(discoveries).min() > 300
    assert "first sampled at iteration" in screen.hover(
        screen.point("ranking", discoveries[3], -0.3)
    )
    ranks = demo.ranking(top=16)
    assert ranks[ranks["iteration"] == ranks["iteration"].max()]["value"].min() > 2

    # The loss is highest in the middle, which is seldom sampled.
    screen.choose("Colour by", "Loss")
    bins = demo.bins().query("samples > 0")
    middle = bins[bins["x"].between(5, 14) & bins["y"].between(5, 14)].nlargest(1, "loss").iloc[0]
    losses = [
        float(figure(screen.hover(screen.point("projection", *at)), "Loss"))
        for at in [(middle.x, middle.y), (2.5, 2.5)]
    ]
    assert losses[0] == pytest.approx(middle.loss, rel=0.01) and losses[0] > 3 * losses[1]

    # Most of the likeliest transitions are only taken once the far modes are near.
    cells = screen.content("heatmap")["data"][0]
    starts = [
        cells["x"][next(n for n, value in enumerate(row) if value is not None)]
        for row in cells["z"]
    ]
    assert sum(start > discoveries[1] / 2 for start in starts) > len(starts) / 2

    # Early on, the far corners hold validation objects and no samples.
    screen.enter("Last iteration", discoveries[1] // 2)
    screen.choose("Colour by", "Coverage")
    far = screen.hover(screen.point("projection", 16.5, 16.5))
    assert (figure(far, "Samples"), figure(far, "Coverage")) == ("0", "-1")
    assert float(figure(screen.hover(screen.point("projection", 2.5, 2.5)), "Coverage")) > 0.5

    # Once other modes compete, stopping in the first mode and moving into it become less likely.
    screen = visit(
        run="demo-grid",
        first=discoveries[1] // 2,
        metric="change",
        readable=False,
        selection=Selection("objects", keys(demo, "[2, 2]")),
    )
    falling = [
        edge
        for edge in screen.content("dag")["edges"]
        if int(edge["color"][5:], 16) > int(edge["color"][1:3], 16) + 30
    ]
    assert (
        f"state:{keys(demo, '[2, 2]')[0]}" in {edge["to"] for edge in falling} or len(falling) >= 2
    )
    edge = [(a + b) / 2 for a, b in zip(screen.node("[2, 0]"), screen.node("[2, 1]"), strict=True)]
    assert float(figure(screen.hover(edge), "Change (forward)")) < -0.1


def test_the_crystals(visit, crystal_demo):
    screen = visit(run="demo-crystal")
    # One structure, the heaviest at the shortest length, leads the ranking from early on.
    assert "SG229 Pt6 Pd2 a=3.0" in screen.hover(screen.point("ranking", 3_000, 1))
    assert "SG229 Pt6 Pd2" in crystal_demo.ranking(top=1, iterations=(0, 750))["state"].iloc[-1]

    # Early samples miss the validation set's reward; late ones follow it.
    def mismatch(span):
        return crystal_demo.bins(span)["reward_coverage"].abs().mean()

    assert mismatch((0, 300)) > 1.5 * mismatch((2_000, 3_000))
    screen.enter("Last iteration", 30)
    screen.choose("Colour by", "Coverage")
    empty = crystal_demo.bins((0, 30)).query("samples == 0").iloc[0]
    assert figure(screen.hover(screen.point("projection", empty.x, empty.y)), "Coverage") == "-1"

    # The scatter has a line for each composition, with the highest rewards at its short end.
    screen = visit(run="demo-crystal", scatter=True, from_source=True, readable=False)
    (points,) = screen.traces("projection", "sampled")
    x, y, size = map(np.array, (points["x"], points["y"], points["marker"]["size"]))
    assert len(set(x)) == 9 and all(
        np.corrcoef(y[x == line], size[x == line])[0, 1] < -0.9 for line in set(x)
    )
    with screen.options("projection") as popover:
        screen.changing(popover.get_by_text("Colour as well as size").click)
    colour = np.array(screen.traces("projection", "sampled")[0]["marker"]["color"])
    assert np.corrcoef(colour, size)[0, 1] > 0.99

    # The DAG shows how the space group constrains the composition.
    screen.expand("start")
    for group, allowed in ((225, {0, 4}), (229, {0, 2, 6})):
        screen.expand(f"SG{group}")
        assert {
            Cell.parse(state).platinum for state in crystal_demo.children(f"SG{group}")["state"]
        } == allowed
    assert set(keys(crystal_demo, "SG229 Pt6", "SG225 Pt0 Pd4")) <= screen.nodes()

    # A lower precision turns hundreds of single steps into a few well-travelled ones.
    screen.drag(screen.point("ranking", 2_800, 0.6), screen.point("ranking", 2_990, 2.4))
    assert screen.selected == 2
    screen.choose("Precision", "Precision 0")
    screen.page.locator("#gf-heatmap .main-svg").first.wait_for()
    screen.settle()
    screen.enter("Search for a state", "SG229 Pt6 Pd2")
    rounded = [f"SG229 Pt6 Pd2 a={a}.0" for a in (3, 4, 5, 6)]
    assert set(keys(crystal_demo.coarsened(0), *rounded)) <= screen.nodes()
    assert "mean over the logged steps" in screen.text("dag")


def overview(visit, **view):
    """UMAP starts only once the page has loaded, so that it cannot finish before the test looks."""
    screen = visit(focus="heatmap", **view)
    screen.press("enlarge-heatmap")
    return screen


def test_molecules_get_drawings_umap_and_typical_parts(visit, trained):
    run = trained("molecules.jsonl.gz")
    screen = overview(visit, run="molecules")
    assert "PCA stands in" in screen.text("projection")
    screen.page.locator("#gf-updates").get_by_text("UMAP").wait_for()
    screen.click(screen.point("ranking", 400, 1))
    assert sum(node["group"] == "picture" for node in screen.content("dag")["nodes"]) >= 2
    screen.page.locator("#gf-projection").get_by_text("UMAP 1").wait_for(timeout=600_000)
    screen.settle()
    busiest = run.bins().nlargest(1, "samples").iloc[0]
    assert (
        figure(screen.hover(screen.point("projection", busiest.x, busiest.y)), "Samples")
        == f"{busiest.samples:,.0f}"
    )
    assert screen.page.locator("#gf-card .gf-shelf img").count() == 4


def test_umap_replaces_its_stand_in_and_parts_clusters(visit, load):
    random = np.random.default_rng(0)
    records = [
        {
            "iteration": n,
            "states": ["", f"object {n}"],
            "reward": 1,
            "features": random.normal(6 * (n % 2), 1, 20).tolist(),
        }
        for n in range(200)
    ]
    run = load(records)
    screen = overview(visit, run=run.info.name, neighbours=8)
    assert "PCA stands in" in screen.text("projection")
    screen.page.locator("#gf-projection").get_by_text("UMAP 1").wait_for(timeout=600_000)
    xy = run.projection(8)[["x", "y"]].to_numpy()
    assert np.linalg.norm(xy[::2].mean(0) - xy[1::2].mean(0)) > 4 * xy[::2].std(0).max()


def test_a_collapse_is_marked_and_runs_compare(visit, load):
    healthy = runs.exact_grid(range(100), 8)
    stuck = runs.exact_grid(range(100, 200), 8, weight=lambda cell: 1 if cell == (1, 1) else 1e-12)
    run, other = (
        load(runs.grid_validation(8) + records, environment="grid")
        for records in (healthy + stuck, healthy)
    )
    screen = visit(run=run.info.name)
    screen.page.locator("#gf-ranking .shapelayer path").first.wait_for(state="attached")
    screen.settle()
    assert "x" in json.dumps(screen.traces("ranking", "milestones")[0]["marker"]["symbol"])

    screen = visit(run=run.info.name, page="Compare", others=(other.info.name,))
    assert {trace["name"] for trace in screen.content("overlay")["data"]} >= {
        run.info.name,
        other.info.name,
    }
    assert any(
        text.startswith("A 100%") for text in screen.content("difference")["data"][-1]["text"]
    )
    assert "Objects that only one run ever sampled" in screen.text()
