"""The logger: what it writes, what it refuses, and how it survives."""

import json
import logging
import pickle
import random
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pytest

from gflowstate import Environment, Logger, read_log
from gflowstate.adapters import shared
from gflowstate.logger import log_file
from tests.support import eventually, walk
from tests.support.files import read

EXPECTED = [
    walk(
        ["[0, 0]", "[1, 0]", "[1, 1]"],
        7,
        log_pf=[-1, -2, -3],
        log_pb=[-4, -5],
        reward=0.5,
        metrics={"log_z": 2, "m": 8},
    ),
    walk(["[0, 0]"], 7, log_pf=[-6], log_pb=[], reward=0.25, metrics={"log_z": 2, "m": 9}),
]
PADDED = {
    "states": np.array(
        [[[0, 0], [1, 0], [1, 1], [-1, -1]], [[0, 0], [-1, -1], [-1, -1], [-1, -1]]]
    ),
    "log_pf": np.array([[-1, -2, -3], [-6, 0, 0]], np.float32),
    "log_pb": np.array([[-4, -5, 0], [0, 0, 0]], np.float32),
}
REST = {"reward": np.array([0.5, 0.25]), "metrics": {"log_z": np.float32(2), "m": np.array([8, 9])}}


class Tensor:
    """Like those of torch and JAX, it is no NumPy array."""

    def __init__(self, values):
        self.shape, self.tolist = np.shape(values), np.asarray(values).tolist


def logged(folder):
    return [record for record in read(folder) if record.get("kind") not in ("header", "clock")]


@pytest.mark.parametrize("wrap", [np.asarray, Tensor, lambda array: array.tolist()])
@pytest.mark.parametrize("time_major", [False, True])
def test_padded_batches(tmp_path, wrap, time_major):
    arrays = {
        name: wrap(value.swapaxes(0, 1) if time_major else value) for name, value in PADDED.items()
    }
    with Logger(tmp_path, environment="grid") as log:
        log.add_batch(
            np.int64(7), **arrays, lengths=wrap(np.array([3, 1])), time_major=time_major, **REST
        )
    assert logged(tmp_path) == EXPECTED


def test_lists_single_trajectories_and_empty_batches(tmp_path):
    with Logger(tmp_path, environment="grid") as log:
        log.add_batch(7, **{name: [record[name] for record in EXPECTED] for name in PADDED}, **REST)
        log.add_batch(8, [], reward=[])
        log.add_batch(
            8,
            np.zeros((4, 0, 2)),
            lengths=[],
            time_major=True,
            log_pf=np.zeros((3, 0)),
            reward=np.zeros(0),
        )
        log.add(
            **EXPECTED[0]
            | {"states": [(0, 0), np.array([1.0, 0.0]), [1, 1]], "reward": Tensor(0.5)}
        )
        log.add_batch(
            9, [["", "A", "AC"]], lengths=[3], stop=False, log_pf=[[-1, -2]], log_reward=-800
        )
    assert logged(tmp_path) == [
        *EXPECTED,
        EXPECTED[0],
        walk(["", "A", "AC"], 9, log_pf=[-1, -2], log_reward=-800),
    ]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"lengths": None}, "lengths"),
        ({"lengths": [3]}, "lengths"),
        ({"lengths": [3, 0]}, "lengths"),
        ({"lengths": [5, 1]}, "states"),
        ({"log_pf": PADDED["log_pf"][:, :2]}, "log_pf"),
        ({"log_pb": np.zeros(2)}, "log_pb"),
        ({"reward": [1, 2, 3]}, "reward"),
        ({"reward": None}, "reward"),
        ({"loss": np.zeros(5)}, "loss"),
        ({"metrics": {"m": ["a", "b"]}}, "metrics.m"),
    ],
)
def test_a_wrong_call_names_its_field_and_logs_nothing(tmp_path, change, field):
    with (
        Logger(tmp_path, environment="grid") as log,
        pytest.raises(ValueError, match=f"field '{field}'"),
    ):
        log.add_batch(7, **PADDED | REST | {"lengths": [3, 1]} | change)
    assert logged(tmp_path) == []


def test_states_go_through_the_environment(tmp_path):
    class Words(Environment):
        def to_text(self, state):
            return "-".join(state)

    with Logger(tmp_path, environment=Words) as log:
        log.add(0, [[], ["a", "b"]], reward=1)
        log.add_validation([["c", "d"]], [2], features=np.ones((1, 2)))
    assert logged(tmp_path) == [
        walk(["", "a-b"]),
        {
            "kind": "validation",
            "state": "c-d",
            "reward": 2,
            "features": [1, 1],
        },
    ]


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def test_logging_loads_the_standard_library_alone(tmp_path):
    code = """import sys; before = set(sys.modules)
from gflowstate import Logger
with Logger(sys.argv[1], environment="molecule") as log: log.add(0, ["", "C"], reward=1)
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    assert python(code, tmp_path).communicate()[0].split() == ["gflowstate"]


def test_ranks_and_forked_workers_share_a_folder(tmp_path):
    code = """import multiprocessing, sys
from gflowstate import Logger
log = Logger(sys.argv[1])
log.add(0, ["s", "parent"], reward=1)
worker = multiprocessing.get_context("fork").Process(target=log.add, args=(0, ["s", "worker"]), kwargs={"reward": 1})
worker.start(); worker.join()"""
    for rank in [python(code, tmp_path) for _ in range(3)]:
        rank.communicate()
    assert (
        sorted(record["states"][1] for record in logged(tmp_path))
        == ["parent"] * 3 + ["worker"] * 3
    )


@pytest.mark.parametrize("delay", [1.3, 1.45, 1.6])
def test_a_killed_writer_loses_at_most_its_last_second(tmp_path, delay):
    code = """import itertools, sys, time
from gflowstate import Logger
log = Logger(sys.argv[1])
print(flush=True)
for i in itertools.count():
    log.add(i, ["s", "a"], reward=1, metrics={"time": time.time()})
    time.sleep(0.001)"""
    writer = python(code, tmp_path)
    writer.stdout.readline()
    time.sleep(delay)
    killed = time.time()
    writer.kill()
    writer.communicate()
    records = logged(tmp_path)
    assert [record["iteration"] for record in records] == list(range(len(records)))
    assert records[-1]["metrics"]["time"] > killed - 1


@pytest.mark.parametrize("backlog", [10**6, 2_000])
def test_a_full_disk_does_not_stop_training(tmp_path, backlog):
    """A file size limit fails writes in mid-record, as a full disk does."""
    code = """import resource, sys
from gflowstate import Logger
from gflowstate.logger import log_file
log_file.BACKLOG_BYTES = int(sys.argv[2])
unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
with Logger(sys.argv[1]) as log:
    resource.setrlimit(resource.RLIMIT_FSIZE, (777, unlimited[1]))
    for i in range(200):
        if i == 150:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
            log.flush()
        log.add(i, ["s", "a"], reward=1)
        log.flush()
print(log.lost)"""
    lost, warnings = python(code, tmp_path, backlog, stderr=subprocess.PIPE).communicate()
    iterations = [record["iteration"] for record in logged(tmp_path)]
    assert warnings.count("cannot write") == 1
    assert iterations == sorted(set(iterations)) and iterations[-50:] == list(range(150, 200))
    assert len(iterations) + int(lost) == 200
    assert (int(lost) > 0) == (backlog == 2_000) == (f"{int(lost)} records were lost" in warnings)


def test_a_vanished_folder_is_reported_and_logging_resumes(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(log_file, "RETRY_SECONDS", 0.05)
    folder = tmp_path / "disk" / "log"
    with caplog.at_level(logging.WARNING), Logger(folder) as log:
        log.add(0, ["s"], reward=1)
        log.flush()
        shutil.rmtree(folder.parent)
        folder.parent.touch()  # so that the folder cannot simply be made again
        log.add(1, ["s"], reward=1)
        eventually(lambda: "cannot write" in caplog.text)
        folder.parent.unlink()
        eventually(lambda: folder.exists() and logged(folder))
    assert [record["iteration"] for record in logged(folder)] == [1]
    assert log.lost == 1 and "1 records were lost" in caplog.text
    assert json.loads(next(folder.iterdir()).read_text().split("\n")[0])["format"] == 2


def writers(folder):
    return [
        list(map(json.loads, path.read_text().splitlines())) for path in sorted(folder.iterdir())
    ]


def test_a_file_says_when_its_writer_was_at_work(tmp_path, monkeypatch):
    monkeypatch.setattr(log_file, "CLOCK_SECONDS", 60)
    before = time.time()
    with Logger(tmp_path) as log:
        for iteration in range(3):
            log.add(iteration, ["s"], reward=1)
    (records,) = writers(tmp_path)
    assert [r.get("kind") for r in records] == [
        "header",
        "clock",
        None,
        "clock",
        None,
        None,
        "clock",
    ]
    times = [before - 0.001, *(r["time"] for r in records if "time" in r), time.time() + 0.001]
    assert times == sorted(times)


def test_copies_share_a_job_and_other_loggers_do_not(tmp_path):
    with Logger(tmp_path) as log, pickle.loads(pickle.dumps(log)) as copy, Logger(tmp_path):
        copy.add(0, ["s"], reward=1)
    first, other, copied = writers(tmp_path)
    assert first[:2] == copied[:2] and first[0]["job"] != other[0]["job"]


WORKERS = """import multiprocessing, os, sys

def own(folder):
    from gflowstate import Logger
    fill(Logger(folder))

def fill(log):
    for i in range(100):
        log.add(i, [["a", "b"]], reward=1)

class Dashes:
    def to_text(self, state):
        return "-".join(state)

if __name__ == "__main__":
    folder, case = sys.argv[1:]
    if case == "pool":
        with multiprocessing.get_context("fork").Pool(2) as pool:  # which ends them by a signal
            pool.map(own, [folder] * 2)
        sys.exit()
    if case != "fork, then import":
        from gflowstate import Logger
    if case.startswith("fork"):
        for _ in range(2):
            if os.fork() == 0:
                own(folder)
                os._exit(0)
            os.wait()
        sys.exit()
    log = Logger(folder, Dashes() if case == "instance" else f"{__file__}:Dashes")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(fill, [log] * 2)
"""


@pytest.mark.parametrize("case", ["pool", "fork", "fork, then import", "instance", "file"])
def test_workers_that_never_close_their_logger_lose_nothing(tmp_path, case):
    (tmp_path / "job.py").write_text(WORKERS)
    subprocess.run([sys.executable, tmp_path / "job.py", tmp_path / "log", case], check=True)
    state = "a-b" if case in ("instance", "file") else "['a', 'b']"
    assert [record["states"] for record in logged(tmp_path / "log")] == [[state]] * 200


def test_actions_keep_their_identity(tmp_path):
    actions = [(np.int64(1), 2), np.array([1, 2]), np.int64(3), Tensor([0.123456789])]
    with Logger(tmp_path) as log:
        log.add(0, list("abcd"), actions=actions, reward=1)
    assert logged(tmp_path)[0]["actions"] == ["(1, 2)", "[1, 2]", "3", "[0.123456789]"]


@dataclass(frozen=True)
class Layer:
    width: int = 8


@dataclass(frozen=True)
class Settings:
    seed: int = 1
    net: Layer = Layer()
    layers: tuple = (Layer(4),)


@pytest.mark.parametrize(
    "config",
    [
        {"seed": np.int64(1), "net": {"width": 8}, "layers": [{"width": 4}]},
        Settings(),
        Namespace(seed=1, net=Namespace(width=8), layers=[Layer(4)]),
    ],
)
def test_a_config_is_taken_as_scripts_keep_it(tmp_path, config):
    with Logger(tmp_path, config=config) as log:
        log.add(0, ["a"], reward=1)
        log.add_config({"seed": 2, "lr": 0.1})
    expected = {"seed": 1, "net.width": 8, "layers": [{"width": 4}], "lr": 0.1}
    assert read_log(tmp_path).config == expected


def test_equal_settings_are_written_alike_in_every_process(tmp_path):
    with Logger(tmp_path, config={"model": Environment(), "tags": {"b", "a"}}) as log:
        log.add(0, ["a"], reward=1)
    config = read_log(tmp_path).config
    assert config == {
        "model": "<gflowstate.environments.base.Environment object>",
        "tags": ["a", "b"],
    }
    with pytest.raises(ValueError, match="a dict, a dataclass"):
        Logger(tmp_path, config="config.yaml")


@pytest.mark.parametrize("every", [0, -1, 2.5, None])
def test_a_wrong_period_is_refused(every):
    with pytest.raises(ValueError, match="every"):
        shared.due(3, every)


def test_an_adapters_folder_gets_a_new_writer_when_training_starts_over(tmp_path):
    loggers = [shared.logger_at(tmp_path, iteration, "grid") for iteration in (0, 10, 10, 0)]
    assert [logger is loggers[0] for logger in loggers] == [True, True, True, False]
    loggers[-1].close()


def test_random_numbers_drawn_by_an_adapter_are_drawn_again():
    generator = np.random.default_rng(0)

    def draw():
        return random.random(), np.random.random(), generator.random()

    with shared.undisturbed(generator):
        inside = draw()
    assert draw() == inside != draw()
