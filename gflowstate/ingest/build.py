"""Writes a whole new graph. It stays invisible until its last transaction."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gflowstate.database import blocks
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, Transaction
from gflowstate.ingest.chunks import Chunk
from gflowstate.ingest.commits import Changes, Committer
from gflowstate.ingest.creation import Batch, Creation
from gflowstate.ingest.spool import Spool, differences, with_chunk
from gflowstate.ingest.steps import StepIndex, Steps
from gflowstate.progress import Progress

STATEMENT_STEPS = 200_000
Work = Callable[[Transaction], Changes]


def build(
    database: Database, spool: Spool, info: RunInfo, replaced: RunInfo | None, progress: Progress
) -> RunInfo:
    """Store the spool as the run that `info` describes, in place of `replaced`."""
    info = replace(info, graph=secrets.randbits(31))
    # While the old graph exists, queries by name must see it alone.
    label = f"{info.name} (new, {info.graph})" if replaced else info.name
    database.write("ingest/create_run", run=asdict(info))
    committer = Committer(database, info)
    plan = _Plan(spool, info, label)
    # The next statement is prepared while the server runs this one.
    with ThreadPoolExecutor(1) as writer:
        running: Future[None] | None = None
        for work in plan.transactions():
            if running:
                running.result()
            running = writer.submit(committer.commit, work)
            progress("Writing the graph", plan.fraction)
        if running:
            running.result()

    def publish(tx: Transaction) -> Changes:
        if replaced:
            tx.run("database/retire", graph=replaced.graph)
        tx.run("ingest/publish_run", graph=info.graph)
        return differences(info, plan.info) | {"status": "renaming" if replaced else "complete"}

    committer.commit(publish)
    progress("Writing the graph", 1.0)
    return committer.info


class _Plan:
    """Writes each transition once, with its whole history, in the chunk that first takes it."""

    def __init__(self, spool: Spool, info: RunInfo, label: str) -> None:
        self.fraction = 0.0
        self._spool, self._label = spool, label
        steps = Steps(*(np.empty(spool.steps, kind) for kind in "qqqdd"))
        keys = np.empty(spool.states, np.int64)
        objects, validation = [], []
        step = state = 0
        for chunk in spool:
            for whole, part in zip(vars(steps).values(), vars(chunk.steps).values(), strict=True):
                whole[step : step + len(part)] = part
            keys[state : state + len(chunk.keys)] = chunk.keys
            step, state = step + len(chunk.source), state + len(chunk.keys)
            objects.append(chunk.blocks["samples"]["objects"]["key"].to_numpy().copy())
            validation.append(chunk.blocks["validation"]["validation"]["key"].to_numpy().copy())
        self._is_new = np.zeros(len(keys), bool)
        self._is_new[np.unique(keys, return_index=True)[1]] = True
        del keys
        self._index = StepIndex(steps)
        self.info = replace(
            info,
            states=int(self._is_new.sum()),
            objects=len(np.unique(np.concatenate(objects))),
            validation=len(np.unique(np.concatenate(validation))),
        )

    def transactions(self) -> Iterator[Work]:
        step = state = 0
        for number, chunk in enumerate(self._spool):
            self.fraction = number / self._spool.chunks
            yield from self._chunk(chunk, step, self._is_new[state : state + len(chunk.keys)])
            step, state = step + len(chunk.source), state + len(chunk.keys)
            self.info = with_chunk(self.info, chunk)

    def _chunk(self, chunk: Chunk, step: int, new_states: NDArray[np.bool_]) -> Iterator[Work]:
        index = self._index
        creation = Creation(chunk, self.info.graph, self._label)
        new = np.arange(*np.searchsorted(index.firsts, [step, step + len(chunk.source)]))
        cuts = np.flatnonzero(np.diff(index.sizes(new).cumsum() // STATEMENT_STEPS)) + 1
        for number, part in enumerate(np.split(new, cuts)):
            last = number == len(cuts)
            batch = creation.batch(
                new_states & (number == 0),
                index.firsts[part] - step,
                index.steps(part),
                index.sizes(part),
                samples=last,
            )
            self.info = replace(self.info, transitions=self.info.transitions + batch.moves)
            encoded = [
                (
                    kind,
                    chunk.starts[kind],
                    chunk.starts[kind] + chunk.rows(kind),
                    blocks.encode_all(parts),
                )
                for kind, parts in (creation.blocks().items() if last else ())
            ]
            yield partial(_write, self.info.graph, batch, encoded)


def _write(
    graph: int,
    batch: Batch,
    encoded: list[tuple[str, int, int, dict[str, bytes]]],
    tx: Transaction,
) -> Changes:
    batch.write(tx)
    for block in encoded:
        blocks.put_block(tx, graph, *block)
    return {}
