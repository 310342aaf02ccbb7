"""Simulates a training run from a plan, as the records of its log."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.faults.spaces import Array, Space
from benchmarks.faults.walks import Walks, fixed, perfect_walks, walk

Record = dict[str, Any]
KNOTS = 7  # a continuous condition's policy is interpolated between this many exact ones
PILOT = 500


@dataclass
class Plan:
    """A healthy run, until a fault changes some of its fields."""

    space: Space
    batches: int
    batch: int
    stride: int
    ramp: float  # the share of the run in which the policy moves from uniform to its end state
    spread: float  # of d, from the error that then remains in the logits
    drift: float  # how many times that error turns over during the run
    labels: bool = True
    loss: bool = True
    log_z: bool = True
    named: bool = True  # whether the reader is told the environment

    epsilon: float = 0.0
    temperature: float = 1.0
    replay: float = 0.0
    flagged: bool = False  # whether `on_policy` is logged
    reward_noise: float = 0.0
    outliers: float = 0.0
    powers: tuple[float, ...] = (1.0,)  # of the reward, one for each condition
    condition: str | None = None  # "text", "number", "continuous" or "undeclared"
    validation: str | None = (
        None  # "whole" (random where it cannot be listed), "subset" or "random"
    )
    rollouts: bool = False

    onset: float = 0.0  # the share of the run that passes before the fault
    faulty_logits: Array | None = None
    faulty_spread: float | None = None
    forward_sum: float = 1.0
    shuffled_rewards: float = 0.0
    wrong_validation: float = 0.0
    reversed_share: float = 0.0
    masked: Array | None = None  # edges that the sampler cannot take, even when it explores

    @property
    def first_faulty(self) -> int:
        return round(self.onset * self.batches) * self.stride

    def __str__(self) -> str:
        shown = [f"{self.space.kind} of {len(self.space.labels)} actions"]
        for option in fields(self):
            value = getattr(self, option.name)
            if not isinstance(value, Space | np.ndarray) and value != option.default:
                shown.append(f"{option.name}={round(value, 3) if type(value) is float else value}")
        return ", ".join(shown)


@dataclass
class Log:
    records: list[Record]
    validation: dict[str, float] = field(default_factory=dict)  # log rewards, by text
    environment: str | None = None


class Learner:
    """The policy as it was when each sample of a run was drawn."""

    def __init__(self, plan: Plan, random: Generator) -> None:
        self.plan, space = plan, plan.space
        self.batch = np.arange(plan.batches).repeat(plan.batch)
        self.time = self.batch / plan.batches
        self.faulty = self.batch * plan.stride >= plan.first_faulty
        knots = np.array(plan.powers)
        self.power = random.choice(knots, len(self.batch))
        if plan.condition == "continuous":
            knots = np.linspace(knots[0], knots[-1], KNOTS)
            self.power = random.uniform(knots[0], knots[-1], len(self.batch)).round(4)
        tables, levels = zip(*map(space.solve, knots), strict=True)
        self.level = np.interp(self.power, knots, levels)
        self._place = np.interp(self.power, knots, np.arange(len(knots)))
        if plan.faulty_logits is not None:
            tables = (tables[0], plan.faulty_logits)
            self._place = self.faulty.astype(float)
        self._allowed = np.isfinite(tables[0])
        if plan.masked is not None:
            self._allowed &= ~plan.masked
        self._tables = np.nan_to_num(np.array(tables), neginf=0)
        self._errors = random.standard_normal((2, *space.gain.shape))
        self._scale = np.full(len(self.batch), self._scale_for(plan.spread, tables[0], random))
        if plan.faulty_spread:
            self._scale[self.faulty] = self._scale_for(plan.faulty_spread, tables[0], random)

    def logits(self, rows: Array, nodes: Array) -> Array:
        place, time = self._place[rows], self.time[rows, None]
        below = place.astype(int)
        logits = self._tables[below, nodes]
        if self.plan.condition == "continuous":
            above = self._tables[np.ceil(place).astype(int), nodes]
            logits += (place - below)[:, None] * (above - logits)
        logits += self._scale[rows, None] * self._error(time, nodes)
        learned = 1 - np.maximum(0, 1 - time / self.plan.ramp) ** 2
        return np.where(self._allowed[nodes], learned * logits, -np.inf)

    def _error(self, time: Array, nodes: Array) -> Array:
        angle = 2 * np.pi * self.plan.drift * time
        first, second = self._errors[:, nodes]
        return np.asarray(np.cos(angle) * first + np.sin(angle) * second)

    def _scale_for(self, spread: float, perfect: Array, random: Generator) -> float:
        """The size of error that gives d this spread, found by trial."""
        scale, time = spread / 3, random.uniform(0.7, 1, (PILOT, 1))

        def policy(rows: Array, nodes: Array) -> Array:
            return np.asarray(perfect[nodes] + scale * self._error(time[rows], nodes))

        space = self.plan.space
        for _ in range(3 if spread else 0):
            walks = walk(space, policy, PILOT, random)
            errors = (walks.log_pf(policy) - walks.log_pf(fixed(perfect))).sum(axis=1)
            scale *= min(2.0, spread / errors.std())
        return scale


def simulate(plan: Plan, random: Generator) -> Log:
    space, learner = plan.space, Learner(plan, random)
    walks, on_policy = _draw(plan, learner, random)
    log_pf = walks.log_pf(learner.logits) + np.log(plan.forward_sum) * walks.live
    log_reward = _rewards(plan, learner, walks, random)
    records = _trajectories(plan, walks, log_pf, log_reward, learner.batch * plan.stride, random)

    d = (log_pf - walks.along(space.log_pb)).sum(axis=1) - log_reward
    log_z = learner.level - _following(d + learner.level, plan.batch)
    loss = ((log_z + d) ** 2).round(6).tolist()
    if space.width:
        log_z += np.log(space.width)
    backwards = learner.faulty & (random.random(len(d)) < plan.reversed_share)
    for row, (record, power) in enumerate(zip(records, learner.power.tolist(), strict=True)):
        if plan.loss:
            record["loss"] = loss[row]
        if plan.log_z:
            record["metrics"] = {"log_z": round(float(log_z[row]), 5)}
        if plan.flagged:
            record["on_policy"] = bool(on_policy[row])
        if plan.condition == "undeclared":
            record.setdefault("metrics", {})["beta"] = power
        elif plan.condition == "text":
            record["condition"] = f"task {plan.powers.index(power)}"
        elif plan.condition:
            record["condition"] = {"beta": power}
        if backwards[row]:
            record["states"].reverse()

    log = Log(records, environment=space.environment if plan.named else None)
    if plan.validation:
        _validate(plan, learner, log, random)
    return log


def _draw(plan: Plan, learner: Learner, random: Generator) -> tuple[Walks, Array]:
    """The samples, and which of them follow the policy. If flagged, only half of them explore."""
    size = len(learner.batch)
    explores = np.full(size, plan.epsilon > 0 or plan.temperature != 1)
    if plan.flagged:
        explores &= random.random(size) < 0.5

    def behaviour(rows: Array, nodes: Array) -> Array:
        logits = learner.logits(rows, nodes)
        logits[explores[rows]] /= plan.temperature
        at_random = explores[rows] & (random.random(len(rows)) < plan.epsilon)
        logits[at_random] = np.where(np.isfinite(logits[at_random]), 0, -np.inf)
        return logits

    walks = walk(plan.space, behaviour, size, random)
    # The buffer holds every earlier batch, and gives the better of two draws.
    replayed = (random.random(size) < plan.replay) & (learner.batch > 0)
    first, second = (random.random((2, size)) * learner.batch * plan.batch).astype(int)
    reward = walks.along(plan.space.gain).sum(axis=1)
    better = np.where(reward[first] > reward[second], first, second)
    return walks[np.where(replayed, better, np.arange(size))], ~explores & ~replayed


def _rewards(plan: Plan, learner: Learner, walks: Walks, random: Generator) -> Array:
    log_reward: Array = learner.power * walks.along(plan.space.gain).sum(axis=1)
    size = len(log_reward)
    log_reward += random.normal(0, plan.reward_noise, size)
    log_reward -= (random.random(size) < plan.outliers) * random.uniform(3, 8, size)
    moved = np.flatnonzero(learner.faulty & (random.random(size) < plan.shuffled_rewards))
    log_reward[moved] = log_reward[np.roll(moved, 1)]
    return log_reward


def _following(values: Array, batch: int) -> Array:
    """A mean that lags behind the batches, as a learned log Z does."""
    means = values.reshape(-1, batch).mean(axis=1)
    lagging = [means[0]]
    for mean in means[:-1]:
        lagging.append(0.7 * lagging[-1] + 0.3 * mean)
    return np.repeat(lagging, batch)


def _trajectories(
    plan: Plan, walks: Walks, log_pf: Array, log_reward: Array, iteration: Array, random: Generator
) -> list[Record]:
    space, stops = plan.space, plan.space.chooses_to_stop
    forward, backward = log_pf.round(6).tolist(), walks.along(space.log_pb).round(6).tolist()
    labels = np.array(space.labels, object)[walks.actions].tolist()
    records = []
    for row, states in enumerate(walks.texts(space)):
        moves = len(states) - 1
        record = {
            "iteration": int(iteration[row]),
            "states": states,
            "log_pf": forward[row][: moves + stops],
            "log_pb": backward[row][:moves],
            "log_reward": round(float(log_reward[row]), 6),
        }
        if plan.labels:
            record["actions"] = labels[row][: moves + stops]
        if space.width:
            interval = space.cells[walks.nodes[row, moves], -1] if space.cells is not None else 0
            states[-1] = f"{states[-2]} {1 + space.width * (interval + random.random()):.6f}"
            forward[row][moves - 1] -= float(np.log(space.width))
            record["log_pf"] = forward[row][:moves]
            if plan.labels:
                record["actions"] = [*labels[row][: moves - 1], "length"]
        records.append(record)
    return records


def _validate(plan: Plan, learner: Learner, log: Log, random: Generator) -> None:
    """Adds the validation set, and rollouts from its objects at three iterations."""
    space = plan.space
    power = 2.0 if plan.validation == "subset" else 0.0  # a subset holds the better objects
    walks = perfect_walks(space, int(random.integers(100, 400)), random, power)
    log_reward = walks.along(space.gain).sum(axis=1)
    texts = [states[-1] for states in walks.texts(space)]
    known = dict(zip(texts, log_reward.tolist(), strict=True))
    if plan.validation == "whole" and space.names is not None:
        objects = space.objects
        known = dict(zip(space.names[objects], space.gain[objects, -1].tolist(), strict=True))
    wrong = random.random(len(known)) < plan.wrong_validation
    errors = wrong * random.choice([-1, 1], len(known)) * random.uniform(1, 2, len(known))
    log.validation = {
        text: known[text] + error for text, error in zip(known, errors.tolist(), strict=True)
    }
    for share in (0.4, 0.7, 1.0) if plan.rollouts else ():
        row = int(share * (len(learner.batch) - 1))
        logits = learner.logits(np.full(len(space.depth), row), np.arange(len(space.depth)))
        iteration = np.full(len(texts), learner.batch[row] * plan.stride)
        rollouts = _trajectories(
            plan, walks, walks.log_pf(fixed(logits)), log_reward, iteration, random
        )
        log.records += [{"kind": "rollout", **record} for record in rollouts]
