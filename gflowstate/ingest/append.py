"""Adds to a stored run, a chunk per transaction, so that it always holds a whole part of its log."""

from dataclasses import replace
from functools import partial

import numpy as np

from gflowstate.database import blocks
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, Transaction
from gflowstate.ingest.chunks import Chunk
from gflowstate.ingest.commits import Changes, Committer
from gflowstate.ingest.creation import Creation
from gflowstate.ingest.extension import Extension
from gflowstate.ingest.spool import Spool, differences, with_chunk
from gflowstate.ingest.steps import StepIndex
from gflowstate.progress import Progress


def append(database: Database, spool: Spool, info: RunInfo, progress: Progress) -> RunInfo:
    committer = Committer(database, info)
    validation: set[int] = set()
    for number, chunk in enumerate(spool, 1):
        info = with_chunk(committer.info, chunk)
        if chunk.rows("validation"):
            stored = blocks.read_blocks(
                database,
                info.graph,
                "validation",
                ["validation"],
                after=chunk.starts["validation"] if validation else 0,
            )
            for parts in [*(block.parts for block in stored), chunk.blocks["validation"]]:
                validation.update(parts["validation"]["key"].to_pylist())
            info = replace(info, validation=len(validation))
        info = replace(info, status="complete" if number == spool.chunks else "partial")
        committer.commit(partial(_append_chunk, chunk, committer.info, info))
        progress("Adding to the graph", number / spool.chunks)
    return committer.info


def _append_chunk(chunk: Chunk, before: RunInfo, after: RunInfo, tx: Transaction) -> Changes:
    graph = before.graph
    (known,) = tx.run("ingest/find_states", graph=graph, keys=chunk.keys.tolist())
    exists = np.isin(chunk.keys, np.array(known["keys"], np.int64))
    index = StepIndex(chunk.steps)
    source, target = chunk.source[index.firsts], chunk.target[index.firsts]
    maybe = np.flatnonzero(exists[source] & exists[target])
    pairs = np.column_stack([chunk.keys[source], chunk.keys[target]])
    new = np.setdiff1d(np.arange(len(source)), Extension(tx, graph, index, pairs).extend(maybe))
    creation = Creation(chunk, graph, before.name)
    batch = creation.batch(
        ~exists, index.firsts[new], index.steps(new), index.sizes(new), samples=True
    )
    batch.write(tx)
    for kind, parts in creation.blocks().items():
        blocks.extend_blocks(tx, graph, kind, chunk.starts[kind], parts)
    objects = set(chunk.blocks["samples"]["objects"]["key"].to_pylist())
    return differences(before, after) | {
        "states": before.states + batch.states,
        "transitions": before.transitions + batch.moves,
        "objects": before.objects + len(objects.difference(known["objects"])),
    }
