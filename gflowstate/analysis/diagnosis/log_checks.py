"""Values that are not finite, and signs that the log or the training loop is wrong."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.diagnosis.evidence import Evidence, Finding
from gflowstate.errors import shorten

POSITIVE_LOG = 1e-4
STAND_IN_LOG = -100.0
"""A whole-numbered log-probability this low is a stand-in, as is any that underflows."""
UNDERFLOW_LOG = -745.0
PILE_SHARE = 0.05
PILE_SAMPLES = 10
PILE_GAP = 15.0
"""In nats, between the lowest reward and the next."""
FROZEN_VARIANCE = 1e-10
HIGH_LOSS = 0.5


def findings(evidence: Evidence) -> Iterator[Finding]:
    samples, columns = evidence.samples, evidence.columns
    extremes = np.full((2, len(columns.iteration)), np.nan)
    for logs in (columns.steps.log_pf, columns.steps.log_pb):
        finite = np.where(np.isinf(logs), np.nan, logs)
        np.fmax.at(extremes[0], columns.owner, finite)
        np.fmin.at(extremes[1], columns.owner, finite)
    highest, lowest = extremes[:, samples["sample"]]

    def report(kind: str, rows: pd.DataFrame, what: str, advice: str) -> Iterator[Finding]:
        if len(rows):
            first, last = rows["iteration"].iloc[[0, -1]]
            message = (
                f"{len(rows):,} of {len(samples):,} samples {what}. The first is sample "
                f"{rows['sample'].iloc[0]:,} at iteration {first:,}, which ends at "
                f"{evidence.name(rows['object'], 1)}. {advice}"
            )
            yield evidence.finding(kind, first, last, message, rows["object"])

    wrong = samples[samples["non_finite"].notna()]
    yield from report(
        "non_finite",
        wrong,
        f"have a NaN or infinite {' or '.join(map(shorten, wrong['non_finite'].unique()[:4]))}",
        "Look for a masked action that was taken, the log of a reward of 0, or exploding gradients.",
    )
    if not evidence.continuous:  # a density may exceed 1
        yield from report(
            "suspect_log",
            samples[highest > POSITIVE_LOG],
            f"have a positive log-probability (up to {np.fmax.reduce(highest):.3g})",
            "Check that you log log-probabilities, not logits, probabilities or a placeholder.",
        )
    yield from report(
        "suspect_log",
        samples[((lowest <= STAND_IN_LOG) & (lowest % 1 == 0)) | (lowest < UNDERFLOW_LOG)],
        f"have a log-probability that looks like a stand-in for a masked action ({np.fmin.reduce(lowest):.6g})",
        "Check that the masks allow each action taken, forwards and backwards.",
    )
    yield from report(
        "suspect_log",
        pile := _pile(samples),
        f"pile up at one log reward ({pile['log_reward'].min():.6g}), far below all others",
        "They are probably invalid or clipped. Mask the actions that lead there, or raise the floor.",
    )
    yield from report(
        "suspect_log",
        samples[samples["cycle"]],
        "return to an earlier state, which makes a cycle",
        "Check that to_text gives different states different texts.",
    )
    yield from _frozen(evidence)


def _pile(samples: pd.DataFrame) -> pd.DataFrame:
    logs = samples["log_reward"].where(samples["log_reward"] > -np.inf)  # a reward of 0 is valid
    at_floor = logs == logs.min()
    many = at_floor.sum() >= max(PILE_SAMPLES, PILE_SHARE * len(samples))
    return samples.iloc[
        np.flatnonzero(at_floor & bool(many and logs[~at_floor].min() - logs.min() > PILE_GAP))
    ]


def _frozen(evidence: Evidence) -> Iterator[Finding]:
    if evidence.largest_variance is None or evidence.largest_variance > FROZEN_VARIANCE:
        return
    whole = np.zeros(len(evidence.final), np.int64)
    name, loss = "loss", statistics.mean(whole, evidence.final["loss"], 1)[0]
    if np.isnan(loss):
        name, loss = (
            "variance of d",
            statistics.variance(whole, statistics.discrepancy(evidence.final), 1)[0],
        )
    if loss > HIGH_LOSS:
        first, last = evidence.iteration[[0, -1]]
        message = (
            f"No transition's probability changes from iteration {first:,} to {last:,}, although "
            f"the {name} is still {loss:.3g}. Look for a stray detach, or for policy parameters "
            "that the optimizer was not given."
        )
        yield evidence.finding("suspect_log", first, last, message, [])
