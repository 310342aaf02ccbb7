import random
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from gflowstate.environments.board import Board
from gflowstate.environments.recognition import recognise
from gflowstate.plots.transition_heatmap import transition_names
from tests.support import walk

CELLS = np.array([[0, 0, 0, 0], [7, 0, 0, 30], [7, 7, 0, 30], [4, 7, 30, 30]])
SPELLINGS = [
    str(CELLS.tolist()),
    str(CELLS),
    repr(CELLS),
    str(CELLS.astype(float)),
    f"tensor({np.array2string(CELLS, separator=', ')}, dtype=torch.int16)",
    "\n".join(" ".join(str(x or "..") for x in row) for row in CELLS),
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_board_reads_the_same_however_it_is_printed(text):
    assert Board().render(text) == Board().render(SPELLINGS[0])
    assert Board().attributes(text) == {"filled cells": 9}
    assert sorted(Board().parts(text)) == ["[[0, 1], [0, 1], [1, 1]]", "[[1, 0], [1, 1], [0, 1]]"]


@pytest.mark.parametrize("seed", range(5))
def test_every_filled_cell_is_drawn_in_its_values_colour(seed):
    rng = random.Random(seed)
    cells = np.array([[rng.choice([0, 0, 1, 2, -1, 302]) for _ in range(5)] for _ in range(7)])
    boxes = [box.attrib for box in ElementTree.fromstring(Board().render(str(cells)))]
    squares = [box for box in boxes if (box["width"], box["height"]) == ("14", "14")]
    drawn = {(int(box["y"]) // 16, int(box["x"]) // 16): box["fill"] for box in squares}
    assert sorted(drawn) == sorted(zip(*np.nonzero(cells), strict=True))
    assert len({(cells[cell], fill) for cell, fill in drawn.items()}) == len(set(cells.flat) - {0})


@pytest.mark.parametrize("text", ["", "(source)", "[[1, 2], [3]]", "[[0.5, 1], [1, 1]]", "[[[1]]]"])
def test_what_is_no_board_stays_text(text):
    assert Board().render(text) == text and not list(Board().parts(text))


def test_only_wide_matrices_of_one_shape_are_recognised():
    assert recognise(SPELLINGS[:5]) == "board"
    assert recognise([SPELLINGS[0], str(CELLS[1:])]) is None
    assert recognise([str(CELLS[:, :2].tolist())]) is None
    assert recognise([str((CELLS / 4).tolist())]) is None


def test_moves_without_labels_are_named_by_what_they_add(logged):
    before = np.where(CELLS == 30, 0, CELLS)
    run = logged([walk(["(source)", str(before), str(CELLS)])])
    steps = run.steps()
    steps = pd.concat([steps, steps[1:], steps[1:].assign(action="drop")])
    first, second, again, labelled = transition_names(
        steps, 17, run.snapshot().environment.move_name
    )
    assert first == "7 at row 2, column 1"
    assert (second, again) == ("30 at row 2, column 4 (1)", "30 at row 2, column 4 (2)")
    assert Board().distance(str(before), SPELLINGS[4]) == 4
    assert labelled.endswith("(drop)")
