"""Values that are not finite, and signs that the log or the training loop is wrong."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gflowstate.analysis import sampling, statistics
from gflowstate.analysis.actions import SampleSteps
from gflowstate.analysis.columns import Columns
from gflowstate.analysis.diagnosis.evidence import NAMED_STATES, Evidence
from gflowstate.analysis.diagnosis.finding import Finding, exhibit, quoted
from gflowstate.analysis.statistics import Mask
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
FROZEN_TRANSITIONS = 5
HIGH_LOSS = 0.5


def check_samples(
    columns: Columns, samples: pd.DataFrame, continuous: bool
) -> tuple[list[Finding], Mask, Mask]:
    """The findings, the samples that are sound enough for the other checks, and those piled up."""
    findings, sound = [], np.ones(len(samples), bool)

    def report(kind: str, wrong: Mask, what: str, advice: str, is_fatal: bool = True) -> None:
        if not wrong.any():
            return
        rows = samples[wrong]
        first, last = rows["iteration"].iloc[[0, -1]]
        states = columns.object_texts(rows["object"].unique()[:NAMED_STATES])
        message = (
            f"{len(rows):,} of {len(samples):,} samples {what}. The first is sample "
            f"{rows['sample'].iloc[0]} at iteration {first:,}, which ends at {quoted(states[0])}. {advice}"
        )
        counts, edges = np.histogram(
            rows["iteration"], 30, tuple(samples["iteration"].iloc[[0, -1]])
        )
        picture = exhibit("bars", "Such samples", {"Iteration": edges[:-1], "samples": counts})
        numbers = rows["sample"].to_numpy()
        findings.append(
            Finding(
                kind, int(first), int(last), message, numbers, len(rows), states, exhibit=picture
            )
        )
        sound[wrong & is_fatal] = False

    fields = samples["non_finite"].dropna().unique()[:4]
    report(
        "non_finite",
        samples["non_finite"].notna().to_numpy(),
        f"have a NaN or infinite {' or '.join(map(shorten, fields))}",
        "Look for a masked action that was taken, the log of a reward of 0, or exploding gradients.",
        is_fatal=False,
    )
    positive, stand_in = (np.zeros(columns.size("samples"), bool) for _ in range(2))
    for name in ("log_pf", "log_pb"):
        logs, totals = getattr(columns.steps, name), columns.samples[name].to_numpy()
        if len(rows := np.flatnonzero((totals > POSITIVE_LOG) & (totals < np.inf))):
            has_steps = statistics.marked(columns.owner[np.isfinite(logs)], len(totals))
            rows = rows[~has_steps[rows]]  # known steps are judged below
            ends = (columns.array("samples", end)[rows] for end in ("source", "key"))
            positive[rows[sampling.are_discrete(columns, ends, continuous=True)]] = True
        rows = np.flatnonzero((logs > POSITIVE_LOG) & (logs < np.inf))
        # A density may exceed 1, but is not a whole number as a placeholder is.
        is_wrong = sampling.is_discrete(columns, columns.steps.transition[rows], continuous)
        positive[columns.owner[rows[is_wrong | (logs[rows] % 1 == 0)]]] = True
        rows = np.flatnonzero((logs <= STAND_IN_LOG) & (logs > -np.inf))
        stand_in[columns.owner[rows[(logs[rows] % 1 == 0) | (logs[rows] < UNDERFLOW_LOG)]]] = True
    report(
        "suspect_log",
        positive[samples["sample"]],
        "have a positive log-probability",
        "Check that you log log-probabilities, not logits, probabilities or a placeholder.",
    )
    report(
        "suspect_log",
        stand_in[samples["sample"]],
        "have a log-probability that looks like a stand-in for a masked action, such as -1000",
        "Check that the masks allow each action taken, forwards and backwards.",
    )
    report(
        "suspect_log",
        piled := _pile(samples),
        f"pile up at one log reward ({samples['log_reward'][piled].min():.6g}), far below all others",
        "They are probably invalid or clipped. Mask the actions that lead there, or raise the floor.",
    )
    report(
        "suspect_log",
        _reversed(samples),
        "seem to be reversed: they end at the source state",
        "Log each trajectory from the source to the object, also when it was replayed or sampled backwards.",
    )
    report(
        "suspect_log",
        samples["cycle"].to_numpy(),
        "return to an earlier state, which makes a cycle",
        "Check that to_text gives different states different texts.",
        is_fatal=False,
    )
    return findings, sound, piled


def _pile(samples: pd.DataFrame) -> Mask:
    logs = samples["log_reward"].where(samples["log_reward"] > -np.inf)  # a reward of 0 is valid
    at_floor = logs == logs.min()
    many = at_floor.sum() >= max(PILE_SAMPLES, PILE_SHARE * len(samples))
    return np.asarray(at_floor & bool(many and logs[~at_floor].min() - logs.min() > PILE_GAP))


def _reversed(samples: pd.DataFrame) -> Mask:
    """The source is the state that most trajectories have at one end."""
    source, end = samples["source"].to_numpy(), samples["key"].to_numpy()
    moved = source != end
    if not moved.any():
        return np.zeros(len(samples), bool)
    hub = np.bincount(np.append(source[moved], end[moved])).argmax()
    arriving = moved & (end == hub)
    # One goal that is reached from many starts has one reward, and no trajectory leaves it.
    rewards = samples["log_reward"][arriving].nunique()
    return np.asarray(
        arriving & bool((source[moved] == hub).any() or rewards > 1 < len(set(source[arriving])))
    )


def frozen(evidence: Evidence) -> Iterator[Finding]:
    final, rows = evidence.samples.iloc[evidence.final], np.arange(len(evidence.samples))
    name, loss = "loss", statistics.mean(np.zeros(len(final), int), final["loss"], 1)[0]
    if np.isnan(loss) and not evidence.undecidable:
        name, loss = "variance of d", evidence.spread**2
    if not loss > HIGH_LOSS or evidence.variation.noise:
        return
    some = evidence.samples.iloc[statistics.spaced(len(rows), 10_000)]
    steps = SampleSteps(evidence.columns, some)
    p, at = np.exp(np.minimum(steps.log_pf, 9)), some["iteration"].to_numpy()[steps.owner]
    taken = pd.DataFrame({"p": p, "at": at}).groupby(steps.transition)
    variance = taken["p"].var()[taken["at"].max() > taken["at"].min()].dropna()
    if len(variance) >= FROZEN_TRANSITIONS and variance.max() <= FROZEN_VARIANCE:
        first, last = evidence.iteration[[0, -1]]
        message = (
            f"No transition's probability changes from iteration {first:,} to {last:,}, although "
            f"the {name} is still {loss:.3g}. Look for a stray detach, or for policy parameters "
            "that the optimizer was not given."
        )
        losses = statistics.mean(evidence.window, evidence.samples["loss"], len(evidence.edges) - 1)
        picture = evidence.curve(
            name.capitalize(), {name: losses if name == "loss" else evidence.spreads**2}
        )
        yield evidence.finding("suspect_log", rows, message, first, value=loss, exhibit=picture)
