"""The generators of the fault benchmark and the sequence demo, checked without the diagnosis."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.faults.cases import Case, cases
from benchmarks.faults.judging import misleads, names
from benchmarks.faults.planting import FAULTS, Truth
from benchmarks.faults.simulation import Plan, simulate
from benchmarks.faults.spaces import SPACES
from gflowstate.demo.sequence import FAULT, FAULTY_LETTER, MOTIFS, SequenceTrainer


def exact(space, random, samples=600):
    """A perfect sampler from the second batch on."""
    return Plan(SPACES[space](random), samples // 10, 10, stride=1, ramp=1e-9, spread=0, drift=0)


def settled(plan, random):
    return [record for record in simulate(plan, random).records if record["iteration"]]


def imbalance(records):
    return np.array([sum(r["log_pf"]) - sum(r["log_pb"]) - r["log_reward"] for r in records])


def planted(plant, strength, space):
    random = np.random.default_rng(0)
    plan = exact(space, random, 3_000)
    truth = next(f for f in FAULTS if f.plant.__name__ == plant).plant(plan, strength, random)
    return settled(plan, random), truth


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("seed", range(2))
def test_a_perfect_policy_has_constant_d(space, seed):
    random = np.random.default_rng(seed)
    records = settled(exact(space, random), random)
    assert np.ptp(imbalance(records)) < 1e-4
    assert records[-1]["metrics"]["log_z"] == pytest.approx(-imbalance(records)[0], abs=1e-3)
    rewards = {r["states"][-1]: r["log_reward"] for r in records}
    assert all(
        r["log_reward"] == pytest.approx(rewards[r["states"][-1]], abs=1e-5) for r in records
    )


@pytest.mark.parametrize("space", ["grid", "set", "tree"])
def test_objects_are_drawn_in_proportion_to_reward(space):
    random = np.random.default_rng(1)
    log = simulate(replace(exact(space, random, 6_000), validation="whole"), random)
    counts = Counter(record["states"][-1] for record in log.records[10:])
    due = np.exp(list(log.validation.values()))
    due *= counts.total() / due.sum()
    seen = np.array([counts[text] for text in log.validation])
    assert seen.sum() == counts.total()
    assert ((seen - due) ** 2 / due)[due > 5].mean() < 1.5


@pytest.mark.parametrize("space", ["string", "two-ended"])
def test_strings_follow_their_logged_probabilities(space):
    random = np.random.default_rng(1)
    records = settled(exact(space, random, 4_000), random)
    counts = Counter(r["actions"][0] for r in records)
    for action, log_pf in {r["actions"][0]: r["log_pf"][0] for r in records}.items():
        assert counts[action] / len(records) == pytest.approx(np.exp(log_pf), abs=0.025)
    assert len({r["states"][-1] for r in records}) > 0.9 * len(records)


@pytest.mark.parametrize("condition", ["number", "continuous"])
def test_each_condition_has_its_own_level(condition):
    random = np.random.default_rng(2)
    plan = replace(exact("string", random), condition=condition, powers=(0.5, 1.0, 2.0))
    records = settled(plan, random)[300:]
    assert imbalance(records).std() > 1
    assert (imbalance(records) + [r["metrics"]["log_z"] for r in records]).std() < 0.1


def test_the_remaining_error_has_its_stated_spread():
    random = np.random.default_rng(3)
    plan = replace(exact("two-ended", random), spread=0.4)
    assert imbalance(settled(plan, random)).std() == pytest.approx(0.4, rel=0.2)


def test_a_wrong_power_is_the_slope():
    records, _ = planted("wrong_power", 2.0, "set")
    slope = np.polyfit([r["log_reward"] for r in records], imbalance(records), 1)[0]
    assert slope + 1 == pytest.approx(2, abs=1e-3)


def test_a_wrong_backward_policy_leaves_d_constant():
    records, _ = planted("wrong_backward", 0.7, "grid")
    into = defaultdict(dict)
    for r in records:
        for source, target, log_pb in zip(r["states"], r["states"][1:], r["log_pb"], strict=False):
            into[target][source] = np.exp(log_pb)
    assert max(sum(parents.values()) for parents in into.values()) == pytest.approx(0.7, abs=1e-4)
    assert np.ptp(imbalance(records)) < 1e-4


def test_a_blocked_letter_is_taken_only_early():
    records, truth = planted("blocked_letter", 0.5, "two-ended")
    steps = [n for r in records for n, action in enumerate(r["actions"]) if action in truth.actions]
    assert max(steps) + 1 == round(max(len(r["states"]) - 1 for r in records) / 2)


def test_the_cases_are_repeatable():
    every = cases()
    assert len({case.name for case in every}) == len(every)
    assert sum(case.fault is None for case in every) >= 100
    logs = [simulate(every[0].plan(r)[0], r) for r in (every[0].generator(), every[0].generator())]
    assert logs[0] == logs[1]


def test_a_finding_must_give_the_right_action_value_and_iteration():
    fault = next(fault for fault in FAULTS if fault.kind == "biased_action")
    case, truth = Case("", "set", 0, 0, fault, 2), Truth(("add a",), value=2, iteration=600)
    right = {
        "kind": fault.kind,
        "severity": "warning",
        "actions": ["add a"],
        "value": 1.5,
        "first": 640,
    }
    assert names(right, fault.kind, truth, 1_000)
    for wrong in ({"actions": ["add b"]}, {"value": 1.3}, {"value": -2}, {"first": 660}):
        assert not names(right | wrong, fault.kind, truth, 1_000)
    assert misleads(right | {"actions": ["add b"]}, case, truth)
    assert misleads(right | {"kind": "reward_scale"}, case, truth)
    assert not misleads(right | {"kind": "unconverged"}, case, truth)


def test_the_sequence_demo_learns_its_motifs_until_the_fault():
    batches = list(SequenceTrainer(fault_from=400).train(450))
    texts = [[states[-1] for states in batch["states"]] for batch in batches]
    d = np.array([batch["log_pf"].sum(axis=1) - batch["log_reward"] for batch in batches])
    assert d[350:400].std() < 0.4
    for motif in MOTIFS:
        assert np.mean([motif in text for text in np.ravel(texts[350:400])]) > 0.15
    letters = [text.count(FAULTY_LETTER) for text in np.ravel(texts[400:])]
    assert np.polyfit(letters, d[400:].ravel(), 1)[0] == pytest.approx(FAULT, rel=0.15)
