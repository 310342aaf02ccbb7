"""Logs the training of a `GFlowNetAgent` from Mila's gflownet library."""

import sys
from collections.abc import Iterable
from typing import Any

from gflowstate.adapters.hooks import flush_after, settings_without
from gflowstate.adapters.mila_texts import texts_for
from gflowstate.adapters.shared import Destination, due, logger_for, undisturbed
from gflowstate.logger.logger import Logger
from gflowstate.logger.records import Record


def log_training(
    log: Destination, agent: Any, *, every: int = 1, rollouts: Iterable[Any] = ()
) -> Logger:
    """Log every `every`-th batch that `agent.train()` learns from. Call this before it.

    `log` is a folder or a `Logger`. The buffer's test set becomes the validation set.
    `rollouts` are finished states, which are walked backwards at each logged iteration.
    """
    due(0, every)
    with undisturbed():
        recorder = _Recorder(log, agent, list(rollouts))
    compute_losses = agent.loss.compute_losses_of_batch
    logged = None

    # The agent's own logging comes after the optimizer's step, when the policy is another.
    def compute_and_log(batch: Any) -> Any:
        nonlocal logged
        losses = compute_losses(batch)
        if agent.it != logged and due(agent.it, every):
            logged = agent.it  # one batch may be learned from several times
            recorder.record(batch, losses)
        return losses

    agent.loss.compute_losses_of_batch = compute_and_log
    agent.train = flush_after(agent.train, recorder.log)
    return recorder.log


class _Recorder:
    def __init__(self, log: Destination, agent: Any, objects: list[Any]) -> None:
        self.agent, self.objects = agent, objects
        # The agent's own instances belong to the batch that it is learning from.
        self.texts = texts_for(agent.env_maker())
        self.walkers = [agent.env_maker() for _ in objects]
        config = settings_without(agent.logger.config, "logger", "user", "hydra")
        self.log = logger_for(log, self.texts.environment, config)
        if objects:
            self.object_rewards = self._log_rewards(objects)
        if agent.buffer.test is not None:
            self._add_validation(agent.buffer.test)

    def _add_validation(self, table: Any) -> None:
        states = list(table["samples"])
        scores = sys.modules["torch"].tensor(
            list(table["scores"]), dtype=self.agent.float, device=self.agent.device
        )
        features = [self.texts.features(state) for state in states]
        self.log.add_validation(
            [self.texts.state(state) for state in states],
            log_reward=self.agent.proxy.proxy2logreward(scores),
            features=features if any(row is not None for row in features) else None,
        )

    def _log_rewards(self, states: list[Any]) -> list[float]:
        agent = self.agent
        return list(agent.proxy.rewards(agent.env.states2proxy(states), log=True).tolist())

    def record(self, batch: Any, losses: Any) -> None:
        agent = self.agent
        policies = (agent.forward_policy, agent.backward_policy, agent.state_flow)
        with undisturbed(*(policy.model for policy in policies if policy and policy.is_model)):
            self._add_samples(batch, losses.tolist())
            if self.objects:
                self._add_rollouts()

    def _add_samples(self, batch: Any, losses: list[float]) -> None:
        log_rewards = batch.get_rewards(log=True).tolist()
        metrics = {"log_z": self._log_z(batch)}
        trajectories = zip(batch.trajectories.values(), self._trajectories(batch), strict=True)
        for number, (rows, trajectory) in enumerate(trajectories):
            # Some losses have a term per trajectory, and others one per step.
            terms = [losses[row] for row in rows] if len(losses) == len(batch) else [losses[number]]
            self.log.add(
                self.agent.it,
                **trajectory,
                log_reward=log_rewards[rows[-1]],
                loss=sum(terms) / len(terms),
                metrics=metrics,
                on_policy=self._on_policy(batch, rows),
            )

    def _on_policy(self, batch: Any, rows: list[int]) -> bool | None:
        # A merged batch forgets `is_backward`, but such a walk never evaluated its first move.
        is_replayed = not batch.logprobs_forward_avail[rows[0]]
        if is_replayed or self.agent.random_action_prob:
            return False
        # The library may or may not apply its temperature, so the log has to tell.
        return True if self.agent.temperature_logits == 1 else None

    def _log_z(self, batch: Any) -> Any:
        """The parameter, or the flow out of the source."""
        agent = self.agent
        if agent.logZ is not None:
            return agent.logZ.sum().item()
        first = next(iter(batch.trajectories.values()))[0]
        source = batch.get_parents(policy=True)[[first]]
        if agent.loss.id == "detailedbalance":
            return agent.state_flow(source).item()
        if agent.loss.id == "flowmatching":
            allowed = ~batch.get_masks_forward(of_parents=True)[[first]]
            return agent.forward_policy(source)[allowed].logsumexp(0).item()
        return None

    def _add_rollouts(self) -> None:
        agent = self.agent
        batch = sys.modules["gflownet.utils.batch"].Batch(
            env=agent.env, device=agent.device, float_type=agent.float
        )
        envs = [env.reset(number) for number, env in enumerate(self.walkers)]
        for env, state in zip(envs, self.objects, strict=True):
            env.set_state(state, done=True)
        while envs:
            actions, *log_probabilities = agent.sample_actions(envs, batch, backward=True)
            envs, actions, valid = agent.step(envs, actions, backward=True)
            batch.add_to_batch(envs, actions, *log_probabilities, valid, backward=True)
            envs = [env for env in envs if not env.equal(env.state, env.source)]
        trajectories = self._trajectories(batch, with_log_pb=True)
        for number, trajectory in zip(batch.trajectories, trajectories, strict=True):
            self.log.add(
                agent.it, **trajectory, log_reward=self.object_rewards[number], rollout=True
            )

    def _trajectories(self, batch: Any, with_log_pb: bool = False) -> list[Record]:
        """Both directions are evaluated again, since the batch holds placeholders for some."""
        agent, texts, actions = self.agent, self.texts, batch.get_actions()
        log_pf = agent.env.get_logprobs(
            agent.forward_policy(batch.get_parents(policy=True)),
            actions,
            batch.get_masks_forward(of_parents=True),
            batch.get_parents(),
            False,
        ).tolist()
        log_pb = None
        if with_log_pb or agent.loss.requires_backward_policy():
            log_pb = agent.env.get_logprobs(
                agent.backward_policy(batch.get_states(policy=True)),
                actions,
                batch.get_masks_backward(),
                batch.get_states(),
                True,
            ).tolist()
        source = texts.state(agent.env.source)
        trajectories = []
        for rows in batch.trajectories.values():
            states = [source, *(texts.state(batch.states[row]) for row in rows)]
            # The last row is the stop. In a composite environment it may change the state too.
            moves = rows[:-1] if states[-1] == states[-2] else rows
            trajectories.append(
                {
                    "states": states[: len(moves) + 1],
                    "actions": [*(texts.action(actions[row]) for row in rows[:-1]), "stop"],
                    "log_pf": [log_pf[row] for row in rows],
                    "log_pb": log_pb and [log_pb[row] for row in moves],
                    "features": texts.features(batch.states[rows[-1]]),
                }
            )
        return trajectories
