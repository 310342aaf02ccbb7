"""The adapter against gfnx itself. The cases are in `tests/support/gfnx_batches.py`."""

import re

import pytest
from pytest import approx

from tests.support import libraries
from tests.support.libraries import moves, residuals

OBJECTS = {
    "grid": r"\[\d, \d\]",
    "dna": "[ACGT]{8}",
    "growing": "[012]{0,4}",
    "both-ends": "[0-9a]{5}",
    "bits": r"(\[[01]{2}\]){4}",
    "spins": "[01]{4}",
    "dags": r"(\d->\d ?){0,3}",
    "trees": r"(\(*\d\)*,?){4}",
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return libraries.cases("gfnx", tmp_path_factory.mktemp("gfnx"))


@pytest.mark.parametrize("case", OBJECTS)
def test_the_residual_is_gfnxs_own_and_objects_are_whole(cases, case):
    samples, expected = cases.read(case).samples(), cases.found[case]["residuals"]
    assert residuals(samples) == approx(expected, abs=1e-4)
    assert samples["loss"].tolist() == approx([value**2 for value in expected], rel=1e-3, abs=1e-4)
    assert all(re.fullmatch(OBJECTS[case], text) for text in samples["state"])
    assert libraries.on_policy(cases.records(case)) == [(0, True), (1, False), (2, False)]


@pytest.mark.parametrize("case", OBJECTS)
def test_rollouts_take_the_same_steps_as_samples(cases, case):
    records = [record for record in cases.records(case) if "states" in record]
    steps = {None: {}, "rollout": {}}
    ends = {None: [], "rollout": []}
    for record in records:
        kind, states = record.get("kind"), record["states"]
        ends[kind].append((states[0], states[-1], round(record["log_reward"], 4)))
        for i, action in enumerate(record["actions"]):
            steps[kind][states[i], action, states[i + 1]] = record["log_pf"][i], record["log_pb"][i]
    assert ends[None] == ends["rollout"]
    shared = steps[None].keys() & steps["rollout"].keys()
    assert shared
    for step in shared:
        assert steps[None][step] == approx(steps["rollout"][step], abs=1e-4)


def test_labels_say_what_each_move_did(cases):
    for case in ("dna", "growing", "both-ends"):
        for source, action, target in moves(cases.read(case)):
            verb, token = action.split()
            assert target == {"append": source + token, "prepend": token + source}[verb]
    for case in ("bits", "spins"):
        for _, action, target in moves(cases.read(case)):
            _, _, position, _, word = action.split()
            assert re.findall(r"\[\d+\]|.", target)[int(position)].strip("[]") == word
    for source, action, target in moves(cases.read("dags")):
        assert {*source.split(), action.removeprefix("add edge ")} == set(target.split())


def test_only_a_stop_action_is_a_stop(cases):
    def stops(case):
        steps = cases.read(case).steps()
        return steps[steps["target"].isna()]["action"].tolist()

    assert stops("grid") == ["stop"] * 24 and stops("dna") == []
    short = cases.read("growing").samples()["state"].str.len() < 4
    assert stops("growing") == ["stop"] * short.sum() and 0 < short.sum() < 24


def test_without_jit_and_with_given_values(cases):
    run = cases.read("own")
    rows = run.samples()[["iteration", "index", "loss"]].to_numpy().tolist()
    assert rows == [[iteration, index, 0.5] for iteration in (0, 2) for index in range(4)]
    records = cases.records("own")
    assert all(record["condition"] == {"beta": 2} for record in records if "kind" not in record)
    walks = [record for record in records if record.get("kind") == "rollout"]
    logged = [1.5 + sum(r["log_pf"]) - sum(r["log_pb"]) - r["log_reward"] for r in walks]
    assert logged == approx(cases.found["backward"], abs=1e-4)
    assert "forward_logits and backward_logits" in cases.found["refusal"]


def test_an_omegaconf_config_is_resolved_but_for_the_environment(cases):
    config = cases.read("own").config
    assert {name: value for name, value in config.items() if not name.startswith("adapter.")} == {
        "seed": 3,
        "net.width": 3,
        "net.sizes": [1, 3],
        "later": "???",
        "token": "${oc.env:A_TOKEN}",
    }
    assert config["adapter.env.side"] == 6


def test_mapped_runs_are_refused_and_not_pooled(cases):
    plain, compiled, parallel = cases.found["mapped"]
    assert "runs of a vmap" in plain and plain == compiled
    assert "ordered effects" in parallel.lower() and not cases.found["mapped folder"]


def test_arrays_have_exact_texts(cases):
    assert cases.found["texts"] == libraries.EXACT_TEXTS


def test_the_example_trains_as_it_does_without_logging(cases):
    logged, unlogged = cases.found["example"]
    assert logged == unlogged
    means = cases.read("runs/gfnx").samples().groupby("iteration")["loss"].mean()
    assert means.to_dict() == approx(dict(zip((0, 10, 20), logged[::10], strict=True)), rel=1e-4)
