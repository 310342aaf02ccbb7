"""Each query against a naive computation, over random runs and ranges."""

import math
from statistics import fmean, pvariance

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gflowstate import GFlowStateError, open_run
from tests.support import naive, runs, walk
from tests.support.drawn import SEEDS, SPANS, TEXTS, close


@given(SEEDS, TEXTS, SPANS, st.booleans())
def test_children(stored, seed, state, span, stops):
    records, run = stored(seed)
    counts = naive.values(records, "frequency", span=span, stops=stops)
    means = naive.values(records, "probability", span=span, stops=stops)
    found = {
        naive.identity(state, row.state, row.action): (row.count, row.probability)
        for row in run.children(state, span, stops).itertuples()
    }
    assert found == {
        key: (count, close(means.get(key, (0, None))[1]))
        for key, (count, _) in counts.items()
        if key[0] == state
    }


@given(SEEDS, TEXTS, TEXTS | st.none(), SPANS)
def test_history(stored, seed, source, target, span):
    records, run = stored(seed)
    expected = {
        (key, row[0]): list(map(close, row[1:]))
        for key, rows in naive.histories(records, span).items()
        for row in rows
        if key[:2] == (source, target)
    }
    table = run.history(source, target, span)
    assert len(table) == len(expected) and table["iteration"].is_monotonic_increasing
    assert expected == {
        (naive.identity(source, target, action), iteration): rest
        for iteration, action, *rest in table.values.tolist()
    }
    for action in set(table["action"].dropna()):
        own = table[table["action"] == action].reset_index(drop=True)
        assert run.history(source, target, span, action=action).equals(own)


@given(SEEDS, st.none() | st.lists(st.integers(-1, 130), max_size=5), SPANS)
def test_steps(stored, seed, samples, span):
    records, run = stored(seed)
    expected = [
        [number, record["iteration"], step, *named, close(forward), close(backward)]
        for number, record in naive.in_range(records, span)
        if samples is None or number in samples
        for step, (*named, forward, backward) in enumerate(naive.steps(record))
    ]
    table = run.steps(samples, span).astype(object)
    for name in ("target", "action"):
        table[name] = table[name].where(table[name].notna(), None)
    assert table.values.tolist() == expected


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
