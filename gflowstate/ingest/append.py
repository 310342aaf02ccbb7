"""Adds to a stored run, a chunk per transaction, so that it always holds a whole part of its log."""

from bisect import bisect_left
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gflowstate.analysis.groups import Ints
from gflowstate.database import blocks
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, Row, Transaction
from gflowstate.database.schema import PAGE
from gflowstate.ingest.chunks import Chunk
from gflowstate.ingest.commits import Changes, Committer
from gflowstate.ingest.creation import Creation
from gflowstate.ingest.histories import LISTS, Entries, Properties, pages
from gflowstate.ingest.spool import Spool, differences, with_chunk
from gflowstate.ingest.steps import StepIndex
from gflowstate.progress import Progress

WHOLE_ENTRIES = 2_048
"""Histories up to this length are always stored whole. Neo4j rewrites a list to extend it, so
longer ones grow in `tail_` lists, which are folded in when they reach TAIL_ENTRIES."""
TAIL_ENTRIES = 256
FOLDED_ENTRIES = 200_000
"""Entries that one statement folds, and that one transaction folds by choice."""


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
    pairs = np.column_stack([chunk.keys[source], chunk.keys[target], np.arange(len(source))])
    stored = tx.run(
        "ingest/find_transitions", graph=graph, pairs=pairs[maybe].tolist(), lists=LISTS
    )
    _extend(tx, graph, index, pairs, stored)

    new = np.setdiff1d(
        np.arange(len(source)), np.array([row["number"] for row in stored], np.int64)
    )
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


def _extend(tx: Transaction, graph: int, index: StepIndex, pairs: Ints, stored: list[Row]) -> None:
    """Merge the chunk's steps into the transitions that already exist."""
    stored.sort(key=lambda row: row["number"])
    numbers = np.array([row["number"] for row in stored], np.int64)
    sizes = index.sizes(numbers)
    earliest = np.minimum.reduceat(index.steps(numbers).iteration, sizes.cumsum() - sizes).tolist()
    tails: list[Row] = []
    folds: list[list[Row]] = [[]]
    folded = 0
    for row, first in zip(stored, earliest, strict=True):
        row["earliest"], tail = first, len(row["tail"][0] or ())
        must = row["size"] < WHOLE_ENTRIES or first <= row["end"]
        if must or (tail >= TAIL_ENTRIES and folded < FOLDED_ENTRIES):
            folded += row["size"]
            if folded > len(folds) * FOLDED_ENTRIES:
                folds.append([])
            folds[-1].append(row)
        else:
            tails.append(row)
    for rows, fold in [(tails, False), *((rows, True) for rows in folds)]:
        if rows:
            _rewrite(tx, graph, index, pairs, rows, fold)


def _rewrite(
    tx: Transaction, graph: int, index: StepIndex, pairs: Ints, rows: list[Row], fold: bool
) -> None:
    numbers = [row["number"] for row in rows]
    steps, sizes = index.steps(numbers), index.sizes(numbers)
    entries = Entries.of_steps(np.repeat(numbers, sizes), steps)
    entries += Entries.of_stored(numbers, [row["tail"] for row in rows])
    if fold:
        main = tx.run("ingest/read_lists", graph=graph, pairs=pairs[numbers].tolist(), lists=LISTS)
        entries += Entries.of_stored(
            [row["number"] for row in main], [row["lists"] for row in main]
        )
    changed: list[list[Any]] = []
    derived = []
    samples = np.split(steps.sample, sizes.cumsum()[:-1])
    for row, lists, taken_by in zip(rows, entries.merged().lists(), samples, strict=True):
        iterations = lists["iterations"]
        properties: Properties = {
            f"tail_{name}": None if fold else lists.get(name) for name in LISTS
        }
        properties["count"] = row["count"] + len(taken_by)
        if not fold:
            properties["last"] = iterations[-1]
        else:
            properties |= {name: lists.get(name) for name in LISTS} | pages(lists)
            properties.update(graph=graph, first=iterations[0], last=iterations[-1])
            kept = min(row["size"], bisect_left(iterations, row["earliest"]))
            derived.append([*pairs[row["number"], :2].tolist(), kept // PAGE])
        changed.append([*pairs[row["number"]].tolist(), properties, taken_by.tolist()])
    tx.run("ingest/extend", graph=graph, pairs=changed, fold=fold)
    if fold:
        tx.run("database/derive", graph=graph, pairs=derived, page=PAGE)
