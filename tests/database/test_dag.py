"""Expanding, collapsing, merging chains and laying out."""

import math
import random
from itertools import combinations

import numpy as np
import pytest

from gflowstate.analysis import dag
from gflowstate.analysis.dag import Expansion
from gflowstate.database.schema import state_key
from gflowstate.queries import subgraph
from gflowstate.queries.py2neo import to_subgraph
from gflowstate.queries.transitions import Measure
from tests.support import naive, runs, walk

LETTER = {state_key(letter): letter for letter in "sabcdefgxyz"}
DIAMOND = {(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (1, 5)}


def spelled(outline):
    return sorted("".join(LETTER[key] for key in path) for path in outline.paths)


def test_collapsing_removes_only_what_is_no_longer_reachable():
    once = Expansion(frozenset({1, 2, 3, 4, 5})).collapse(1, [0], DIAMOND)
    assert once.added == {1, 2, 3, 4}
    assert once.shown([0], DIAMOND) == {(0, 1), (0, 2), (2, 3), (3, 4)}
    twice = once.collapse(2, [0], once.shown([0], DIAMOND))
    assert twice.added == {1, 2}
    assert {(1, 3), (2, 3)} <= twice.add([3]).shown([0], DIAMOND)
    assert twice.collapse(0, [0], twice.shown([0], DIAMOND)).added == set()


def test_a_collapsed_source_stays_collapsed():
    edges, roots = {(0, 2), (1, 2), (2, 3)}, [0, 1]
    once = Expansion(frozenset({2, 3})).collapse(0, roots, edges)
    assert once.collapse(2, roots, once.shown(roots, edges)).shown(roots, edges) == {(1, 2)}


def test_expansion_follows_chains_and_the_range(load):
    half = math.log(0.5)
    records = [
        walk("sabcd", 0, log_pf=[half] * 4),
        walk("sabcd", 1, log_pf=[half, half, 0, 0]),
        walk("sxd", 1),
        walk("sx", 1),
        walk("sy", 2),
    ]
    snapshot = load(records).snapshot()

    def shown(letters, merge=True, span=(0, 2)):
        return subgraph.expanded(
            snapshot, Expansion(frozenset(map(state_key, letters))), span, merge, 80
        )

    assert shown("").hidden == {state_key("s"): 3}
    assert spelled(shown("a")) == ["sabcd"]
    assert spelled(shown("ax")) == ["sabcd", "sx", "xd"]
    assert spelled(shown("d", merge=False)) == ["ab", "bc", "cd", "sa"]
    assert spelled(shown("a", merge=False)) == ["sa"]
    early = shown("axy", span=(0, 0))
    assert (spelled(early), early.hidden[state_key("s")]) == (["sabcd"], 0)
    values = {
        metric: subgraph.edges(snapshot, shown("a").paths, Measure((0, 2), metric))[0].value
        for metric in ("probability", "variance", "change", "frequency")
    }
    assert values == pytest.approx(
        {"probability": 0.25 * 0.75**2, "variance": (3 / 32) ** 2, "change": 3 / 16, "frequency": 2}
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_selection_shows_its_transitions_and_no_others(load, seed):
    records = runs.awkward(seed)
    snapshot = load(records).snapshot()
    chosen = sorted(random.Random(seed).sample(range(len(records)), 9))
    expected = {
        (state_key(a), state_key(b))
        for n in chosen
        for a, b, *_ in naive.steps(records[n])
        if b is not None
    }
    for merge in (False, True):
        outline = subgraph.selected(snapshot, np.array(chosen), merge, 80)
        assert {move for path in outline.paths for move in dag.moves(path)} == expected
        assert set(dag.layout(outline.states, outline.ends)) == set(outline.states)
        assert outline.note == ""


def test_a_large_selection_shows_its_most_travelled_part(load):
    snapshot = load([walk("sab")] * 6 + [walk("sac")] * 3 + [walk("sxy")]).snapshot()
    outline = subgraph.selected(snapshot, np.arange(10), False, 4)
    assert spelled(outline) == ["ab", "ac", "sa"]
    assert "3 of 5 transitions, leaving out 10% of the steps" in outline.note


@pytest.mark.parametrize("seed", range(10))
def test_layout_runs_forwards_without_overlaps(seed):
    rng = random.Random(seed)
    edges = [pair for pair in combinations(range(30), 2) if rng.random() < 0.1]
    places = dag.layout(rng.sample(range(30), 30), edges)
    assert all(places[a][0] < places[b][0] for a, b in edges)
    assert all(
        p[0] != q[0] or abs(p[1] - q[1]) > 0.999 for p, q in combinations(places.values(), 2)
    )


def test_py2neo_subgraph(load):
    graph = to_subgraph(load([walk("sab"), walk("sa"), walk("sc")]).trajectories(through="a"))
    moves = {
        (r.start_node["text"], r.end_node["text"], r["count"])
        for r in graph.relationships
        if type(r).__name__ == "TRANSITION"
    }
    assert (moves, len(graph.nodes)) == ({("s", "a", 2), ("a", "b", 1)}, 5)
