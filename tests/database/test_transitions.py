"""Rankings of transitions against a naive computation, over random runs and ranges."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gflowstate import open_run
from gflowstate.ingest.importer import import_run
from tests.support import naive, stored_graph, walk, write_log
from tests.support.drawn import DIRECTIONS, METRICS, SEEDS, SPANS, close


def check_transitions(records, run, metric, direction, lowest, stops, span, limit, offset):
    expected = naive.values(records, metric, direction, span, stops)
    table = run.transitions(metric, direction, lowest, limit, offset, iterations=span, stops=stops)
    best = sorted((value for _, value in expected.values()), reverse=not lowest)
    assert table["value"].tolist() == close(best[offset : offset + limit])
    assert not table.duplicated(["source", "target", "action"]).any()
    for *key, count, value in table[["source", "target", "action", "count", "value"]].to_numpy():
        assert (count, value) == close(expected[naive.identity(*key)])


@settings(max_examples=150)
@given(
    SEEDS,
    METRICS,
    DIRECTIONS,
    st.booleans(),
    st.booleans(),
    SPANS,
    st.sampled_from([1, 7, 500]),
    st.sampled_from([0, 5]),
)
def test_transitions(stored, seed, metric, direction, lowest, stops, span, limit, offset):
    check_transitions(*stored(seed), metric, direction, lowest, stops, span, limit, offset)


@settings(max_examples=20)
@given(SEEDS, METRICS, st.booleans())
def test_pages_of_transitions_join_up_despite_ties(stored, seed, metric, lowest):
    run = stored(seed)[1]
    pages = [run.transitions(metric, lowest=lowest, limit=9, offset=at) for at in (0, 9, 18)]
    whole = run.transitions(metric, lowest=lowest, limit=27)
    assert [row for page in pages for row in page.values.tolist()] == whole.values.tolist()


@given(SEEDS, METRICS, SPANS, st.integers(1, 4))
def test_a_least_count(stored, seed, metric, span, least):
    records, run = stored(seed)
    expected = [n for n, _ in naive.values(records, metric, span=span).values() if n >= least]
    table = run.transitions(metric, limit=1_000, iterations=span, min_count=least)
    assert sorted(table["count"]) == sorted(expected)


def test_two_actions_with_one_result_keep_their_own_probabilities(load):
    def step(action, p):
        return walk(["A", "AA"], actions=[action], log_pf=[math.log(p)])

    run = load([step("prepend A", 0.1)] + [step("append A", 0.9)] * 9)
    assert run.children("A")[["action", "count", "probability"]].values.tolist() == [
        ["append A", 9, close(0.9)],
        ["prepend A", 1, close(0.1)],
    ]
    assert run.history("A", "AA", "prepend A")["forward"].tolist() == close([0.1])
    assert run.steps()["action"].tolist() == ["prepend A"] + ["append A"] * 9
    assert run.info.transitions == 2


@pytest.mark.parametrize("seed", range(3))
def test_appends_in_any_order_give_the_histories_of_one_import(
    database, load, name, tmp_path, seed
):
    """Stretches with and without unknown steps, which overlap and reach back."""
    rng = random.Random(seed)
    records, end = [], 0
    for _ in range(25):
        start = max(0, end - rng.choice([0, 0, 1, 1, 5, 100]))
        iterations, unknown = range(start, start + rng.choice([1, 10, 50])), rng.choice([0, 0, 0.5])
        piece = [
            walk("sa", i, log_pf=[None if rng.random() < unknown else -rng.random() for _ in "ab"])
            for i in iterations
            for _ in range(2)
        ]
        records, end = records + piece, max(end, iterations.stop)
        import_run(write_log(tmp_path / "log.jsonl", piece, "a"), name)
    assert stored_graph(database, name) == stored_graph(database, load(records).info.name)
    for metric in ("probability", "variance", "change", "frequency"):
        for span in (None, sorted(rng.sample(range(end), 2))):
            check_transitions(records, open_run(name), metric, "forward", False, True, span, 2, 0)


@pytest.fixture(scope="module")
def drifting(load):
    """Long and short histories with gaps, unknowns, trends and constants, to shortlist from."""
    rng = random.Random(1)
    records = []
    for n in range(100):
        level, trend = rng.random(), rng.uniform(-1, 1) * (n % 3 > 0)
        noise, rate = rng.random() * (n % 4 > 0), rng.random() / (1 if n < 40 else 30)
        for i in range(400):
            unknown = (n % 5 == 0 and rng.random() < 0.6) or (n % 7 == 0 and 50 <= i < 260)
            move = None if unknown else -1.5 - level + trend * i / 400 - noise * rng.random() / 4
            if rng.random() < rate:
                records.append(
                    walk(["s", str(n)], i, log_pf=[move, -level], log_pb=[-noise * rng.random()])
                )
    run = load(records)
    return lambda: (records, run)


LONG_SPANS = st.lists(st.integers(0, 399), min_size=2, max_size=2).map(sorted)


@settings(max_examples=200)
@given(
    METRICS, DIRECTIONS, st.booleans(), st.booleans(), LONG_SPANS, st.sampled_from([1, 4, 30, 200])
)
def test_the_shortlist_never_drops_a_transition(
    drifting, metric, direction, lowest, stops, span, limit
):
    check_transitions(*drifting(), metric, direction, lowest, stops, span, limit, 0)


@settings(max_examples=30)
@given(METRICS, DIRECTIONS, st.booleans(), LONG_SPANS)
def test_the_shortlist_keeps_the_order_of_ties(drifting, metric, direction, lowest, span):
    top, every = (
        drifting()[1].transitions(metric, direction, lowest, limit, iterations=span)
        for limit in (6, 200)
    )
    assert top.values.tolist() == every[:6].values.tolist()
