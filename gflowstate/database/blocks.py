"""Columns kept in Neo4j as compressed Arrow tables, for data that is read in bulk.

A block covers the rows `start` to `end` (excluded) of one kind, in several named parts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from gflowstate.database.connection import Database, Transaction

METRIC = "metric:"
"""Prefix of the columns that hold custom metrics."""


@dataclass(frozen=True)
class Block:
    start: int
    end: int
    parts: dict[str, pa.Table]


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def encode_all(parts: Mapping[str, pa.Table]) -> dict[str, bytes]:
    return {name: encode(table) for name, table in parts.items()}


def decode(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    """Columns that a table lacks are null in its rows."""
    return pa.concat_tables(tables, promote_options="default")


def put_block(
    tx: Transaction, graph: int, kind: str, start: int, end: int, parts: Mapping[str, bytes]
) -> None:
    properties = {**parts, "bytes": sum(map(len, parts.values()))}
    tx.run("database/put_block", graph=graph, kind=kind, start=start, end=end, parts=properties)


def extend_blocks(
    tx: Transaction, graph: int, kind: str, start: int, parts: Mapping[str, pa.Table]
) -> None:
    """Add rows. They join the last block if it is small, or a live run would leave thousands."""
    end = start + parts[kind].num_rows
    for last in tx.run(
        "database/small_block", graph=graph, kind=kind, end=start, parts=list(parts)
    ):
        stored = zip(parts, map(decode, last["parts"]), strict=True)
        parts = {name: concatenate([table, parts[name]]) for name, table in stored}
        start = last["start"]
    put_block(tx, graph, kind, start, end, encode_all(parts))


def read_blocks(
    database: Database, graph: int, kind: str, parts: Sequence[str], after: int = 0, page: int = 50
) -> Iterator[Block]:
    """The blocks that hold rows from `after` on, in order."""
    while True:
        rows = database.read(
            "database/blocks", graph=graph, kind=kind, parts=list(parts), after=after, n=page
        )
        for row in rows:
            tables = dict(zip(parts, map(decode, row["parts"]), strict=True))
            yield Block(row["start"], row["end"], tables)
            after = row["end"]
        if len(rows) < page:
            return
