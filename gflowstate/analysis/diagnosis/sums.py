"""Probabilities out of a state, or back into it, that do not sum to 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, sampling, statistics
from gflowstate.analysis.actions import SampleSteps
from gflowstate.analysis.columns import NONE
from gflowstate.analysis.diagnosis.evidence import Evidence
from gflowstate.analysis.diagnosis.finding import Finding, exhibit, percent, quoted

TOLERANCE = 0.05
"""Beyond rounding, even in half precision."""
PROOFS = 3
PROVEN_SHARE = 0.05
"""A state's sum is too high if it is so this often, and in this share of the times that it shows."""
MISSING = 0.1
BUSY_VISITS = 30
SURPRISE = 15.0
"""In nats: how unlikely it must be that the missing choices were just never made."""
AFFECTED_SHARE = 0.02
"""Of the samples, which must take a step into or out of such a state."""
WIDESPREAD_SHARE = 0.3
"""Where this share of the states that can be checked are wrong, the run's other faults follow."""
EXTREMES: list[Any] = ["min", "max", "mean", "count"]
ADVICE = {
    "forward": "a mask applied after the softmax, a clamp, or logits logged in their place",
    "backward": "a backward policy that counts parents which do not exist, or leaves some out",
}


@dataclass(frozen=True)
class Sums:
    finding: Finding
    is_widespread: bool


def check(evidence: Evidence) -> Iterator[Sums]:
    if evidence.variation.hidden:  # each hidden condition has probabilities of its own
        return
    steps = evidence.late_steps
    for direction in ADVICE:
        table = _shared_states(evidence, steps, direction)
        if table.empty:
            continue
        sums = _below(evidence, table, direction)
        sums = _above(table).combine_first(sums)
        affected = table[table["state"].isin(sums.index)]
        rows = len(evidence.samples) - len(steps.samples) + np.unique(affected["owner"])
        if len(rows) <= AFFECTED_SHARE * len(steps.samples):
            continue
        weight = affected["state"].value_counts()[sums.index] * (sums - 1).abs()
        sums = sums[weight.sort_values(ascending=False, kind="stable").index]
        states = evidence.columns.texts_of(sums.index[:50])
        others = f", and {len(sums) - 1:,} more states are wrong too" if len(sums) > 1 else ""
        message = (
            f"The {direction} probabilities {'out of' if direction == 'forward' else 'into'} "
            f"{quoted(states[0])} sum to {sums.iloc[0]:.3g}{others}; "
            f"{percent(len(rows) / len(steps.samples))} of the samples pass there. A low loss does "
            f"not rule this out. Either the probabilities are wrong, as with {ADVICE[direction]}; "
            "or different states have one text, which to_text must then tell apart."
        )
        bars = {"State": states[:8], "sum": sums.iloc[:8]}
        found = evidence.finding(
            f"{direction}_sum",
            rows,
            message,
            _since(evidence, direction, sums.index),
            value=sums.iloc[0],
            states=states,
            exhibit=exhibit("bars", f"Sum of {direction} probabilities", bars, 1),
        )
        choices = table.groupby("state")["transition"].transform("nunique") > 1
        checked = table[choices | table["state"].isin(sums.index)]
        yield Sums(found, len(affected) >= WIDESPREAD_SHARE * len(checked))


def _shared_states(evidence: Evidence, steps: SampleSteps, direction: str) -> pd.DataFrame:
    """The discrete steps out of, or into, the states that have several. `policy` tells apart the
    steps whose probabilities need not agree."""
    columns, samples = evidence.columns, steps.samples
    state, logs = steps.source, steps.log_pf
    if direction == "backward":
        state, logs = columns.transitions.target[steps.transition], columns.steps.log_pb[steps.rows]
    rows = np.flatnonzero((state >= 0) & (np.bincount(state + 1)[state + 1] > 1))
    group, transitions = pd.factorize(steps.transition[rows])
    rows = rows[sampling.is_discrete(columns, transitions, evidence.continuous)[group]]
    condition = balance.condition_codes(samples[columns.conditions])
    policy = balance.condition_codes(samples[["iteration", "writer_number"]].assign(c=condition))
    table = {
        "state": state[rows],
        "transition": steps.transition[rows],
        "owner": steps.owner[rows],
        "iteration": samples["iteration"].to_numpy()[steps.owner[rows]],
        "policy": policy[steps.owner[rows]],
        "condition": condition[steps.owner[rows]],
        "p": np.exp(np.minimum(logs[rows], 1)),
    }
    return pd.DataFrame(table)


def _at_once(table: pd.DataFrame) -> tuple["pd.Series[float]", float]:
    """By state and policy, the sums that could exceed 1; and the most that one may be."""
    seen = table.groupby(["state", "policy", "transition"], sort=False)["p"].agg(EXTREMES)
    gaps = (1 - seen["min"] / seen["max"])[seen["count"] > 1]
    # With dropout, one step has ever different probabilities. States that share a text have few.
    is_noisy = len(gaps) > 0 and (gaps < 1e-3).mean() < 0.2
    limit = 1 + TOLERANCE + (3 * gaps.median() if is_noisy else 0)
    sums = seen["mean" if is_noisy else "max"].groupby(["state", "policy"]).agg(["sum", "size"])
    return sums["sum"][(sums["size"] > 1) | (sums["sum"] > limit)], limit


def _above(table: pd.DataFrame) -> "pd.Series[float]":
    """The states whose seen probabilities alone exceed 1, under one policy or one that stays put."""
    sums, limit = _at_once(table)
    proofs = (sums > limit).groupby("state").agg(["sum", "mean"])
    proven = (proofs["mean"] >= PROVEN_SHARE) & (proofs["sum"] >= PROOFS)
    found = sums[sums > limit].groupby("state").quantile(0.9).reindex(proofs.index[proven])

    by_transition = table.groupby(["state", "condition", "transition"], sort=False)
    seen = by_transition["p"].agg(EXTREMES).join(by_transition["iteration"].agg(["first", "last"]))
    lasting = seen[seen["last"] > seen["first"]]
    is_fixed = len(lasting) >= PROOFS and (lasting["max"] - lasting["min"]).max() < 0.01
    seen = seen if is_fixed else seen[seen["count"] >= BUSY_VISITS // 3]
    rules = {"min": "sum", "max": "sum", "first": "max", "last": "min"}
    pooled = seen.groupby(["state", "condition"]).agg(rules)
    steady = pooled["min"] - limit > (pooled["max"] - pooled["min"]) / 2
    steady &= is_fixed | (pooled["first"] < pooled["last"])
    return found.combine_first(pooled["min"][steady].groupby("state").max())


def _since(evidence: Evidence, direction: str, states: "pd.Index[int]") -> int:
    """The first iteration in which one of these sums is seen to exceed 1, or that of the check."""
    table = _shared_states(evidence, evidence.steps_of(slice(None)), direction)
    table = table[table["state"].isin(states)]
    sums, limit = _at_once(table)
    proofs = table["iteration"][
        table["policy"].isin(sums[sums > limit].index.get_level_values("policy"))
    ]
    return int(min([evidence.late_steps.samples["iteration"].iloc[0], *proofs[:1]]))


def _below(evidence: Evidence, table: pd.DataFrame, direction: str) -> "pd.Series[float]":
    """The busy states whose seen probabilities fall short of 1, though the rest is never seen."""
    table = table[table.groupby("state")["p"].transform("size") >= BUSY_VISITS]
    seen = table.groupby(["state", "transition"])["p"].agg(["mean", "size"]).fillna(1)
    states = seen.assign(once=seen["size"] == 1).groupby("state").sum()
    short = states[1 - states["mean"] > MISSING + 3 * states["once"] / states["size"]]
    if short.empty:
        return short["mean"]
    steps = evidence.late_steps
    moves = sampling.at_busy_states(steps, evidence.continuous)
    totals = moves.groupby("source")[["logged", "seen"]].transform("sum")
    scaled = moves.assign(logged=moves["logged"] * totals["seen"] / totals["logged"])
    draws = short["size"]
    if sampling.is_excessive(scaled) or evidence.sampling.flagged:
        # A replayed trajectory is no new draw, and a greedy sampler misses choices too.
        path = steps.per_sample(np.sin(steps.transition))[table["owner"]]
        draws = pd.Series(path, table.index).groupby(table["state"]).nunique()[short.index]
        if sampling.is_excessive(
            scaled.sort_values("logged").drop_duplicates("source", keep="last")
        ):
            draws *= 0
    is_sure = -draws * np.log(short["mean"].clip(1e-9)) > SURPRISE
    sums: pd.Series[float] = short["mean"][is_sure & moves["source"].duplicated().any()]
    if direction == "backward":
        return _without_parents(evidence, table, moves, sums)
    unlogged_stops = steps.samples["key"][steps.per_sample(~steps.is_move) == 0]
    return sums.drop([*unlogged_stops, *moves["source"][moves["doubled"]]], errors="ignore")


def _without_parents(
    evidence: Evidence, table: pd.DataFrame, moves: pd.DataFrame, sums: "pd.Series[float]"
) -> "pd.Series[float]":
    """Flow comes in as P_B says only if d is even. A missing way in may be one seen earlier in the
    run, or a second, unlabelled action from a parent, whose own choices then fall short too."""
    if evidence.undecidable or evidence.is_far:
        return sums[:0]
    columns = evidence.columns
    target = columns.transitions.target
    ways_in = np.flatnonzero(np.isin(target, sums.index))
    earlier = statistics.marked(np.setdiff1d(ways_in, table["transition"]), len(target))
    rows = np.flatnonzero(earlier[columns.steps.transition])
    known = (
        pd.Series(np.exp(columns.steps.log_pb[rows])).groupby(columns.steps.transition[rows]).last()
    )
    sums = sums.add(known.fillna(1).groupby(target[known.index]).sum(), fill_value=0)
    transitions = moves["transition"].to_numpy()
    lacking = 1 - moves.groupby("source")["logged"].transform("sum")
    is_unlabelled = columns.transitions.action[transitions] == NONE
    twins = is_unlabelled & (moves["doubled"] | (lacking > moves["logged"] / 2))
    sure = np.setdiff1d(target[transitions], [*target[transitions[twins]], *columns.roots])
    return pd.Series(sums[(sums < 1 - MISSING) & sums.index.isin(sure)])
