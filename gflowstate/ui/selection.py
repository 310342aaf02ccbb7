"""The one selection that all views share: a short description of a set of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis import hexagons
from gflowstate.analysis.statistics import Floats, Mask
from gflowstate.database.schema import state_key
from gflowstate.queries import projections, trajectories
from gflowstate.queries.snapshot import Snapshot


@dataclass(frozen=True)
class Selection:
    """`items` by `kind`:

    - objects, through: state keys
    - transitions: source and target keys, in turn
    - samples: sample numbers
    - bins: the hexagon grid's four numbers, then bins
    - area: a polygon's x and y, in turn
    - search: one text
    """

    kind: str
    items: tuple[Any, ...]
    neighbours: int | None = None
    """The projection that bins and areas lie in."""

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
        """Over all samples. States and transitions are looked up in `graph`, which may be coarser."""
        if self.kind == "samples":
            return trajectories.among(snapshot, self.items)
        if self.kind == "objects":
            return trajectories.ending(snapshot, self.items)
        if self.kind == "through":
            return _through(snapshot, graph, self.items)
        if self.kind == "transitions":
            pairs = list(zip(self.items[::2], self.items[1::2], strict=True))
            return trajectories.among(snapshot, np.flatnonzero(trajectories.taking(graph, pairs)))
        if self.kind == "search":
            return _search(snapshot, graph, self.items[0])
        found = self.projection(snapshot)
        if found is None:
            return trajectories.among(snapshot, ())
        if self.kind == "bins":
            chosen = np.isin(self.grid.locate(found.xy), self.items[4:])
        else:
            chosen = hexagons.inside(found.xy, np.reshape(self.items, (-1, 2)))
        return np.asarray(chosen[snapshot.samples["object"].to_numpy()])


def _through(snapshot: Snapshot, graph: Snapshot, keys: Sequence[int]) -> Mask:
    """A state is looked up among the merged ones first, then at full precision."""
    mask = trajectories.among(snapshot, np.flatnonzero(trajectories.through(graph, keys)))
    return mask if mask.any() or graph is snapshot else trajectories.through(snapshot, keys)


def _search(snapshot: Snapshot, graph: Snapshot, text: str) -> Mask:
    """The trajectories through the state of this text, or else to objects that contain it."""
    exact = _through(snapshot, graph, [state_key(text)])
    if exact.any():
        return exact
    compact = pc.replace_substring(snapshot.text_column, " ", "")
    matches = pc.match_substring(compact, text.replace(" ", "")).to_numpy(zero_copy_only=False)
    return np.asarray(matches[snapshot.samples["object"].to_numpy()])
