"""Seeded runs whose properties are known."""

import math
import random
from functools import cache
from itertools import product

TEXTS = ["", "a", "b", "NA", "é'\"`", "007", "c d", "$x", "e\nf", "g" * 9_000]


def awkward(seed, samples=60, iterations=8):
    """Out of order, with repeated texts, cycles, ties, and unknown or non-finite values."""
    rng = random.Random(seed)

    def log_probability():
        odd = [None, math.nan, -math.inf, math.inf, 0.0, 0.0, math.log(0.5), math.log(0.5)]
        return rng.choice(odd) if rng.random() < 0.3 else -3 * rng.random()

    records = []
    for _ in range(samples):
        texts = TEXTS + [f"rare {rng.randrange(40)}" for _ in range(5)]
        states = [rng.choice(TEXTS[:2]), *rng.choices(texts, k=rng.randrange(6))]
        moves, stop = len(states) - 1, rng.random() < 0.7
        record = {
            "iteration": 5 * rng.randrange(iterations),
            "states": states,
            "log_pf": [log_probability() for _ in range(moves + stop)],
            "log_pb": [log_probability() for _ in range(moves)],
            "actions": [rng.choice("xyz") for _ in range(moves + stop)],
            "reward": rng.choice([0.0, 0.5, 0.5, 2.0, rng.random()]),
            "loss": rng.choice([None, math.nan, 1.0, rng.random()]),
            "metrics": {"score": rng.randrange(4)} if rng.random() < 0.8 else {},
        }
        for optional in ("log_pf", "log_pb", "actions"):
            if rng.random() < 0.1:
                del record[optional]
        records.append(record)
    return records


def grid_reward(cell, side, floor=0.01):
    off = [abs(x / (side - 1) - 0.5) for x in cell]
    return floor + 0.5 * all(o > 0.25 for o in off) + 2 * all(0.3 < o < 0.4 for o in off)


def grid_validation(side, dimensions=2):
    cells = product(range(side), repeat=dimensions)
    return [
        {"kind": "validation", "state": str(list(c)), "reward": grid_reward(c, side)} for c in cells
    ]


def exact_grid(iterations, side=20, dimensions=2, batch=16, seed=0, weight=None):
    """Samples exactly in proportion to `weight(cell)`; by default, to the reward."""
    rng = random.Random(seed)
    weight = weight or (lambda cell: grid_reward(cell, side))

    @cache
    def flows(cell):
        out = {None: weight(cell)}
        for axis in range(dimensions):
            if cell[axis] + 1 < side:
                child = (*cell[:axis], cell[axis] + 1, *cell[axis + 1 :])
                out[child] = sum(flows(child).values()) / sum(x > 0 for x in child)
        return out

    records = []
    for iteration, _ in product(iterations, range(batch)):
        cells, log_pf = [(0,) * dimensions], []
        while cells[-1] is not None:
            out = flows(cells[-1])
            cells.append(rng.choices(list(out), list(out.values()))[0])
            log_pf.append(math.log(out[cells[-1]] / sum(out.values())))
        cells.pop()
        records.append(
            {
                "iteration": iteration,
                "states": [str(list(cell)) for cell in cells],
                "log_pf": log_pf,
                "log_pb": [-math.log(sum(x > 0 for x in cell)) for cell in cells[1:]],
                "reward": grid_reward(cells[-1], side),
                "loss": 0.0,
            }
        )
    return records
