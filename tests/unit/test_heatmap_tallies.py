"""The heatmap's sums of actions, against a count of the steps one by one."""

import math
from collections import defaultdict

import numpy as np
import pytest

from gflowstate.analysis import tallies
from tests.support import runs


@pytest.mark.parametrize("by_depth", [False, True])
@pytest.mark.parametrize("span", [(0, 35), (5, 20), (10, 10), (11, 14)])
def test_blocks_and_their_cut_ends_add_up_to_the_steps(logged, monkeypatch, by_depth, span):
    monkeypatch.setattr(tallies, "BLOCK_STEPS", 20)
    run = logged(runs.awkward(1, samples=120))
    expected = defaultdict(list)
    for step in run.steps(iterations=span).dropna(subset="action").itertuples():
        expected[step.action, step.step if by_depth else step.iteration].append(
            math.exp(step.log_pf)
        )
    columns = run.snapshot().columns
    tally = tallies.ActionTallies(columns, "log_pf", by_depth).within(span)
    names = np.array(columns.text_column(tally.row, "actions").to_pylist())
    assert tally.steps[tally.row >= 0].sum() == sum(map(len, expected.values()))
    for (action, x), ps in expected.items():
        (steps,), (mean,) = tally.sums(np.where((names == action) & (tally.x == x), 0, -1), 1)
        known = [p for p in ps if math.isfinite(p)]
        assert steps == len(ps)
        assert mean == pytest.approx(np.mean(known) if known else math.nan, nan_ok=True)
