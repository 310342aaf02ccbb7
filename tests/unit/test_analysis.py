"""Actions, parts, groups, decisions and the summary, against naive computations."""

import math
from collections import Counter, defaultdict
from itertools import product
from statistics import fmean, median

import numpy as np
import pandas as pd
import pytest

from gflowstate.analysis import actions
from tests.support import naive, runs, walk
from tests.support.drawn import close
from tests.support.strings import BONUS, ENERGY, LETTERS, MOTIF, exact_strings, log_reward


def d_of(record):
    return naive.flow(record) - record["log_reward"]


@pytest.fixture(scope="module")
def bent(logged):
    records = exact_strings(range(200), length=7, bias=lambda _, letter: 0.6 * (letter == "C"))
    return records, logged(records, environment="sequence")


@pytest.mark.parametrize("block", [50, 10**6])
def test_actions(bent, monkeypatch, block):
    monkeypatch.setattr(actions, "BLOCK_STEPS", block)
    records, run = bent
    table = run.actions().set_index("action")
    counts = np.array([[r["actions"].count(action) for action in table.index] for r in records])
    for name, values in (
        ("bias", map(d_of, records)),
        ("reward_effect", (r["log_reward"] for r in records)),
    ):
        y, x = np.array(list(values)), counts - counts.mean(axis=0)
        fit = np.linalg.solve(x.T @ x + np.eye(4), x.T @ (y - y.mean()))
        assert table[name].tolist() == pytest.approx((fit - median(fit)).tolist())
    for row in table.itertuples():
        steps = [
            (n, p)
            for r in records
            for n, p in enumerate(r["log_pf"])
            if r["actions"][n] == row.Index
        ]
        assert (row.count, row.deepest) == (len(steps), 6)
        assert row.probability == close(fmean(math.exp(p) for _, p in steps))
    assert table["bias"]["add C"] == pytest.approx(0.6, abs=0.05)


def test_kinds_of_action_pool_their_positions(logged):
    labels = ["add C to node 0", "add C to node 1", "add N to node 0"]
    run = logged([walk("sa", actions=[label]) for label in labels])
    assert run.actions("kind")[["action", "count"]].values.tolist() == [["add C", 2], ["add N", 1]]


def test_parts_and_groups_give_shares_beside_the_targets(bent, logged):
    records, run = bent
    space = {text: math.exp(log_reward(text)) for text in map("".join, product(LETTERS, repeat=7))}

    def check(row, belongs):
        own = [r for r in records if belongs(r["states"][-1])]
        weighted = sum(math.exp(-d_of(r)) for r in own) / sum(math.exp(-d_of(r)) for r in records)
        assert (row.samples, row.share, row.target_share) == close(
            (len(own), len(own) / len(records), weighted)
        )
        exact = sum(reward for text, reward in space.items() if belongs(text)) / sum(space.values())
        assert row.target_share == pytest.approx(exact, abs=0.03)
        return own

    parts = run.parts()
    assert parts["part"][0] == MOTIF and set(parts["part"][1:]) == set(ENERGY)
    assert parts["reward_effect"][0] == pytest.approx(BONUS)
    for row in parts.itertuples():
        assert row.first == check(row, lambda text, part=row.part: part in text)[0]["iteration"]
    for row in run.groups("last token").itertuples():
        own = check(row, lambda text, letter=row.group: text.endswith(letter))
        assert row.reward == close(fmean(math.exp(r["log_reward"]) for r in own))
    explored = logged([record | {"on_policy": False} for record in records])
    assert explored.parts()["target_share"].isna().all()


def test_pairs_of_tokens_explain_sets(logged):
    rng = np.random.default_rng(0)
    sets = [sorted(rng.choice(list("abcdefghij"), 4, replace=False)) for _ in range(600)]
    run = logged(
        [walk(["", " ".join(s)], log_reward=2 * ("b" in s and "i" in s) + ("c" in s)) for s in sets]
    )
    assert run.parts()[["part", "reward_effect"]].values.tolist()[0] == ["b & i", pytest.approx(2)]


def test_a_molecules_parts_are_its_environments(logged):
    rings = {"c1ccccc1": 0, "C1CCNCC1": 2, "C1CCOC1": 0}
    records = [
        walk(["", "C" * n + ring], log_reward=x + n / 100)
        for ring, x in rings.items()
        for n in range(1, 20)
    ]
    assert logged(records, environment="molecule").parts()["part"][0] == "C1CCNCC1"


def test_decisions_follow_the_definition(logged):
    records = runs.exact_grid(range(40), 5, weight=lambda cell: 1 + cell[0])
    seen, rewards, visits = defaultdict(dict), {}, Counter()
    for record in records:
        rewards[record["states"][-1]] = record["reward"]
        for source, target, _, forward, backward in naive.steps(record):
            seen[source][target] = math.exp(forward), math.exp(backward or 0)
            visits[source] += 1

    def asked(state, target):
        return rewards[state] if target is None else seen[state][target][1] * flow(target)

    def flow(state):
        total = sum(p for p, _ in seen[state].values())
        return sum(asked(state, target) for target in seen[state]) / min(1, total)

    table = logged(records).decisions()
    assert set(table["state"]) == {state for state in seen if len(seen[state]) > 1}
    assert table["blame"].is_monotonic_decreasing
    for row in table.itertuples():
        choices, total = seen[row.state], sum(p for p, _ in seen[row.state].values())
        divergence = sum(
            p / total * math.log(p * flow(row.state) / asked(row.state, target))
            for target, (p, _) in choices.items()
        )
        assert row.probability == close(choices[row.target][0])
        assert row.wanted == close(asked(row.state, row.target) / flow(row.state))
        assert row.blame == close(visits[row.state] / len(records) * divergence)


def test_a_perfect_sampler_has_nothing_to_blame(logged):
    table = logged(runs.exact_grid(range(300), 5)).decisions()
    assert table["wanted"].to_numpy() == pytest.approx(table["probability"].to_numpy(), abs=0.02)


def test_the_summary_describes_the_last_fifth(bent):
    records, run = bent
    (row,) = run.summary().itertuples()
    weights = [math.exp(-d_of(r)) for r in records if r["iteration"] >= 160]
    assert (row.first, row.last) == (160, 199)
    assert row.ess == close(sum(weights) ** 2 / len(weights) / sum(w * w for w in weights))
    assert (row.log_z, row.elbo) == close((math.log(fmean(weights)), fmean(map(math.log, weights))))
    assert row.top_reward == close(
        fmean(sorted({r["states"][-1]: math.exp(r["log_reward"]) for r in records}.values())[-10:])
    )


def test_a_perfect_sampler_is_level_with_the_perfect_curves(logged):
    table = logged(runs.grid_validation(12) + runs.exact_grid(range(0, 1_001, 5), 12)).health()
    for name in ("total_variation", "reward_covered"):
        assert table[name].mean() == pytest.approx(table[f"{name}_perfect"].mean(), abs=0.015)
    assert table["total_variation_perfect"].min() > 0.2
    assert table["samples"][1:].nunique() == (table["last"] - table["first"])[1:].nunique() == 1
    assert table["samples"].sum() == 201 * 16


def test_rewards_beyond_a_floats_range_are_not_left_out(logged):
    run = logged([walk("sa", log_reward=800), walk("sb", log_reward=801), walk("sc", reward=2)])
    (row,) = run.health().itertuples()
    assert row.reward == row.top_reward == math.inf
    assert row.log_reward == row.top_log_reward == close((1_601 + math.log(2)) / 3)
    assert run.ranking()["state"].tolist() == ["b", "a", "c"]


@pytest.mark.parametrize("width", [0.1, 5])
@pytest.mark.parametrize("chosen", [0.75, 0.5])
def test_decisions_before_a_continuous_step(logged, width, chosen):
    """Each branch draws a number evenly. Branch a has three times the reward, and may stop early."""
    rng, records = np.random.default_rng(0), []
    for n in range(400):
        branch = "a" if rng.random() < chosen else "b"
        p, end = chosen if branch == "a" else 1 - chosen, f"{branch} {rng.uniform(0, width):.9f}"
        if branch == "a" and rng.random() < 1 / 3:
            record = walk("sa", n, log_pf=np.log([p, 1 / 3]).tolist(), log_pb=[0])
        else:
            density, reward = (
                (2 / 3 / width, 2 / width) if branch == "a" else (1 / width, 1 / width)
            )
            log_pf = np.log([p, density, 1]).tolist()
            record = walk(["s", branch, end], n, log_pf=log_pf, log_pb=[0, 0], reward=reward)
        records.append(record)
    table = logged(records).decisions()
    first = table[table["state"] == "s"].set_index("target")
    assert first["wanted"].to_dict() == pytest.approx({"a": 0.75, "b": 0.25})
    later = table[table["state"] != "s"]
    assert later["wanted"].tolist() == pytest.approx(later["probability"].tolist())


def test_each_form_of_the_reward_ranks_by_itself(logged):
    run = logged([walk("sa", reward=2, log_reward=-5), walk("sb", reward=1, log_reward=3)])
    assert [run.ranking(metric)["state"][0] for metric in ("reward", "log_reward")] == ["a", "b"]


@pytest.mark.parametrize("seed", range(24))
def test_every_method_answers_whatever_a_log_lacks(logged, seed):
    rng = np.random.default_rng(seed)
    lacking = {f for f in ("log_pf", "log_pb", "actions", "loss") if rng.random() < 0.3}
    extras = [
        dict,
        lambda: {"condition": {"beta": rng.random()}},
        lambda: {"condition": rng.choice(["hot", "cold"]), "on_policy": False},
        lambda: {"log_reward": rng.choice([-math.inf, 800.0, 0.0])},
    ][seed % 4]
    exact = exact_strings(
        range(rng.choice([1, 3, 40])), int(rng.choice([1, 5])), rng.choice([1, 8])
    )
    records = [{f: x for f, x in r.items() if f not in lacking} | extras() for r in exact]
    run = logged(records, environment="sequence")
    for method in (run.actions, run.parts, run.decisions, run.diagnose, run.best, run.curves):
        assert isinstance(method(), pd.DataFrame)
    assert run.health()["samples"].sum() == run.groups("length")["samples"].sum() == len(records)
    if lacking & {"log_pf", "log_pb"}:
        assert run.summary()["verdict"][0] == "unknown"


def test_a_collapsed_policy_is_not_taken_for_the_target(logged):
    stuck = runs.exact_grid(range(50, 150), 8, weight=lambda cell: 1 if cell == (0, 0) else 1e-12)
    run = logged(runs.exact_grid(range(50), 8) + stuck, environment="grid")
    assert run.groups("coordinate 1")["target_share"].isna().all()
    assert run.groups("coordinate 1", (0, 49))["target_share"].sum() > 0.9
