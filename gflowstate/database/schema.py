"""The graph's format version and indexes."""

from functools import cache
from hashlib import blake2b

from gflowstate.database.connection import Database
from gflowstate.database.statements import statement

GRAPH_FORMAT = 2

PAGE = 64
"""Entries of a history that one summary covers, and one GFlowPage holds."""
ORIGIN_STEPS = 2**17
"""A transition's `origin` is its first sample's number times this, plus its step in that sample."""
BOUNDS = (
    *(f"{name}_{end}" for name in ("log_pf", "log_pb", "counts") for end in ("high", "low")),
    "log_pf_stop",
    "counts_stop",
)
"""Per sample, the extremes of the transitions that it alone had taken when it was stored. Those
taken once are most of a sparse run, and too many to index one by one."""


def state_key(text: str) -> int:
    """States are indexed by a 64-bit hash, since index keys end at 8 kB."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


@cache
def ensure_schema(database: Database) -> None:
    for command in statement("database/schema").split(";"):
        with database.session() as session:
            session.execute_write(lambda tx, text: tx.run(text).consume(), command)
