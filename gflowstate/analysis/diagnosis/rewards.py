"""Rewards that vary for one object, contradict the validation set, or are 0."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.diagnosis.evidence import FEWEST_SAMPLES, Evidence
from gflowstate.analysis.diagnosis.finding import Finding, exhibit, percent, quoted
from gflowstate.analysis.statistics import Floats

MISMATCH_NATS = 0.3
MISMATCH_SIGMAS = 5.0
MISMATCH_SHARE = 0.05
"""Of the samples whose object is in the validation set."""
EXACT_NATS = 0.002
EXACT_SHARE = 0.3
"""Where this share of rewards agree exactly, those that do not are not noise."""
ZERO_NATS = 2.0
"""A reward of 0 agrees with the lowest of all, if that is a floor so far below the highest."""
WASTED_SHARE = 0.2
DRAWN = 300


def varying(evidence: Evidence) -> Iterator[Finding]:
    variation = evidence.variation
    if not variation.noise:
        return
    rows = np.flatnonzero(np.abs(variation.deviation) > 1e-6)
    objects = evidence.objects[rows[np.argsort(-np.abs(variation.deviation[rows]), kind="stable")]]
    states = evidence.texts(objects)
    advice = "If that is noise, nothing is wrong: each object is judged by its mean log reward."
    if variation.metric:
        advice = (
            f"They follow the metric {quoted(variation.metric)}. If the sampler is conditioned on "
            "it, declare that with --condition, so that the run can be judged."
        )
    elif variation.hidden:
        advice = (
            "The policy follows them, so it seems to be conditioned on something, such as a "
            "temperature. Log that as `condition`, so that the run can be judged."
        )
    message = (
        f"{len(np.unique(objects)):,} objects, such as {quoted(states[0])}, have several rewards, "
        f"which differ by {variation.noise:.2g} nats. {advice}"
    )
    own = np.flatnonzero(evidence.objects == objects[0])
    drawn = evidence.samples.iloc[own[statistics.spaced(len(own), DRAWN)]]
    dots = {"Iteration": drawn["iteration"], states[0]: drawn["log_reward"]}
    yield evidence.finding(
        "varying_reward",
        rows,
        message,
        evidence.iteration[rows[0]],
        last=evidence.iteration[rows[-1]],
        value=variation.noise,
        states=states,
        exhibit=exhibit("dots", "Log reward of one object", dots),
    )


def wasted(evidence: Evidence) -> Iterator[Finding]:
    """d is infinite where the reward is 0, so no other check sees those samples."""
    rows, judged, objects = evidence.worthless, evidence.judged, evidence.objects
    if not len(rows):
        return
    # Where an object also earns rewards, a 0 is noise.
    rows = rows[~np.isin(objects[rows], objects[np.isfinite(evidence.samples["log_reward"])])]
    if len(judged) and not evidence.sampling.on_policy:
        # Exploration may have led there. Only those count that the policy treats as rewarded.
        flow = statistics.log_flow(evidence.columns.samples)[evidence.numbers(slice(None))]
        rows = rows[flow[rows] > np.quantile(flow[judged], 0.1) - 1]
    share = len(rows) / len(objects[evidence.final])
    if share <= WASTED_SHARE or len(rows) < FEWEST_SAMPLES:
        return
    message = (
        f"{evidence.during}, {percent(share)} of the samples have a reward of 0, which a perfect "
        "sampler never draws. Mask the actions that lead there, or give the loss a small reward "
        "for them and train longer."
    )
    shares = statistics.mean(evidence.window, evidence.d == np.inf, len(evidence.edges) - 1)
    yield evidence.finding(
        "unconverged",
        rows,
        message,
        value=share,
        states=evidence.texts(evidence.objects[rows]),
        exhibit=evidence.curve("Share with a reward of 0", {"share": shares}, WASTED_SHARE),
    )


def listed_log_rewards(evidence: Evidence) -> Floats:
    """The validation set's, for every object, and moved to the log's scale if both have objects."""
    validation, listed = evidence.columns.validation, np.full(len(evidence.columns.objects), np.nan)
    listed[validation["object"]] = validation["log_reward"]
    with np.errstate(invalid="ignore"):
        gap = (evidence.variation.log_reward - listed[evidence.objects])[
            len(evidence.objects) // 2 :
        ]
    # A constant factor leaves the target as it is.
    return statistics.floats(
        listed + (np.median(gap[np.isfinite(gap)]) if np.isfinite(gap).any() else 0)
    )


def mismatch(evidence: Evidence) -> Iterator[Finding]:
    columns, variation = evidence.columns, evidence.variation
    if columns.validation.empty or columns.conditions or variation.hidden:
        return
    listed = np.full(len(columns.objects), np.nan)
    listed[columns.validation["object"]] = columns.validation["log_reward"]
    # Rewards that were annealed may have ended where the validation set is.
    rows = np.arange(len(evidence.objects))[evidence.final if variation.noise else slice(None)]
    logged = statistics.floats(evidence.samples["log_reward"])
    rows = rows[~np.isnan(listed[evidence.objects[rows]]) & ~np.isnan(logged[rows])]
    if not len(rows):
        return
    pair = np.stack([logged[rows], listed[evidence.objects[rows]]])
    finite, known = np.isfinite(pair).all(axis=0), pair[np.isfinite(pair)]
    lowest = min(known.min(), known.max() - ZERO_NATS, 0) if len(known) else 0
    pair = np.nan_to_num(pair, neginf=lowest, posinf=-lowest)
    gap = pair[0] - pair[1]

    def is_inexact() -> bool:
        return bool(finite.any() and (np.abs(gap[finite]) < EXACT_NATS).mean() < EXACT_SHARE)

    if is_inexact():  # a constant factor leaves the target as it is, and 0 as 0
        gap[finite] -= np.median(gap[finite])
    wrong = np.abs(gap) > MISMATCH_NATS
    if variation.noise and is_inexact():
        group, objects = pd.factorize(evidence.objects[rows])
        size, counts = len(objects), np.bincount(group)
        # Noise may leave either the mean reward or the mean log reward right.
        means = [statistics.mean(group, gap, size), statistics.log_mean_exp(group, gap, size)]
        noise = np.sqrt(
            np.maximum(variation.noise**2, statistics.variance(group, gap, size)) / counts
        )
        wrong = (np.abs(means).min(axis=0) > MISMATCH_NATS + MISMATCH_SIGMAS * noise)[group]
    if wrong.mean() < MISMATCH_SHARE:
        return
    order = np.flatnonzero(wrong)[np.argsort(-np.abs(gap[wrong]), kind="stable")]
    states = evidence.texts(evidence.objects[rows[order]])
    correlation, power = (x[0] for x in statistics.regression(0 * rows, pair[1], pair[0], 1))
    advice = (
        "Check that each reward is logged with its own trajectory, for example after a batch is "
        "sorted or shuffled, and that both use the same reward function."
    )
    if correlation > 0.99 and abs(power - 1) > 0.05:
        advice = (
            f"The log's rewards are the validation set's to the power {power:.2g}. Give both the "
            "same temperature."
        )
    message = (
        f"Of {len(rows):,} samples whose object is in the validation set, {percent(wrong.mean())} "
        f"have another reward than it gives. {quoted(states[0])} has the log reward "
        f"{logged[rows[order[0]]]:.3g}, against {listed[evidence.objects[rows[order[0]]]]:.3g}. {advice}"
    )
    drawn = pair[:, statistics.spaced(len(rows), DRAWN)]
    dots = {
        "Log reward in the validation set": drawn[1],
        "samples": drawn[0],
        "proportional": drawn[1],
    }
    yield evidence.finding(
        "reward_mismatch",
        rows[wrong],
        message,
        evidence.iteration[rows[wrong][0]],
        value=wrong.mean(),
        states=states,
        exhibit=exhibit("dots", "Logged log reward", dots),
    )
