"""Expanding, collapsing, merging chains and laying out."""

import math
import random
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from gflowstate.analysis import dag, outline
from gflowstate.analysis.dag import Expansion
from gflowstate.queries import neighbours
from gflowstate.queries.py2neo import to_subgraph
from gflowstate.queries.transitions import Measure, described
from tests.support import naive, runs, walk

DIAMOND = {(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (1, 5)}


def spelled(columns, drawn):
    source, target = columns.transitions.source, columns.transitions.target
    return sorted("".join(columns.texts_of([source[p[0]], *target[list(p)]])) for p in drawn.paths)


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
    columns = snapshot.columns

    def shown(letters, merge=True, span=(0, 2)):
        return outline.expanded(
            outline.Chains(columns),
            Expansion(frozenset(columns.find(list(letters)))),
            span,
            merge,
            80,
        )

    assert shown("").hidden == {columns.roots[0]: 3}
    assert spelled(columns, shown("a")) == ["sabcd"]
    assert spelled(columns, shown("ax")) == ["sabcd", "sx", "xd"]
    assert spelled(columns, shown("d", merge=False)) == ["ab", "bc", "cd", "sa"]
    assert spelled(columns, shown("a", merge=False)) == ["sa"]
    early = shown("axy", span=(0, 0))
    assert (spelled(columns, early), early.hidden[columns.roots[0]]) == (["sabcd"], 0)
    values = {
        metric: neighbours.edges(snapshot, shown("a").paths, Measure((0, 2), metric))[0].value
        for metric in ("probability", "variance", "change", "frequency")
    }
    assert values == pytest.approx(
        {"probability": 0.25 * 0.75**2, "variance": (3 / 32) ** 2, "change": 3 / 16, "frequency": 2}
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_selection_shows_its_transitions_and_no_others(load, seed):
    records = runs.awkward(seed)
    snapshot = load(records).snapshot()
    columns = snapshot.columns
    chosen = sorted(random.Random(seed).sample(range(len(records)), 9))
    expected = {step[:3] for n in chosen for step in naive.steps(records[n]) if step[1] is not None}
    for merge in (False, True):
        drawn = outline.selected(outline.Chains(columns), np.array(chosen), merge, 80)
        moves = pd.DataFrame({"transition": [move for path in drawn.paths for move in path]})
        assert {tuple(row[:3]) for row in described(columns, moves).values} == expected
        assert set(dag.layout(drawn.states, drawn.ends)) == set(drawn.states)
        assert drawn.note == ""


def test_a_large_selection_shows_its_most_travelled_part(load):
    columns = load([walk("sab")] * 6 + [walk("sac")] * 3 + [walk("sxy")]).snapshot().columns
    drawn = outline.selected(outline.Chains(columns), np.arange(10), False, 4)
    assert spelled(columns, drawn) == ["ab", "ac", "sa"] and drawn.counts == [9, 6, 3]
    assert "3 of 5 transitions, leaving out 10% of the steps" in drawn.note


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
