"""Trains a demo GFlowNet through the public Logger."""

import shutil
from pathlib import Path

from gflowstate.demo.crystal import CrystalTrainer
from gflowstate.demo.grid import GridTrainer
from gflowstate.demo.sequence import SequenceTrainer
from gflowstate.logger.logger import Logger
from gflowstate.progress import Progress, silent

ITERATIONS = {"grid": 5_000, "crystal": 3_000, "sequence": 1_500}
LOG_EVERY = 5
ROLLOUTS_EVERY = 1_000
GRID_FLOOR = 0.003
GRID_SEED = 2  # it finds the four modes hundreds of iterations apart
SEQUENCE_FAULT_FROM = 900

Trainer = GridTrainer | CrystalTrainer | SequenceTrainer


def train(environment: str, folder: Path, progress: Progress = silent) -> None:
    """The log folder appears once training has finished."""
    trainer, last = _trainer(environment), ITERATIONS[environment]
    draft = folder.with_name(f"{folder.name}.part")
    shutil.rmtree(draft, ignore_errors=True)
    config = {"objective": "trajectory balance", "iterations": last, **trainer.config}
    with Logger(draft, environment=environment, config=config) as log:
        log.add_validation(**trainer.validation())
        for iteration, batch in enumerate(trainer.train(last + 1)):
            if iteration % LOG_EVERY == 0:
                log.add_batch(iteration, **batch)
                progress("Training", iteration / last)
            if isinstance(trainer, GridTrainer) and iteration % ROLLOUTS_EVERY == 0:
                log.add_batch(iteration, **trainer.rollouts(each=4))
    draft.rename(folder)


def _trainer(environment: str) -> Trainer:
    if environment == "grid":
        return GridTrainer(floor=GRID_FLOOR, seed=GRID_SEED)
    if environment == "crystal":
        return CrystalTrainer()
    return SequenceTrainer(fault_from=SEQUENCE_FAULT_FROM)
