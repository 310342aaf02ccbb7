"""Trains a GFlowNet with torchgfn. The two lines marked `# GFlowState` are all that logs it.

python examples/torchgfn_hypergrid.py [ITERATIONS]
gflowstate diagnose runs/torchgfn
"""

import sys

import torch
from gfn.estimators import DiscretePolicyEstimator
from gfn.gflownet import TBGFlowNet
from gfn.gym import HyperGrid
from gfn.preprocessors import KHotPreprocessor
from gfn.utils.modules import MLP

from gflowstate import log_trajectories  # GFlowState

torch.manual_seed(0)
env = HyperGrid(ndim=2, height=12)
preprocessor = KHotPreprocessor(height=env.height, ndim=env.ndim)
forward = MLP(preprocessor.output_dim, env.n_actions)
backward = MLP(preprocessor.output_dim, env.n_actions - 1, trunk=forward.trunk)
gflownet = TBGFlowNet(
    pf=DiscretePolicyEstimator(forward, env.n_actions, preprocessor=preprocessor),
    pb=DiscretePolicyEstimator(
        backward, env.n_actions, preprocessor=preprocessor, is_backward=True
    ),
)
optimizer = torch.optim.Adam(gflownet.pf_pb_parameters(), lr=1e-3)
optimizer.add_param_group({"params": gflownet.logz_parameters(), "lr": 0.1})

for iteration in range(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000):
    trajectories = gflownet.sample_trajectories(env, n=16, epsilon=0.05)
    log_trajectories("runs/torchgfn", iteration, gflownet, trajectories, every=10)  # GFlowState
    optimizer.zero_grad()
    loss = gflownet.loss(env, trajectories, recalculate_all_logprobs=True)
    loss.backward()
    optimizer.step()
    print(iteration, loss.item())
