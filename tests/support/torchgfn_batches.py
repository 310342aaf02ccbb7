"""Run where torchgfn is installed: logs each kind of batch, and prints torchgfn's own losses."""

import json
import sys

import torch
from gfn.containers import ReplayBuffer
from gfn.estimators import DiscretePolicyEstimator, ScalarEstimator
from gfn.gflownet import DBGFlowNet, TBGFlowNet
from gfn.gym import HyperGrid
from gfn.preprocessors import KHotPreprocessor
from gfn.samplers import Sampler
from gfn.utils.modules import MLP

from gflowstate import Logger, log_trajectories

torch.manual_seed(0)
env, encode = HyperGrid(ndim=2, height=8), KHotPreprocessor(height=8, ndim=2)
pf = DiscretePolicyEstimator(MLP(16, 3), 3, preprocessor=encode)
pb = DiscretePolicyEstimator(MLP(16, 2), 3, preprocessor=encode, is_backward=True)
gflownet = TBGFlowNet(pf=pf, pb=pb, init_logZ=1.5)
on_policy = gflownet.sample_trajectories(env, n=16, save_logprobs=True)
exploring = gflownet.sample_trajectories(
    env, n=16, save_logprobs=True, epsilon=0.5, temperature=3.0
)
buffer = ReplayBuffer(env, capacity=100)
buffer.add(exploring)
objects = env.states_from_tensor(torch.tensor([[0, 0], [3, 4], [7, 7]]))
backward = Sampler(pb).sample_trajectories(env, states=objects)
batches = [on_policy, exploring, buffer.sample(8), backward]
with Logger(sys.argv[1], environment="grid") as log:
    for iteration, batch in enumerate([*batches, on_policy[:0]]):
        log_trajectories(log, iteration, gflownet, batch)
    detailed = DBGFlowNet(pf=pf, pb=pb, logF=ScalarEstimator(MLP(16, 1), preprocessor=encode))
    log_trajectories(log, 5, detailed, on_policy)
batches[-1] = backward.reverse_backward_trajectories()
print(
    json.dumps(
        [
            gflownet.loss(env, batch, recalculate_all_logprobs=True, reduction="none").tolist()
            for batch in batches
        ]
    )
)
