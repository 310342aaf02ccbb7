"""Errors that a user can act on. The command line prints each as one line."""

import sys
from collections.abc import Collection
from numbers import Real
from typing import Any


class GFlowStateError(Exception):
    """Base of every expected failure."""


class InputError(GFlowStateError, ValueError):
    """A wrong file, record or argument."""


class DatabaseError(GFlowStateError):
    """Neo4j could not be started, reached or used."""


class RunNotFoundError(GFlowStateError, LookupError):
    """The run does not exist, or no longer does."""


def check_choice(name: str, value: object, known: Collection[str]) -> None:
    if value not in known:
        raise InputError(f"{name} must be one of {', '.join(known)}, not {value!r}.")


def checked_count(name: str, value: Any) -> int:
    """As an int, also if it was written like 1e3."""
    if not isinstance(value, Real) or not float(value).is_integer() or float(value) < 1:
        raise InputError(f"{name} must be at least 1, and a whole number, not {value!r}.")
    return int(float(value))


def shorten(text: str, length: int = 60) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text[: 8 * length].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def printable(text: str) -> str:
    """A log's control characters must not reach the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)
