"""Spaces whose perfect policy can be computed exactly, varied in size and reward by a seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
LETTERS = "ACDEFGHIKLMNPQRSTVWY"


@dataclass(frozen=True)
class Space:
    """A DAG of numbered nodes. Node 0 is the source, and the last action is the stop.

    A node is one state where the space is small enough to list. Among strings it stands for all
    those of one length with the same ends, which share a perfect policy.
    """

    kind: str
    labels: list[str]
    depth: Array  # (nodes,)
    successor: Array  # (nodes, actions)
    gain: Array  # (nodes, actions): sums to log R along a trajectory; -inf where not allowed
    log_pb: Array  # (nodes, actions): of the way back along that action
    environment: str | None = None
    names: Array | None = None  # (nodes,): each listed state's text
    cells: Array | None = None  # (nodes, axes): coordinates that no action lowers
    motifs: tuple[Array, ...] = ()  # (nodes, actions) each: the actions that complete it
    width: float | None = None  # if set, the last move draws a number from an interval this wide

    @property
    def objects(self) -> Array:
        return np.flatnonzero(np.isfinite(self.gain[:, -1]))

    @property
    def chooses_to_stop(self) -> bool:
        return bool(np.isfinite(self.gain[self.objects, :-1]).any())

    def solve(self, power: float = 1.0) -> tuple[Array, float]:
        """The log probabilities that sample R to this power, and log Z."""
        allowed = np.isfinite(self.gain)
        logits = np.where(allowed, power * np.where(allowed, self.gain, 0) + self.log_pb, -np.inf)
        flow = np.zeros(len(logits))
        for depth in range(self.depth.max(), -1, -1):
            nodes = np.flatnonzero(self.depth == depth)
            logits[nodes, :-1] += flow[self.successor[nodes, :-1]]
            flow[nodes] = log_sum(logits[nodes])
        return logits - np.where(np.isfinite(flow), flow, 0)[:, None], float(flow[0])


def log_sum(logits: Array) -> Array:
    top = np.maximum(logits.max(axis=1), -1e300)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(logits - top[:, None]).sum(axis=1)))


def grid(random: Generator, dimensions: int | None = None) -> Space:
    """A hypergrid with a mode near each corner, or with bumps in random places."""
    dimensions = dimensions or int(random.integers(2, 5))
    side = int(random.integers(*{2: (8, 19), 3: (5, 10), 4: (4, 7)}[dimensions]))
    cells = _cells(side, dimensions)
    place, floor = cells / (side - 1), 10 ** random.uniform(-3, -1)
    if random.random() < 0.5:
        off = np.abs(place - 0.5)
        reward = floor + 0.5 * (off > 0.25).all(1) + 2 * ((off > 0.3) & (off < 0.4)).all(1)
    else:
        centres = random.uniform(0.1, 0.9, (random.integers(3, 7), dimensions))
        distance = ((place[:, None] - centres) ** 2).sum(axis=2)
        bumps = np.exp(-distance / (2 * random.uniform(0.08, 0.15) ** 2))
        reward = floor + bumps @ random.uniform(1, 3, len(centres))
    labels = [f"+{axis}" for axis in "xyzw"[:dimensions]]
    names = list(map(str, cells.tolist()))
    return _lattice("grid", cells, np.log(reward), labels, names, (0, side * dimensions))


def bag(random: Generator) -> Space:
    """Sets or multisets built in any order, whose items have energies and interact in pairs."""
    copies = int(random.choice([1, 1, 2]))
    items = int(random.integers(8, 13) if copies == 1 else random.integers(5, 8))
    most = int(random.integers(4, 7))
    cells = _cells(copies + 1, items)
    pairs = np.triu(random.normal(0, 1, (items, items)) * (random.random((items, items)) < 0.2), 1)
    log_reward = cells @ random.normal(0, 0.8, items) + ((cells @ pairs) * cells).sum(axis=1)
    letters = np.array(list(LETTERS[:items].lower()))
    names = ["{" + " ".join(letters.repeat(cell)) + "}" for cell in cells]
    sizes = (int(random.choice([1, most])), most)
    return _lattice("set", cells, log_reward, [f"add {item}" for item in letters], names, sizes)


def _cells(side: int, dimensions: int) -> Array:
    return np.indices([side] * dimensions).reshape(dimensions, -1).T


def _lattice(
    kind: str,
    cells: Array,
    log_reward: Array,
    labels: list[str],
    names: list[str],
    sizes: tuple[int, int],
) -> Space:
    """Each move raises one coordinate, and the backward policy is uniform."""
    side, depth = cells.max() + 1, cells.sum(axis=1)
    allowed = (cells < side - 1) & (depth < sizes[1])[:, None]
    strides = side ** np.arange(cells.shape[1])[::-1]
    child = np.where(allowed, np.arange(len(cells))[:, None] + strides, 0)
    parents = np.maximum(1, (cells > 0).sum(axis=1))
    stop = np.where((depth >= sizes[0]) & (depth <= sizes[1]), log_reward, -np.inf)
    return Space(
        kind,
        [*labels, "stop"],
        depth,
        _with_stop(child, -1),
        _with_stop(np.where(allowed, 0, -np.inf), stop),
        _with_stop(-np.log(parents[child]), 0),
        environment="grid" if kind == "grid" else None,
        names=np.array(names, object),
        cells=cells,
    )


def tree(random: Generator, continuous: bool = False) -> Space:
    """One choice at each of a few stages, as in a crystal or a synthesis route."""
    sizes = random.integers(3, 7, random.integers(3, 5)).tolist()
    paths = [path for n in range(len(sizes) + 1) for path in product(*map(range, sizes[:n]))]
    number = {path: n for n, path in enumerate(paths)}
    stages = ("core", "linker", "cap", "salt")
    labels = [f"{stages[n]}{choice}" for n, size in enumerate(sizes) for choice in range(size)]
    energy = random.normal(0, 0.7, len(labels))
    successor = np.full((len(paths), len(labels) + 1), -1)
    gain = np.full(successor.shape, -np.inf)
    cells, names = np.zeros((len(paths), len(sizes)), int), []
    for node, path in enumerate(paths):
        taken = [sum(sizes[:n]) + choice for n, choice in enumerate(path)]
        names.append(" ".join(labels[action] for action in taken) or "start")
        cells[node, : len(path)] = np.add(path, 1)
        if path:
            successor[number[path[:-1]], taken[-1]], gain[number[path[:-1]], taken[-1]] = node, 0
        if len(path) == len(sizes):
            gain[node, -1] = energy[taken].sum() + random.normal(0, 0.6)
    return Space(
        "continuous" if continuous else "tree",
        [*labels, "stop"],
        (cells > 0).sum(axis=1),
        successor,
        gain,
        np.zeros(gain.shape),
        names=np.array(names, object),
        cells=cells,
        width=random.uniform(0.02, 0.5) if continuous else None,
    )


def strings(random: Generator, both_ends: bool = False) -> Space:
    """Strings with an energy for each letter and a bonus for each occurrence of a motif."""
    shapes = [(4, 3), (5, 3)] if both_ends else [(4, 4), (6, 4), (8, 3), (20, 3)]
    size, motif_length = shapes[random.integers(len(shapes))]
    longest = int(random.integers(8, 12) if size > 6 else random.integers(12, 17))
    shortest = longest - int(random.choice([0, 4]))
    following, completed = _ends(size, motif_length - 1, both_ends)
    energy = random.normal(0, random.uniform(0.3, 0.8), size)
    energy -= np.logaddexp.reduce(energy)  # so that no length takes all of the reward
    gain = np.tile(energy, (len(following), 1 + both_ends))
    motifs = []
    for _ in range(random.integers(1, 4)):
        letters = random.choice(size, motif_length, replace=False)
        motifs.append(completed == "".join(LETTERS[letter] for letter in letters))
        by_chance = longest * np.exp(energy[letters].sum())
        gain += motifs[-1] * max(1.5, np.log(random.uniform(0.2, 0.6) / by_chance))

    def by_length(table: Array) -> Array:
        return np.tile(table, (longest + 1, 1))

    depth = np.arange(longest + 1).repeat(len(following))
    child = np.minimum(depth + 1, longest)[:, None] * len(following) + by_length(following)
    moves = np.where((depth < longest)[:, None], by_length(gain), -np.inf)
    log_pb = np.full(moves.shape, -np.log(1 + both_ends))
    if both_ends:  # the first letter can only be appended
        moves[depth == 0, size:], log_pb[depth == 0] = -np.inf, 0
    ways = ["append", "prepend"][: 1 + both_ends]
    return Space(
        "two-ended" if both_ends else "string",
        [*(f"{way} {letter}" for way in ways for letter in LETTERS[:size]), "stop"],
        depth,
        _with_stop(child, -1),
        _with_stop(moves, np.where(depth >= shortest, random.uniform(-10, 20), -np.inf)),
        _with_stop(log_pb, 0),
        environment="sequence",
        motifs=tuple(_with_stop(by_length(motif), False) for motif in motifs),
    )


@cache
def _ends(size: int, kept: int, both_ends: bool) -> tuple[Array, Array]:
    """For each string's ends and each move: the ends that follow, and the run that it completes."""
    letters, longest = LETTERS[:size], kept * (1 + both_ends)
    ends = ["".join(end) for n in range(longest + 1) for end in product(letters, repeat=n)]
    number = {end: n for n, end in enumerate(ends)}
    following, completed = [], []
    for end in ends:
        grown = [(end + letter, end[-kept:] + letter) for letter in letters]
        if both_ends:
            grown += [(letter + end, letter + end[:kept]) for letter in letters]
        cut = [t if len(t) <= longest else t[: longest - kept] + t[-kept:] for t, _ in grown]
        following.append([number[text] for text in cut])
        completed.append([run for _, run in grown])
    return np.array(following), np.array(completed)


def _with_stop(moves: Array, stop: Any) -> Array:
    return np.column_stack([moves, np.broadcast_to(stop, len(moves))])


SPACES: dict[str, Callable[[Generator], Space]] = {
    "grid": grid,
    "string": strings,
    "set": bag,
    "two-ended": lambda random: strings(random, both_ends=True),
    "tree": tree,
    "continuous": lambda random: tree(random, continuous=True),
    "cube": lambda random: grid(random, int(random.integers(3, 5))),
}
