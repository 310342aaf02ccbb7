"""One version of a run: its columns, its environment, and what has been computed from them."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd
from cachetools import LRUCache

from gflowstate.analysis import balance
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.histories import StepIndex
from gflowstate.analysis.statistics import Ints, spaced
from gflowstate.database.catalogue import RunInfo, has_long_texts, is_current
from gflowstate.database.connection import Database
from gflowstate.database.nodes import element_ids
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.errors import DatabaseError

T = TypeVar("T")

REMEMBERED = 64
BYTES_PER_PLACE = 2**21
OBSERVED_OBJECTS = 100_000
SCANNED_STATES = 100_000
"""Without an index on texts, finding a state among more than these would keep a page waiting."""


def _places(result: Any) -> int:
    """A large table counts as several results."""
    size = int(result.memory_usage().sum()) if isinstance(result, pd.DataFrame) else 0
    return min(1 + size // BYTES_PER_PLACE, REMEMBERED // 4)


class Snapshot:
    def __init__(
        self,
        info: RunInfo,
        columns: Columns,
        database: Database | None = None,
        earlier: "Snapshot | None" = None,
    ) -> None:
        """A run that is read straight from its log has no `database`."""
        self.info, self.columns, self.database = info, columns, database
        self.inherited: dict[Hashable, Any] = {}
        """Results that the next version of this run can build on."""
        self._memory: LRUCache[Hashable, Any] = LRUCache(REMEMBERED, _places)
        self._lasting: dict[Hashable, Any] = {}
        self._remembering = threading.Lock()
        if earlier and earlier.info.graph == info.graph:
            self.inherited = dict(earlier.inherited)
            if earlier.columns is columns:
                self._lasting = earlier._lasting

    def remember(self, key: Hashable, compute: Callable[[], T], lasting: bool = False) -> T:
        """Keep the most recently used results. `lasting` ones follow from the columns alone."""
        memory = self._lasting if lasting else self._memory
        with self._remembering:
            if key in memory:
                return memory[key]  # type: ignore[no-any-return]
        value = compute()
        with self._remembering:
            memory[key] = value
        return value

    @cached_property
    def environment(self) -> GuardedEnvironment:
        observed = spaced(len(self.columns.objects), OBSERVED_OBJECTS)
        return GuardedEnvironment(self.info.environment, self.columns.object_texts(observed))

    @property
    def index(self) -> StepIndex:
        return self.remember("index", lambda: StepIndex(self.columns, self.columns.span()), True)

    def levelled(self, span: Span) -> pd.DataFrame:
        """The samples in range, with probabilities taken relative to their condition."""
        every = self.remember("levelled", lambda: balance.levelled(self.columns), lasting=True)
        return self.columns.within(span, every)

    def ask_graph(
        self, name: str, keys: Ints | None = None, /, **parameters: Any
    ) -> list[Any] | None:
        """The `rows` that a query returns, or None unless the graph held this version throughout.

        The query has the states with these `keys` as `$found`. A writer raises the run's version
        before it touches the graph. The caller then turns to the columns, which never change, so
        that no reader waits for a writer or sees half its work.
        """
        database, info = self.database, self.info
        if database is None or not info.complete or self.columns.pooled:
            return None
        try:
            if keys is not None:
                if info.states > SCANNED_STATES and has_long_texts(database):
                    return None
                parameters["found"] = element_ids(database, info, self.columns, keys)
                if None in parameters["found"]:  # such as an object of the validation set alone
                    return None
            rows = database.read(name, run=info.name, **parameters)[0]["rows"]
        except DatabaseError:
            if is_current(database, info):
                raise
            return None
        return list(rows) if is_current(database, info) else None
