"""Transactions on one graph that take effect exactly once."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, Transaction
from gflowstate.errors import DatabaseError

Changes = dict[str, Any]


class Committer:
    def __init__(self, database: Database, info: RunInfo) -> None:
        self.database = database
        self.info = info

    def commit(self, work: Callable[[Transaction], Changes]) -> None:
        """Run `work`, and give the run the properties that it returns, in one transaction.

        The run's version shows whether another writer came between, and the stamp whether an
        attempt that seemed to fail had succeeded.
        """
        stamp = secrets.token_hex(8)
        graph, version = self.info.graph, self.info.version

        def once(tx: Transaction) -> RunInfo:
            found = tx.run("database/hold_run", graph=graph)
            if found and found[0]["run"].get("stamp") == stamp:
                return RunInfo.of(found[0]["run"])
            if not found or found[0]["run"]["version"] != version:
                raise DatabaseError(
                    f"Run {self.info.name!r} was changed by another command. Import again."
                )
            changes: Changes = work(tx) | {"version": version + 1}
            tx.run("ingest/update_run", graph=graph, changes=changes | {"stamp": stamp})
            return replace(self.info, **changes)

        self.info = self.database.transact(once)
