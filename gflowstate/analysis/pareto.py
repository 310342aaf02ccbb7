"""The Pareto front of a table with a row per object and a column per objective."""

from collections.abc import Sequence
from typing import Any

import moocore
import numpy as np

from gflowstate.analysis.statistics import Mask, floats


def front(values: Any, lowest: bool | Sequence[bool] = False) -> Mask:
    """The rows that no other row beats. `lowest` says of each column whether less is better.

    Equal rows are all kept, and one with a value that is not finite never is.
    """
    values = floats(values) * np.where(lowest, -1, 1)
    known = np.isfinite(values).all(axis=1)
    if known.any():
        known[known] = moocore.is_nondominated(values[known], maximise=True, keep_weakly=True)
    return np.asarray(known)


def hypervolume(values: Any, reference: Any) -> float:
    """The volume between the reference point and the front, where more is better."""
    values = floats(values)
    values = values[(np.isfinite(values) & (values > reference)).all(axis=1)]
    return float(moocore.hypervolume(values, ref=reference, maximise=True)) if len(values) else 0.0
