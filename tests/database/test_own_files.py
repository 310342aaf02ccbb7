"""Other programs' files, imported again as they grow."""

import pytest

from gflowstate import open_run
from gflowstate.ingest.importer import import_run
from tests.support import cli
from tests.support.files import add_moves, execute, results, saved

WHOLE = "iteration,trajectory,step,state,reward\n4,0,0,s,2e-05\n4,0,1,x,2e-05\n4,0,2,y,2e-05\n"


@pytest.mark.parametrize("cut", [WHOLE.removesuffix("e-05\n"), WHOLE.split("\n4,0,2")[0]])
def test_a_table_that_was_cut_is_put_right(database, tmp_path, name, cut):
    assert "no line end" in " ".join(import_run(saved(tmp_path, "steps.csv", cut), name).notes)
    import_run(saved(tmp_path, "steps.csv", WHOLE), name)
    assert open_run(name).samples()[["state", "reward"]].to_numpy().tolist() == [["y", 2e-05]]


def test_a_data_db_gains_its_source_and_a_testset(database, tmp_path, name):
    file = add_moves(tmp_path / "data.db", [[("a", 2, 0.0)]], reward=-3.0)
    cli("import", file, "--run", name, "--column", "log_reward=total_reward")
    import_run(add_moves(file, [[("s", 1, 0.0)]], reward=-1.0), name)
    execute(file, "CREATE TABLE testset AS SELECT -1 AS id, 'a' AS text, -3.0 AS total_reward")
    assert import_run(file, name).added == 0
    run = open_run(name)
    assert run.steps()["source"].tolist() == ["s", "a", "s"]
    assert run.samples()["log_reward"].tolist() == [-3, -1]
    assert run.validation()["log_reward"].tolist() == [-3]


def test_a_workers_samples_grow(database, tmp_path, name):
    for smiles in ("CCF", "CBr"):
        results(tmp_path / "generated_objs_0.db", [(smiles, 0.5, 1.0, 8.0)])
        assert import_run(tmp_path, name).added == 1
    assert open_run(name).samples()["state"].tolist() == ["CCF", "CBr"]
