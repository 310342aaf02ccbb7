"""How the shares of parts or groups among the samples move over iterations."""

from dataclasses import dataclass

import numpy as np

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.statistics import Floats, Ints

WINDOWS = 20
WINDOW_SAMPLES = 100
"""There are fewer windows if they would hold fewer samples than this, on average."""
END_SHARE = 0.1
STARTS = (0, 0.25, 0.5, 0.7, 0.85)
"""The shares of the samples that may be left out, from the first on, to estimate the target."""
MISSED_NATS = 1.0


@dataclass(frozen=True)
class Course:
    spans: Ints
    """The first and last iteration of each window that has samples, of the shape (windows, 2)."""
    shares: Floats
    """Of the shape (groups, windows)."""
    ends: Ints
    """The first and last iteration of the early stretch and of the late one, of the shape (2, 2)."""
    early: Floats
    late: Floats

    @property
    def movement(self) -> Floats:
        """From early to late, on a scale on which chance moves all shares alike."""
        return np.asarray(np.arcsin(np.sqrt(self.late)) - np.arcsin(np.sqrt(self.early)))


def course(iteration: Ints, rows: Ints, group: Ints, size: int) -> Course:
    """`iteration` is each sample's, and sample `rows[i]` belongs to `group[i]`."""
    low, high = iteration.min(), iteration.max()
    wanted = int(np.clip(len(iteration) // WINDOW_SAMPLES, 2, WINDOWS))
    window = np.minimum((iteration - low) / max(1, high - low) * wanted, wanted - 1).astype(int)
    totals = np.bincount(window, minlength=wanted)
    counts = np.bincount(group * wanted + window[rows], minlength=size * wanted)
    first, last = np.full(wanted, high), np.full(wanted, low)
    np.minimum.at(first, window, iteration)
    np.maximum.at(last, window, iteration)
    used = totals > 0
    spans, totals = np.column_stack([first, last])[used], totals[used]
    counts = counts.reshape(size, wanted)[:, used]
    few = max(1, round(END_SHARE * len(totals)))
    stretches = slice(None, few), slice(-few, None)
    early, late = (counts[:, some].sum(axis=1) / totals[some].sum() for some in stretches)
    ends = np.array([(spans[some].min(), spans[some].max()) for some in stretches])
    return Course(spans, counts / totals, ends, early, late)


def targets(iteration: Ints, d: Floats, rows: Ints, group: Ints, size: int) -> Floats:
    """Each group's share of the target, from the final stretch with the most effective samples.

    One early sample of an untrained policy can outweigh all the others, and shrink every share.
    """
    stretches = [
        np.where(iteration >= start, d, np.nan) for start in np.quantile(iteration, STARTS)
    ]
    squares = [np.nansum(statistics.shares(-some) ** 2) or np.inf for some in stretches]
    if min(squares) > 1 / balance.CARRYING_SAMPLES:
        return np.full(size, np.nan)
    steadiest = stretches[int(np.argmin(squares))]
    if _misses_reward(iteration, d, steadiest):
        return np.full(size, np.nan)
    return balance.target_shares(steadiest, rows, group, size)


def _misses_reward(iteration: Ints, d: Floats, stretch: Floats) -> bool:
    """A collapsed policy has even weights, but its Z is below what an earlier window proves."""
    order = np.argsort(iteration, kind="stable")
    known = d[order][np.isfinite(d[order])]
    windows = np.array_split(known, np.clip(len(known) // WINDOW_SAMPLES, 1, WINDOWS))
    log_z = statistics.log_mean_exp(np.zeros(len(d), np.int64), -stretch, 1)[0]
    return bool(log_z < max(-window.mean() for window in windows) - MISSED_NATS)
