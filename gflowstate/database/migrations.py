"""Brings a graph of an earlier format up to date, in place. Its lists and samples are not touched."""

from functools import partial

import numpy as np

from gflowstate.database.connection import Database, Transaction
from gflowstate.database.schema import GRAPH_FORMAT, PAGE, ensure_schema

TRANSACTION_STEPS = 200_000


def upgrade(database: Database, graph: int) -> None:
    """Format 1 lacks what `database/derive` stores.

    Every step can be repeated, so an upgrade that is cut short, or meets another, does no harm.
    """
    ensure_schema(database)
    database.transact(partial(_while_held, "database/begin_upgrade", graph, format=GRAPH_FORMAT))
    (found,) = database.read("database/repeated", graph=graph)
    counts = np.array(found["counts"], np.int64)
    pairs = np.column_stack([found["sources"], found["targets"], np.zeros_like(counts)])
    for part in np.split(pairs, np.flatnonzero(np.diff(counts.cumsum() // TRANSACTION_STEPS)) + 1):
        database.transact(
            partial(_while_held, "database/derive", graph, pairs=part.tolist(), page=PAGE)
        )
    database.write("database/end_upgrade", graph=graph)


def _while_held(name: str, graph: int, tx: Transaction, **parameters: object) -> None:
    found = tx.run("database/hold_run", graph=graph)
    if found and found[0]["run"]["status"] != "deleting":
        tx.run(name, graph=graph, **parameters)
