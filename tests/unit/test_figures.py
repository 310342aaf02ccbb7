"""The figures that papers report, against naive computations and exact values."""

import math
import random
from collections import Counter
from itertools import combinations, product
from statistics import correlation, mean

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import spearmanr

from gflowstate import GFlowStateError
from gflowstate.analysis.figures import FIGURES
from tests.support import runs, walk
from tests.unit.test_best import edits, words


def summary(run, **options):
    return run.summary(**options).iloc[0]


def test_the_figures_so_far_equal_naive_ones(logged):
    records, known = words(3, 150), ["AAAA", "CBCBCB"]
    run = logged(records + [{"kind": "validation", "state": text} for text in known])
    chosen = {"k": 5, "threshold": 3.25, "distance": 3}
    curves = run.curves(size=32, **chosen)
    assert curves["samples"].tolist() == [32, 64, 96, 128, 150]
    for row in curves.itertuples():
        seen, first, modes = records[: row.samples], {}, []
        for record in seen:
            text = record["states"][-1]
            first.setdefault(text, (-record["reward"], record["iteration"], text))
            if record["reward"] >= 3.25 and all(edits(text, mode) >= 3 for mode in modes):
                modes.append(text)
        top = sorted(first, key=first.get)[:5]
        assert row.modes == len(modes)
        assert row.objects == len({record["states"][-1] for record in seen[-32:]})
        assert row.new_objects == len(first.keys() - {r["states"][-1] for r in seen[:-32]})
        assert row.top_reward == pytest.approx(mean(-first[text][0] for text in top))
        assert row.top_diversity == pytest.approx(mean(edits(*two) for two in combinations(top, 2)))
        assert row.novelty == pytest.approx(mean(min(edits(a, b) for b in known) for a in top))
    names = ["modes", "top_reward", "top_diversity", "novelty"]
    assert summary(run, **chosen)[names].tolist() == curves[names].iloc[-1].tolist()


def test_a_perfect_sampler_of_a_small_grid_has_the_exact_values(logged):
    records = runs.exact_grid(range(120), 8)
    row = summary(run := logged(records + runs.grid_validation(8), environment="grid"), k=4)
    rewards = {str(list(c)): runs.grid_reward(c, 8) for c in product(range(8), repeat=2)}
    z = sum(rewards.values())
    assert [row.ess, row.elbo, row.log_z] == pytest.approx([1, math.log(z), math.log(z)])
    # The four peaks are the corners of a square of side 5.
    assert [row.modes, row.top_reward, row.novelty] == pytest.approx([4, 2.51, 0])
    assert row.top_diversity == pytest.approx((4 * 5 + 2 * math.hypot(5, 5)) / 6)
    assert summary(run, threshold=0.5, distance=3).modes == 4
    assert summary(run, threshold=0.5).modes == 16
    final = Counter(r["states"][-1] for r in records if r["iteration"] >= row["first"])
    p = [final[text] / final.total() for text in rewards]
    q = [reward / z for reward in rewards.values()]
    assert row.l1 == pytest.approx(sum(abs(a - b) for a, b in zip(p, q, strict=True)))
    assert row.jensen_shannon == pytest.approx(jensenshannon(p, q))
    assert run.curves()["modes"].is_monotonic_increasing


def test_counts_in_exact_proportion_have_no_distance_to_the_target(logged):
    known = [{"kind": "validation", "state": s, "reward": r} for s, r in (("a", 3), ("b", 1))]
    records = [walk("0" + s, i, reward=1 + 2 * (s == "a")) for i in range(50) for s in "aaab"]
    assert summary(logged(records + known))[["l1", "jensen_shannon"]].tolist() == pytest.approx(
        [0, 0], abs=1e-7
    )


def test_correlations_use_the_latest_rollouts(logged):
    rng = random.Random(0)
    rewards = [rng.randrange(5) for _ in range(30)]
    latest = [reward - 9 + rng.random() * 3 for reward in rewards]
    rollouts = [
        walk(["", f"x{n}"], at, kind="rollout", log_reward=reward, log_pf=[log_p], log_pb=[0.0])
        for at, log_ps in ((0, latest[::-1]), (20, latest))
        for n, (reward, log_p) in enumerate(zip(rewards, log_ps, strict=True))
    ]
    run = logged(words(0) + rollouts)
    expected = [correlation(rewards, latest), spearmanr(rewards, latest).statistic]
    assert summary(run)[["pearson", "spearman"]].tolist() == pytest.approx(expected)
    curves = run.curves()[["pearson", "spearman"]].dropna()
    assert len(curves) == 2 and curves.iloc[-1].tolist() == pytest.approx(expected)


def test_the_hypervolume_grows_with_the_front(logged):
    points = [(1, 3), (2, 2), (1, 1), (3, 1)]
    run = logged(
        [walk(f"0{n}", n, metrics={"a": a, "novelty": b}) for n, (a, b) in enumerate(points)]
    )
    curves = run.curves(size=1, objectives=["a", "novelty"])
    assert curves["hypervolume"].tolist() == [3, 5, 5, 6]
    assert curves["metrics.novelty"].tolist() == [3, 2, 1, 1]
    assert summary(run, objectives=["a", "-novelty"], reference=[1, 4]).hypervolume == 6
    with pytest.raises(GFlowStateError, match="reference point"):
        run.summary(objectives=["a", "-novelty"])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("iterations", [None, (10, 10), (900, 901)])
def test_exactly_the_undefined_figures_have_a_reason(logged, seed, iterations):
    run = logged([*runs.awkward(seed), {"kind": "validation", "state": "a", "reward": 1}])
    row = summary(run, iterations=iterations)
    assert set(row.undefined) == {name for name in FIGURES if np.isnan(row[name])}
    assert all(reason.endswith(".") for reason in row.undefined.values())
    assert run.curves(iterations)["samples"].tolist()[-1:] == [row.samples][: row.samples]
    if iterations is None:
        assert "not the whole space" in row.undefined["l1"]


def test_molecules_have_scaffolds_and_tanimoto_distances(logged):
    pytest.importorskip("rdkit")
    from rdkit import Chem
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    texts = ["Cc1ccccc1", "Oc1ccccc1", "CCO", "CC1CCCCC1", "c1ccccc1Cc1ccncc1"]
    records = [walk(["", text], n, reward=n + 1) for n, text in enumerate(texts)]
    run = logged(records, environment="molecule")
    assert run.curves(size=1)["scaffolds"].tolist() == [1, 1, 1, 2, 3]
    assert summary(run, threshold=4).scaffolds == 2
    generator = GetMorganGenerator(radius=2, fpSize=2048)
    bits = [set(generator.GetFingerprint(Chem.MolFromSmiles(t)).GetOnBits()) for t in texts]
    expected = mean(1 - len(a & b) / len(a | b) for a, b in combinations(bits, 2))
    assert summary(run).top_diversity == pytest.approx(expected)
