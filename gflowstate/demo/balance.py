"""Trajectory balance on a small DAG whose states and actions are numbered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
LOG_Z_RATE = 0.05


class Adam:
    def __init__(self, values: Array) -> None:
        self.values = values
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)
        self._steps = 0

    def step(self, gradient: Array, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient**2 - self._square)
        scale = np.sqrt(self._square / (1 - 0.999**self._steps)) + 1e-8
        self.values -= rate * self._mean / (1 - 0.9**self._steps) / scale


@dataclass(frozen=True)
class Walks:
    """Padded arrays of shape (time, batch): each state, and the action taken in it."""

    states: Array
    actions: Array
    lengths: Array

    @property
    def live(self) -> Array:
        return np.arange(len(self.states))[:, None] < self.lengths

    def last(self, values: Array) -> Array:
        return values[self.lengths - 1, np.arange(len(self.lengths))]  # type: ignore[no-any-return]


class Sampler:
    """A softmax policy whose logits are sums of learned rows, one for each trait of a state."""

    def __init__(
        self,
        successor: Array,
        allowed: Array,
        traits: Array,
        rate: float,
        seed: int,
        log_z: float = 0,
    ) -> None:
        """`successor[state, action]` is the next state, or -1 where the action ends a trajectory."""
        self.rate = rate
        self.random = np.random.default_rng(seed)
        self._successor, self._traits = successor, traits
        self._mask = np.where(allowed, 0.0, -np.inf)
        self._rows = Adam(np.zeros((traits.max() + 1, allowed.shape[1])))
        self._log_z = Adam(np.array([log_z], float))
        self._evaluate()

    @property
    def log_z(self) -> float:
        return float(self._log_z.values[0])

    def sample(self, size: int, shift: Array | float = 0.0) -> Walks:
        """`shift` is added to each action's logit."""
        best = self.log_policy + shift + self.random.gumbel(size=(size, *self.log_policy.shape))
        choice = best.argmax(axis=-1)  # a walk visits no state twice, so one draw for each will do
        state, walkers = np.zeros(size, int), np.arange(size)
        states = []
        while (state >= 0).any():
            states.append(state)
            state = np.where(state >= 0, self._successor[state, choice[walkers, state]], -1)
        visited = np.array(states)
        return Walks(visited, choice[walkers, visited], (visited >= 0).sum(axis=0))

    def log_pf(self, walks: Walks) -> Array:
        return np.where(walks.live, self.log_policy[walks.states, walks.actions], 0.0)

    def learn(self, walks: Walks, residual: Array) -> None:
        """One step on the mean of residual², where residual = log Z + log P_F - log P_B - log R."""
        live = walks.live
        weights = np.broadcast_to(2 * residual / len(residual), live.shape)[live]
        taken = np.zeros_like(self.log_policy)
        np.add.at(taken, (walks.states[live], walks.actions[live]), weights)
        by_logit = taken - taken.sum(axis=1, keepdims=True) * np.exp(self.log_policy)
        gradient = np.zeros_like(self._rows.values)
        np.add.at(gradient, self._traits, by_logit[:, None])
        self._rows.step(gradient, self.rate)
        self._log_z.step(2 * residual.mean(keepdims=True), LOG_Z_RATE)
        self._evaluate()

    def _evaluate(self) -> None:
        logits = self._rows.values[self._traits].sum(axis=1) + self._mask
        self.log_policy = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
