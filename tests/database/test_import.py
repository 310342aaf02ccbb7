"""Importing, appending, replacing, exporting and deleting."""

import gzip
import math

import pytest
from pandas.testing import assert_frame_equal

from gflowstate import GFlowStateError, open_run, read_log
from gflowstate.database import blocks, catalogue
from gflowstate.database.connection import Transaction
from gflowstate.ingest import columns, export, writer
from gflowstate.ingest.importer import import_run
from gflowstate.queries import snapshot
from tests.support import cypher, runs, stored_graph, walk, write_log

COUNT = "MATCH (n) RETURN count(n) AS n"


def export_run(snapshot, out):
    export.export_run(snapshot.info, snapshot.columns, out)


def test_the_graph_has_the_documented_shape(database, load):
    half, quarter = math.log(0.5), math.log(0.25)
    name = load(
        [
            walk(
                "saab",
                3,
                log_pf=[half, half, half, quarter],
                log_pb=[0, half, half],
                actions=["p", "q", "r", "stop"],
                loss=2,
            ),
            walk("sa", 3, log_pf=[quarter, half], log_pb=[0]),
            walk("sa", 1, log_pf=[half, half], log_pb=[0]),
            walk("sa", 3, log_pf=[half, half], log_pb=[0]),
        ]
    ).info.name
    moves = "MATCH (a:State {run: $run})-[t:TRANSITION {run: $run}]->(b) RETURN b.text, t.action, t.count, t.iterations, t.counts, t.log_pf, t.log_pb ORDER BY b.text, t.action"
    assert [list(row.values()) for row in cypher(database, moves, run=name)] == [
        ["a", "p", 1, [3], [1], [half], [0]],
        ["a", None, 3, [1, 3], [1, 2], pytest.approx([half, math.log(0.375)]), [0, 0]],
        ["b", "q, r", 1, [3], [1], [quarter], [quarter]],
    ]
    ends = "MATCH (:Run {name: $run}), (s:Sample {run: $run})-[:ENDS_AT]->(o {text: 'b'}) RETURN s.iteration, s.reward, s.log_reward, s.loss, o.log_pf"
    assert list(cypher(database, ends, run=name)[0].values()) == [3, 1, 0, 2, [quarter]]


@pytest.mark.parametrize("seed", range(3))
def test_pieces_and_chunks_give_the_graph_of_one_import(
    database, load, name, tmp_path, monkeypatch, seed
):
    records = runs.awkward(seed, samples=150, iterations=30)
    records.sort(key=lambda record: record["iteration"] * (seed > 0))
    whole = stored_graph(database, load(records).info.name)
    monkeypatch.setattr(columns, "BATCH_WEIGHT", 300)
    monkeypatch.setattr(writer, "TRANSACTION_WEIGHT", 20)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2_000)
    for start, end in [(0, 50), (50, 51), (51, 110), (110, 150)]:
        assert (
            import_run(write_log(tmp_path / "log.jsonl", records[start:end], "a"), name).added
            == end - start
        )
    assert stored_graph(database, name) == whole
    assert import_run(tmp_path / "log.jsonl", name).added == 0


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"iteration": None}, "iteration"),
        ({"iteration": 1.5}, "iteration"),
        ({"states": []}, "states"),
        ({"states": [None]}, "states"),
        ({"states": ["\ud800"]}, "states"),
        ({"log_pb": [0.0]}, "log_pb"),
        ({"log_pf": [0, 0, 0, 0]}, "log_pf"),
        ({"log_pf": ["likely", 0]}, "log_pf"),
        ({"reward": None}, "reward"),
        ({"reward": -3}, "reward"),
        ({"metrics": {"qed": "high"}}, "metrics.qed"),
        ({"features": 3}, "features"),
    ],
)
def test_a_bad_record_is_named_and_changes_nothing(
    database, name, tmp_path, monkeypatch, change, field
):
    monkeypatch.setattr(columns, "BATCH_WEIGHT", 3)
    log = write_log(tmp_path / "log.jsonl", [walk("sab")])
    import_run(log, name)
    before = stored_graph(database, name), cypher(database, COUNT)
    write_log(log, [walk("sac"), walk("sad"), walk("sab") | change], "a")
    for options in ({"run": name}, {"run": name, "replace": True}, {"run": f"{name}-new"}):
        with pytest.raises(GFlowStateError, match=rf"log\.jsonl, line 4: field '{field}'"):
            import_run(log, **options)
    assert (stored_graph(database, name), cypher(database, COUNT)) == before


def test_a_run_remembers_its_source(database, load, name, tmp_path):
    first, second = (write_log(tmp_path / f"{x}.jsonl", [walk("s" + x)]) for x in "ab")
    run = load(first, run=name)
    with pytest.raises(GFlowStateError, match="--replace"):
        import_run(second, name)
    write_log(first, [walk("sz"), walk("sy")])
    with pytest.raises(GFlowStateError, match="has changed since"):
        import_run(first, name)
    expected, before = stored_graph(database, load(second).info.name), cypher(database, COUNT)
    import_run(second, name, replace=True)
    assert run.samples()["state"].tolist() == ["b"]
    assert (stored_graph(database, name), cypher(database, COUNT)) == (expected, before)


def test_a_folder_of_ranks_and_resumed_jobs(database, tmp_path):
    folder = tmp_path / "two.ranks"
    folder.mkdir()
    zero = write_log(folder / "0.jsonl", [walk("sa", 0), walk("sa", 0)])
    write_log(folder / "1.jsonl", [walk("sb", 0)])
    (folder / "notes.txt").write_text("not a log")
    assert import_run(folder).run.name == "two.ranks"
    write_log(zero, [walk("sa", 1)], "a")
    write_log(folder / "2.jsonl", [walk("sc", 0)])
    (folder / "0.jsonl.gz").write_bytes(gzip.compress(zero.read_bytes()))
    zero.unlink()
    assert import_run(folder).added == 2
    assert open_run("two.ranks").children("s")["count"].tolist() == [3, 1, 1]


def test_a_cleared_folder_or_an_export_is_not_mixed_into_its_run(load, tmp_path):
    first = write_log(tmp_path / "first.jsonl", [walk("sa")])
    run = load(tmp_path)
    with pytest.raises(GFlowStateError, match="own log folder"):
        export_run(run.snapshot(), tmp_path / "backup.jsonl")
    first.unlink()
    write_log(tmp_path / "second.jsonl", [walk("sb")])
    with pytest.raises(GFlowStateError, match=r"first\.jsonl was imported and is gone"):
        import_run(tmp_path, run.info.name)
    assert run.info.samples == 1


def test_exporting_a_run_that_grows_meanwhile(load, tmp_path):
    log = write_log(tmp_path / "log.jsonl", [walk("sa")])
    snapshot = load(log).snapshot()
    import_run(write_log(log, [walk("sb")] * 1_500, "a"), snapshot.info.name)
    export_run(snapshot, tmp_path / "out.jsonl")
    assert load(tmp_path / "out.jsonl").info.samples == 1


def test_a_validation_set_can_be_added_and_corrected(load, tmp_path):
    run, table = load([walk("sa")]), tmp_path / "set.csv"
    for content in ("state,reward\na,1\nb,2\n", "state,reward\nb,3\nc,4\n"):
        table.write_text(content)
        import_run(None, run.info.name, validation=table)
    assert dict(run.validation()[["state", "reward"]].to_numpy()) == {"b": 3, "c": 4}
    assert run.info.validation == 2


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz"])
def test_export_then_import_gives_the_same_run(database, load, tmp_path, ending):
    records = [
        *runs.awkward(5),
        walk("sab", log_reward=-800, log_pf=[-1, None], total_log_pf=-4, features=[0.1, 2, 3]),
        walk("sa", log_pf=[-1], log_pb=[-0.5], kind="rollout"),
        walk("sa", condition={"beta": 2}, on_policy=False),
        walk("sb", condition="kinase", on_policy=True),
        {"kind": "header", "format": 2, "config": {"optimizer": {"lr": 0.1}, "seed": 3}},
        {
            "kind": "validation",
            "state": "v",
            "reward": 2,
            "metrics": {"m": 1},
            "features": [1, 2, 3],
        },
    ]
    run = load(records, environment="sequence")
    export_run(run.snapshot(), tmp_path / f"out{ending}")
    again = load(tmp_path / f"out{ending}")
    assert stored_graph(database, again.info.name) == stored_graph(database, run.info.name)
    assert again.info.environment == "sequence"
    assert again.config == {"optimizer.lr": 0.1, "seed": 3}
    for table in ("samples", "validation", "rollouts", "trajectories", "steps"):
        assert_frame_equal(getattr(again, table)(), getattr(run, table)())
    export_run(again.snapshot(), tmp_path / "twice.jsonl")
    assert '"features":[0.1,2.0,3.0]' in (tmp_path / "twice.jsonl").read_text()
    with pytest.raises(GFlowStateError, match="already exists"):
        export_run(run.snapshot(), tmp_path / "twice.jsonl")


def test_delete_touches_only_this_products_run(database, load, name, monkeypatch):
    monkeypatch.setattr(catalogue, "DELETED_NODES", 7)
    cypher(
        database,
        "CREATE (:Run {name: $run})-[:HAS]->(:State {run: $run, text: 'theirs'})-[:TRANSITION {run: $run}]->(:Sample {run: $run})",
        run=name,
    )
    other = load(runs.awkward(1)).info.name
    before = stored_graph(database, other), cypher(database, COUNT)
    run = load(runs.exact_grid(range(70), side=4, batch=4), run=name, environment="grid")
    run.bins()
    run.coarsened(group="distance")
    catalogue.delete_run(database, name)
    assert (stored_graph(database, other), cypher(database, COUNT)) == before
    assert cypher(
        database, "MATCH (:Run {name: $run})-->(s)-->() RETURN s.text AS text", run=name
    ) == [{"text": "theirs"}]


def test_a_log_cannot_name_code_to_run(database, name, tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    header = {"kind": "header", "format": 1, "environment": f"{tmp_path / 'trap.py'}:X"}
    summary = import_run(write_log(tmp_path / "log.jsonl", [header, walk("sa")]), name)
    open_run(name).bins(neighbours=None)
    assert "not installed" in summary.notes[0]
    assert not (tmp_path / "ran").exists()


def test_a_100_kb_state_and_a_10000_step_trajectory(load):
    long = ["x" * 100_000, *map(str, range(10_000))]
    run = load([walk(long, log_pf=[-0.1] * 10_000)])
    assert run.trajectories(through="5000")["states"][0] == long
    assert run.children(long[0])["state"].tolist() == ["0"]
    assert len(run.transitions()) == 150


def test_the_summary_counts_what_is_odd(database, name, tmp_path):
    records = [walk("sa", loss=math.nan), walk("sas"), walk("sa", entropy=[0])]
    notes = " ".join(import_run(write_log(tmp_path / "log.jsonl", records), name).notes)
    for fact in ("'entropy'", "1 samples have a NaN or infinite loss", "1 trajectories return"):
        assert fact in notes


PLAIN_QUERIES = (
    "MATCH (:State {run: $run, text: $text})-[t:TRANSITION]->(b) RETURN b.text, exp(t.log_pf[-1])",
    "MATCH (s:State {run: $run}) RETURN count(s)",
    "MATCH (s:Sample {run: $run}) WHERE s.iteration >= 100 RETURN s.reward",
)


@pytest.mark.parametrize("length", [1, 100_000])
def test_the_plain_queries_are_right_and_start_from_an_index(database, name, tmp_path, length):
    text = "s" * length
    records = [walk([text, "a"], i, log_pf=[-1 / (1 + i)], reward=i) for i in range(3_000)]
    for part in (records[:2_500], records[2_500:]):
        import_run(write_log(tmp_path / "log.jsonl", part[:: 1 + length // 1_000], "a"), name)
    run = open_run(name)
    samples = run.samples()
    expected = (
        [["a", pytest.approx(math.exp(-1 / (1 + run.info.last)))]],
        [[2]],
        [[reward] for reward in samples["reward"][samples["iteration"] >= 100]],
    )
    for query, rows in zip(PLAIN_QUERIES, expected, strict=True):
        with database.session() as session:
            result = session.run("PROFILE " + query, run=name, text=text)
            assert sorted(result.values()) == rows
            plan = result.consume().profile["args"]["string-representation"]
        assert "NodeIndexSeek" in plan and "Scan" not in plan
    catalogue.delete_run(database, name)


def test_texts_are_indexed_unless_a_run_has_one_that_is_too_long(database, load):
    def indexed():
        return bool(cypher(database, "SHOW INDEXES WHERE name = 'gflowstate_state_text'"))

    name = load([walk(["s" * 9_000])]).info.name
    assert not indexed()
    others = [graph for graph in catalogue.all_graphs(database) if graph.long_texts]
    catalogue.delete_run(database, name)
    assert indexed() == (len(others) == 1)


def test_a_run_grows_and_is_read_beside_one_with_long_texts(
    database, load, name, tmp_path, monkeypatch
):
    long = load([walk(["s", "l" * 9_000], log_pf=[-1.0])])
    assert long.children("s")["state"].tolist() == ["l" * 9_000]
    records = runs.exact_grid(range(6), 5)
    import_run(write_log(tmp_path / "log.jsonl", records[:20]), name)
    import_run(write_log(tmp_path / "log.jsonl", records[20:], "a"), name)
    assert stored_graph(database, name) == stored_graph(database, load(records).info.name)
    scanned = open_run(name).children("[1, 0]", stops=True)
    monkeypatch.setattr(snapshot, "SCANNED_STATES", 0)
    assert_frame_equal(open_run(name).children("[1, 0]", stops=True), scanned)
    catalogue.delete_run(database, long.info.name)


def test_removing_a_graph_that_was_never_shown_leaves_the_run_of_its_name(database, load):
    info = load([walk("sab")]).info
    before = stored_graph(database, info.name)
    staged = catalogue.save(database, catalogue.RunInfo(info.name, graph=info.graph + 1))
    database.write("database/retire", graph=staged.graph)
    catalogue.tidy(database, info.name)
    assert catalogue.all_graphs(database, info.name) == [info]
    assert stored_graph(database, info.name) == before


@pytest.mark.parametrize(
    "harm",
    [
        "MATCH (s:State {run: $run, text: 'a'}) DETACH DELETE s",
        "MATCH (r:Run {name: $run}), (b:GFlowBlock {graph: r.graph}) SET b.data = $junk",
    ],
)
def test_a_damaged_run_says_so_and_can_be_replaced(database, name, tmp_path, harm):
    import_run(log := write_log(tmp_path / "log.jsonl", [walk("sab")]), name)
    cypher(database, harm, run=name, junk=b"junk")
    with pytest.raises(GFlowStateError, match=r"damaged.*--replace"):
        import_run(write_log(log, [walk("sab")], "a"), name)
    import_run(log, name, replace=True)
    assert open_run(name).children("a")["state"].tolist() == ["b"]


def test_an_append_of_many_known_states_is_written_in_bounded_transactions(
    database, name, tmp_path, monkeypatch
):
    long = walk(map(str, range(50_000)), log_pf=[-1.0] * 49_999)
    import_run(write_log(tmp_path / "log.jsonl", [long]), name)
    sizes, run = [], Transaction.run

    def counting(self, statement, /, **parameters):
        sizes.append(len(parameters.get("sources", ())))
        return run(self, statement, **parameters)

    monkeypatch.setattr(Transaction, "run", counting)
    import_run(write_log(tmp_path / "log.jsonl", [long | {"iteration": 1}], "a"), name)
    assert sum(sizes) == 49_999 and max(sizes) <= writer.TRANSACTION_WEIGHT
    counts = "MATCH (:State {run: $run})-[t]->() RETURN t.iterations AS i, count(*) AS n"
    assert cypher(database, counts, run=name) == [{"i": [0, 1], "n": 49_999}]
    catalogue.delete_run(database, name)


def test_a_log_gives_the_same_tables_without_a_database(load, tmp_path):
    log = write_log(tmp_path / "log.jsonl", runs.grid_validation(6) + runs.exact_grid(range(30), 6))
    stored, read = load(log, environment="grid"), read_log(log, environment="grid")
    for table in ("samples", "steps", "ranking", "bins", "health", "diagnose", "validation"):
        assert_frame_equal(getattr(stored, table)(), getattr(read, table)())
