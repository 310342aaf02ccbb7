"""Whether samples follow their logged probabilities, which every figure that counts them needs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gflowstate.analysis import statistics
from gflowstate.analysis.actions import SampleSteps
from gflowstate.analysis.columns import NONE, Columns
from gflowstate.analysis.statistics import Floats, Ints, Mask

BUSY_VISITS = 20
TAKEN_STEPS = 5
SIGMAS = 5.0
ROUNDING = 0.02
"""A frequency may exceed its probability by this share, however many samples there are."""


@dataclass(frozen=True)
class Sampling:
    on_policy: bool | None
    """None if the log cannot show it."""
    flagged: float = 0.0
    """The share of samples that are logged with on_policy false."""
    table: pd.DataFrame | None = None
    """The `logged` probability and `seen` frequency of what was tested, and by how many `sigmas`
    the one exceeds the other. Each row has a `transition`, or else an `action`."""


def is_discrete(columns: Columns, transitions: Ints, continuous: bool) -> Mask:
    return are_discrete(columns, columns.ends(transitions), continuous)


def are_discrete(columns: Columns, ends: Iterable[Ints], continuous: bool) -> Mask:
    """Steps between states that hold long decimals have densities, not probabilities."""
    pattern = r"\d\.\d" if continuous else r"\d\.\d{3}"
    texts = map(columns.text_column, ends)
    found = (pc.match_substring_regex(text, pattern) for text in texts)
    return ~np.asarray(pc.or_(*(matches.fill_null(False) for matches in found)), bool)


def judge(steps: SampleSteps, continuous: bool) -> Sampling:
    """On-policy, the mean of [it was taken] / P_F over a state's visits is 1, and over all steps
    it is at most 1 for an action."""
    samples = steps.samples
    flags = (
        samples["on_policy"]
        if "on_policy" in steps.columns.tables["samples"].schema.names
        else None
    )
    if flags is not None and (flagged := flags.eq(False).mean()):
        return Sampling(False, flagged)
    moves = at_busy_states(steps, continuous)
    table = pd.concat([moves, _by_action(steps, continuous)], ignore_index=True)
    table["sigmas"] = excess(table)
    if is_excessive(table):
        return Sampling(False, table=table.sort_values("sigmas", ascending=False))
    return Sampling(
        True if len(moves) or (flags is not None and flags.all()) else None, table=table
    )


def at_busy_states(steps: SampleSteps, continuous: bool) -> pd.DataFrame:
    # Where no stop is logged, the samples that end at a state have still visited it.
    silent = steps.samples["key"].to_numpy()[steps.per_sample(~steps.is_move) == 0]
    state, seen = pd.factorize(np.append(steps.source, silent))
    left = state[: len(steps.source)]
    busy = np.bincount(left, minlength=len(seen))[left] >= BUSY_VISITS
    group, transitions = pd.factorize(steps.transition[busy])
    sources, visits = steps.columns.transitions.source[transitions], np.zeros(len(transitions), int)
    visits[group] = np.bincount(state)[left[busy]]
    table = _frequencies(group, steps.log_pf[busy], visits)
    table = table.assign(transition=transitions, source=sources, action=NONE).dropna()
    table = table[is_discrete(steps.columns, table["transition"].to_numpy(), continuous)]
    # Without labels, two actions with one result look like one that is taken twice as often.
    lacking = (1 - table.groupby("source")["logged"].transform("sum")) / table["logged"]
    is_unlabelled = steps.columns.transitions.action[table["transition"].to_numpy()] == NONE
    times = table["seen"] / table["logged"]
    usual = times.groupby(table["source"]).transform("median")
    doubled = is_unlabelled & (lacking > 0.7) & (times > 1.4 * usual)
    return table.assign(doubled=doubled, logged=table["logged"] * (1 + doubled))


def _by_action(steps: SampleSteps, continuous: bool) -> pd.DataFrame:
    """Only for labels that name one choice: no state may have two transitions with the label."""
    columns, named = steps.columns, steps.action != NONE
    group, actions = pd.factorize(steps.action[named])
    distinct = pd.DataFrame({"group": group, "source": steps.source[named]})
    distinct = distinct[~pd.Index(steps.transition[named]).duplicated()]
    shared = statistics.marked(distinct["group"][distinct.duplicated()], len(actions))
    last = np.zeros(len(actions), np.int64)
    last[group] = steps.transition[named]
    table = _frequencies(group, steps.log_pf[named], np.full(len(actions), len(steps.rows)))
    table = table.assign(transition=NONE, action=actions)
    return table[~shared & is_discrete(columns, last, continuous)].dropna()


def _frequencies(group: Ints, log_pf: Floats, chances: Ints) -> pd.DataFrame:
    """`logged` is the harmonic mean, which on-policy equals the frequency even as the policy moves."""
    size, logs = len(chances), np.where(np.isfinite(log_pf), -log_pf, np.nan)
    first, second = (statistics.log_mean_exp(group, power * logs, size) for power in (1, 2))
    taken = np.bincount(group, minlength=size)
    known = np.bincount(group, np.isfinite(logs), size)
    table = {
        "logged": np.exp(-np.maximum(first, 0)),
        "seen": taken / chances,
        "chances": chances,
        "effective": known * np.exp(2 * first - second),
    }
    return pd.DataFrame(table).where(pd.Series(taken >= TAKEN_STEPS), axis=0)


def excess(table: pd.DataFrame) -> Floats:
    """In standard deviations, by the deviance of a count, which holds for small counts too."""
    logged = table["logged"].to_numpy()
    times = np.maximum(1, table["seen"].to_numpy() / np.maximum(logged, 1e-300) / (1 + ROUNDING))
    deviance = 2 * table["effective"].to_numpy() * (np.log(times) - 1 + 1 / times)
    return statistics.floats(np.sqrt(np.maximum(0, deviance) / np.maximum(1 - logged, ROUNDING)))


def is_excessive(table: pd.DataFrame) -> bool:
    """One count alone, or the well-founded ones together."""
    sigmas = excess(table)
    common = sigmas[table["logged"] * table["chances"] >= TAKEN_STEPS]
    allowed = len(common) / 2 + (SIGMAS - 1) * (np.sqrt(1.25 * len(common)) + 2)
    return bool(
        sigmas.max(initial=0) > SIGMAS + np.log10(1 + len(sigmas)) / 4 or common @ common > allowed
    )
