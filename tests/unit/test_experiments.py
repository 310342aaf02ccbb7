"""Which files under a folder make a run."""

import gzip
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from gflowstate import GFlowStateError, Logger, read_log
from gflowstate.ingest import experiments
from gflowstate.ingest.export import export_run
from gflowstate.ingest.folders import find_files, named
from gflowstate.ingest.readers import content
from gflowstate.ingest.survey import LogFile
from tests.support import walk, write_log
from tests.support.files import records_of, source_of
from tests.support.writers import DAY, writer

SCRIPT = """
import sys
from gflowstate import Logger
print(flush=True)
sys.stdin.read()
with Logger(sys.argv[1]) as log:
    log.add(0, ["s", "a"], reward=float(sys.argv[2]))
"""


def split(folder):
    files = {name: LogFile(path) for name, path in find_files(folder, []).items()}
    parts = experiments.split(files)
    return ["".join(file.path.name[0] for file in part.values()) for part in parts]


def process(pid, launched):
    return {"pid": pid, "launched": DAY + launched}


@pytest.mark.parametrize(
    ("writers", "expected"),
    [
        ({"a": (0, 10), "b": (10.001, 20), "c": (900, 910)}, "a b c"),
        ({"b": (0, 10), "a": (20, 30)}, "b a"),
        ({"a": (0, 10), "b": (9, 20), "c": (19, 30)}, "abc"),
        ({"a": (0, 10), "b": (1, 11), "c": (20, 30), "d": (21, 31)}, "ab cd"),
        ({"a": (0, None), "b": (60, 70)}, "a b"),
        ({"a": (0, 10), "b": (20, 30, [1, 2, 3])}, "ab"),
        ({"a": (0, 10), "b": (20, 30), "c": (40, 50, [2, 3])}, "a bc"),
        ({"a": (0, 10, [1]), "b": (1, 9, [0]), "c": (20, 30, [1]), "d": (21, 30, [0])}, "ab cd"),
        ({"a": (0, 10), "b": (20, 21, [])}, "a"),
        ({"a": (0, 10, {"job": "x"}), "b": (900, 910, {"job": "x"})}, "ab"),
        (
            {"a": (0, 1, {"rank": "0"}), "b": (2, 3, {"rank": "1"}), "c": (4, 5, {"rank": "1"})},
            "ab c",
        ),
        ({"a": (0, 1, {"rank": "0"}), "b": (900, 901, {"rank": "1"})}, "a b"),
        ({"rank0/a": (0, 1), "rank1/b": (2, 3), "rank0/c": (4, 5)}, "ab c"),
        ({"a": (0, 1, process(1, -3)), "b": (2, 3, process(2, -3))}, "ab"),
        ({"a": (0, 1, process(1, -3)), "b": (2, 3, process(1, -3))}, "a b"),
        ({"a": (0, 1, process(1, -1)), "b": (2, 3, process(2, 1.1))}, "a b"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_which_writers_are_one_experiment(tmp_path, writers, expected, zipped):
    for name, given in writers.items():
        header = given[-1] if isinstance(given[-1], dict) else {}
        file = writer(tmp_path / f"{name}.jsonl", *given[: -1 if header else None], **header)
        if zipped:
            file.with_suffix(".jsonl.gz").write_bytes(gzip.compress(file.read_bytes()))
            file.unlink()
    assert split(tmp_path) == expected.split()


def test_the_last_clock_is_found_behind_many_records(tmp_path):
    killed = writer(tmp_path / "a.jsonl", 0, 50)
    write_log(killed, [walk(["s", "clock"], 3)] * 5_000, "a")
    writer(tmp_path / "b.jsonl", 49, 49.5)
    writer(tmp_path / "c.jsonl", 60, 70)
    assert split(tmp_path) == ["ab", "c"]


def test_read_log_takes_the_latest_experiment_and_says_so(tmp_path, caplog):
    for reward in (0.9, 0.1):
        with Logger(tmp_path, config={"reward": reward}) as log:
            log.add(0, ["s", "a"], reward=reward)
    run = read_log(tmp_path)
    assert run.samples()["reward"].tolist() == [0.1] and run.config == {"reward": 0.1}
    assert "2 experiments" in caplog.text and "merge=True" in caplog.text
    assert read_log(tmp_path, merge=True).samples()["reward"].tolist() == [0.9, 0.1]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says when a process was launched.")
def test_processes_that_were_launched_together_and_a_script_run_again(tmp_path):
    def launch(reward):
        command = [sys.executable, "-c", SCRIPT, tmp_path, str(reward)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    for rank in [launch(1), launch(2)]:
        rank.communicate()
    assert read_log(tmp_path).samples()["reward"].tolist() == [1, 2]
    launch(3).communicate()
    assert read_log(tmp_path).samples()["reward"].tolist() == [3]


@pytest.mark.parametrize(("second", "said"), [(1, True), (2, False)])
def test_files_without_clocks_are_pooled_aloud(tmp_path, caplog, second, said):
    write_log(tmp_path / "a.jsonl", [walk("sa", 0), walk("sa", 1)])
    write_log(tmp_path / "b.jsonl", [walk("sb", second), walk("sb", 3)])
    assert read_log(tmp_path).info.samples == 4
    assert ("a.jsonl and b.jsonl cover the same iterations" in caplog.text) == said


def test_a_copy_counts_once_and_identical_lines_each(tmp_path, caplog):
    lines = [walk("sa")] * 3_000
    log = write_log(tmp_path / "log.jsonl", lines)
    shutil.copy(log, tmp_path / "backup.jsonl")
    write_log(log, lines, "a")
    (tmp_path / "later.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    write_log(tmp_path / "other.jsonl", [*lines, walk("sb")])
    assert read_log(tmp_path).info.samples == 9_001
    assert caplog.text.count("is a copy of") == 2


def test_partitions_with_equal_files_are_no_copies(tmp_path):
    table = pd.DataFrame([walk("sa", 1), walk("sa", 2)])
    table.to_parquet(tmp_path / "log.parquet", partition_cols=["iteration"])
    assert read_log(tmp_path / "log.parquet").samples()["iteration"].tolist() == [1, 2]


def test_subfolders(tmp_path, caplog):
    run = tmp_path / "sweep" / "0"
    writer(run / "rank_0" / "a.jsonl", 0, 10)
    writer(run / "node1" / "RANK1" / "b.jsonl", 0, 10)
    for folder in (run, run / "wandb", run / "checkpoints", run / "rank_0"):
        folder.mkdir(exist_ok=True)
        write_log(folder / "metrics.jsonl", [{"iteration": 1, "loss": 2}])
        (folder / "state.db").write_text("not ours")
    (run.parent / "latest").symlink_to(run)
    assert read_log(run).info.samples == read_log(run.parent).info.samples == 6
    writer(run.parent / "1" / "c.jsonl", 0, 10)
    with pytest.raises(GFlowStateError, match="2 separate logs, in 0, 1"):
        read_log(run.parent)
    assert read_log(run.parent, merge=True).info.samples == 9
    writer(run / "evaluation" / "d.jsonl", 0, 10)
    assert read_log(run).info.samples == 6 and "not read: evaluation" in caplog.text


def test_paths_of_one_name_take_their_folders_names(tmp_path):
    paths = [tmp_path / name for name in ("a/log", "b/log", "c", "c/../c")]
    assert [name for _, name in named(paths, None)] == ["a-log", "b-log", "c"]
    with pytest.raises(GFlowStateError, match="--run names one run"):
        named(paths, "all")


def test_a_follower_compares_a_growing_file_only_now_and_then(tmp_path, monkeypatch):
    log, visits, positions = write_log(tmp_path / "log.jsonl", [walk("sa")] * 3), {}, {}
    compared, checksum = [], content.checksum
    monkeypatch.setattr(content, "checksum", lambda *x: compared.append(x) or checksum(*x))

    def poll():
        source = source_of(log, visits=visits)
        count = len(records_of(source, positions))
        positions.update(source.positions)
        return count

    assert poll() == 3
    write_log(log, [walk("sa"), walk("sb"), walk("sa"), walk("sc")])
    assert (poll(), poll(), compared) == (1, 0, [])
    monkeypatch.setattr("gflowstate.ingest.source.RECHECK_SECONDS", 0)
    with pytest.raises(GFlowStateError, match="has changed since"):
        poll()


def test_an_export_keeps_writers_apart(tmp_path):
    for rank in range(3):
        writer(tmp_path / "log" / f"rank{rank}" / "a.jsonl", 0, 10, range(rank + 1))
    snapshot = read_log(tmp_path / "log").snapshot()
    export_run(snapshot.info, snapshot.columns, tmp_path / "out.jsonl")
    for columns in (snapshot.columns, read_log(tmp_path / "out.jsonl").snapshot().columns):
        assert columns.samples["writer_number"].tolist() == [0, 1, 1, 2, 2, 2]
