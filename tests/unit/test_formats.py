"""Every input format, and files as people really save them."""

import json
import math
import sqlite3

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gflowstate.errors import InputError
from tests.support import walk, write_log
from tests.support.files import (
    RECORDS,
    STEPS,
    VALIDATION,
    original,
    read,
    records_of,
    saved,
    source_of,
)


def header(change):
    return lambda text: change(text.split("\n", 1)[0]) + "\n" + text.split("\n", 1)[1]


SAVED = {
    "clean": str,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "header case and spaces": header(
        lambda names: names.title().replace("_", " ").replace(",", " ,")
    ),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + ",,\n",
    "title row": lambda text: "Run 7, exported on Monday\n\n" + text,
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "float iterations": lambda text: text.replace("\n10,", "\n10.0,"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(tmp_path, form):
    assert read(saved(tmp_path, "steps.csv", SAVED[form](STEPS))) == RECORDS
    entries = read(validation=saved(tmp_path, "set.csv", SAVED[form](VALIDATION)))
    assert [(e["state"], e["reward"]) for e in entries] == [
        ("NA", 2.501),
        ("007", 0.25),
        ("", 1),
        ("#", 3),
    ]


@pytest.mark.parametrize("form", ["byte-order mark", "CRLF", "no last newline"])
def test_json_lines_as_people_save_them(tmp_path, form):
    text = "".join(
        json.dumps({k.title(): v for k, v in r.items()} | {"Iteration": 10.0}) + "\n\n"
        for r in RECORDS
    )
    assert read(saved(tmp_path, "log.jsonl", SAVED[form](text))) == RECORDS


def test_steps_in_any_order_and_as_parquet(tmp_path):
    table = (
        pd.read_csv(saved(tmp_path, "clean.csv", STEPS), keep_default_na=False, na_values=[""])
        .fillna({"state": ""})
        .iloc[[2, 4, 0, 5, 3, 1]]
    )
    table.to_parquet(tmp_path / "steps.parquet")
    table.to_csv(tmp_path / "steps.tsv", sep="\t")
    assert read(tmp_path / "steps.parquet") == read(tmp_path / "steps.tsv") == RECORDS


def test_nan_for_an_empty_cell_and_a_metric_named_f1(tmp_path):
    rows = "iteration,trajectory,step,state,log_pf,log_pb,reward,f1\n0,0,0,s,-1,0,2,0.5\n0,0,1,a,nan,nan,nan,nan\n"
    assert read(saved(tmp_path, "steps.csv", rows)) == [
        walk("sa", log_pf=[-1], log_pb=[0], reward=2, metrics={"f1": 0.5})
    ]


def test_a_nan_reward_in_the_original_tools_database_is_kept(tmp_path):
    with sqlite3.connect(original(tmp_path / "data.db", newer=False)) as db:
        db.execute("UPDATE trajectories SET total_reward = ? WHERE final_id = 0", [math.nan])
    db.close()
    assert math.isnan(read(tmp_path / "data.db")[1]["reward"])


def test_parquet_with_the_fields_of_json_lines(tmp_path):
    table = pa.Table.from_pylist(RECORDS)
    pq.write_table(table, tmp_path / "struct.parquet")
    as_map = pa.array(
        [list(r["metrics"].items()) for r in RECORDS], pa.map_(pa.string(), pa.float64())
    )
    pq.write_table(
        table.drop_columns("metrics").append_column("metrics", as_map), tmp_path / "map.parquet"
    )
    assert read(tmp_path / "struct.parquet") == read(tmp_path / "map.parquet") == RECORDS


def test_validation_sets_in_every_format(tmp_path):
    entry = {"state": "a", "log_reward": -800.0, "metrics": {"qed": 0.5}, "features": [1.0, 2.0]}
    pq.write_table(pa.Table.from_pylist([entry]), tmp_path / "set.parquet")
    for file in (
        tmp_path / "set.parquet",
        write_log(tmp_path / "set.jsonl", [entry]),
        saved(tmp_path, "set.tsv", "state\tlog_reward\tqed\tf_1\tf_0\na\t-800\t0.5\t2\t1\n"),
        saved(tmp_path, "set.csv", 'state,log_reward,qed,features\na,-800,0.5,"[1, 2]"\n'),
    ):
        assert read(validation=file) == [{"kind": "validation", **entry}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            'state,reward\na,"1,234"\n',
            "line 2: field 'reward' is 1,234, where ',' may mark thousands",
        ),
        ("state;reward\na;0,5\nb;1.234\n", "line 3: field 'reward' is 1.234"),
        ("state,reward\n[0, 1],2\n", "line 2: 3 cells under 2 column names"),
        ("state,reward\na,high\n", "line 2: field 'reward' must be a number"),
        ("state,reward,Reward\na,1,2\n", "'reward' appears twice"),
        ("state,score\na,1\n", "needs 'state', and 'reward'"),
        ("a,1\nb,2\n", "no header"),
        ("state,reward\na,1\nb,2\nTotal,3\n", "line 4: .* a total of the rows above"),
        ("state,reward\né,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_an_ambiguous_table_names_its_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"set\.csv.*{message}"):
        read(validation=saved(tmp_path, "set.csv", content))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,0,s,-1,0,\n0,0,2,b,,,1\n", "line 3: field 'step' is 2 where 1 is due"),
        ("0,0,0,s,,,\n0,0,1,a,-1,0,1\n", "line 3: .* the move into each row's state"),
    ],
)
def test_wrong_steps_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(
            saved(
                tmp_path,
                "steps.csv",
                "iteration,trajectory,step,state,log_pf,log_pb,reward\n" + rows,
            )
        )


@pytest.mark.parametrize("newer", [False, True])
def test_the_original_tools_database(tmp_path, newer):
    source = source_of(original(tmp_path / "data.db", newer).parent)
    assert records_of(source) == [
        {
            "kind": "validation",
            "state": "v",
            "reward": 3,
            "metrics": {"Energy": 0.5},
            "features": [0.5, 4],
        },
        walk("s", 9, log_pf=[-1], log_pb=[], loss=5, metrics={"Energy": 0.1}, features=[0, 0]),
        walk(
            "sab",
            9,
            log_pf=[-0.25, None, None],
            total_log_pf=-3.25,
            log_pb=[None, -0.5],
            reward=2,
            loss=6,
            metrics={"Energy": 0.2},
            features=[1, 2],
        ),
    ]
    assert "Left out 1 replayed" in " ".join(source.notes.lines())
