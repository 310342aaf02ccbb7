"""Stored runs' environments, projections, merged graphs and comparisons."""

import math
import random

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from gflowstate import GFlowStateError, open_run
from gflowstate.analysis import projection
from gflowstate.environments import allowed, registry
from gflowstate.environments.guarded import Picture
from gflowstate.ingest.importer import import_run
from gflowstate.queries import projections
from gflowstate.queries.compare import compare
from tests.support import cli, cypher, runs, walk, write_log


def test_a_changed_environment_file_gives_new_groups(load, name, tmp_path):
    for bar, groups in ((1, 2), (99, 1)):
        (tmp_path / "sizes.py").write_text(
            f"class Sizes:\n    def attributes(self, text):\n        return {{'long': len(text) > {bar} if text else None}}\n"
        )
        if bar == 1:
            load(
                [walk(["", "a"]), walk(["", "abc"])],
                run=name,
                environment=f"{tmp_path / 'sizes.py'}:Sizes",
            )
        assert len(open_run(name).coarsened(group="long").children("no long")) == groups


def test_default_features_come_from_the_log_else_numbers_else_ngrams(load):
    def places(states, **fields):
        return (
            load([walk(["s", state], **fields) for state in states])
            .projection(None)[["x", "y"]]
            .values.tolist()
        )

    assert places(["x=1 y=2"], features=[7, 8]) == [[7, 8]]
    assert places(["x=1 y=-2.5", "x=3 y=1e-2"]) == [[1, -2.5], [3, 0.01]]
    near, close, far = np.array(places(["hello there", "hello where", "C1CC1"]))
    assert np.linalg.norm(near - close) < np.linalg.norm(near - far)


def test_a_users_environment_overrides_only_what_it_needs_and_may_fail(load, tmp_path):
    (tmp_path / "mine.py").write_text(
        """class Mine:
    def features(self, texts):
        return [[len(text), 1 / (len(text) - 2)] * 2000 for text in texts]

    def render(self, text):
        return f'<svg viewBox="0 0 9 9"><text>{1 / (len(text) - 2)}</text></svg>'
"""
    )
    run = load(
        [walk(["", "a" * n]) for n in range(1, 6)], environment=f"{tmp_path / 'mine.py'}:Mine"
    )
    assert run.projection(None)["x"].isna().tolist() == [False, True, False, False, False]
    environment = run.snapshot().environment
    assert environment.render("a").is_svg and environment.render("aa") == Picture("aa")
    assert "aaa" in environment.summarize(["aaa"]).content
    assert sorted(environment.errors) == ["features", "render"]
    with pytest.raises(GFlowStateError, match="no attribute 'Other'"):
        registry.load(f"{tmp_path / 'mine.py'}:Other")


def test_an_entry_point(load, tmp_path, monkeypatch):
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info" / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info" / "entry_points.txt").write_text(
        "[gflowstate.environments]\nshout = plugin:Shout\n"
    )
    (tmp_path / "plugin.py").write_text(
        "class Shout:\n    def render(self, text):\n        return text.upper()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    run = load([{"kind": "header", "format": 1, "environment": "shout"}, walk("sa")])
    assert run.snapshot().environment.render("a") == Picture("A")


def test_a_projection_is_stored_and_later_objects_are_placed_in_it(database, name, tmp_path):
    rng = random.Random(0)
    records = [
        walk(["", str(n)], n, features=[rng.gauss(9 * (n % 2), 1) for _ in range(30)])
        for n in range(140)
    ]
    import_run(write_log(tmp_path / "log.jsonl", records[:120]), name)
    before = open_run(name).projection(None)
    import_run(write_log(tmp_path / "log.jsonl", records[120:], "a"), name)
    after = open_run(name).projection(None)
    assert after[:120].equals(before)
    assert (np.sign(after["x"][120:].to_numpy()) == np.sign(before["x"][:20].to_numpy())).all()


def test_a_young_live_run_finds_a_newer_map(load, name, tmp_path):
    records = [walk(["", str(n)], n, features=[n, n % 2]) for n in range(6)]
    run = load(write_log(tmp_path / "log.jsonl", records[:4]), run=name)
    projections.projection(run.snapshot(), None)
    for record in records[4:]:
        import_run(write_log(tmp_path / "log.jsonl", [record], "a"), name)
        snapshot = run.snapshot()
        assert projections.stored(snapshot, None) is None
        projections.projection(open_run(name).snapshot(), None)  # as the app's other process does
        assert projections.stored(snapshot, None).fitted == snapshot.info.objects


def test_objects_beyond_the_fitted_subset_land_among_their_neighbours():
    anchors = np.array([[0.0, 0, 0]] * 5 + [[9, 9, 9]] * 5) + np.random.default_rng(0).random(
        (10, 3)
    )
    fitted = projection.Map(
        np.zeros(3), np.eye(3), anchors, np.repeat([[0.0, 0], [5, 7]], 5, axis=0)
    )
    placed = fitted.place(np.array([[9.5, 9.5, 9.5], anchors[0], [math.nan, 0, 0]]))
    assert placed == pytest.approx(np.array([[5, 7], [0, 0], [math.nan] * 2]), nan_ok=True)


def test_a_lower_precision_is_the_log_rounded_and_it_grows_with_the_run(
    database, load, name, tmp_path
):
    def records(lengths):
        return [
            walk(["start", "SG225", f"SG225 Pt4 Pd0 a={a}"], n // 2, log_pf=[0, -n])
            for n, a in enumerate(lengths)
        ]

    exact = records([3.51, 3.54, 4.02, 3.49, 4.0, 5.55555])
    run = load(write_log(tmp_path / "log.jsonl", exact[:3]), run=name, environment="crystal")
    assert run.coarsened(precision=1).info.samples == 3
    import_run(write_log(tmp_path / "log.jsonl", exact[3:], "a"), name)
    rounded = load(records([3.5, 3.5, 4.0, 3.5, 4.0, 5.6]))
    nodes = cypher(database, "MATCH (n) RETURN count(n)")
    for coarse in (run.coarsened(precision=1), open_run(name).coarsened(precision=1)):
        for table in ("samples", "steps", "transitions", "trajectories"):
            assert_frame_equal(getattr(coarse, table)(), getattr(rounded, table)())
        assert_frame_equal(coarse.children("SG225"), rounded.children("SG225"))
        assert coarse.history("SG225", "SG225 Pt4 Pd0 a=3.5")["forward"][0] == pytest.approx(
            (1 + math.exp(-1)) / 2
        )
    assert cypher(database, "MATCH (n) RETURN count(n)") == nodes


def test_a_merged_graph_pools_its_actions(load):
    def step(letter, p):
        return walk(["", letter], actions=[f"add {letter}"], log_pf=[math.log(p)])

    for letters, label in (("AC", "add A | add C"), ("ACDEF", "add A | add C | 3 more")):
        records = [step(letter, (1 + n) / 10) for n, letter in enumerate(letters)]
        merged = load(records, environment="sequence").coarsened(group="length")
        (row,) = merged.children("length 0")[["action", "count", "probability"]].values.tolist()
        assert row == [label, len(letters), pytest.approx((1 + len(letters)) / 20)]


def test_grouping(crystal_demo, demo):
    groups = crystal_demo.coarsened(group="space group").children("no space group")
    assert sorted(groups["state"]) == ["space group 225", "space group 229"]
    assert groups["count"].sum() == crystal_demo.info.samples
    leaders = demo.ranking(top=4, grouped=True)["state"][-4:]
    assert {tuple(int(x) > 9 for x in state.strip("[]").split(",")) for state in leaders} == {
        (False, False),
        (False, True),
        (True, False),
        (True, True),
    }


def test_comparing_two_runs(load):
    def run(ends, p):
        return load(
            [
                walk(["[0, 0]", end], n, log_pf=[math.log(p)], reward=n + 1)
                for n, end in enumerate(ends)
            ]
        )

    a, b = run(["[9, 0]"] * 3 + ["[0, 9]"], 0.9), run(["[9, 0]"] * 2 + ["[9, 9]"] * 6, 0.2)
    pair = compare(a, b)
    assert sorted(pair.bins()["difference"]) == [-0.75, 0.25, 0.5]
    assert pair.exclusive_objects()[["run", "state", "samples", "side"]].values.tolist() == [
        [b.info.name, "[9, 9]", 6, "b"],
        [a.info.name, "[0, 9]", 1, "a"],
    ]
    assert pair.transitions()[["target", "difference"]].values.tolist() == [
        ["[9, 0]", pytest.approx(0.7)]
    ]
    with pytest.raises(GFlowStateError, match="share no projection"):
        compare(a, load(runs.exact_grid([0], 3, 3))).bins()


def test_a_file_that_is_not_allowed_or_missing_is_reported(
    load, name, tmp_path, monkeypatch, caplog
):
    file, ran = tmp_path / "mine.py", tmp_path / "ran"
    file.write_text(f"open({str(ran)!r}, 'w').close()\nclass Mine: pass\n")
    load([walk("sa")], run=name, environment=f"{file}:Mine")
    ran.unlink()
    monkeypatch.setenv("GFLOWSTATE_HOME", str(tmp_path / "another user"))
    monkeypatch.setattr(allowed, "_named_here", set())
    open_run(name)
    assert f"gflowstate allow {file}:Mine" in caplog.text
    assert cli("diagnose", name).stderr.count("gflowstate allow") == 1 and not ran.exists()
    cli("allow", f"{file}:Mine")
    assert open_run(name).snapshot().environment.errors == {}
    file.unlink()
    assert "is missing" in cli("diagnose", name).stderr


def test_fitting_again_takes_in_the_later_objects(database, load, name, tmp_path):
    records = [walk(["", str(n)], n, features=[n, n % 3, n * n]) for n in range(150)]
    run = load(write_log(tmp_path / "log.jsonl", records[:120]), run=name)
    run.projection(None)
    import_run(write_log(tmp_path / "log.jsonl", records[120:], "a"), name)
    assert projections.projection(run.snapshot(), None).fitted == 120
    projections.forget(run.snapshot())
    kept = (
        "MATCH (b:GFlowBlock {graph: $graph}) WHERE b.name STARTS WITH 'projection' RETURN b.name"
    )
    assert cypher(database, kept, graph=run.info.graph) == []
    assert projections.projection(run.snapshot(), None).fitted == 150
    assert len(open_run(name).samples()) == 150
