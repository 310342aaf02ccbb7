"""The adapters for the two libraries that are both named gflownet, against the real ones.

Neither is on PyPI, so each runs under the interpreter that a variable names.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest

from gflowstate import read_log
from gflowstate.environments.base import Environment
from gflowstate.environments.molecule import Molecule
from tests.support import ROOT

MILA = ["scrabble", "tetris", "cube", "composite", "grid"]
MILA_LOSSES = ["detailedbalance", "flowmatching", "forwardlooking", "vargrad"]
RECURSION = ["fragments", "mixed", "cut_short", "atoms", "sequences"]
RECURSION_LOSSES = ["subtb", "flowmatching"]


def cases(mila, recursion):
    pairs = [("mila", name) for name in mila] + [("recursion", name) for name in recursion]
    return pytest.mark.parametrize(("library", "name"), pairs)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A library's folder of logs, and what it computed itself."""

    @cache
    def train(library):
        variable = f"GFLOWSTATE_{library.upper()}_PYTHON"
        if not (python := os.environ.get(variable)):
            pytest.skip(f"{variable} names no interpreter.")
        folder = tmp_path_factory.mktemp(library)
        done = subprocess.run(
            [python, ROOT / "tests" / "support" / f"{library}_scenarios.py", folder],
            env=os.environ | {"PYTHONPATH": str(ROOT), "WANDB_MODE": "disabled"},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        return folder, done

    def outcome(library):
        folder, done = train(library)
        assert done.returncode == 0, done.stderr
        return folder, json.loads((folder / "results.json").read_text())

    return outcome


def test_the_adapters_import_without_their_libraries():
    program = (
        "import sys; before = set(sys.modules)\n"
        "import gflowstate.adapters.mila, gflowstate.adapters.recursion\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "gflowstate\n"


@cases(MILA, [*RECURSION, "workers"])
def test_the_log_reproduces_the_residual(trained, library, name):
    folder, results = trained(library)
    samples = read_log(folder / name).samples()
    assert set(samples["iteration"]) == {2, 4, 6}
    for iteration, batch in samples.groupby("iteration"):
        own = results[name]["batches"][str(iteration)]
        residuals = batch["log_z"] + batch["log_pf"] - batch["log_pb"] - batch["log_reward"]
        np.testing.assert_allclose(residuals, own["residuals"], rtol=0, atol=1e-4)
        np.testing.assert_allclose(batch["loss"], np.square(own["residuals"]), rtol=1e-5)


@cases(MILA + MILA_LOSSES, RECURSION + RECURSION_LOSSES)
def test_training_is_unchanged(trained, library, name):
    result = trained(library)[1][name]
    assert result["logged"] == result["unlogged"]


@cases(MILA_LOSSES, RECURSION_LOSSES)
def test_other_losses_are_logged(trained, library, name):
    folder, results = trained(library)
    run = read_log(folder / name)
    samples, steps = run.samples((6, 6)), run.steps(iterations=(6, 6))
    assert (samples["log_pf"] < 0).all()
    assert samples["log_pb"].isna().any() == (name == "flowmatching")
    if name != "flowmatching":
        per_step = name in ("detailedbalance", "forwardlooking")
        weights = steps.groupby("sample").size() if per_step else None
        loss = np.average(samples["loss"], weights=weights)
        assert loss == pytest.approx(results[name]["batches"]["6"]["loss"], rel=1e-4)


@pytest.mark.parametrize(
    ("library", "name", "flags"),
    [
        ("mila", "grid", [True] * 4 + [False] * 2),
        ("mila", "scrabble", [False] * 6),
        ("recursion", "mixed", [False] * 2 + [True] * 4 + [False] * 2),
        ("recursion", "workers", [None] * 4),
    ],
)
def test_only_fresh_samples_without_exploration_are_on_policy(trained, library, name, flags):
    samples = read_log(trained(library)[0] / name).samples((6, 6))
    assert list(samples.get("on_policy", [None] * len(samples))) == flags


@cases(MILA + MILA_LOSSES, ["fragments", "workers", "atoms", "flowmatching"])
def test_rollouts_are_logged_and_are_no_samples(trained, library, name):
    run = read_log(trained(library)[0] / name)
    rollouts = run.rollouts()
    assert set(rollouts["iteration"]) == {2, 4, 6} and np.isfinite(rollouts["log_p"]).all()
    assert len(run.samples()) <= 30


def test_a_rollout_on_an_edge_of_the_grid_has_the_probability_of_its_only_path(trained):
    run = read_log(trained("mila")[0] / "grid")
    samples = run.samples().query("state in ('[0, 0]', '[0, 1]', '[0, 2]', '[1, 0]', '[2, 0]')")
    both = samples.merge(run.rollouts(), on=["iteration", "state"])
    assert len(both) == len(samples) > 0
    np.testing.assert_allclose(both["log_p"], both["log_pf"], atol=1e-5)
    rewards = run.samples().merge(run.validation(), on="state")
    assert len(rewards) == len(run.samples())
    np.testing.assert_allclose(rewards["log_reward_x"], rewards["log_reward_y"], atol=1e-5)


def test_milas_labels_rebuild_the_word(trained):
    run = read_log(trained("mila")[0] / "scrabble")
    words = run.steps().groupby("sample")["action"].agg("".join)
    assert list(words.str.replace("add ", "")) == list(run.samples()["state"] + "stop")
    assert run.config["gflownet.random_action_prob"] == 0.3
    assert run.info.environment == "sequence"


@pytest.mark.parametrize("name", ["fragments", "workers"])
def test_objects_and_conditions_are_those_of_recursions_own_log(trained, name):
    folder = trained("recursion")[0]
    own = []
    for file in (folder / f"library-{name}" / "train").glob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            own += database.execute("SELECT smi, ci_beta, fr_0 FROM results").fetchall()
    run = read_log(folder / name)
    logged = run.samples()[["state", "condition.beta", "flat_reward"]]
    assert set(logged.itertuples(index=False, name=None)) <= set(own)
    assert run.config["algo.max_nodes"] == 4 and "log_dir" not in run.config


@pytest.mark.parametrize("kind", ["fragments", "atoms"])
def test_graphs_share_a_text_exactly_if_they_are_isomorphic(trained, kind):
    states = pd.DataFrame(trained("recursion")[1]["states"][kind])
    pairs = states[["text", "class"]].drop_duplicates()
    assert 100 < len(pairs) < len(states)
    assert pairs["text"].is_unique and pairs["class"].is_unique
    # A label names one action of its state, and leads to the same child however that was built.
    assert all(len(dict(moves)) == len(moves) for moves in states["moves"])
    assert (states["moves"].map(str).groupby(states["text"]).nunique() == 1).all()
    labels = {label for moves in states["moves"] for label, _ in moves}
    assert not any("node" in Environment().action_kind(label) for label in labels)


def test_partial_molecules_can_be_drawn(trained):
    pytest.importorskip("rdkit")
    folder, results = trained("recursion")
    texts = {state["text"] for states in results["states"].values() for state in states}
    for name in ("fragments", "atoms", "cut_short"):
        texts |= set(read_log(folder / name).steps()["source"])
    assert [text for text in texts if "<svg" not in Molecule().render(text)] == [""]


def test_wrong_arguments_are_refused_before_training(trained):
    folder, results = trained("recursion")
    causes = ["'[Xe]'", "'not a molecule'", "cannot walk backwards", "'every'"]
    for message, cause in zip(results["refusals"], causes, strict=True):
        assert cause in message
    assert not (folder / "refused").exists()


def test_a_loss_whose_terms_cannot_be_read_is_reported_once(trained):
    folder, results = trained("recursion")
    (warning,) = results["warnings"]
    samples = read_log(folder / "renamed").samples()
    assert "log_p_B" in warning and samples["log_pb"].isna().all() and (samples["log_pf"] < 0).all()
