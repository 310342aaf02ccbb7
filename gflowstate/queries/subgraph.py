"""The part of the graph that the DAG View draws: an expansion, or a selection's trajectories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain

import numpy as np
import pandas as pd

from gflowstate.analysis import dag
from gflowstate.analysis.dag import Expansion, Pair, Path
from gflowstate.analysis.statistics import Floats, Ints, spaced
from gflowstate.queries import trajectories, transitions
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.queries.transitions import Measure

TRACED_SAMPLES = 5_000
"""A larger selection is drawn from this many of its samples, evenly spaced."""
STATES_PER_DRAWN = 30


@dataclass(frozen=True)
class Outline:
    """States and edges, each a path: one move, or a chain of them."""

    states: list[int]
    paths: list[Path]
    hidden: dict[int, int]
    """For an expansion, how many children of each state are not shown."""
    note: str = ""
    taken: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["source", "target"]))
    """For a selection, all its moves and stops, drawn or not."""

    @property
    def ends(self) -> list[Pair]:
        return [(path[0], path[-1]) for path in self.paths]


@dataclass(frozen=True)
class Edge:
    path: Path
    actions: list[str | None]
    count: int
    value: float


def chain_ends(snapshot: Snapshot, keys: Sequence[int]) -> list[int]:
    """Each state itself, or if it is a chain link, the state at which its chain ends."""
    return list(
        snapshot.read("queries/chain_ends", keys=list(keys), roots=snapshot.roots)[0]["keys"]
    )


def links(snapshot: Snapshot, keys: Sequence[int]) -> set[int]:
    return set(snapshot.read("queries/links", keys=list(keys), roots=snapshot.roots)[0]["keys"])


def expanded(
    snapshot: Snapshot, expansion: Expansion, span: Span, merge: bool, budget: int
) -> Outline:
    sources = snapshot.within(span)["source"].value_counts().index.tolist()
    roots = sources[:budget]
    added = sorted(expansion.added)
    keys = list(dict.fromkeys(roots + (chain_ends(snapshot, added) if merge and added else added)))
    parameters = Measure(span).parameters(snapshot) | {"roots": snapshot.roots}
    ways = set(map(tuple, snapshot.read("queries/ways_in", keys=keys, **parameters)[0]["paths"]))
    if not merge:
        ways = {move for way in ways for move in dag.moves(way)}
    reached = expansion.shown(roots, {(way[0], way[-1]) for way in ways})
    paths = sorted(way for way in ways if (way[0], way[-1]) in reached)
    states = list(dict.fromkeys(roots + [path[-1] for path in paths]))
    whole = span == snapshot.span(None)
    hidden = dict(
        snapshot.read("queries/child_counts", keys=states, whole=whole, **parameters)[0]["counts"]
    )
    for path in paths:
        hidden[path[0]] -= 1
    note = f"Showing {len(roots)} of {len(sources):,} source states." * (len(sources) > budget)
    return Outline(states, paths, hidden, note)


def selected(snapshot: Snapshot, samples: Ints, merge: bool, budget: int) -> Outline:
    """The transitions that these samples took, or the most travelled of them."""
    if not len(samples):
        return Outline([], [], {})
    paths = trajectories.paths(snapshot, samples[spaced(len(samples), TRACED_SAMPLES)])
    sizes = np.array([len(path) for path in paths])
    visits = np.fromiter(chain.from_iterable(paths), np.int64, sizes.sum())
    is_move = np.ones(len(visits), bool)
    is_move[sizes.cumsum() - 1] = False
    steps = pd.DataFrame({"source": visits[is_move], "target": np.roll(visits, -1)[is_move]})
    traffic = np.full(len(visits), float(len(paths)))
    traffic[is_move] = steps.groupby(["source", "target"], sort=False)["source"].transform("size")
    # A trajectory is as travelled as its least travelled move.
    starts = sizes.cumsum() - sizes
    order = np.lexsort(
        (-np.add.reduceat(traffic, starts) / sizes, -np.minimum.reduceat(traffic, starts))
    )
    leading: dict[Path, None] = {}
    seen: set[int] = set()
    for index in order.tolist():
        leading[tuple(paths[index])] = None
        seen.update(paths[index])
        if len(seen) > STATES_PER_DRAWN * budget:
            break
    chained = links(snapshot, list(seen)) if merge else set()
    states = dag.most_travelled(list(leading), chained, budget)
    shown = steps["source"].isin(states) & steps["target"].isin(states)
    moves = list(
        zip(
            *(column.tolist() for column in steps[shown].drop_duplicates().to_numpy().T),
            strict=True,
        )
    )
    notes = []
    if not shown.all():
        notes.append(
            f"The most travelled part: {len(moves):,} of {len(steps.drop_duplicates()):,} "
            f"transitions, leaving out {1 - shown.mean():.0%} of the steps."
        )
    if len(paths) < len(samples):
        notes.append(f"Traced from {len(paths):,} of the {len(samples):,} samples.")
    drawn = [
        s for s in dict.fromkeys(chain.from_iterable(leading)) if s in states and s not in chained
    ]
    taken = pd.DataFrame(
        {"source": visits, "target": np.where(is_move, np.roll(visits, -1), visits)}
    )
    return Outline(drawn, dag.merge_chains(moves, chained), {}, " ".join(notes), taken)


def edges(snapshot: Snapshot, paths: Sequence[Path], measure: Measure) -> list[Edge]:
    """A chain's probability is the product of its moves' probabilities."""
    found = transitions.values(
        snapshot, [move for path in paths for move in dag.moves(path)], measure
    )
    changing = measure.metric in ("variance", "change")
    chained = [m for path in paths if changing and len(path) > 2 for m in dag.moves(path)]
    histories = (
        transitions.histories(snapshot, chained, measure.span, [measure.field]) if chained else {}
    )
    result = []
    for path in paths:
        moves = dag.moves(path)
        actions, counts, values = zip(
            *(found.get(move, (None, 0, math.nan)) for move in moves), strict=True
        )
        value = min(counts) if measure.metric == "frequency" else math.prod(values)
        if changing and len(moves) > 1:
            p = chain_history([histories[move] for move in moves])[1]
            value = (
                math.nan
                if len(p) < 2
                else np.var(p)
                if measure.metric == "variance"
                else p[-1] - p[0]
            )
        result.append(Edge(path, list(actions), min(counts), float(value)))
    return result


def chain_history(histories: Sequence[Sequence[Floats]]) -> tuple[Floats, Floats]:
    """From each move's iterations and log-probabilities, the chain's known probabilities."""
    iterations = reduce(np.intersect1d, (its for its, _ in histories))
    total = np.sum([logs[np.searchsorted(its, iterations)] for its, logs in histories], axis=0)
    return iterations[total < np.inf], np.exp(total[total < np.inf])
