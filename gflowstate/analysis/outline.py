"""The part of the graph that the DAG View draws: an expansion, or a selection's trajectories."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from gflowstate.analysis import dag
from gflowstate.analysis.columns import NONE, Columns, Span
from gflowstate.analysis.dag import Expansion, Pair
from gflowstate.analysis.statistics import Ints, Mask, marked, ratio

Path = tuple[int, ...]
"""The transitions of one edge: a move, or a chain of them."""

STATES_PER_DRAWN = 30
TRACED_SAMPLES = 5_000
"""Of a large selection, so many of the most travelled trajectories are tried for a place."""


@dataclass(frozen=True)
class Outline:
    states: list[int]
    paths: list[Path]
    ends: list[Pair]
    """The source and target of each path."""
    hidden: dict[int, int] = field(default_factory=dict)
    """For an expansion, how many moves out of each state are not shown."""
    note: str = ""


class Chains:
    """A link has one transition in and one out. No sample starts or ends there."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        size, transitions = columns.size("states"), columns.transitions
        moves = np.flatnonzero(transitions.target != NONE)
        self.is_link = ~marked(columns.samples[["source", "key"]].to_numpy(), size)
        self._out, self._in = np.empty((2, size), np.int32)
        for only, ends in ((self._out, transitions.source), (self._in, transitions.target)):
            self.is_link &= np.bincount(ends[moves], minlength=size) == 1
            only[ends[moves]] = moves

    def onwards(self, move: int) -> Path:
        return self._follow(move, self.columns.transitions.target, self._out)

    def backwards(self, move: int) -> Path:
        return self._follow(move, self.columns.transitions.source, self._in)[::-1]

    def end(self, state: int) -> int:
        """The state itself, or if it is a link, that at which its chain ends."""
        return self.ends([self.onwards(self._out[state])])[0][1] if self.is_link[state] else state

    def ends(self, paths: Sequence[Path]) -> list[Pair]:
        source, target = self.columns.transitions.source, self.columns.transitions.target
        return [(int(source[path[0]]), int(target[path[-1]])) for path in paths]

    def _follow(self, move: int, state_of: Ints, move_of: Ints) -> Path:
        path = [int(move)]
        while self.is_link[state := state_of[path[-1]]]:
            path.append(int(move_of[state]))
        return tuple(path)


def taken_by(columns: Columns, samples: Mask) -> Mask:
    """The transitions that these samples took."""
    steps = np.repeat(samples, columns.step_counts)
    return marked(columns.steps.transition[steps], columns.size("transitions"))


def expanded(chains: Chains, expansion: Expansion, span: Span, merge: bool, budget: int) -> Outline:
    columns = chains.columns
    size, transitions = columns.size("states"), columns.transitions
    sources = columns.within(span)["source"].value_counts().index.tolist()
    roots = sources[:budget]
    added = [key for key in sorted(expansion.added) if 0 <= key < size]
    wanted = marked(roots + (list(map(chains.end, added)) if merge else added), size)
    moves = taken_by(columns, columns.in_range(span)) & (transitions.target != NONE)
    # Walked backwards, since a state can have very many children and seldom has many parents.
    ways = map(chains.backwards, np.flatnonzero(moves & wanted[transitions.target]).tolist())
    paths = [way for way in ways if wanted[transitions.source[way[0]]]]
    if not merge:
        paths = [(move,) for move in {move for way in paths for move in way}]
    ends = dict(zip(paths, chains.ends(paths), strict=True))
    reached = expansion.shown(roots, ends.values())
    paths = sorted(path for path in paths if ends[path] in reached)
    states = list(dict.fromkeys(roots + [ends[path][1] for path in paths]))
    hidden = Counter(transitions.source[moves & marked(states, size)[transitions.source]].tolist())
    hidden.subtract(ends[path][0] for path in paths)
    note = f"Showing {budget} of {len(sources):,} source states." if len(sources) > budget else ""
    return Outline(states, paths, chains.ends(paths), {s: hidden[s] for s in states}, note)


def selected(chains: Chains, samples: Ints, merge: bool, budget: int) -> Outline:
    """The transitions that these samples took, or the most travelled of them."""
    if not len(samples):
        return Outline([], [], [])
    columns = chains.columns
    transitions = columns.transitions
    steps = columns.steps.transition[columns.step_rows(samples)]
    owner = np.repeat(np.arange(len(samples)), columns.step_counts[samples])
    is_move = transitions.target[steps] != NONE
    steps, owner = steps[is_move], owner[is_move]
    traffic = np.bincount(steps)
    # A trajectory is as travelled as its least travelled move.
    least = np.full(len(samples), len(samples))
    np.minimum.at(least, owner, traffic[steps])
    usual = ratio(*(np.bincount(owner, x, len(samples)) for x in (traffic[steps], None)))
    leading: dict[tuple[int, ...], None] = {}
    seen: set[int] = set()
    for path in columns.paths(samples[np.lexsort((-usual, -least))[:TRACED_SAMPLES]]):
        leading[keys := tuple(path.values.to_numpy().tolist())] = None
        seen.update(keys)
        if len(seen) > STATES_PER_DRAWN * budget:
            break
    links = {state for state in seen if merge and chains.is_link[state]}
    states = dag.most_travelled(list(leading), links, budget)
    inside, taken = marked(list(states), columns.size("states")), np.flatnonzero(traffic)
    shown = taken[inside[transitions.source[taken]] & inside[transitions.target[taken]]]
    note = ""
    if len(shown) < len(taken):
        note = (
            f"The most travelled part: {len(shown):,} of {len(taken):,} transitions, "
            f"leaving out {1 - traffic[shown].sum() / len(steps):.0%} of the steps."
        )
    starts = [move for move in shown.tolist() if transitions.source[move] not in links]
    paths = [chains.onwards(move) if merge else (move,) for move in starts]
    drawn = [
        s for s in dict.fromkeys(chain.from_iterable(leading)) if s in states and s not in links
    ]
    return Outline(drawn, paths, chains.ends(paths), note=note)
