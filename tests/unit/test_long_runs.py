"""What works in batches or on subsets must give what the plain way gives."""

import random
import tracemalloc
import weakref
from collections import Counter, defaultdict

import numpy as np
import pytest

from gflowstate.analysis import decisions, histories, parts
from gflowstate.analysis.histories import StepIndex
from gflowstate.analysis.words import WordLists
from gflowstate.environments import text
from tests.support import runs, walk


def strings(seed, count=300, letters="ABC"):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=rng.randrange(9))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_runs_of_words_are_found_within_objects_and_not_across_them(seed):
    lists = WordLists.of(texts := strings(seed))
    for wanted in ("A", "CA", "BBB", "ABCA"):
        found = lists.having([lists.words.index(letter) for letter in wanted])
        assert found.tolist() == [wanted in one for one in texts]
    chosen = np.array([7, 3, 299, 3])
    counts = lists.among(chosen).counts().toarray().tolist()
    assert counts == [[texts[at].count(word) for word in lists.words] for at in chosen]


@pytest.mark.parametrize("seed", range(3))
def test_the_index_of_steps_is_the_same_in_blocks(logged, monkeypatch, seed):
    monkeypatch.setattr(histories, "BLOCK_STEPS", 17)
    columns = logged(runs.awkward(seed, samples=120)).snapshot().columns
    first, last = columns.span()
    index, expected = StepIndex(columns, (first + 1, last)), defaultdict(list)
    for row, iteration in sorted(enumerate(columns.iteration[columns.owner]), key=lambda x: x[1]):
        if iteration > first:
            expected[columns.steps.transition[row]].append(row)
    for transition in range(columns.size("transitions")):
        assert index.rows([transition]).tolist() == expected[transition]
    every = np.arange(columns.size("transitions"))
    blocked = index.histories(every)
    monkeypatch.setattr(histories, "BLOCK_STEPS", 10**6)
    np.testing.assert_equal(vars(blocked), vars(index.histories(every)))


def test_long_texts_are_counted_in_little_memory():
    texts = ["".join(strings(seed, 2_000, "ACGTé")) for seed in range(20)] * 25 + ["", "A"]
    tracemalloc.start()
    counts = text.ngram_counts(texts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * sum(map(len, texts))
    assert counts.sum(axis=1).tolist() == [
        sum(max(0, len(one.encode()) - skip) for skip in range(3)) for one in texts
    ]
    assert (counts[[0, 499, 501]] == text.ngram_counts([texts[0], texts[499], "A"])).all()


def test_groups_can_be_estimated_from_evenly_spread_samples(logged):
    texts = strings(0, 3_000, "ABCDEF")
    run = logged([walk(["^", one], n) for n, one in enumerate(texts)], environment="sequence")
    exact, some = (run.groups("length", examine=n).set_index("group") for n in (None, 800))
    assert exact["samples"].to_dict() == Counter(map(len, texts))
    assert some["samples"].sum() == 800 and (some["share"] - exact["share"]).abs().max() < 0.03
    samples = run.snapshot().columns.samples
    whole, later = (parts.examined(table, 500)["sample"] for table in (samples, samples[300:]))
    assert np.diff(whole).max() <= 13 and set(whole[whole >= 300]) <= set(later)


def test_what_is_remembered_of_parts_is_freed_without_a_collection(logged):
    snapshot = logged([walk(["^", "AB"])], environment="sequence").snapshot()
    anatomy = parts.Anatomy(snapshot.columns, snapshot.environment)
    assert anatomy.with_tokens("AB").tolist() == [True]
    alive = weakref.ref(anatomy)
    del anatomy
    assert alive() is None


def test_slight_variants_of_a_motif_are_not_listed(logged):
    texts = strings(1, 20_000)
    records = [
        walk(["^", one], log_reward=3 * ("AB" in one) + 0.05 * ("CCCC" in one)) for one in texts
    ]
    found = logged(records, environment="sequence").parts()["part"].tolist()
    assert found[0] == "AB" and sorted(found[1:]) == ["A", "B", "C"]


def test_the_decisions_of_a_long_run_are_those_of_its_last_steps(logged, monkeypatch):
    records = [
        walk("s" + "ab"[n % 2], n, log_pf=[np.log(0.5)], log_pb=[0], reward=1 + n % 2 * (n >= 80))
        for n in range(100)
    ]
    monkeypatch.setattr(decisions, "MOST_STEPS", 20)
    table = logged(records).decisions().set_index("target")
    assert table["wanted"].to_dict() == pytest.approx({"a": 1 / 3, "b": 2 / 3})


def test_a_part_that_is_rewarded_each_time_is_one_part(logged):
    records = [walk(["^", one], log_reward=1.5 * one.count("AB")) for one in strings(2, 2_000)]
    found = logged(records, environment="sequence").parts()
    assert found["part"][0] == "AB" and sorted(found["part"][1:]) == ["A", "B", "C"]
    assert found["reward_effect"].tolist() == pytest.approx([1.5, 0, 0, 0], abs=1e-6)
