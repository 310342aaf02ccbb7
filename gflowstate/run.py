"""A stored run as DataFrames: all that a log gives, and the graph. The app is built on this."""

import threading
from dataclasses import replace

import numpy as np
import pandas as pd

from gflowstate.database import blocks
from gflowstate.database.blocks import Stored
from gflowstate.database.connection import connect
from gflowstate.environments import registry
from gflowstate.errors import InputError
from gflowstate.ingest import coarsening, publishing, summary
from gflowstate.log import Iterations, LoggedRun
from gflowstate.progress import Progress, silent
from gflowstate.queries import neighbours, trajectories, transitions
from gflowstate.queries.snapshot import Snapshot


def open_run(name: str) -> "Run":
    """The imported run of this name. It follows later imports by itself.

    Example:
        >>> open_run("demo-grid").summary()
    """
    snapshot = _latest(name, None)
    if registry.file_of(snapshot.info.environment):
        snapshot.environment.report()  # a file that is missing or not allowed changes the results
    return Run(snapshot, follows=True)


def _latest(name: str, held: Snapshot | None) -> Snapshot:
    database = connect()
    info = publishing.current_run(database, name)
    if held and held.info == info and held.database is database:
        return held
    stored = blocks.load(database, info, Stored(held.info, held.columns) if held else None)
    return Snapshot(stored.info, stored.columns, database, held)


class Run(LoggedRun):
    def __init__(self, snapshot: Snapshot, follows: bool = False) -> None:
        super().__init__(snapshot)
        self._follows = follows
        self._updating = threading.Lock()

    def snapshot(self) -> Snapshot:
        if self._follows:
            with self._updating:
                self._snapshot = _latest(self._snapshot.info.name, self._snapshot)
        return self._snapshot

    def pinned(self) -> "Run":
        """The run as it is now, so that several calls agree even while it grows."""
        return Run(self.snapshot())

    def children(
        self, state: str, iterations: Iterations = None, stops: bool = False
    ) -> pd.DataFrame:
        """The moves out of a state, one per action, most taken first.

        Args:
            state: Its text.
            stops: Include the stop action, which has no `state`.

        Columns:
            state, action, count, probability.

        Example:
            >>> run.children("[0, 0]")
        """
        snapshot = self.snapshot()
        (key,) = snapshot.columns.find([_text(state)]).tolist()
        return neighbours.children(snapshot, key, snapshot.columns.span(iterations), stops)

    def transitions(
        self,
        metric: str = "probability",
        direction: str = "forward",
        lowest: bool = False,
        limit: int = 150,
        offset: int = 0,
        iterations: Iterations = None,
        stops: bool = False,
        min_count: int = 1,
    ) -> pd.DataFrame:
        """Transitions in rank order.

        Args:
            metric: `probability`, `variance`, `change` or `frequency`.
            direction: `forward` or `backward`.
            lowest: Rank from the lowest value.
            limit, offset: Which ranks.
            stops: Include the stop action, which has no `target`.
            min_count: The fewest steps in range that a transition must have.

        Columns:
            source, target, action, count, value.

        Example:
            >>> run.transitions("change", lowest=True, min_count=20)
        """
        snapshot = self.snapshot()
        measure = transitions.Measure(snapshot.columns.span(iterations), metric, direction)
        return transitions.ranked(snapshot, measure, lowest, limit, offset, stops, min_count)

    def history(
        self,
        source: str,
        target: str | None = None,
        iterations: Iterations = None,
        stops: bool = False,
        *,
        action: str | None = None,
    ) -> pd.DataFrame:
        """A row per iteration and action between two states.

        Args:
            source, target: Their texts. Without `target`, the history is the stop's.
            action: Only the action with this label.

        Columns:
            iteration, action, count, forward, backward (probabilities).

        Example:
            >>> run.history("[0, 0]", "[1, 0]")
        """
        if isinstance(iterations, str):  # the action may also come third
            action, iterations = iterations, None
        snapshot = self.snapshot()
        target = None if target is None or (stops and target == source) else _text(target)
        found = transitions.between(snapshot.columns, _text(source), target)
        if action is not None:
            found = found[[label == action for label in snapshot.columns.labels(found)]]
        return transitions.history(snapshot, found, snapshot.columns.span(iterations))

    def trajectories(
        self,
        through: str | tuple[str, str] | None = None,
        ending: str | None = None,
        iterations: Iterations = None,
    ) -> pd.DataFrame:
        """The trajectories that meet all the given conditions.

        Args:
            through: A state, or a transition as (source, target).
            ending: An object.

        Columns:
            sample, iteration, states.

        Example:
            >>> run.trajectories(through=("[9, 2]", "[10, 2]"))
        """
        snapshot = self.snapshot()
        columns = snapshot.columns
        mask = columns.in_range(columns.span(iterations))
        if isinstance(through, tuple | list):
            mask &= trajectories.taking(columns, transitions.between(columns, *map(_text, through)))
        elif through is not None:
            mask &= trajectories.through(columns, columns.find([_text(through)]))
        if ending is not None:
            mask &= trajectories.ending(columns, columns.find([_text(ending)]))
        ids = np.flatnonzero(mask)
        states = pd.Series(trajectories.states(snapshot, ids), dtype=object)
        return pd.DataFrame({"sample": ids, "iteration": columns.iteration[ids], "states": states})

    def coarsened(
        self, precision: int | None = None, group: str | None = None, progress: Progress = silent
    ) -> "Run":
        """This run with states merged. It is derived on first use, and extended as the run grows.

        Args:
            precision: One of the environment's precisions, such as a number of decimals.
            group: One of `attribute_names()`.

        Example:
            >>> run.coarsened(group="composition").transitions()
        """
        snapshot = self.snapshot()
        environment = snapshot.environment
        if group is not None and group not in Run(snapshot).attribute_names():
            raise InputError(f"The environment names no attribute {group!r}.")
        if group is None and precision not in environment.precisions:
            known = environment.precisions
            raise InputError(f"precision must be one of {known}, not {precision!r}.")

        def merge(text: str) -> str:
            if group is None:
                return environment.coarsen(text, precision or 0)
            value = environment.attributes(text).get(group)
            return f"no {group}" if value is None else f"{group} {value}"

        def derive() -> Snapshot:
            earlier = snapshot.inherited.get(key)
            merged = coarsening.merged(snapshot.columns, merge, earlier, progress)
            snapshot.inherited[key] = merged
            info = replace(snapshot.info, environment=None) if group else snapshot.info
            return Snapshot(
                summary.counted(info, merged.columns), merged.columns, snapshot.database
            )

        key = ("merged", precision, group, environment.revision)
        return Run(snapshot.remember(key, derive, lasting=True))


def _text(state: object) -> str:
    if not isinstance(state, str):
        raise InputError(f"A state is named by its text, such as {str(state)!r}.")
    return state
