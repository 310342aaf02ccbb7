"""Files that other programs wrote: their column names, their lists, samples and references."""

import gzip
import json
import math
import random

import numpy as np
import pandas as pd
import pytest

from gflowstate.errors import InputError
from gflowstate.ingest.export import export_run
from gflowstate.ingest.readers import formats
from gflowstate.ingest.readers.base import Notes
from gflowstate.ingest.readers.cells import as_list
from gflowstate.log import read_log
from tests.support import walk, write_log
from tests.support.files import RECORDS, STEPS, VALIDATION, read, results, saved

ASSAY = """\
"ID";"Smiles";"pIC50 Value";"Comment"
"a";"OC";"5.5";"7"
"b";" C(C)C ";"8.0";"dry"
"c";"CCCl";"";""
"d";"";"4.5";""
"""
SAMPLES = [("CCF", 0.5, 3.0, 8.0), ("CBr", 0.25, 4.0, 16.0), ("CCF", 0.5, 3.0, 8.0)]


def log(file, **columns):
    notes = Notes()
    return list(formats.open_log(file, None, notes, columns)), " ".join(notes.lines())


def validation(file, **columns):
    notes = Notes()
    return list(formats.open_validation(file, notes, columns)), " ".join(notes.lines())


@pytest.fixture
def molecules(tmp_path):
    objects = ["CO", "CCC", "CCN", "c1ccccc1"]
    walks = [walk(["", objects[n % 4]], n // 8, reward=1.0 + n % 4) for n in range(200)]
    header = {"kind": "header", "format": 1, "environment": "molecule"}
    return write_log(tmp_path / "molecules.jsonl", [header, *walks])


@pytest.mark.parametrize("state", ["SMILES", "smi", "Sequence", "readable"])
def test_usual_names(tmp_path, state):
    text = STEPS.replace("state", state).replace("log_pf", "logPF").replace("log_pb", "logpb")
    assert read(saved(tmp_path, "steps.csv", text)) == RECORDS
    line = {state: "AC", "r": 2}
    assert read(validation=write_log(tmp_path / "set.jsonl", [line])) == [
        {"kind": "validation", "state": "AC", "reward": 2}
    ]


def test_a_usual_name_gives_way_to_the_field_itself_and_both_to_a_choice(tmp_path):
    file = saved(tmp_path, "set.csv", "state,smiles,reward,r,score\na,CC,1,2,-3\n")
    [plain], _ = validation(file)
    assert (plain["state"], plain["reward"], plain["metrics"]) == ("a", 1, {"r": 2, "score": -3})
    [chosen], notes = validation(file, state="SMILES", log_reward="score")
    assert chosen == {"kind": "validation", "state": "CC", "log_reward": -3, "metrics": {"r": 2}}
    assert "not read: 'reward', 'state'" in notes


def test_chosen_columns_of_a_table_and_of_json_lines(tmp_path):
    table = saved(tmp_path, "steps.csv", STEPS.replace("iteration,trajectory", "Epoch,episode"))
    assert log(table, iteration="epoch", trajectory="episode")[0] == RECORDS
    lines = write_log(
        tmp_path / "log.jsonl", [{"t": 3, "path": ["s", "a"], "score": 2, "logpf": [-1]}]
    )
    records, _ = log(lines, iteration="t", states="path", reward="score")
    assert records == [walk("sa", 3, reward=2, log_pf=[-1])]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("Title\nmol;score\nCC;1\n", {}, "columns are 'mol', 'score'.*--column state=NAME"),
        ("smiles,score\nCC,1\n", {}, "columns are 'smiles', 'score'.*--column reward=NAME"),
        ("smiles,sequence,reward\nCC,A,1\n", {}, "any of 'smiles', 'sequence'"),
        ("smiles,r\nCC,-1\n", {}, "line 2: .*--column log_reward=r"),
        (VALIDATION, {"loss": "cost"}, "no column 'cost'.*'states'.*set.csv has 'state', 'reward'"),
        (VALIDATION, {"prize": "reward"}, "'prize' is none of state, "),
        (VALIDATION, {"loss": "reward", "log_reward": "Reward"}, "two fields"),
        ("state;reward\na;3.500\nb;750\n", {}, "line 2: .* is 3.500.*ambiguous"),
        ("state,reward,gain\na,1,(2.5)\n", {}, "line 2: .*negative number as -1.5"),
    ],
)
def test_what_is_unclear_is_refused_with_the_way_out(
    tmp_path, molecules, content, columns, message
):
    with pytest.raises(InputError, match=message):
        read_log(molecules, saved(tmp_path, "set.csv", content), columns=columns)


def test_json_lines_with_an_unknown_name_for_the_reward_are_no_bare_references(tmp_path):
    with pytest.raises(InputError, match=r"line 1: .*'state', 'score'.*--column reward=NAME"):
        validation(write_log(tmp_path / "set.jsonl", [{"state": "a", "score": 1}]))


def test_an_assay_export(tmp_path, molecules):
    file = saved(tmp_path, "assay.csv.gz", gzip.compress(ASSAY.encode()))
    records, notes = validation(file, reward="pIC50 Value")
    assert [(r["state"], r["reward"]) for r in records] == [("OC", 5.5), ("C(C)C", 8)]
    assert "Skipped 2 of the 4 rows" in notes and "cells of 'comment' that are not" in notes
    run = read_log(molecules, file, columns={"reward": "pic50 value"})
    assert run.validation()[["state", "reward"]].to_numpy().tolist() == [["CO", 5.5], ["CCC", 8]]


def test_grid_cells_as_numpy_prints_them(tmp_path):
    walks = write_log(tmp_path / "log.jsonl", [walk(["[0, 0]", f"[{x}, 2]"]) for x in (1, 10)])
    cells = saved(tmp_path, "set.csv", ",readable,energies\n0,[1 2],0.5\n1,[10  2],3\n")
    run = read_log(walks, cells, "grid", columns={"reward": "energies"})
    assert run.validation()["state"].tolist() == ["[1, 2]", "[10, 2]"]


def test_a_gzipped_table(tmp_path):
    assert read(saved(tmp_path, "steps.csv.gz", gzip.compress(STEPS.encode()))) == RECORDS


def test_a_partitioned_table(tmp_path):
    steps = {"trajectory": 0, "step": [0, 1] * 3, "state": list("sasbsc"), "reward": 1.0}
    table = pd.DataFrame({"iteration": [2, 2, 10, 10, 30, 30], "beta": [4] * 4 + [8] * 2, **steps})
    table.to_parquet(tmp_path / "parts.parquet", partition_cols=["beta", "iteration"])
    samples = read_log(tmp_path / "parts.parquet").samples().sort_values("iteration")
    rows = samples[["iteration", "state", "beta"]].to_numpy().tolist()
    assert rows == [[2, "a", 4], [10, "b", 4], [30, "c", 8]]


@pytest.mark.parametrize(
    ("states", "texts"),
    [
        ([4, 17], ["4", "17"]),
        ([4.0, 17.0], ["4", "17"]),
        ([[0, 0], [3, -1]], ["[0, 0]", "[3, -1]"]),
        ([[0.5, 1.0], [0.1, 0.25]], ["[0.5, 1.0]", "[0.1, 0.25]"]),
    ],
)
def test_states_that_are_not_text(tmp_path, states, texts):
    steps = {"iteration": 0, "trajectory": 0, "step": [0, 1], "state": states, "reward": 1}
    pd.DataFrame(steps).to_parquet(tmp_path / "steps.parquet")
    pd.DataFrame([walk(states)]).to_parquet(tmp_path / "walks.parquet")
    pd.DataFrame([walk(states)]).to_csv(tmp_path / "walks.csv")
    write_log(tmp_path / "walks.jsonl", [walk(states)])
    assert [read(file)[0]["states"] for file in tmp_path.iterdir()] == [texts] * 4


@pytest.mark.parametrize("container", [list, np.array])
def test_trajectories_that_pandas_saved_as_csv(tmp_path, container):
    table = pd.DataFrame(RECORDS)
    for name in ("states", "actions", "log_pf", "log_pb"):
        table[name] = table[name].map(container)
    table.to_csv(tmp_path / "walks.csv")
    assert read(tmp_path / "walks.csv") == RECORDS


def test_printed_lists_are_read_back_or_refused():
    rng = random.Random(0)
    for _ in range(200):
        texts = ["".join(rng.choices("C[]()', \\\"\né", k=rng.randrange(5))) for _ in range(12)]
        numbers = [rng.choice([-math.inf, 1e-9, rng.randint(-99, 99) / 4]) for _ in range(30)]
        for values in (texts, numbers):
            for printed in (str(values), json.dumps(values), str(np.array(values))):
                assert as_list("field", printed) == values
        assert as_list("field", str(list(np.array(numbers)))) == numbers
    for printed in (str(np.arange(5000)), "[1, 2", "[1] [2]", "tensor([0.1235])", "['a]", "[" * 99):
        with pytest.raises(InputError, match="must be a whole list"):
            as_list("field", printed)


@pytest.mark.parametrize("blank", ["nan", "NA"])
def test_a_blank_action_is_no_stop(tmp_path, blank):
    rows = "iteration,trajectory,step,state,action,log_pf,reward,features\n"
    rows += f"0,0,0,s,NA,-2,,\n0,0,1,x,{blank},{blank},4,[1.  -2.5]\n"
    assert read(saved(tmp_path, "steps.csv", rows)) == [
        walk("sx", actions=["NA"], log_pf=[-2], reward=4, features=[1, -2.5], metrics={})
    ]


def test_two_actions_between_the_same_states_stay_apart(tmp_path):
    moves = [("left", 0.25)] + [("right", 0.75)] * 3
    walks = [walk(["G", "GG"], actions=[a], log_pf=[math.log(p)]) for a, p in moves]
    run = read_log(write_log(tmp_path / "log.jsonl", walks))
    steps = run.steps()
    assert list(zip(steps["action"], np.exp(steps["log_pf"]).round(9), strict=True)) == moves
    assert run.info.transitions == 2


def test_conditions_and_on_policy(tmp_path):
    rows = "iteration,trajectory,step,state,reward,Beta,goal,on_policy,ci_low\n"
    file = saved(tmp_path, "steps.csv", rows + "0,0,0,s,1,8,tall,TRUE,1\n0,1,0,s,1,2,wide,0,1\n")
    records, _ = log(file, condition="beta")
    assert [(r["condition"], r["on_policy"], r["metrics"]) for r in records] == [
        ({"beta": 8}, True, {"ci_low": 1}),
        ({"beta": 2}, False, {"ci_low": 1}),
    ]
    assert [r["condition"] for r in log(file, condition="goal")[0]] == ["tall", "wide"]


def test_a_last_line_without_its_end_is_reported(tmp_path):
    assert "no line end" not in log(saved(tmp_path, "steps.csv", STEPS))[1]
    for cut in range(STEPS.index("10,1,0") + 1, len(STEPS)):
        if STEPS[cut - 1] != "\n":
            records, notes = log(saved(tmp_path, "steps.csv", STEPS[:cut]))
            assert "no line end" in notes and records[0] == RECORDS[0]


def test_samples_without_steps(tmp_path):
    folder = tmp_path / "train"
    folder.mkdir()
    results(folder / "generated_objs_0.db", SAMPLES)
    results(folder / "generated_objs_1.db", [("CI", None, 0.0, 8.0)])
    run = read_log(folder)
    samples = run.samples()
    assert samples["state"].tolist() == ["CCF", "CBr", "CCF", "CI"]
    assert samples["iteration"].tolist() == [0, 1, 2, 0]
    assert samples["condition.beta"].tolist() == [8, 16, 8, 8]
    np.testing.assert_equal(samples["reward"].tolist(), [0.5, 0.25, 0.5, math.nan])
    assert run.steps().empty and run.health()["samples"].sum() == 4
    assert run.ranking().iloc[0]["state"] == "CCF"
    table = pd.DataFrame(SAMPLES, columns=["smi", "r", "fr_0", "ci_beta"])
    table.to_csv(tmp_path / "samples.csv")
    records, notes = log(tmp_path / "samples.csv")
    assert records == log(folder / "generated_objs_0.db")[0] and "--validation" in notes


def test_samples_with_an_iteration_and_totals(tmp_path):
    file = saved(tmp_path, "samples.csv", "step,sequence,log_r,logpf\n50,ACG,-3,-7\n")
    with pytest.raises(InputError, match="a table of steps needs the columns iteration"):
        log(file)
    assert log(file, iteration="step")[0] == [
        walk(["ACG"], 50, log_reward=-3, total_log_pf=-7, metrics={})
    ]
    with pytest.raises(InputError, match=r"line 4: .* a total"):
        log(saved(tmp_path, "samples.csv", "smi,r\nC,1\nN,2\nTotal,3\n"))


@pytest.mark.parametrize(
    ("name", "content", "states"),
    [
        ("a.smi", "SMILES Name\n# note\nC#N\tx y\r\n\n[Na+].[Cl-] 7\n", ["C#N", "[Na+].[Cl-]"]),
        ("a.fasta", ";note\n>one\nMKV\nLA A*\n\n>empty\n>two\r\nGG\n", ["MKVLAA", "GG"]),
        ("a.csv", "Sequence\nNA\nGG\n", ["NA", "GG"]),
        ("a.tsv", "name\tsmiles\nwater\tO\n", ["O"]),
    ],
)
def test_reference_objects(tmp_path, name, content, states):
    zipped = saved(tmp_path, f"{name}.gz", gzip.compress(content.encode()))
    for file in (saved(tmp_path, name, content), zipped):
        records, _ = validation(file)
        assert [record["state"] for record in records] == states
        assert not any("reward" in record for record in records)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.smi", "aspirin CC\n", "line 1: 'aspirin' is not a SMILES"),
        ("a.fa", "MKV\n", "line 1: .* starts with '>'"),
        ("a.fa", ">x\nMKV\n1 2 3\n", "line 3: '123' is not a sequence"),
    ],
)
def test_other_text_is_no_reference(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        validation(saved(tmp_path, name, content))


def test_without_rewards_coverage_is_known_and_the_rest_undefined(tmp_path, molecules):
    run = read_log(molecules, saved(tmp_path, "known.smi", "CO\nBrc1cnc(I)s1\n"))
    bins = run.bins(neighbours=None)
    assert bins["validation"].sum() == 2 and bins["coverage"].notna().all()
    assert bins.loc[bins["samples"] == 0, "coverage"].tolist() == [-1]
    assert bins[["expected", "reward_coverage"]].isna().all(axis=None)
    assert run.health()[["reward_covered", "total_variation"]].isna().all(axis=None)
    assert "uncovered" not in set(run.diagnose()["kind"])
    export_run(run.info, run.snapshot().columns, tmp_path / "copy.jsonl")
    pd.testing.assert_frame_equal(read_log(tmp_path / "copy.jsonl").validation(), run.validation())


def test_a_bare_reference_keeps_the_reward_that_it_had(tmp_path):
    entries = [{"state": "a", "reward": 3}, {"state": "a"}, {"state": "b"}]
    records = [walk("sa"), *({"kind": "validation"} | entry for entry in entries)]
    table = read_log(write_log(tmp_path / "log.jsonl", records)).validation()
    np.testing.assert_equal(table["reward"].tolist(), [3, math.nan])


def test_validation_sets_among_a_folders_files_are_not_its_log(tmp_path):
    database = results(tmp_path / "samples.db", SAMPLES)
    pd.DataFrame({"smiles": ["C"], "reward": [1]}).to_parquet(tmp_path / "set.parquet")
    write_log(tmp_path / "set.jsonl", [{"state": "C", "reward": 1}])
    assert formats.log_files(tmp_path) == [database]


@pytest.mark.parametrize("folder", ["out", "out.parquet"])
def test_a_folder_of_samples_without_iterations_is_a_log(tmp_path, folder):
    (path := tmp_path / folder).mkdir()
    for number, text in enumerate(("CCO", "CCN")):
        pd.DataFrame({"smiles": [text], "reward": [1]}).to_parquet(path / f"part-{number}.parquet")
    assert read_log(path).samples()["state"].tolist() == ["CCO", "CCN"]
    (path / "train").mkdir()
    write_log(path / "train" / "log.jsonl", [walk("sa")])
    assert read_log(path).samples()["state"].tolist() == ["a"]


@pytest.mark.parametrize("log", ["samples.db", "log.parquet"])
def test_another_tools_json_lines_do_not_hide_a_folders_log(tmp_path, caplog, log):
    write_log(tmp_path / "metrics.jsonl", [{"step": 1, "loss": 2}])
    if log == "samples.db":
        results(tmp_path / log, SAMPLES)
    else:
        pd.DataFrame([walk("sa")] * 3).to_parquet(tmp_path / log)
    assert read_log(tmp_path).info.samples == 3 and "metrics.jsonl was not read" in caplog.text


def test_json_lines_with_other_names_are_read_beside_other_tools_files(tmp_path):
    write_log(tmp_path / "log.jsonl", [{"iteration": 0, "path": ["s", "a"], "reward": 1}])
    pd.DataFrame({"step": [1], "loss": [2]}).to_parquet(tmp_path / "metrics.parquet")
    (tmp_path / "state.db").write_text("not ours")
    assert read_log(tmp_path, columns={"states": "path"}).samples()["state"].tolist() == ["a"]


def test_a_condition_may_be_one_number_as_in_a_table(tmp_path):
    table = saved(tmp_path, "log.csv", "state,reward,condition\na,1,32\n")
    for log in (table, write_log(tmp_path / "log.jsonl", [walk("sa", condition=32)])):
        assert read_log(log).samples()["condition.condition"].tolist() == [32]
