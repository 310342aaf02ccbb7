"""Draws trajectories from a space, and scores and names their steps."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.random import Generator

from benchmarks.faults.spaces import Array, Space, log_sum

Policy = Callable[[Array, Array], Array]
"""From samples' numbers and their nodes to logits, a row for each."""


@dataclass(frozen=True)
class Walks:
    """Arrays of shape (samples, time), padded with -1. The last action of each is the stop."""

    nodes: Array
    actions: Array

    def __getitem__(self, rows: Array) -> "Walks":
        return Walks(self.nodes[rows], self.actions[rows])

    @property
    def live(self) -> Array:
        return self.nodes >= 0

    def along(self, table: Array) -> Array:
        """Each step's entry in a table of shape (nodes, actions)."""
        return np.where(self.live, table[self.nodes, self.actions], 0)

    def share(self, edges: Array) -> float:
        """The share of walks that take any of these edges."""
        return float(self.along(edges).any(axis=1).mean())

    def log_pf(self, policy: Policy) -> Array:
        logits = policy(np.nonzero(self.live)[0], self.nodes[self.live])
        taken = logits[np.arange(len(logits)), self.actions[self.live]]
        scores = np.zeros(self.nodes.shape)
        scores[self.live] = taken - np.where(np.isfinite(taken), log_sum(logits), 0)
        return scores

    def imbalance(self, space: Space, policy: Policy) -> Array:
        """d = log P_F - log P_B - log R."""
        steps = self.log_pf(policy) - self.along(space.log_pb) - self.along(space.gain)
        return np.asarray(steps.sum(axis=1))

    def texts(self, space: Space) -> list[list[str]]:
        lengths = self.live.sum(axis=1).tolist()
        if space.names is not None:
            rows = space.names[self.nodes].tolist()
            return [row[:length] for row, length in zip(rows, lengths, strict=True)]

        def grow(text: str, action: int) -> str:
            label = space.labels[action]
            return text + label[-1] if label.startswith("append") else label[-1] + text

        return [
            list(accumulate(row[: length - 1], grow, initial=""))
            for row, length in zip(self.actions.tolist(), lengths, strict=True)
        ]


def fixed(logits: Array) -> Policy:
    return lambda _, nodes: logits[nodes]


def walk(space: Space, policy: Policy, size: int, random: Generator) -> Walks:
    nodes, actions = np.full((2, size, space.depth.max() + 1), -1)
    rows, at, time = np.arange(size), np.zeros(size, int), 0
    while len(rows):
        logits = policy(rows, at)
        total = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
        action = (total <= random.random((len(rows), 1)) * total[:, -1:]).sum(axis=1)
        nodes[rows, time], actions[rows, time] = at, action
        moved = action < len(space.labels) - 1
        rows, at, time = rows[moved], space.successor[at, action][moved], time + 1
    return Walks(nodes[:, :time], actions[:, :time])


def perfect_walks(space: Space, size: int, random: Generator, power: float = 1.0) -> Walks:
    """Given its object, each follows the backward policy; at power 0 all objects are as likely."""
    return walk(space, fixed(space.solve(power)[0]), size, random)
