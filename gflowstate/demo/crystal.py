"""Crystals rewarded by their density. The lattice length has a piecewise constant density."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gflowstate.demo.balance import Sampler
from gflowstate.environments.crystal import LONGEST, SHORTEST, Cell, structures

BATCH = 16
INTERVALS = 30
WIDTH = (LONGEST - SHORTEST) / INTERVALS


class CrystalTrainer:
    """Every state has one parent, so log P_B is 0."""

    def __init__(self, rate: float = 0.004, seed: int = 0) -> None:
        self._structures = structures()
        prefixes = [p for n in range(4) for p in sorted({s[:n] for s in self._structures})]
        self._cells = [Cell(*prefix) for prefix in prefixes]
        successor = np.full((len(prefixes), INTERVALS), -1)
        allowed = np.ones(successor.shape, bool)
        for state, prefix in enumerate(prefixes):
            if children := [n for n, p in enumerate(prefixes) if p and p[:-1] == prefix]:
                successor[state, : len(children)] = children
                allowed[state, len(children) :] = False
        self.sampler = Sampler(successor, allowed, np.arange(len(prefixes))[:, None], rate, seed)
        self.config = {"intervals": INTERVALS, "batch": BATCH, "rate": rate, "seed": seed}

    def validation(self) -> dict[str, Any]:
        """Every structure, at lengths 0.05 Å apart."""
        lengths = np.arange(SHORTEST + 0.025, LONGEST, 0.05).round(3).tolist()
        cells = [Cell(*structure, a) for structure in self._structures for a in lengths]
        return {"states": cells, "reward": [cell.density for cell in cells]}

    def train(self, iterations: int) -> Iterator[dict[str, Any]]:
        """The arguments of `Logger.add_batch` for each iteration, before its update."""
        for _ in range(iterations):
            walks = self.sampler.sample(BATCH)
            lengths = SHORTEST + WIDTH * (walks.actions[-1] + self.sampler.random.random(BATCH))
            paths = [[self._cells[state] for state in walk] for walk in walks.states.T]
            for path, length in zip(paths, lengths.tolist(), strict=True):
                path.append(path[-1]._replace(length=length))
            objects = [path[-1] for path in paths]
            log_pf = self.sampler.log_pf(walks)
            log_pf[-1] -= np.log(WIDTH)  # a density, per ångström
            rewards = [cell.density for cell in objects]
            residual = self.sampler.log_z + log_pf.sum(axis=0) - np.log(rewards)
            yield {
                "states": paths,
                "actions": [
                    [f"group {c.group}", f"{c.platinum} Pt", f"{c.palladium} Pd", "length"]
                    for c in objects
                ],
                "log_pf": log_pf.T,
                "log_pb": np.zeros_like(log_pf.T),
                "reward": rewards,
                "loss": residual**2,
                "metrics": {"length": lengths, "log_z": self.sampler.log_z},
            }
            self.sampler.learn(walks, residual)
