"""The best objects, distances and the Pareto front, against naive computations."""

import json
import random
from functools import cache
from itertools import product

import numpy as np
import pytest

from gflowstate import GFlowStateError
from gflowstate.analysis import pareto
from gflowstate.environments import registry
from gflowstate.environments.guarded import GuardedEnvironment
from tests.support import runs, walk


@cache
def edits(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


def words(seed, count=400):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("ABC", k=rng.randrange(3, 8))) for _ in range(count)]
    return [
        {"iteration": i // 4, "states": ["", text], "reward": 1 + text.count("A") + len(text) / 16}
        for i, text in enumerate(texts)
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("metric", "lowest"), [("reward", False), ("score", True), ("loss", True)])
def test_best_is_where_the_ranking_ends(logged, seed, metric, lowest):
    records = runs.awkward(seed)
    run = logged(records, environment="text")
    ranks = run.ranking(metric, 7, lowest, iterations=(5, 30))
    last = ranks[ranks["iteration"] == ranks["iteration"].max()]
    best = run.best(7, metric, lowest=lowest, iterations=(5, 30))
    assert best[["rank", "state", metric]].values.tolist() == (
        last[["rank", "state", "value"]].values.tolist()
    )
    for row in best.itertuples():
        seen = [r["iteration"] for r in records if r["states"][-1] == row.state]
        seen = [iteration for iteration in seen if 5 <= iteration <= 30]
        assert (row.first, row.samples) == (min(seen), len(seen))
    assert run.best(iterations=(900, 901), diverse=True).empty


def test_objects_a_distance_apart_and_their_novelty(logged):
    known = ["AAAA", "CBCBCB"]
    run = logged(words(0) + [{"kind": "validation", "state": s} for s in known])
    kept = []
    for text in run.best(None)["state"]:
        if all(edits(text, other) >= 3 for other in kept):
            kept.append(text)
    best = run.best(1000, distance=3)
    assert best["state"].tolist() == kept
    assert best["novelty"].tolist() == [min(edits(a, b) for b in known) for a in kept]


def test_a_diverse_set_has_each_mode_of_a_grid(logged):
    run = logged(runs.exact_grid(range(40)), environment="grid")
    corners = {
        tuple(x > 9 for x in json.loads(text)) for text in run.best(4, diverse=True)["state"]
    }
    assert len(corners) == 4
    assert run.best(60, diverse=True)["state"].nunique() == 60


def test_bounds_apply_before_the_choice(logged):
    run = logged(words(1))
    best = run.best(5, where={"reward": (None, 3)})
    assert len(best) == 5
    assert best["reward"].max() == max(r["reward"] for r in words(1) if r["reward"] <= 3)
    with pytest.raises(GFlowStateError, match="where takes"):
        run.best(where={"qed": (0, 1)})


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("text", "kitten", "sitting", 3),
        ("sequence", "A[12][7]", "A[345]", 2),
        ("sequence", "AB[12]", "AB", 1),
        ("grid", "[0, 0]", "[3, 4]", 5),
        ("vector", "[0.5, 1.0]", "[0.5, -1.0]", 2),
    ],
)
def test_built_in_distances(name, a, b, expected):
    assert registry.load(name).distance(a, b) == pytest.approx(expected)


def test_a_state_without_a_distance_spoils_no_other():
    texts = ["[0, 0]", "start", "[3, 4]"]
    table = GuardedEnvironment("grid", texts).distances_to(texts)(texts)
    np.testing.assert_equal(table, [[0, np.nan, 5], [np.nan] * 3, [5, np.nan, 0]])


def test_an_environment_may_have_its_own_distance(logged, tmp_path):
    file = tmp_path / "own.py"
    file.write_text("class Own:\n    def distance(self, a, b): return abs(len(a) - len(b))\n")
    run = logged(words(2), environment=f"{file}:Own")
    assert sorted(map(len, run.best(distance=1)["state"])) == [3, 4, 5, 6, 7]


@pytest.mark.parametrize("width", [2, 3])
def test_the_front_and_its_volume(width):
    rng = np.random.default_rng(width)
    points = rng.integers(-1, 6, (40, width)).astype(float)
    points[0, 0] = np.nan
    for lowest in ([False] * width, [True] + [False] * (width - 1)):
        signed = points * np.where(lowest, -1, 1)
        unbeaten = [not any((q >= p).all() and (q > p).any() for q in signed) for p in signed[1:]]
        assert pareto.front(points, lowest).tolist() == [False, *unbeaten]
    cubes = sum(any((p >= c).all() for p in points) for c in product(range(1, 6), repeat=width))
    assert pareto.hypervolume(points, np.zeros(width)) == pytest.approx(cubes)


def test_arguments_as_people_write_them_work_or_say_why_not(logged):
    run = logged(
        [walk("s" + "abc"[n % 3], n, reward=1 + n % 3, metrics={"q": 2}) for n in range(9)]
    )
    assert len(run.best(2.0)) == 2 and run.summary(k=1e2)["top_reward"][0] == 2
    assert run.summary(objectives=["reward", "q"], reference=1)["hypervolume"][0] == 2
    assert run.steps({1, 2})["sample"].tolist() == [1, 2] and run.steps([]).empty
    for call in (
        lambda: run.steps(run.samples()["reward"] > 2),
        lambda: run.best(where={"q": 0.5}),
        lambda: run.ranking(top=None),
        lambda: run.parts(2.5),
        lambda: run.curves(size="9"),
    ):
        with pytest.raises(GFlowStateError):
            call()


def test_single_precision_changes_neither_modes_nor_matches(logged):
    listed = {"kind": "validation", "state": "1[12]", "reward": 0.7}
    sample = walk(["", "[1.0][12.0]"], reward=0.699999988079071)
    (row,) = logged([listed, sample], environment="sequence").summary(threshold=0.7).itertuples()
    assert (row.modes, row.novelty) == (1, 0)
