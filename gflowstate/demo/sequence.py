"""Peptide-like strings, too many to revisit, whose reward is raised by two motifs."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from gflowstate.demo.balance import Sampler

BATCH = 16
LENGTH = 12
ENERGIES = {"A": 0.3, "D": -0.2, "G": 0.1, "K": -0.3, "L": 0.4, "R": -0.1, "S": 0.0, "W": -0.4}
MOTIFS = {"RGD": 3.0, "KWL": 3.0}
FAULTY_LETTER = "S"
FAULT = 1.5
VALIDATION = 200


def log_reward(text: str) -> float:
    bonus = sum(nats * text.count(motif) for motif, nats in MOTIFS.items())
    return bonus + sum(ENERGIES[letter] for letter in text)


class SequenceTrainer:
    """Letters are appended, so log P_B is 0. The policy sees the length and the last two."""

    def __init__(self, rate: float = 0.025, seed: int = 0, fault_from: int | None = None) -> None:
        """From iteration `fault_from`, sampling raises one letter's logit.

        The loss is computed without that shift, so it stays low and training does not undo it.
        """
        self._fault_from = fault_from
        self._letters = np.array(list(ENERGIES))
        size = len(ENERGIES)
        # Before the first two letters, `size` stands for no letter.
        views = [(0, size, size), *product([1], [size], range(size))]
        views += product(range(2, LENGTH), range(size), range(size))
        number = {view: n for n, view in enumerate(views)}
        successor = np.array(
            [[number.get((n + 1, last, new), -1) for new in range(size)] for n, _, last in views]
        )
        length, before, last = np.array(views).T
        # A row for the last two letters, and one for the last letter and the room that is left.
        room = np.minimum(LENGTH - length, 3)
        traits = np.column_stack([before, size + room]) * (size + 1) + last[:, None]
        allowed, guess = np.ones(successor.shape, bool), LENGTH * float(np.log(size))
        self.sampler = Sampler(successor, allowed, traits, rate, seed, log_z=guess)
        self.config = {"length": LENGTH, "batch": BATCH, "rate": rate, "seed": seed}
        self._seed = seed

    def validation(self) -> dict[str, Any]:
        """Random strings, half of which are given a motif."""
        random = np.random.default_rng([self._seed, 1])
        texts = ["".join(row) for row in random.choice(self._letters, (VALIDATION, LENGTH))]
        for n in range(0, VALIDATION, 2):
            motif = str(random.choice(list(MOTIFS)))
            start = random.integers(LENGTH - len(motif) + 1)
            texts[n] = texts[n][:start] + motif + texts[n][start + len(motif) :]
        return {"states": texts, "log_reward": list(map(log_reward, texts))}

    def train(self, iterations: int) -> Iterator[dict[str, Any]]:
        """The arguments of `Logger.add_batch` for each iteration, before its update."""
        rate, shift = self.sampler.rate, np.zeros(len(self._letters))
        for iteration in range(iterations):
            self.sampler.rate = rate / (1 + iteration / 500)
            if iteration == self._fault_from:
                shift = FAULT * (self._letters == FAULTY_LETTER)
            walks = self.sampler.sample(BATCH, shift)
            texts = ["".join(row) for row in self._letters[walks.actions.T]]
            log_pf, log_rewards = self.sampler.log_pf(walks).T, list(map(log_reward, texts))
            residual = self.sampler.log_z + log_pf.sum(axis=1) - log_rewards
            shifted = self.sampler.log_policy + shift
            shifted -= np.logaddexp.reduce(shifted, axis=1, keepdims=True)
            yield {
                "states": [[text[:n] for n in range(LENGTH + 1)] for text in texts],
                "actions": [[f"append {letter}" for letter in text] for text in texts],
                "log_pf": shifted[walks.states, walks.actions].T,
                "log_pb": np.zeros_like(log_pf),
                "log_reward": log_rewards,
                "loss": residual**2,
                "metrics": {"log_z": self.sampler.log_z},
            }
            self.sampler.learn(walks, residual)
