"""Trains a GFlowNet with gfnx. The import and the call marked `# GFlowState` are all that logs it.

python examples/gfnx_hypergrid.py [ITERATIONS]
gflowstate diagnose runs/gfnx
"""

import sys

import gfnx
import jax
import optax
from flax import linen as nn
from gfnx.utils import forward_rollout, forward_trajectory_log_probs

from gflowstate.adapters.gfnx import log_trajectories  # GFlowState

env = gfnx.HypergridEnvironment(gfnx.EasyHypergridRewardModule(), dim=2, side=20)
env_params = env.init(jax.random.PRNGKey(0))
forward_actions, backward_actions = env.action_space.n, env.backward_action_space.n
network = nn.Sequential(
    [nn.Dense(256), nn.relu, nn.Dense(256), nn.relu, nn.Dense(forward_actions + backward_actions)]
)
weights = network.init(jax.random.PRNGKey(1), env.reset(1, env_params)[0])
optimizer = optax.multi_transform(
    {"weights": optax.adam(1e-3), "log_z": optax.adam(0.1)},
    {"weights": "weights", "log_z": "log_z"},
)


def policy(weights, observations):
    logits = network.apply(weights, observations)
    return {
        "forward_logits": logits[..., :forward_actions],
        "backward_logits": logits[..., forward_actions:],
    }


def policy_fn(key, observations, weights):
    own = policy(weights, observations)
    explore = jax.random.bernoulli(key, 0.05, (len(observations), 1))
    return jax.numpy.where(explore, 0.0, own["forward_logits"]), own


def trajectory_balance(params, data):
    data = data.replace(info=policy(params["weights"], data.obs))
    log_pf, log_pb = forward_trajectory_log_probs(env, data, env_params)
    return ((params["log_z"] + log_pf - log_pb - data.log_gfn_reward.sum(1)) ** 2).mean()


def step(state, i):
    params, moments = state
    weights, log_z = params["weights"], params["log_z"]
    key = jax.random.fold_in(jax.random.PRNGKey(2), i)
    data, _ = forward_rollout(key, 16, policy_fn, weights, env, env_params)
    log_trajectories(  # GFlowState
        "runs/gfnx", i, data, policy_fn, weights, env, env_params, log_z=log_z, every=10
    )
    loss, gradients = jax.value_and_grad(trajectory_balance)(params, data)
    updates, moments = optimizer.update(gradients, moments)
    return (optax.apply_updates(params, updates), moments), loss


params = {"weights": weights, "log_z": jax.numpy.zeros(())}
iterations = jax.numpy.arange(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000)
_, losses = jax.lax.scan(step, (params, optimizer.init(params)), iterations)
for iteration, loss in enumerate(losses.tolist()):
    print(iteration, loss)
