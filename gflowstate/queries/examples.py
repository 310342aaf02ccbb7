"""The console's worked examples, and the parameters that every query is given."""

from dataclasses import dataclass, field
from typing import Any

from gflowstate.analysis.columns import Span
from gflowstate.database.statements import PACKAGE, statement
from gflowstate.queries.snapshot import Snapshot

INCOMPLETE = "The run is incomplete: an import is under way or was cut short, so queries may miss part of it."


@dataclass(frozen=True)
class Example:
    title: str
    query: str
    parameters: dict[str, Any] = field(default_factory=dict)


def bound_parameters(snapshot: Snapshot, span: Span) -> dict[str, Any]:
    (source,) = snapshot.columns.texts_of(snapshot.columns.roots[:1])
    return {"run": snapshot.info.name, "first": span[0], "last": span[1], "source": source}


def examples() -> list[Example]:
    files = sorted((PACKAGE / "queries" / "cypher" / "examples").glob("*.cypher"))
    texts = (statement(f"queries/examples/{file.stem}").removeprefix("// ") for file in files)
    return [Example(title, query) for title, query in (text.split("\n", 1) for text in texts)]
