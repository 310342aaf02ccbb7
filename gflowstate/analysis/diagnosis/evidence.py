"""What the checks read, and what they return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import Columns
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.errors import shorten

FINAL_SHARE = 0.1
FINAL_SAMPLES = 500
"""The final window is this share of the iterations, widened to this many samples if the run has
twice as many."""
NAMED_STATES = 50


@dataclass(frozen=True)
class Finding:
    kind: str
    first: int
    last: int
    message: str
    states: list[str]


@dataclass
class Evidence:
    columns: Columns
    samples: pd.DataFrame
    """Those in range, in order of iteration."""
    earlier: pd.DataFrame
    """The samples from before the range."""
    points: Floats
    """The leading principal components of each object's features."""
    largest_variance: float | None
    """Among forward transitions taken in several iterations, if there are enough of them."""
    continuous: bool

    @cached_property
    def iteration(self) -> Ints:
        return self.samples["iteration"].to_numpy(np.int64)

    @cached_property
    def objects(self) -> Ints:
        return self.samples["object"].to_numpy(np.int64)

    @cached_property
    def log_reward(self) -> Floats:
        """Each object's latest; NaN if it is only sampled after the range."""
        latest = np.full(len(self.points), np.nan)
        for table in (self.columns.validation, self.earlier, self.samples):
            known = table[table["log_reward"] < np.inf]
            latest[known["object"].to_numpy()] = known["log_reward"].to_numpy()
        return latest

    @cached_property
    def final(self) -> pd.DataFrame:
        first, last = self.iteration[[0, -1]]
        enough = self.iteration[-max(1, min(FINAL_SAMPLES, len(self.iteration) // 2))]
        return self.samples.iloc[
            int(np.searchsorted(self.iteration, min(last - FINAL_SHARE * (last - first), enough))) :
        ]

    def name(self, objects: Any, most: int = 3) -> str:
        return ", ".join(
            shorten(text, 40) or "''"
            for text in self.columns.object_texts(np.asarray(objects)[:most])
        )

    def finding(self, kind: str, first: Any, last: Any, message: str, objects: Any) -> Finding:
        named = pd.unique(np.asarray(objects, np.int64))[:NAMED_STATES]
        return Finding(kind, int(first), int(last), message, self.columns.object_texts(named))
