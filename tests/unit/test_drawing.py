"""What the DAG View draws, and where."""

import math
import random
from itertools import combinations, pairwise

import numpy as np
import pytest

from gflowstate.analysis import outline, placing
from gflowstate.environments.guarded import Picture
from gflowstate.ui.contrast import side_by_side
from tests.support import walk


def texts(columns, drawn):
    return "".join(columns.texts_of(drawn.states))


def test_a_long_trajectory_winds_over_rows_with_each_step_beside_the_last():
    node, steps = (108, 72), list(pairwise(range(14)))
    placed = placing.place(14, steps, node, (90, 42), (760, 300))
    assert placed.zoom > 0.7 and len(set(placed.xy[:, 1])) == 3
    assert all(np.count_nonzero(placed.xy[a] != placed.xy[b]) == 1 for a, b in steps)
    assert all((np.abs(p - q) > node).any() for p, q in combinations(placed.xy, 2))
    assert len(set(placing.place(14, steps, node, (90, 42), None).xy[:, 1])) == 1


def test_parallel_edges_and_those_that_skip_a_layer_make_way():
    edges = [(0, 1), (1, 2), (0, 2), (0, 2), (1, 2)]
    xy = placing.place(3, edges, (72, 72), (40, 14), None).xy
    bends, middles = placing.route(xy, np.full((3, 2), 72.0), edges, [(40, 14)] * 5)
    assert bends[0] == 0
    assert all(math.dist(p, q) >= 14 for p, q in combinations(middles, 2))
    assert all(abs(middles[skip, 1] - xy[1, 1]) > 36 for skip in (2, 3))


def test_the_labels_of_parallel_edges_do_not_overlap():
    edges, label = [(0, 1)] * 3, (90, 42)
    xy = placing.place(2, edges, (108, 72), label, None).xy
    bends, middles = placing.route(xy, np.array([(108.0, 72.0)] * 2), edges, [label] * 3)
    assert bends[0] == 0 and (abs(middles[:, 1] - xy[0, 1]) > label[1] / 2).all()
    assert all((abs(p - q) >= label).any() for p, q in combinations(middles, 2))


def test_trajectories_are_added_while_they_can_be_read(logged):
    columns = logged([walk("sxy")] + [walk("sab")] * 3 + [walk("sac")] * 2).snapshot().columns
    chains, samples = outline.Chains(columns), np.arange(6)

    def drawn(room, **options):
        return outline.selected(
            chains, samples, None, 80, lambda o: room / len(o.states), **options
        )

    assert [texts(columns, drawn(room)) for room in (2, 3, 5)] == ["sab", "sabc", "sabcxy"]
    assert drawn(3).counts == [5, 3, 2] and "3 of 5 transitions" in drawn(3).note
    assert texts(columns, drawn(2, in_order=True)) == "sxy"
    # Chains are merged only once a single trajectory would be too small.
    small = drawn(1.2, in_order=True)
    assert small.merged and texts(columns, small) == "sy"


def test_a_stub_that_recurs_does_not_stand_for_long_trajectories(logged):
    columns = logged([walk("sx")] * 2 + [walk("sabcd" + end) for end in "efg"]).snapshot().columns
    drawn = outline.selected(
        outline.Chains(columns), np.arange(5), None, 80, lambda o: 4 / len(o.states)
    )
    assert texts(columns, drawn) == "sabcde"


def test_of_a_trajectory_that_is_too_long_the_start_is_shown(logged):
    columns = logged([walk("abcdefghij")]).snapshot().columns
    drawn = outline.selected(
        outline.Chains(columns), np.arange(1), False, 80, lambda o: 2 / len(o.states)
    )
    assert texts(columns, drawn) == "abcd" and "3 of 9 transitions" in drawn.note


@pytest.mark.parametrize("seed", range(20))
def test_texts_of_several_lines_stay_aligned_and_distinct(seed):
    rng = random.Random(seed)
    boards = set()
    for _ in range(12):
        cells = [["  0"] * 12 for _ in range(14)]
        cells[rng.randrange(14)][rng.randrange(12)] = "200"
        boards.add("board([" + "\n       ".join(",".join(row) for row in cells) + "])")
    cut = [look["text"] for look in side_by_side(list(map(Picture, boards)), lines=6, length=20)]
    assert len(set(cut)) == len(boards)
    for text in cut:
        lines = [line for line in text.splitlines() if "⋮" not in line]
        assert len(lines) <= 6 and max(map(len, lines)) <= 22
        assert len({line.index(",") for line in lines}) == 1
