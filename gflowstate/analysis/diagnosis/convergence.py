"""Whether d is even at the end; and if not, why, and whether it once was."""

from dataclasses import replace

import numpy as np

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.diagnosis import causes, explanations, variation
from gflowstate.analysis.diagnosis.evidence import CONVERGED_SPREAD, Evidence, onset
from gflowstate.analysis.diagnosis.explanations import Explanation, Window
from gflowstate.analysis.diagnosis.finding import Finding, percent, quoted, times

EVEN_SPREAD = 0.05
MENTIONED_SHARE = 0.15
"""What explains less of d is not worth a sentence."""
TREND = 0.1
"""The spread has changed if it differs by this share from that in the stretch before."""
WORSE_FACTOR = 1.6
"""After a regression the spread is this many times what it was."""
LOST_NATS = 0.4
"""Or the mean of d rises by this much: the policy covers a third less of the target."""
STRETCH = 3
"""Windows that give the level before a change."""
SPREAD_TITLE = "Spread of d in nats"


def findings(evidence: Evidence) -> list[Finding]:
    if evidence.undecidable:
        return []
    named, found = _explain(evidence)
    if named:
        return named
    if not (regression := _regression(evidence, found)):
        is_learning = any(
            one.kind == "reward" and causes.is_out_of_scale(one, evidence) for one in found
        )
        return [_unconverged(evidence, found)] if evidence.is_far or is_learning else []
    # A short run's final window may begin before the change, which blurs its cause.
    since = replace(evidence, span=(regression.first, evidence.span[1]))
    if since.final != evidence.final and not since.undecidable:
        named = _explain(since)[0]
    return named or [regression]


def _explain(evidence: Evidence) -> tuple[list[Finding], list[Explanation]]:
    """The cause if one can be named, and all that was tried."""
    if not evidence.spread > EVEN_SPREAD:
        return [], []
    window = Window(evidence)
    found = [
        explanations.by_reward(window),
        explanations.by_length(window),
        explanations.by_objects(window),
        *explanations.by_actions(window),
        *explanations.by_decisions(window),
    ]
    # With a metric that may be a condition, the rest would only seem to explain d.
    metric, share = variation.explaining_metric(evidence.columns, window.steps.samples, window.d)
    if metric and share > max(one.share for one in found) + 0.05:
        return [], [Explanation("metric", share, 0.0, metric)]
    if evidence.is_far or found[0].share >= causes.EXPLAINED:
        found += explanations.by_parts(window)
    return list(causes.name_cause(window, found)), found


def _unconverged(evidence: Evidence, found: list[Explanation]) -> Finding:
    rows, d = evidence.judged, evidence.d[evidence.judged]
    spread, start = evidence.spread, evidence.final.start
    before = (
        evidence.spread_in(slice(max(0, 2 * start - len(evidence.d)), start)) if start else np.nan
    )
    late = evidence.levels[evidence.window[start] :]
    gained = np.median(evidence.levels[-2 * len(late) :][: len(late)]) - np.median(late)
    trend, advice = "", "Train longer."
    if spread < (1 - TREND) * before:
        trend = f"It is still improving, from {before:.2g} nats."
    elif not evidence.columns.conditions and gained > LOST_NATS / 2:
        trend = f"It is still finding more of the reward: the mean of −d rose by {gained:.2g} nats."
    elif before >= 0:
        trend = f"It is not improving: the spread was {before:.2g} nats before."
        advice = "If more training does not help, try a larger network, another learning rate or more exploration."
    off, bar = np.abs(d - np.median(d)), CONVERGED_SPREAD if evidence.is_far else spread
    far = rows[off > bar][np.argsort(-off[off > bar], kind="stable")]
    fact = f"d spreads by {spread:.2g} nats, so a typical sample's probability is off by a factor of {times(spread)}"
    if spread <= CONVERGED_SPREAD and evidence.is_far:
        share = float(np.mean(d < np.median(d) - 1.5))
        fact = f"{percent(share)} of the samples are far less likely than their reward asks"
    ess = balance.effective_share(0 * rows, d, 1)[0]
    if evidence.sampling.on_policy is not False:
        fact += f" (ess {ess:.2g})"
    reason, more = _reason(evidence, found)
    return evidence.finding(
        "unconverged",
        np.sort(far),
        " ".join(filter(None, [f"{evidence.during}, {fact}.", trend, reason, advice])),
        value=spread,
        exhibit=evidence.curve(SPREAD_TITLE, {"spread": evidence.spreads}, CONVERGED_SPREAD),
        **{"states": evidence.texts(evidence.objects[far])} | more,
    )


def _reason(evidence: Evidence, found: list[Explanation]) -> tuple[str, dict[str, list[str]]]:
    """A sentence on what explains most of d, and what it names. The simpler of two is preferred."""
    length = next((one.share for one in found if one.kind == "length"), 0)
    handicap = {"reward": 0.0, "length": 0.0, "metric": 0.0, "part": 0.03, "action": 0.1}
    usable = [
        one
        for one in found
        if one.kind in handicap and (one.kind != "action" or one.share - length >= MENTIONED_SHARE)
    ]
    best = max(usable, key=lambda one: one.share - handicap[one.kind], default=None)
    if best is None or best.share < MENTIONED_SHARE:
        return "No one action, part, length or reward explains it.", {}
    verb, share = (
        "over" if best.value > 0 else "under",
        f"which explains {percent(best.share)} of it",
    )
    if best.kind == "reward":
        rows = evidence.judged
        slope = statistics.regression(
            0 * rows, explanations.log_rewards(evidence, rows), evidence.d[rows], 1
        )[1][0]
        sentence = (
            f"High rewards are {'over' if best.value > 1 else 'under'}-sampled (slope "
            f"{1 + slope:.2f}, where 1 is proportional), {share}."
        )
        if best.value < 1 and evidence.is_sparse:
            sentence += " Noise in the rewards would look the same."
        return sentence, {}
    if best.kind == "length":
        return (
            f"Long trajectories are {verb}-sampled by {abs(best.value):.2g} nats a step, {share}: "
            "check the stop action and log_pb."
        ), {}
    if best.kind == "metric":
        return (
            f"It follows the metric {quoted(best.name)}, {share}. If the sampler is conditioned on "
            "that, declare it with --condition."
        ), {}
    if best.kind == "part":
        names = best.details["parts"]
        having = quoted(*names, joint="or")
        sentence = (
            f"Objects with {having} are {verb}-sampled by {abs(best.value):.2g} nats, {share}."
        )
        return sentence, {"parts": names}
    sentence = (
        f"The action {quoted(best.name)} is {verb}-used by {abs(best.value):.2g} nats, {share}."
    )
    return sentence, {"actions": best.details["actions"]}


def _regression(evidence: Evidence, found: list[Explanation]) -> Finding | None:
    """The earliest sharp change after which the run never came back to what it had reached."""
    spreads, levels, edges = evidence.spreads, evidence.levels, evidence.edges
    level_counts = not evidence.columns.conditions and not evidence.variation.noise
    final_level = np.median(evidence.d[evidence.judged])
    changes = {}
    for at in range(min(STRETCH, max(1, len(spreads) // 4)), len(spreads)):
        before = slice(max(0, at - STRETCH), at)
        spread, level = np.median(spreads[before]), np.median(levels[before])
        worse = (
            np.median(spreads[at:]) > WORSE_FACTOR * spread < evidence.spread and evidence.is_far
        )
        # Finding a new mode makes d uneven too, but it lowers d, and is no step back.
        worse &= not (level_counts and min(final_level, np.median(levels[at:])) < level - 0.1)
        worse &= bool(np.all(spreads[at:] > 1.2 * spread))
        lost = bool(level_counts and spread < CONVERGED_SPREAD and final_level > level + LOST_NATS)
        lost &= bool(np.all(levels[at:] > level + LOST_NATS / 2))
        lost &= bool(
            np.max(levels[at : at + STRETCH]) - level > max(LOST_NATS, (final_level - level) / 2)
        )
        if worse or lost:
            changes[at] = (spread, level, worse)
    if not changes:
        return None
    at = min(changes)
    spread, level, worse = changes[at]
    near = slice(edges[max(0, at - 2)], edges[min(len(spreads), at + 3)])
    after = evidence.d[edges[min(len(spreads) - 1, at + 1)] : near.stop]
    # Each sample votes for the law of d that it fits better: that before, or that after.
    gain = _fit(evidence.d[near], np.nanmedian(after), balance.spread(after)) - _fit(
        evidence.d[near], level, spread
    )
    first = onset(evidence.iteration[near], np.clip(gain, -10, 10))
    fact = f"the spread of d rose from {spread:.2g} nats, and is {evidence.spread:.2g} at the end"
    reason, more = _reason(evidence, found) if worse else ("", {})
    picture = evidence.curve(SPREAD_TITLE, {"spread": spreads}, CONVERGED_SPREAD)
    if not worse:
        fact = f"the policy now covers only {percent(np.exp(level - final_level))} of the reward that it did"
        picture = evidence.curve("Mean of −d (elbo)", {"elbo": -levels})
    sentences = [
        f"The run got worse at iteration {first:,}, and has stayed worse: {fact}.",
        reason,
        "Go back to a checkpoint from before then, and look for what changed: the learning rate, a "
        "large gradient, the reward or the replay buffer.",
    ]
    message = " ".join(filter(None, sentences))
    value = evidence.spread if worse else final_level - level
    return evidence.finding(
        "regression",
        evidence.iteration >= first,
        message,
        first,
        value=value,
        exhibit=picture,
        **more,
    )


def _fit(d: np.ndarray, level: float, spread: float) -> np.ndarray:
    """The log density of a law with heavy tails."""
    spread = max(spread, EVEN_SPREAD)
    return np.asarray(-np.log(spread) - 2.5 * np.log1p(((d - level) / spread) ** 2 / 4))
