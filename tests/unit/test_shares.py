"""Shares over time, the members of a part or group, and the Pareto plot."""

import random

import numpy as np
import pandas as pd
import pytest

from gflowstate.analysis import parts, shares
from gflowstate.plots.trade_off import Objective, trade_off
from gflowstate.ui import members
from gflowstate.ui.selection import Selection
from tests.support import eventually, walk


@pytest.mark.parametrize(("seed", "size", "last"), [(0, 3_000, 999), (1, 40, 3), (2, 5, 0)])
def test_shares_are_those_of_each_window(seed, size, last):
    rng = np.random.default_rng(seed)
    iteration, has = rng.integers(0, last + 1, size) * 7, rng.random((3, size)) < 0.3
    group, rows = np.nonzero(has)
    found = shares.course(iteration, rows, group, 3)

    def share(span):
        return has[:, (iteration >= span[0]) & (iteration <= span[1])].mean(axis=1)

    assert pytest.approx(np.array(list(map(share, found.spans)))) == found.shares.T
    assert [found.early, found.late] == pytest.approx(np.array(list(map(share, found.ends))))
    assert (found.ends[0, 0], found.ends[1, 1]) == (iteration.min(), iteration.max())


def test_one_early_outlier_does_not_shrink_the_targets():
    iteration, d = np.arange(1_000), np.zeros(1_000)
    d[[3, 4]] = -12
    members = (iteration, iteration % 4 // 3, 2)
    assert shares.targets(iteration, d, *members) == pytest.approx([0.75, 0.25], abs=0.01)
    d[-1] = -12
    assert np.isnan(shares.targets(iteration, d, *members)).all()


def test_a_part_or_a_group_selects_the_samples_that_were_counted(logged):
    rng = random.Random(0)
    words = ["".join(rng.choices("ABCD", k=rng.randint(2, 7))) for _ in range(600)]
    records = [walk(["", w], log_reward=3.0 * ("ABC" in w) + rng.random()) for w in words]
    run = logged(records, environment="sequence")

    def chosen(*selection):
        mask, is_whole = members.of(run.snapshot(), Selection(*selection), [])
        return is_whole and mask.tolist()

    assert chosen("part", ("ABC",)) == ["ABC" in word for word in words]
    assert chosen("part", ("A & D",)) == [{"A", "D"} <= set(word) for word in words]
    assert not any(chosen("part", ("",)))
    for part, count in run.parts()[["part", "samples"]].to_numpy():
        assert sum(chosen("part", (part,))) == count
    assert chosen("attribute", ("length", "3")) == [len(word) == 3 for word in words]


def test_a_slow_selection_starts_with_the_objects_that_were_examined(logged, monkeypatch):
    pytest.importorskip("rdkit")
    for module in (parts, members):
        monkeypatch.setattr(module, "EXAMINED_OBJECTS", 20)
    texts = ["C" * (1 + n // 2) + ("O", "N")[n % 2] for n in range(100)]
    run = logged([walk(["", text]) for text in texts], environment="molecule")
    examined = run.parts().set_index("part").loc["*O", "samples"]
    selection, expected = Selection("part", ("*O",)), [text.endswith("O") for text in texts]
    mask, is_whole = members.of(run.snapshot(), selection, [])
    assert not is_whole and 0 < mask.sum() == examined < 50 and np.all(mask <= expected)
    eventually(lambda: members.of(run.snapshot(), selection, [])[1])
    assert members.of(run.snapshot(), selection, [])[0].tolist() == expected


@pytest.mark.parametrize("lowest", [False, True])
def test_the_plotted_front_is_what_nothing_beats(lowest):
    points = np.random.default_rng(0).random((60, 2))
    table = pd.DataFrame({"key": range(60), "a": points[:, 0], "b": points[:, 1]})
    front = trade_off(table, Objective("a", "A", lowest), Objective("b", "B")).data[1]
    scores = points * [-1 if lowest else 1, 1]
    unbeaten = {f"object:{n}" for n, own in enumerate(scores) if not (scores > own).all(1).any()}
    assert set(front.customdata) == unbeaten
