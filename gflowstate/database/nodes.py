"""Points queries to a run's states and transitions.

Each index on states adds a tenth to a sparse run's disk, so they have none on their keys. They are
found by their texts, many at once, and queries then take Neo4j's own ids for them.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.columns import NONE, Columns
from gflowstate.analysis.statistics import Ints, batches
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database

LOOKUP_BYTES = 16 * 2**20
ID_BYTES = 100


def element_ids(
    database: Database, info: RunInfo, columns: Columns, keys: Ints
) -> list[str | None]:
    """None for a state that has no node. They hold for as long as this graph of the run does."""
    sizes = ID_BYTES + pc.binary_length(columns.text_column(keys)).to_numpy()
    ids: list[str | None] = []
    for texts in map(columns.texts_of, batches(keys, sizes, LOOKUP_BYTES)):
        (row,) = database.read("database/element_ids", run=info.name, texts=texts)
        found = dict(zip(row["texts"], row["ids"], strict=True))
        ids += map(found.get, texts)
    return ids


def ends(columns: Columns, transitions: Ints) -> Ints:
    """The sorted keys of their sources and targets."""
    keys = np.union1d(*columns.ends(transitions))
    return np.extract(keys != NONE, keys)


def placed(columns: Columns, transitions: Ints, keys: Ints) -> dict[str, Any]:
    """The parameters that name the transitions' ends by their places among these sorted keys."""
    source, target = columns.ends(transitions)
    return {
        "ids": transitions.tolist(),
        "sources": np.searchsorted(keys, source).tolist(),
        "targets": pa.array(np.searchsorted(keys, target), mask=target == NONE).to_pylist(),
    }
