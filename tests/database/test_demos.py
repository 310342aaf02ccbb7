"""What the demos learn, and what the diagnosis says of them."""

import json
import math

import numpy as np
import pytest

from gflowstate import Logger
from gflowstate.demo.grid import GridTrainer
from tests.support import cli


def test_a_mode_found_before_the_range_is_no_discovery_in_it(demo):
    firsts = demo.diagnose()["first"].tolist()
    assert demo.diagnose((firsts[2] + 5, None))["first"].tolist() == firsts[3:]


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


def test_a_stored_run_and_its_log_get_one_diagnosis(demo):
    stored, read = (cli("diagnose", given, "--check") for given in ("demo-grid", demo.info.source))
    assert stored.stdout == read.stdout and stored.stdout.startswith("Verdict: converged.")


def test_the_crystal_demo_has_modes_though_no_object_recurs(crystal_demo):
    found = crystal_demo.diagnose().query("kind == 'discovery'")
    firsts = crystal_demo.samples().groupby("state")["iteration"].min()
    assert [firsts[states[0]] for states in found["states"]] == found["first"].tolist() != []
