"""A folder's experiments, files that move or change, and what a run remembers."""

import gzip
import json
import shutil

import pandas as pd
import pytest

from gflowstate import GFlowStateError, open_run
from gflowstate.environments.grid import Grid
from gflowstate.ingest.choices import EARLIER_VALIDATION, Request
from gflowstate.ingest.export import export_run
from gflowstate.ingest.following import Follower
from gflowstate.ingest.importer import import_run, import_runs
from gflowstate.ingest.validation_files import digest_of
from tests.support import cli, cypher, walk, write_log
from tests.support.files import saved
from tests.support.frozen import LOG, thaw
from tests.support.writers import DAY, writer

pytestmark = pytest.mark.usefixtures("database")


def added(path, name, **options):
    summaries = import_runs(path, name, Request(**options))
    return {summary.run.name.removeprefix(name): summary.added for summary in summaries}


def rewards(name):
    return open_run(name).samples()["reward"].tolist()


def validation(name):
    return dict(open_run(name).validation()[["state", "reward"]].to_numpy())


def test_a_script_run_again_is_a_run_of_its_own(tmp_path, name):
    table = saved(tmp_path, "set.csv", "state,reward\na,1\n")
    writer(tmp_path / "a.jsonl", 0, 10, reward=0.9)
    import_run(tmp_path, name, validation=table, environment="sequence", config={"lr": 1})
    writer(tmp_path / "b.jsonl", 20, 30, reward=0.1)
    summary = import_run(tmp_path, name, config={"seed": 2})
    assert f"the run '{name}-2'; --merge" in summary.notes[0]
    assert (summary.run.environment, summary.run.validation) == ("sequence", 1)
    assert (open_run(name).config, open_run(f"{name}-2").config) == ({"lr": 1}, {"seed": 2})
    writer(tmp_path / "c.jsonl", 40, 50, [3], reward=0.2)
    assert added(tmp_path, name) == {"": 0, "-2": 1}
    assert import_run(tmp_path, f"{name}-2").added == 0
    assert added(tmp_path, name, replace=True) == {"": 3, "-2": 4}
    assert (rewards(name), rewards(f"{name}-2")) == ([0.9] * 3, [0.1] * 3 + [0.2])
    (tmp_path / "a.jsonl").unlink()
    assert f"'{name}' is left as it is" in import_run(tmp_path, name).notes[0]
    assert added(tmp_path, name) == {"-2": 0}


def test_another_logs_name_is_passed_over(load, tmp_path, name):
    load([walk("sa", reward=7)], run=f"{name}-2")
    writer(tmp_path / "a.jsonl", 0, 10)
    writer(tmp_path / "b.jsonl", 20, 30)
    assert added(tmp_path, name, replace=True) == {"": 3, "-3": 3}
    assert rewards(f"{name}-2") == [7]


def test_merge_is_remembered_until_it_is_undone(tmp_path, name):
    writer(tmp_path / "a.jsonl", 0, 10, [0], reward=1)
    writer(tmp_path / "b.jsonl", 20, 30, [0], reward=2)
    assert added(tmp_path, name, merge=True) == {"": 2}
    writer(tmp_path / "c.jsonl", 40, 50, [0], reward=3)
    assert added(tmp_path, name) == {"": 1}
    import_run(tmp_path, name, merge=False)
    assert [rewards(name + ending) for ending in ("", "-2", "-3")] == [[1], [2], [3]]


def test_a_follower_meets_a_second_experiment(tmp_path, name):
    writer(tmp_path / "a.jsonl", 0, 10, config={"lr": 1})
    follower = Follower(tmp_path, name, Request(replace=True))
    assert [summary.added for summary in follower.poll()] == [3]
    # Until it logs a sample, it might be a resumed job.
    second = writer(tmp_path / "b.jsonl", 20, None, [], config={"lr": 2})
    write_log(second, [{"kind": "validation", "state": "v", "reward": 1}], "a")
    follower.poll()
    write_log(second, [walk("sb"), {"kind": "clock", "time": DAY + 30}], "a")
    assert [(summary.run.name, summary.added) for summary in follower.poll()] == [(f"{name}-2", 1)]
    assert (open_run(name).config, validation(name)) == ({"lr": 1}, {})
    assert follower.poll() == []
    second.write_text(second.read_text().replace('"v"', '"w"'))
    with pytest.raises(GFlowStateError, match="has changed since"):
        follower.poll()


def test_a_follower_waits_beside_a_validation_set(tmp_path, name):
    pd.DataFrame({"state": ["v"], "reward": [1]}).to_parquet(tmp_path / "set.parquet")
    follower = Follower(tmp_path, name, Request())
    assert follower.poll() == []
    writer(tmp_path / "a.jsonl", 0, 10)
    assert [summary.added for summary in follower.poll()] == [3]


def test_a_removed_file_or_an_edit_in_the_middle_is_noticed(tmp_path, name):
    log = write_log(tmp_path / "a.jsonl", [walk("sa", reward=x) for x in (1, 2, 3)])
    other = write_log(tmp_path / "b.jsonl", [walk("sb", reward=4)])
    import_run(tmp_path, name)
    write_log(log, [walk("sa", reward=x) for x in (1, 9, 3)])
    with pytest.raises(GFlowStateError, match=r"a\.jsonl: what was imported .* has changed"):
        import_run(tmp_path, name)
    other.unlink()
    with pytest.raises(GFlowStateError, match=r"b\.jsonl was imported and is gone"):
        import_run(tmp_path, name)
    assert rewards(name) == [1, 2, 3, 4]


def test_a_moved_copied_or_gzipped_log_is_the_same_log(tmp_path, name):
    log = writer(tmp_path / "here" / "a.jsonl", 0, 10)
    import_run(log, name)
    shutil.copy(log, log.with_name("copy.jsonl"))
    assert added(log.parent, name) == {"": 0}
    write_log(log.with_name("copy.jsonl"), [walk("sa", 3)], "a")
    assert added(log.parent, name) == {"": 1}
    folder = log.parent.rename(tmp_path / "there")
    assert added(folder, name) == {"": 0}
    zipped = saved(tmp_path, "z.jsonl.gz", gzip.compress((folder / "copy.jsonl").read_bytes()))
    shutil.rmtree(folder)
    summary = import_run(zipped, name)
    assert (summary.run.samples, summary.run.source) == (4, str(zipped))
    with pytest.raises(GFlowStateError, match="comes from"):
        import_run(writer(tmp_path / "z.jsonl", 0, 10), name)


def test_positions_of_an_earlier_release_gain_a_checksum(database, tmp_path, name):
    log = saved(tmp_path, "moved.jsonl", LOG.read_bytes())
    thaw(database, 2, name)
    assert added(log, name) == {"": 0}
    log.write_bytes(LOG.read_bytes().replace(b'"up"', b'"on"', 1))
    with pytest.raises(GFlowStateError, match="has changed since"):
        import_run(log, name)


@pytest.mark.parametrize(
    ("cut", "rest", "sample"),
    [("0,0,1,A,2.5", "e-08\n", ["A", 2.5e-8]), ("0,0,1,A,3", "\n0,0,2,AB,3\n", ["AB", 3])],
)
def test_a_table_that_was_cut_off_is_put_right(database, tmp_path, name, cut, rest, sample):
    start = "iteration,trajectory,step,state,reward\n0,0,0,s,\n"
    table = saved(tmp_path, "set.csv", "state,reward\nv,1\n")
    import_run(saved(tmp_path, "steps.csv", start + cut), name, validation=table)
    import_run(saved(tmp_path, "steps.csv", start + cut + rest), name)
    ends = "MATCH (s:Sample {run: $run})-[:ENDS_AT]->(o) RETURN [o.text, s.reward] AS end"
    assert (cypher(database, ends, run=name), validation(name)) == ([{"end": sample}], {"v": 1})
    with pytest.raises(GFlowStateError, match="has changed since"):
        import_run(saved(tmp_path, "steps.csv", start + "0,0,1," + "Z" * 40 + ",1\n"), name)


def test_a_corrected_validation_file_replaces_only_itself(tmp_path, name):
    own = {"kind": "validation", "state": "own", "reward": 9}
    log = write_log(tmp_path / "log.jsonl", [own, walk("sa")])
    import_run(log, name, validation=saved(tmp_path, "one.csv", "state,reward,qed\na,1,1\nb,2,1\n"))
    run = open_run(name)
    import_run(None, name, validation=saved(tmp_path, "two.csv", "state,reward\nc,3\n"))
    import_run(None, name, validation=saved(tmp_path, "one.csv", "state,reward\na,5\n"))
    assert validation(name) == {"own": 9, "c": 3, "a": 5} and "qed" not in run.validation()
    import_run(log, name, validation=saved(tmp_path, "two.csv", "state,reward\nd,4\n"))
    assert validation(name) == {"own": 9, "a": 5, "d": 4}


@pytest.fixture
def listed(database, tmp_path, name):
    """A file that the run had as its validation set when 0.2.0 stored it, beside the log's own."""
    table = saved(tmp_path, "set.csv", 'state,reward\n"[1, 1]",3\n')
    thaw(database, 2, name, source=str(LOG))
    node = "MATCH (r {name: $run}) WHERE r.cursors IS NOT NULL"
    (stored,) = cypher(database, f"{node} RETURN r.cursors AS cursors", run=name)
    cursors = json.loads(stored["cursors"]) | {EARLIER_VALIDATION: digest_of(table, {})}
    cypher(database, f"{node} SET r.cursors = $cursors", run=name, cursors=json.dumps(cursors))
    return table


def test_an_upgraded_run_keeps_its_logs_objects_when_its_file_is_given_again(listed, name):
    for _ in range(2):
        import_run(LOG, name, validation=listed)
        assert validation(name) == {"[0, 0]": 1, "[0, 1]": 2, "[1, 0]": 2, "[1, 1]": 3}


def test_what_replaces_an_upgraded_run_comes_before_what_it_had(listed, tmp_path, name):
    header = {"kind": "header", "format": 2, "environment": "text"}
    own = {"kind": "validation", "state": "[0, 0]", "reward": 7}
    log = write_log(tmp_path / "log.jsonl", [header, own, walk("sa")])
    assert import_run(log, name, replace=True).run.environment == "text"
    for _ in range(2):
        assert validation(name) == {"[0, 0]": 7, "[0, 1]": 2, "[1, 0]": 2, "[1, 1]": 3}
        import_run(log, name, replace=True, validation=listed)


def test_corrected_features_move_a_validation_object(tmp_path, name):
    records = [walk(["s", f"{n}"], features=[n, n % 3]) for n in range(5)]
    log = write_log(tmp_path / "log.jsonl", records)
    for features in ([9, 9], [7, 8]):
        entry = {"state": "unseen", "reward": 1, "features": features}
        import_run(log, name, validation=write_log(tmp_path / "set.jsonl", [entry]))
        assert open_run(name).projection().set_index("state").loc["unseen"].tolist() == features


def test_replace_keeps_the_validation_set_and_the_environment(tmp_path, name):
    table = saved(tmp_path, "set.csv", "state,reward\na,1\n")
    first = write_log(tmp_path / "a.jsonl", [walk("sa")])
    import_run(first, name, validation=table, environment="sequence")
    table.unlink()
    summary = import_run(write_log(tmp_path / "b.jsonl", [walk("sb")]), name, replace=True)
    assert (summary.run.environment, validation(name)) == ("sequence", {"a": 1})


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_a_validation_file_in_the_logs_folder(tmp_path, name, ending):
    def save(records, file):
        table = pd.DataFrame(records)
        if ending == "parquet":
            return table.to_parquet(file)
        return table.to_json(file, orient="records", lines=True)

    save([walk("sa")], tmp_path / f"log.{ending}")
    save([{"compound": "a", "potency": 2}], table := tmp_path / f"assay.{ending}")
    import_run(tmp_path, name, validation=table, columns={"state": "compound", "reward": "potency"})
    assert (import_run(tmp_path, name).run.samples, validation(name)) == (1, {"a": 2})


def test_an_object_is_matched_when_its_sample_comes(tmp_path, name, monkeypatch):
    log = write_log(tmp_path / "log.jsonl", [walk([f"[0, {y}]"]) for y in range(5)])
    table = saved(tmp_path, "set.csv", "state,reward\n[0 1],1\n[3 3],2\n")
    summary = import_run(log, name, validation=table, environment="grid")
    assert "1 of the 2 validation objects match a sample." in summary.notes
    run, asked, canonical = open_run(name), [], Grid.canonical
    monkeypatch.setattr(Grid, "canonical", lambda self, x: asked.append(x) or canonical(self, x))
    import_run(write_log(log, [walk(["[3, 3]"]), walk(["[0, 2]"])], "a"), name)
    assert asked == ["[3, 3]"]
    assert run.validation()["state"].tolist() == list(validation(name)) == ["[0, 1]", "[3, 3]"]


def test_the_command_takes_several_paths_and_options_that_last(load, tmp_path, name):
    rows = "iteration,trajectory,step,thing,reward,beta\n0,0,0,a,1,2\n"
    logs = [saved(tmp_path, f"{name}-{letter}.csv", rows) for letter in "ab"]
    done = cli("import", *logs, "--column", "state=thing", "--config", "lr=0.5")
    assert done.stdout.count("Imported 1 new samples") == 2
    cli("import", "--run", f"{name}-a", "--config", "loss=tb", "--condition", "beta")
    assert import_run(saved(tmp_path, logs[0].name, rows + "1,0,0,b,1,4\n")).added == 1
    snapshot = open_run(f"{name}-a").snapshot()
    export_run(snapshot.info, snapshot.columns, tmp_path / "out.jsonl")
    for columns in (snapshot.columns, load(tmp_path / "out.jsonl").snapshot().columns):
        assert (columns.config, columns.conditions) == ({"lr": 0.5, "loss": "tb"}, ["beta"])
        assert columns.samples["beta"].tolist() == [2, 4]


def test_replace_overwrites_only_the_run_that_is_named(tmp_path, name):
    files = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    writer(files[0], 0, 10, [0], reward=1)
    writer(files[1], 20, 30, [0], reward=2)
    import_run(tmp_path, name)
    for file in files:
        file.unlink()
    writer(tmp_path / "c.jsonl", 40, 50, [0], reward=3)
    import_run(tmp_path, f"{name}-2", replace=True)
    assert (rewards(name), rewards(f"{name}-2")) == ([1], [3])


def test_no_merge_leaves_out_a_subfolder_that_was_pooled(tmp_path, name):
    writer(tmp_path / "a.jsonl", 0, 10, [0], reward=1)
    writer(tmp_path / "evaluation" / "b.jsonl", 0, 10, [0], reward=2)
    assert added(tmp_path, name, merge=True) == {"": 2}
    import_run(tmp_path, name, merge=False)
    assert rewards(name) == [1]


def test_settings_stay_with_the_log_that_they_were_given_for(tmp_path, name):
    def log(rate):
        header = {"kind": "header", "format": 2, "config": {"lr": rate}}
        return write_log(tmp_path / "log.jsonl", [header, walk("sa")])

    cli("import", log(1), "--run", name, "--config", "lr=5", "--config", "run=3")
    import_run(log(1), name, replace=True)
    assert open_run(name).config == {"lr": 5, "run": 3}
    assert "--config of lr, run is dropped" in import_run(log(2), name, replace=True).notes[0]
    assert open_run(name).config == {"lr": 2}


def test_a_validation_files_column_names_do_not_change_how_the_log_is_read(tmp_path, name):
    log = write_log(tmp_path / "log.jsonl", [walk("sa", reward=1) | {"score": 50}])
    import_run(log, name)
    with pytest.raises(GFlowStateError, match="Give the log, or --validation"):
        import_run(None, name, columns={"reward": "score"})
    table = saved(tmp_path, "set.csv", "state,score\na,7\n")
    import_run(None, name, validation=table, columns={"reward": "score"})
    import_run(write_log(log, [walk("sb", reward=2) | {"score": 60}], "a"), name)
    assert (rewards(name), validation(name)) == ([1, 2], {"a": 7})


def test_another_environment_matches_the_texts_as_they_were_written(load, tmp_path, name):
    written = {"[0, 1]": 1, "(0, 1)": 9, "(1, 0)": 3}
    rows = [{"kind": "validation", "state": text, "reward": r} for text, r in written.items()]
    log = write_log(
        tmp_path / "log.jsonl", [rows[0], *(walk(["[0, 0]", x]) for x in ("[0, 1]", "[1, 0]"))]
    )
    import_run(
        log, name, environment="grid", validation=write_log(tmp_path / "set.jsonl", rows[1:])
    )
    import_run(log, name, replace=True)
    assert validation(name) == {"[0, 1]": 9, "[1, 0]": 3}
    snapshot = open_run(name).snapshot()
    assert list(open_run(name).validation()) == ["state", "reward", "log_reward"]
    export_run(snapshot.info, snapshot.columns, tmp_path / "out.jsonl")
    assert validation(load(tmp_path / "out.jsonl", environment="text").name) == written
    import_run(None, name, environment="text")
    assert validation(name) == written
    import_run(None, name, environment="grid")
    assert validation(name) == {"[0, 1]": 9, "[1, 0]": 3}
