"""The adapter against torchgfn itself. The cases are in `tests/support/torchgfn_batches.py`."""

import json
import math

import pytest
from pytest import approx

from tests.support import libraries
from tests.support.libraries import moves, residuals

ENVIRONMENTS = ["grid", "bits", "bits-anywhere", "spins", "box", "edges", "graphs", "conditional"]
BALANCED = ["half", "clipped", "subclass", "relative", "trust"]
OTHERS = [
    "variance",
    "detailed",
    "forward-looking",
    "modified",
    "sub",
    "flows",
    "relative-variance",
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return libraries.cases("torchgfn", tmp_path_factory.mktemp("torchgfn"))


@pytest.mark.parametrize("case", ENVIRONMENTS + BALANCED)
def test_the_residual_is_torchgfns_own(cases, case):
    assert residuals(cases.read(case).samples()) == approx(cases.found[case]["residuals"], abs=1e-4)


@pytest.mark.parametrize("case", ENVIRONMENTS + BALANCED + OTHERS)
def test_the_mean_loss_is_torchgfns_own(cases, case):
    means = cases.read(case).samples().groupby("iteration")["loss"].mean()
    assert means.tolist() == approx(cases.found[case]["loss"], rel=1e-4)


@pytest.mark.parametrize("case", ENVIRONMENTS)
def test_samples_are_on_policy_if_they_were_drawn_with_the_probabilities_of_the_loss(cases, case):
    fresh, exploring, (_, replayed) = libraries.on_policy(cases.records(case))
    # torchgfn's probability of an edge depends on the largest graph that is evaluated with it.
    gap = cases.found[case]["sampling gap"]
    assert gap > 0.01 if case == "graphs" else gap < 1e-4
    assert (fresh, exploring) == ((0, case != "graphs"), (1, False)) and not replayed


@pytest.mark.parametrize("case", sorted({*ENVIRONMENTS, *BALANCED, *OTHERS} - {"graphs"}))
def test_rollouts_lead_from_the_source_to_the_given_objects(cases, case):
    records = [record for record in cases.records(case) if record.get("iteration") == 0]
    ends = [(record["states"][0], record["states"][-1]) for record in records]
    assert [record.get("kind") for record in records] == 8 * [None] + 8 * ["rollout"]
    assert ends[:8] == ends[8:]
    assert cases.read(case).rollouts()["log_p"].map(math.isfinite).all()


def test_labels_say_what_each_move_did(cases):
    for source, action, target in moves(cases.read("grid")):
        cell = json.loads(source)
        cell[int(action.removeprefix("increase x")) - 1] += 1
        assert cell == json.loads(target)
    for source, action, target in moves(cases.read("bits")):
        assert source + action.removeprefix("append ") == target
    for case in ("bits-anywhere", "spins"):
        for _, action, target in moves(cases.read(case)):
            _, _, position, _, word = action.split()
            assert target.replace("[-1]", "_")[int(position)] == word
    for source, action, target in moves(cases.read("edges")) + moves(cases.read("graphs")):
        [added] = set(target.split()) - set(source.split())
        assert action in (f"add edge {added}", f"add node of class {added.partition('=')[2]}")
    assert set(cases.read("box").steps()["action"]) == {"move", "stop"}


def test_a_graph_has_one_text_that_holds_all_of_it(cases):
    objects = [text.split() for text in cases.read("graphs").samples()["state"]]
    edges = [sum("-" in word for word in words) for words in objects]
    counts = [[len(words) - count, count] for words, count in zip(objects, edges, strict=True)]
    assert counts == cases.found["graphs"]["objects"]
    texts = {target for _, _, target in moves(cases.read("edges"))}
    assert len({frozenset(text.split()) for text in texts}) == len(texts)


def test_rollouts_that_torchgfn_cannot_reverse_are_refused(cases):
    assert "cannot reverse" in cases.found["graphs"]["refusal"]


def test_conditions_are_logged(cases):
    samples = [record for record in cases.records("conditional") if "kind" not in record]
    logged = [sample["condition"]["c1"] for sample in samples]
    assert logged == cases.found["conditional"]["conditions"]


def test_exact_flows_balance_every_trajectory(cases):
    samples = cases.read("exact-flows").samples()
    assert samples["log_z"].tolist() == approx([math.log(4)] * 64)
    assert residuals(samples) == approx([0] * 64, abs=1e-5)
    assert set(samples["log_pb"].map(math.exp).round(4)) == {0.25, 0.75, 1}


def test_a_relative_target_is_the_prior_times_the_tempered_reward(cases):
    samples = cases.read("relative").samples()
    target = samples["log_prior"] + 2 * samples["task_log_reward"]
    assert samples["log_reward"].tolist() == approx(target.tolist(), abs=1e-5)
    assert "backward_sum" not in set(cases.read("relative").diagnose()["kind"])


def test_a_logger_of_ones_own_and_given_values(cases):
    run = cases.read("own")
    assert run.samples((0, 0))[["loss", "lr"]].to_numpy().tolist() == [[0.5, 0.1]] * 4
    custom = run.samples((1, 9))
    assert custom["log_reward"].tolist() == [-7] * 4
    assert custom["loss"].tolist() == approx([r**2 for r in residuals(custom)], rel=1e-4)
    assert libraries.on_policy(cases.records("own")) == [(0, None), (3, True)]
    rollouts = run.rollouts()
    assert sorted(rollouts["state"]) == ["[0, 0]", "[3, 4]", "[7, 7]"]
    assert sorted(1.5 + rollouts["log_p"] - rollouts["log_reward"]) == approx(
        sorted(cases.found["backward"]), abs=1e-4
    )
    assert (run.config["seed"], run.config["adapter.env.height"]) == (1, 8)
    assert "before to_training_samples" in cases.found["refusal"]


def test_training_is_unchanged(cases):
    run = cases.read("trained")
    assert cases.found["unchanged"]
    assert set(run.samples()["iteration"]) == {0, 2, 4}
    assert (run.info.environment, run.config["seed"]) == ("grid", 1)


def test_tensors_have_exact_texts(cases):
    assert cases.found["texts"] == libraries.EXACT_TEXTS


def test_the_example(cases):
    losses = [float(line.split()[1]) for line in cases.printed.splitlines()[-21::10]]
    means = cases.read("runs/torchgfn").samples().groupby("iteration")["loss"].mean()
    assert means.to_dict() == approx(dict(zip((0, 10, 20), losses, strict=True)), rel=1e-4)
