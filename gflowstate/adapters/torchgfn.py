"""Logs torchgfn's `Trajectories`."""

import sys
from collections.abc import Mapping
from typing import Any

from gflowstate.logger.logger import Logger


def log_trajectories(
    log: Logger,
    iteration: int,
    gflownet: Any,
    trajectories: Any,
    *,
    loss: Any = None,
    metrics: Mapping[str, Any] | None = None,
    features: Any = None,
) -> None:
    """Log a batch. Call this after sampling and before the optimizer's step.

    Probabilities are evaluated again, since those stored while sampling include exploration and
    a replay buffer erases them. Without `loss`, trajectory balance logs each sample's own.
    Backward trajectories are logged as rollouts.
    """
    if not len(trajectories):
        return
    from_objects = trajectories.is_backward
    if from_objects:
        trajectories = trajectories.reverse_backward_trajectories()
    with sys.modules["torch"].no_grad():
        log_pf, log_pb = _log_probabilities(gflownet, trajectories)
        log_reward = trajectories.log_rewards
        log_z = getattr(gflownet, "logZ", None)
        if hasattr(log_z, "numel") and log_z is not None:
            metrics = {"log_z": log_z.item(), **(metrics or {})}
            if loss is None and type(gflownet).__name__ == "TBGFlowNet":
                clipped = log_reward.clamp_min(gflownet.log_reward_clip_min)
                loss = (log_z + log_pf.sum(0) - log_pb.sum(0) - clipped) ** 2
    actions = trajectories.actions
    labels = [
        ["stop" if stops else _label(action) for action, stops in zip(*step, strict=True)]
        for step in zip(actions.tensor.tolist(), actions.is_exit.tolist(), strict=True)
    ]
    log.add_batch(
        iteration,
        trajectories.states.tensor,
        lengths=trajectories.terminating_idx,
        time_major=True,
        log_pf=log_pf,
        log_pb=log_pb,
        actions=labels,
        log_reward=log_reward,
        loss=loss,
        metrics=metrics,
        features=features,
        rollout=from_objects,
    )


def _log_probabilities(gflownet: Any, trajectories: Any) -> tuple[Any, Any]:
    """The function behind `get_pfs_and_pbs`, which detailed balance defines for transitions only."""
    function = sys.modules["gfn.utils.prob_calculations"].get_trajectory_pfs_and_pbs
    log_pf, log_pb = function(gflownet.pf, gflownet.pb, trajectories, recalculate_all_logprobs=True)
    return log_pf, log_pb


def _label(action: Any) -> str:
    return str(action[0] if isinstance(action, list) and len(action) == 1 else action)
