"""Steps as columns, and finding those of each transition."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gflowstate.analysis.statistics import Floats, Ints


@dataclass
class Steps:
    """One entry per step. A stop is a step from a state to itself."""

    pair: Ints
    sample: Ints
    iteration: Ints
    log_pf: Floats
    log_pb: Floats

    def take(self, rows: Any) -> "Steps":
        return Steps(*(column[rows] for column in vars(self).values()))


class StepIndex:
    """Finds all steps of given transitions."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._order = np.argsort(steps.pair, kind="stable")
        sorted_pairs = steps.pair[self._order]
        is_first = np.ones(len(sorted_pairs), bool)
        is_first[1:] = sorted_pairs[1:] != sorted_pairs[:-1]
        self._starts = np.append(np.flatnonzero(is_first), len(is_first))
        firsts = self._order[self._starts[:-1]]
        self._groups = np.argsort(firsts)
        self.firsts: Ints = firsts[self._groups]
        """The step that first takes each transition, ascending. Transitions are numbered alike."""

    def sizes(self, transitions: Any) -> Ints:
        groups = self._groups[transitions]
        sizes: Ints = self._starts[groups + 1] - self._starts[groups]
        return sizes

    def steps(self, transitions: Any) -> Steps:
        sizes = self.sizes(transitions)
        shift = self._starts[self._groups[transitions]] - (sizes.cumsum() - sizes)
        return self._steps.take(self._order[np.arange(sizes.sum()) + np.repeat(shift, sizes)])
