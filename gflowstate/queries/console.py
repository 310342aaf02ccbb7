"""Runs a user's Cypher without letting it change the database or read anything else."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import neo4j
import pandas as pd
from neo4j import exceptions
from neo4j.graph import Node, Path, Relationship

from gflowstate.database.connection import Database, TooLargeError
from gflowstate.errors import InputError
from gflowstate.queries import runaway

ROW_LIMIT = 1_000
TIME_LIMIT = 15.0
BYTE_LIMIT = 32_000_000
PROCEDURES = (
    *("db.labels", "db.propertyKeys", "db.relationshipTypes", "db.schema.nodeTypeProperties"),
    *("db.schema.relTypeProperties", "db.schema.visualization"),
)
ADMINISTRATION = "administration commands are not allowed"
REFUSED_OPERATORS = {
    "LoadCSV": "LOAD CSV could read files and URLs",
    "Show": ADMINISTRATION,
    "Terminate": ADMINISTRATION,
    "AdministrationCommand": ADMINISTRATION,
    "Transaction": "CALL ... IN TRANSACTIONS is for updates",
}
MODE = re.compile(
    r"""(?: \s | //[^\r\n]* | /\*.*?\*/ | CYPHER\b | [\d.]+ | \w+\s*=\s*\w+ )*+
    (EXPLAIN|PROFILE)\b""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
ESCAPE = re.compile(r"\\\\|\\u+([0-9a-fA-F]{4})")
QUOTED = re.compile(
    r"""'(?:\\.|[^'\\])*+' | "(?:\\.|[^"\\])*+" | `[^`]*+` | //[^\r\n]* | /\*.*?\*/""",
    re.DOTALL | re.VERBOSE,
)


class RefusedError(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Refused: {reason}. The console is read-only.")


class QueryError(InputError):
    """Neo4j's complaint, with its place in the query where it gives one."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(f"Line {line}, column {column}: {message}" if line else message)
        self.line, self.column = line, column


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[list[Any]]
    cut: bool
    seconds: float

    def table(self, write: Callable[[Any], Any] | None = None) -> pd.DataFrame:
        """By default, of strict JSON values."""
        rows = [list(map(write or plain, row)) for row in self.rows]
        return pd.DataFrame(rows, columns=self.columns, dtype=object)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, map(plain, row), strict=True)) for row in self.rows]

    def entities(self) -> tuple[list[Node], list[Relationship]]:
        found = {entity.element_id: entity for entity in _entities(self.rows)}.values()
        nodes = [entity for entity in found if isinstance(entity, Node)]
        return nodes, [entity for entity in found if isinstance(entity, Relationship)]


def run_query(
    database: Database,
    query: str,
    parameters: Mapping[str, Any],
    rows: int = ROW_LIMIT,
    seconds: float = TIME_LIMIT,
) -> Result:
    """The plan is screened first, because a read transaction alone allows LOAD CSV and SHOW."""
    database.revive()
    answer = runaway.within(
        seconds, database, lambda: _answer(database, query, dict(parameters), rows, seconds)
    )
    if answer is None:
        raise _timed_out(seconds)
    return answer


def _answer(
    database: Database, query: str, parameters: dict[str, Any], rows: int, seconds: float
) -> Result:
    mode = ""
    if found := MODE.match(query):
        # Blanked, so that errors keep their place and the text that runs is the one screened.
        mode = found[1].upper()
        query = query[: found.start(1)] + " " * len(mode) + query[found.end(1) :]
    try:
        with database.metered(BYTE_LIMIT, seconds) as tx:
            try:
                _screen_text(query, [row["name"] for row in database.read("queries/plugins")])
                _screen(tx.run(f"EXPLAIN\n{query}", parameters).consume())
                started = time.perf_counter()
                result = tx.run(f"{mode}\n{query}", parameters)
                if mode:
                    columns, table = _plan(result)
                else:
                    columns, table = list(result.keys()), [list(r) for r in result.fetch(rows + 1)]
            except exceptions.Neo4jError as error:
                raise _explained(error, seconds) from None
    except OverflowError:
        raise QueryError("A parameter is too large a number. Put it in double quotes.") from None
    except TooLargeError:
        raise QueryError(
            f"Stopped at the size limit of {BYTE_LIMIT / 1e6:g} MB. Return fewer or smaller values."
        ) from None
    return Result(columns, table[:rows], len(table) > rows, time.perf_counter() - started)


def _timed_out(seconds: float) -> QueryError:
    return QueryError(f"Stopped at the time limit of {seconds:g} s.")


def _plan(result: neo4j.Result) -> tuple[list[str], list[list[Any]]]:
    """A row per operator, with what it really did if the query was profiled."""
    for _ in result:  # Neo4j profiles only a query that is read to its end
        pass
    summary = result.consume()
    counted = {"rows": "rows", "db hits": "dbHits"} if summary.profile else {}
    table = [
        [
            "| " * depth + step["operatorType"].split("@")[0],
            step["args"].get("Details", ""),
            round(step["args"].get("EstimatedRows", 0)),
            *(step.get(key, 0) for key in counted.values()),
        ]
        for depth, step in _steps(summary.profile or summary.plan or {})
    ]
    return ["operator", "details", "estimated rows", *counted], table


def _screen_text(query: str, plugin_functions: list[str]) -> None:
    """For what a plan does not show. Neo4j decodes Unicode escapes anywhere in a query."""
    decoded = ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[0], query)
    for text in {query.lower(), decoded.lower()}:
        if re.search(r"(?<![a-z_])use\b", QUOTED.sub(" ", text)):
            raise RefusedError("USE could read another database (as a name, write it `use`)")
        words = re.findall(r"\w+", text)
        for name in plugin_functions:
            # Its words in their order, whatever quotes or comments lie between them.
            rest = iter(words)
            if all(word in rest for word in re.findall(r"\w+", name.lower())):
                raise RefusedError(f"the function {name} comes from a plugin")


def _screen(summary: neo4j.ResultSummary) -> None:
    if summary.plan is None or summary.database == "system":
        raise RefusedError(ADMINISTRATION)
    for _, step in _steps(summary.plan):
        operator = step["operatorType"]
        for start, reason in REFUSED_OPERATORS.items():
            if operator.startswith(start):
                raise RefusedError(reason)
        if operator.startswith("ProcedureCall"):
            name = step["args"]["Details"].split("(")[0]
            if name not in PROCEDURES:
                allowed = ", ".join(PROCEDURES)
                raise RefusedError(f"the procedure {name} is not listed (allowed: {allowed})")
    if summary.query_type != "r":
        is_update = summary.query_type in ("w", "rw")
        raise RefusedError("it would update the database" if is_update else ADMINISTRATION)


def _steps(plan: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[int, Mapping[str, Any]]]:
    """In the order that Neo4j prints: an operator, its side branch indented, then its input."""
    yield depth, plan
    for branch, child in reversed(list(enumerate(plan.get("children", ())))):
        yield from _steps(child, depth + branch)


def _explained(error: exceptions.Neo4jError, seconds: float) -> Exception:
    if isinstance(error, exceptions.AuthError):
        return error
    code, message = error.code or "", error.message or ""
    if "TransactionTimedOut" in code or code.endswith(".Terminated"):
        return _timed_out(seconds)
    if "administration command" in message.lower():
        return RefusedError(ADMINISTRATION)
    if place := re.search(r"\s*\(line (\d+), column (\d+) \(offset: \d+\)\)", message):
        line = int(place[1]) - 1  # the first line sent is ours, and holds the mode
        return QueryError(" ".join(message[: place.start()].split()), line, int(place[2]))
    return QueryError(" ".join(message.split()))


def _entities(value: Any) -> Iterator[Node | Relationship]:
    if isinstance(value, Node | Relationship):
        yield value
    elif isinstance(value, Path):
        yield from value.nodes
        yield from value.relationships
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _entities(item)


def labels(node: Node) -> list[str]:
    return sorted(node.labels - {"GFlowNode"})


def plain(value: Any) -> Any:
    if isinstance(value, Node):
        return {"labels": labels(value), **plain(dict(value))}
    if isinstance(value, Relationship):
        return {"type": value.type, **plain(dict(value))}
    if isinstance(value, Path):
        return plain({"nodes": list(value.nodes), "relationships": list(value.relationships)})
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if type(value) is list:
        return list(map(plain, value))
    if isinstance(value, bytes | bytearray):
        return f"({len(value):,} bytes)"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", "Infinity").replace("nan", "NaN")
    return value if value is None or isinstance(value, str | int | float) else str(value)


def brief(value: Any) -> Any:
    """For a table's cell: nodes and relationships by name, without their long lists."""
    if isinstance(value, Node):
        return f"({':'.join(labels(value))} {value.get('text', value.get('name', value.get('id', '')))})"
    if isinstance(value, Relationship):
        return f"-[{value.get('action') or value.type}]-"
    if isinstance(value, Path):
        steps = zip(value.relationships, value.nodes[1:], strict=True)
        return brief(value.start_node) + "".join(brief(move) + brief(node) for move, node in steps)
    return list(map(brief, value)) if type(value) is list else plain(value)
