"""Discoveries and collapses."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gflowstate.analysis import statistics
from gflowstate.analysis.diagnosis.evidence import Evidence, Finding
from gflowstate.analysis.regions import mode_cores
from gflowstate.analysis.statistics import Floats, Ints, Mask

WINDOW_SAMPLES = 100
MOST_WINDOWS = 100
ESTABLISHED_SAMPLES = 10
"""A mode was being sampled if three windows in a row held this many of its samples."""
LONE_MODES = 5
"""A mode with fewer samples in all is a discovery only if it is among this many highest."""
MISSED_SAMPLES = 20
"""It is lost once this many samples that both its past and its reward promised fail to come."""
DIVERSITY_FALL = 0.25
"""Diversity has collapsed below this share of both its earlier level and the target's."""
DISCOVERY_SAMPLES = 20
"""A discovery lasts until its mode has been sampled this often."""


def findings(evidence: Evidence) -> Iterator[Finding]:
    cores = mode_cores(evidence.points, evidence.log_reward)
    hits = [np.isin(evidence.objects, core) for core in cores]
    for place, (core, hit) in enumerate(zip(cores, hits, strict=True)):
        known = evidence.earlier["object"].isin(core).any()
        if not known and hit.sum() >= (1 if place < LONE_MODES else ESTABLISHED_SAMPLES):
            yield _discovery(evidence, core, hit)
    yield from _collapses(evidence, cores, hits)


def _discovery(evidence: Evidence, core: Ints, hit: Mask) -> Finding:
    times = evidence.iteration[hit]
    sampled = core[np.isin(core, evidence.objects[hit])]
    since = hit.sum() / (evidence.iteration >= times[0]).sum()
    top = evidence.log_reward[sampled[0]]
    reward = f"reward {np.exp(top):.3g}" if abs(top) < 100 else f"log reward {top:.4g}"
    message = (
        f"A high-reward region around {evidence.name(sampled, 1)} ({reward}) was first sampled "
        f"at iteration {times[0]:,}. It has drawn {since:.1%} of the samples since. Select it to "
        "see the trajectories that reached it."
    )
    return evidence.finding("discovery", times[0], times[:DISCOVERY_SAMPLES][-1], message, sampled)


def _collapses(evidence: Evidence, cores: list[Ints], hits: list[Mask]) -> Iterator[Finding]:
    edges = _window_edges(evidence.iteration)
    if len(edges) < 5:
        return
    diversity, normal = _diversity(evidence, edges)
    narrow = diversity < DIVERSITY_FALL * normal
    narrow &= np.append(narrow[1:], False) | np.append(False, narrow[:-1])  # one window is noise
    target = statistics.shares(evidence.log_reward)
    lost = [_lost(hit, edges, target[core].sum()) for core, hit in zip(cores, hits, strict=True)]
    # Where diversity falls, modes that happened to be missed just before do not move the start.
    for start, end in _stretches(np.logical_or.reduce([narrow, *lost])):
        gone = [core[0] for core, when in zip(cores, lost, strict=True) if when[start:end].any()]
        facts = []
        if narrow[start:end].any():
            start += int(narrow[start:end].argmax()) if narrow[start : start + 3].any() else 0
            worst = start + int(np.where(narrow, diversity, np.inf)[start:end].argmin())
            facts.append(
                f"the effective number of objects fell to {diversity[worst]:.1f}, where its "
                f"earlier level and the rewards both suggest at least {normal[worst]:.0f}"
            )
        if gone:
            facts.append(
                f"{len(gone)} of the high-reward regions stopped being sampled (around {evidence.name(gone)})"
            )
        first, last = evidence.iteration[[edges[start], edges[end] - 1]]
        left, counts = np.unique(evidence.objects[edges[start] : edges[end]], return_counts=True)
        left = left[np.argsort(-counts, kind="stable")]
        message = (
            f"From iteration {first:,} to {last:,}, {', and '.join(facts)}. The most sampled object "
            f"was {evidence.name(left, 1)} ({counts.max() / counts.sum():.0%}). A low loss does not "
            "rule this out. Try a lower learning rate, more exploration or a replay buffer."
        )
        yield evidence.finding("collapse", first, last, message, left)


def _window_edges(iteration: Ints) -> Ints:
    """Windows of whole iterations, with about equally many samples."""
    size = max(WINDOW_SAMPLES, len(iteration) // MOST_WINDOWS)
    starts = np.searchsorted(iteration, iteration[: max(1, len(iteration) - size + 1) : size])
    return np.append(np.unique(starts), len(iteration))


def _diversity(evidence: Evidence, edges: Ints) -> tuple[Floats, Floats]:
    """Per window, the effective number of objects, and what would be normal.

    Normal is the earlier level, or if lower what a perfect sampler of the objects found so far
    would show: a sampler that narrows onto a narrow target has not collapsed.
    """
    random = np.random.default_rng(0)
    order = np.unique(evidence.objects, return_index=True)[1]
    order.sort()
    log_reward = evidence.log_reward[evidence.objects[order]]
    seen, ideal = [], []
    for start, end in pairwise(edges):
        seen.append(_variety(evidence.objects[start:end]))
        target = np.nan_to_num(
            statistics.shares(log_reward[: np.searchsorted(order, end)])
        ).cumsum()
        ideal.append(_variety(np.searchsorted(target, random.random(end - start))))
    steady = np.minimum(seen[:-1], seen[1:])
    earlier = np.concatenate([[0, 0], np.maximum.accumulate(steady)[:-1]])
    return np.array(seen), np.minimum(earlier, ideal)


def _variety(draws: Ints) -> float:
    counts = np.unique(draws, return_counts=True)[1]
    return float(statistics.effective_number(np.zeros_like(counts), counts, 1)[0])


def _lost(hit: Mask, edges: Ints, target: float) -> Mask:
    counts = np.add.reduceat(hit.astype(np.int64), edges[:-1])
    sizes = np.diff(edges)
    recent, among = (np.convolve(values, np.ones(3))[: len(counts)] for values in (counts, sizes))
    rate = np.maximum.accumulate(np.where(recent >= ESTABLISHED_SAMPLES, recent / among, 0))
    lost = np.zeros(len(counts), bool)
    for start, end in _stretches(counts == 0):
        lost[start:end] = min(rate[start], target) * sizes[start:end].sum() >= MISSED_SAMPLES
    return lost


def _stretches(flags: Mask) -> list[list[int]]:
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(changes.reshape(-1, 2).tolist())
