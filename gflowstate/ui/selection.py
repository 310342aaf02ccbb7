"""The one selection that all views share: a short description of a set of samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis import hexagons
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.statistics import Floats, Mask
from gflowstate.queries import projections, trajectories
from gflowstate.queries.snapshot import Snapshot


class Merging(NamedTuple):
    """How states are merged: by an attribute, or else at a precision."""

    precision: str = ""
    group: str = ""


UNMERGED = Merging()


@dataclass(frozen=True)
class Selection:
    """`items` by `kind`:

    - objects, through: state keys
    - transitions: transition numbers
    - samples: sample numbers
    - bins: the hexagon grid's four numbers, then bins
    - area: a polygon's x and y, in turn
    - search: one text
    - finding: its kind, its number among those of that kind, and the range that was diagnosed
    """

    kind: str
    items: tuple[Any, ...]
    neighbours: int | None = None
    """The projection that bins and areas lie in."""
    merging: Merging = UNMERGED
    """The graph that its states and transitions are numbered in."""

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
        """That of its bins or area; None while UMAP is being fitted."""
        if self.neighbours is None:
            return projections.projection(snapshot, None)
        return projections.stored(snapshot, self.neighbours)

    def mask(self, snapshot: Snapshot, graph: Snapshot) -> Mask:
        """Over all samples. States and transitions are looked up in `graph`, which may be merged.

        A finding has its samples with it instead.
        """
        size = snapshot.columns.size("samples")
        if self.kind == "samples":
            return trajectories.among(self.items, size)
        if self.kind == "objects":
            return trajectories.ending(graph.columns, self.items)
        if self.kind == "through":
            return trajectories.through(graph.columns, self.items)
        if self.kind == "transitions":
            return trajectories.taking(graph.columns, self.items)
        if self.kind == "search":
            return _search(snapshot.columns, graph.columns, self.items[0])
        found = self.projection(snapshot)
        if found is None:
            return np.zeros(size, bool)
        if self.kind == "bins":
            chosen = np.isin(self.grid.locate(found.xy), self.items[4:])
        else:
            chosen = hexagons.inside(found.xy, np.reshape(self.items, (-1, 2)))
        return np.asarray(chosen[snapshot.columns.samples["object"].to_numpy()])


def finding_names(findings: Sequence[Finding]) -> dict[tuple[str, int], Finding]:
    seen: Counter[str] = Counter()
    named = {}
    for finding in findings:
        named[finding.kind, seen[finding.kind]] = finding
        seen[finding.kind] += 1
    return named


def _search(columns: Columns, merged: Columns, text: str) -> Mask:
    """The trajectories through the state of this text, or else to objects that contain it."""
    for graph in dict.fromkeys([merged, columns]):
        if (exact := trajectories.through(graph, graph.find([text]))).any():
            return exact
    compact = pc.replace_substring(columns.text_column(columns.objects), " ", "")
    matches = pc.match_substring(compact, text.replace(" ", "")).to_numpy()
    return np.asarray(matches[columns.samples["object"].to_numpy()])
