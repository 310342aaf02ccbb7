"""Rewards of 0 and floors, which d cannot judge."""

import math
import random
from itertools import product

import pytest

from tests.support import walk

WORDS = ["".join(letters) for letters in product("ABCD", repeat=4)]


def sampled(weight, reward, explore=0.0, **fields):
    """Whole words in one step, with probabilities in proportion to `weight`."""
    rng, weights = random.Random(0), list(map(weight, WORDS))
    records = []
    for n in range(1_600):
        word = rng.choice(WORDS) if rng.random() < explore else rng.choices(WORDS, weights)[0]
        log_pf = math.log(weight(word) / sum(weights))
        step = {"log_pf": [log_pf], "log_pb": [0.0], "reward": reward(word), "actions": [word]}
        records.append(walk(["", word], n // 16, **step, **fields))
    return records


def listed(reward):
    return [{"kind": "validation", "state": word, "reward": reward(word)} for word in WORDS]


def has_ab(word):
    return float("AB" in word)


def warnings(run):
    return run.diagnose().query("severity == 'warning'")


@pytest.mark.parametrize("fields", [{}, {"on_policy": False}])
def test_a_policy_that_mostly_earns_nothing_is_unconverged(logged, fields):
    records = sampled(lambda _: 1, has_ab, **fields)
    run = logged(records)
    (found,) = warnings(run).itertuples()
    late = [record["reward"] == 0 for record in records if record["iteration"] >= found.first]
    assert run.summary()["verdict"][0] == found.kind == "unconverged"
    assert found.value == pytest.approx(sum(late) / len(late)) and "reward of 0" in found.message


@pytest.mark.parametrize("fields", [{}, {"on_policy": False}])
def test_exploration_that_earns_nothing_is_no_fault(logged, fields):
    run = logged(sampled(lambda word: has_ab(word) + 1e-6, has_ab, explore=0.5, **fields))
    (row,) = run.summary().itertuples()
    assert row.verdict == "converged" and "apart from the samples with a reward of 0" in row.reason


@pytest.mark.parametrize("fields", [{}, {"condition": "a"}])
def test_a_run_without_any_reward_says_so(logged, fields):
    run = logged(sampled(lambda _: 1, lambda _: 0, **fields))
    assert "a reward above 0" in run.summary()["reason"][0]
    assert warnings(run)["value"].tolist() == [1]


def test_inverted_rewards_of_0_and_1_contradict_the_validation_set(logged):
    run = logged(listed(has_ab) + sampled(lambda _: 1, lambda word: 1 - has_ab(word)))
    assert warnings(run)[["kind", "value"]].values.tolist() == [["reward_mismatch", 1]]


@pytest.mark.parametrize(("factor", "floor"), [(10, 0), (0.01, 0), (1, 1e-4), (10, 1e-4)])
def test_a_factor_or_a_floor_does_not_contradict_a_reward_of_0(logged, factor, floor):
    def reward(word):
        return word.count("A")

    records = sampled(lambda w: reward(w) + 1e-4, lambda w: factor * reward(w) or floor, 0.5)
    assert "reward_mismatch" not in set(warnings(logged(listed(reward) + records))["kind"])


def test_a_pile_at_a_floor_does_not_make_the_rest_look_off_policy(logged):
    rng, records = random.Random(0), []
    for n in range(1_600):
        word = "".join(rng.choices("ABCD", k=8))
        steps = {"actions": list(word), "log_pf": [math.log(0.25)] * 8, "log_pb": [0.0] * 8}
        states = [word[:end] for end in range(9)]
        records.append(walk(states, n // 16, reward=("AAA" in word) + 1e-10, **steps))
    run = logged(records)
    assert "suspect_log" in set(warnings(run)["kind"]) and run.diagnosis().on_policy


def test_a_reward_that_is_sometimes_0_is_noise(logged):
    rng = random.Random(1)
    assert warnings(logged(sampled(lambda _: 1, lambda _: float(rng.random() < 0.6)))).empty


@pytest.mark.parametrize("conditions", ["", "ab"])
def test_exploration_that_totals_cannot_show_is_no_fault(logged, conditions):
    records = sampled(lambda word: has_ab(word) + 1e-6, lambda word: 1e-8 * has_ab(word), 0.5)
    for n, record in enumerate(records):
        record |= {"total_log_pf": record.pop("log_pf")[0], "total_log_pb": record.pop("log_pb")[0]}
        record |= {"condition": conditions[n % 2]} if conditions else {}
    assert logged(records).summary()["verdict"][0] == "converged"


def test_the_elbo_never_exceeds_log_z(logged):
    records = sampled(lambda _: 1, has_ab)
    run = logged([r | {"reward": 1} if r["iteration"] < 50 else r for r in records])
    table, (row,) = run.health(window=50), run.summary().itertuples()
    assert table["elbo"][0] == pytest.approx(table["log_z"][0]) == math.log(len(WORDS))
    assert math.isnan(table["elbo"][1]) and math.isnan(row.elbo)
    assert "reward of 0" in row.undefined["elbo"]
