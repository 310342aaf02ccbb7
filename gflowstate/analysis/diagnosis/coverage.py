"""Whether the policy reaches the validation set's objects, and samples objects as often as is due."""

from collections.abc import Iterator

import numpy as np

from gflowstate.analysis import health, statistics
from gflowstate.analysis.diagnosis.evidence import Evidence
from gflowstate.analysis.diagnosis.finding import Finding, exhibit, percent, quoted
from gflowstate.analysis.diagnosis.rewards import listed_log_rewards
from gflowstate.analysis.regions import partition
from gflowstate.analysis.statistics import Floats, Ints

REGIONS = 32
UNCOVERED_SHARE = 0.2
"""Of the target, beyond what as few samples of a perfect sampler would miss."""
MISSED_SAMPLES = 20
FAR_FACTOR = 3.0
FAR_SHARE = 0.05
FAR_SIGMAS = 5.0
"""A count is far off if it is wrong by this factor, by this share of all samples, and by this
many standard deviations of its noise."""
ZERO_NATS = 500.0
"""A probability this far below what the reward asks stands for 0."""


def unreachable(evidence: Evidence) -> Iterator[Finding]:
    rollouts = evidence.columns.rollouts
    rollouts = rollouts[rollouts["iteration"].between(*evidence.span)]
    latest = health.estimate_probabilities(rollouts).drop_duplicates("object", keep="last")
    latest = latest[np.isfinite(latest["log_reward"]) & latest["log_p"].notna()]
    usual = np.median(evidence.d[evidence.judged]) if len(evidence.judged) else 0
    zero = latest[latest["log_p"] - latest["log_reward"] < usual - ZERO_NATS]
    if zero.empty:
        return
    states = evidence.texts(zero.sort_values("log_reward", ascending=False)["object"])
    message = (
        f"{len(zero):,} of {len(latest):,} validation objects, such as {quoted(states[0])}, have "
        "probability 0 in their backward rollouts, so the policy cannot build them that way. Check "
        "that the forward masks allow every step that the backward policy takes."
    )
    bars = {
        "Validation objects": ["probability 0", "reachable"],
        "count": [len(zero), len(latest) - len(zero)],
    }
    yield evidence.finding(
        "unreachable",
        [],
        message,
        zero["iteration"].min(),
        last=zero["iteration"].max(),
        value=len(zero) / len(latest),
        states=states,
        exhibit=exhibit("bars", "Objects", bars),
    )


def uncovered(evidence: Evidence) -> Iterator[Finding]:
    columns = evidence.columns
    if columns.validation.empty or columns.conditions or evidence.variation.hidden:
        return
    listed, sampled = listed_log_rewards(evidence), evidence.objects[evidence.final]
    reference = np.flatnonzero(np.isfinite(listed))
    if not len(reference):
        return
    reference = reference[np.argsort(-listed[reference], kind="stable")]
    texts = columns.object_texts(reference[:20])
    by_regions = evidence.undecidable or evidence.continuous or all("." in text for text in texts)
    missed, left_out = (_in_regions if by_regions else _by_flow)(
        evidence, listed, reference, sampled
    )
    if missed < UNCOVERED_SHARE or missed * len(sampled) < MISSED_SAMPLES or not len(left_out):
        return
    states = evidence.texts(left_out)
    message = (
        f"{evidence.during}, about {percent(missed)} of the known reward lies in validation objects "
        f"that the policy does not reach, such as {quoted(*states[:3])}. Try more exploration, a "
        "higher reward temperature early on, or training on backward trajectories from those objects."
    )
    bars = {"Known reward": ["reached", "not reached"], "share": [1 - missed, missed]}
    yield evidence.finding(
        "uncovered",
        [],
        message,
        value=missed,
        states=states,
        exhibit=exhibit("bars", "Share", bars),
    )


def _by_flow(
    evidence: Evidence, listed: Floats, reference: Ints, sampled: Ints
) -> tuple[float, Ints]:
    """d gives the Z of all that the policy reaches, so this holds for any subset of the space."""
    rows = evidence.judged
    log_z = statistics.log_mean_exp(0 * rows, -evidence.d[rows], 1)[0]
    seen = np.unique(evidence.objects[rows], return_index=True)[1]
    log_z = max(log_z, np.logaddexp.reduce(evidence.variation.log_reward[rows[seen]]))
    shares = np.exp(np.minimum(listed[reference] - log_z, 300))
    absent = ~np.isin(reference, sampled)
    excess = shares.sum() - 1
    if evidence.sampling.on_policy:
        by_chance = np.exp(-len(sampled) * shares)
        excess = max(excess, (shares * (1 - by_chance)) @ (absent - by_chance))
    excess = np.clip(excess, 0, shares[absent].sum())
    return excess / (1 + excess), reference[absent]


def _in_regions(
    evidence: Evidence, listed: Floats, reference: Ints, sampled: Ints
) -> tuple[float, Ints]:
    """Regions without samples count only for objects as good as those that are sampled."""
    if evidence.sampling.on_policy is False or (
        evidence.is_sparse and evidence.points().shape[1] > 4
    ):
        return 0.0, reference[:0]
    cell = partition(evidence.points(), reference, REGIONS)
    usual = np.nanmedian(evidence.variation.log_reward[evidence.final])
    absent = (
        (cell[reference] >= 0)
        & ~np.isin(cell[reference], cell[sampled])
        & (listed[reference] >= usual - 0.7)
    )
    return statistics.shares(listed[reference])[absent].sum(), reference[absent]


def disproportion(evidence: Evidence) -> Iterator[Finding]:
    """By counts, which can show what d cannot: probabilities that are logged wrongly."""
    if not evidence.sampling.on_policy or evidence.columns.conditions or evidence.variation.hidden:
        return
    sampled, size = evidence.objects[evidence.final], len(evidence.columns.objects)
    counts = np.bincount(sampled, minlength=size)
    log_reward = statistics.mean(sampled, evidence.variation.log_reward[evidence.final], size)
    # Objects that were not seen have reward too: about the share of those seen only once.
    known = 1 - (counts == 1).sum() / len(sampled)
    most = np.nan_to_num(statistics.shares(log_reward)) * len(sampled)
    due = np.clip(counts, known * most, most)
    high, low = np.maximum(counts, due), np.minimum(counts, due)
    gap = high - low
    far = np.flatnonzero(
        (high > FAR_FACTOR * low)
        & (gap > np.maximum(FAR_SHARE * len(sampled), FAR_SIGMAS * np.sqrt(high)))
        & np.isfinite(log_reward)
    )
    if not len(far) or known < 0.5:
        return
    far = far[np.argsort(-gap[far], kind="stable")][:8]
    states = evidence.texts(far)
    advice = "The probabilities look right, so check that log_pb is a distribution over parents."
    if evidence.undecidable:
        advice = "Train longer, or try more exploration."
    message = (
        f"{evidence.during}, {quoted(states[0])} has {counts[far[0]]:,} samples where "
        f"{due[far[0]]:,.0f} are due. {advice}"
    )
    bars = {"Object": states, "sampled": counts[far], "due": due[far]}
    yield evidence.finding(
        "disproportion",
        evidence.final.start + np.flatnonzero(np.isin(sampled, far)),
        message,
        states=states,
        exhibit=exhibit("bars", "Samples", bars),
    )
