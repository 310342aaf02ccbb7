"""The one selection that all views share: a short description of a set of samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis import hexagons
from gflowstate.analysis.groups import Mask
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

    def mask(self, snapshot: Snapshot, graph: Snapshot) -> Mask:
        """Over all samples. States and transitions are looked up in `graph`, which may be coarser."""
        if self.kind == "samples":
            return trajectories.among(snapshot, self.items)
        if self.kind == "objects":
            return trajectories.ending(snapshot, self.items)
        if self.kind == "through":
            return trajectories.through(graph, self.items)[: snapshot.info.samples]
        if self.kind == "transitions":
            pairs = list(zip(self.items[::2], self.items[1::2], strict=True))
            return trajectories.taking(graph, pairs)[: snapshot.info.samples]
        if self.kind == "search":
            return _search(snapshot, self.items[0])
        found = projections.stored(snapshot, self.neighbours)
        if found is None:
            return trajectories.among(snapshot, ())
        if self.kind == "bins":
            chosen = np.isin(self.grid.locate(found.xy), self.items[4:])
        else:
            chosen = hexagons.inside(found.xy, np.reshape(self.items, (-1, 2)))
        return np.asarray(chosen[snapshot.samples["object"].to_numpy()])


def _search(snapshot: Snapshot, text: str) -> Mask:
    """The trajectories through the state of this text, or else to objects that contain it."""
    exact = trajectories.through(snapshot, [state_key(text)])
    if exact.any():
        return exact
    compact = pc.replace_substring(snapshot.text_column, " ", "")
    matches = pc.match_substring(compact, text.replace(" ", "")).to_numpy(zero_copy_only=False)
    return np.asarray(matches[snapshot.samples["object"].to_numpy()])
