"""Validation objects take the texts of the samples that they are."""

import numpy as np
import pytest

from gflowstate import GFlowStateError, read_log
from tests.support import walk, write_log
from tests.support.files import saved


@pytest.mark.parametrize(
    ("environment", "sampled", "listed"),
    [
        ("grid", ["[0, 1]", "[2, 1]"], ["(0, 1)", "[2 1]"]),
        ("vector", ["[0.1, 0.7]"], [str(np.float32([0.1, 0.7]).tolist())]),
        ("molecule", ["CC(=O)O", "c1ccccc1"], ["OC(C)=O", "C1=CC=CC=C1"]),
    ],
)
def test_other_spellings_match_in_a_recognised_environment(
    tmp_path, caplog, environment, sampled, listed
):
    if environment == "molecule":
        pytest.importorskip("rdkit")
    rollout = walk(["s", listed[0]], kind="rollout", log_pf=[-1], log_pb=[0])
    log = write_log(tmp_path / "log.jsonl", [rollout, *(walk(["s", text]) for text in sampled)])
    table = saved(tmp_path, "set.tsv", "state\treward\n" + "".join(f"{x}\t1\n" for x in listed))
    run = read_log(log, table)
    assert run.info.environment == environment and repr(environment) in caplog.text
    assert run.validation()["state"].tolist() == sampled
    assert run.rollouts()["state"].tolist() == sampled[:1]
    assert f"{len(listed)} of the {len(listed)} validation objects match" in caplog.text
    assert read_log(log, table, "text").validation()["state"].tolist() == listed


def test_repeats_that_disagree_are_counted(tmp_path, caplog):
    rows = ["[0 1],1", "[0  1],2", "[5 5],3", "(5 5),4", "[6 6],0.1", "[6 6],0.100000001"]
    table = saved(tmp_path, "set.csv", "\n".join(["state,reward", *rows, "[7 7],0", "[7 7],0\n"]))
    run = read_log(write_log(tmp_path / "log.jsonl", [walk(["[0, 1]"])]), table)
    assert run.validation()["reward"].tolist() == pytest.approx([2, 4, 0.1, 0])
    assert "1 of the 4 validation objects match" in caplog.text
    assert "2 validation objects are repeated with rewards that disagree" in caplog.text


def test_a_metric_as_the_condition(tmp_path):
    log = write_log(tmp_path / "log.jsonl", [walk("sa", metrics={"beta": 2, "qed": 0.5})])
    columns = read_log(log, condition="beta").snapshot().columns
    assert (columns.conditions, columns.metrics) == (["beta"], ["qed"])
    with pytest.raises(GFlowStateError, match=r"no metric 'heat'.*beta, qed"):
        read_log(log, condition="heat")
