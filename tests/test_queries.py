"""Each query against a naive computation, over random runs and ranges."""

import math
import random
from statistics import fmean, pvariance

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gflowstate import GFlowStateError, open_run
from gflowstate.ingest import append
from gflowstate.ingest.importer import import_run
from tests.support import cypher, naive, runs, stored_graph, walk, write_log

SEEDS = st.integers(0, 3)
SPANS = st.none() | st.tuples(st.integers(-2, 30), st.integers(0, 40))
METRICS = st.sampled_from(["probability", "variance", "change", "frequency"])
DIRECTIONS = st.sampled_from(["forward", "backward"])
TEXTS = st.sampled_from([*runs.TEXTS, "rare 3", "unheard of"])


def close(expected):
    return pytest.approx(
        math.nan if expected is None else expected, rel=1e-9, abs=1e-13, nan_ok=True
    )


@pytest.fixture(scope="module")
def stored(database, tmp_path_factory):
    """Odd seeds are imported in pieces, so that the queries also meet appended graphs."""
    found = {}
    for seed in range(4):
        records, log = runs.awkward(seed, samples=120), tmp_path_factory.mktemp("log") / "log.jsonl"
        piece = 30 if seed % 2 else 120
        for start in range(0, 120, piece):
            import_run(write_log(log, records[start : start + piece], "a"), f"awkward-{seed}")
        found[seed] = records, open_run(f"awkward-{seed}")
    return lambda seed: found[seed]


def check_transitions(records, run, metric, direction, lowest, stops, span, limit, offset):
    expected = naive.values(records, metric, direction, span, stops)
    table = run.transitions(metric, direction, lowest, limit, offset, iterations=span, stops=stops)
    best = sorted((value for _, value in expected.values()), reverse=not lowest)
    assert table["value"].tolist() == close(best[offset : offset + limit])
    assert not table.duplicated(["source", "target"]).any()
    for source, target, count, value in table[["source", "target", "count", "value"]].to_numpy():
        assert (count, value) == close(expected[source, target])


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


def test_long_histories_with_pages_and_tails(database, load, name, tmp_path, monkeypatch):
    monkeypatch.setattr(append, "WHOLE_ENTRIES", 100)
    monkeypatch.setattr(append, "TAIL_ENTRIES", 40)
    rng = random.Random(0)
    records = [
        walk(
            "s" + rng.choice("ab") + "c",
            i,
            log_pf=[rng.choice([None, -rng.random(), -rng.random()]), -0.7, -rng.random()],
            log_pb=[0.0, -rng.random()],
        )
        for i in [*range(420), 17, 419, *range(420, 470)]
        for _ in range(3)
    ]
    for start, end in zip(
        cuts := [0, 700, 800, 901, 1000, 1261, 1300, 1390], [*cuts[1:], None], strict=True
    ):
        import_run(write_log(tmp_path / "log.jsonl", records[start:end], "a"), name)
    assert cypher(
        database, "MATCH ()-[t {run: $run}]->() WHERE t.tail_counts IS NOT NULL RETURN t", run=name
    )
    assert stored_graph(database, name) == stored_graph(database, load(records).info.name)
    run = open_run(name)
    for span in [
        None,
        (0, 63),
        (1, 64),
        (64, 191),
        (400, 469),
        *(sorted(rng.sample(range(470), 2)) for _ in range(6)),
    ]:
        for metric in ("probability", "variance", "change", "frequency"):
            check_transitions(
                records, run, metric, rng.choice(["forward", "backward"]), False, True, span, 10, 0
            )
    assert run.transitions("variance", lowest=True, limit=2)["value"].tolist() == close([0, 0])
    assert len(run.trajectories(through="s")) == len(records)


@pytest.fixture(scope="module")
def drifting(load):
    """Forty long histories with gaps, unknowns, trends and constants, for the bounds to prune."""
    rng = random.Random(1)
    shapes = [
        (rng.random(), rng.uniform(-1, 1) * (n % 3 > 0), rng.random() * (n % 4 > 0), rng.random())
        for n in range(40)
    ]
    records = [
        walk(
            ["s", str(n)],
            i,
            log_pf=[
                None
                if n % 5 == 0 and rng.random() < 0.6
                else -1.5 - level + trend * i / 400 - noise * rng.random() / 4,
                -level,
            ],
        )
        for i in range(400)
        for n, (level, trend, noise, rate) in enumerate(shapes)
        if rng.random() < rate
    ]
    run = load(records)
    return lambda: (records, run)


@given(
    METRICS,
    st.booleans(),
    st.booleans(),
    st.lists(st.integers(0, 399), min_size=2, max_size=2),
    st.sampled_from([1, 4, 30]),
)
def test_bounds_never_drop_a_transition(drifting, metric, lowest, stops, span, limit):
    check_transitions(*drifting(), metric, "forward", lowest, stops, sorted(span), limit, 0)


@given(SEEDS, TEXTS, SPANS, st.booleans())
def test_children(stored, seed, state, span, stops):
    records, run = stored(seed)
    counts = naive.values(records, "frequency", span=span, stops=stops)
    means = naive.values(records, "probability", span=span, stops=stops)
    found = {
        row.state: (row.count, row.probability)
        for row in run.children(state, span, stops).itertuples()
    }
    assert found == {
        pair[1]: (count, close(means.get(pair, (0, None))[1]))
        for pair, (count, _) in counts.items()
        if pair[0] == state
    }


@given(SEEDS, TEXTS, TEXTS | st.none(), SPANS)
def test_history(stored, seed, source, target, span):
    records, run = stored(seed)
    expected = naive.histories(records, span).get((source, target), [])
    assert run.history(source, target, span).values.tolist() == [
        list(map(close, row)) for row in expected
    ]


@given(SEEDS, st.none() | TEXTS | st.tuples(TEXTS, TEXTS), st.none() | TEXTS, SPANS)
def test_trajectories(stored, seed, through, ending, span):
    records, run = stored(seed)
    expected = [
        [number, record["iteration"], naive.path(record)]
        for number, record in naive.in_range(records, span)
        if through in (None, *record["states"], *(step[:2] for step in naive.steps(record)))
        and ending in (None, record["states"][-1])
    ]
    assert run.trajectories(through, ending, span).values.tolist() == expected


@given(
    SEEDS,
    st.sampled_from(["reward", "loss", "score"]),
    st.integers(1, 12),
    st.booleans(),
    st.booleans(),
    SPANS,
)
def test_ranking(stored, seed, metric, top, lowest, cumulative, span):
    records, run = stored(seed)
    table = run.ranking(metric, top, lowest, cumulative, span)[
        ["iteration", "rank", "state", "value"]
    ]
    assert list(map(tuple, table.to_numpy())) == naive.ranking(
        records, metric, top, lowest, cumulative, span
    )


@pytest.mark.parametrize("metric", ["reward", "score"])
def test_ranking_of_many_samples(load, metric):
    records = runs.awkward(9, samples=1_500, iterations=40)
    table = load(records).ranking(metric, top=6)[["iteration", "rank", "state", "value"]]
    assert list(map(tuple, table.to_numpy())) == naive.ranking(
        records, metric, 6, False, True, None
    )


@given(SEEDS, SPANS)
def test_samples(stored, seed, span):
    records, run = stored(seed)
    table, expected = run.samples(span), naive.in_range(records, span)
    assert table["sample"].tolist() == [number for number, _ in expected]
    for row, (_, record) in zip(table.itertuples(), expected, strict=True):
        steps = record.get("log_pf", [None])
        assert (row.iteration, row.state, row.reward) == (
            record["iteration"],
            record["states"][-1],
            record["reward"],
        )
        assert row.log_pf == close(None if None in steps else sum(steps))
        assert row.score == close(record["metrics"].get("score"))


@pytest.fixture(scope="module")
def skewed(load):
    records = runs.exact_grid(range(60), side=9, weight=lambda cell: (1 + cell[0]) * (cell[1] < 7))
    for number, record in enumerate(records):
        record["loss"] = number % 7
        record["log_pf"][0] += math.sin(number) / 10
    validation = [entry for entry in runs.grid_validation(9) if not entry["state"].startswith("[8")]
    return records, validation, load(validation + records, environment="grid")


def nearest_bin(bins):
    def find(text):
        x, y = map(int, text.strip("[]").split(","))
        return bins["bin"][np.hypot(bins["x"] - x, bins["y"] - y).idxmin()]

    return find


@pytest.mark.parametrize(("span", "across"), [(None, 3), ((10, 25), 7), ((40, 40), 11)])
def test_bins(skewed, span, across):
    records, validation, run = skewed
    chosen = [record for _, record in naive.in_range(records, span)]
    bins = run.bins(span, across)
    bin_of = nearest_bin(bins)
    centre = {
        i: fmean(naive.discrepancy(r) for r in chosen if r["iteration"] == i)
        for i in {r["iteration"] for r in chosen}
    }
    all_objects, all_reward = (
        len({r["states"][-1] for r in chosen}),
        sum(v["reward"] for v in validation),
    )

    def balance(seen, all_seen, reference, all_reference):
        if not seen or not reference:
            return 1 if seen else -1
        return math.tanh(math.log((seen / reference) / (all_seen / all_reference)))

    homes = {
        text: bin_of(text)
        for text in {r["states"][-1] for r in chosen} | {v["state"] for v in validation}
    }
    for row in bins.itertuples():
        inside = [r for r in chosen if homes[r["states"][-1]] == row.bin]
        rewards = [v["reward"] for v in validation if homes[v["state"]] == row.bin]
        objects = len({r["states"][-1] for r in inside})
        assert (row.samples, row.objects, row.validation) == (len(inside), objects, len(rewards))
        assert row.loss == close(fmean(r["loss"] for r in inside) if inside else None)
        assert row.correlation == close(
            naive.pearson([math.log(r["reward"]) for r in inside], list(map(naive.flow, inside)))
        )
        assert row.imbalance == close(
            fmean(naive.discrepancy(r) - centre[r["iteration"]] for r in inside) if inside else None
        )
        assert row.coverage == close(balance(objects, all_objects, len(rewards), len(validation)))
        enough = max(len(inside), len(chosen) * sum(rewards) / all_reward) >= 5
        assert row.reward_coverage == close(
            balance(len(inside), len(chosen), sum(rewards), all_reward) if enough else None
        )


def test_health(skewed):
    records, _, run = skewed
    table = run.health((5, 54), window=20)
    assert table[["first", "last"]].values.tolist() == [[5, 24], [25, 44], [45, 54]]
    for row in table.itertuples():
        inside = [r for _, r in naive.in_range(records, (row.first, row.last))]
        ends = [r["states"][-1] for r in inside]
        earlier = {r["states"][-1] for r in records if r["iteration"] < row.first}
        d = list(map(naive.discrepancy, inside))
        assert (row.objects, row.new_objects) == (len(set(ends)), len(set(ends) - earlier))
        assert row.effective_objects == close(
            math.exp(-fmean(math.log(ends.count(e) / len(ends)) for e in ends))
        )
        assert row.top_reward == close(
            fmean(sorted({r["states"][-1]: r["reward"] for r in inside}.values())[-10:])
        )
        assert row.d_variance == close(pvariance(d))
        assert row.log_z == close(math.log(fmean(math.exp(-x) for x in d)))
        assert row.slope == close(
            np.polyfit([math.log(r["reward"]) for r in inside], list(map(naive.flow, inside)), 1)[0]
        )
        bins = run.bins((row.first, row.last))
        target = bins["expected"] / len(inside)
        assert row.reward_covered == close(target[bins["samples"] > 0].sum())
        assert row.total_variation == close(
            (bins["samples"] / len(inside) - target).abs().sum() / 2
        )


def test_a_perfect_sampler_has_correlation_1_and_imbalance_0(load):
    bins = load(runs.exact_grid(range(200)), environment="grid").bins()
    assert bins["correlation"].notna().sum() >= 10
    assert bins["correlation"].dropna().to_numpy() == pytest.approx(1)
    assert bins["imbalance"].to_numpy() == pytest.approx(0, abs=1e-9)


def test_rewards_that_exist_only_as_logs_keep_their_order(load):
    run = load([walk("sa", log_reward=-801), walk("sb", log_reward=-800), walk("sc", reward=0)])
    assert run.ranking()["state"].tolist() == ["b", "a", "c"]


def test_an_empty_range_gives_empty_tables(skewed):
    run, span = skewed[2], (500, 600)
    tables = [
        run.samples(span),
        run.ranking(iterations=span),
        run.transitions(iterations=span),
        run.children("[0, 0]", span),
    ]
    tables += [
        run.trajectories(iterations=span),
        run.health(span),
        run.diagnose(span),
        run.history("[0, 0]", "[0, 1]", span),
    ]
    assert [len(table) for table in tables] == [0] * 8
    assert run.bins(span)["samples"].sum() == 0


def test_a_metric_with_a_built_in_name_does_not_replace_it(load):
    samples = load([walk("sa", metrics={"reward": 7, "x": 8})]).samples()
    assert samples[["reward", "metrics.reward", "metrics.x"]].values.tolist() == [[1, 7, 8]]


@pytest.mark.parametrize(
    "call",
    [
        lambda run: run.transitions("entropy"),
        lambda run: run.transitions(direction="up"),
        lambda run: run.ranking("qed"),
        lambda run: run.samples(5),
        lambda run: run.children([0, 0]),
        lambda run: open_run("no such run"),
    ],
)
def test_wrong_arguments_are_explained(skewed, call):
    with pytest.raises(GFlowStateError, match=r"must be|text|no run"):
        call(skewed[2])
