"""Owns the driver: connecting, transactions, retries and plain error messages."""

import atexit
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import neo4j
from neo4j import exceptions

from gflowstate.database.server.local import Address, LocalServer, configured_address
from gflowstate.database.statements import statement
from gflowstate.errors import DatabaseError, shorten

T = TypeVar("T")
Row = dict[str, Any]
RETRY_SECONDS = 5.0

# The driver logs each retry; the error that ends them is reported instead.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class _Quiet(list[Any]):
    """The driver formats every parameter for its debug log, even when that log is off."""

    def __repr__(self) -> str:
        return f"({len(self)} items)"


class Transaction:
    def __init__(self, inner: neo4j.ManagedTransaction | neo4j.Transaction) -> None:
        self._inner = inner

    def run(self, name: str, /, **parameters: Any) -> list[Row]:
        """Run the named .cypher file."""
        quiet = {key: _Quiet(x) if type(x) is list else x for key, x in parameters.items()}
        result = self._inner.run("CYPHER 5\n" + statement(name), quiet)
        keys = result.keys()
        return [dict(zip(keys, record, strict=True)) for record in result]


class Database:
    def __init__(self, address: Address) -> None:
        self.address = address
        if "@" in address.uri:
            raise DatabaseError(
                "NEO4J_URI must not hold credentials: use NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        try:
            self._driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password),
                max_transaction_retry_time=RETRY_SECONDS,
                connection_timeout=10,
                liveness_check_timeout=30,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (exceptions.ConfigurationError, ValueError):
            raise DatabaseError(
                f"NEO4J_URI is {address.uri!r}; it should look like neo4j://host:7687."
            ) from None
        atexit.register(self._driver.close)

    @contextmanager
    def session(self, *, read_only: bool = False) -> Iterator[neo4j.Session]:
        """Sessions share bookmarks, so on a cluster each sees what the others wrote."""
        with (
            self._plain_errors(),
            self._driver.session(
                database=self.address.database,
                bookmark_manager=self._driver.execute_query_bookmark_manager,
                default_access_mode=neo4j.READ_ACCESS if read_only else neo4j.WRITE_ACCESS,
            ) as session,
        ):
            yield session

    def read(self, name: str, /, **parameters: Any) -> list[Row]:
        with self.session(read_only=True) as session:
            return session.execute_read(lambda tx: Transaction(tx).run(name, **parameters))

    def write(self, name: str, /, **parameters: Any) -> list[Row]:
        return self.transact(lambda tx: tx.run(name, **parameters))

    def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in one write transaction. It may be retried, so it must be idempotent."""
        with self.session() as session:
            return session.execute_write(lambda tx: work(Transaction(tx)))

    def administer(self, name: str, /, **parameters: Any) -> None:
        """Run statements that manage their own transactions, such as those that change indexes."""
        with self.session() as session:
            for command in statement(name).split(";"):
                session.run("CYPHER 5\n" + command, parameters).consume()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        uri = self.address.uri
        try:
            yield
        except exceptions.AuthError:
            raise DatabaseError(
                f"Neo4j at {uri} refused the login. Check NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except (exceptions.ServiceUnavailable, exceptions.SessionExpired):
            raise DatabaseError(
                f"Neo4j at {uri} does not answer. Check that it is running, then try again."
            ) from None
        except exceptions.Neo4jError as error:
            raise DatabaseError(f"Neo4j at {uri}: {shorten(error.message or '', 400)}") from error


_open: dict[Address, Database] = {}
_opening = threading.Lock()


def connect(*, start: bool = True) -> Database:
    """The configured server, or else the local one, which is started if `start` allows."""
    address = configured_address() or (LocalServer().start() if start else LocalServer().address())
    if address is None:
        raise DatabaseError("The local Neo4j is stopped. Start it with `gflowstate db start`.")
    with _opening:
        if address not in _open:
            _open[address] = Database(address)
        return _open[address]
