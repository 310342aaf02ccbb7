"""Synthetic runs of any size, sampled from policies known in closed form."""

import json
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from gflowstate import Logger
from gflowstate.demo.grid import GridTrainer

BATCH = 50
STEPS_PER_SAMPLE = {"dense": 19, "sparse": 20, "molecules": 6}
ENVIRONMENTS = {"dense": "grid", "sparse": "sequence", "molecules": "molecule"}
LOG_Z = {"dense": 4.4, "sparse": 61, "molecules": 19}
FRAGMENTS = np.array(
    [
        *("C", "C(C)", "N", "O", "C(=O)", "C(C#N)", "S(=O)(=O)", "C(F)(F)", "C=C", "C(O)"),
        *("c1ccc(cc1)", "c1ccc(nc1)", "c1cnc(nc1)", "c1ccc(s1)", "c1cc(on1)"),
        *("C1CCC(CC1)", "N1CCN(CC1)", "C1CCC(O1)", "C1CC1", "c1cc2ccccc2c(c1)"),
    ]
)
"""Any of them in a row are a SMILES."""
SIDE = 20
LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
MOTIFS = ([8, 18, 2, 5], [14, 18, 3, 12])
REWARDS = GridTrainer(SIDE).rewards.reshape(SIDE, SIDE)
CELLS = np.array([[f"[{x}, {y}]" for y in range(SIDE)] for x in range(SIDE)], object)


def iterations(shape: str, steps: int) -> int:
    return round(steps / STEPS_PER_SAMPLE[shape] / BATCH)


def records(shape: str, steps: int, extra: range | None = None) -> Iterator[dict]:
    """The policy sharpens from uniform to its target. `extra` names iterations after the end."""
    total = iterations(shape, steps)
    for iteration in extra or range(total):
        random = np.random.default_rng(iteration)
        sharpness = min(1, iteration / (total - 1))
        for record in SAMPLERS[shape](random, sharpness):
            balance = sum(record["log_pf"]) - sum(record["log_pb"]) - np.log(record["reward"])
            loss = round((balance + LOG_Z[shape]) ** 2, 7)
            yield {"iteration": iteration, **record, "loss": loss}


def write(path: Path, lines: Iterator[dict], mode: str = "w") -> Path:
    with path.open(mode) as file:
        file.writelines(json.dumps(record) + "\n" for record in lines)
    return path


def _dense(random: np.random.Generator, sharpness: float) -> Iterator[dict]:
    """The exact GFlowNet of the grid's reward to this power, with a uniform backward policy."""
    weights = (REWARDS**sharpness).tolist()
    flow = [[0.0] * (SIDE + 1) for _ in range(SIDE + 1)]
    edges = np.zeros((SIDE, SIDE, 3))
    for x in range(SIDE - 1, -1, -1):
        for y in range(SIDE - 1, -1, -1):
            out = flow[x + 1][y] / (1 + (y > 0)), flow[x][y + 1] / (1 + (x > 0)), weights[x][y]
            edges[x, y], flow[x][y] = out, sum(out)
    policy = edges / edges.sum(axis=2, keepdims=True)
    choices = (random.random((BATCH, SIDE, SIDE, 1)) > policy.cumsum(axis=2)[..., :2]).sum(axis=3)
    logs = np.log(policy + 1e-300).round(7).tolist()
    for choice in choices.tolist():
        x = y = 0
        record = {"states": [], "actions": [], "log_pf": [], "log_pb": []}
        while True:
            action = choice[x][y]
            record["states"].append(CELLS[x, y])
            record["actions"].append(("right", "up", "stop")[action])
            record["log_pf"].append(logs[x][y][action])
            if action == 2:
                break
            x, y = x + (action == 0), y + (action == 1)
            record["log_pb"].append(-0.6931472 if x and y else 0.0)
        yield record | {"reward": round(float(REWARDS[x, y]), 7)}


def _sparse(random: np.random.Generator, sharpness: float) -> Iterator[dict]:
    """Peptides, letter by letter, with four favoured pairs: about 85% of states are distinct."""
    logits = np.zeros((20, 20))
    logits[MOTIFS] = 2 * sharpness
    logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    picks = np.zeros((21, BATCH), int)
    for step in range(20):
        picks[step + 1] = (logs[picks[step]] + random.gumbel(size=(BATCH, 20))).argmax(axis=1)
    favoured = np.zeros((20, 20))
    favoured[MOTIFS] = 1
    for path in picks.T:
        text = "".join(LETTERS[path[1:]])
        yield {
            "states": ["^" + text[:length] for length in range(21)],
            "actions": list(text),
            "log_pf": logs[path[:-1], path[1:]].round(7).tolist(),
            "log_pb": [0.0] * 20,
            "reward": round(float(np.exp(2 * favoured[path[1:-1], path[2:]].sum())), 7),
        }


def _molecules(random: np.random.Generator, sharpness: float) -> Iterator[dict]:
    """Chains of fragments, of which two are rewarded. Nearly every molecule is new."""
    worth = 1.5 * np.isin(np.arange(len(FRAGMENTS)), [5, 11])
    logs = sharpness * worth - np.logaddexp.reduce(sharpness * worth)
    for picks in random.choice(len(logs), (BATCH, STEPS_PER_SAMPLE["molecules"]), p=np.exp(logs)):
        yield {
            "states": list(accumulate(FRAGMENTS[picks].tolist(), initial="")),
            "actions": [f"add {fragment}" for fragment in FRAGMENTS[picks]],
            "log_pf": logs[picks].round(7).tolist(),
            "log_pb": [0.0] * len(picks),
            "reward": round(float(np.exp(worth[picks].sum())), 7),
        }


SAMPLERS = {"dense": _dense, "sparse": _sparse, "molecules": _molecules}


def wide(children: int) -> Iterator[dict]:
    """One state with this many children."""
    for child in range(children):
        log_pf = [-np.log(children) + np.sin(child)]
        yield {
            "iteration": child // 50,
            "states": ["root", f"child {child}"],
            "log_pf": log_pf,
            "reward": 1 + child % 97,
        }


def featured(folder: Path, objects: int, width: int = 2_048) -> Path:
    """Distinct objects with fingerprint-like features, in twenty clusters."""
    random = np.random.default_rng(0)
    centres = random.random((20, width)) ** 12
    with Logger(folder) as log:
        for start in range(0, objects, 100):
            cluster = random.integers(20, size=100)
            states = [["", f"family {c}", f"object {start + n}"] for n, c in enumerate(cluster)]
            features = (random.random((100, width)) < centres[cluster]).astype(float)
            log.add_batch(
                np.arange(start, start + 100) // 10,
                states,
                log_pf=np.full((100, 2), -3.0),
                reward=1 + cluster + random.random(100),
                features=features,
            )
            log.flush()
    return folder
