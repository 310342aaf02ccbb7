"""The part of the graph that the DAG View draws: an expansion, or a selection's trajectories."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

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
SHORT_FACTOR = 4
READABLE, JUST_READABLE = 0.7, 0.5
"""The least zoom at which a further trajectory is added, and at which the first is shown whole."""


@dataclass(frozen=True)
class Outline:
    states: list[int]
    paths: list[Path]
    ends: list[Pair]
    """The source and target of each path."""
    hidden: dict[int, int] = field(default_factory=dict)
    """For an expansion, how many moves out of each state are not shown."""
    note: str = ""
    merged: bool = False
    """Whether chains are merged."""
    counts: list[int] | None = None
    """For trajectories, how often they took each path."""


class Chains:
    """A link has one transition in and one out. No sample starts or ends there."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        size, transitions = columns.size("states"), columns.transitions
        moves = np.arange(len(transitions.target), dtype=np.int32)[transitions.target != NONE]
        self._out, self._in = np.full((2, size), NONE, np.int32)
        self.is_link = ~marked(columns.samples[["source", "key"]].to_numpy(), size)
        for only, ends in ((self._out, transitions.source), (self._in, transitions.target)):
            only[states := ends[moves]] = moves
            self.is_link[states[only[states] != moves]] = False  # another move took its place
            self.is_link &= only != NONE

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
    return Outline(states, paths, chains.ends(paths), {s: hidden[s] for s in states}, note, merge)


def selected(
    chains: Chains,
    samples: Ints,
    merge: bool | None,
    budget: int,
    zoom_of: Callable[[Outline], float] | None = None,
    in_order: bool = False,
) -> Outline:
    """The transitions that these samples took, or those of the most travelled trajectories.

    With `zoom_of`, which says how large a drawing would be, only as many as can be read. Unless
    `merge` decides, chains are merged only if the first trajectory cannot be shown otherwise.
    `in_order` prefers the earlier samples to the more travelled ones.
    """
    if not len(samples):
        return Outline([], [], [])
    traffic = _Traffic(chains, samples, budget, in_order)
    first = traffic.leading[0]

    def fits(states: list[int], merged: bool, least: float) -> bool:
        return zoom_of is None or zoom_of(traffic.outline(states, merged)) >= least

    if merge is None:
        merge = len(set(first)) > budget or not fits(first, False, JUST_READABLE)
    links = {state for state in traffic.seen if merge and chains.is_link[state]}
    states, *further = dag.fitting(traffic.leading, links, budget)
    while len(states) > 2 and not fits(states, merge, JUST_READABLE):
        drawn, further = sum(state not in links for state in states), []
        if drawn <= 2:
            break
        (states,) = dag.fitting([states], links, max(2, drawn * 4 // 5))
    for more in further:
        if not fits(states + more, merge, READABLE):
            break
        states = states + more
    return traffic.outline(states, merge)


class _Traffic:
    """How often some samples took each move, and their leading trajectories."""

    def __init__(self, chains: Chains, samples: Ints, budget: int, in_order: bool) -> None:
        self._chains, columns = chains, chains.columns
        transitions = columns.transitions
        steps = columns.steps.transition[columns.step_rows(samples)]
        owner = np.repeat(np.arange(len(samples)), columns.step_counts[samples])
        is_move = transitions.target[steps] != NONE
        steps, owner = steps[is_move], owner[is_move]
        self._counts = counts = np.bincount(steps)
        if not in_order:
            # A trajectory is as travelled as its least travelled move.
            least = np.full(len(samples), len(samples))
            np.minimum.at(least, owner, counts[steps])
            total, moves = (np.bincount(owner, x, len(samples)) for x in (counts[steps], None))
            # On a sparse run only the shortest recur, and they say little of the others.
            is_short = SHORT_FACTOR * moves < np.median(moves)
            samples = samples[np.lexsort((-ratio(total, moves), -least, is_short))]
        leading: dict[tuple[int, ...], None] = {}
        self.seen: set[int] = set()
        for path in columns.paths(samples[:TRACED_SAMPLES]):
            leading[keys := tuple(path.values.to_numpy().tolist())] = None
            self.seen.update(keys)
            if len(self.seen) > STATES_PER_DRAWN * budget:
                break
        self.leading = list(map(list, leading))
        taken, inside = np.flatnonzero(counts), marked(list(self.seen), columns.size("states"))
        self._near = taken[inside[transitions.source[taken]] & inside[transitions.target[taken]]]
        self._moves, self._steps = len(taken), len(steps)

    def outline(self, states: list[int], merge: bool) -> Outline:
        chains, near = self._chains, self._near
        source, target = chains.columns.transitions.source, chains.columns.transitions.target
        shown = near[np.isin(source[near], states) & np.isin(target[near], states)]
        note = ""
        if len(shown) < self._moves:
            left_out = 1 - self._counts[shown].sum() / self._steps
            share = "over 99%" if left_out > 0.99 else f"{max(left_out, 0.01):.0%}"
            note = (
                f"Showing {len(shown):,} of {self._moves:,} transitions, "
                f"leaving out {share} of the steps."
            )
        drawn = [state for state in dict.fromkeys(states) if not (merge and chains.is_link[state])]
        starts = shown[np.isin(source[shown], drawn)].tolist()
        paths = [chains.onwards(move) if merge else (move,) for move in starts]
        counts = self._counts[starts].tolist()
        return Outline(drawn, paths, chains.ends(paths), note=note, merged=merge, counts=counts)
