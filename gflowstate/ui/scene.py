"""The data behind one view of one run. Pages and hover routes both read it from here."""

import math
import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.statistics import Ints
from gflowstate.database.catalogue import RunInfo, require_run
from gflowstate.database.connection import Database
from gflowstate.ingest import coarsening as coarse
from gflowstate.queries import projections, subgraph, top_transitions, transitions
from gflowstate.queries.snapshot import Snapshot
from gflowstate.run import Run
from gflowstate.ui import jobs
from gflowstate.ui.view import View

T = TypeVar("T")
OPEN_RUNS = 6

_snapshots: dict[str, Snapshot] = {}
_opening = threading.Lock()


def snapshot_of(database: Database, info: RunInfo) -> Snapshot:
    """Shared by all browser sessions."""
    if not info.current:
        info = require_run(database, info.name)
    with _opening:
        held = _snapshots.pop(info.name, None)
        if held is None or held.info != info or held.database is not database:
            held = Snapshot(database, info, held)
        _snapshots[info.name] = held
        for name in list(_snapshots)[:-OPEN_RUNS]:
            del _snapshots[name]
        return held


def stamp(runs: list[RunInfo], view: View) -> str:
    """Changes whenever the page should be drawn again without the user's doing."""
    shown = [
        run
        for run in runs
        if run.name == view.run or (view.page == "Compare" and run.name in view.others)
    ]
    finished = [job.started for job in jobs.of(view.run) if job.done.is_set()]
    return str(hash((*((run.name, run.readable) for run in runs), *shown, *finished)))


class Scene:
    def __init__(self, database: Database, view: View, info: RunInfo | None = None) -> None:
        self.view = view
        self.snapshot = snapshot_of(database, info or require_run(database, view.run))
        self.run = Run(self.snapshot)
        self.span = self.snapshot.span((view.first, view.last))
        self.measure = transitions.Measure(self.span, view.metric, view.direction)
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
        selection, snapshot = self.view.selection, self.snapshot
        if selection is None:
            return None
        mask = snapshot.remember(
            self.selection_key, lambda: selection.mask(snapshot, self.graph or snapshot)
        )
        return np.flatnonzero(mask & snapshot.in_range(self.span))

    @cached_property
    def selection_key(self) -> Hashable:
        """Tells apart the selections that pick different samples."""
        selection = self.view.selection
        placed = selection and selection.neighbours and selection.projection(self.snapshot)
        return selection and (selection, self.graph and self.graph.info, bool(placed))

    @cached_property
    def graph(self) -> Snapshot | None:
        """What the DAG and the heatmap show; None while a merged graph is being built."""
        view, snapshot = self.view, self.snapshot
        group = view.group if view.group and view.group in self.attributes else None
        precision = {str(p): p for p in snapshot.environment.precisions}.get(view.precision)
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
        snapshot, wanted = self.snapshot, self.view.neighbours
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
        if job.result is not None:
            snapshot.carried["milestones"] = job.result
        return list(snapshot.carried.get("milestones", ()))

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The heatmap's page of transitions, and the one after it if there is one."""
        view, graph = self.view, self.graph
        assert graph
        arguments = (
            self.measure,
            view.lowest,
            view.rows + 1,
            (view.sheet - 1) * view.rows,
            view.stops,
        )
        return graph.remember(
            ("ranked", arguments), lambda: top_transitions.ranked(graph, *arguments)
        )

    @cached_property
    def outline(self) -> subgraph.Outline:
        view, graph, selected = self.view, self.graph, self.selected
        assert graph
        key = (
            "outline",
            self.selection_key or view.expansion,
            self.snapshot.info.samples,
            self.span,
            view.merge,
            view.budget,
        )
        if selected is None:
            return graph.remember(
                key,
                lambda: subgraph.expanded(
                    graph, view.expansion, self.span, view.merge, view.budget
                ),
            )
        stored = selected[selected < graph.info.samples]
        return graph.remember(
            key, lambda: subgraph.selected(graph, stored, view.merge, view.budget)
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
        self.problems += [job.error] * bool(job.error)
        return job
