"""The Cypher console's guard and examples, against the real server."""

import csv
import io
import json

import pytest

from gflowstate.queries import console, examples
from gflowstate.queries.console import QueryError, RefusedError
from tests.support import cli, cypher, runs, walk

REFUSED = {
    "CREATE (:Intruder)": "update",
    "MATCH (r:Run) SET r.name = 'x'": "update",
    "MATCH (n) DETACH DELETE n": "update",
    "MERGE (:Intruder)": "update",
    "CALL () { CREATE (:Intruder) } RETURN 1": "update",
    "FOREACH (x IN [1] | CREATE (:Intruder))": "update",
    "UNWIND [1] AS x CALL (x) { RETURN x AS y } IN TRANSACTIONS RETURN y": "IN TRANSACTIONS",
    "LOAD CSV FROM 'file:///missing.csv' AS row RETURN row": "LOAD CSV",
    "CALL () { load /* quietly */ csv FROM 'file:///missing.csv' AS row RETURN row } RETURN row": "LOAD CSV",
    "CREATE INDEX intruder FOR (n:Intruder) ON (n.x)": "administration",
    "DROP INDEX gflowstate_state_run": "administration",
    "SHOW USERS": "administration",
    "SHOW DATABASES": "administration",
    "SHOW TRANSACTIONS": "administration",
    "SHOW SETTINGS": "administration",
    "TERMINATE TRANSACTIONS 'neo4j-transaction-0'": "administration",
    "CREATE USER intruder SET PASSWORD 'not-a-secret'": "administration",
    "ALTER CURRENT USER SET PASSWORD FROM 'wrong' TO 'not-a-secret'": "administration",
    "USE system CALL db.labels()": "USE could",
    "use neo4j RETURN 1": "USE could",
    "CALL () { /* ' */ USE`neo4j` RETURN 1 AS x } RETURN x // '": "USE could",
    "\\u0055SE neo4j RETURN 1": "USE could",
    "CALL dbms.listConfig()": "dbms.listConfig is not listed",
    "CALL db.createLabel('Intruder')": "db.createLabel is not listed",
    "CALL db.labels() YIELD label CALL db.clearQueryCaches() YIELD value RETURN value": "clearQueryCaches is not listed",
}


@pytest.fixture(scope="module")
def run(load):
    return load(runs.exact_grid(range(8), side=6), environment="grid")


@pytest.mark.parametrize("mode", ["", "EXPLAIN ", "PROFILE "])
@pytest.mark.parametrize("query", REFUSED)
def test_refusals_give_their_reason(database, run, query, mode):
    with pytest.raises(RefusedError, match=REFUSED[query]):
        console.run_query(database, mode + query, {})
    assert cypher(database, "MATCH (n:Intruder) RETURN n") == []


@pytest.mark.parametrize(
    "prefix",
    [
        "CYPHER 5 ",
        "CYPHER runtime=slotted ",
        "RETURN 1; ",
        "CYPHER 5 /* why */ profile ",
        "EXPLAIN PROFILE ",
        "PROFILE EXPLAIN ",
        "PROFILE PROFILE ",
        "// PROFILE\r",
    ],
)
def test_a_prefix_does_not_get_past_the_guard(database, prefix):
    with pytest.raises(
        (RefusedError, QueryError), match=r"Refused|conflicting|one statement|Invalid input"
    ):
        console.run_query(
            database, prefix + "LOAD CSV FROM 'file:///missing.csv' AS row RETURN row", {}
        )


@pytest.mark.parametrize(
    "prefix", ["", "// why\n /* PROFILE\n */ ", "CYPHER 5 ", "cypher 5 runtime = slotted\n"]
)
def test_explain_and_profile_give_the_plan(database, prefix):
    query = "UNWIND range(1, 5000) AS x RETURN 1 / (x - $zero) AS y"
    # It would divide by zero if it ran.
    plan = console.run_query(database, f"{prefix}explain {query}", {"zero": 1})
    assert plan.columns == ["operator", "details", "estimated rows"]
    assert [row[0] for row in plan.rows] == ["ProduceResults", "Projection", "Unwind"]
    assert plan.rows[0][1] == "y"
    profile = console.run_query(database, f"{prefix}Profile {query}", {"zero": 0})
    assert profile.columns == [*plan.columns, "rows", "db hits"]
    assert [row[3:] for row in profile.rows] == [[5000, 0]] * 3 and not profile.cut


def test_a_profile_counts_db_hits_and_indents_side_branches(database, run):
    query = "PROFILE MATCH (s:State) CALL (s) { MATCH (s)-->(t) RETURN t LIMIT 1 } RETURN t"
    steps = console.run_query(database, query, {}).records()
    assert "| Limit" in [step["operator"] for step in steps]
    assert not steps[-1]["operator"].startswith("|") and steps[-1]["db hits"] > 0


def test_the_words_elsewhere_ask_for_no_plan(database):
    query = "// PROFILE\n/* EXPLAIN */ WITH 1 AS profile /**/ RETURN profile, 'EXPLAIN'"
    assert console.run_query(database, query, {}).rows == [[1, "EXPLAIN"]]


def test_harmless_queries_pass(database, run):
    assert console.run_query(database, "RETURN 'LOAD CSV; CREATE' AS text;", {}).rows == [
        ["LOAD CSV; CREATE"]
    ]
    query = "WITH 'it\\'s use' AS `use` /* use */ RETURN `use` AS used, date.truncate('year', date()).day"
    assert console.run_query(database, query, {}).rows == [["it's use", 1]]
    assert ["State"] in console.run_query(database, "CALL db.labels()", {}).rows


def test_the_row_limit_says_when_it_cut(database):
    for size, cut in ((5, False), (6, True), (10**12, True)):
        result = console.run_query(
            database,
            "UNWIND range(0, $n / 1000000) AS a UNWIND range(1, 1000000) AS b WITH a * 1000000 + b AS x LIMIT $n RETURN x",
            {"n": size},
            rows=5,
        )
        assert (result.rows, result.cut) == ([[1], [2], [3], [4], [5]], cut)


@pytest.mark.parametrize("mode", ["", "PROFILE "])
def test_the_time_limit(database, mode):
    with pytest.raises(QueryError, match="time limit"):
        console.run_query(
            database,
            mode + "UNWIND range(1, 1000000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a + b)",
            {},
            seconds=1,
        )


@pytest.mark.parametrize(
    "query", ["RETURN range(1, 200000)", "UNWIND range(1, 900) AS x RETURN range(1, 1000)"]
)
def test_the_size_limit(database, monkeypatch, query):
    monkeypatch.setattr(console, "BYTE_LIMIT", 500_000)
    with pytest.raises(QueryError, match=r"size limit of 0\.5 MB"):
        console.run_query(database, query, {})
    assert len(console.run_query(database, "RETURN range(1, 90000)", {}).rows[0][0]) == 90_000


def test_rows_beyond_the_row_limit_do_not_count_towards_the_size(database, monkeypatch):
    monkeypatch.setattr(console, "BYTE_LIMIT", 500_000)
    result = console.run_query(database, "UNWIND range(1, 900) AS x RETURN range(1, 1000)", {}, 2)
    assert len(result.rows) == 2 and result.cut


def test_a_number_too_large_for_neo4j(database):
    with pytest.raises(QueryError, match="too large"):
        console.run_query(database, "RETURN $x", {"x": 10**30})


def test_errors_have_the_users_position(database):
    with pytest.raises(QueryError, match="`m` not defined") as caught:
        console.run_query(database, "MATCH (n)\nRETURN n, m", {})
    assert (caught.value.line, caught.value.column) == (2, 11)
    with pytest.raises(QueryError, match="Line 1, column 16: Variable `m`"):
        console.run_query(database, "PROFILE RETURN m", {})


def test_every_example_gives_the_values_of_the_python_api(database, run):
    bound = examples.bound_parameters(run.snapshot(), (2, 7))
    best, losses, first_moves, children, trajectory, history, change, stops, parents, listed = (
        console.run_query(database, example.query, bound) for example in examples.examples()
    )
    samples, steps = run.samples((2, 7)), run.steps()
    top = samples.loc[samples["reward"].idxmax()]
    assert best.rows[0][1:3] == [top["reward"], top["iteration"]]
    assert [row[0] for row in losses.rows] == samples["sample"][:20].tolist()
    taken = steps.groupby(["source", "target"]).size()
    thirds = {tuple(states[:4]) for states in run.trajectories()["states"] if len(states) > 3}
    assert [
        taken[a["text"], b["text"]] for *_, a, b in (row[0].nodes for row in first_moves.rows)
    ] == (sorted((taken[states[2:]] for states in thirds), reverse=True)[:4])
    moves = run.children("[0, 0]")
    assert children.rows == [
        [row.state, None, row.count, pytest.approx(row.probability)] for row in moves.itertuples()
    ]
    assert [row[1] for row in trajectory.rows] == run.trajectories()["states"][top["sample"]]
    expected = run.history("[0, 0]", moves["state"][0], (2, 7))
    assert [row[1:] for row in history.rows] == [
        [row.iteration, pytest.approx(row.forward)] for row in expected.itertuples()
    ]
    assert [row[3] for row in change.rows] == [0] * 20
    ends = run.samples()["state"].value_counts()
    assert [row[1] for row in stops.rows] == [ends[row[0]] for row in stops.rows] != []
    ways = steps.dropna(subset="target").groupby("target")["source"].nunique()
    assert [row[1] for row in parents.rows] == [ways[row[0]] for row in parents.rows] != []
    assert [run.info.name, "complete", 128] in [row[:3] for row in listed.rows]


def test_the_command(load):
    name = load([walk(["=1+1", "\x1b[31m"], 4)]).info.name
    query = "MATCH (s:State {run: $run}) RETURN s.text AS text, $last + $n AS n ORDER BY text DESC"
    ask = ("cypher", query, "--param", f"run={name}", "--param", "n=-6")
    assert json.loads(cli(*ask, "--format", "json").stdout) == [
        {"text": "=1+1", "n": -2},
        {"text": "\x1b[31m", "n": -2},
    ]
    assert list(csv.reader(io.StringIO(cli(*ask, "--format", "csv").stdout)))[1] == ["'=1+1", "-2"]
    assert "\x1b" not in cli(*ask).stdout
    assert "Cut at 1 rows" in cli(*ask, "--limit", 1).stderr
    assert cli("cypher", "CREATE (n)", ok=False).stderr.startswith("Error: Refused")


def test_nodes_relationships_and_paths_are_written_as_json(database, load):
    name = load([walk("sa", actions=["x"], log_pf=[-1.0])]).name
    query = "MATCH p = (s:State {run: $run})-[t:TRANSITION]->() RETURN s, t, {path: p} AS nested"
    result = console.run_query(database, query, {"run": name})
    (row,) = result.records()
    assert row["s"] == {"labels": ["State"], "run": name, "text": "s"}
    assert row["t"].items() >= {"type": "TRANSITION", "action": "x", "log_pb": ["NaN"]}.items()
    ends = [row["s"], row["s"] | {"text": "a"}]
    assert row["nested"] == {"path": {"nodes": ends, "relationships": [row["t"]]}}
    assert result.table().to_dict("records") == [row]
