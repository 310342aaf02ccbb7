"""Equal states share a text, and different states never do."""

import random
from collections import OrderedDict, namedtuple
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import pytest
from rdkit import Chem

from gflowstate import Environment, Logger
from gflowstate.environments import registry
from gflowstate.environments.sequence import Sequences

text = Environment().to_text
Point = namedtuple("Point", "x y")
Colour = Enum("Colour", "RED BLUE")


@dataclass
class Board:
    cells: object = field(repr=False)
    cache: object = field(default=None, compare=False)


@pytest.mark.parametrize(
    "state",
    ["it's", 3, [0, 1], (0, 1), (1,), [[0.1, 1e-30], []], ["a", None], Point(1, 2), Colour.RED],
)
def test_plain_states_are_written_as_python_prints_them(state):
    assert text(state) == str(state)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({0, 8}, frozenset([8, 0])),
        ({"a": 1, "b": 2}, OrderedDict(b=2, a=1)),
        ((np.int64(1), np.str_("a")), (1, "a")),
        ({"x": np.array([0.5, -0.0])}, {"x": [0.5, 0.0]}),
        (Board([1], cache=1), Board(np.array([1]), cache=2)),
        ([Chem.MolFromSmiles("OCC")], [Chem.MolFromSmiles("CCO")]),
        (Chem.MolFromSmiles("OCC"), "CCO"),
    ],
)
def test_equal_states_share_a_text(a, b):
    assert text(a) == text(b)


@pytest.mark.parametrize("wrap", [np.asarray, lambda x: (x, 1), lambda x: {"x": x}, Board])
def test_arrays_are_neither_rounded_nor_cut(wrap):
    a, b = np.ones(5_000), np.ones(5_000)
    b[2_500] += 1e-12
    assert text(wrap(a)) != text(wrap(b))


def test_nested_states_read_back():
    rng = random.Random(0)

    def state(depth):
        if depth == 0:
            return rng.choice([rng.random(), rng.randint(-9, 9), "a, 'b", None, b"x"])
        items = [state(rng.randrange(depth)) for _ in range(rng.randrange(4))]
        return rng.choice([items, tuple(items), dict(enumerate(items)), set(map(str, items))])

    for given in (state(4) for _ in range(300)):
        assert eval(text(given)) == given


def test_graphs():
    nx = pytest.importorskip("networkx")
    weighted, coloured = nx.path_graph(4), nx.path_graph(4)
    weighted.edges[0, 1]["w"] = coloured.nodes[0]["c"] = 1
    graphs = [nx.path_graph(4), nx.star_graph(3), nx.path_graph(4, nx.DiGraph), weighted, coloured]
    assert len(set(map(text, graphs))) == 5
    assert text(nx.Graph([(3, 2), (1, 0), (2, 1)])) == text(graphs[0])


@pytest.mark.parametrize(
    ("environment", "call", "hint"),
    [
        (None, {"states": [object()]}, "overrides to_text"),
        (None, {"states": [{"a": [object()]}]}, "overrides to_text"),
        (None, {"states": ["a"], "actions": [object()]}, "Pass labels"),
        ("grid", {"states": [[0.2, 0.7]]}, "vector"),
        ("molecule", {"states": [None]}, "no molecule"),
        ("sequence", {"states": [["Cl"], ["[Cl]"]]}, "share a text"),
        ("sequence", {"states": [["[Cl]"], ["Cl"]]}, "share a text"),
        ("sequence", {"states": [[], [-1], [-1, 1]]}, "padding"),
    ],
)
def test_what_has_no_exact_text_is_refused(tmp_path, environment, call, hint):
    with Logger(tmp_path, environment) as log, pytest.raises(ValueError, match=hint):
        log.add(0, reward=1, **call)


@pytest.mark.parametrize(
    ("name", "state", "expected"),
    [
        ("grid", np.array([-3.0, 2.0]), "[-3, 2]"),
        ("vector", (np.float32(0.5), 1, -0.0), "[0.5, 1.0, 0.0]"),
        ("sequence", ["[C]", "[=O]", "[nop]"], "[C][=O]"),
        ("sequence", np.array([1, 3, -1, -1]), "13"),
        ("sequence", [-1, 3, -1], "[-1]3"),
        ("sequence", [1, 12], "1[12]"),
        ("crystal", np.array([225, 4, 0, 3.92]), "SG225 Pt4 Pd0 a=3.92"),
    ],
)
def test_built_in_texts(name, state, expected):
    assert registry.load(name).to_text(state) == expected


def test_padding_can_be_chosen():
    assert Sequences(padding=[0]).to_text([2, -1, 0]) == "2[-1]"
    assert Sequences(padding=[]).to_text([1, -1]) == "1[-1]"
