"""The figures that papers report. Samples are in order of iteration, and `ends` count them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gflowstate.analysis import objects, pareto, statistics
from gflowstate.analysis.columns import Columns
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.errors import InputError, checked_count

MOST_TOP = 1_000
WINDOWS, MOST_WINDOWS, FEWEST_WINDOWS = 50, 400, 4
FEWEST_SAMPLES = 16


class Figure(NamedTuple):
    label: str
    better: int
    """1 if more is better, -1 if less is, and 0 if neither."""
    so_far: bool = False
    """Whether it is of all samples so far, and not of a window."""


FIGURES = {
    "ess": Figure("ESS", 1),
    "elbo": Figure("ELBO", 1),
    "log_z": Figure("log Z", 0),
    "modes": Figure("Modes", 1, True),
    "top_reward": Figure("Top-k reward", 1, True),
    "top_diversity": Figure("Top-k diversity", 1, True),
    "novelty": Figure("Top-k novelty", 1, True),
    "scaffolds": Figure("Scaffolds", 1, True),
    "l1": Figure("L1 to target", -1),
    "jensen_shannon": Figure("JS to target", -1),
    "pearson": Figure("Pearson", 1),
    "spearman": Figure("Spearman", 1),
    "hypervolume": Figure("Hypervolume", 1, True),
}


ON_POLICY_FIGURES = ("ess", "elbo", "log_z")


@dataclass(frozen=True)
class Definitions:
    """The choices that papers make differently. `LoggedRun.summary` describes them."""

    k: int = 10
    threshold: float | None = None
    distance: float | None = None
    objectives: Sequence[str] = ()
    reference: Sequence[float] = ()

    def __post_init__(self) -> None:
        names = [self.objectives] if isinstance(self.objectives, str) else self.objectives
        object.__setattr__(self, "objectives", tuple(names))
        point = [self.reference] * len(names) if np.ndim(self.reference) == 0 else self.reference
        object.__setattr__(self, "reference", tuple(point))
        object.__setattr__(self, "k", checked_count("k", self.k))
        if self.k > MOST_TOP:
            raise InputError(f"k must be 1 to {MOST_TOP:,}.")
        if self.distance is not None and self.threshold is None:
            raise InputError("Modes at a distance also need a reward threshold.")
        if len(self.objectives) == 1:
            raise InputError("A hypervolume needs at least two objectives.")
        is_needed = self.reference or any(name.startswith("-") for name in self.objectives)
        if is_needed and len(self.reference) != len(self.objectives):
            raise InputError("The reference point needs the worst value of each objective.")


def window_size(sample_counts: Sequence[int]) -> int:
    """One size for runs of these lengths. It is a power of two, so that it seldom changes."""

    def giving(windows: int, samples: int) -> int:
        return 1 << max(0, -(-samples // windows) - 1).bit_length()

    most, fewest = max(sample_counts), min(sample_counts)
    wanted = min(giving(WINDOWS, most), giving(2 * FEWEST_WINDOWS, fewest))
    return max(wanted, giving(MOST_WINDOWS, most), FEWEST_SAMPLES)


def window_ends(samples: int, size: int) -> Ints:
    """The last window ends with the run, so it may overlap the one before it."""
    return np.unique(np.minimum(np.arange(size, samples + size, size), samples))


def leaders(columns: Columns, samples: pd.DataFrame, ends: Ints, k: int) -> list[Ints]:
    """At each end, the rows of the best samples of the k best objects, with the ranking's ties."""
    owner, score = samples["object"].to_numpy(), -statistics.reward_order(samples)
    first = np.full(len(columns.objects), np.iinfo(np.int64).max)
    np.minimum.at(first, owner, samples["iteration"].to_numpy())
    is_new = ~pd.DataFrame({"object": owner, "score": score}).duplicated().to_numpy()
    rows = np.flatnonzero(is_new & (samples["log_reward"].to_numpy() < np.inf))
    rows = rows[objects.in_order(columns, owner[rows], score[rows], first)]
    enough = k * np.bincount(owner[rows]).max(initial=0)
    heads = (rows[rows < end][:enough] for end in ends)
    return [head[~pd.Index(owner[head]).duplicated()][:k] for head in heads]


def arrivals(samples: pd.DataFrame, threshold: float | None) -> Ints:
    """The row in which each object is first sampled, with at least this reward if one is given."""
    rows = np.arange(len(samples))
    if threshold is not None and threshold > 0:
        rows = rows[statistics.reward_order(samples) >= np.log(threshold) - statistics.LOG_ROUNDING]
    return rows[~pd.Index(samples["object"].to_numpy()[rows]).duplicated()]


def target_of(columns: Columns) -> Floats:
    """Each object's share of the validation set's reward; NaN for one that has none there."""
    known = columns.validation[columns.validation["log_reward"] < np.inf]
    target = np.full(len(columns.objects), np.nan)
    target[known["object"]] = statistics.shares(known["log_reward"])
    return target


def to_target(sampled: Ints, target: Floats) -> tuple[float, float]:
    """The L1 and Jensen-Shannon distances between the objects' frequencies and the target."""
    from scipy.special import rel_entr

    p, q = np.bincount(sampled, minlength=len(target)) / len(sampled), np.nan_to_num(target)
    divergence = (rel_entr(2 * p, p + q).sum() + rel_entr(2 * q, p + q).sum()) / 4
    return float(np.abs(p - q).sum()), float(np.sqrt(max(0, divergence)))


def correlations(estimates: pd.DataFrame) -> tuple[float, float]:
    """Pearson's and Spearman's, of log P(x) with log R, by each object's last estimate."""
    pairs = estimates.drop_duplicates("object", keep="last")[["log_reward", "log_p"]]
    pairs = pairs.loc[np.isfinite(pairs.to_numpy()).all(axis=1)]
    group = np.zeros(len(pairs), int)
    pearson, spearman = (
        statistics.regression(group, table["log_reward"], table["log_p"], 1)[0][0]
        for table in (pairs, pairs.rank())
    )
    return pearson, spearman


def hypervolumes(values: Floats, reference: Any, ends: Ints) -> list[float]:
    """`values` has a row per sample, and more is better."""
    volumes, front = [], values[:0]
    for part in np.split(values, ends)[:-1]:
        front = np.vstack([front, part])
        front = np.unique(front[pareto.front(front)], axis=0)
        volumes.append(pareto.hypervolume(front, reference))
    return volumes
