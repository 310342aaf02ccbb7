"""Groups of similar objects, and what a box in the ranking holds."""

import numpy as np
import pandas as pd
import pytest

from gflowstate.analysis.ranking import crossing
from tests.support import walk


def test_a_grouped_line_starts_when_its_mode_is_found(logged):
    def reward(x):
        return max(0.01, 1 - abs(x - 10) / 10, 1 - abs(x - 90) / 10)

    run = logged([walk(["s", f"[{x}, 0]"], x, reward=reward(x)) for x in range(100)])
    ranks = run.ranking(grouped=True)
    assert ranks.groupby("line")["iteration"].min().tolist() == [5, 85]


@pytest.mark.parametrize("seed", range(5))
def test_a_box_holds_the_lines_that_pass_through_it(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(100, 8, replace=False))
    ranks = pd.DataFrame({"iteration": np.repeat(times, 5), "rank": np.tile(np.arange(1, 6), 8)})
    (x0, x1), (y0, y1) = np.sort(rng.uniform(0, 100, 2)), np.sort(rng.uniform(0, 6, 2))
    until = dict(zip(times, [*times[1:], 100.5], strict=True))
    expected = [y0 < r < y1 and t < x1 and until[t] > x0 for t, r in ranks.to_numpy()]
    box = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    assert crossing(ranks, 100, box).tolist() == expected
