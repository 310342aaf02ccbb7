"""What each action is worth: to the policy, and to the reward."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.columns import NONE, Columns
from gflowstate.analysis.histories import BLOCK_STEPS
from gflowstate.analysis.statistics import Floats, Ints, Mask

RIDGE = 1.0
REGRESSED_ACTIONS = 1_000
"""Of more actions, the rarer ones get no bias."""
TYPICAL_SAMPLES = 10
"""The typical action's coefficient is the median among those that this many samples took."""


@dataclass(frozen=True)
class Labels:
    """Names for steps: `code` has an entry per action of the run, and a last one for none."""

    names: list[str]
    code: Ints

    @classmethod
    def of(cls, columns: Columns, kind: Callable[[str], str] | None = None) -> "Labels":
        labels = columns.tables["actions"]["text"].to_pylist()
        code, names = pd.factorize(pd.Series(list(map(kind or str, labels)), dtype=object))
        return cls(list(names), np.append(code, NONE))


class SampleSteps:
    """The steps of some samples. `owner` is a place among those samples."""

    def __init__(self, columns: Columns, samples: pd.DataFrame) -> None:
        self.columns, self.samples = columns, samples
        numbers = samples["sample"].to_numpy()
        self.rows = columns.step_rows(numbers)
        self.owner = np.repeat(np.arange(len(numbers)), columns.step_counts[numbers])
        self.transition = columns.steps.transition[self.rows]
        self.action = columns.steps.action[self.rows]
        self.log_pf = columns.steps.log_pf[self.rows]

    @cached_property
    def source(self) -> Ints:
        return self.columns.transitions.source[self.transition]

    @cached_property
    def is_move(self) -> Mask:
        return np.asarray(self.columns.transitions.target[self.transition] != NONE)

    @cached_property
    def depth(self) -> Ints:
        firsts = self.columns.first_steps[self.samples["sample"].to_numpy()]
        return np.asarray(self.rows - firsts[self.owner])

    def per_sample(self, values: Floats | Mask) -> Floats:
        return statistics.floats(np.bincount(self.owner, values, len(self.samples)))


def action_table(columns: Columns, samples: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """A row per action that these samples took, most taken first."""
    from scipy import sparse

    size = len(labels.names)
    count, deepest, known = np.zeros((3, size), np.int64)
    total, uses = np.zeros(size), [sparse.csr_array((0, size))]
    lengths = columns.step_counts[samples["sample"].to_numpy()]
    # In blocks, since all at once takes several times the memory of the run.
    for block in statistics.batches(np.arange(len(samples)), lengths, max(BLOCK_STEPS, size)):
        steps = SampleSteps(columns, samples.iloc[block[0] : block[-1] + 1])
        named = (code := labels.code[steps.action]) != NONE
        code = code[named]
        count += np.bincount(code, minlength=size)
        np.maximum.at(deepest, code, steps.depth[named])
        with np.errstate(over="ignore"):
            is_known = np.isfinite(p := np.exp(steps.log_pf[named]))
        known += np.bincount(code[is_known], minlength=size)
        total += np.bincount(code[is_known], p[is_known], size)
        starts = np.searchsorted(steps.owner[named], np.arange(len(block) + 1)).astype(np.int32)
        used = sparse.csr_array(
            (np.ones(len(code)), code.astype(np.int32), starts), (len(block), size)
        )
        used.sum_duplicates()
        uses.append(used)
    probability = statistics.ratio(total, known)
    table = pd.DataFrame(
        {"action": labels.names, "count": count, "probability": probability, "deepest": deepest}
    )
    table = table[count > 0].sort_values("count", ascending=False, kind="stable")
    regressed = table.index.to_numpy()[:REGRESSED_ACTIONS]
    counts = sparse.vstack([used[:, regressed] for used in uses], format="csr")
    log_reward = statistics.floats(samples["log_reward"])
    if conditions := columns.conditions:
        log_reward = balance.relative(log_reward, samples[conditions])
    bias, error = _ridge(counts, statistics.discrepancy(samples))
    figures = {"bias": bias, "bias_error": error, "reward_effect": _ridge(counts, log_reward)[0]}
    return table.join(pd.DataFrame(figures, regressed)).reset_index(drop=True)


def _ridge(counts: Any, values: Floats) -> tuple[Floats, Floats]:
    """Each column's coefficient less the typical one's, and its standard error."""
    known = np.isfinite(values)
    x, y = counts if known.all() else counts[known], values[known]
    size, width = x.shape
    if size < 2 or not width:
        return np.full(width, np.nan), np.full(width, np.nan)
    y, sums = y - y.mean(), x.sum(axis=0)
    gram = (x.T @ x).toarray() - np.outer(sums, sums) / size
    inverse = np.linalg.inv(gram + RIDGE * np.eye(width))
    fit = inverse @ (x.T @ y)
    noise = np.var(y - x @ fit) * size / max(1, size - 1 - np.sum(inverse * gram))
    common = fit[sums >= min(TYPICAL_SAMPLES, sums.max())]
    bias, error = fit - np.median(common), np.sqrt(noise * inverse.diagonal())
    return np.where(sums > 0, bias, np.nan), np.where(sums > 0, error, np.nan)
