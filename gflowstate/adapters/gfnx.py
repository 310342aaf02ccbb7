"""Logs gfnx's `TrajectoryData`, also from inside `jax.jit`. Arrays are (batch, time, ...)."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from gflowstate.adapters import gfnx_texts as texts
from gflowstate.adapters.shared import SAME_POLICY, Destination, described, due, is_a, logger_at
from gflowstate.errors import InputError
from gflowstate.logger.records import Record, settings

LOGITS = ("forward_logits", "backward_logits")


class Paths(NamedTuple):
    """From the source to the object. There is one more state than there are actions."""

    states: Any
    observations: Any
    actions: Any
    steps: Any
    log_reward: Any
    rollout: Any


def log_trajectories(
    log: Destination,
    iteration: Any,
    trajectories: Any,
    policy_fn: Callable[..., Any],
    policy_params: Any,
    env: Any,
    env_params: Any,
    *,
    every: int = 1,
    config: Any = None,
    rollouts: Any = None,
    on_policy: Any = None,
    log_z: Any = None,
    loss: Any = None,
    condition: Mapping[str, Any] | None = None,
    metrics: Mapping[str, Any] | None = None,
    action_label: Callable[[int], str] | None = None,
) -> None:
    """Log a batch to a folder or a Logger, with the parameters from before the optimizer's step.

    The four arguments after `trajectories` are those of `forward_rollout`. The policy is evaluated
    again, and must return its own `forward_logits` and `backward_logits` in its second result.
    Backward trajectories are logged as rollouts.

    `rollouts` is a state that holds objects from which to walk back. With `log_z` and no `loss`,
    the loss is that of trajectory balance. `action_label` names an action of your own environment.

        log_trajectories("runs/grid", i, data, policy_fn, params, env, env_params, log_z=log_z)
    """
    jax = import_module("jax")
    traced = isinstance(iteration, jax.core.Tracer)
    if not due(0 if traced else iteration, every):
        return
    if not is_a(trajectories, "TrajectoryData"):
        raise InputError(
            f"log_trajectories needs TrajectoryData, not {type(trajectories).__name__}. Pass the "
            "first result of forward_rollout."
        )
    trajectories = trajectories.replace(action=_of_one_run()(trajectories.action))
    known = {"library": "gfnx", "env": described(env), "reward": described(env.reward_module)}
    configs = {"adapter": known}, None if config is None else settings(config)
    # A key of its own, so that training's are neither used nor split.
    key = jax.random.PRNGKey(0)

    def write(iteration: Any, batches: list[Record]) -> None:
        logger = logger_at(log, int(iteration), texts.environment(env), *configs)
        for batch in batches:
            steps, rollout = batch.pop("steps").tolist(), bool(batch.pop("rollout"))
            batch["states"] = texts.states(env, batch["states"], steps)
            batch["actions"] = texts.actions(env, batch["actions"], steps, action_label)
            # A stop repeats the object, and a last step that leaves the text unchanged is a stop.
            lengths = [count + 1 for count in steps]
            logger.add_batch(int(iteration), **batch, lengths=lengths, stop=False, rollout=rollout)

    def read(data: Any) -> Record:
        paths = _compiled(_paths)(env, env_params, data)
        flat = _policy(policy_fn, key, jax.tree.map(_flat, paths.observations), policy_params)
        batch: Record = _compiled(_fields)(env, env_params, paths, flat, data.info, log_z)
        return batch | {"condition": condition and dict(condition)}

    def record() -> None:
        given = {"loss": loss, "on_policy": on_policy}
        batches = [read(trajectories) | {name: v for name, v in given.items() if v is not None}]
        batches[0]["metrics"] |= metrics or {}
        if rollouts is not None:
            walk = jax.random.fold_in(key, iteration)
            batches.append(
                read(_walk_back(walk, rollouts, policy_fn, policy_params, env, env_params))
            )
        jax.debug.callback(write, iteration, batches, ordered=True)

    if not len(trajectories.pad):
        return
    if traced:
        jax.lax.cond(iteration % every == 0, record, lambda: None)
    else:
        record()


@cache
def _of_one_run() -> Any:
    """The identity, except under `vmap`, whose runs would all be written to one log."""
    identity = import_module("jax.custom_batching").custom_vmap(lambda array: array)

    def refuse(*_: Any) -> None:
        raise InputError(
            "log_trajectories cannot tell apart the runs of a vmap. Train each run in a call of "
            "its own, with a folder of its own."
        )

    identity.def_vmap(refuse)
    return identity


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    """Never the policy: it may read variables that have changed since it was compiled."""
    return import_module("jax").jit(function, static_argnums=0)


def _flat(array: Any) -> Any:
    return array.reshape(-1, *array.shape[2:])


def _pairs(states: Any) -> tuple[Any, Any]:
    """The states before and after each step, as one batch each."""
    each = import_module("jax").tree.map
    return each(lambda x: _flat(x[:, :-1]), states), each(lambda x: _flat(x[:, 1:]), states)


def _policy(policy_fn: Callable[..., Any], key: Any, observations: Any, params: Any) -> Record:
    _, info = policy_fn(key, observations, params)
    if missing := [name for name in LOGITS if name not in info]:
        raise InputError(
            f"policy_fn must return {' and '.join(missing)} in its second result, without "
            "exploration, as gfnx's forward_trajectory_log_probs also needs."
        )
    return {name: info[name] for name in LOGITS}


def _paths(env: Any, env_params: Any, data: Any) -> Paths:
    jax = import_module("jax")
    steps, taken = (~data.pad).sum(1), data.action[:, :-1]

    def as_sampled() -> tuple[Any, ...]:
        log_reward = jax.numpy.where(data.pad, 0.0, data.log_gfn_reward).sum(1)
        return data.state, data.obs, taken, log_reward

    def turned_round() -> tuple[Any, ...]:
        rows = jax.numpy.arange(len(steps))[:, None]
        back = (steps[:, None] - jax.numpy.arange(data.pad.shape[1])).clip(0)
        later, earlier = _pairs(data.state)
        actions = env.get_forward_action(later, _flat(taken), earlier, env_params)
        objects = jax.tree.map(lambda x: x[:, 0], data.state)
        return (
            *jax.tree.map(lambda x: x[rows, back], (data.state, data.obs)),
            actions.reshape(taken.shape).astype(taken.dtype)[rows, back[:, 1:]],
            env.reward_module.log_reward(objects, env_params).astype(data.log_gfn_reward.dtype),
        )

    rollout = ~data.state.is_initial[:, 0].all()
    states, observations, actions, log_reward = jax.lax.cond(rollout, turned_round, as_sampled)
    return Paths(states, observations, actions, steps, log_reward, rollout)


def _fields(
    env: Any, env_params: Any, paths: Paths, logits: Record, sampled: Record, log_z: Any
) -> Record:
    jax = import_module("jax")
    size, width = paths.actions.shape
    live = jax.numpy.arange(width) < paths.steps[:, None]

    def chosen(flat_logits: Any, times: slice, invalid: Any, actions: Any) -> Any:
        own = _flat(flat_logits.reshape(size, width + 1, -1)[:, times])
        log_p = jax.nn.log_softmax(own, where=~invalid)[jax.numpy.arange(len(own)), actions]
        return jax.numpy.where(live, log_p.reshape(size, width), 0.0)

    (before, after), actions = _pairs(paths.states), _flat(paths.actions)
    log_pf = chosen(
        logits["forward_logits"], slice(-1), env.get_invalid_mask(before, env_params), actions
    )
    log_pb = chosen(
        logits["backward_logits"],
        slice(1, None),
        env.get_invalid_backward_mask(after, env_params),
        env.get_backward_action(before, actions, after, env_params),
    )
    fields = {
        "states": texts.needed(env, paths.states),
        "actions": paths.actions,
        "steps": paths.steps,
        "rollout": paths.rollout,
        "log_pf": log_pf,
        "log_pb": log_pb,
        "log_reward": paths.log_reward,
        "metrics": {},
    }
    if "sampled_log_prob" in sampled:
        same = abs(sampled["sampled_log_prob"][:, :-1] - log_pf) <= SAME_POLICY
        fields["on_policy"] = (same | ~live).all() & ~paths.rollout
    if log_z is not None:
        log_z = jax.numpy.squeeze(log_z)
        fields["metrics"] = {"log_z": log_z}
        fields["loss"] = (log_z + (log_pf - log_pb).sum(1) - paths.log_reward) ** 2
    return fields


def _walk_back(
    key: Any, objects: Any, policy_fn: Callable[..., Any], params: Any, env: Any, env_params: Any
) -> Any:
    def backward_fn(key: Any, observations: Any, params: Any) -> tuple[Any, Record]:
        return _policy(policy_fn, key, observations, params)["backward_logits"], {}

    no = import_module("jax").numpy.zeros_like(objects.is_pad)
    finished = objects.replace(is_terminal=~no, is_initial=no, is_pad=no)
    walk = import_module("gfnx.utils").backward_rollout
    return walk(key, finished, backward_fn, params, env, env_params)[0]
