"""Runs scripts under the interpreters that hold other libraries."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from gflowstate import read_log
from tests.support import ROOT

EXACT_TEXTS = ["[[1, 3], [2, 4]]", "[0.5, 0.0]", "[1.5]", "True", "([1], {'a': 2})", True]
"""What each library's script must make of the same arrays."""


def interpreter(variable):
    if not (python := os.environ.get(variable)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{variable} is not set.")
    return python


def run_script(python, *arguments, cwd):
    done = subprocess.run([python, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cases(library, folder):
    """Runs all of a library's cases, and then its example, in one process."""
    script = Path(__file__).with_name(f"{library}_batches.py")
    example = ROOT / "examples" / f"{library}_hypergrid.py"
    printed = run_script(interpreter("GFLOWSTATE_TORCH_PYTHON"), "-P", script, example, cwd=folder)
    return SimpleNamespace(
        found=json.loads((folder / "found.json").read_text()),
        printed=printed,
        read=lambda name: read_log(folder / name),
        records=lambda name: [
            json.loads(line) for file in (folder / name).iterdir() for line in file.open()
        ],
    )


def residuals(samples):
    return (
        samples["log_z"] + samples["log_pf"] - samples["log_pb"] - samples["log_reward"]
    ).tolist()


def moves(run):
    """Each step that is not a stop, as (source, action, target)."""
    steps = run.steps().dropna(subset="target")
    assert len(steps)
    return list(zip(steps["source"], steps["action"], steps["target"], strict=True))


def on_policy(records):
    """What each iteration's samples say."""
    samples = [record for record in records if "kind" not in record]
    return sorted({(sample["iteration"], sample.get("on_policy")) for sample in samples})
