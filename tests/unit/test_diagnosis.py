"""Findings on planted faults, on perfect samplers and on fresh training runs."""

import json
import math
import random
import sys
from itertools import islice

import pytest

from gflowstate import Logger
from gflowstate.demo.grid import GridTrainer
from tests.support import ROOT, cli, runs, walk, write_log
from tests.support.libraries import run_script
from tests.support.strings import MOTIF, exact_strings

SHAPES = [(20, 2, 1), (13, 2, 2), (32, 2, 3), (8, 3, 4), (8, 4, 5)]


def troubles(run):
    return run.diagnose().query("kind != 'discovery'")


def corner(state, side):
    return tuple(x > side / 2 for x in json.loads(state))


@pytest.mark.parametrize("validated", [True, False])
@pytest.mark.parametrize(("side", "dimensions", "seed"), SHAPES)
def test_a_perfect_sampler_yields_one_discovery_per_mode_and_nothing_else(
    logged, side, dimensions, seed, validated
):
    records = runs.exact_grid(range(200), side, dimensions, seed=seed)
    found = logged(runs.grid_validation(side, dimensions) * validated + records).diagnose()
    assert set(found["kind"]) == {"discovery"}
    assert (
        len({corner(states[0], side) for states in found["states"]}) == len(found) == 2**dimensions
    )


@pytest.mark.parametrize(("side", "dimensions", "seed"), SHAPES[1:4])
def test_losing_half_of_the_modes_is_a_collapse(logged, side, dimensions, seed):
    def half(cell):
        return runs.grid_reward(cell, side) * (1 if cell[0] < side / 2 else 1e-9)

    records = runs.exact_grid(range(150), side, dimensions, seed=seed) + runs.exact_grid(
        range(150, 300), side, dimensions, weight=half
    )
    found = troubles(logged(runs.grid_validation(side, dimensions) + records)).set_index("kind")
    assert list(found.index) == ["collapse"]
    assert 148 <= found["first"]["collapse"] <= 152
    assert corner(found["states"]["collapse"][0], side)[0]
    (never,) = troubles(
        logged(runs.grid_validation(side, dimensions) + records[2_400:])
    ).itertuples()
    assert never.kind == "uncovered" and corner(never.states[0], side)[0]
    assert never.value == pytest.approx(0.5, abs=0.1)


def test_settling_onto_a_narrow_target_is_no_collapse(logged):
    def needle(cell):
        return 1e5 if cell == (5, 5) else 1.0

    records = runs.exact_grid(range(100), 10, weight=lambda cell: 1.0) + runs.exact_grid(
        range(100, 200), 10, weight=needle
    )
    for record in records:
        record["reward"] = needle(tuple(json.loads(record["states"][-1])))
    assert troubles(logged(records)).empty


def test_an_over_sampled_object_is_named(logged):
    records = runs.exact_grid(
        range(100), 12, weight=lambda c: 20 if c == (6, 5) else runs.grid_reward(c, 12)
    )
    (finding,) = troubles(logged(records)).itertuples()
    assert (finding.kind, finding.states[0]) == ("disproportion", "[6, 5]")
    assert "more likely than its reward asks" in finding.message


def train(folder, trainer, batches):
    with Logger(folder, environment="grid") as log:
        log.add_validation(**trainer.validation())
        for iteration, batch in islice(enumerate(batches), 0, None, 5):
            log.add_batch(iteration, **batch)
    return folder


@pytest.mark.parametrize(("side", "dimensions", "seed"), [(16, 2, 11), (12, 2, 12), (8, 3, 13)])
def test_fresh_healthy_training(logged, tmp_path, side, dimensions, seed):
    trainer = GridTrainer(side, dimensions, floor=0.01, seed=seed)
    run = logged(train(tmp_path, trainer, trainer.train(2_500)))
    found, samples = run.diagnose(), run.samples()
    assert list(found["kind"]) == ["discovery"] * 2**dimensions
    for finding in found.itertuples():
        near = samples[
            [corner(state, side) == corner(finding.states[0], side) for state in samples["state"]]
        ]
        assert finding.first == near["iteration"][near["reward"] > 2].min()


@pytest.mark.parametrize("seed", [21, 22])
def test_fresh_training_that_collapses(logged, tmp_path, seed):
    trainer = GridTrainer(12, floor=0.1, seed=seed)

    def batches():
        yield from trainer.train(800)
        trainer.sampler.rate = 5.0
        yield from trainer.train(500)

    found = troubles(logged(train(tmp_path, trainer, batches())))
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
def test_planted_faults(logged, fault):
    change, kind, word = PLANTED[fault]
    wrong = walk(["[0, 0]", "[0, 1]"], 17, log_pf=[-1.0, -1.0], log_pb=[0.0], reward=0.51) | change
    (finding,) = troubles(logged([*runs.exact_grid(range(40), 8), wrong])).itertuples()
    assert (finding.kind, finding.first) == (kind, 17)
    assert word in finding.message and "sample 640" in finding.message


def test_a_pile_up_at_a_clipped_reward(logged):
    pile = [walk(["[0, 0]", "[9, 9]"], i, log_reward=-100) for i in range(40) for _ in range(2)]
    found = troubles(logged(runs.exact_grid(range(40), 8) + pile)).query("kind == 'suspect_log'")
    assert len(found) == 1 and "pile up at one log reward (-100)" in found["message"].iloc[0]


def test_rewards_of_zero_are_no_pile_up(logged):
    records = [walk(["[0, 0]", f"[{i % 3}, 1]"], i, reward=i % 2) for i in range(60)]
    assert "suspect_log" not in set(logged(records).diagnose()["kind"])


def kinds(run):
    return troubles(run)["kind"].tolist()


def verdict(run):
    return run.summary()["verdict"][0]


def test_a_policy_that_never_changes(logged):
    records = [record | {"loss": 9.0} for record in runs.exact_grid(range(40), 8)]
    (finding,) = troubles(logged(records)).itertuples()
    assert finding.kind == "suspect_log" and "detach" in finding.message


@pytest.mark.parametrize("seed", range(3))
def test_a_perfect_sparse_sampler_is_converged_and_its_motif_is_a_discovery(logged, seed):
    records = exact_strings(range(100), seed=seed)
    run = logged(records)
    (found,) = run.diagnose().itertuples()
    assert (verdict(run), found.kind, found.parts) == ("converged", "discovery", [MOTIF])
    assert found.first == min(r["iteration"] for r in records if MOTIF in r["states"][-1])


def test_exploration_is_a_note(logged):
    run = logged(exact_strings(range(100), epsilon=0.3))
    assert (verdict(run), kinds(run)) == ("converged", ["off_policy"])
    assert run.parts()["target_share"].isna().all()
    flagged = [r | {"on_policy": n % 2 == 0} for n, r in enumerate(exact_strings(range(30)))]
    assert kinds(logged(flagged)) == ["off_policy"]


@pytest.mark.parametrize("epsilon", [0, 0.2])
@pytest.mark.parametrize("bias", [1.0, -1.5])
def test_a_biased_action_is_named_and_dated(logged, bias, epsilon):
    bent = exact_strings(
        range(60, 100), epsilon=epsilon, bias=lambda _, letter: bias * (letter == "C")
    )
    run = logged(exact_strings(range(60), epsilon=epsilon) + bent)
    (found,) = run.diagnose().query("severity == 'warning'").itertuples()
    assert (found.kind, found.actions, found.first) == ("biased_action", ["add C"], 60)
    assert found.value == pytest.approx(bias, rel=0.15) and verdict(run) == "unconverged"
    samples = run.samples().iloc[run.diagnosis().findings[0].samples]
    assert samples.equals(run.samples().query("iteration >= 60 and state.str.contains('C')"))


def test_a_wrong_decision_is_named(logged):
    records = exact_strings(
        range(100), bias=lambda text, letter: 1.5 * ((text, letter) == ("A", "D"))
    )
    (found,) = troubles(logged(records)).itertuples()
    assert (found.kind, found.states) == ("wrong_decision", ["A", "AD"])


@pytest.mark.parametrize("power", [0.5, 2])
def test_a_reward_exponent_is_named(logged, power):
    (found,) = troubles(logged(exact_strings(range(100), power=power))).itertuples()
    assert (found.kind, found.value) == ("reward_scale", pytest.approx(power))


def test_a_motif_that_is_not_learned_and_one_that_is_lost(logged):
    unlearned = exact_strings(range(60, 120), bonus=0)
    found = troubles(logged([r | {"loss": 0.1} for r in unlearned])).set_index("kind")
    assert list(found.index) == ["unconverged"] and "under-sampled" in found["message"].iloc[0]
    found = troubles(logged(exact_strings(range(60)) + unlearned)).set_index("kind")
    assert found["first"].to_dict() == {"regression": 60, "collapse": pytest.approx(60, abs=1)}
    assert found["parts"]["collapse"] == [MOTIF]


def test_a_blocked_action_and_the_objects_that_need_it(logged):
    records = exact_strings(
        range(60), bias=lambda text, letter: -math.inf if letter == "C" and len(text) > 3 else 0
    )
    rollouts = [
        walk(["", text], 59, kind="rollout", log_pf=[p], log_pb=[0])
        for text, p in (("AC", -3), ("CC", -math.inf))
    ]
    found = troubles(logged(records + rollouts)).set_index("kind")
    assert (found["actions"]["blocked_action"], found["value"]["blocked_action"]) == (["add C"], 3)
    assert (found["states"]["unreachable"], found["value"]["unreachable"]) == (["CC"], 0.5)


@pytest.mark.parametrize(
    ("field", "change", "kind", "value"),
    [
        ("log_pf", lambda x: min(0, x + math.log(1.3)), "forward_sum", 1.3),
        ("log_pf", lambda x: x + math.log(0.7), "forward_sum", 0.7),
        ("log_pb", lambda x: 0.0, "backward_sum", 2),
    ],
)
def test_probabilities_that_do_not_sum_to_one(logged, field, change, kind, value):
    records = [r | {field: list(map(change, r[field]))} for r in runs.exact_grid(range(150), 6)]
    (found,) = troubles(logged(records)).itertuples()
    assert (found.kind, found.value, found.states[0][0]) == (kind, pytest.approx(value), "[")
    assert "different states have one text" in found.message


def test_parents_that_do_not_exist(logged):
    """Each step of a tree claims a second parent, and the rewards hide that from d."""
    records = exact_strings(range(100))
    for record in records:
        record["log_pb"][0] = math.log(0.5)
    (found,) = troubles(logged(records)).itertuples()
    assert (found.kind, found.value) == ("backward_sum", pytest.approx(0.5))


def test_noisy_rewards_are_a_note_and_shuffled_ones_a_warning(logged):
    rng, records, validation = (
        random.Random(0),
        runs.exact_grid(range(250), 8),
        runs.grid_validation(8),
    )
    noisy = logged(
        validation + [r | {"reward": r["reward"] * rng.lognormvariate(0, 1)} for r in records]
    )
    assert (verdict(noisy), kinds(noisy), noisy.summary()["modes"][0]) == (
        "converged",
        ["varying_reward"],
        4,
    )
    shuffled = [r | {"reward": rng.choice([r, rng.choice(records)])["reward"]} for r in records]
    assert kinds(logged(validation + shuffled)) == ["reward_mismatch"]


@pytest.mark.parametrize("seed", range(6))
def test_a_subset_of_the_space_as_validation_raises_nothing(logged, seed):
    rng = random.Random(seed)
    subset = rng.sample(runs.grid_validation(12), rng.choice([3, 20, 60]))
    scaled = [entry | {"reward": entry["reward"] * (1 + 9 * (seed % 2))} for entry in subset]
    assert kinds(logged(scaled + runs.exact_grid(range(120), 12, seed=seed))) == []


def test_a_condition_is_suspected_and_can_be_declared(logged):
    records = []
    for beta in (1, 2, 4):
        for record in runs.exact_grid(
            range(100), 8, batch=6, seed=beta, weight=lambda c, b=beta: runs.grid_reward(c, 8) ** b
        ):
            records.append(record | {"reward": record["reward"] ** beta, "metrics": {"beta": beta}})
    hidden = logged(runs.grid_validation(8) + records)
    assert (verdict(hidden), kinds(hidden)) == ("unknown", ["varying_reward"])
    assert '"beta"' in troubles(hidden)["message"].iloc[0]
    texts = [record | {"condition": str(record["metrics"])} for record in records]
    for run in (logged(records, condition="beta"), logged(texts)):
        assert (verdict(run), kinds(run)) == ("converged", [])
        assert run.health()["ess"].to_numpy() == pytest.approx(1)
        assert run.bins()["imbalance"].to_numpy() == pytest.approx(0, abs=1e-9)


def test_reversed_trajectories(logged):
    records = runs.exact_grid(range(60), 8)
    records[::4] = [record | {"states": record["states"][::-1]} for record in records[::4]]
    (found,) = troubles(logged(records)).itertuples()
    assert found.kind == "suspect_log" and "reversed" in found.message


def test_densities_may_exceed_one(logged):
    rng = random.Random(0)
    points = [rng.gauss(0, 0.1) for _ in range(400)]
    density = [-50 * x * x - math.log(0.1 * math.sqrt(2 * math.pi)) for x in points]
    records = [
        walk(["start", f"x={x}"], n // 8, log_pf=[log], log_pb=[0], log_reward=log)
        for n, (x, log) in enumerate(zip(points, density, strict=True))
    ]
    assert (verdict(run := logged(records)), kinds(run)) == ("converged", [])


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        (lambda: [walk("sa", n) for n in range(50)], "no log_pf"),
        (lambda: [walk("sa", n, log_pf=[0]) for n in range(50)], "no log_pb"),
        (lambda: runs.exact_grid([0], batch=1), "fewer than 10 samples"),
        (lambda: [walk("sa", n, log_pf=[0], log_pb=[0]) for n in range(50)], "only one object"),
    ],
)
def test_what_cannot_be_judged_is_unknown(logged, records, reason):
    (row,) = logged(records()).summary().itertuples()
    assert row.verdict == "unknown" and reason in row.reason


@pytest.mark.parametrize("seed", range(12))
def test_any_log_and_range_get_an_answer(logged, seed):
    run = logged(runs.awkward(seed, samples=(1, 3, 60, 700)[seed % 4]), environment="sequence")
    for span in (None, (5, 5), (900, 999)):
        assert run.summary(span)["verdict"][0] != "converged"
        assert (
            run.actions(iterations=span)["count"].sum()
            == run.steps(iterations=span)["action"].count()
        )
        assert run.groups("length", span)["samples"].sum() == len(run.samples(span))
        assert run.parts(iterations=span)["share"].between(0, 1).all()
        assert run.decisions(span)["blame"].ge(0).all()


def test_the_command_checks_a_log_without_java(tmp_path):
    nothing = {
        "PATH": "",
        "JAVA_HOME": "",
        "GFLOWSTATE_HOME": str(tmp_path / "home"),
        "NEO4J_URI": "",
    }
    good = write_log(tmp_path / "good.jsonl", exact_strings(range(30)))
    bad = write_log(tmp_path / "bad.jsonl", exact_strings(range(30), power=2))
    assert cli("diagnose", good, "--check", env=nothing).stdout.startswith("Verdict: converged")
    assert "[warning] reward_scale" in cli("diagnose", bad, "--check", env=nothing, ok=False).stdout
    found = json.loads(cli("diagnose", bad, "--json", env=nothing).stdout)[0]
    assert (found["kind"], found["severity"], found["parts"]) == ("reward_scale", "warning", [])
    assert not (tmp_path / "home" / "neo4j").exists()


@pytest.mark.parametrize("rate", [0.01, 0.02, 0.04])
def test_a_slow_learner_is_unconverged_and_has_no_wrong_scale(logged, tmp_path, rate):
    run_script(
        sys.executable, ROOT / "examples" / "first_run.py", tmp_path, "--lr", rate, cwd=tmp_path
    )
    (found,) = logged(tmp_path).diagnose().query("severity == 'warning'").itertuples()
    assert found.kind == "unconverged" and "High rewards are under-sampled" in found.message


@pytest.mark.parametrize("flags", [{}, {"on_policy": False}])
def test_finding_a_motif_late_is_no_regression(logged, flags):
    stuck = exact_strings(range(120), bias=lambda text, c: -30 * (text[-2:] + c == "BAD"), bonus=0)
    learning = exact_strings(range(120, 150), bonus=1.5)
    assert "regression" not in kinds(logged([r | flags for r in stuck + learning]))


def test_a_log_z_that_ignores_the_condition_of_its_batch_is_not_its_level(logged):
    records = []
    for beta in (1, 2, 3):
        for record in exact_strings(range(beta, 90, 3), 6, seed=beta, power=beta):
            own = {"condition": {"beta": beta}, "metrics": {"log_z": record["iteration"] / 1e3}}
            records.append(record | own | {"log_reward": beta * record["log_reward"]})
    assert (verdict(run := logged(records)), kinds(run)) == ("converged", [])


@pytest.mark.parametrize(("text", "expected"), [("{}", ["suspect_log"]), ("{}.1", [])])
def test_positive_totals_are_suspect_unless_they_are_densities(logged, text, expected):
    totals = [
        {"total_log_pf": 1 + n % 7, "total_log_pb": 0, "log_reward": n % 7} for n in range(99)
    ]
    run = logged([walk(["", text.format(n % 7)], n, **own) for n, own in enumerate(totals)])
    assert [kind for kind in kinds(run) if kind == "suspect_log"] == expected
