"""Run where torchgfn is installed: logs each case to a folder, and saves torchgfn's own figures."""

import json
import runpy
import sys
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import gfn.gflownet as losses
import torch
from gfn import estimators, gym
from gfn.containers import ReplayBuffer
from gfn.gflownet.losses import HalfSquaredLoss
from gfn.gym.helpers import box_cartesian_utils as box
from gfn.preprocessors import IdentityPreprocessor, KHotPreprocessor
from gfn.samplers import Sampler
from gfn.utils.modules import MLP, GraphActionGNN
from gfn.utils.prob_calculations import get_trajectory_pfs

from gflowstate import Environment, Logger, log_trajectories

torch.manual_seed(0)
torch.set_num_threads(1)
found = {}
EXPLORE = {"epsilon": 0.5, "temperature": 3.0}
grid, encode = gym.HyperGrid(ndim=2, height=8), KHotPreprocessor(height=8, ndim=2)


def mlp(inputs, outputs):
    return MLP(inputs, outputs, hidden_dim=16)


def policies(env=grid, encode=encode):
    return {
        name: estimators.DiscretePolicyEstimator(
            mlp(encode.output_dim, env.n_actions - back), env.n_actions, encode, is_backward=back
        )
        for name, back in (("pf", False), ("pb", True))
    }


def flow():
    return estimators.ScalarEstimator(mlp(16, 1), encode)


def residuals(model, batch):
    log_z = model.logZ(batch.states.conditions[0]) if callable(model.logZ) else model.logZ
    return (model.get_scores(batch) + log_z.squeeze()).tolist()


def case(name, env, model, explore=EXPLORE, walks=False, heat=None):
    """Iteration 0 is on-policy, 1 explores and 2 is replayed."""
    fresh = model.sample_trajectories(env, n=8, save_logprobs=True)
    with patch.dict(vars(getattr(model, "pf", model)), heat or {}):
        exploring = model.sample_trajectories(env, n=8, save_logprobs=True, **explore)
    buffer = ReplayBuffer(env, capacity=100)
    buffer.add(exploring[:])
    batches = [fresh, exploring, buffer.sample(6)]
    objects = fresh.terminating_states if walks else None
    for iteration, batch in enumerate(batches):
        log_trajectories(name, iteration, model, batch, rollouts=None if iteration else objects)
    found[name] = {"loss": [model.loss_from_trajectories(env, batch).item() for batch in batches]}
    if hasattr(model, "pf"):
        trained = get_trajectory_pfs(model.pf, fresh)
        found[name]["sampling gap"] = (fresh.log_probs - trained).abs().max().item()
    if hasattr(model, "logZ"):
        found[name]["residuals"] = [value for batch in batches for value in residuals(model, batch)]
    return batches


def balanced(**options):
    return losses.TBGFlowNet(
        **(options if "pf" in options else policies() | options), init_logZ=1.5
    )


def environments():
    case("grid", grid, balanced(), walks=True)
    bits = gym.BitSequence(word_size=2, seq_size=8, n_modes=2)
    floats = IdentityPreprocessor(4, target_dtype=torch.float32)
    tree = balanced(pf=policies(bits, floats)["pf"], pb=None, constant_pb=True)
    case("bits", bits, tree, walks=True)
    anywhere = gym.NonAutoregressiveBitSequence(word_size=2, seq_size=8)
    case("bits-anywhere", anywhere, balanced(**policies(anywhere, floats)), walks=True)
    spins = gym.DiscreteEBM(ndim=4)
    case("spins", spins, balanced(**policies(spins, floats)), walks=True)

    square = gym.BoxCartesian(delta=0.25)
    pf = box.BoxCartesianPFEstimator(square, box.BoxCartesianPFMLP(16, 1, 2), 2)
    pb = box.BoxCartesianPBEstimator(square, box.BoxCartesianPBMLP(16, 1, 2), 2)
    case("box", square, balanced(pf=pf, pb=pb), {}, walks=True, heat={"temperature": 3.0})

    def edges(states):
        return torch.tensor([1.0 + graph.num_edges for graph in states.data.flat])

    def graph_model(module):
        return balanced(
            pf=estimators.DiscreteGraphPolicyEstimator(module(False)),
            pb=estimators.DiscreteGraphPolicyEstimator(module(True), is_backward=True),
        )

    explore = {"epsilon": defaultdict(lambda: 0.5)}
    model = graph_model(lambda back: GraphActionGNN(4, 1, True, 16, is_backward=back))
    case("edges", gym.GraphBuildingOnEdges(4, edges, True, "cpu"), model, explore, walks=True)
    model = graph_model(lambda back: GraphActionGNN(2, 2, False, 16, is_backward=back))
    graphs = gym.GraphBuilding(2, 2, edges, is_directed=False, max_nodes=4)
    batches = case("graphs", graphs, model, explore)
    try:
        log_trajectories("refused", 0, model, batches[0], rollouts=batches[0].terminating_states)
    except ValueError as error:
        found["graphs"]["refusal"] = str(error)
    found["graphs"]["objects"] = [
        [graph.num_nodes, graph.num_edges] for b in batches for graph in b.terminating_states.data
    ]


def conditional():
    pf, pb = (
        estimators.ConditionalDiscretePolicyEstimator(
            mlp(16, 8), mlp(1, 8), mlp(16, 3 - back), 3, encode, is_backward=back
        )
        for back in (False, True)
    )
    model = losses.TBGFlowNet(pf, pb, logZ=estimators.ConditionalLogZEstimator(mlp(1, 1)))
    batches = case("conditional", gym.ConditionalHyperGrid(ndim=2, height=8), model, walks=True)
    found["conditional"]["conditions"] = [
        value for batch in batches for value in batch.states.conditions[0, :, 0].tolist()
    ]


class Doubled(losses.TBGFlowNet):
    def loss(self, env, trajectories, recalculate_all_logprobs=True):
        return 2 * super().loss(env, trajectories, recalculate_all_logprobs)


def objectives():
    prior = policies()["pf"].requires_grad_(False)
    models = {
        "half": balanced(loss_fn=HalfSquaredLoss()),
        "clipped": balanced(log_reward_clip_min=-1.0),
        "subclass": Doubled(**policies()),
        "variance": losses.LogPartitionVarianceGFlowNet(**policies()),
        "detailed": losses.DBGFlowNet(**policies(), logF=flow()),
        "forward-looking": losses.DBGFlowNet(**policies(), logF=flow(), forward_looking=True),
        "modified": losses.ModifiedDBGFlowNet(**policies()),
        "sub": losses.SubTBGFlowNet(**policies(), logF=flow()),
        "flows": losses.FMGFlowNet(policies()["pf"]),
        "relative": losses.RelativeTrajectoryBalanceGFlowNet(policies()["pf"], prior, beta=2.0),
        "relative-variance": losses.RelativeLogPartitionVarianceGFlowNet(policies()["pf"], prior),
        "trust": losses.TrustPCLGFlowNet(policies()["pf"], prior, alpha=0.5),
    }
    for name, model in models.items():
        case(name, grid, model, walks=True)


def exact_flows():
    """On a 2 x 2 grid with rewards of 1, where three quarters of [1, 1] come through [1, 0]."""
    env = gym.HyperGrid(ndim=2, height=2, validate_modes=False)
    env.reward = lambda states: torch.ones(states.batch_shape)
    table = torch.tensor([[[1.75, 1.25, 1], [0.25, 1, 1]], [[1, 0.75, 1], [1, 1, 1]]]).log()
    edges = policies()["pf"]
    edges.forward = lambda states: table[states.tensor[:, 0], states.tensor[:, 1]]
    model = losses.FMGFlowNet(edges)
    log_trajectories("exact-flows", 0, model, model.sample_trajectories(env, n=64))


def own_logger():
    """As release 0.2.0 documents it."""
    model = balanced()
    batch = model.sample_trajectories(grid, n=4)
    objects = grid.states_from_tensor(torch.tensor([[0, 0], [3, 4], [7, 7]]))
    backward = Sampler(model.pb).sample_trajectories(grid, states=objects)
    with Logger("own", environment="grid", config={"seed": 1}) as log:
        log_trajectories(log, 0, model, batch, loss=0.5, metrics={"lr": 0.1}, config={"seed": 2})
        log_trajectories(log, 1, model, backward)
        log_trajectories(log, 2, model, batch[:0])
        log_trajectories(log, 3, model, batch, log_rewards=torch.full([4], -7.0), on_policy=True)
        try:
            log_trajectories(log, 4, model, batch.to_transitions())
        except ValueError as error:
            found["refusal"] = str(error)
    found["backward"] = residuals(model, backward.reverse_backward_trajectories())


def train(logged):
    """Dropout and batch statistics would both show an extra pass through the network."""
    torch.manual_seed(1)
    model = balanced()
    norm = torch.nn.BatchNorm1d(16, affine=False)
    norm.forward = lambda x, own=norm.forward: own(torch.cat([x, x]).float())[: len(x)]
    model.pf.module = torch.nn.Sequential(norm, torch.nn.Dropout(0.2), model.pf.module)
    optimizer = torch.optim.Adam(model.parameters())
    for iteration in range(6):
        batch = model.sample_trajectories(grid, n=8)
        loss = model.loss(grid, batch)
        if logged:
            options = {"rollouts": torch.tensor([[3, 4]]), "config": Namespace(seed=1)}
            log_trajectories("trained", iteration, model, batch, every=2, **options)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return [torch.rand(1).item(), *(value.tolist() for value in model.state_dict().values())]


def tensors():
    text = Environment().to_text
    wide = torch.zeros(5_000)
    other = wide.index_fill(0, torch.tensor(2_500), 1e-30)
    found["texts"] = [
        text(torch.tensor([[1, 2], [3, 4]]).T),
        text(torch.tensor([0.5, -0.0], requires_grad=True)),
        text(torch.tensor([1.5], dtype=torch.bfloat16)),
        text(torch.tensor(True)),
        text((torch.tensor([1]), {"a": torch.tensor(2)})),
        text(wide) != text(other),
    ]


environments()
conditional()
objectives()
exact_flows()
own_logger()
tensors()
found["unchanged"] = train(logged=True) == train(logged=False)
Path("found.json").write_text(json.dumps(found))
sys.argv = [sys.argv[1], "21"]
runpy.run_path(sys.argv[0])
