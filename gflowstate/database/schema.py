"""The graph's format version and indexes."""

from functools import cache

from gflowstate.database.connection import Database
from gflowstate.errors import DatabaseError

GRAPH_FORMAT = 3
INDEXED_TEXT_BYTES = 7_000
"""An index key ends at about 8 kB, and holds the run's name too."""


@cache
def ensure_schema(database: Database) -> None:
    database.administer("database/schema")
    database.administer("database/await_indexes")


def index_texts(database: Database, wanted: bool) -> None:
    """An index on texts would refuse a long one. Without it, queries start from the run's index."""
    try:
        database.administer("database/index_texts" if wanted else "database/unindex_texts")
        database.administer("database/await_indexes")
    except DatabaseError:  # a graph of an earlier format, or someone else's, has a long text
        database.administer("database/unindex_texts")
