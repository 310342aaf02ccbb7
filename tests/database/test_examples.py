"""The examples, and the code in the docs, really run."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from gflowstate import open_run
from tests.support import ROOT, cli

BLOCK = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_script(python, *arguments, cwd):
    done = subprocess.run([python, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def torch_python():
    if not (python := os.environ.get("GFLOWSTATE_TORCH_PYTHON")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "GFLOWSTATE_TORCH_PYTHON names no Python with torchgfn."
        )
    return python


def balance(samples):
    return (samples["log_z"] + samples["log_pf"] - samples["log_pb"] - samples["log_reward"]) ** 2


def test_the_torchgfn_example_reproduces_torchgfns_loss(torch_python, load, tmp_path):
    script = ROOT / "examples" / "torchgfn_hypergrid.py"
    assert sum(line.endswith("# GFlowState") for line in script.read_text().splitlines()) == 3
    losses = [
        float(line.split()[1])
        for line in run_script(torch_python, script, 30, cwd=tmp_path).splitlines()
    ]
    samples = load(tmp_path / "runs" / "torchgfn").samples()
    assert balance(samples).groupby(samples["iteration"]).mean().tolist() == pytest.approx(
        losses, rel=1e-4
    )
    assert samples.groupby("iteration")["loss"].mean().tolist() == pytest.approx(losses, rel=1e-4)


def test_on_policy_exploring_replayed_and_backward_batches(torch_python, load, tmp_path):
    printed = run_script(
        torch_python,
        "-P",
        ROOT / "tests" / "support" / "torchgfn_batches.py",
        tmp_path / "log",
        cwd=tmp_path,
    )
    *forward, backward = json.loads(printed.splitlines()[-1])
    run = load(tmp_path / "log")
    assert balance(run.samples((0, 4))).tolist() == pytest.approx(
        [loss for batch in forward for loss in batch], rel=1e-4, abs=1e-5
    )
    rollouts = run.rollouts()
    assert sorted(rollouts["state"]) == ["[0, 0]", "[3, 4]", "[7, 7]"]
    assert sorted((1.5 + rollouts["log_p"] - rollouts["log_reward"]) ** 2) == pytest.approx(
        sorted(backward), rel=1e-4, abs=1e-5
    )
    assert run.samples((5, 5))["log_pf"].tolist() == run.samples((0, 0))["log_pf"].tolist()
    assert set(run.children("[0, 0]", stops=True)["action"]) == {"0", "1", "stop"}


def test_the_package_works_beside_torchgfns_numpy(torch_python, database, tmp_path):
    code = """import numpy, gflowstate, gflowstate.ui.server
from gflowstate.ingest.importer import import_run
run = gflowstate.open_run(import_run(__import__("sys").argv[1], "beside torch").run.name)
print(numpy.__version__[:4], len(run.ranking()) > 0, len(run.bins()) > 0, len(run.transitions()), len(run.health()) > 0, len(run.diagnose()) > 0)"""
    assert run_script(
        torch_python, "-c", code, ROOT / "tests" / "fixtures" / "log-1.jsonl", cwd=tmp_path
    ).split() == ["1.26", "True", "True", "3", "True", "True"]


def test_the_custom_environment(database, tmp_path):
    script = ROOT / "examples" / "bead_environment.py"
    run_script(sys.executable, script, cwd=tmp_path)
    cli(
        "import",
        "runs/beads",
        "--environment",
        f"{os.path.relpath(script, tmp_path)}:Beads",
        cwd=tmp_path,
    )
    run = open_run("beads")
    assert run.snapshot().environment.render("bog").content.count("<circle") == 3
    assert run.projection().set_index("state").loc[run.ranking(top=1)["state"].iloc[-1], "x"] == 5


@pytest.mark.parametrize("page", ["logging", "formats", "environments", "python"])
def test_the_docs_examples(demo, tmp_path, page):
    """A block with a file name is saved; others are run in turn, unless they need torch."""
    ran = 0
    for language, file, code in BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text()):
        if file:
            (tmp_path / file).write_text(code)
        elif language == "python" and "gflownet" not in code:
            run_script(sys.executable, "-c", code, cwd=tmp_path)
            ran += 1
        elif language == "sh":
            for line in code.splitlines():
                cli(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
                ran += 1
    assert ran


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
