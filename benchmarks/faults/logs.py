"""Writes a case's log and validation set, and reads them as a user would."""

import csv
import json
from pathlib import Path

from benchmarks.faults.cases import Case
from benchmarks.faults.planting import Truth
from benchmarks.faults.simulation import Log, simulate
from gflowstate import Logger
from gflowstate.demo.crystal import CrystalTrainer
from gflowstate.demo.grid import GridTrainer
from gflowstate.demo.sequence import SequenceTrainer
from gflowstate.demo.training import Trainer
from gflowstate.log import LoggedRun, read_log

LOGGED_BATCHES = 200


def logged(case: Case, folder: Path) -> tuple[LoggedRun, Truth, str]:
    """The run, what was planted in it, and its parameters in words."""
    folder.mkdir(parents=True, exist_ok=True)
    random = case.generator()
    if case.variant == "trained":
        seed = int(random.integers(1_000))
        return _trained(case.space, seed, folder), Truth(), f"{case.space} trainer, seed={seed}"
    plan, truth = case.plan(random)
    return _written(simulate(plan, random), folder), truth, str(plan)


def _written(log: Log, folder: Path) -> LoggedRun:
    path, validation = folder / "log.jsonl", folder / "validation.csv"
    path.write_text("".join(json.dumps(record) + "\n" for record in log.records))
    if not log.validation:
        return read_log(path, environment=log.environment)
    with validation.open("w", newline="") as file:
        csv.writer(file).writerows([("state", "log_reward"), *log.validation.items()])
    return read_log(path, validation=validation, environment=log.environment)


def _trained(environment: str, seed: int, folder: Path) -> LoggedRun:
    trainer: Trainer
    if environment == "grid":
        trainer, iterations = GridTrainer(side=8, floor=0.1, rate=0.02, seed=seed), 1_600
    elif environment == "crystal":
        trainer, iterations = CrystalTrainer(rate=0.01, seed=seed), 2_000
    else:
        trainer, iterations = SequenceTrainer(seed=seed), 800
    for earlier in folder.glob("*.jsonl"):  # a Logger would add to a kept folder
        earlier.unlink()
    with Logger(folder, environment=environment) as log:
        log.add_validation(**trainer.validation())
        for iteration, batch in enumerate(trainer.train(iterations)):
            if iteration % (iterations // LOGGED_BATCHES) == 0:
                log.add_batch(iteration, **batch)
    return read_log(folder)
