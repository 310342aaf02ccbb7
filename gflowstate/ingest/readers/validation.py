"""Validation sets: CSV, TSV, Parquet or JSON Lines."""

import math
from collections.abc import Iterator
from typing import Any

from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.tables import Row, converted, object_fields, open_table
from gflowstate.logger.records import FieldError, Record

TOTALS = ("total", "totals", "grand total", "sum")


def read_validation_table(reader: Reader) -> Iterator[tuple[str, Any]]:
    table = open_table(reader)
    if "state" not in table.columns or not {"reward", "log_reward"} & set(table.columns):
        raise reader.error("header", "a validation set needs 'state', and 'reward' or 'log_reward'")

    rewards: list[float] = []

    def entry(row: Row) -> Record:
        fields = object_fields(reader, table, row, frozenset({"state"}))
        reward: Any = fields.get("reward", fields.get("log_reward", math.nan))
        if (
            str(row["state"]).strip(" :").lower() in TOTALS
            and len(rewards) > 1
            and math.isclose(reward, sum(rewards), rel_tol=1e-3)
        ):
            raise FieldError("state", "seems to be a total of the rows above. Remove this row")
        rewards.append(reward)
        return {"kind": "validation", "state": row["state"], **fields}

    return converted(reader, table, entry)
