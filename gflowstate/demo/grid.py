"""The four-corner grid of Bengio et al. (2021), in any size and dimension."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gflowstate.demo.balance import Array, Sampler, Walks

BATCH = 16


class GridTrainer:
    """Its backward policy is uniform."""

    def __init__(
        self,
        side: int = 20,
        dimensions: int = 2,
        floor: float = 0.001,
        rate: float = 0.005,
        seed: int = 0,
    ) -> None:
        self.cells = np.indices([side] * dimensions).reshape(dimensions, -1).T
        off = np.abs(self.cells / (side - 1) - 0.5)
        is_corner, is_peak = (off > 0.25).all(1), ((off > 0.3) & (off < 0.4)).all(1)
        self.rewards = np.asarray(floor + 0.5 * is_corner + 2.0 * is_peak)
        self._strides = side ** np.arange(dimensions)[::-1]
        self._log_pb = np.asarray(-np.log(np.maximum(1, (self.cells > 0).sum(axis=1))))
        axes = "xyz"[:dimensions] if dimensions <= 3 else map(str, range(dimensions))
        self._labels = np.array([*(f"+{axis}" for axis in axes), "stop"])
        number = np.arange(len(self.cells))
        successor = np.column_stack([number[:, None] + self._strides, np.full(len(number), -1)])
        allowed = np.column_stack([self.cells < side - 1, np.ones(len(number), bool)])
        # A state's traits are each of its coordinates, and the cell itself.
        traits = np.column_stack([self.cells, number]) + side * np.arange(dimensions + 1)
        self.sampler = Sampler(successor, allowed, traits, rate, seed)
        shape = {"side": side, "dimensions": dimensions, "floor": floor}
        self.config = {**shape, "batch": BATCH, "rate": rate, "seed": seed}
        self._backward = np.random.default_rng([seed, 1])  # so that rollouts do not change training

    def validation(self) -> dict[str, Any]:
        return {"states": self.cells, "reward": self.rewards}

    def train(self, iterations: int) -> Iterator[dict[str, Any]]:
        """The arguments of `Logger.add_batch` for each iteration, before its update."""
        for _ in range(iterations):
            walks = self.sampler.sample(BATCH)
            batch = self._batch(walks)
            flow = batch["log_pf"].sum(axis=0) - batch["log_pb"].sum(axis=0)
            residual = self.sampler.log_z + (flow - np.log(batch["reward"]))
            yield batch | {"loss": residual**2, "metrics": {"log_z": self.sampler.log_z}}
            self.sampler.learn(walks, residual)

    def rollouts(self, each: int) -> dict[str, Any]:
        """Backward trajectories from every cell, written forwards."""
        state = np.repeat(np.arange(len(self.cells)), each)
        lengths = self.cells[state].sum(axis=1) + 1
        states, actions = np.zeros((2, lengths.max(), len(state)), int)
        action = np.full(len(state), len(self._strides))
        for back in range(lengths.max()):
            on = np.flatnonzero(lengths > back)
            time, can_lower = lengths[on] - 1 - back, self.cells[state] > 0
            states[time, on], actions[time, on] = state[on], action[on]
            action = (self._backward.random(can_lower.shape) * can_lower).argmax(axis=1)
            state = np.maximum(0, state - self._strides[action])
        return self._batch(Walks(states, actions, lengths)) | {"rollout": True}

    def _batch(self, walks: Walks) -> dict[str, Any]:
        log_pb: Array = np.where(walks.live, self._log_pb[walks.states], 0.0)[1:]
        return {
            "states": self.cells[walks.states],
            "lengths": walks.lengths,
            "time_major": True,
            "actions": self._labels[walks.actions],
            "log_pf": self.sampler.log_pf(walks),
            "log_pb": log_pb,
            "reward": self.rewards[walks.last(walks.states)],
        }
