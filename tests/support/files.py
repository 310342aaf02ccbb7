"""One small log in several formats."""

import sqlite3
from contextlib import closing

import numpy as np

from gflowstate.ingest import validation_files
from gflowstate.ingest.folders import find_files
from gflowstate.ingest.readers.base import Notes
from gflowstate.ingest.readers.formats import open_validation
from gflowstate.ingest.source import LogSource
from tests.support import walk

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


def source_of(path, visits=None):
    return LogSource(find_files(path, []), {}, {} if visits is None else visits)


def read(path=None, validation=None):
    if validation:
        return list(validation_files.records_of(open_validation(validation, Notes(), {})))
    return records_of(source_of(path))


def records_of(source, positions=()):
    return [record for _, records in source.read(dict(positions)) for record in records]


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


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


def execute(path, script):
    with closing(sqlite3.connect(path, timeout=0)) as db:
        db.executescript(script)
    return path


def add_moves(path, trajectories, reward=1.0):
    """Add to a data.db. Each trajectory is a list of (text, step, log_pb)."""
    with closing(sqlite3.connect(path, timeout=0)) as db, db:
        db.execute(
            "CREATE TABLE IF NOT EXISTS trajectories (final_id, text, step, final_object, iteration,"
            " total_reward, loss, logprobs_forward, logprobs_backward, features_valid)"
        )
        [(first,)] = db.execute("SELECT coalesce(max(final_id) + 1, 0) FROM trajectories")
        db.executemany(
            "INSERT INTO trajectories VALUES (?, ?, ?, ?, 0, ?, 0, -1, ?, 1)",
            [
                (number, text, step, step == rows[-1][1], reward, backward)
                for number, rows in enumerate(trajectories, first)
                for text, step, backward in rows
            ],
        )
    return path


def results(path, rows):
    """A worker's file, as Recursion's gflownet writes it."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS results (smi text, r real, fr_0 real, ci_beta real)")
        db.executemany("INSERT INTO results VALUES (?, ?, ?, ?)", rows)
    return path
