"""Whether the final window covers the validation set, and samples in proportion to reward."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gflowstate.analysis import statistics
from gflowstate.analysis.diagnosis.evidence import Evidence, Finding
from gflowstate.analysis.regions import partition
from gflowstate.analysis.statistics import Floats, Ints

REGIONS = 32
UNCOVERED_SHARE = 0.2
"""Of the validation set's reward, beyond what as few samples of a perfect sampler would miss."""
FAR_FACTOR = 3.0
FAR_SHARE = 0.05
FAR_SIGMAS = 5.0
"""A count is far off if it is wrong by this factor, by this share of all samples, and by this
many standard deviations of its noise."""
IMBALANCE_SAMPLES = 20


def findings(evidence: Evidence) -> Iterator[Finding]:
    final = evidence.final
    sampled = final["object"].to_numpy()
    reference = evidence.columns.validation["object"].to_numpy()
    # Cell 0 holds the objects that have no features.
    cell = 1 + partition(evidence.points, reference if len(reference) else sampled, REGIONS)
    seen = np.bincount(cell[sampled], minlength=REGIONS + 1)[1:]
    shares = statistics.shares(evidence.columns.validation["log_reward"])
    target = np.bincount(cell[reference], shares, REGIONS + 1)[1:]
    target = np.nan_to_num(statistics.ratio(target, target.sum()))
    first, last = final["iteration"].iloc[[0, -1]]
    during = f"In iterations {first:,} to {last:,}"

    missed = target[seen == 0].sum()
    if seen.any() and missed - (target * np.exp(-seen.sum() * target)).sum() > UNCOVERED_SHARE:
        left_out = _best_first(evidence, reference[np.append(1, seen)[cell[reference]] == 0])
        message = (
            f"{during}, {missed:.0%} of the validation set's reward lies in regions that have no "
            f"samples, such as around {evidence.name(left_out)}. Try more exploration, a higher "
            "reward temperature early on, or training on backward trajectories from those objects."
        )
        yield evidence.finding("uncovered", first, last, message, left_out)

    outliers = [
        *_objects_off(evidence, sampled),
        *_regions_off(evidence, cell - 1, seen, target * seen.sum()),
        *_regions_imbalanced(evidence, cell, sampled),
    ]
    if outliers:
        message = (
            f"{during}, sampling is far from proportional to reward: "
            f"{'; '.join(text for text, _ in outliers[:3])}. Counts assume on-policy samples. Try "
            "training longer, more exploration, or a higher learning rate for log Z."
        )
        named = np.concatenate([objects[:10] for _, objects in outliers])
        yield evidence.finding("disproportion", first, last, message, named)


def _far(seen: Ints, expected: Floats) -> Ints:
    """The entries that are far off, worst first."""
    high, low = np.maximum(seen, expected), np.minimum(seen, expected)
    gap = high - low
    far = (
        (high > FAR_FACTOR * low)
        & (gap > FAR_SHARE * seen.sum())
        & (gap > FAR_SIGMAS * np.sqrt(high))
    )
    return np.flatnonzero(far)[np.argsort(-gap[far], kind="stable")]


def _objects_off(evidence: Evidence, sampled: Ints) -> Iterator[tuple[str, Ints]]:
    counts = np.bincount(sampled, minlength=len(evidence.points))
    # Objects that were never seen have reward too: about the share of those seen only once.
    ever = np.bincount(evidence.objects)
    known = 1 - (ever == 1).sum() / len(evidence.objects)
    most = np.nan_to_num(statistics.shares(evidence.log_reward)) * len(sampled)
    expected = np.clip(statistics.floats(counts), known * most, most)
    for one in _far(counts, expected):
        yield _counted(evidence.name([one]), counts[one], expected[one]), np.array([one])


def _regions_off(
    evidence: Evidence, cell: Ints, seen: Ints, expected: Floats
) -> Iterator[tuple[str, Ints]]:
    for region in _far(seen, expected) if expected.any() else ():
        objects = _best_first(evidence, np.flatnonzero(cell == region))
        name = f"the region around {evidence.name(objects, 1)}"
        yield _counted(name, seen[region], expected[region]), objects


def _regions_imbalanced(
    evidence: Evidence, cell: Ints, sampled: Ints
) -> Iterator[tuple[str, Ints]]:
    """By the policy's own probabilities, which needs neither repeats nor a validation set."""
    imbalance, group = statistics.imbalance(evidence.final), cell[sampled]
    counts = np.bincount(group[np.isfinite(imbalance)], minlength=REGIONS + 1)
    mean = statistics.mean(group, imbalance, REGIONS + 1)
    noise = np.sqrt(statistics.ratio(statistics.variance(group, imbalance, REGIONS + 1), counts))
    large = counts >= max(IMBALANCE_SAMPLES, FAR_SHARE * len(sampled))
    far = np.flatnonzero(
        large & (np.abs(mean) > np.maximum(np.log(FAR_FACTOR), FAR_SIGMAS * noise))
    )
    for region in far[np.argsort(-np.abs(mean[far]))]:
        rows = np.flatnonzero(group == region)
        objects = sampled[rows[np.argsort(-np.sign(mean[region]) * imbalance[rows])]]
        verb = "over" if mean[region] > 0 else "under"
        yield (
            f"the policy {verb}-samples the region around {evidence.name(objects, 1)} by {abs(mean[region]):.1f} nats",
            objects,
        )


def _counted(name: str, seen: Any, expected: Any) -> str:
    return f"{name} has {seen:,} samples where {expected:,.0f} are due"


def _best_first(evidence: Evidence, objects: Ints) -> Ints:
    return objects[np.argsort(-evidence.log_reward[objects], kind="stable")]
