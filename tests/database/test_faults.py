"""Killed importers, a killed database, and writers that meet."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gflowstate import GFlowStateError, open_run
from gflowstate.database.catalogue import find_run
from gflowstate.database.connection import Database
from gflowstate.ingest import chunks
from gflowstate.ingest.importer import import_run
from tests.support import COMMAND, cli, cypher, eventually, runs, stored_graph, write_log

RECORDS = runs.exact_grid(range(12), side=7, batch=8)
OLD = runs.exact_grid(range(2), side=4, seed=1)
# Forks an importer for each request, which kills itself inside or just after its nth transaction.
KILLER = """
import json, os, signal, sys
from gflowstate.database.connection import Database
from gflowstate.ingest import chunks
from gflowstate.ingest.importer import import_run

chunks.CHUNK_WEIGHT = 100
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
def test_an_importer_killed_at_every_transaction(
    database, load, name, tmp_path, mode, record_property
):
    bystander = load(RECORDS).info.name
    expected, old = stored_graph(database, bystander), stored_graph(database, load(OLD).info.name)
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
            if mode == "replace" and info.samples == len(OLD):
                assert stored_graph(database, run) == old
            elif info:
                assert info.status == "partial" or info.samples in (20, len(RECORDS))
                assert open_run(run).trajectories()["states"].tolist() == [
                    r["states"] for r in RECORDS[: info.samples]
                ]
            else:
                assert mode == "first" and stored_graph(database, run)[-1] == []
            import_run(log, run, replace=mode == "replace")
            assert stored_graph(database, run) == expected
    assert moment >= 4 and stored_graph(database, bystander) == expected
    assert cypher(database, "MATCH (s:State) WHERE s.run CONTAINS ' (new, ' RETURN s") == []
    record_property("kills", moment)


def test_a_retried_transaction_counts_nothing_twice(database, load, name, tmp_path, monkeypatch):
    expected = stored_graph(database, load(RECORDS).info.name)
    transact = Database.transact
    monkeypatch.setattr(chunks, "CHUNK_WEIGHT", 100)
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
                    lambda due=due: (info := find_run(database, name)) and info.samples == due
                )
        finally:
            follower.terminate()
    assert stored_graph(database, name) == stored_graph(database, load(RECORDS).info.name)
