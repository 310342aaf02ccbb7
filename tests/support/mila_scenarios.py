"""Trains tiny agents with Mila's gflownet, under the interpreter that has it.

`python mila_scenarios.py FOLDER` writes a log per scenario, and beside it what the library itself
computed. The library must be installed from its checkout, which holds the configs.
"""

import hashlib
import json
import random
import sys
from pathlib import Path

import gflownet
import numpy as np
import torch
from gflownet.utils.batch import compute_logprobs_trajectories
from gflownet.utils.common import gflownet_from_config
from hydra import compose, initialize_config_dir

from gflowstate.adapters.mila import log_training

TINY = (
    "logger=base logger.do.online=False logger.progressbar.skip=True evaluator.first_it=False "
    "evaluator.period=-1 policy.forward.n_hid=16 gflownet.optimizer.lr=0.01 "
    "gflownet.optimizer.batch_size.forward=4 gflownet.optimizer.n_train_steps=6"
)
OFF_POLICY = (
    "gflownet.random_action_prob=0.3 buffer.replay_capacity=10 "
    "gflownet.optimizer.batch_size.backward_replay=2"
)
GRID = "env=grid env.length=3 proxy=box/corners buffer.test.type=all"
SCENARIOS = {
    "scrabble": f"env=scrabble proxy=scrabble proxy.reward_min=0.01 {OFF_POLICY}",
    "tetris": f"env=tetris env.width=4 env.height=5 proxy=tetris {OFF_POLICY}",
    "cube": f"env=ccube proxy=box/corners {OFF_POLICY}",
    "composite": "env=setbox env.max_elements_per_subenv=1 proxy=uniform",
    "grid": f"{GRID} gflownet.optimizer.batch_size.backward_replay=2 buffer.replay_capacity=9",
    "detailedbalance": f"{GRID} gflownet=detailedbalance loss=detailedbalance",
    "flowmatching": f"{GRID} gflownet=flowmatch loss=flowmatching",
    "forwardlooking": f"{GRID} gflownet=forwardlooking loss=forwardlooking",
    "vargrad": f"{GRID} gflownet=vargrad loss=vargrad",
}


def agent_for(overrides, folder):
    configs = Path(gflownet.__path__[0]).parent / "config"
    with initialize_config_dir(str(configs), version_base="1.3"):
        config = compose("train", [*overrides.split(), f"++logger.logdir.root={folder}"])
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    return gflownet_from_config(config)


def watch(agent):
    """What the library's own functions say of each batch."""
    batches, compute = {}, agent.loss.compute

    def compute_and_note(batch, **named):
        losses = compute(batch, **named)
        noted = batches[agent.it] = {"loss": losses["all"].item()}
        if agent.logZ is not None:
            forward = compute_logprobs_trajectories(batch, forward_policy=agent.forward_policy)
            backward = compute_logprobs_trajectories(
                batch, backward_policy=agent.backward_policy, backward=True
            )
            rewards = batch.get_terminating_rewards(log=True, sort_by="trajectory")
            noted["residuals"] = (agent.logZ.sum() + forward - backward - rewards).tolist()
        return losses

    agent.loss.compute = compute_and_note
    return batches


def fingerprint(agent):
    weights = [parameter.tolist() for parameter in agent.parameters()]
    draws = [random.random(), np.random.rand(), torch.rand(1).item(), agent.rng.random()]
    return hashlib.sha256(repr([weights, draws]).encode()).hexdigest()


def run(name, folder):
    overrides = f"{TINY} {SCENARIOS[name]}"
    plain = agent_for(overrides, folder / "library")
    plain.train()
    unlogged = fingerprint(plain)
    if plain.buffer.test is None:
        objects = plain.sample_batch(n_forward=3, train=False)[0].get_terminating_states()
    else:
        objects = plain.buffer.test["samples"]
    agent = agent_for(overrides, folder / "library")
    batches = watch(agent)
    log_training(folder / name, agent, every=2, rollouts=objects)
    agent.train()
    return {"batches": batches, "unlogged": unlogged, "logged": fingerprint(agent)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[1])
    results = {name: run(name, folder) for name in sys.argv[2:] or SCENARIOS}
    (folder / "results.json").write_text(json.dumps(results))
