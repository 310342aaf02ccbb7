"""A run's columns in Neo4j: each table in blocks of rows, as Parquet.

A block never changes. A version of a run lists its blocks, so a reader gets one whole version, or
learns that it is out of date.
"""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from operator import attrgetter

import pyarrow as pa
import pyarrow.parquet as pq

from gflowstate.analysis.columns import Columns, contiguous, stacked
from gflowstate.database.catalogue import RunInfo, damaged, require_run
from gflowstate.database.connection import Database

BLOCK_BYTES = 8 * 2**20
"""Before compression."""
BLOCKS_PER_READ = 8
PREFIX = "columns "
COUNTING = ("key", "source", "target", "transition", "iteration")


@dataclass(frozen=True)
class Stored:
    info: RunInfo
    columns: Columns


def encode(table: pa.Table) -> bytes:
    # Keys mostly count up, and a state's text mostly starts as the one before it does.
    encodings = dict.fromkeys(COUNTING, "DELTA_BINARY_PACKED") | {"text": "DELTA_BYTE_ARRAY"}
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        use_dictionary=False,
        column_encoding=encodings,
        write_statistics=False,
    )
    return bytes(sink.getvalue())


def decode(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def put(database: Database, graph: int, name: str, data: bytes) -> None:
    database.write("database/put_block", graph=graph, name=name, data=data)


def get(database: Database, graph: int, names: list[str]) -> dict[str, bytes]:
    rows = database.read("database/blocks", graphs=[graph], names=names)
    return {row["name"]: row["data"] for row in rows}


def store(database: Database, info: RunInfo, columns: Columns) -> RunInfo:
    """Write the rows that the run's blocks lack. They count once the returned version is saved."""
    listed, parts = json.loads(info.blocks), {}
    for name, table in columns.tables.items():
        blocks = listed.setdefault(name, [])
        start = sum(rows for _, rows in blocks)
        most = max(1, BLOCK_BYTES * table.num_rows // max(1, table.nbytes))
        # Small blocks join those after them, or a live run would leave thousands.
        while blocks and blocks[-1][1] <= table.num_rows - start <= most - blocks[-1][1]:
            start -= blocks.pop()[1]
        for first in range(start, table.num_rows, most):
            part, block = table.slice(first, most), f"{PREFIX}{secrets.token_hex(8)}"
            parts[block] = part
            blocks.append([block, part.num_rows])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda block: put(database, info.graph, block, encode(parts[block])), parts))
    return replace(info, blocks=json.dumps(listed))


def prune(database: Database, info: RunInfo) -> None:
    kept = [block for blocks in json.loads(info.blocks).values() for block, _ in blocks]
    database.write("database/delete_blocks", graph=info.graph, prefix=PREFIX, kept=kept)


def load(database: Database, info: RunInfo, earlier: Stored | None = None) -> Stored:
    """This version or a later one. Only the blocks that `earlier` did not have are read."""
    while (columns := _read(database, info, earlier)) is None:
        if (latest := require_run(database, info.name)) == info:
            raise damaged(info)
        info = latest
    return Stored(info, columns)


def _read(database: Database, info: RunInfo, earlier: Stored | None) -> Columns | None:
    content = attrgetter("blocks", "config", "condition")
    if earlier and content(earlier.info) == content(info):
        return earlier.columns
    held = json.loads(earlier.info.blocks) if earlier else {}
    tables = dict(Columns().tables)
    for name, blocks in json.loads(info.blocks).items():
        shared = [old for old, new in zip(held.get(name, ()), blocks, strict=False) if old == new]
        parts = [tables[name]]
        if earlier and shared:
            parts.append(earlier.columns.tables[name].slice(0, sum(rows for _, rows in shared)))
        for start in range(len(shared), len(blocks), BLOCKS_PER_READ):
            names = [block for block, _ in blocks[start : start + BLOCKS_PER_READ]]
            if len(found := get(database, info.graph, names)) < len(names):
                return None
            try:
                parts += [decode(found[block]) for block in names]
            except pa.ArrowInvalid:
                raise damaged(info) from None
        whole, parts = {name: stacked(parts)}, []
        tables |= contiguous(whole)
    columns = Columns(tables, json.loads(info.config), condition_metric=info.condition)
    return columns if columns.size("samples") else None
