"""Prepares the statements that create a chunk's new states, transitions and samples."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from gflowstate.analysis.statistics import Ints, Mask
from gflowstate.database.blocks import METRIC
from gflowstate.database.connection import Transaction
from gflowstate.database.schema import BOUNDS, ORIGIN_STEPS, PAGE
from gflowstate.ingest.chunks import Chunk
from gflowstate.ingest.histories import Entries, Properties, pages
from gflowstate.ingest.steps import Steps

SAMPLE_PROPERTIES = ("iteration", "reward", "log_reward", "loss", "log_pf", "log_pb")


@dataclass(frozen=True)
class Batch:
    """What one transaction creates."""

    parameters: dict[str, Any]
    repeated: list[list[int]]
    states: int
    moves: int

    def write(self, tx: Transaction) -> None:
        tx.run("ingest/create", **self.parameters)
        if self.repeated:
            tx.run(
                "database/derive", graph=self.parameters["graph"], pairs=self.repeated, page=PAGE
            )


@dataclass
class Creation:
    """Collects what one chunk adds to one graph."""

    chunk: Chunk
    graph: int
    run: str

    def __post_init__(self) -> None:
        self._bounds = {name: np.full(self.chunk.rows("samples"), np.nan) for name in BOUNDS}

    def batch(
        self, new_states: Mask, rows: Ints, steps: Steps, sizes: Ints, *, samples: bool
    ) -> Batch:
        """`rows` are the chunk's steps that first take each new transition. `steps` holds all the
        steps that ever take them, grouped alike, with `sizes` to a group."""
        chunk = self.chunk
        source, target = chunk.source[rows], chunk.target[rows]
        objects = chunk.visits[chunk.ends - 1] if samples else source[:0]
        # The statement numbers its nodes: first those that it creates, then those that it finds.
        created = np.flatnonzero(new_states)
        found = np.setdiff1d(np.concatenate([source, target, objects]), created)
        number = np.zeros(len(chunk.keys), np.int64)
        number[np.concatenate([created, found])] = np.arange(len(created) + len(found))

        entries = Entries.of_steps(np.repeat(np.arange(len(rows)), sizes), steps).merged()
        self._bound(rows, entries, sizes)
        once = (sizes == 1) & (source != target)
        others = self._transitions(
            rows[~once],
            entries.take(~once[entries.transition]),
            steps.sample[np.repeat(~once, sizes)],
            sizes[~once],
        )
        moves, stops = [], []
        for a, b, properties in zip(
            number[source[~once]].tolist(), number[target[~once]].tolist(), others, strict=True
        ):
            if a == b:
                del properties["samples"]  # they are those that end at the state
                stops.append([a, properties])
            else:
                moves.append([a, b, properties])
        parameters = {
            "graph": self.graph,
            "run": self.run,
            "keys": chunk.keys[created].tolist(),
            "texts": [chunk.texts[code] for code in created.tolist()],
            "found": chunk.keys[found].tolist(),
            **self._moves_taken_once(rows[once], entries.take(once[entries.transition]), number),
            "moves": moves,
            "stops": stops,
            **self._samples(number[objects]),
        }
        pairs = np.column_stack([chunk.keys[source], chunk.keys[target], np.zeros_like(source)])
        return Batch(
            parameters, pairs[sizes > 1].tolist(), len(created), int((source != target).sum())
        )

    def blocks(self) -> dict[str, dict[str, pa.Table]]:
        """The chunk's blocks that have rows, once all its transitions are prepared."""
        blocks = {kind: dict(parts) for kind, parts in self.chunk.blocks.items()}
        blocks["samples"]["bounds"] = pa.table(self._bounds)
        return {kind: parts for kind, parts in blocks.items() if self.chunk.rows(kind)}

    def _origins(self, rows: Ints) -> list[int]:
        owners = self.chunk.steps.sample
        origins = owners[rows] * ORIGIN_STEPS + rows - np.searchsorted(owners, owners[rows])
        return list(origins.tolist())

    def _moves_taken_once(self, rows: Ints, entries: Entries, number: Ints) -> dict[str, Any]:
        chunk = self.chunk
        return {
            "once_source": number[chunk.source[rows]].tolist(),
            "once_target": number[chunk.target[rows]].tolist(),
            "once_action": chunk.actions.take(rows).to_pylist(),
            "once_origin": self._origins(rows),
            "once_sample": chunk.steps.sample[rows].tolist(),
            "once_iteration": entries.iterations.tolist(),
            "once_log_pf": entries.log_pf.tolist(),
            "once_log_pb": entries.log_pb.tolist(),
        }

    def _transitions(
        self, rows: Ints, entries: Entries, samples: Ints, sizes: Ints
    ) -> list[Properties]:
        stored = entries.lists()
        taken_by = samples.tolist()
        spans = pairwise([0, *sizes.cumsum().tolist()])
        actions = self.chunk.actions.take(rows).to_pylist()
        for properties, action, origin, (a, b) in zip(
            stored, actions, self._origins(rows), spans, strict=True
        ):
            properties["run"] = self.run
            properties["action"] = action
            properties["count"] = b - a
            properties["origin"] = origin
            properties["samples"] = taken_by[a:b]
            if b - a > 1:
                iterations = properties["iterations"]
                properties.update(graph=self.graph, first=iterations[0], last=iterations[-1])
                properties.update(pages(properties))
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

    def _samples(self, objects: Ints) -> dict[str, Any]:
        """All of the chunk's, or none if there are no `objects`."""
        chunk = self.chunk
        table = chunk.samples.slice(0, len(objects))
        names = [name for name in table.column_names if name.startswith(METRIC)]
        labels = [name.replace(METRIC, "metric_", 1).replace("\0", "") for name in names]
        metrics = zip(*(table[name].to_pylist() for name in names), strict=True)
        starts = [0, *chunk.ends[: len(objects)].tolist()]
        return {
            "first_sample": chunk.starts["samples"],
            "object": objects.tolist(),
            **{name: table[name].to_pylist() for name in SAMPLE_PROPERTIES},
            "metrics": [dict(zip(labels, row, strict=True)) for row in metrics],
            "visits": chunk.keys[chunk.visits[: starts[-1]]].tolist(),
            "starts": starts,
        }
