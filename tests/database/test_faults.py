"""Killed importers, a killed database, and writers that meet."""

import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gflowstate import GFlowStateError, open_run
from gflowstate.database.catalogue import delete_run, find_run
from gflowstate.database.connection import Database
from gflowstate.ingest import writer
from gflowstate.ingest.choices import Request
from gflowstate.ingest.importer import import_run, import_runs
from gflowstate.ingest.plans import Memory
from tests.support import COMMAND, cli, cypher, eventually, naive, runs, stored_graph, write_log

RECORDS = runs.exact_grid(range(12), side=7, batch=8)
OLD = runs.exact_grid(range(2), side=4, seed=1)
# Forks an importer for each request, which kills itself inside or just after its nth transaction.
KILLER = """
import json, os, signal, sys
from gflowstate.database.connection import Database
from gflowstate.ingest import writer
from gflowstate.ingest.importer import import_run

writer.TRANSACTION_WEIGHT = 100
transact = Database.transact
for line in sys.stdin:
    path, name, replace, moment = json.loads(line)
    if os.fork() == 0:
        def tick(result):
            global moment
            if (moment := moment - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return result
        Database.transact = lambda self, work: tick(transact(self, lambda tx: tick(work(tx))))
        import_run(path, name, replace=replace)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.parametrize("mode", ["first", "append", "replace"])
@pytest.mark.soak
def test_an_importer_killed_at_every_transaction(
    database, load, name, tmp_path, mode, record_property
):
    bystander = load(RECORDS).info.name
    expected = stored_graph(database, bystander)
    before = {
        kind: stored_graph(database, load(records).info.name)
        for kind, records in (("replace", OLD), ("append", RECORDS[:20]))
    }
    with subprocess.Popen(
        [sys.executable, "-c", KILLER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as killer:
        for moment in range(200):
            run, log = f"{name}-{moment}", tmp_path / f"{moment}.jsonl"
            if mode != "first":
                import_run(
                    write_log(log, RECORDS[:20])
                    if mode == "append"
                    else write_log(tmp_path / "old.jsonl", OLD),
                    run,
                )
            request = [str(write_log(log, RECORDS)), run, mode == "replace", moment]
            print(json.dumps(request), file=killer.stdin, flush=True)
            if (status := int(killer.stdout.readline())) == 0:
                break
            assert status == -9
            info = find_run(database, run)
            if info is None:
                assert mode == "first" and stored_graph(database, run) == [[]] * 4
            else:
                whole = info.samples == len(RECORDS)
                logged = RECORDS if whole else OLD if mode == "replace" else RECORDS[:20]
                opened = open_run(run)
                assert opened.trajectories()["states"].tolist() == [r["states"] for r in logged]
                assert opened.transitions("frequency")["count"].sum() == info.steps
                if info.complete:
                    assert stored_graph(database, run) == (expected if whole else before[mode])
            import_run(log, run, replace=mode == "replace")
            assert stored_graph(database, run) == expected
    assert moment >= 4 and stored_graph(database, bystander) == expected
    left = (
        "MATCH (r:GFlowRun) WHERE r.name STARTS WITH $run + '-' AND r.status <> 'complete' RETURN r"
    )
    assert cypher(database, left, run=name) == []
    record_property("kills", moment)


def test_a_retried_transaction_counts_nothing_twice(database, load, name, tmp_path, monkeypatch):
    expected = stored_graph(database, load(RECORDS).info.name)
    transact = Database.transact
    monkeypatch.setattr(writer, "TRANSACTION_WEIGHT", 100)
    monkeypatch.setattr(
        Database, "transact", lambda self, work: [transact(self, work) for _ in range(2)][1]
    )
    for part in (RECORDS[:50], RECORDS[50:]):
        import_run(write_log(tmp_path / "log.jsonl", part, "a"), name)
    assert stored_graph(database, name) == expected


def test_imports_at_once_into_one_run_and_into_two(database, load, name, tmp_path):
    records = runs.exact_grid(range(150), side=12)
    expected, log = stored_graph(database, load(records).info.name), tmp_path / "log.jsonl"
    for part in (records[:1_500], records[1_500:]):
        write_log(log, part, "a")
        with ThreadPoolExecutor(3) as pool:
            done = list(
                pool.map(
                    lambda run: cli("import", log, "--run", run), [name, name, f"{name}-other"]
                )
            )
        assert sum("Imported 0 new" in result.stdout for result in done) == 1
    assert stored_graph(database, name) == stored_graph(database, f"{name}-other") == expected


def test_a_followed_log_equals_the_log_imported_at_once(database, load, name, tmp_path):
    whole = "".join(json.dumps(record) + "\n" for record in RECORDS)
    folder = tmp_path / "not there yet"
    with subprocess.Popen(
        [*COMMAND, "import", folder, "--follow", "--run", name],
        stdout=subprocess.DEVNULL,
        env=os.environ,
    ) as follower:
        try:
            with pytest.raises(GFlowStateError):
                open_run(name)
            folder.mkdir()
            for start, end in [(0, 3_000), (3_000, 20_001), (20_001, len(whole))]:
                with (folder / "log.jsonl").open("a") as file:
                    file.write(whole[start:end])
                due = whole[:end].count("}")
                eventually(
                    lambda due=due: (info := find_run(database, name)) and info.graphed == due
                )
        finally:
            follower.terminate()
    assert stored_graph(database, name) == stored_graph(database, load(RECORDS).info.name)


@pytest.mark.soak
def test_readers_see_whole_versions_during_hundreds_of_appends(database, name, tmp_path):
    """Appends reach back to earlier iterations, so a half-made version would give other figures."""
    rng = random.Random(0)
    records = runs.exact_grid(range(201), side=5, batch=2)
    for record in records:
        record["iteration"] = rng.randrange(10)
    log = write_log(tmp_path / "log.jsonl", records[:2])
    import_runs(log, name, Request(), memory=(memory := Memory()))
    shared, done = open_run(name), threading.Event()

    def read(run):
        versions = set()
        while not done.wait(0.05):
            pinned = run.pinned()
            logged = records[: pinned.info.samples]
            table = pinned.transitions("variance", stops=True)
            expected = naive.values(logged, "variance", stops=True)
            assert {
                (row.source, row.target, None): (row.count, pytest.approx(row.value))
                for row in table.itertuples()
            } == expected
            assert pinned.children("[0, 0]", stops=True)["count"].sum() == len(logged)
            assert pinned.trajectories()["states"].tolist() == [r["states"] for r in logged]
            assert run.bins()["samples"].sum() >= len(logged)
            versions.add(len(logged))
        return versions

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read, run) for run in (shared, shared, open_run(name))]
        try:
            for start in range(2, len(records), 2):
                write_log(log, records[start : start + 2], "a")
                import_runs(log, name, Request(), memory=memory)
        finally:
            done.set()
        assert all(len(reader.result()) > 20 for reader in readers)
    blocks = "MATCH (r:Run {name: $run}), (b:GFlowBlock {graph: r.graph}) RETURN count(b) AS n"
    assert cypher(database, blocks, run=name)[0]["n"] < 40


def test_the_console_says_when_its_run_is_incomplete(database, name, tmp_path, monkeypatch):
    def cut_short(*arguments):
        raise KeyboardInterrupt

    log = write_log(tmp_path / "log.jsonl", RECORDS)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writer, "write_graph", cut_short)
        import_run(log, name)
    assert "incomplete" in cli("cypher", "RETURN 1", "--run", name).stderr
    import_run(log, name)
    assert cli("cypher", "RETURN 1", "--run", name).stderr == ""


@pytest.mark.parametrize("stage", ["ingest/create", "ingest/samples"])
def test_a_writer_stops_once_another_command_has_changed_its_run(
    database, name, tmp_path, monkeypatch, stage
):
    write = Database.write

    def overtaken(self, statement, /, **parameters):
        if statement == stage:
            cypher(database, "MATCH (r:Run {name: $run}) SET r.version = 99", run=name)
        return write(self, statement, **parameters)

    monkeypatch.setattr(Database, "write", overtaken)
    with pytest.raises(GFlowStateError, match="changed by another command"):
        import_run(write_log(tmp_path / "log.jsonl", RECORDS), name)
    assert cypher(database, "MATCH (s:Sample {run: $run}) RETURN s", run=name) == []
    assert not find_run(database, name).complete
    monkeypatch.undo()
    delete_run(database, name)
