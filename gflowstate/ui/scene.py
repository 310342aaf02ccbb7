"""What one version of a run shows under one set of settings. Pages and routes both read it here."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from gflowstate.analysis.columns import Span
from gflowstate.analysis.conditions import Restricted, applies
from gflowstate.analysis.diagnosis import Diagnosis, Finding
from gflowstate.analysis.projection import TSNE, Method
from gflowstate.analysis.statistics import Ints, Mask
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database
from gflowstate.log import Iterations
from gflowstate.plots.colours import MILESTONES
from gflowstate.plots.labels import number
from gflowstate.progress import Progress
from gflowstate.queries import projections, trajectories
from gflowstate.queries.snapshot import Snapshot
from gflowstate.queries.transitions import Measure
from gflowstate.run import Run, open_run
from gflowstate.ui import jobs, members, trailing
from gflowstate.ui.search import search
from gflowstate.ui.selection import UNMERGED, Merging, Selection
from gflowstate.ui.settings import Settings
from gflowstate.ui.trailing import Dated

T = TypeVar("T")
OPEN_RUNS = 6
FILTERED_PAGES = ("Explore", "Objects", "Health")

_held: dict[str, Run] = {}
"""A live run stays at one version during its first merge, which the next version then extends."""


@cached(LRUCache(OPEN_RUNS), condition=threading.Condition())
def _following(name: str) -> Run:
    return open_run(name)


def pinned(name: str) -> Run:
    """The run's newest version, which all browser sessions share."""
    return _held.get(name) or _following(name).pinned()


def stamp(runs: list[RunInfo], settings: Settings) -> str:
    """Changes whenever the page should be drawn again without the user's doing."""
    names = [settings.run, *settings.others] if settings.page == "Compare" else [settings.run]
    shown = [run for run in runs if run.name in names]
    finished = [job.started for job in jobs.of(settings.run) if job.done.is_set()]
    return str(hash((*((run.name, run.readable) for run in runs), *shown, *finished)))


def _under(run: Run, condition: tuple[str, ...]) -> Run:
    whole = run.snapshot()

    def restrict() -> Run:
        snapshot = Snapshot(whole.info, Restricted.of(whole.columns, condition), whole.database)
        snapshot.inherited, snapshot.environment = whole.inherited, whole.environment
        return Run(snapshot)

    return whole.remember(("under", condition), restrict)


class Picked(NamedTuple):
    """The samples of one selection, as far as they are known yet."""

    mask: Mask
    words: str
    key: Hashable


class Scene:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.whole = database, pinned(settings.run)
        columns = self.whole.snapshot().columns
        is_filtered = settings.page in FILTERED_PAGES and applies(columns, settings.condition)
        self.condition = settings.condition if is_filtered else ()
        self.run = _under(self.whole, self.condition) if self.condition else self.whole
        """Only the samples under the chosen condition. `whole` and `merged` have them all."""
        self.snapshot = self.run.snapshot()
        self.settings = settings.tied_to(self.snapshot.info.graph)
        self.columns = self.snapshot.columns
        self.span = self.columns.span((settings.first, settings.last))
        self.measure = Measure(self.span, settings.metric, settings.direction)
        self.problems: list[str] = []

    def cached(self, method: Callable[..., T], *arguments: Any) -> T:
        """For a method of `run`."""
        return self.snapshot.remember((method.__qualname__, arguments), lambda: method(*arguments))

    def trailing(
        self,
        method: Callable[[Span], T],
        iterations: Iterations,
        label: str,
        wait: float,
        slack: float = 0.0,
    ) -> Dated[T] | None:
        """For a slow method of `run`: its latest result, or None until there is a first."""
        trail = trailing.follow(self.snapshot, method, iterations, label, wait, slack)
        if trail.error:
            self.problems.append(trail.error)
        return trail.latest

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self.columns.within(self.span)

    @cached_property
    def selected(self) -> Ints | None:
        """The numbers of the selected samples that are in range. A condition selects too."""
        if self.settings.selection is None:
            return self.samples["sample"].to_numpy() if self.condition else None
        mask = np.logical_or.reduce([picked.mask for picked in self._picked])
        return np.flatnonzero(mask & self.columns.in_range(self.span))

    @property
    def selection_key(self) -> Hashable:
        """Tells apart the selections that pick different samples."""
        return (*self.condition, *(picked.key for picked in self._picked)) or None

    @property
    def selection_name(self) -> str:
        """Such as "through [9, 2]"; empty without a selection."""
        words = " or ".join(picked.words for picked in self._picked)
        if not self.condition:
            return words
        name, test, *values = self.condition
        if test == "between":
            values = [" to ".join(number(float(value)) for value in values)]
        return f"{words} with {name.removeprefix('condition.')} {', '.join(values)}".strip()

    @cached_property
    def _picked(self) -> list[Picked]:
        selection = self.settings.selection
        return list(map(self._pick, selection.leaves)) if selection else []

    def _pick(self, selection: Selection) -> Picked:
        snapshot, size = self.snapshot, self.columns.size("samples")
        if selection.kind == "finding":
            finding = self._finding(selection)
            mask = trajectories.among(finding.samples if finding else (), size)
            return Picked(mask, selection.words(snapshot), (selection, finding))
        if selection.kind in members.KINDS:
            mask, is_whole = members.of(snapshot, selection, self.problems)
            words = ("" if is_whole else "so far, ") + selection.words(snapshot)
            return Picked(mask, words, (selection, int(mask.sum())))
        is_search = selection.kind == "search"
        run = (self.merged or self.whole) if is_search else self._merge(selection.merging)
        if run is None:
            return Picked(np.zeros(size, bool), "in a graph that is not built", None)
        graph = run.snapshot()

        def find() -> tuple[Mask, str]:
            if is_search:
                return search(self.whole.snapshot(), graph, selection.items[0])
            return selection.mask(snapshot, graph), selection.words(graph)

        placed = bool(selection.neighbours and selection.projection(snapshot))
        merging = self.merging if self.merged else None
        key = (selection, merging, snapshot.info.refits, placed)
        return Picked(*snapshot.remember(key, find), key)

    def _finding(self, selection: Selection) -> Finding | None:
        """The one that is selected, once its range has been diagnosed."""
        found = self.trailing(self.run.diagnosis, selection.diagnosed, "Diagnosing", wait=2.0)
        finding = selection.finding(found.value.findings) if found else None
        if found and not finding:
            self.problems.append("The selected finding no longer holds. See the Health page.")
        return finding

    @cached_property
    def merging(self) -> Merging:
        """That of the settings, if the run has it."""
        wanted = Merging(self.settings.precision, self.settings.group)
        return wanted if self._can_merge(wanted) else UNMERGED

    @cached_property
    def merged(self) -> Run | None:
        """The run that the DAG and the heatmap show; None while its states are being merged."""
        return self._merge(self.merging)

    @property
    def graph(self) -> Snapshot:
        """Of `merged`. State keys and transition numbers in those two views are this graph's."""
        if self.merged is None:
            raise LookupError("The merged graph is not built yet.")
        return self.merged.snapshot()

    @property
    def attributes(self) -> list[str]:
        return self.cached(self.run.attribute_names)

    def _can_merge(self, merging: Merging) -> bool:
        if merging.group:
            return merging.group in self.attributes
        return merging.precision in map(str, self.snapshot.environment.precisions)

    def _merge(self, merging: Merging) -> Run | None:
        if not self._can_merge(merging):
            return self.whole if merging == UNMERGED else None
        name, group = self.settings.run, merging.group or None
        precision = None if group else int(merging.precision)

        def work(progress: Progress) -> bool:
            run = _held[name] = pinned(name)
            try:
                return bool(run.coarsened(precision, group, progress))
            finally:
                _held.pop(name, None)

        # Only the first merge is slow: later versions add their new samples to it.
        key = ("merge", precision, group, self.snapshot.environment.revision)
        done = self._job(key, "Merging states", work, wait=1.0).result
        return self.whole.coarsened(precision, group) if done else None

    @cached_property
    def wanted_method(self) -> Method:
        methods: dict[str, Method] = {"umap": self.settings.neighbours, "tsne": TSNE, "pca": None}
        return methods[self.settings.method]

    @cached_property
    def neighbours(self) -> Method:
        """The method of the projection that is shown. PCA stands in until another is fitted."""
        snapshot, info, wanted = self.snapshot, self.snapshot.info, self.wanted_method
        if wanted is None or projections.projection(snapshot, None).map.method == "features":
            return None
        if projections.stored(snapshot, wanted):
            return wanted
        objects = min(100, len(self.columns.objects))
        key = ("umap", wanted, info.validation, info.refits, info.environment, objects)
        label = projections.name(wanted)
        job = self._job(key, label, lambda progress: jobs.fit_umap(info.name, wanted, progress))
        snapshot.inherited.update(job.result or {})
        return wanted if job.result and projections.stored(snapshot, wanted) else None

    @property
    def bins(self) -> pd.DataFrame:
        return self.cached(self.run.bins, self.span, self.settings.across, self.neighbours)

    @cached_property
    def overall(self) -> Dated[Diagnosis] | None:
        """The whole run's diagnosis, made again whenever the run has grown by 2%."""
        return self.trailing(self.run.diagnosis, (None, None), "Diagnosing", wait=0.5, slack=0.02)

    @property
    def milestones(self) -> list[Finding]:
        """The whole run's discoveries and collapses."""
        findings = self.overall.value.findings if self.overall else []
        return [finding for finding in findings if finding.kind in MILESTONES]

    def _job(self, key: tuple[Any, ...], label: str, work: Any, wait: float = 0.0) -> jobs.Job:
        info = self.snapshot.info
        job = jobs.start((info.graph, *key), info.name, label, work, wait)
        if job.error:
            self.problems.append(job.error)
        return job
