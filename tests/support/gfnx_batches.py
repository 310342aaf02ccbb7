"""Run where gfnx is installed: logs each case to a folder, and saves gfnx's own figures."""

import json
import os
import runpy
import sys
from pathlib import Path

import gfnx
import jax
import jax.numpy as jnp
import numpy as np
from gfnx import utils
from gfnx.environment import sequence
from omegaconf import OmegaConf

from gflowstate import Environment, Logger
from gflowstate.adapters.gfnx import log_trajectories

jax.config.update("jax_disable_most_optimizations", True)  # compiling is most of the time
jax.config.update("jax_num_cpu_devices", 2)
found = {}
KEY = jax.random.PRNGKey(0)
LOG_Z = 1.5


class Tokens(gfnx.base.BaseRewardModule):
    def init(self, key, state):
        return None

    def log_reward(self, state, env_params):
        return jnp.sin(state.tokens @ jnp.arange(1.0, 1 + state.tokens.shape[1]))

    def reward(self, state, env_params):
        return jnp.exp(self.log_reward(state, env_params))


def setting(env):
    """The environment's parameters, a linear policy that may explore, and its weights."""
    env_params, actions = env.init(KEY), env.action_space.n
    inputs = jax.eval_shape(lambda: env.reset(1, env_params)[0]).size
    shape = inputs, actions + env.backward_action_space.n
    weights = np.random.default_rng(0).normal(size=shape).astype("float32") / inputs**0.5

    def policy_fn(key, observations, params):
        weights, epsilon = params
        logits = jnp.cos(observations.reshape(len(observations), -1) * 1.0) @ weights
        own = {"forward_logits": logits[:, :actions], "backward_logits": logits[:, actions:]}
        return utils.apply_epsilon_greedy_vmap(key, own["forward_logits"], epsilon), own

    return env_params, policy_fn, weights


def residuals(env, env_params, data, policy_fn, params, log_probs, log_reward):
    info = jax.vmap(lambda observations: policy_fn(KEY, observations, params)[1])(data.obs)
    log_pf, log_pb = log_probs(env, data.replace(info=info), env_params)
    return LOG_Z + log_pf - log_pb - log_reward


def case(name, env):
    """Iteration 0 is on-policy, 1 explores and 2 is replayed from an earlier policy."""
    env_params, policy_fn, weights = setting(env)

    @jax.jit
    def step(iteration, epsilon, age):
        key, params = jax.random.fold_in(KEY, iteration), (weights, epsilon)
        sampler = (age * weights, epsilon)
        data, info = utils.forward_rollout(key, 8, policy_fn, sampler, env, env_params)
        objects = info["final_env_state"]
        arguments = policy_fn, params, env, env_params
        log_trajectories(name, iteration, data, *arguments, log_z=LOG_Z, rollouts=objects)
        own = utils.forward_trajectory_log_probs
        return residuals(env, env_params, data, policy_fn, params, own, info["log_gfn_reward"])

    batches = [step(0, 0.0, 1.0), step(1, 0.5, 1.0), step(2, 0.0, 0.5)]
    found[name] = {"residuals": [value for batch in batches for value in batch.tolist()]}


def without_jit():
    env_params, policy_fn, weights = setting(grid)
    arguments = policy_fn, (weights, 0.0), grid, env_params
    data, info = utils.forward_rollout(KEY, 4, *arguments)

    def backward_fn(*given):
        own = policy_fn(*given)[1]
        return own["backward_logits"], own

    backward, _ = utils.backward_rollout(KEY, info["final_env_state"], backward_fn, *arguments[1:])
    config = OmegaConf.create(
        {"seed": 3, "net": {"width": "${seed}", "sizes": [1, "${seed}"]}, "later": "???"}
    )
    config.token = "${oc.env:A_TOKEN}"
    os.environ["A_TOKEN"] = "not for the log"
    with Logger("own", environment="grid") as log:
        options = {"loss": 0.5, "condition": {"beta": 2}, "metrics": {"index": jnp.arange(4)}}
        for iteration in range(3):
            log_trajectories(log, iteration, data, *arguments, every=2, config=config, **options)
        log_trajectories(log, 3, backward, *arguments)
        try:
            log_trajectories(log, 4, data, lambda *given: (None, {}), *arguments[1:])
        except ValueError as error:
            found["refusal"] = str(error)
    own, log_reward = utils.backward_trajectory_log_probs, info["log_gfn_reward"]
    found["backward"] = residuals(
        grid, env_params, backward, *arguments[:2], own, log_reward
    ).tolist()


def several_runs():
    env_params, policy_fn, weights = setting(grid)
    arguments = policy_fn, (weights, 0.0), grid, env_params

    def train(key):
        def step(iteration, _):
            data, _ = utils.forward_rollout(key, 4, *arguments)
            log_trajectories("mapped", iteration, data, *arguments, every=2)

        jax.lax.fori_loop(0, 2, step, None)

    found["mapped"] = []
    for mapped in (jax.vmap(train), jax.vmap(jax.jit(train)), jax.pmap(train)):
        try:
            mapped(jax.random.split(KEY))
        except ValueError as error:
            found["mapped"].append(str(error))
    found["mapped folder"] = Path("mapped").exists()


def arrays():
    text = Environment().to_text
    wide = jnp.zeros(5_000)
    found["texts"] = [
        text(jnp.array([[1, 2], [3, 4]]).T),
        text(jnp.array([0.5, -0.0])),
        text(jnp.array([1.5], dtype=jnp.bfloat16)),
        text(jnp.array(True)),
        text((jnp.array([1]), {"a": jnp.array(2)})),
        text(wide) != text(wide.at[2_500].set(1e-30)),
    ]


def example(path):
    """The losses with logging and without it."""
    sys.argv = [path, "21"]
    logged = runpy.run_path(path)["losses"].tolist()
    sys.modules["gflowstate.adapters.gfnx"].log_trajectories = lambda *given, **options: None
    found["example"] = logged, runpy.run_path(path)["losses"].tolist()


grid = gfnx.HypergridEnvironment(gfnx.EasyHypergridRewardModule(), dim=2, side=6)
tokens = {"max_length": 4, "nchar": 3, "ntoken": 6, "bos_token": 3, "eos_token": 4, "pad_token": 5}


class Growing(sequence.AutoregressiveSequenceEnvironment):
    name = "growing"


case("grid", grid)
case("dna", gfnx.TFBind8Environment(Tokens()))
case("growing", Growing(Tokens(), **tokens))
case("both-ends", gfnx.QM9SmallEnvironment(Tokens()))
case("bits", gfnx.BitseqEnvironment(gfnx.BitseqRewardModule(8, 2, 2), n=8, k=2))
case("spins", gfnx.IsingEnvironment(gfnx.IsingRewardModule(), dim=4))
scores = gfnx.DAGRewardModule(
    prior=gfnx.reward.UniformDAGPrior(3), likelihood=gfnx.reward.ZeroScore()
)
case("dags", gfnx.DAGEnvironment(scores, 3))
species = jnp.array([[1, 2, 4], [1, 2, 8], [2, 2, 4], [8, 1, 4]], dtype=jnp.uint8)
case("trees", gfnx.PhyloTreeEnvironment(gfnx.PhyloTreeRewardModule(4), species))
without_jit()
several_runs()
arrays()
example(sys.argv[1])
Path("found.json").write_text(json.dumps(found))
