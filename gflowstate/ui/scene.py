"""The data that one run shows under one set of settings. Pages and hover routes both read it from here."""

import math
import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache

from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.statistics import Ints
from gflowstate.database.catalogue import RunInfo, require_run
from gflowstate.database.connection import Database
from gflowstate.ingest import coarsening as coarse
from gflowstate.queries import projections, subgraph, top_transitions, transitions
from gflowstate.queries.snapshot import Snapshot
from gflowstate.run import Run
from gflowstate.ui import jobs
from gflowstate.ui.settings import Settings

T = TypeVar("T")
OPEN_RUNS = 6

_snapshots: LRUCache[str, Snapshot] = LRUCache(OPEN_RUNS)
_milestones: LRUCache[int, list[Finding]] = LRUCache(OPEN_RUNS)
"""The last that were found in each graph, which are shown while newer ones are sought."""
_opening = threading.Lock()


def snapshot_of(database: Database, info: RunInfo) -> Snapshot:
    """Shared by all browser sessions."""
    if not info.current:
        info = require_run(database, info.name)
    with _opening:
        held = _snapshots.get(info.name)
        if held is None or held.info != info or held.database is not database:
            held = _snapshots[info.name] = Snapshot(database, info, held)
        return held


def stamp(runs: list[RunInfo], settings: Settings) -> str:
    """Changes whenever the page should be drawn again without the user's doing."""
    shown = [
        run
        for run in runs
        if run.name == settings.run or (settings.page == "Compare" and run.name in settings.others)
    ]
    finished = [job.started for job in jobs.of(settings.run) if job.done.is_set()]
    return str(hash((*((run.name, run.readable) for run in runs), *shown, *finished)))


class Scene:
    def __init__(self, database: Database, settings: Settings, info: RunInfo | None = None) -> None:
        self.settings = settings
        self.snapshot = snapshot_of(database, info or require_run(database, settings.run))
        self.run = Run(self.snapshot)
        self.span = self.snapshot.span((settings.first, settings.last))
        self.measure = transitions.Measure(self.span, settings.metric, settings.direction)
        self.problems: list[str] = []

    def cached(self, compute: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """For a method of `run`, or a function, whose result depends on these arguments alone."""
        key = (compute.__qualname__, arguments, tuple(options.items()))
        return self.snapshot.remember(key, lambda: compute(*arguments, **options))

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self.snapshot.within(self.span)

    @cached_property
    def selected(self) -> Ints | None:
        """The numbers of the selected samples that are in range."""
        selection, snapshot = self.settings.selection, self.snapshot
        if selection is None:
            return None
        mask = snapshot.remember(
            self.selection_key, lambda: selection.mask(snapshot, self.graph or snapshot)
        )
        return np.flatnonzero(mask & snapshot.in_range(self.span))

    @cached_property
    def selection_key(self) -> Hashable:
        """Tells apart the selections that pick different samples."""
        selection = self.settings.selection
        placed = selection and selection.neighbours and selection.projection(self.snapshot)
        return selection and (selection, self.graph and self.graph.info, bool(placed))

    @cached_property
    def graph(self) -> Snapshot | None:
        """What the DAG and the heatmap show; None while a merged graph is being built."""
        settings, snapshot = self.settings, self.snapshot
        group = settings.group if settings.group and settings.group in self.attributes else None
        precision = {str(p): p for p in snapshot.environment.precisions}.get(settings.precision)
        if group is None and precision is None:
            return snapshot
        self._job(
            ("merge", precision, group, snapshot.info.version),
            "Merging states",
            lambda progress: bool(coarse.coarse_snapshot(snapshot, precision, group, progress)),
            wait=1.0,
        )
        # While a live run's newest samples are being merged, those before them are shown.
        return coarse.stored_snapshot(snapshot, precision, group)

    @cached_property
    def attributes(self) -> list[str]:
        return self.snapshot.remember("attributes", lambda: coarse.attribute_names(self.snapshot))

    @cached_property
    def neighbours(self) -> int | None:
        """Those of the projection that is shown; None for PCA, which stands in until UMAP is fitted."""
        snapshot, wanted = self.snapshot, self.settings.neighbours
        if projections.projection(snapshot, None).map.method == "features":
            return None
        if projections.stored(snapshot, wanted):
            return wanted
        info = snapshot.info
        key = (
            "umap",
            wanted,
            info.validation,
            info.refits,
            info.environment,
            min(100, len(snapshot.keys)),
        )
        self._job(key, "UMAP", lambda progress: jobs.fit_umap(info.name, wanted, progress))
        return None

    @property
    def bins(self) -> pd.DataFrame:
        return self.cached(self.run.bins, self.span, self.settings.across, self.neighbours)

    @cached_property
    def milestones(self) -> list[Finding]:
        """The whole run's discoveries and collapses, found again whenever it has grown by 2%."""
        snapshot = self.snapshot
        key = (
            "milestones",
            int(50 * math.log(snapshot.info.samples)),
            snapshot.info.validation,
            snapshot.info.environment,
        )
        job = self._job(key, "Finding modes", lambda _: self.run.milestones(), wait=0.5)
        with _opening:
            if job.result is not None:
                _milestones[snapshot.info.graph] = job.result
            return _milestones.get(snapshot.info.graph, [])

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The heatmap's transitions, and the one after it if there is one."""
        settings, graph = self.settings, self.graph
        assert graph
        arguments = (
            self.measure,
            settings.lowest,
            settings.rows + 1,
            settings.offset,
            settings.stops,
        )
        return graph.remember(
            ("ranked", arguments), lambda: top_transitions.ranked(graph, *arguments)
        )

    @cached_property
    def outline(self) -> subgraph.Outline:
        settings, graph, selected = self.settings, self.graph, self.selected
        assert graph
        key = (
            "outline",
            self.selection_key or settings.expansion,
            self.snapshot.info.samples,
            self.span,
            settings.merge,
            settings.budget,
        )
        if selected is None:
            return graph.remember(
                key,
                lambda: subgraph.expanded(
                    graph, settings.expansion, self.span, settings.merge, settings.budget
                ),
            )
        stored = selected[selected < graph.info.samples]
        return graph.remember(
            key, lambda: subgraph.selected(graph, stored, settings.merge, settings.budget)
        )

    @cached_property
    def edges(self) -> list[subgraph.Edge]:
        graph, paths = self.graph, tuple(self.outline.paths)
        assert graph
        return graph.remember(
            ("edges", paths, self.measure), lambda: subgraph.edges(graph, paths, self.measure)
        )

    def _job(self, key: tuple[Any, ...], label: str, work: Any, wait: float = 0.0) -> jobs.Job:
        info = self.snapshot.info
        job = jobs.start((info.graph, *key), info.name, label, work, wait)
        if job.error:
            self.problems.append(job.error)
        return job
