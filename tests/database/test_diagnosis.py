"""Findings on planted faults, on perfect samplers and on fresh training runs."""

import json
import math
from itertools import islice

import numpy as np
import pytest

from gflowstate import Logger
from gflowstate.demo.grid import GridTrainer
from tests.support import cli, runs, walk

SHAPES = [(20, 2, 1), (13, 2, 2), (32, 2, 3), (8, 3, 4), (8, 4, 5)]


def troubles(run):
    return run.diagnose().query("kind != 'discovery'")


def corner(state, side):
    return tuple(x > side / 2 for x in json.loads(state))


@pytest.mark.parametrize("validated", [True, False])
@pytest.mark.parametrize(("side", "dimensions", "seed"), SHAPES)
def test_a_perfect_sampler_yields_one_discovery_per_mode_and_nothing_else(
    load, side, dimensions, seed, validated
):
    records = runs.exact_grid(range(200), side, dimensions, seed=seed)
    found = load(runs.grid_validation(side, dimensions) * validated + records).diagnose()
    assert set(found["kind"]) == {"discovery"}
    assert (
        len({corner(states[0], side) for states in found["states"]}) == len(found) == 2**dimensions
    )


@pytest.mark.parametrize(("side", "dimensions", "seed"), SHAPES[1:4])
def test_losing_half_of_the_modes_is_a_collapse(load, side, dimensions, seed):
    def half(cell):
        return runs.grid_reward(cell, side) * (1 if cell[0] < side / 2 else 1e-9)

    records = runs.exact_grid(range(150), side, dimensions, seed=seed) + runs.exact_grid(
        range(150, 300), side, dimensions, weight=half
    )
    found = troubles(load(runs.grid_validation(side, dimensions) + records)).set_index("kind")
    assert sorted(found.index) == ["collapse", "disproportion", "uncovered"]
    assert 135 <= found["first"]["collapse"] <= 165
    assert corner(found["states"]["uncovered"][0], side)[0]


def test_settling_onto_a_narrow_target_is_no_collapse(load):
    def needle(cell):
        return 1e5 if cell == (5, 5) else 1.0

    records = runs.exact_grid(range(100), 10, weight=lambda cell: 1.0) + runs.exact_grid(
        range(100, 200), 10, weight=needle
    )
    for record in records:
        record["reward"] = needle(tuple(json.loads(record["states"][-1])))
    assert troubles(load(records)).empty


def test_an_over_sampled_object_is_named(load):
    records = runs.exact_grid(
        range(100), 12, weight=lambda c: 20 if c == (6, 5) else runs.grid_reward(c, 12)
    )
    (finding,) = troubles(load(records)).itertuples()
    assert (finding.kind, finding.states[0]) == ("disproportion", "[6, 5]")
    assert "[6, 5] has" in finding.message and "on-policy" in finding.message


def train(folder, trainer, batches):
    with Logger(folder, environment="grid") as log:
        log.add_validation(**trainer.validation())
        for iteration, batch in islice(enumerate(batches), 0, None, 5):
            log.add_batch(iteration, **batch)
    return folder


@pytest.mark.parametrize(("side", "dimensions", "seed"), [(16, 2, 11), (12, 2, 12), (8, 3, 13)])
def test_fresh_healthy_training(load, tmp_path, side, dimensions, seed):
    trainer = GridTrainer(side, dimensions, floor=0.01, seed=seed)
    run = load(train(tmp_path, trainer, trainer.train(2_500)))
    found, samples = run.diagnose(), run.samples()
    assert list(found["kind"]) == ["discovery"] * 2**dimensions
    for finding in found.itertuples():
        near = samples[
            [corner(state, side) == corner(finding.states[0], side) for state in samples["state"]]
        ]
        assert finding.first == near["iteration"][near["reward"] > 2].min()


@pytest.mark.parametrize("seed", [21, 22])
def test_fresh_training_that_collapses(load, tmp_path, seed):
    trainer = GridTrainer(12, floor=0.1, seed=seed)

    def batches():
        yield from trainer.train(800)
        trainer.sampler.rate = 5.0
        yield from trainer.train(500)

    found = troubles(load(train(tmp_path, trainer, batches())))
    assert 770 <= found.query("kind == 'collapse'")["first"].iloc[0] <= 880


PLANTED = {
    "NaN loss": ({"loss": math.nan}, "non_finite", "loss"),
    "infinite reward": ({"reward": math.inf}, "non_finite", "reward"),
    "masked action": ({"log_pf": [-math.inf, 0.0]}, "non_finite", "log_pf"),
    "NaN beside an unknown": ({"log_pf": [None, math.nan]}, "non_finite", "log_pf"),
    "infinite log_pb": ({"log_pb": [math.inf]}, "non_finite", "log_pb"),
    "NaN metric": ({"metrics": {"qed": math.nan}}, "non_finite", "qed"),
    "positive": ({"log_pb": [2.0]}, "suspect_log", "positive"),
    "stand-in": ({"log_pf": [-1000.0, 0.0]}, "suspect_log", "stand-in"),
    "cycle": (
        {"states": ["[0, 0]", "[0, 1]", "[0, 0]"], "log_pf": None, "log_pb": None},
        "suspect_log",
        "cycle",
    ),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_planted_faults(load, fault):
    change, kind, word = PLANTED[fault]
    wrong = walk(["[0, 0]", "[0, 1]"], 17, log_pf=[-1.0, -1.0], log_pb=[0.0], reward=0.51) | change
    (finding,) = troubles(load([*runs.exact_grid(range(40), 8), wrong])).itertuples()
    assert (finding.kind, finding.first) == (kind, 17)
    assert word in finding.message and "sample 640" in finding.message


def test_a_pile_up_at_a_clipped_reward(load):
    pile = [walk(["[0, 0]", "[9, 9]"], i, log_reward=-100) for i in range(40) for _ in range(2)]
    found = troubles(load(runs.exact_grid(range(40), 8) + pile)).query("kind == 'suspect_log'")
    assert len(found) == 1 and "pile up at one log reward (-100)" in found["message"].iloc[0]


def test_rewards_of_zero_are_no_pile_up(load):
    records = [walk(["[0, 0]", f"[{i % 3}, 1]"], i, reward=i % 2) for i in range(60)]
    assert "suspect_log" not in set(load(records).diagnose()["kind"])


def test_a_mode_found_before_the_range_is_no_discovery_in_it(demo):
    firsts = demo.diagnose()["first"].tolist()
    assert demo.diagnose((firsts[2] + 5, None))["first"].tolist() == firsts[3:]


def test_a_policy_that_never_changes(load):
    records = [record | {"loss": 9.0} for record in runs.exact_grid(range(40), 8)]
    name = load(records).info.name
    (finding,) = [
        f for f in json.loads(cli("diagnose", name, "--json").stdout) if f["kind"] != "discovery"
    ]
    assert finding["kind"] == "suspect_log" and "detach" in finding["message"]
    assert "suspect_log: No transition's probability changes" in cli("diagnose", name).stdout


def test_the_importance_sampling_estimate_converges(load, tmp_path):
    trainer = GridTrainer(side=4, rate=0.05)
    batch = list(trainer.train(15))[-1]
    policy = np.exp(trainer.sampler.log_policy).reshape(4, 4, 3)
    reach = np.zeros((5, 5))
    reach[0, 0] = 1
    for x, y in np.ndindex(4, 4):
        reach[x + 1, y] += reach[x, y] * policy[x, y, 0]
        reach[x, y + 1] += reach[x, y] * policy[x, y, 1]
    exact = np.log(reach[:4, :4] * policy[..., 2])
    with Logger(tmp_path, environment="grid") as log:
        log.add_batch(0, **batch)
        for each in (2, 1_000):
            log.add_batch(each, **trainer.rollouts(each))
    run = load(tmp_path)
    assert run.info.samples == 16 and run.transitions("frequency")["count"].sum() == run.info.steps
    table = run.rollouts()
    table["error"] = (
        table["log_p"] - [exact[*json.loads(state)] for state in table["state"]]
    ).abs()
    worst = table.groupby("iteration")["error"].max()
    assert worst[1_000] < min(0.06, worst[2] / 4)


def test_the_demo_learns_its_modes_at_different_times(demo):
    found, last = demo.diagnose(), demo.health().iloc[-1]
    assert list(found["kind"]) == ["discovery"] * 4 and np.diff(found["first"]).min() > 300
    assert last["log_z"] == pytest.approx(math.log(demo.validation()["reward"].sum()), abs=0.05)
    assert last["correlation"] > 0.95 and last["correlation_validation"] > 0.9
    assert demo.bins()["correlation_validation"].notna().sum() >= 10
