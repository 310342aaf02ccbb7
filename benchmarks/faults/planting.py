"""The faults: how each is planted, where, how strongly, and what a right finding says."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.random import Generator

from benchmarks.faults.simulation import Plan
from benchmarks.faults.spaces import Array, Space
from benchmarks.faults.walks import perfect_walks

STRINGS = ("string", "two-ended")
LISTED = ("grid", "set", "tree")
DISCRETE = ("grid", "string", "set", "two-ended", "tree")
PILOT = 1_000
LOG_ODDS_WITHIN = 0.35  # of a stated share: 0.5 stands for 0.41 to 0.59
BUSY = 0.1  # the least share of trajectories that pass through a bent decision


class UnsuitableSpace(Exception):
    """The fault cannot be planted at its strength here, so another space must be drawn."""


@dataclass(frozen=True)
class Truth:
    """What a finding must say, besides its kind. One of several actions is enough."""

    actions: tuple[str, ...] = ()
    state: str | None = None
    value: float | None = None
    iteration: int | None = None


@dataclass(frozen=True)
class Fault:
    kind: str
    measure: str  # what the strength is
    plant: Callable[[Plan, float, Generator], Truth | None]
    strengths: tuple[float, float, float]
    spaces: tuple[str, ...]
    late: float = 0.0  # the share of its runs in which it starts midway
    explores: bool = True  # whether a log can show it under exploration
    also: tuple[str, ...] = ()  # other causes that are then true as well
    mildest_counts: bool = False  # the two stronger ones always count


def noisy_logits(plan: Plan, spread: float, random: Generator) -> Truth:
    plan.faulty_spread = spread
    return Truth(iteration=plan.first_faulty or None)


def unlearned_motifs(plan: Plan, nats: float, random: Generator) -> None:
    """The motifs are worth this much more than the policy has learned."""
    space = plan.space
    rare = space.gain - np.any(space.motifs, axis=0)
    plan.faulty_logits = replace(space, gain=rare).solve()[0]
    plan.space = replace(space, gain=rare + nats * np.any(space.motifs, axis=0))


def lost_modes(plan: Plan, share: float, random: Generator) -> Truth:
    """The policy is perfect, but for a region that holds about this share of the reward."""
    space = plan.space
    regions = _regions(space, random) if space.cells is not None else _motif_sets(space)
    edges = _nearest(space, regions, share, 1.0, random)
    plan.faulty_logits = replace(space, gain=space.gain - 15 * edges).solve()[0]
    return Truth(iteration=plan.first_faulty or None)


def never_found(plan: Plan, share: float, random: Generator) -> None:
    _mask(plan, _nearest(plan.space, _regions(plan.space, random), share, 1.0, random))
    plan.validation = "whole"


def shifted_logit(plan: Plan, nats: float, random: Generator) -> Truth:
    action = _common_move(plan.space, random)
    plan.labels, plan.faulty_logits = True, plan.space.solve()[0]
    plan.faulty_logits[:, action] += nats
    return Truth((plan.space.labels[action],), value=nats, iteration=plan.first_faulty or None)


def bent_decision(plan: Plan, moved: float, random: Generator) -> Truth:
    """A busy state with a real choice gives an action this much more."""
    space = plan.space
    assert space.names is not None
    logits = plan.faulty_logits = space.solve()[0]
    chance, visits = np.exp(logits), _visits(space, random)
    open_to = (chance > 0.05) & (chance < 0.5)
    if space.kind == "tree":  # a first stage's action is taken nowhere else
        visits[0] = 0
    busy = np.flatnonzero(open_to.any(axis=1) & (visits >= BUSY * PILOT))
    if not len(busy):
        raise UnsuitableSpace
    node = random.choice(busy)
    action = random.choice(np.flatnonzero(open_to[node]))
    before, after = chance[node, action], chance[node, action] + moved
    logits[node, action] += np.log(after / (1 - after) * (1 - before) / before)
    return Truth(state=space.names[node])


def wrong_power(plan: Plan, power: float, random: Generator) -> Truth:
    plan.faulty_logits = plan.space.solve(power)[0]
    return Truth(value=power)


def unnormalised(plan: Plan, total: float, random: Generator) -> None:
    """In half of the runs training has absorbed the error, so that the loss looks fine."""
    plan.forward_sum = total
    if random.random() < 0.5:
        plan.faulty_logits = replace(plan.space, gain=plan.space.gain - np.log(total)).solve()[0]


def shared_text(plan: Plan, states: float, random: Generator) -> None:
    """The busiest states of the first depth that has enough of them get one text."""
    space = plan.space
    assert space.names is not None
    visits, names = _visits(space, random), space.names.copy()
    depth = np.argmax(np.bincount(space.depth) >= states)
    level = np.flatnonzero(space.depth == depth)
    merged = level[np.argsort(-visits[level])[: int(states)]]
    names[merged] = names[merged[0]]
    plan.space, plan.validation = replace(space, names=names), None


def wrong_backward(plan: Plan, total: float, random: Generator) -> None:
    """Training has absorbed the error. No single probability exceeds 1."""
    log_pb = plan.space.log_pb.copy()
    log_pb[:, :-1] = np.minimum(0, log_pb[:, :-1] + np.log(total))
    plan.space = replace(plan.space, log_pb=log_pb)


def shuffled_rewards(plan: Plan, share: float, random: Generator) -> None:
    plan.validation, plan.shuffled_rewards = "whole", share


def other_rewards(plan: Plan, share: float, random: Generator) -> None:
    plan.validation, plan.wrong_validation = "whole", share


def walled_off(plan: Plan, share: float, random: Generator) -> None:
    space = plan.space
    walls = (
        _regions(space, random) if space.cells is not None else _forbidden_letters(space, random)
    )
    _mask(plan, _nearest(space, walls, share, 0.0, random))
    plan.validation, plan.rollouts = "random", True


def blocked_letter(plan: Plan, share: float, random: Generator) -> Truth:
    """A letter cannot be added in this last share of the positions."""
    space = plan.space
    letter = space.labels[_common_move(space, random)][-1]
    adds = np.char.endswith(space.labels, f" {letter}")
    _mask(plan, (space.depth >= round((1 - share) * space.depth.max()))[:, None] & adds)
    plan.labels = True
    return Truth(tuple(np.array(space.labels)[adds].tolist()))


def random_actions(plan: Plan, epsilon: float, random: Generator) -> None:
    plan.epsilon = epsilon


def tempered(plan: Plan, temperature: float, random: Generator) -> None:
    plan.temperature = temperature


def noisy_rewards(plan: Plan, nats: float, random: Generator) -> None:
    plan.reward_noise = nats


def hidden_condition(plan: Plan, ratio: float, random: Generator) -> None:
    plan.powers, plan.condition, plan.validation = (
        (ratio**-0.5, 1.0, ratio**0.5),
        "undeclared",
        None,
    )


def reversed_states(plan: Plan, share: float, random: Generator) -> None:
    plan.reversed_share = share


def _mask(plan: Plan, edges: Array) -> None:
    """The policy is perfect on what the mask leaves."""
    plan.faulty_logits = replace(
        plan.space, gain=np.where(edges, -np.inf, plan.space.gain)
    ).solve()[0]
    plan.masked = np.isneginf(plan.faulty_logits)


def _visits(space: Space, random: Generator) -> Array:
    walks = perfect_walks(space, PILOT, random)
    return np.bincount(walks.nodes[walks.live], minlength=len(space.depth))


def _common_move(space: Space, random: Generator) -> int:
    walks = perfect_walks(space, PILOT, random)
    counts = np.bincount(walks.actions[walks.live])[:-1]
    return int(random.choice(np.flatnonzero(counts >= np.median(counts))))


def _regions(space: Space, random: Generator) -> list[Array]:
    """The edges into random regions that no trajectory leaves again."""
    cells, regions = space.cells, []
    assert cells is not None
    for _ in range(80):
        axes = random.permutation(cells.shape[1])[: random.integers(1, 4)]
        inside = (cells[:, axes] >= random.integers(1, cells.max(axis=0)[axes] + 1)).all(axis=1)
        regions.append(~inside[:, None] & inside[space.successor] & (space.successor > 0))
    return regions


def _motif_sets(space: Space) -> list[Array]:
    sizes = range(1, len(space.motifs) + 1)
    return [np.any(some, axis=0) for n in sizes for some in combinations(space.motifs, n)]


def _forbidden_letters(space: Space, random: Generator) -> list[Array]:
    """Masks of one letter, beyond some length and after some endings."""
    walls = []
    for _ in range(40):
        where = space.depth >= random.integers(2, space.depth.max())
        where &= random.random(len(where)) < random.choice([0.1, 0.3, 1])
        letter = np.arange(len(space.labels)) == random.integers(len(space.labels) - 1)
        walls.append(where[:, None] & letter)
    return walls


def _nearest(
    space: Space, candidates: list[Array], share: float, power: float, random: Generator
) -> Array:
    """The edges that nearest this share of a perfect sampler's trajectories take."""
    walks = perfect_walks(space, PILOT, random, power)
    shares = np.clip([walks.share(edges) for edges in candidates], 1e-9, 1 - 1e-9)
    distance = np.abs(np.log(shares / (1 - shares) * (1 - share) / share))
    if distance.min() > LOG_ODDS_WITHIN:
        raise UnsuitableSpace
    return candidates[np.argmin(distance)]


DECISION = ("wrong_decision",)
SUPPRESSED = ("wrong_decision", "biased_action")
MANY_ACTIONS = ("string", "set", "two-ended", "cube")
FAULTS = [
    Fault("unconverged", "spread of d", noisy_logits, (0.6, 1.0, 2.0), DISCRETE, also=DECISION),
    Fault("unconverged", "nats of a motif not learned", unlearned_motifs, (1.0, 2.5, 4.0), STRINGS),
    Fault(
        "regression",
        "spread of d afterwards",
        noisy_logits,
        (0.6, 1.0, 2.0),
        DISCRETE,
        late=1,
        also=DECISION,
    ),
    Fault(
        "collapse",
        "share of the reward lost",
        lost_modes,
        (0.15, 0.5, 0.75),
        DISCRETE,
        late=1,
        explores=False,
        also=SUPPRESSED,
    ),
    Fault(
        "biased_action", "logit raised by", shifted_logit, (0.4, 1.0, 2.0), MANY_ACTIONS, late=0.5
    ),
    Fault(
        "biased_action",
        "logit lowered by",
        shifted_logit,
        (-0.4, -1.2, -2.0),
        MANY_ACTIONS,
        late=0.5,
    ),
    Fault("wrong_decision", "probability moved", bent_decision, (0.1, 0.3, 0.45), LISTED, late=0.3),
    Fault("reward_scale", "power above 1", wrong_power, (1.15, 1.5, 2.0), DISCRETE, late=0.3),
    Fault("reward_scale", "power below 1", wrong_power, (0.85, 0.5, 0.25), DISCRETE, late=0.3),
    Fault(
        "forward_sum",
        "sum above 1",
        unnormalised,
        (1.03, 1.3, 2.0),
        DISCRETE,
        also=("suspect_log",),
    ),
    Fault("forward_sum", "sum below 1", unnormalised, (0.97, 0.75, 0.5), DISCRETE, explores=False),
    Fault(
        "forward_sum",
        "states with one text",
        shared_text,
        (2, 3, 4),
        LISTED,
        also=("backward_sum",),
        mildest_counts=True,
    ),
    Fault(
        "backward_sum",
        "sum above 1",
        wrong_backward,
        (1.03, 1.4, 2.0),
        ("grid", "set", "two-ended"),
    ),
    Fault(
        "backward_sum",
        "sum below 1",
        wrong_backward,
        (0.97, 0.7, 0.5),
        ("grid", "set"),
        explores=False,
    ),
    Fault(
        "reward_mismatch",
        "share of rewards in other rows",
        shuffled_rewards,
        (0.02, 0.25, 0.5),
        LISTED,
        late=0.3,
    ),
    Fault(
        "reward_mismatch",
        "share of objects that disagree",
        other_rewards,
        (0.02, 0.25, 0.75),
        LISTED,
    ),
    Fault(
        "unreachable", "share of objects masked", walled_off, (0.02, 0.15, 0.5), (*LISTED, "string")
    ),
    Fault(
        "uncovered",
        "share of the reward never found",
        never_found,
        (0.05, 0.25, 0.5),
        LISTED,
        explores=False,
        also=SUPPRESSED,
    ),
    Fault(
        "blocked_action", "share of positions blocked", blocked_letter, (0.15, 0.5, 0.75), STRINGS
    ),
    Fault(
        "off_policy",
        "share of random actions",
        random_actions,
        (0.05, 0.25, 0.5),
        DISCRETE,
        explores=False,
    ),
    Fault(
        "off_policy", "sampling temperature", tempered, (1.1, 1.6, 2.5), DISCRETE, explores=False
    ),
    Fault("varying_reward", "nats of noise", noisy_rewards, (0.05, 0.5, 1.0), LISTED),
    Fault(
        "varying_reward", "ratio of undeclared powers", hidden_condition, (1.1, 2.0, 4.0), LISTED
    ),
    Fault(
        "suspect_log", "share of trajectories reversed", reversed_states, (0.01, 0.2, 1.0), DISCRETE
    ),
]
