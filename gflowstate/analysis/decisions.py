"""What the rewards ask of the policy at each state, beside what the policy does."""

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, sampling, statistics
from gflowstate.analysis.actions import SampleSteps
from gflowstate.analysis.columns import NONE, Columns, Span
from gflowstate.analysis.statistics import Floats, Ints

STEADY_VARIANCE = 1e-4
"""A policy barely moves if its probabilities vary by less than this."""
MOST_STEPS = 1_100_000


def steady_steps(columns: Columns, span: Span) -> SampleSteps:
    """The last ones of the range, or if the policy moves in it, of its final window."""
    samples = columns.within(span)
    probe = statistics.spaced(len(samples), _affordable(samples))
    if not _is_steady(SampleSteps(columns, samples.iloc[probe])):
        samples = columns.within(balance.final_span(columns, span))
    latest = np.argsort(samples["iteration"].to_numpy(), kind="stable")[-_affordable(samples) :]
    return SampleSteps(columns, samples.iloc[np.sort(latest)])


def _affordable(samples: pd.DataFrame) -> int:
    return max(1, MOST_STEPS * len(samples) // max(1, int(samples["step_count"].sum())))


def _is_steady(steps: SampleSteps) -> bool:
    group, transitions = pd.factorize(steps.transition)
    with np.errstate(over="ignore"):
        variance = statistics.variance(group, np.exp(steps.log_pf), len(transitions))
    counts = np.bincount(group)
    repeated = (counts > 1) & np.isfinite(variance)
    return bool(variance[repeated] @ counts[repeated] < STEADY_VARIANCE * counts[repeated].sum())


def decision_table(steps: SampleSteps, continuous: bool) -> pd.DataFrame:
    """A row per transition out of each state at which the samples made different choices.

    The columns are key, transition, visits, count, probability, wanted and blame, the worst first.
    Each condition has flows of its own, so the most common one is taken.
    """
    columns, samples = steps.columns, steps.samples
    if columns.conditions and len(samples):
        codes = balance.condition_codes(samples[columns.conditions])
        steps = SampleSteps(columns, samples[codes == np.bincount(codes).argmax()])
    table = _choices(steps, continuous)
    state, weight = pd.factorize(table["key"])[0], table.pop("weight")
    p, q = (statistics.floats(table[name] * weight) for name in ("probability", "wanted"))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        p, q = (values / np.bincount(state, values)[state] for values in (p, q))
        divergence = np.bincount(state, np.where(p > 0, p * np.log(p / q), 0))[state]
    table["blame"] = table["visits"] / max(1, len(steps.samples)) * np.maximum(divergence, 0)
    table["gap"] = (table["probability"] - table["wanted"]).abs()
    table = table.sort_values(["blame", "key", "gap"], ascending=[False, True, False])
    return table.drop(columns="gap").reset_index(drop=True)


def _choices(steps: SampleSteps, continuous: bool) -> pd.DataFrame:
    """The rows of `decision_table`, with the `weight` of each in place of its blame."""
    columns, samples = steps.columns, steps.samples
    transitions, count, log_pf, log_pb = _pooled(steps)
    ends = columns.ends(transitions)
    keys = np.concatenate([*ends, samples["key"], [NONE]], dtype=np.int32)
    codes = pd.factorize(keys)[0].astype(np.int32)
    source, target, objects, _ = np.split(codes, np.cumsum([len(transitions)] * 2 + [len(samples)]))
    size, is_move = codes.max() + 1, ends[1] != NONE
    log_reward = statistics.mean(objects, samples["log_reward"], size)
    log_reward[np.isnan(log_reward)] = -np.inf
    visits = np.bincount(source, count, size)[source]
    # A step with a density stands for its share of its state's visits, and weighs in accordingly.
    is_drawn = is_move & (count == 1) & np.isfinite(log_pf) & ((visits > 1) | (log_pf > 0))
    is_drawn[is_drawn] = ~sampling.is_discrete(columns, transitions[is_drawn], continuous)
    log_weight = np.where(is_drawn, -np.log(visits) - log_pf, 0)
    # The flow through unseen choices is estimated from the seen ones. Unknown ones leave it be.
    seen = np.bincount(source, np.exp(np.minimum(log_pf + log_weight, 0)), size)
    unlogged = statistics.marked(objects, size) & ~statistics.marked(source[~is_move], size)
    seen = np.where(unlogged | ~(seen > 0), 1, seen)
    seen = np.log(np.where(statistics.marked(source[is_drawn], size), seen, np.minimum(seen, 1)))
    moves = (source[is_move], target[is_move], (log_pb + log_weight)[is_move])
    flow = _log_flows(*moves, log_reward, statistics.floats(seen))
    with np.errstate(invalid="ignore", over="ignore"):
        wanted = np.exp(np.where(is_move, log_pb + flow[target], log_reward[source]) - flow[source])
        usable = np.isfinite(np.exp(log_pf) + wanted)
        rows = np.flatnonzero(usable & (np.bincount(source, usable, size) > 1)[source])
        table = {
            "key": ends[0][rows],
            "transition": transitions[rows],
            "visits": visits[rows].astype(np.int64),
            "count": count[rows],
            "probability": np.exp(log_pf[rows]),
            "wanted": wanted[rows],
            "weight": np.exp(log_weight[rows]),
        }
    return pd.DataFrame(table)


def _pooled(steps: SampleSteps) -> tuple[Ints, Ints, Floats, Floats]:
    """The distinct transitions, with the count, log_pf and log_pb of each."""
    group, transitions = pd.factorize(steps.transition)
    log_pf, log_pb = (
        statistics.log_mean_exp(group, logs, len(transitions))
        for logs in (steps.log_pf, steps.columns.steps.log_pb[steps.rows])
    )
    return transitions, np.bincount(group), log_pf, log_pb


def _log_flows(
    source: Ints, target: Ints, log_pb: Floats, log_reward: Floats, log_seen: Floats
) -> Floats:
    """From the objects back, a layer at a time. A state before a cycle has no flow."""
    size = len(log_reward)
    order, ways_in = np.argsort(target, kind="stable"), np.bincount(target, minlength=size)
    firsts, waiting = ways_in.cumsum() - ways_in, np.bincount(source, minlength=size)
    total, flow = log_reward.copy(), np.full(size, np.nan)
    ready = np.flatnonzero(waiting == 0)
    while len(ready):
        flow[ready] = total[ready] - log_seen[ready]
        moves = order[statistics.ranges(firsts[ready], ways_in[ready])]
        with np.errstate(invalid="ignore"):
            np.logaddexp.at(total, source[moves], log_pb[moves] + flow[target[moves]])
        np.subtract.at(waiting, source[moves], 1)
        ready = np.unique(source[moves][waiting[source[moves]] == 0])
    return flow
