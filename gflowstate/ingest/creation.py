"""Prepares the statements that create a chunk's new states, transitions and samples."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gflowstate.database.blocks import METRIC
from gflowstate.database.schema import BOUNDS, ORIGIN_STEPS
from gflowstate.ingest.chunks import Chunk, Ints, Steps
from gflowstate.ingest.histories import Entries, Properties, pages

SAMPLE_PROPERTIES = ("iteration", "reward", "log_reward", "loss", "log_pf", "log_pb")


@dataclass
class Creation:
    """Collects what one chunk adds to one graph."""

    chunk: Chunk
    graph: int
    run: str

    def __post_init__(self) -> None:
        self._bounds = {name: np.full(self.chunk.rows("samples"), np.nan) for name in BOUNDS}

    def parameters(
        self, new_states: NDArray[np.bool_], rows: Ints, steps: Steps, sizes: Ints, *, samples: bool
    ) -> dict[str, Any]:
        """For `ingest/create`.

        `rows` are the chunk's steps that first take each new transition. `steps` holds all the
        steps that ever take them, grouped alike, with `sizes` to a group.
        """
        chunk = self.chunk
        source, target = chunk.source[rows], chunk.target[rows]
        objects = chunk.visits[chunk.ends - 1] if samples else source[:0]
        # The statement numbers its nodes: first those that it creates, then those that it finds.
        created = np.flatnonzero(new_states)
        found = np.setdiff1d(np.concatenate([source, target, objects]), created)
        number = np.zeros(len(chunk.keys), np.int64)
        number[np.concatenate([created, found])] = np.arange(len(created) + len(found))
        moves, stops = [], []
        transitions = self._transitions(rows, steps, sizes)
        for a, b, properties in zip(
            number[source].tolist(), number[target].tolist(), transitions, strict=True
        ):
            if a == b:
                del properties["samples"]  # they are those that end at the state
                stops.append([a, properties])
            else:
                moves.append([a, b, properties])
        return {
            "graph": self.graph,
            "run": self.run,
            "keys": chunk.keys[created].tolist(),
            "texts": [chunk.texts[code] for code in created.tolist()],
            "found": chunk.keys[found].tolist(),
            "moves": moves,
            "stops": stops,
            "samples": list(zip(number[objects].tolist(), self._samples(), strict=True))
            if samples
            else [],
        }

    def blocks(self) -> dict[str, dict[str, pa.Table]]:
        """The chunk's blocks that have rows, once all its transitions are prepared."""
        blocks = {kind: dict(parts) for kind, parts in self.chunk.blocks.items()}
        blocks["samples"]["bounds"] = pa.table(self._bounds)
        return {kind: parts for kind, parts in blocks.items() if self.chunk.rows(kind)}

    def _transitions(self, rows: Ints, steps: Steps, sizes: Ints) -> list[Properties]:
        entries = Entries.of_steps(np.repeat(np.arange(len(rows)), sizes), steps).merged()
        stored = entries.lists()
        taken_by = steps.sample.tolist()
        spans = pairwise([0, *sizes.cumsum().tolist()])
        owners = self.chunk.steps.sample
        origins = owners[rows] * ORIGIN_STEPS + rows - np.searchsorted(owners, owners[rows])
        for properties, row, origin, (a, b) in zip(
            stored, rows.tolist(), origins.tolist(), spans, strict=True
        ):
            properties["run"] = self.run
            properties["action"] = self.chunk.actions[row]
            properties["count"] = b - a
            properties["origin"] = origin
            properties["samples"] = taken_by[a:b]
            if b - a > 1:
                iterations = properties["iterations"]
                properties.update(graph=self.graph, first=iterations[0], last=iterations[-1])
                properties.update(pages(properties))
        self._bound(rows, entries, sizes)
        return stored

    def _bound(self, rows: Ints, entries: Entries, sizes: Ints) -> None:
        """Note on each sample the extremes of the transitions that it alone took."""
        once = sizes[entries.transition] == 1
        first_steps = rows[entries.transition[once]]
        owner = self.chunk.steps.sample[first_steps] - self.chunk.starts["samples"]
        stop = self.chunk.source[first_steps] == self.chunk.target[first_steps]
        for name in ("log_pf", "log_pb", "counts"):
            values = getattr(entries, name)[once].astype(np.float64)
            with np.errstate(invalid="ignore"):
                np.fmax.at(self._bounds[f"{name}_high"], owner[~stop], values[~stop])
                np.fmin.at(self._bounds[f"{name}_low"], owner[~stop], values[~stop])
            if name != "log_pb":
                self._bounds[f"{name}_stop"][owner[stop]] = values[stop]

    def _samples(self) -> list[Properties]:
        chunk = self.chunk
        table = chunk.samples
        names = [*SAMPLE_PROPERTIES, *(n for n in table.column_names if n.startswith(METRIC))]
        labels = [name.replace(METRIC, "metric_", 1).replace("\0", "") for name in names]
        visited = chunk.keys[chunk.visits].tolist()
        spans = pairwise([0, *chunk.ends.tolist()])
        values = zip(*(table[name].to_pylist() for name in names), strict=True)
        return [
            dict(
                zip(labels, row, strict=True),
                run=self.run,
                graph=self.graph,
                id=sample,
                path=visited[a:b],
            )
            for sample, (row, (a, b)) in enumerate(
                zip(values, spans, strict=True), chunk.starts["samples"]
            )
        ]


class StepIndex:
    """Finds all steps of given transitions."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._order = np.argsort(steps.pair, kind="stable")
        sorted_pairs = steps.pair[self._order]
        is_first = np.ones(len(sorted_pairs), bool)
        is_first[1:] = sorted_pairs[1:] != sorted_pairs[:-1]
        self._starts = np.append(np.flatnonzero(is_first), len(is_first))
        firsts = self._order[self._starts[:-1]]
        self._groups = np.argsort(firsts)
        self.firsts: Ints = firsts[self._groups]
        """The step that first takes each transition, ascending. Transitions are numbered alike."""

    def sizes(self, transitions: Any) -> Ints:
        groups = self._groups[transitions]
        sizes: Ints = self._starts[groups + 1] - self._starts[groups]
        return sizes

    def steps(self, transitions: Any) -> Steps:
        sizes = self.sizes(transitions)
        shift = self._starts[self._groups[transitions]] - (sizes.cumsum() - sizes)
        return self._steps.take(self._order[np.arange(sizes.sum()) + np.repeat(shift, sizes)])
