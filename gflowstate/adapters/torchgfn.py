"""Logs torchgfn's `Trajectories`. Tensors are (time, batch) unless they say otherwise."""

import sys
from collections.abc import Callable, Mapping
from copy import copy
from importlib import import_module
from inspect import signature
from typing import Any

from gflowstate.adapters import torchgfn_texts as texts
from gflowstate.adapters.shared import (
    SAME_POLICY,
    Destination,
    described,
    due,
    is_a,
    logger_at,
    undisturbed,
    warn_once,
)
from gflowstate.errors import InputError
from gflowstate.logger.records import Record

NAMED_CONDITIONS = 32
"""A longer condition is an embedding, and is logged as one text."""


def log_trajectories(
    log: Destination,
    iteration: int,
    gflownet: Any,
    trajectories: Any,
    *,
    every: int = 1,
    config: Any = None,
    rollouts: Any = None,
    on_policy: Any = None,
    loss: Any = None,
    log_rewards: Any = None,
    metrics: Mapping[str, Any] | None = None,
    features: Any = None,
    action_label: Callable[[Any], str] | None = None,
) -> None:
    """Log a batch to a folder or a Logger. Call this after sampling and before the optimizer's step.

    Probabilities are evaluated again, since those stored while sampling include exploration and
    a replay buffer erases them. Backward trajectories are logged as rollouts.

    `rollouts` holds objects, as states or a tensor, from which to walk back. `log_rewards` is what
    you give the loss in place of the environment's. `action_label` names an action of your own
    environment. `loss` and `on_policy` replace what would be found out.

        log_trajectories("runs/grid", iteration, gflownet, trajectories, every=10, config=args)
    """
    if not due(iteration, every):
        return
    if not is_a(trajectories, "Trajectories"):
        raise InputError(
            f"log_trajectories needs Trajectories, not {type(trajectories).__name__}. Pass what "
            "sample_trajectories returned, before to_training_samples."
        )
    if not len(trajectories):
        return
    env = trajectories.env
    known = {"library": "torchgfn", "gflownet": described(gflownet), "env": described(env)}
    logger = logger_at(log, iteration, texts.environment(env), {"adapter": known}, config)
    if log_rewards is None:
        # Not undisturbed: the batch keeps them, so the loss does not ask the oracle again.
        log_rewards = trajectories.log_rewards
    given = {"on_policy": on_policy, "loss": loss, "features": features}
    with undisturbed(gflownet):
        fields = _fields(gflownet, trajectories, log_rewards, loss is None, action_label)
        fields |= {name: value for name, value in given.items() if value is not None}
        fields["metrics"] |= metrics or {}
        logger.add_batch(iteration, **fields)
        if rollouts is not None and len(rollouts):
            walks = _walk_back(gflownet, env, rollouts)
            logger.add_batch(iteration, **_fields(gflownet, walks, None, False, action_label, True))


def _fields(
    gflownet: Any,
    given: Any,
    log_rewards: Any,
    with_loss: bool,
    action_label: Callable[[Any], str] | None,
    walked_here: bool = False,
) -> Record:
    """The arguments of `add_batch`."""
    batch = _reversed(given) if given.is_backward else copy(given)
    if log_rewards is not None:
        batch._log_rewards = log_rewards
    calculations = import_module("gfn.utils.prob_calculations")
    flows, relative = is_a(gflownet, "FMGFlowNet"), is_a(gflownet, "RelativeTBBase")
    log_pf = calculations.get_trajectory_pfs(gflownet.logF if flows else gflownet.pf, batch)
    if relative or (walked_here and getattr(gflownet, "pb", None) is None):
        log_pb = _uniform_log_pb(batch, log_pf)
    elif flows:
        log_pb = _flows_log_pb(gflownet.logF, batch, log_pf)
    else:
        log_pb = calculations.get_trajectory_pbs(gflownet.pb, batch)
    log_reward = batch.log_rewards.clamp_min(gflownet.log_reward_clip_min)
    metrics = {"log_z": _log_z(gflownet, batch)}
    if relative:
        # The target is prior x reward^beta. Where several paths lead to an object, the prior's
        # probability of it is estimated as that of this path, divided by P_B.
        log_prior = (calculations.get_trajectory_pfs(gflownet.prior_pf, batch) - log_pb).sum(0)
        metrics |= {"log_prior": log_prior, "task_log_reward": log_reward}
        log_reward = log_prior + gflownet.beta * log_reward
    on_policy = None
    if batch.has_log_probs:
        on_policy = bool(batch.log_probs.to(log_pf).allclose(log_pf, rtol=0, atol=SAME_POLICY))
    batch.log_probs, batch.estimator_outputs = log_pf, None
    return {
        "states": texts.states(batch),
        "actions": texts.actions(batch, action_label),
        "lengths": batch.terminating_idx,
        "time_major": True,
        "log_pf": log_pf,
        "log_pb": log_pb,
        "log_reward": log_reward,
        "loss": _loss(gflownet, batch) if with_loss else None,
        "metrics": metrics,
        "condition": _condition(batch),
        "on_policy": on_policy,
        "rollout": given.is_backward,
    }


def _reversed(backward: Any) -> Any:
    if is_a(backward.states, "GraphStates"):
        removes_nodes = (backward.actions.action_type == 0).any()
        if removes_nodes or backward.env.num_edge_classes > 1:
            raise InputError(
                "Rollouts on graphs need fixed nodes and one class of edges: torchgfn cannot "
                "reverse other backward actions, which do not say what they removed."
            )
    return backward.reverse_backward_trajectories()


def _moves(batch: Any) -> Any:
    return ~batch.actions.is_dummy & ~batch.actions.is_exit


def _call(estimator: Any, states: Any) -> Any:
    conditions = states.conditions
    return estimator(states) if conditions is None else estimator(states, conditions)


def _uniform_log_pb(batch: Any, like: Any) -> Any:
    log_pb, moves = like.new_zeros(like.shape), _moves(batch)
    if is_a(batch.states, "DiscreteStates"):
        log_pb[moves] = -batch.states[1:][moves].backward_masks.sum(-1).to(like).log()
    return log_pb


def _flows_log_pb(log_flow: Any, batch: Any, like: Any) -> Any:
    """Flow matching has no P_B of its own: it is an edge's share of the flow into its state."""
    log_pb, moves, env = like.new_zeros(like.shape), _moves(batch), batch.env
    if moves.any():
        reached = batch.states[1:][moves]
        rows, actions = reached.backward_masks.nonzero(as_tuple=True)
        parents = env._backward_step(reached[rows], env.actions_from_tensor(actions[:, None]))
        inflows = like.new_full(reached.backward_masks.shape, -float("inf"))
        inflows[rows, actions] = _call(log_flow, parents).gather(1, actions[:, None])[:, 0]
        log_pb[moves] = inflows.log_softmax(-1).gather(1, batch.actions.tensor[moves])[:, 0]
    return log_pb


def _log_z(gflownet: Any, batch: Any) -> Any:
    """One number, one per trajectory, or None if the loss learns no partition function."""
    if (log_z := getattr(gflownet, "logZ", None)) is not None:
        return (log_z(batch.states.conditions[0]) if callable(log_z) else log_z).squeeze()
    if not hasattr(gflownet, "logF"):
        return None
    sources = batch.states[0]
    log_flow = _call(gflownet.logF, sources)
    if is_a(gflownet, "FMGFlowNet"):
        return log_flow.masked_fill(~sources.forward_masks, -float("inf")).logsumexp(-1)
    if getattr(gflownet, "forward_looking", False):
        return log_flow.squeeze(-1) + batch.env.log_reward(sources)
    return log_flow.squeeze(-1)


def _loss(gflownet: Any, batch: Any) -> Any:
    """The model's own loss, by trajectory where it has that. Its mean is always the batch's loss."""
    options: Record = {"recalculate_all_logprobs": False}
    if not is_a(gflownet, "SubTBGFlowNet", "FMGFlowNet"):
        options["reduction"] = "none"
    accepted = signature(gflownet.loss).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        options = {name: value for name, value in options.items() if name in accepted}
    try:
        losses = gflownet.loss(batch.env, gflownet.to_training_samples(batch), **options)
        if not losses.ndim or not is_a(gflownet, "DBGFlowNet", "ModifiedDBGFlowNet"):
            return losses
        steps = ~batch.actions.is_dummy if is_a(gflownet, "DBGFlowNet") else _moves(batch)
        return losses.new_zeros(steps.shape).masked_scatter(steps, losses).sum(0) * (
            len(batch) / len(losses)
        )
    except Exception as error:  # a subclass may ask for anything, and training must go on
        cause = f"{type(gflownet).__name__}.loss raised {type(error).__name__}"
        warn_once(f"no loss is logged, since {cause}. Pass loss= to log_trajectories.")
        return None


def _condition(batch: Any) -> Any:
    if batch.states.conditions is None:
        return None
    conditions = batch.states.conditions[0]
    if conditions.shape[1] > NAMED_CONDITIONS:
        return list(map(str, conditions.tolist()))
    return {f"c{i + 1}": column for i, column in enumerate(conditions.T)}


def _walk_back(gflownet: Any, env: Any, objects: Any) -> Any:
    """With the model's P_B, or uniformly if it has none."""
    if sys.modules["torch"].is_tensor(objects):
        objects = env.states_from_tensor(objects.to(env.device))
    if env.is_conditional and objects.conditions is None:
        raise InputError("rollouts of a conditional model must be states that have conditions.")
    if (policy := getattr(gflownet, "pb", None)) is None:
        if not is_a(objects, "DiscreteStates"):
            raise InputError("rollouts need a backward policy, or a discrete environment.")
        unused = import_module("gfn.preprocessors").IdentityPreprocessor(1)
        estimator = import_module("gfn.estimators").DiscretePolicyEstimator
        policy = estimator.uniform(env.n_actions, unused)
        policy.forward = lambda states, *conditions: 0.0 * states.backward_masks
    return import_module("gfn.samplers").Sampler(policy).sample_trajectories(env, states=objects)
