"""A sweep in the database: its names, settings and stored digests."""

import json

import numpy as np
import pandas as pd
import pytest

from gflowstate import GFlowStateError, experiment, open_runs, plots, read_logs
from gflowstate.ingest.importer import import_run
from gflowstate.queries.compare import compare_ends
from tests.support import cli, cypher, runs, walk, write_log
from tests.support.sweeps import header, sweep


@pytest.fixture(scope="module")
def folders(database, tmp_path_factory):
    found = sorted(sweep(tmp_path_factory.mktemp("sweep")).glob("*/*"))
    cli("import", *found, "--config", "lr=0.01")
    return found


def test_an_imported_sweep_is_compared_without_loading_a_run(folders, monkeypatch):
    monkeypatch.setattr(experiment, "open_run", lambda name: pytest.fail(f"{name} was loaded"))
    stored, logged = open_runs("bent-seed?", "exact-seed*"), read_logs(*folders)
    assert stored.groups == logged.groups and len(stored.groups) == 2
    pd.testing.assert_frame_equal(stored.summary().drop(columns="config.lr"), logged.summary())
    pd.testing.assert_frame_equal(stored.curves("ess"), logged.curves("ess"))
    pd.testing.assert_frame_equal(stored.contrast().parts, logged.contrast().parts)
    with pytest.raises(GFlowStateError, match="No run matches 'nothing"):
        open_runs("nothing*")


def test_a_report_of_stored_runs(folders, tmp_path):
    cli("report", "bent-seed*", "exact-seed*", "--out", tmp_path / "sweep.html")
    assert "policy=exact is better on ESS" in (tmp_path / "sweep.html").read_text("utf-8")


def test_a_digest_follows_the_run_and_the_definitions(database, name, tmp_path):
    log = write_log(tmp_path / "log.jsonl", [walk("0a", reward=1), walk("0b", reward=3)])
    import_run(log, name)
    assert [open_runs(name).summary(k=k)["top_reward"][0] for k in (10, 1, 2)] == [2, 3, 2]
    import_run(write_log(log, [walk("0c", 1, reward=8)], "a"), name)
    assert open_runs(name).summary()["top_reward"][0] == 4


def test_cypher_can_ask_for_settings(database, name, tmp_path):
    plain = {"lr": 0.1, "name": "x", "net.sizes": [64, 32], "mixed": [1, 0.5], "on": True, "no": []}
    awkward = {"huge": 2**70, "nested": [[1], [2]], "kinds": [1, "a"]}
    log = write_log(tmp_path / "log.jsonl", [header(**plain, unset=None), walk("0a")])
    import_run(log, name)
    import_run(None, name, config=awkward)
    query = "MATCH (r:Run {name: $name}) WHERE r.`config.lr` < 1 RETURN properties(r) AS run"
    ((run,),) = (row.values() for row in cypher(database, query, name=name))
    settings = {key[7:]: value for key, value in run.items() if key.startswith("config.")}
    assert settings == plain | {key: json.dumps(value) for key, value in awkward.items()}


def test_the_stop_explains_a_collapse(load):
    stuck = runs.exact_grid(range(30), 8, weight=lambda cell: 1 if cell == (0, 0) else 1e-12)
    pair = compare_ends(load(runs.exact_grid(range(90), 8)), load(stuck), 50)
    assert pair.bins()[["samples_a", "samples_b"]].sum().tolist() == [240, 240]
    (row,) = pair.transitions().itertuples()
    assert (row.source, row.target, row.probability_b) == ("[0, 0]", None, pytest.approx(1))
    with pytest.raises(GFlowStateError, match="different environments"):
        compare_ends(load(stuck), load(stuck, environment="text"), 50).bins()


def test_the_plots_that_need_the_graph(load):
    run = load(runs.exact_grid(range(10), 4), environment="grid")
    assert np.shape(plots.heatmap(run, "change", limit=6, stops=True).data[0].z) == (6, 10)
    drawn = plots.history(run, "[0, 0]", "[1, 0]").data[0].y
    assert list(drawn) == pytest.approx(run.history("[0, 0]", "[1, 0]")["forward"].tolist(), 1e-2)
    assert plots.difference(compare_ends(run, run, 50)).layout.xaxis.title.text == "Coordinate 1"


def test_a_merged_graph_and_its_run_keep_their_own_figures(load):
    words = {"AB": 1, "BB": 2, "ABB": 6}
    run = load([walk(["", word], reward=r) for word, r in words.items()], environment="sequence")
    for _ in range(2):
        merged = experiment.Experiment.of([run.coarsened(group="length")])
        assert merged.summary()["top_reward"][0] == 4
        assert open_runs(run.name).summary()["top_reward"][0] == 3
