"""The original GFlowState's data.db, while it is written and as its users fill it."""

import json
import math
import random
import shutil
from hashlib import blake2b

import pytest

from gflowstate.errors import InputError
from gflowstate.ingest.readers import formats, sqlite
from gflowstate.ingest.readers.base import CompletedError, Notes
from gflowstate.log import read_log
from tests.support.files import add_moves, execute, original, read

PLAIN = [("a", 1, 0.0), ("b", 2, -0.5)]
TESTSET = """CREATE TABLE testset (id, text, total_reward, features_valid, f_0);
INSERT INTO testset VALUES (-1, 'b', 2.0, 1, 7)"""


def resumed(file, position=None):
    reader = formats.open_log(file, position, Notes(), {})
    return list(reader), json.loads(json.dumps(reader.position()))


def test_a_training_job_can_write_while_its_file_is_copied_and_read(tmp_path):
    file = add_moves(tmp_path / "data.db", [PLAIN] * 2 * sqlite.ROWS_PER_LOCK)
    reader, copies = formats.open_log(file, None, Notes(), {}), []
    with sqlite.opened(reader) as connection:
        header = sqlite.headers(connection)["trajectories"]
        # This writer does not wait at all.
        connection.set_trace_callback(
            lambda query: query.startswith("INSERT") and copies.append(add_moves(file, [PLAIN]))
        )
        sqlite.copy(connection, "trajectories", header)
        [(rows,)] = connection.execute("SELECT count(*) FROM main.trajectories")
    assert len(copies) == 4 and rows == 4 * sqlite.ROWS_PER_LOCK
    records = iter(reader)
    next(records)
    add_moves(file, [PLAIN])
    assert 1 + len(list(records)) == 2 * sqlite.ROWS_PER_LOCK + 4
    assert len(resumed(file, reader.position())[0]) == 1


def test_a_migrated_folder_is_read_once(tmp_path):
    shutil.copy(original(tmp_path / "data.db", newer=True), tmp_path / "data_pre_blob.db")
    add_moves(execute(tmp_path / "data_pre_blob.db", "DROP TABLE trajectories"), [PLAIN])
    assert read_log(tmp_path).info.samples == 2


def test_a_testset_may_come_later_and_gain_a_column(tmp_path):
    file = add_moves(tmp_path / "data.db", [PLAIN])
    _, position = resumed(file)
    entry = {"kind": "validation", "state": "b", "reward": 2, "metrics": {}, "features": [7]}
    records, position = resumed(execute(file, TESTSET), position)
    assert records == [entry] and resumed(file, position)[0] == []
    execute(file, "ALTER TABLE testset ADD COLUMN qed REAL; UPDATE testset SET qed = 0.5")
    records, _ = resumed(add_moves(file, [[("c", 1, 0.0)]]), position)
    assert records[0] == entry | {"metrics": {"qed": 0.5}}
    assert [record["states"][-1] for record in records[1:]] == ["c"]


def test_another_experiments_file_gives_no_record(tmp_path):
    _, position = resumed(add_moves(tmp_path / "old.db", [PLAIN]))
    other = execute(add_moves(tmp_path / "data.db", [PLAIN], reward=5), TESTSET)
    with pytest.raises(InputError, match="has changed"):
        next(iter(formats.open_log(other, position, Notes(), {})))


def test_a_source_that_is_revealed_later_has_the_file_read_anew(tmp_path):
    stops, at_once = [("a", 1, 0.0), ("b", 3, -0.5)], [("s", 1, 0.0)]
    _, position = resumed(file := add_moves(tmp_path / "data.db", [stops]))
    with pytest.raises(CompletedError):
        resumed(add_moves(file, [at_once]), position)
    assert [record["states"][0] for record in read(file)] == ["s", "s"]
    with pytest.raises(InputError, match="has changed"):
        resumed(add_moves(tmp_path / "other.db", [stops, at_once], reward=5), position)


def test_a_position_that_counts_the_testset_is_resumed(tmp_path):
    file = execute(add_moves(tmp_path / "data.db", [PLAIN]), TESTSET)
    digest = blake2b("".join(map(json.dumps, read(file))).encode(), digest_size=8).hexdigest()
    position = {"records": 2, "digest": digest}
    for _ in range(2):
        records, position = resumed(add_moves(file, [PLAIN]), position)
        assert [record["states"][1:] for record in records] == [["a", "b"]]


def test_one_repeated_final_text_does_not_rename_the_source(tmp_path):
    repeated, one_move = [("a", 1, 0.0), ("c", 3, -0.5)], [("a", 1, 0.0)]
    records = read(add_moves(tmp_path / "data.db", [PLAIN, repeated, one_move]))
    assert [record["states"] for record in records] == [
        ["(source)", "a", "b"],
        ["(source)", "a", "c"],
        ["(source)", "a"],
    ]


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_backward_values_are_on_their_own_edges(tmp_path, early, closed, seed):
    """On a grid. If `closed`, the last move has one way back, so last rows hold 0 either way."""
    rng, trajectories, truth = random.Random(seed), [], []
    for _ in range(30):
        cell, texts, backward = [0, 0], [], []
        for _ in range(rng.randint(1, 5)):
            cell[rng.randrange(2)] += 1
            texts.append(str(cell))
            backward.append(math.log(0.5) if all(cell) else 0.0)
        if closed:
            texts, backward = [*texts, f"{cell} done"], [*backward, 0.0]
        stored = [*backward[1:], 0.0] if early else backward
        trajectories.append(list(zip(texts, range(1, len(texts) + 1), stored, strict=True)))
        truth.append(backward)
    assert [r["log_pb"] for r in read(add_moves(tmp_path / "data.db", trajectories))] == truth


def test_a_negative_reward_points_to_the_option_that_reads_it(tmp_path):
    file = execute(add_moves(tmp_path / "data.db", [PLAIN], reward=-4.0), TESTSET)
    with pytest.raises(InputError, match=r"final_id 0: .*--column log_reward=total_reward"):
        read_log(file)
    run = read_log(file, columns={"log_reward": "total_reward"})
    assert run.samples()["log_reward"].tolist() == [-4]
    assert run.validation()["log_reward"].tolist() == [2]
