"""Names the cause of an uneven d, where one explanation fits well and is not being trained away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.actions import SampleSteps
from gflowstate.analysis.diagnosis import explanations
from gflowstate.analysis.diagnosis.evidence import CONVERGED_SPREAD, STEP_BUDGET, Evidence, onset
from gflowstate.analysis.diagnosis.explanations import Explanation, Window
from gflowstate.analysis.diagnosis.finding import Finding, exhibit, percent, quoted, times
from gflowstate.analysis.statistics import Floats, Ints

EXPLAINED = 0.6
"""A cause explains this share of the variance of d."""
EXPLAINED_NATS = 0.25
"""And as a standard deviation, at least this much."""
LEAST_BIAS = 0.4
LEAST_SCALE = 0.15
"""How far the power of the reward must be from both 0 and 1."""
SCALE_CORRELATION = 0.8
DECISION_GAP = 0.15
DECISION_EXPLAINED = 0.25
"""A decision may explain only this share overall, if it explains most among its own samples."""
TIE = 0.02
FADING = 0.7
"""An effect that has shrunk to this share of its size in the stretch before is still being learned."""
STEADY = 1.07
"""So is one that has shrunk by this factor twice in a row."""
DRAWN = 300


def name_cause(window: Window, found: list[Explanation]) -> Iterator[Finding]:
    """At most one. Of explanations that fit equally, the narrower one is named."""
    length = next(one.share for one in found if one.kind == "length")
    makers = {"object": _object, "decision": _decision, "reward": _scale, "action": _action}
    bonus = {kind: TIE * (len(makers) - rank) / 2 for rank, kind in enumerate(makers)}
    # A motif that is not learned goes with high rewards, but is no matter of their scale.
    by_part = max((one.share for one in found if one.kind == "part"), default=0)
    ranked = sorted(
        (
            one
            for one in found
            if one.kind in makers and (one.kind != "reward" or one.share > by_part - TIE)
        ),
        key=lambda one: -one.share - bonus[one.kind] - 1e-3 * (one.value > 0),
    )
    for one in ranked:
        if one.share < ranked[0].share - 0.1:
            return
        if _is_strong(window, one, length):
            yield from makers[one.kind](window, one)
            return


def _is_strong(window: Window, one: Explanation, length: float) -> bool:
    explained = np.sqrt(max(0, one.share) * window.d.var())
    left = np.sqrt(max(0, window.evidence.spread**2 - explained**2))
    if left > CONVERGED_SPREAD and one.share < 0.8:
        return False
    if one.kind == "decision":
        p, wanted = one.details["worst"][["probability", "wanted"]]
        gap = abs(p - wanted) * (2 if max(p, wanted) > 2 * min(p, wanted) else 1)
        fits = one.share >= DECISION_EXPLAINED and one.details["here"] >= EXPLAINED - 0.1
        return bool(fits and gap >= DECISION_GAP)
    if one.share < EXPLAINED or explained < EXPLAINED_NATS:
        return False
    if one.kind == "reward":
        return is_out_of_scale(one, window.evidence)
    if one.kind == "object":
        return abs(one.value) > 1
    return abs(one.value) >= LEAST_BIAS and one.share - length >= 0.3 * (1 - length)


def is_out_of_scale(one: Explanation, evidence: Evidence) -> bool:
    """Whether an explanation by the reward is clear, be it a fault or only a stage of training."""
    matters = one.share >= EXPLAINED and np.sqrt(one.share) * evidence.spread >= EXPLAINED_NATS
    is_power = one.value > LEAST_SCALE and abs(one.value - 1) > LEAST_SCALE
    return bool(matters and is_power and one.details["correlation"] >= SCALE_CORRELATION)


def _grows(values: Floats) -> bool:
    return bool(np.all(values[1:] > STEADY * values[:-1]))


class _Course:
    """How an effect that is fitted to the final window shows in the whole range."""

    def __init__(self, evidence: Evidence, rows: Ints, term: Floats) -> None:
        known = np.isfinite(evidence.d[rows] + term)
        self.rows, window = rows[known], evidence.window[rows[known]]
        iteration, size = evidence.iteration[self.rows], len(evidence.edges) - 1
        # The level of d moves with the effect, so only differences within an iteration count.
        group = pd.factorize(iteration)[0]
        group = group if len(group) >= 4 * (group[-1] + 1) else np.arange(len(group)) // 16
        d, term = (
            x - statistics.mean(group, x, group[-1] + 1)[group]
            for x in (evidence.d[self.rows], term[known])
        )
        self.first = onset(iteration, 2 * d * term - term**2)
        self.strength = statistics.ratio(*(np.bincount(window, x * term, size) for x in (d, term)))
        age = (len(evidence.d) - 1 - self.rows) // (len(evidence.d) - evidence.final.start)
        sums = (np.bincount(age, x * term, 3)[:3] for x in (d, term))
        self.lately = statistics.ratio(*sums)
        """Its strength in the final window, and in the two as long before it."""
        self.is_fading = bool(self.lately[0] < FADING * self.lately[1]) or _grows(self.lately)

    @classmethod
    def of(cls, evidence: Evidence, one: Explanation) -> "_Course":
        most = int(STEP_BUDGET / (1 + evidence.samples["step_count"].mean()))
        rows = statistics.spaced(len(evidence.samples), max(2_000, most))
        steps = SampleSteps(evidence.columns, evidence.samples.iloc[rows])
        assert one.term
        return cls(evidence, rows, one.term(steps))


def _since(evidence: Evidence, first: int) -> tuple[Ints, SampleSteps]:
    rows = np.flatnonzero(evidence.iteration >= first)
    return rows, SampleSteps(evidence.columns, evidence.samples.iloc[rows])


def _action(window: Window, one: Explanation) -> Iterator[Finding]:
    evidence = window.evidence
    course = _Course.of(evidence, one)
    if course.is_fading:
        return
    rows, steps = _since(evidence, course.first)
    message = (
        f"Since iteration {course.first:,}, the policy {'favours' if one.value > 0 else 'avoids'} "
        f"{quoted(one.name)} by {abs(one.value):.2g} nats, a factor of {times(one.value)} each time. "
        f"That explains {percent(one.share)} of how far the run is off. Look for what treats this "
        "action differently when sampling and in the loss: an offset on its logit, its mask, its "
        "index, or its backward probability."
    )
    yield evidence.finding(
        "biased_action",
        rows[one.details["uses"](steps) > 0],
        message,
        course.first,
        value=one.value,
        actions=one.details["actions"],
        exhibit=evidence.curve("Bias in nats", {one.name: course.strength * one.value}, 0),
    )


def _decision(window: Window, one: Explanation) -> Iterator[Finding]:
    evidence, columns = window.evidence, window.evidence.columns
    course = _Course.of(evidence, one)
    if course.is_fading:
        return
    choices, worst = one.details["choices"][:8], one.details["worst"]
    # Of two choices, the one that gets too much is named.
    if len(choices) == 2:
        worst = choices.loc[(choices["probability"] - choices["wanted"]).idxmax()]
    moves = np.append(int(worst["transition"]), choices["transition"])
    source, *targets = columns.texts_of([one.details["key"], *columns.transitions.target[moves]])
    labels = columns.labels(moves)
    names = [
        label or ("stop" if text is None else text)
        for label, text in zip(labels, targets, strict=True)
    ]
    message = (
        f"At {quoted(source)}, the policy gives {quoted(names[0])} a probability of "
        f"{worst['probability']:.2g}, where the rewards ask for {worst['wanted']:.2g}. This has "
        f"been so since iteration {course.first:,}, and explains {percent(one.share)} of how far "
        "the run is off. Check this state's mask, and that the network can tell it from other states."
    )
    rows, steps = _since(evidence, course.first)
    bars = {"Choice": names[1:], "policy": choices["probability"], "wanted": choices["wanted"]}
    yield evidence.finding(
        "wrong_decision",
        rows[steps.per_sample(steps.source == one.details["key"]) > 0],
        message,
        course.first,
        value=worst["probability"],
        states=[source] if targets[0] is None else [source, targets[0]],
        actions=[labels[0]] if labels[0] else [],
        exhibit=exhibit("bars", "Probability", bars),
    )


def _scale(window: Window, one: Explanation) -> Iterator[Finding]:
    evidence, every = window.evidence, np.arange(len(window.evidence.d))
    log_reward = explanations.log_rewards(evidence, every)
    with np.errstate(invalid="ignore"):
        course = _Course(evidence, every, (one.value - 1) * log_reward)
    # A slow learner goes through every power from 0 to 1.
    if course.is_fading or (one.value < 1 and _grows(1 + (one.value - 1) * course.lately[::-1])):
        return
    message = (
        f"The policy samples R to the power {one.value:.3g}, not R, which explains "
        f"{percent(one.share)} of how far the run is off. If it is trained with a reward exponent "
        "or temperature, log the reward that the loss uses. Otherwise look for one that is applied "
        "twice, or for a temperature on the logits."
    )
    drawn = statistics.spaced(len(window.rows), DRAWN)
    x = log_reward[window.rows[drawn]]
    dots = {"Log reward": x, "samples": x + window.d[drawn], "proportional": x}
    yield evidence.finding(
        "reward_scale",
        evidence.iteration >= course.first,
        message,
        course.first,
        value=one.value,
        exhibit=exhibit("dots", "log P_F − log P_B + log Z", dots),
    )


def _object(window: Window, one: Explanation) -> Iterator[Finding]:
    evidence, objects = window.evidence, one.details["objects"]
    course = _Course(
        evidence, np.arange(len(evidence.d)), one.value * (evidence.objects == objects[0])
    )
    if course.is_fading:
        return
    states = evidence.texts(objects)
    also = f", and {quoted(*states[1:])} out of proportion too" if len(states) > 1 else ""
    message = (
        f"Since iteration {course.first:,}, {quoted(states[0])} has been {times(one.value)} times "
        f"{'more' if one.value > 0 else 'less'} likely than its reward asks{also}. That explains "
        f"{percent(one.share)} of how far the run is off. Check that the loss and the log use the "
        "same reward there, and whether rewards are clipped."
    )
    yield evidence.finding(
        "disproportion",
        np.isin(evidence.objects, objects) & (evidence.iteration >= course.first),
        message,
        course.first,
        value=one.value,
        states=states,
        exhibit=evidence.curve("Excess in nats", {states[0]: course.strength * one.value}, 0),
    )
