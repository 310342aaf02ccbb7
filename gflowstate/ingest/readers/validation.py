"""Validation sets: CSV, TSV, Parquet or JSON Lines."""

from collections.abc import Iterator
from typing import Any

from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.tables import Row, converted, object_fields, open_table
from gflowstate.ingest.records import Record


def read_validation_table(reader: Reader) -> Iterator[tuple[str, Any]]:
    table = open_table(reader)
    if "state" not in table.columns or not {"reward", "log_reward"} & set(table.columns):
        raise reader.error("header", "a validation set needs 'state', and 'reward' or 'log_reward'")

    def entry(row: Row) -> Record:
        fields = object_fields(reader, table, row, frozenset({"state"}))
        return {"kind": "validation", "state": row["state"], **fields}

    return converted(reader, table, entry)
