"""Logs and graphs of every released format. The fixtures never change."""

from contextlib import suppress
from itertools import count

import pytest
from pandas.testing import assert_frame_equal

from gflowstate import GFlowStateError, open_run
from gflowstate.database import catalogue
from gflowstate.database.connection import Database
from gflowstate.database.schema import GRAPH_FORMAT
from gflowstate.ingest.importer import import_run
from tests.support import cypher, stored_graph, walk, write_log
from tests.support.frozen import LOG, thaw

TABLES = ("samples", "steps", "validation", "rollouts", "trajectories", "ranking", "bins", "health")


@pytest.fixture(scope="module")
def fresh(load):
    return load(LOG)


def check_same(database, old, fresh):
    assert stored_graph(database, old.info.name) == stored_graph(database, fresh.info.name)
    for table in TABLES:
        assert_frame_equal(getattr(old, table)(), getattr(fresh, table)())
    for metric in ("probability", "variance", "change", "frequency"):
        for span in (None, (3, 66)):
            assert_frame_equal(
                *(run.transitions(metric, iterations=span, stops=True) for run in (old, fresh))
            )


def test_the_frozen_log_opens_whole(fresh):
    info = fresh.info
    assert (info.samples, info.validation, info.rollouts, info.environment) == (72, 4, 1, "grid")
    children = fresh.children("[0, 0]")[["state", "count"]]
    assert children.values.tolist() == [["[0, 1]", 70], ["[1, 0]", 2]]


def test_the_frozen_log_of_format_2_opens_whole(load):
    run = load(LOG.with_name("log-2.jsonl"))
    assert (run.config, run.info.validation) == ({"seed": 1, "optimizer.lr": 0.01}, 2)
    samples = run.samples()[["state", "log_pf", "on_policy", "condition.beta"]]
    assert samples.values.tolist() == [["[0, 1]", -0.75, True, 2], ["[1, 0]", -1.75, False, 4]]


@pytest.mark.parametrize("version", range(1, GRAPH_FORMAT + 1))
def test_a_frozen_graph_opens_whole(database, fresh, name, version):
    thaw(database, version, name)
    check_same(database, open_run(name), fresh)
    stale = "MATCH (n) WHERE n.graph IS NOT NULL AND NOT EXISTS { (:GFlowRun {graph: n.graph}) } RETURN n"
    assert cypher(database, stale) == []


@pytest.mark.parametrize("version", range(1, GRAPH_FORMAT + 1))
def test_a_frozen_graph_grows_with_its_log(database, load, name, tmp_path, version):
    log = tmp_path / LOG.name
    log.write_bytes(LOG.read_bytes())
    thaw(database, version, name, source=str(log.resolve()))
    write_log(
        log, [walk(["[0, 0]", end], 70, log_pf=[-2, -1]) for end in ("[0, 1]", "[1, 0]")], "a"
    )
    assert import_run(log, name).added == 2
    check_same(database, open_run(name), load(log))


@pytest.mark.soak
def test_an_upgrade_that_is_cut_short_is_finished_later(database, fresh, name, monkeypatch):
    transact = Database.transact
    for allowed in count(1):
        run, left, finished = f"{name}-{allowed}", iter(range(allowed)), False
        thaw(database, 1, run)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):

            def until_cut(*call, left=left):
                if next(left, None) is None:
                    raise KeyboardInterrupt
                return transact(*call)

            patch.setattr(Database, "transact", until_cut)
            finished = open_run(run).info.complete
        assert_frame_equal(open_run(run).transitions(), fresh.transitions())
        import_run(None, run)
        check_same(database, open_run(run), fresh)
        if finished:
            break
    assert allowed >= 4


def test_newer_formats_are_refused(database, load):
    with pytest.raises(GFlowStateError, match=r"format 3.*Upgrade"):
        load([{"kind": "header", "format": 3}, walk("sa")])
    info = load([walk("sa")]).info
    set_format = "MATCH (r:Run {name: $run}) SET r.format = $format"
    cypher(database, set_format, run=info.name, format=99)
    for action in (
        lambda: open_run(info.name),
        lambda: import_run(info.source, info.name),
        lambda: catalogue.delete_run(database, info.name),
    ):
        with pytest.raises(GFlowStateError, match=r"format 99.*Upgrade"):
            action()
    cypher(database, set_format, run=info.name, format=GRAPH_FORMAT)
