"""Runs trained with third-party libraries, against figures computed from their files."""

import gzip
import json
import math

import numpy as np
import pytest

from gflowstate.analysis import outline
from gflowstate.queries import neighbours
from gflowstate.queries.transitions import Measure
from tests.support import cypher, naive, reference

COUNTS = {
    "grid-discovery.jsonl.gz": (16_016, 168_775, 400, 760, 168),
    "grid-healthy.jsonl.gz": (6_416, 116_019, 400, 760, 399),
    "grid-collapse.jsonl.gz": (5_136, 42_913, 400, 759, 354),
    "molecules.jsonl.gz": (3_200, 40_532, 32_966, 33_735, 3_196),
    "mila-grid.db": (13_620, 175_518, 400, 760, 396),
}


@pytest.mark.parametrize("file", COUNTS)
def test_counts(database, trained, file):
    info = trained(file).info
    query = "MATCH (a:State {run: $run})-[t:TRANSITION]->(b) RETURN count(DISTINCT [a, b]) AS pairs, count(t) AS moves"
    ((pairs, moves),) = map(dict.values, cypher(database, query, run=info.name))
    assert (info.samples, info.steps, info.states, pairs, info.objects) == COUNTS[file]
    assert moves == info.transitions


@pytest.mark.parametrize(
    ("span", "first_move", "varied", "through", "ranks"),
    [
        (
            None,
            (7_698, 0.483752, 0.098585),
            ("[3, 0]", "[4, 0]", 0.077699),
            164,
            ["[2, 3]", "[3, 2]", "[2, 2]"],
        ),
        (
            (3_000, 5_000),
            (2_726, 0.429563, -0.074917),
            ("[17, 4]", "[17, 5]", 0.002853),
            145,
            ["[16, 2]", "[16, 3]", "[17, 2]"],
        ),
    ],
)
def test_grid_discovery(trained, span, first_move, varied, through, ranks):
    run = trained("grid-discovery.jsonl.gz")
    for metric, expected in zip(("frequency", "probability", "change"), first_move, strict=True):
        table = run.transitions(metric, limit=800, iterations=span).set_index(["source", "target"])
        assert table["value"]["[0, 0]", "[1, 0]"] == pytest.approx(expected, abs=1e-6)
    best = run.transitions("variance", limit=1, iterations=span).iloc[0]
    assert (best["source"], best["target"], round(best["value"], 6)) == varied
    assert len(run.trajectories(through=("[9, 2]", "[10, 2]"), iterations=span)) == through
    assert run.ranking(top=3, iterations=span)["state"].tolist()[-3:] == ranks


@pytest.mark.parametrize(
    ("file", "span", "figures"),
    [
        (
            "grid-discovery.jsonl.gz",
            (4_501, 5_000),
            {"log_z": 4.409, "correlation": 0.990, "correlation_forward": 0.095},
        ),
        ("grid-healthy.jsonl.gz", (1_501, 2_000), {"log_z": 4.801}),
        ("mila-grid.db", (5_810, None), {"correlation": 0.998, "correlation_forward": 0.311}),
    ],
)
def test_health(trained, file, span, figures):
    row = trained(file).health(span, window=10_000).iloc[0]
    assert row[list(figures)].to_dict() == pytest.approx(figures, abs=1e-3)


@pytest.mark.parametrize(
    ("file", "count"), [("grid-discovery.jsonl.gz", 314), ("mila-grid.db", 565)]
)
def test_trajectories_that_stop_at_once(trained, file, count):
    assert trained(file).history("[0, 0]")["count"].sum() == count


def test_the_original_tools_traps(trained):
    assert trained("mila-grid.db").info.validation == 400
    defaults = trained("mila-grid-defaults.db").samples()
    assert (
        len(defaults) == 300
        and defaults["log_pb"].isna().all()
        and defaults["log_pf"].notna().all()
    )
    tetris = trained("mila-tetris-replay.db").samples()
    assert len(tetris) == 30 and tetris["state"].str.contains("\n").all()


def test_molecule_chains(database, trained):
    run = trained("molecules.jsonl.gz")
    snapshot, best = run.snapshot(), run.ranking(top=1).iloc[-1]["state"]
    assert best == "Cn1cc(C2CCOC2)c(-c2ccc(C3CCNC3)cc2)n1"
    links = """MATCH (s:State {run: 'molecules'}) WHERE NOT EXISTS { (s)<-[:ENDS_AT]-() }
    AND COUNT { MATCH (s)-->(b) RETURN DISTINCT b } = 1 AND COUNT { MATCH (s)<--(a) RETURN DISTINCT a } = 1
    RETURN count(s) AS by_states, sum(toInteger(COUNT { (s)--() } = 2)) AS by_transitions"""
    chains = outline.Chains(snapshot.columns)
    assert cypher(database, links) == [
        {"by_states": 28_630, "by_transitions": chains.is_link.sum()}
    ]
    ((sample, _, states),) = run.trajectories(ending=best).to_numpy()
    merged, plain = (
        outline.selected(chains, np.array([sample]), merge, 80) for merge in (True, False)
    )
    assert len(merged.paths) < len(plain.paths) == len(states) - 1
    (chain,) = neighbours.edges(
        snapshot, [max(merged.paths, key=len)], Measure(snapshot.columns.span())
    )
    with gzip.open(reference("molecules.jsonl.gz")) as file:
        record = json.loads(file.readlines()[sample])
    moves = [step for step in naive.steps(record) if step[1] is not None][-len(chain.actions) :]
    assert chain.value == pytest.approx(math.prod(math.exp(move[3]) for move in moves))
    assert len(chain.actions) > 5 and all(chain.actions)


def test_every_molecule_is_shown_with_the_steps_that_it_took(trained):
    run = trained("molecules.jsonl.gz")
    columns = run.snapshot().columns
    with gzip.open(reference("molecules.jsonl.gz")) as file:
        logged = [step for line in file for step in naive.steps(json.loads(line))]
    shown = zip(logged, columns.labels(columns.steps.transition), strict=True)
    assert all(step[2] == label for step, label in shown if step[1] is not None)
