"""The heatmap's rows and cells, for transitions and for actions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gflowstate.analysis import actions, statistics
from gflowstate.analysis.columns import NONE
from gflowstate.analysis.statistics import Ints
from gflowstate.analysis.tallies import ActionTallies, Tally, positions
from gflowstate.plots.transition_heatmap import (
    Cells,
    column_edges,
    column_of,
    history_cells,
    pooled_cells,
)
from gflowstate.queries.snapshot import Snapshot
from gflowstate.ui import sparsity
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import action_labels

COLUMNS, ENLARGED_COLUMNS = 150, 500
"""About three pixels each."""
STEPS_PER_CELL = 20
"""Actions' columns are pooled until an average cell has this many, or shares would be noise."""
REGRESSED = ("bias", "reward_effect")
REGRESSED_SAMPLES = 20_000
SPARSE_LEAST = 5


def kinds_of_row(snapshot: Snapshot) -> list[str]:
    """Those that the run has, its default first."""
    if not snapshot.columns.size("actions"):
        return ["transitions"]
    names = {by: len(action_labels(snapshot, by).names) for by in ("actions", "kinds")}
    offered = ["kinds", "actions"] if names["kinds"] < names["actions"] else ["actions"]
    recur = STEPS_PER_CELL * names["kinds"] <= snapshot.columns.size("steps")
    if sparsity.steps_are_sparse(snapshot.columns) and recur:
        return [*offered, "transitions"]
    return ["transitions", *offered[::-1]]


def row_kind(scene: Scene) -> str:
    offered = kinds_of_row(scene.whole.snapshot())
    if scene.settings.rows_of in offered:
        return scene.settings.rows_of
    # Whoever merges states wants to see the transitions between them.
    return "transitions" if any(scene.merging) else offered[0]


def least_count(scene: Scene) -> int:
    """On a sparse run, the likeliest transitions are forced steps that were each taken once."""
    if scene.settings.least is not None:
        return scene.settings.least
    graph = scene.graph
    if not sparsity.steps_are_sparse(graph.columns):
        return 1
    return SPARSE_LEAST if np.count_nonzero(graph.index.counts >= SPARSE_LEAST) > 5 else 1


def ranked_transitions(scene: Scene) -> pd.DataFrame:
    """Those that are shown, and the one after them if there is one."""
    s, graph, run = scene.settings, scene.graph, scene.merged or scene.whole
    asked = (s.metric, s.direction, s.lowest, s.rows + 1, s.offset, scene.span, s.stops)
    arguments = (*asked, least_count(scene))
    return graph.remember(("ranked", arguments), lambda: run.transitions(*arguments))


def transition_cells(scene: Scene) -> Cells:
    graph, measure, settings = scene.graph, scene.measure, scene.settings
    ranked = ranked_transitions(scene)[: settings.rows]
    shown = ranked["transition"].to_numpy()

    def compute() -> Cells:
        columns, most = graph.columns, _most_columns(scene)
        if not settings.by_depth:
            edges = column_edges(columns.within(scene.span)["iteration"], most)
            found = graph.index.histories(shown, scene.span)
            return history_cells(found, ranked["value"], measure.metric, measure.field, edges)
        steps = graph.index.rows(shown)
        inside = columns.in_range(scene.span)[columns.owner[steps]]
        row = np.repeat(np.arange(len(shown)), graph.index.counts[shown])[inside]
        depth, values = positions(columns, steps[inside], True), ranked["value"].to_numpy()[row]
        if measure.metric == "probability":
            with np.errstate(over="ignore"):
                values = np.exp(getattr(columns.steps, measure.field)[steps[inside]])
        edges = column_edges(np.arange(depth.max(initial=0) + 1), most)
        return pooled_cells(len(shown), edges, row, depth, values)

    key = ("cells", tuple(shown), measure, settings.by_depth, _most_columns(scene))
    return graph.remember(key, compute)


@dataclass(frozen=True)
class ActionRows:
    """The actions or the kinds of action in range. A `code` is a place among their names."""

    scene: Scene
    by: str

    @property
    def snapshot(self) -> Snapshot:
        return self.scene.whole.snapshot()

    @property
    def labels(self) -> actions.Labels:
        return action_labels(self.snapshot, self.by)

    def table(self, regressed: bool) -> pd.DataFrame:
        """As from `Run.actions`, indexed by code, and with `bias` only if `regressed`."""
        scene, labels, tally = self.scene, self.labels, self._tally(self.scene.settings.by_depth)
        count, probability = tally.sums(labels.code[tally.row], len(labels.names))
        taken = np.flatnonzero(count)
        names = np.array(labels.names, object)[taken]
        figures = {"count": count[taken].astype(np.int64), "probability": probability[taken]}
        table = pd.DataFrame({"action": names, **figures}, taken)
        if regressed:
            effects = self.snapshot.remember(("effects", self.by, scene.span), self._effects)
            table = table.join(effects, on="action")
        return table

    def ranked(self) -> pd.DataFrame:
        """All that have a `value`, in order."""
        metric, lowest = self.scene.settings.action_metric, self.scene.settings.lowest
        table = self.table(metric in REGRESSED)
        table = table.assign(value=table["count" if metric == "frequency" else metric])
        return table.dropna(subset="value").sort_values("value", ascending=lowest, kind="stable")

    def cells(self, codes: Ints, by_depth: bool) -> tuple[Cells, Cells]:
        """Each action's share of its column's steps, and its mean probability there."""
        tally, labels = self._tally(by_depth), self.labels
        place = np.full(len(labels.names) + 1, NONE)
        place[codes] = np.arange(len(codes))
        row = place[labels.code[tally.row]]
        afforded = int(tally.steps[row >= 0].sum()) // (STEPS_PER_CELL * max(1, len(codes)))
        most = _most_columns(self.scene)
        if not by_depth:
            most = min(most, max(10, afforded))
        edges = column_edges(tally.x, most)
        column, shape = column_of(edges, tally.x), (len(codes), len(edges) - 1)
        cell = np.where(row < 0, NONE, row * shape[1] + column)
        steps, means = (x.reshape(shape) for x in tally.sums(cell, shape[0] * shape[1]))
        shares = statistics.ratio(steps, np.bincount(column, tally.steps, shape[1]))
        return Cells(edges, np.where(steps > 0, shares, np.nan), steps > 0), Cells(
            edges, means, steps > 0
        )

    def _tally(self, by_depth: bool) -> Tally:
        snapshot, span = self.snapshot, self.scene.span
        key = ("tallies", field := self.scene.measure.field, by_depth)
        whole = snapshot.remember(
            key, lambda: ActionTallies(snapshot.columns, field, by_depth), True
        )
        return snapshot.remember((key, span), lambda: whole.within(span))

    def _effects(self) -> pd.DataFrame:
        samples = self.snapshot.levelled(self.scene.span)
        some = samples.iloc[statistics.spaced(len(samples), REGRESSED_SAMPLES)]
        table = actions.action_table(self.scene.columns, some, self.labels)
        return table.set_index("action")[["bias", "bias_error", "reward_effect"]]


def _most_columns(scene: Scene) -> int:
    return ENLARGED_COLUMNS if scene.settings.focus == "heatmap" else COLUMNS
