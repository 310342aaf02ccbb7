"""What hover cards and the table of children say where the browser tests do not point."""

import math

import pytest

from gflowstate.ingest.importer import import_run
from gflowstate.ui import drawn
from gflowstate.ui.scene import Scene
from gflowstate.ui.server import children
from gflowstate.ui.server.cards import card
from gflowstate.ui.settings import Settings
from tests.support import eventually, runs, walk, write_log


def test_a_chain_has_the_product_of_its_probabilities(database, load):
    logs = {0: [math.log(0.5), math.log(0.2)], 1: [math.log(0.5), math.log(0.6)]}
    run = load([walk("sab", at, actions=["x", "y"], log_pf=logs[at]) for at in logs])
    scene = Scene(database, Settings(run=run.name, merge=True))
    (edge,) = drawn.edges(scene)
    shown = card(scene, {"item": f"edge:{edge.path[0]}"})
    assert shown["title"] == "s → b"
    assert dict(shown["rows"]) == {
        "Actions": "x\ny",
        "Steps in range": "2",
        "Probability (forward)": "0.2",
    }
    assert list(shown["charts"][0]["data"][0]["y"]) == pytest.approx([0.1, 0.3])


@pytest.mark.parametrize(
    ("colour", "reasons"),
    [
        ("correlation", ["constant", "10 samples", "Nothing was sampled"]),
        ("loss", ["no loss"] * 3),
    ],
)
def test_a_hexagon_says_why_its_value_is_undefined(database, load, colour, reasons):
    records = [walk(["[0, 0]", end], log_pf=[-1.0], log_pb=[0.0]) for end in ("[1, 0]", "[9, 0]")]
    unseen = {"kind": "validation", "state": "[0, 9]", "reward": 1.0}
    run = load([*[records[0]] * 10, records[1], unseen], environment="grid")
    scene = Scene(database, Settings(run=run.name, colour=colour))
    bins = scene.bins.sort_values("samples", ascending=False)["bin"]
    for number, reason in zip(bins, reasons, strict=True):
        said = dict(card(scene, {"item": f"bin:{number}"})["rows"])[colour.capitalize()]
        assert said.startswith("Undefined.") and reason in said


def test_what_is_wanted_stays_in_the_table_while_it_is_found_again(database, name, tmp_path):
    def table():
        return children.table(Scene(database, Settings(run=name)), {"parent": "0"})

    log = tmp_path / "log.jsonl"
    import_run(write_log(log, runs.exact_grid(range(20), 4)), name)
    eventually(lambda: not table()["pending"])
    import_run(write_log(log, runs.exact_grid(range(20, 30), 4), "a"), name)
    with children._deciding:
        eventually(lambda: table()["pending"])
        assert "wanted" in table()["columns"]
    eventually(lambda: not table()["pending"])
