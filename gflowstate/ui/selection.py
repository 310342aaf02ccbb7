"""The one selection that all views share: a short description of a set of samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gflowstate.analysis import hexagons, ranking
from gflowstate.analysis.actions import Labels
from gflowstate.analysis.columns import Span
from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.projection import Method
from gflowstate.analysis.statistics import Floats, Ints, Mask, marked
from gflowstate.analysis.tallies import positions
from gflowstate.log import LoggedRun
from gflowstate.plots.labels import abridge, counted
from gflowstate.queries import projections, trajectories
from gflowstate.queries.derived import similar_objects
from gflowstate.queries.snapshot import Snapshot


class Merging(NamedTuple):
    """How states are merged: by an attribute, or else at a precision."""

    precision: str = ""
    group: str = ""


UNMERGED = Merging()
STEPS = {"transitions": "transition", "actions": "action", "kinds": "action kind"}
NUMBERED = ("objects", "groups", "through", "samples", *STEPS)
RANKING = 7


@dataclass(frozen=True)
class Selection:
    """`items` by `kind`:

    - objects, through: state keys
    - groups: the keys of objects that stand for their groups of similar objects
    - ranks: the RANKING arguments of `Run.ranking`, then a polygon's iterations and ranks, in turn
    - transitions: transition numbers
    - actions, kinds: places among the names of `action_labels`
    - part: its name
    - attribute: its name and its value
    - any: other selections
    - samples: sample numbers
    - bins: the hexagon grid's four numbers, then bins
    - area: a polygon's x and y, in turn
    - search: one text
    - finding: its kind, its number among those of that kind, and the range that was diagnosed
    """

    kind: str
    items: tuple[Any, ...]
    neighbours: Method = None
    """The projection that bins and areas lie in."""
    merging: Merging = UNMERGED
    """The graph that its states and transitions are numbered in."""
    iterations: Span | None = None
    depths: Span | None = None
    """Where its transitions or actions must have been taken."""

    @property
    def leaves(self) -> tuple["Selection", ...]:
        return self.items if self.kind == "any" else (self,)

    def joined(self, other: "Selection") -> "Selection":
        """The samples of either."""
        leaves: dict[Selection, tuple[Any, ...]] = {}
        for leaf in (*self.leaves, *other.leaves):
            fixed = len(leaf.items)
            if leaf.kind in (*NUMBERED, "bins"):
                fixed = 4 if leaf.kind == "bins" else 0
            stem = replace(leaf, items=leaf.items[:fixed])
            leaves[stem] = tuple(dict.fromkeys(leaves.get(stem, ()) + leaf.items[fixed:]))
        whole = tuple(replace(stem, items=stem.items + rest) for stem, rest in leaves.items())
        return whole[0] if len(whole) == 1 else Selection("any", whole)

    @classmethod
    def of_finding(cls, finding: Finding, findings: Sequence[Finding], span: Span) -> "Selection":
        (name,) = (name for name, one in finding_names(findings).items() if one is finding)
        return cls("finding", (*name, *span))

    @property
    def diagnosed(self) -> Span:
        return self.items[2], self.items[3]

    def finding(self, findings: Sequence[Finding]) -> Finding | None:
        return finding_names(findings).get((self.items[0], self.items[1]))

    @property
    def grid(self) -> hexagons.HexGrid:
        return hexagons.HexGrid(*self.items[:4])

    def only_hexagon(self) -> Floats | None:
        """Its centre, if one hexagon is selected."""
        bins = np.array(self.items[4:] if self.kind == "bins" else ())
        return self.grid.centres(bins)[0] if len(bins) == 1 else None

    def projection(self, snapshot: Snapshot) -> projections.Projection | None:
        """That of its bins or area; None while it is being fitted."""
        if self.neighbours is None:
            return projections.projection(snapshot, None)
        return projections.stored(snapshot, self.neighbours)

    def mask(self, snapshot: Snapshot, graph: Snapshot) -> Mask:
        """Over all samples. States and transitions are looked up in `graph`, which may be merged.

        The scene looks up findings, parts, attributes and searches instead.
        """
        size = snapshot.columns.size("samples")
        if self.kind == "samples":
            return trajectories.among(self.items, size)
        if self.kind == "objects":
            return trajectories.ending(graph.columns, self.items)
        if self.kind == "through":
            return trajectories.through(graph.columns, self.items)
        if self.kind in STEPS:
            return self._taking(graph)
        if self.kind in ("groups", "ranks"):
            return self._on_lines(snapshot)
        found = self.projection(snapshot)
        if found is None:
            return np.zeros(size, bool)
        if self.kind == "bins":
            chosen = np.isin(self.grid.locate(found.xy), self.items[4:])
        else:
            chosen = hexagons.inside(found.xy, np.reshape(self.items, (-1, 2)))
        return np.asarray(chosen[snapshot.columns.samples["object"].to_numpy()])

    def words(self, graph: Snapshot) -> str:
        """What follows "samples" to say which ones these are."""
        size, first = len(self.items), str(next(iter(self.items), ""))
        if self.kind in ("objects", "through"):
            named = counted(size, "object" if self.kind == "objects" else "state")
            if size == 1 and 0 <= self.items[0] < graph.columns.size("states"):
                named = abridge(graph.columns.texts_of(self.items)[0], 40)
            return f"{'ending in' if self.kind == 'objects' else 'through'} {named}"
        if self.kind in STEPS:
            named = counted(size, STEPS[self.kind])
            names = [] if self.kind == "transitions" else action_labels(graph, self.kind).names
            if size == 1 and 0 <= self.items[0] < len(names):
                named = abridge(names[self.items[0]], 40)
            for where, ends in (("in iterations", self.iterations), ("at depths", self.depths)):
                if ends:
                    named += f" {where} {ends[0]:,} to {ends[1]:,}"
            return f"taking {named}"
        if self.kind == "attribute":
            return f"with {abridge(first, 40)} {abridge(self.items[1], 40)}"
        return {
            "groups": f"in {counted(size, 'group')}",
            "ranks": "in an area of the ranking",
            "samples": "chosen by number",
            "bins": f"in {counted(size - 4, 'hexagon')}",
            "area": "in an area of the projection",
            "part": f"with the part {abridge(first, 40)}",
            "finding": f"of the finding “{first.replace('_', ' ')}”",
        }[self.kind]

    def _taking(self, graph: Snapshot) -> Mask:
        columns = graph.columns
        if self.kind == "transitions":
            known = trajectories.among(self.items, columns.size("transitions"))
            rows = graph.index.rows(np.flatnonzero(known))
        else:
            code = action_labels(graph, self.kind).code
            rows = np.flatnonzero((np.isin(code, self.items) & (code >= 0))[columns.steps.action])
        for by_depth, ends in ((False, self.iterations), (True, self.depths)):
            if ends:
                at = positions(columns, rows, by_depth)
                rows = rows[(at >= ends[0]) & (at <= ends[1])]
        return marked(columns.owner[rows], columns.size("samples"))

    def _on_lines(self, snapshot: Snapshot) -> Mask:
        columns, grouped = snapshot.columns, self.kind == "groups" or self.items[RANKING - 1]
        line_of: Ints = similar_objects(snapshot) if grouped else np.arange(len(columns.objects))
        if self.kind == "groups":
            objects = columns.locate(self.items)
            lines = line_of[objects[objects >= 0]]
        else:
            metric, top, lowest, cumulative, first, last = self.items[: RANKING - 1]
            ranks = LoggedRun(snapshot).ranking(
                metric, top, lowest, cumulative, (first, last), grouped
            )
            polygon = np.reshape(self.items[RANKING:], (-1, 2))
            lines = ranks["line"].to_numpy()[ranking.crossing(ranks, last, polygon)]
        return np.isin(line_of, lines[lines >= 0])[columns.samples["object"].to_numpy()]


def action_labels(snapshot: Snapshot, by: str) -> Labels:
    """`by` is "actions" or "kinds". A name keeps its place as the run grows."""
    kind = snapshot.environment.action_kind if by == "kinds" else None
    return snapshot.remember(("labels", by), lambda: Labels.of(snapshot.columns, kind))


def finding_names(findings: Sequence[Finding]) -> dict[tuple[str, int], Finding]:
    seen: Counter[str] = Counter()
    named = {}
    for finding in findings:
        named[finding.kind, seen[finding.kind]] = finding
        seen[finding.kind] += 1
    return named
