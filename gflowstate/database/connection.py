"""Owns the driver: connecting, transactions, retries and plain error messages."""

import atexit
import logging
import random
import threading
import time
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
FAILOVER_SECONDS = 90.0
"""A cluster takes 20 s or more just to notice that it has lost its leader."""
BRIEF_SECONDS = 2.0
FIRST_PAUSE, LONGEST_PAUSE = 0.01, 2.0
UNREACHABLE = (exceptions.ServiceUnavailable, exceptions.SessionExpired)

# The driver logs each failure; the error that ends the retries is reported instead.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class _Quiet(list[Any]):
    """The driver formats every parameter for its debug log, even when that log is off."""

    def __repr__(self) -> str:
        return f"({len(self)} items)"


class TooLargeError(OSError):
    """The driver takes it for a broken connection, and drops that with all that is still to come."""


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
    def __init__(self, address: Address, server: LocalServer | None = None) -> None:
        """`server` is given if the address is that of the private one."""
        self.address, self.server = address, server
        if "@" in address.uri:
            raise DatabaseError(
                "NEO4J_URI must not hold credentials: use NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        self._driver = self._new_driver()
        self._has_answered = False
        self._writers: set[neo4j.Session] = set()
        atexit.register(self._driver.close)

    @contextmanager
    def session(self, *, read_only: bool = False) -> Iterator[neo4j.Session]:
        self.revive()
        with self._plain_errors(), self._session(self._driver, read_only) as session:
            if not read_only:
                self._writers.add(session)
            try:
                yield session
            finally:
                self._writers.discard(session)

    @contextmanager
    def metered(self, size: int, seconds: float) -> Iterator[neo4j.Transaction]:
        """A read transaction that raises TooLargeError once it has received `size` bytes.

        It has a connection of its own, which is dropped at the end with whatever is left unread.
        """
        received = 0

        def receive(buffer: memoryview, most: int) -> int:
            nonlocal received
            received += (count := int(unmetered(buffer, most)))
            if received > size:
                raise TooLargeError
            return count

        with self._plain_errors(), self._new_driver() as driver:
            session = self._session(driver, read_only=True)
            transaction = session.begin_transaction(timeout=seconds)
            # The driver has no such limit, and reads a value whole before it hands it over.
            connection: Any = session._connection
            unmetered, connection.socket.recv_into = connection.socket.recv_into, receive
            try:
                yield transaction
            except UNREACHABLE:
                if received > size:
                    raise TooLargeError from None
                raise
            finally:
                connection.kill()
                session.close()

    def revive(self) -> None:
        """Start a private server that has died, unless a writer has lost its lock with it."""
        if self.server and not self._writers:
            self.server.revive()

    def read(self, name: str, /, **parameters: Any) -> list[Row]:
        with self.session(read_only=True) as session:
            return self._retried(session.execute_read, lambda tx: tx.run(name, **parameters))

    def write(self, name: str, /, **parameters: Any) -> list[Row]:
        return self.transact(lambda tx: tx.run(name, **parameters))

    def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in one write transaction. It may be retried, so it must be idempotent."""
        with self.session() as session:
            return self._retried(session.execute_write, work)

    def administer(self, name: str, /, **parameters: Any) -> None:
        """Run statements that manage their own transactions, such as those that change indexes."""
        with self.session() as session:
            for command in statement(name).split(";"):
                session.run("CYPHER 5\n" + command, parameters).consume()

    def _new_driver(self) -> neo4j.Driver:
        try:
            return neo4j.GraphDatabase.driver(
                self.address.uri,
                auth=(self.address.username, self.address.password),
                max_transaction_retry_time=0,  # it waits a second first, whatever the error
                connection_timeout=10,
                liveness_check_timeout=30,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (exceptions.ConfigurationError, ValueError):
            raise DatabaseError(
                f"NEO4J_URI is {self.address.uri!r}; it should look like neo4j://host:7687."
            ) from None

    def _session(self, driver: neo4j.Driver, read_only: bool) -> neo4j.Session:
        """Sessions share bookmarks, so on a cluster each sees what the others wrote."""
        return driver.session(
            database=self.address.database,
            bookmark_manager=self._driver.execute_query_bookmark_manager,
            default_access_mode=neo4j.READ_ACCESS if read_only else neo4j.WRITE_ACCESS,
        )

    def _retried(self, execute: Callable[..., Any], work: Callable[[Transaction], T]) -> T:
        pause, first_failure = FIRST_PAUSE, None
        while True:
            try:
                result: T = execute(lambda tx: work(Transaction(tx)))
            except (exceptions.DriverError, exceptions.Neo4jError) as error:
                first_failure = first_failure or time.monotonic()
                waited = time.monotonic() - first_failure
                if not error.is_retryable() or waited >= self._patience(error):
                    raise
            else:
                self._has_answered = True
                return result
            time.sleep(pause * random.uniform(0.5, 1))  # two writers must not meet again
            pause = min(2 * pause, LONGEST_PAUSE)

    def _patience(self, error: Exception) -> float:
        """For how many seconds it is worth trying again."""
        if isinstance(error, exceptions.Neo4jError):
            is_lasting = any(word in (error.code or "") for word in ("Memory", "ReadOnly"))
            return BRIEF_SECONDS if is_lasting else FAILOVER_SECONDS
        if self.server:
            return BRIEF_SECONDS
        # A cluster without a leader still answers; a wrong address never has.
        if isinstance(error, exceptions.ServiceUnavailable) and not self._has_answered:
            return 0
        return FAILOVER_SECONDS

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        uri = self.address.uri
        try:
            yield
        except exceptions.AuthError:
            raise DatabaseError(
                f"Neo4j at {uri} refused the login. Check NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except UNREACHABLE:
            advice = "Check that it is running, then try again."
            if self.server:
                advice = "It may have run out of memory. If it has died, it starts again when used."
            raise DatabaseError(f"Neo4j at {uri} does not answer. {advice}") from None
        except exceptions.Neo4jError as error:
            raise DatabaseError(f"Neo4j at {uri}: {shorten(error.message or '', 400)}") from error


_open: dict[Address, Database] = {}
_opening = threading.Lock()


def connect(*, start: bool = True) -> Database:
    """The configured server, or else the local one. Without `start`, a stopped one stays stopped."""
    address, server = configured_address(), None
    if address is None:
        server = LocalServer()
        address = server.start() if start else server.revive()
    if address is None:
        raise DatabaseError("The local Neo4j is stopped. Start it with `gflowstate db start`.")
    with _opening:
        if address not in _open:
            _open[address] = Database(address, server)
        return _open[address]
