"""Files that are cut off, damaged, past a limit or fuzzed."""

import gzip
import json
import math
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gflowstate.analysis.columns import Columns
from gflowstate.errors import InputError
from gflowstate.ingest.columns import read_columns
from gflowstate.logger import limits
from tests.support import runs, walk, write_log
from tests.support.files import (
    RECORDS,
    STEPS,
    VALIDATION,
    execute,
    original,
    read,
    records_of,
    results,
    saved,
    source_of,
)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_log_cut_at_any_byte_gives_its_whole_records_and_then_the_rest(tmp_path, zipped):
    records = [walk(["é", "日本"], n, log_pf=[-0.5], loss=math.inf) for n in range(4)]
    lines = [json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records]
    whole = gzip.compress(b"".join(lines), 0) if zipped else b"".join(lines)
    for cut in range(len(whole) + 1):
        source = source_of(saved(tmp_path, "log.jsonl" + ".gz" * zipped, whole[:cut]))
        before = records_of(source)
        assert len(before) == sum((line if zipped else line[:-1]) in whole[:cut] for line in lines)
        clean = cut in (0, len(whole)) or (not zipped and whole[:cut].endswith((b"}", b"\n")))
        assert bool(source.notes.messages) != clean
        rest = source_of(saved(tmp_path, "log.jsonl" + ".gz" * zipped, whole))
        assert before + records_of(rest, source.positions) == records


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
        return bool(read_columns([("", read(path, validation))], Columns()))
    except InputError as error:
        assert "\n" not in str(error) and str((path or validation).name) in str(error)
        return False


def compact(database):
    return execute(database, "PRAGMA page_size = 512; VACUUM").read_bytes()


def parquet(folder):
    pq.write_table(pa.Table.from_pylist(RECORDS), folder / "seed.parquet")
    return (folder / "seed.parquet").read_bytes()


SEEDS = {
    "log.jsonl": lambda folder: write_log(folder / "seed.jsonl", RECORDS).read_bytes(),
    "log.jsonl.gz": lambda folder: gzip.compress(SEEDS["log.jsonl"](folder), mtime=0),
    "named.jsonl": lambda _: b'{"iter": 0, "states": [[0, 1], 2], "logpf": [-1], "r": 1}\n',
    "steps.csv": lambda _: STEPS.encode(),
    "steps.csv.gz": lambda _: gzip.compress(STEPS.encode(), mtime=0),
    "walks.csv": lambda _: pd.DataFrame(RECORDS).to_csv().encode(),
    "samples.csv": lambda _: b"smi,r,ci_beta,on_policy,features\nCC,1,2,True,[1. 2.]\nN,2,3,0,\n",
    "log.parquet": parquet,
    "data.db": lambda folder: compact(original(folder / "seed.db", newer=True)),
    "samples.db": lambda folder: compact(results(folder / "seed.db", [("C", 1, 2, 3)] * 15)),
    "set.csv": lambda _: VALIDATION.encode(),
    "set.smi": lambda _: b"smiles name\nCC(=O)O acid\n[Na+].[Cl-]\tsalt\n",
    "set.fasta": lambda _: b">one\nMKV\nLA\n>two\nGG*\n",
}


@pytest.mark.parametrize("name", SEEDS)
def test_fuzzed_files_are_read_or_refused_plainly(tmp_path, name):
    files = (saved(tmp_path, name, data) for data in mutations(SEEDS[name](tmp_path), 200))
    outcomes = [survives(None, f) if name.startswith("set") else survives(f) for f in files]
    assert any(outcomes) and not all(outcomes)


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
        "config",
        "condition",
        "on_policy",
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
