"""Looks for the one simple thing that makes d uneven: an action, a decision, an object or the
scale of the reward. Each is fitted to the final window, and the best fit names the cause."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.actions import Labels, SampleSteps
from gflowstate.analysis.columns import NONE
from gflowstate.analysis.decisions import decision_table
from gflowstate.analysis.diagnosis.evidence import Evidence
from gflowstate.analysis.parts import REWARDING_NATS
from gflowstate.analysis.statistics import Floats, Ints, Mask

FITTED_STEPS = 80_000
COMMON_SAMPLES = 20
COMMON_SHARE = 0.02
"""What fewer samples have explains nothing."""
TRIED_ACTIONS = 4
TRIED_STATES = 8
TRIED_OBJECTS = 3
LARGEST_BIAS = 8.0
BUSY_VISITS = 10


@dataclass(frozen=True)
class Explanation:
    kind: str
    """One of reward, length, action, decision, object, part and metric."""
    share: float
    """Of the variance of d."""
    value: float
    name: str = ""
    term: Callable[[SampleSteps], Floats] | None = None
    """Its part of d, for the samples of any steps."""
    details: dict[str, Any] = field(default_factory=dict)


class Window:
    """The final window's samples, without their few most extreme values of d."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        rows, d = evidence.judged, evidence.d[evidence.judged]
        inner = balance.clipped(d)
        rows = rows[np.abs(d - inner) <= 2 * inner.std()]
        length = 1 + evidence.samples["step_count"].iloc[rows].mean()
        self.rows = rows[statistics.spaced(len(rows), max(1_000, int(FITTED_STEPS / length)))]
        self.steps = SampleSteps(evidence.columns, evidence.samples.iloc[self.rows])
        self.d = evidence.d[self.rows] - evidence.d[self.rows].mean()
        self.common = max(COMMON_SAMPLES, COMMON_SHARE * len(self.rows))

    def fit(self, *terms: Any, d: Floats | None = None) -> tuple[float, Floats]:
        """The share of the variance that a regression on these terms explains, and its coefficients."""
        x = np.column_stack(terms).astype(float)
        x, y = x - x.mean(axis=0), self.d if d is None else d - d.mean()
        fit = np.linalg.lstsq(x, y, rcond=1e-9)[0]
        return self.share(y - x @ fit), statistics.floats(fit)

    def share(self, left: Floats) -> float:
        return float(1 - left.var() / self.d.var())

    @cached_property
    def length(self) -> Floats:
        return self.steps.per_sample(self.steps.is_move)


def log_rewards(evidence: Evidence, rows: Any) -> Floats:
    values = evidence.variation.log_reward[rows]
    conditions = evidence.samples.iloc[rows][evidence.columns.conditions]
    return np.nan_to_num(balance.relative(values, conditions)) if conditions.shape[1] else values


def by_reward(window: Window) -> Explanation:
    """Its value is the slope of log P_F - log P_B on log R."""
    log_reward = log_rewards(window.evidence, window.rows)
    share, (slope,) = window.fit(log_reward)
    flow = window.d + log_reward
    correlation = statistics.regression(0 * window.rows, log_reward, flow, 1)[0][0]
    return Explanation("reward", share, 1 + slope, details={"correlation": correlation})


def by_length(window: Window) -> Explanation:
    share, (slope,) = window.fit(window.length)
    return Explanation("length", share, slope)


def by_actions(window: Window) -> Iterator[Explanation]:
    """By labels, and by kinds of action where those differ from labels."""
    columns = window.evidence.columns
    if columns.size("actions") > len(window.steps.rows) / 2 + 1_000:  # labels that hardly recur
        return
    labels, kinds = Labels.of(columns), Labels.of(columns, window.evidence.describer.action_kind)
    for naming in (labels, kinds) if len(kinds.names) < len(labels.names) else (labels,):
        for code in _suspects(window, naming):
            chosen = naming.code == code
            members = [labels.names[n] for n in labels.code[chosen]]
            if naming is labels or len(members) > 1:
                yield _by_action(window, chosen, naming.names[code], members)


def _suspects(window: Window, labels: Labels) -> list[int]:
    """The common actions whose counts follow d best once length is allowed for, and the stop."""
    steps, size = window.steps, len(labels.names)
    code = labels.code[steps.action]
    named = code != NONE
    pairs, counts = np.unique(code[named] * len(window.d) + steps.owner[named], return_counts=True)
    action, owner = np.divmod(pairs, len(window.d))
    length = window.length - window.length.mean()
    axis = length / (np.linalg.norm(length) or 1)
    left = window.d - axis * (axis @ window.d)
    along, total, with_length = (
        np.bincount(action, counts * x, size) for x in (left[owner], 1, axis[owner])
    )
    free = np.bincount(action, counts**2, size) - total**2 / len(left) - with_length**2
    common = np.bincount(action, minlength=size) >= window.common
    gain = np.where(common, along**2 / np.maximum(free, 1), -1)
    stops = np.unique(code[named & ~steps.is_move])
    best = np.argsort(-gain, kind="stable")[:TRIED_ACTIONS]
    return [int(n) for n in dict.fromkeys([*best, *stops]) if common[n]]


def _by_action(window: Window, chosen: Mask, name: str, members: list[str]) -> Explanation:
    """Either each use of the action adds to d, or its logit is raised, which also takes from the
    other actions wherever it is offered."""
    from scipy.optimize import minimize_scalar

    def uses(steps: SampleSteps) -> Floats:
        return steps.per_sample(chosen[steps.action])

    count = uses(window.steps)
    alone, (value,) = window.fit(count)
    share, (beside_length, _) = window.fit(count, window.length)
    if share - alone > 0.02:
        share, value = share - 0.02, beside_length
    else:
        share = alone
    details = {"actions": members, "uses": uses}
    added = Explanation("action", share, value, name, lambda steps: value * uses(steps), details)

    def raised(steps: SampleSteps, offered: Floats, bias: float) -> Floats:
        return bias * uses(steps) + steps.per_sample(np.log1p(offered * np.expm1(-bias)))

    offered = _offered(window.steps, chosen)
    best = minimize_scalar(
        lambda bias: (
            -window.fit(window.length, d=window.d - raised(window.steps, offered, bias))[0]
        ),
        bounds=(-LARGEST_BIAS, LARGEST_BIAS),
        options={"xatol": 0.01},
    )
    plain = window.share(window.d - raised(window.steps, offered, best.x))
    if (share := max(plain, -best.fun - 0.02)) <= added.share:
        return added
    return Explanation(
        "action", share, best.x, name, lambda s: raised(s, _offered(s, chosen), best.x), details
    )


def _offered(steps: SampleSteps, chosen: Mask) -> Floats:
    """The probability of the chosen actions at each step's state: as seen there, or else typical."""
    taken = chosen[steps.action] & np.isfinite(steps.log_pf)
    p = np.exp(np.minimum(steps.log_pf[taken], 0))
    group, transitions = pd.factorize(steps.transition[taken])
    visits = np.bincount(steps.source)
    sources = steps.columns.transitions.source[transitions]
    at_state = np.bincount(sources, statistics.mean(group, p, len(transitions)), len(visits))
    is_known = (visits >= BUSY_VISITS)[steps.source]
    # An element of a set is offered only until it has been added.
    earlier = taken.cumsum() - taken
    again = (earlier > earlier[np.arange(len(taken)) - steps.depth]).astype(int)
    typical = np.nan_to_num(statistics.mean(again[~is_known], taken[~is_known], 2))[again]
    offered = np.where(is_known, at_state[steps.source], typical)
    if len(pd.unique(steps.action[taken])) == 1:
        offered[taken] = p
    return np.minimum(offered, 1 - 1e-6)


def by_decisions(window: Window) -> Iterator[Explanation]:
    """By which way each sample left one of the states that have the most blame."""
    table = decision_table(window.steps, window.evidence.continuous)
    table = table[table["visits"] >= window.common]
    for key in table["key"].unique()[:TRIED_STATES].tolist():
        choices = table[table["key"] == key]
        with np.errstate(divide="ignore"):
            tilt = np.log(choices["probability"] / choices["wanted"]).clip(-50, 50)
        tilts = pd.Series(tilt.to_numpy(), choices["transition"])

        def term(steps: SampleSteps, key: int = key, tilts: "pd.Series[float]" = tilts) -> Floats:
            values, here = np.zeros(len(steps.rows)), steps.source == key
            values[here] = tilts.reindex(steps.transition[here], fill_value=0)
            return steps.per_sample(values)

        through = window.steps.per_sample(window.steps.source == key) > 0
        left = window.d - term(window.steps)
        here = 1 - left[through].var() / max(window.d[through].var(), 1e-12)
        gap = (choices["probability"] - choices["wanted"]).abs()
        worst = choices.loc[gap.idxmax()]
        details = {"key": key, "choices": choices, "worst": worst, "here": here}
        yield Explanation("decision", window.share(left), worst["probability"], "", term, details)


def by_objects(window: Window) -> Explanation:
    """By a few objects that are often sampled."""
    group, objects = pd.factorize(window.evidence.objects[window.rows])
    counts = np.bincount(group)
    offsets = statistics.mean(group, window.d, len(objects))
    offsets -= np.median(offsets)
    weight = np.where(counts >= window.common, counts * offsets**2, 0)
    best = np.argsort(-weight, kind="stable")[:TRIED_OBJECTS]
    best = best[weight[best] > weight.max() / 10]
    # With nearly all samples at these objects, there is nothing to compare them with.
    if (
        not len(best)
        or len(objects) < 3 * len(best)
        or len(group) - counts[best].sum() < window.common
    ):
        return Explanation("object", 0.0, 0.0)
    share, values = window.fit(*(group == one for one in best))
    return Explanation("object", share, values[0], details={"objects": objects[best]})


def by_parts(window: Window) -> Iterator[Explanation]:
    """By each, and by the rewarding ones together, which may each be rare."""
    parts = window.evidence.parts
    places = pd.Index(parts.samples["sample"]).get_indexer(window.steps.samples["sample"])
    examined: Ints = places[places >= 0]
    rewarding = np.flatnonzero(parts.reward_effect[: parts.chosen] >= REWARDING_NATS)
    for group in [*np.arange(len(parts.names))[:, None], rewarding]:
        present = parts.present[group][:, examined].any(axis=0)
        if min(present.sum(), (~present).sum()) >= COMMON_SAMPLES:
            d, names = window.d[places >= 0], [parts.names[part] for part in group]
            value = d[present].mean() - d[~present].mean()
            share = value**2 * present.var() / d.var()
            yield Explanation("part", share, value, details={"parts": names})
