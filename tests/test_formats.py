"""Every input format, and files as people really save them."""

import gzip
import json
import math
import random
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gflowstate.errors import InputError
from gflowstate.ingest import limits
from gflowstate.ingest.chunks import read_chunks
from gflowstate.ingest.source import LogSource
from tests.support import runs, walk, write_log

STEPS = """\
iteration,trajectory,step,state,action,log_pf,log_pb,reward,loss,qed
10,0,0,,add,-0.5,0.0,,,
10,0,1,NA,add,-1.25,-0.75,,,
10,0,2,007,stop,-0.125,,2.501,0.5,0.25
10,1,0,,add,-0.5,0.0,,,
10,1,1,#,add,-2.0,0.0,,,
10,1,2,null,,,,0.5,1.5,0.75
"""
RECORDS = [
    walk(
        ["", "NA", "007"],
        10,
        actions=["add", "add", "stop"],
        log_pf=[-0.5, -1.25, -0.125],
        log_pb=[0, -0.75],
        reward=2.501,
        loss=0.5,
        metrics={"qed": 0.25},
    ),
    walk(
        ["", "#", "null"],
        10,
        actions=["add", "add"],
        log_pf=[-0.5, -2],
        log_pb=[0, 0],
        reward=0.5,
        loss=1.5,
        metrics={"qed": 0.75},
    ),
]
VALIDATION = "state,reward\nNA,2.501\n007,0.25\n,1.0\n#,3.0\n"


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


def read(path=None, validation=None):
    return list(LogSource(path, validation).read({}))


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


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
        ("state,reward\na,\n", "line 2: field 'reward' is missing"),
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


def original(path, newer):
    """A data.db with a stop at once, a summed stop, and a replayed trajectory."""
    features = "" if newer else ", features_valid, f0, f1"
    rows = [
        (0, "s", 1, 1, 9, 1.0, 5.0, 0.1, -1.0, 0.0, 1, 0, 0),
        (1, "b", 3, 1, 9, 2.0, 6.0, 0.2, -3.0, -0.5, 1, 1, 2),
        (1, "a", 1, 0, 9, None, None, None, -0.25, 2.0, 1, 1, 1),
        (2, "a", 2, 0, 9, None, None, None, 4.0, -0.1, 1, 1, 1),
        (2, "s", 3, 1, 9, 2.0, 6.0, 0.2, 2.0, 0.0, 1, 0, 0),
    ]
    with sqlite3.connect(path) as db:
        db.execute(
            f"CREATE TABLE trajectories (final_id, text, step, final_object, iteration, total_reward, loss, Energy, logprobs_forward, logprobs_backward{features})"
        )
        width = 10 if newer else 13
        db.executemany(
            f"INSERT INTO trajectories VALUES ({','.join('?' * width)})",
            [row[:width] for row in rows],
        )
        if newer:
            db.executescript(
                "CREATE TABLE features (final_id, features_valid, vec); CREATE TABLE feature_info (key, value); CREATE TABLE testset (id, text, total_reward, Energy, features_valid, features)"
            )
            db.executemany(
                "INSERT INTO features VALUES (?, 1, ?)", [(0, bytes([0, 0])), (1, bytes([1, 2]))]
            )
            db.executemany(
                "INSERT INTO feature_info VALUES (?, ?)",
                [("names", '["x", "y"]'), ("dtype", "uint8"), ("testset_dtype", "float32")],
            )
            db.execute(
                "INSERT INTO testset VALUES (-1, 'v', 3.0, 0.5, 1, ?)",
                [np.float32([0.5, 4]).tobytes()],
            )
        else:
            db.execute(
                "CREATE TABLE testset (id, text, total_reward, Energy, features_valid, f_0, f_1)"
            )
            db.execute("INSERT INTO testset VALUES (-1, 'v', 3.0, 0.5, 1, 0.5, 4)")
    db.close()
    return path


@pytest.mark.parametrize("newer", [False, True])
def test_the_original_tools_database(tmp_path, newer):
    source = LogSource(original(tmp_path / "data.db", newer).parent)
    assert list(source.read({})) == [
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


@pytest.mark.parametrize("zipped", [False, True])
def test_a_log_cut_at_any_byte_gives_its_whole_records_and_then_the_rest(tmp_path, zipped):
    records = [walk(["é", "日本"], n, log_pf=[-0.5], loss=math.inf) for n in range(4)]
    lines = [json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records]
    whole = gzip.compress(b"".join(lines), 0) if zipped else b"".join(lines)
    for cut in range(len(whole) + 1):
        source = LogSource(saved(tmp_path, "log.jsonl" + ".gz" * zipped, whole[:cut]))
        before = list(source.read({}))
        assert len(before) == sum((line if zipped else line[:-1]) in whole[:cut] for line in lines)
        clean = cut in (0, len(whole)) or (not zipped and whole[:cut].endswith((b"}", b"\n")))
        assert bool(source.notes.messages) != clean
        rest = LogSource(saved(tmp_path, "log.jsonl" + ".gz" * zipped, whole)).read(
            source.positions()
        )
        assert before + list(rest) == records


def test_damage_in_the_middle_is_named(tmp_path):
    line = json.dumps(walk("sa")).encode() + b"\n"
    for damage in (line[:20] + b"\n", line[:20], b"\0" * 30, b"\xff\xfe\n"):
        with pytest.raises(InputError, match=r"log\.jsonl, line 2: not"):
            read(saved(tmp_path, "log.jsonl", line + damage + line))
    with pytest.raises(InputError, match="line 1: not one JSON object"):
        read(saved(tmp_path, "log.jsonl", line.replace(b"\n", b"\r") * 2))
    zipped = bytearray(gzip.compress(line * 50))
    zipped[-6] ^= 1
    with pytest.raises(InputError, match="damaged gzip"):
        read(saved(tmp_path, "log.jsonl.gz", bytes(zipped)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b'{"states": "' + b"x" * limits.RECORD_BYTES, "longer than 64 MB"),
        (
            lambda: b'{"a": [' + b"[]," * limits.RECORD_VALUES + b"1, 1]}\n",
            "more than 1,000,000 values",
        ),
        (lambda: b'{"a": ' + b"[" * 500_000 + b"\n", "nested too deeply"),
        (lambda: b'{"iteration": ' + b"9" * 10_000 + b"}\n", "too long"),
        (lambda: json.dumps(walk("a" * 100_001)).encode(), "100,001 entries"),
        (lambda: json.dumps(walk(["a" * 1_000_001])).encode(), "more than 1,000,000 characters"),
        (lambda: b"\n" * 200_000, "blank lines"),
        (lambda: (json.dumps(walk(["a" * 900_000])).encode() + b"\n") * 30, "expands more than"),
    ],
)
def test_limits(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(limits, "DECOMPRESSION_ALLOWANCE", 2**20)
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, "log.jsonl.gz", gzip.compress(content())))


def mutations(data, count):
    rng = random.Random(0)
    pieces = [
        b"null",
        b"true",
        b"[]",
        b"{}",
        b'"',
        b",",
        b"\n",
        b"-",
        b"1e999",
        b"NaN",
        b"\0",
        b"\xff",
        b'"\\ud800"',
        b'""',
        b"9" * 400,
    ]
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            at, piece = (
                rng.randrange(len(changed)),
                rng.choice([*pieces, bytes([rng.randrange(256)])]),
            )
            changed[at : at + rng.choice([0, 1, len(piece), len(piece)])] = piece
        yield bytes(changed)


def survives(path, validation=None):
    """Whether it was read. Anything but a plain complaint fails the test."""
    try:
        return bool(
            list(
                read_chunks(
                    LogSource(path, validation), {}, {"samples": 0, "validation": 0, "rollouts": 0}
                )
            )
        )
    except InputError as error:
        assert "\n" not in str(error) and str((path or validation).name) in str(error)
        return False


@pytest.mark.parametrize(
    "name", ["log.jsonl", "log.jsonl.gz", "steps.csv", "set.csv", "log.parquet", "data.db"]
)
def test_fuzzed_files_are_read_or_refused_plainly(tmp_path, name):
    lines = write_log(tmp_path / "seed.jsonl", RECORDS).read_bytes()
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "seed.parquet")
    with sqlite3.connect(original(tmp_path / "seed.db", newer=True)) as db:
        db.executescript("PRAGMA page_size = 512; VACUUM")
    db.close()
    seeds = {
        "log.jsonl": lines,
        "log.jsonl.gz": gzip.compress(lines, mtime=0),
        "steps.csv": STEPS.encode(),
        "set.csv": VALIDATION.encode(),
    }
    seed = seeds.get(name) or (tmp_path / f"seed.{name.split('.')[1]}").read_bytes()
    files = (saved(tmp_path, name, data) for data in mutations(seed, 400))
    outcomes = [survives(None, file) if name == "set.csv" else survives(file) for file in files]
    assert not all(outcomes)


def test_any_value_in_any_field_is_read_or_refused_plainly(tmp_path):
    values = [
        None,
        True,
        -1,
        1e300,
        10**400,
        math.nan,
        "",
        "x",
        "\ud800",
        [],
        [None],
        [[]],
        ["x"],
        [True, {}],
        {},
        {"a": []},
        {"\0": 1},
    ]
    fields = [
        *runs.awkward(0)[0],
        "kind",
        "state",
        "features",
        "log_reward",
        "total_log_pf",
        "format",
        "environment",
    ]
    bases = [
        RECORDS[0],
        walk("ss", kind="rollout", log_pf=[0], log_pb=[0]),
        {"kind": "validation", "state": "a", "reward": 1},
        {"kind": "header", "format": 1},
    ]
    outcomes = [
        survives(write_log(tmp_path / "log.jsonl", [base | {f: v}]))
        for base in bases
        for f in fields
        for v in values
    ]
    assert any(outcomes) and not all(outcomes)
