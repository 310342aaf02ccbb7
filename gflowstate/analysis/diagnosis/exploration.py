"""Discoveries and collapses: of modes, or where objects are not revisited, of rewarding parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.diagnosis.evidence import Evidence, onset
from gflowstate.analysis.diagnosis.finding import Finding, percent, quoted
from gflowstate.analysis.diagnosis.rewards import listed_log_rewards
from gflowstate.analysis.parts import REWARDING_NATS
from gflowstate.analysis.regions import mode_cores
from gflowstate.analysis.statistics import Floats, Ints, Mask

ESTABLISHED_SAMPLES = 10
"""A mode was being sampled if three windows in a row held this many of its samples."""
LONE_MODES = 5
"""A mode with fewer samples in all is a discovery only if it is among this many highest."""
REWARDING_SHARE = 0.01
MOST_PARTS = 5
"""So many rewarding parts count like modes, if this share of the samples has them."""
MISSED_SAMPLES = 20
FALL = 1 / 3
"""It is lost if it falls below this share of its earlier rate, and so many samples fail to come."""
DIVERSITY_FALL = 0.25
"""Diversity has collapsed below this share of both its earlier level and the target's."""
WORSE_NATS = 0.1
"""Where d is known, a collapse raises its mean or its spread by this much."""
DISCOVERY_SAMPLES = 20
"""A discovery lasts until its mode has been sampled this often."""


@dataclass(frozen=True)
class Mode:
    name: str
    hit: Mask
    """For each sample, whether it is in the mode."""
    examined: Mask
    is_new: bool
    height: float
    """Its highest log reward, or for a part, what it adds to log R."""
    states: list[str]
    """Empty for a part."""
    target: float = 1.0
    """Its share of the known reward."""


def find_modes(evidence: Evidence) -> list[Mode]:
    if evidence.is_sparse and not evidence.continuous and evidence.parts.names:
        return list(_rewarding_parts(evidence))[:MOST_PARTS]
    columns, size = evidence.columns, len(evidence.columns.objects)
    known = columns.within((columns.span()[0], evidence.span[0] - 1))
    every_known = pd.concat([known, evidence.samples])
    objects, logs = every_known["object"].to_numpy(), statistics.floats(every_known["log_reward"])
    if conditions := [*columns.conditions, *filter(None, [evidence.variation.metric])]:
        logs = balance.relative(logs, every_known[conditions])
    log_reward = statistics.mean(objects, logs, size)
    # A noisy reward that was seldom drawn must not make a peak.
    counts = np.bincount(objects, minlength=size)
    if not conditions:
        log_reward -= 2 * evidence.variation.noise / np.sqrt(np.maximum(1, counts))
        log_reward = np.where(np.isnan(log_reward), listed_log_rewards(evidence), log_reward)
    log_reward[np.isnan(log_reward) & (counts > 0)] = -np.inf
    target, every, modes = statistics.shares(log_reward), np.ones(len(evidence.objects), bool), []
    for place, core in enumerate(mode_cores(evidence.points(), log_reward)):
        hit = np.isin(evidence.objects, core)
        if hit.sum() >= (1 if place < LONE_MODES else ESTABLISHED_SAMPLES):
            sampled = core[np.isin(core, evidence.objects[hit])]
            states, is_new = evidence.texts(sampled), not known["object"].isin(core).any()
            height = evidence.variation.log_reward[evidence.objects == sampled[0]].max()
            modes.append(Mode(states[0], hit, every, is_new, height, states, target[core].sum()))
    return modes


def _rewarding_parts(evidence: Evidence) -> Iterator[Mode]:
    parts = evidence.parts
    examined = np.isin(evidence.samples["sample"], parts.samples["sample"])
    named: list[str] = []
    is_new = evidence.span[0] <= evidence.columns.span()[0]
    for name, effect, present in zip(
        parts.names[: parts.chosen], parts.reward_effect, parts.present, strict=False
    ):
        is_longer = any(shorter in name for shorter in named)
        if effect >= REWARDING_NATS and present.mean() >= REWARDING_SHARE and not is_longer:
            named.append(name)
            hit = statistics.marked(np.flatnonzero(examined)[present], len(examined))
            # A range that starts later shows a discovery only if the part was absent at first.
            yield Mode(
                name, hit, examined, is_new or present.argmax() * present.mean() > 5, effect, []
            )


def discoveries(evidence: Evidence, modes: list[Mode]) -> Iterator[Finding]:
    for mode in modes:
        if not mode.is_new:
            continue
        times, shares = evidence.iteration[mode.hit], _shares(evidence, mode)
        final = statistics.ratio(
            mode.hit[evidence.final].sum(), mode.examined[evidence.final].sum()
        )
        what = f"The part {quoted(mode.name)}, which adds {mode.height:.2g} to the log reward,"
        states = mode.states
        if states:
            # The date belongs to the object that is named.
            (earliest,) = evidence.texts(evidence.objects[mode.hit][:1])
            states = list(dict.fromkeys([earliest, *states]))
            peak = (
                f"{np.exp(mode.height):.3g}" if abs(mode.height) < 100 else f"e^{mode.height:.4g}"
            )
            what = f"A mode with rewards up to {peak}, starting with {quoted(earliest)},"
        among = (
            "" if mode.examined.all() else f", among the {mode.examined.sum():,} samples examined"
        )
        yield evidence.finding(
            "discovery",
            mode.hit,
            f"{what} was first sampled at iteration {times[0]:,}{among}. "
            f"It has {percent(float(final))} of the final samples.",
            times[0],
            last=times[:DISCOVERY_SAMPLES][-1],
            value=mode.height,
            states=states,
            parts=[] if states else [mode.name],
            exhibit=evidence.curve(
                "Share of samples", {states[0] if states else mode.name: shares}
            ),
        )


def collapses(evidence: Evidence, modes: list[Mode]) -> Iterator[Finding]:
    edges = evidence.edges
    if len(edges) < 5 or evidence.variation.hidden:
        return
    diversity, normal = _diversity(evidence)
    narrow = diversity < DIVERSITY_FALL * normal
    narrow &= np.append(narrow[1:], False) | np.append(False, narrow[:-1])  # one window is noise
    lost = [_lost(evidence, mode) for mode in modes]
    for start, end in _stretches(np.logical_or.reduce([narrow, *lost])):
        if not _is_confirmed(evidence, start, end):
            continue
        gone = [mode for mode, when in zip(modes, lost, strict=True) if when[start:end].any()]
        before, after = (
            slice(edges[max(0, start - 4)], edges[max(1, start - 1)]),
            slice(edges[start], edges[end]),
        )
        first = _start(evidence, gone, bool(narrow[start:end].any()), before, after)
        rows = np.arange(np.searchsorted(evidence.iteration, first), after.stop)
        left, counts = np.unique(evidence.objects[rows], return_counts=True)
        facts = [
            f"{'' if not mode.states else 'the mode around '}{quoted(mode.name)} fell from "
            f"{percent(_share(mode, before))} to {percent(_share(mode, rows))} of samples"
            for mode in gone[:3]
        ]
        picture = evidence.curve(
            "Share of samples", {m.name: _shares(evidence, m) for m in gone[:5]}
        )
        states = [mode.name for mode in gone if mode.states]
        if narrow[start:end].any():
            worst = start + int(np.where(narrow, diversity, np.inf)[start:end].argmin())
            states = evidence.texts(left[np.argsort(-counts, kind="stable")])
            facts = [
                f"the effective number of objects fell from {normal[worst]:.0f} or more to "
                f"{diversity[worst]:.1f}, and {quoted(states[0])} has {percent(counts.max() / len(rows))} of samples",
                *facts[: 2 if not gone or not gone[0].states else 0],
            ]
            picture = evidence.curve("Effective number of objects", {"objects": diversity})
        is_over = end < len(edges) - 1 and edges[end] <= evidence.final.start
        advice = "A low loss does not rule this out. Try a lower learning rate, more exploration or a replay buffer."
        if is_over:
            advice = f"It had recovered by iteration {evidence.iteration[edges[end]]:,}."
        yield evidence.finding(
            "collapse",
            rows,
            f"From iteration {first:,}, {'; '.join(facts)}. {advice}",
            first,
            last=evidence.iteration[rows[-1]],
            states=states,
            parts=[mode.name for mode in gone if not mode.states],
            exhibit=picture,
            over=is_over,
        )


def _is_confirmed(evidence: Evidence, start: int, end: int) -> bool:
    """Counts also fall when better objects are found, or when the way of sampling changes."""
    if evidence.undecidable:
        return evidence.sampling.on_policy is not False
    before = slice(max(0, start - 4), max(1, start - 1))
    level, spread = (
        np.median(values[start:end]) - np.median(values[before])
        for values in (evidence.levels, evidence.spreads)
    )
    is_uneven = spread > 3 * WORSE_NATS and (
        evidence.columns.conditions or evidence.sampling.on_policy is False
    )
    return bool(level > WORSE_NATS or is_uneven)


def _start(
    evidence: Evidence, gone: list[Mode], is_narrow: bool, before: slice, after: slice
) -> int:
    """The iteration from which samples fit what came after better than what came before."""
    kind = np.zeros(len(evidence.objects), np.int64)
    for mode in gone:
        kind[mode.hit] = 1
    if is_narrow:
        common = np.bincount(evidence.objects[after], minlength=len(evidence.columns.objects))
        kind += 2 * (common[evidence.objects] >= 0.05 * common.sum())
    rates = [
        (np.bincount(kind[rows], minlength=4) + 0.5) / (len(kind[rows]) + 2)
        for rows in (before, after)
    ]
    near = slice(before.start, after.stop)
    return onset(evidence.iteration[near], np.log(rates[1] / rates[0])[kind[near]])


def _share(mode: Mode, rows: slice | Ints) -> float:
    return float(mode.hit[rows].sum() / max(1, mode.examined[rows].sum()))


def _shares(evidence: Evidence, mode: Mode) -> Floats:
    return np.array([_share(mode, slice(a, b)) for a, b in pairwise(evidence.edges)])


def _diversity(evidence: Evidence) -> tuple[Floats, Floats]:
    """Per window, the effective number of objects, and what would be normal.

    Normal is the earlier level, or if lower what a perfect sampler of the objects found so far
    would show: a sampler that narrows onto a narrow target has not collapsed.
    """
    random = np.random.default_rng(0)
    firsts = np.sort(np.unique(evidence.objects, return_index=True)[1])
    logs = evidence.variation.log_reward[firsts]
    total = np.logaddexp.accumulate(np.where(np.isfinite(logs), logs, -np.inf))
    ideal = np.empty(len(evidence.objects), np.int64)
    for start, end in pairwise(evidence.edges):
        found = total[: np.searchsorted(firsts, end)]
        ideal[start:end] = np.searchsorted(found, found[-1] + np.log(random.random(end - start)))
    seen, perfect = (_variety(evidence.window, draws) for draws in (evidence.objects, ideal))
    steady = np.minimum(seen[:-1], seen[1:])
    earlier = np.concatenate([[0, 0], np.maximum.accumulate(steady)[:-1]])
    # Where objects do not recur, those found so far say little of the target's breadth.
    is_fresh = np.maximum.accumulate(seen / np.diff(evidence.edges)) > 0.9
    return seen, np.where(
        is_fresh & (not evidence.undecidable), earlier, np.minimum(earlier, perfect)
    )


def _variety(window: Ints, draws: Ints) -> Floats:
    pairs, counts = np.unique(window * 2**32 + draws, return_counts=True)
    return statistics.effective_number(pairs // 2**32, counts, window[-1] + 1)


def _lost(evidence: Evidence, mode: Mode) -> Mask:
    """The windows in which the mode stays far below the rate that it had reached."""
    counts, sizes = (
        np.add.reduceat(x.astype(np.int64), evidence.edges[:-1]) for x in (mode.hit, mode.examined)
    )
    recent, among = (np.convolve(values, np.ones(3))[: len(counts)] for values in (counts, sizes))
    reached = np.where(recent >= ESTABLISHED_SAMPLES, recent / np.maximum(1, among), 0)
    rate = np.minimum(np.maximum.accumulate(reached), mode.target)
    lost = np.zeros(len(counts), bool)
    # A single window may stray above the bar, so the stretch is found with a looser one.
    for start, end in _stretches(counts < 2 * FALL * rate * sizes):
        due, seen = rate[start] * sizes[start:end].sum(), counts[start:end].sum()
        lost[start:end] = seen < FALL * due and due - seen >= MISSED_SAMPLES
    return lost


def _stretches(flags: Mask) -> list[list[int]]:
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(changes.reshape(-1, 2).tolist())
