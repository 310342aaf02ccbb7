"""Gives up on a query at its time limit, which Neo4j does not check inside one expression."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from gflowstate.database.connection import Database
from gflowstate.errors import tell

T = TypeVar("T")

GRACE_SECONDS = 3.0


def within(seconds: float, database: Database, query: Callable[[], T]) -> T | None:
    """The query's result, or None if it has none in time. It must have that timeout too."""
    answer = _begin(query)
    if wait([answer], min(seconds, threading.TIMEOUT_MAX)).done:
        return answer.result()
    if database.server:
        threading.Thread(target=_end, args=[database, answer], daemon=False).start()
    return None


def _begin(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not keep the process from ending."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future


def _end(database: Database, answer: Future[Any]) -> None:
    """Only the end of the server frees the core. That waits for imports, which hold a transaction."""
    assert database.server
    while not wait([answer], GRACE_SECONDS).done:
        others = _begin(lambda: database.read("queries/other_work")[0]["transactions"])
        is_known = wait([others], GRACE_SECONDS).done and not others.exception()
        if is_known and others.result() == 0 and not answer.done():
            database.server.kill()
            return
        if not threading.main_thread().is_alive() and not answer.done():
            tell(
                "Neo4j is still computing the query, beside other work. To end it, run "
                "`gflowstate db stop` when that work is done."
            )
            return
