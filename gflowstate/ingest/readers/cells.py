"""Values that a cell may hold, other than numbers."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gflowstate.environments.base import Environment
from gflowstate.errors import shorten
from gflowstate.logger.records import FieldError, Record

UNKNOWN = frozenset({"", "na", "n/a", "null", "none", "#n/a"})
TRUTH = {"true": True, "yes": True, "1": True, "1.0": True} | dict.fromkeys(
    ("false", "no", "0", "0.0"), False
)
LIST_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
    r"|np\.(?:float|u?int)\d+\((?P<scalar>[^()]*)\)|(?P<bracket>[][()])|(?P<word>[^][(),\s]+)"
)
LIST_DEPTH = 32
_PLAIN = Environment()


def is_blank(cell: Any) -> bool:
    """NumPy and the csv module write an empty cell as nan."""
    return cell is None or str(cell).strip().lower() in UNKNOWN | {"nan"}


def state_text(cell: Any) -> Any:
    """Numbers, lists and structs as the logger would have written them."""
    # Tables and JSON writers do not keep 1 and 1.0 apart.
    numbers = cell if type(cell) is list else [cell]
    if all(type(x) is int or (type(x) is float and x.is_integer()) for x in numbers):
        return str(list(map(int, cell)) if type(cell) is list else int(cell))
    if type(cell) in (int, float, list, dict) and cell == cell:
        with suppress(RecursionError, TypeError, ValueError):  # the record's check refuses it
            return _PLAIN.to_text(cell)
    return cell


def with_text_states(record: Record) -> Record:
    if isinstance(states := record.get("states"), list):
        return record | {"states": list(map(state_text, states))}
    return record | {"state": state_text(record["state"])} if "state" in record else record


def truth(field: str, cell: Any) -> bool | None:
    if is_blank(cell):
        return None
    if (word := str(cell).strip().lower()) not in TRUTH:
        raise FieldError(field, f"must be true or false, not {shorten(word)!r}")
    return TRUTH[word]


def as_mapping(field: str, cell: Any) -> Mapping[str, Any]:
    """Parquet holds named numbers as a struct or as pairs, and CSV as a printed dict."""
    try:
        if isinstance(cell, str):
            cell = None if is_blank(cell) else json.loads(cell.replace("'", '"'))
        return dict(cell or {})
    except (TypeError, ValueError, RecursionError):
        raise FieldError(field, "must map names to numbers") from None


def as_list(field: str, cell: Any) -> Any:
    """A list, also as JSON, Python or NumPy prints it."""
    if not isinstance(cell, str):
        return cell
    if is_blank(cell):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, IndexError):
        return _printed_list(cell)
    raise FieldError(field, f"must be a whole list such as [0.5, 1], not {shorten(cell)!r}")


def _printed_list(cell: str) -> Any:
    # Python's own parser would join the texts of ['C' 'CO'], and subtract in [1 -2].
    lists: list[list[Any]] = [[]]
    for token in LIST_TOKEN.finditer(cell):
        if token["text"]:
            lists[-1].append(ast.literal_eval(token["text"]))
        elif word := token["word"] or token["scalar"]:
            number = int if word.lstrip("-").isdigit() else float
            lists[-1].append(None if word in ("None", "null") else number(word))
        elif token["bracket"] in ("[", "(") and len(lists) < LIST_DEPTH:
            lists.append([])
        elif token["bracket"] in ("]", ")"):
            inner = lists.pop()
            lists[-1].append(inner)
        else:
            raise ValueError(cell)
    [[whole]] = lists
    return whole
