"""Trains tiny models with Recursion's gflownet, under the interpreter that has it.

`python recursion_scenarios.py FOLDER` writes a log per scenario, and beside it what the library
itself computed.
"""

import hashlib
import json
import logging
import random
import sys
from logging.handlers import BufferingHandler
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from gflownet.algo.flow_matching import FlowMatching
from gflownet.algo.trajectory_balance import TrajectoryBalance
from gflownet.config import Config, init_empty
from gflownet.envs.frag_mol_env import FragMolBuildingEnvContext
from gflownet.envs.graph_building_env import GraphBuildingEnv
from gflownet.envs.mol_building_env import MolBuildingEnvContext
from gflownet.tasks.make_rings import MakeRingsTrainer
from gflownet.tasks.seh_frag import SEHFragTrainer, SEHTask
from gflownet.tasks.toy_seq import ToySeqTrainer
from gflownet.utils.misc import set_worker_rng_seed
from rdkit import Chem
from rdkit.Chem import QED

from gflowstate import GFlowStateError
from gflowstate.adapters.recursion import log_training
from gflowstate.adapters.recursion_texts import texts_for


class DrugLikeness(SEHTask):
    """The library's own proxy is a download."""

    def _load_task_models(self):
        return {}

    def compute_flat_rewards(self, mols):
        return torch.tensor([[QED.qed(m)] for m in mols]).reshape(-1, 1), torch.ones(len(mols)) > 0


class Fragments(SEHFragTrainer):
    def setup_task(self):
        self.task = DrugLikeness(self.training_data, self.cfg, self.rng, self._wrap_for_mp)

    def setup_data(self):
        self.training_data = self.test_data = []

    def setup(self):
        super(SEHFragTrainer, self).setup()
        molecules = [Chem.MolFromSmiles(smiles) for smiles in MOLECULES]
        rewards = self.task.compute_flat_rewards(molecules)[0]
        self.training_data = list(zip(map(self.ctx.mol_to_graph, molecules), rewards, strict=True))


MOLECULES = ["Brc1ccccc1", "c1ccc(C2CCNCC2)cc1", "FC1CC1"]
TINY = {
    "device": "cpu",
    "overwrite_existing_exp": True,
    "num_workers": 0,
    "num_training_steps": 6,
    "validate_every": 0,
    "num_validation_gen_steps": 1,
    "model.num_emb": 8,
    "model.num_layers": 1,
    "algo.num_from_policy": 4,
    "algo.max_nodes": 4,
    "algo.sampling_tau": 0.0,
    "opt.learning_rate": 0.01,
    "cond.temperature.sample_dist": "uniform",
    "cond.temperature.dist_params": [0.5, 8.0],
}
OFF_POLICY = {
    "algo.train_random_action_prob": 0.3,
    "replay.use": True,
    "replay.capacity": 20,
    "replay.warmup": 1,
    "replay.num_from_replay": 2,
}
SCENARIOS = {
    "fragments": (Fragments, OFF_POLICY),
    "workers": (Fragments, {"num_workers": 2, "start_at_step": 1}),
    "mixed": (
        Fragments,
        OFF_POLICY | {"algo.train_random_action_prob": 0.0, "algo.num_from_dataset": 2},
    ),
    "cut_short": (Fragments, {"algo.max_len": 4, "algo.tb.do_correct_idempotent": True}),
    "atoms": (MakeRingsTrainer, OFF_POLICY | {"algo.tb.backward_policy": "Free"}),
    "sequences": (ToySeqTrainer, {"algo.max_len": 5, "algo.max_nodes": 5, "model.dropout": 0.1}),
    "subtb": (Fragments, {"algo.tb.variant": "SubTB1"}),
    "flowmatching": (Fragments, {"algo.method": "FM"}),
}
ROLLOUTS = {"atoms": ["C1CC1", "C=CC"], "sequences": []}
QUIET = logging.getLogger("quiet")
FlowMatching.correct_idempotent = False  # its constructor reads this before setting it


def trainer_for(kind, settings, folder):
    config = init_empty(Config())
    for name, value in (settings | {"log_dir": str(folder)}).items():
        *groups, last = name.split(".")
        group = config
        for part in groups:
            group = getattr(group, part)
        setattr(group, last, value)
    for seed in (random.seed, np.random.seed, torch.manual_seed, set_worker_rng_seed):
        seed(0)
    return kind(config, print_config=False)


def watch(trainer):
    """The residuals that the library hands to its loss function, and the loss, by iteration."""
    batches, residuals = {}, []
    train_batch, loss = trainer.train_batch, trainer.algo._loss

    def note_residuals(x, *kind):
        residuals[:] = x.tolist() if kind else residuals
        return loss(x, *kind)

    def note_batch(batch, epoch, number, iteration):
        info = train_batch(batch, epoch, number, iteration)
        batches[iteration] = {"loss": info["loss"], "residuals": list(residuals)}
        return info

    trainer.train_batch, trainer.algo._loss = note_batch, note_residuals
    return batches


def fingerprint(trainer):
    weights = [parameter.tolist() for parameter in trainer.model.parameters()]
    draws = [random.random(), np.random.rand(), torch.rand(1).item(), trainer.rng.random()]
    return hashlib.sha256(repr([weights, draws]).encode()).hexdigest()


def run(name, folder):
    kind, settings = SCENARIOS[name]
    plain = trainer_for(kind, TINY | settings, folder / "plain")
    if not plain.cfg.num_workers:  # workers race with the optimizer, so no two runs are alike
        plain.run(QUIET)
    unlogged = fingerprint(plain)
    trainer = trainer_for(kind, TINY | settings, folder / f"library-{name}")
    batches = watch(trainer)
    log_training(folder / name, trainer, every=2, rollouts=ROLLOUTS.get(name, MOLECULES))
    trainer.run(QUIET)
    trainer.terminate()  # the threads that serve its workers never rest
    return {"batches": batches, "unlogged": unlogged, "logged": fingerprint(trainer)}


def random_states(context, walks):
    """Each state's text, its class under networkx's isomorphism, and its actions' labels."""
    env, texts, choose = GraphBuildingEnv(), texts_for(context), random.Random(0).choice
    classes, found = [], []
    for _ in range(walks):
        graph = env.new()
        for _ in range(8):
            data = context.graph_to_Data(graph)
            actions = [
                context.aidx_to_GraphAction(data, (number, *place))
                for number, kind in enumerate(context.action_type_order[1:], 1)
                for place in getattr(data, kind.mask_name).nonzero().tolist()
            ]
            text, numbers = texts.state(graph)
            moves = sorted(
                (texts.action(graph, numbers, action), texts.state(env.step(graph, action))[0])
                for action in actions
            )
            found.append({"text": text, "class": class_of(graph, classes), "moves": moves})
            if not actions:
                break
            graph = env.step(graph, choose(actions))
    return found


def class_of(graph, classes):
    directed = nx.DiGraph()
    directed.add_nodes_from(graph.nodes(data=True))
    for a, b, data in graph.edges(data=True):
        directed.add_edge(a, b, stem=data.get("src_attach"), type=data.get("type"))
        directed.add_edge(b, a, stem=data.get("dst_attach"), type=data.get("type"))
    for number, known in enumerate(classes):
        if nx.is_isomorphic(directed, known, dict.__eq__, dict.__eq__):
            return number
    classes.append(directed)
    return len(classes) - 1


def refusal(scenario, folder, **arguments):
    kind, settings = SCENARIOS[scenario]
    trainer = trainer_for(kind, TINY | settings, folder / "plain")
    try:
        log_training(folder / "refused", trainer, **arguments)
    except GFlowStateError as error:
        return str(error)


def warnings_with_a_renamed_variable(folder):
    loss, handler = TrajectoryBalance.compute_batch_losses, BufferingHandler(100)
    names = tuple(name.replace("log_p_B", "backward") for name in loss.__code__.co_varnames)
    loss.__code__ = loss.__code__.replace(co_varnames=names)
    logging.getLogger("gflowstate").addHandler(handler)
    trainer = trainer_for(Fragments, TINY, folder / "plain")
    log_training(folder / "renamed", trainer)
    trainer.run(QUIET)
    return [record.getMessage() for record in handler.buffer]


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[1])
    results = {name: run(name, folder) for name in sys.argv[2:] or SCENARIOS}
    alike = [("S", [0, 0]), ("CC", [0, 1]), ("CC", [0, 0]), ("C", [0, 0]), ("c1cc[nH]c1", [0, 3])]
    results["states"] = {
        "fragments": random_states(FragMolBuildingEnvContext(3, fragments=alike), 60),
        "atoms": random_states(MolBuildingEnvContext(["C", "N"], max_nodes=3), 40),
    }
    results["refusals"] = [
        refusal("fragments", folder, rollouts=["[Xe]"]),
        refusal("fragments", folder, rollouts=["not a molecule"]),
        refusal("sequences", folder, rollouts=["abc"]),
        refusal("fragments", folder, every=0),
    ]
    results["warnings"] = warnings_with_a_renamed_variable(folder)
    (folder / "results.json").write_text(json.dumps(results))
