"""Objects as lists of words: their tokens, or the parts that an environment names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from gflowstate.analysis import statistics
from gflowstate.analysis.statistics import Ints, Mask


@dataclass(frozen=True)
class WordLists:
    """Object i has the words numbered `code[starts[i] : starts[i + 1]]`."""

    words: list[str]
    code: Ints
    starts: Ints

    @classmethod
    def of(cls, lists: Iterable[Sequence[str]]) -> "WordLists":
        numbers: dict[str, int] = defaultdict(count().__next__)
        code: list[int] = []
        starts = [0]
        for words in lists:
            code += map(numbers.__getitem__, words)
            starts.append(len(code))
        narrow = np.min_scalar_type(-1 - len(numbers))
        return cls(list(numbers), np.fromiter(code, narrow, len(code)), np.array(starts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def among(self, objects: Ints) -> "WordLists":
        sizes = self.starts[objects + 1] - self.starts[objects]
        code = self.code[statistics.ranges(self.starts[objects], sizes)]
        return WordLists(self.words, code.astype(np.int64), np.append(0, sizes.cumsum()))

    def having(self, run: Sequence[int]) -> Mask:
        """The objects in which these words stand in a row."""
        places = np.flatnonzero(self.code[: max(0, len(self.code) - len(run) + 1)] == run[0])
        for shift, code in enumerate(run[1:], 1):
            places = places[self.code[places + shift] == code]
        owner = np.searchsorted(self.starts, places, side="right") - 1
        return statistics.marked(owner[places + len(run) <= self.starts[owner + 1]], len(self))

    def counts(self) -> Any:
        return count_table(self.owner, self.code, len(self), len(self.words))


def count_table(rows: Ints, places: Ints, height: int, width: int) -> Any:
    from scipy import sparse

    return sparse.csc_array((np.ones(len(rows)), (rows, places)), (height, width))
