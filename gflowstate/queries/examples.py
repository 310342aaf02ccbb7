"""The console's worked examples, and the parameters that every query is given."""

from dataclasses import dataclass, field
from typing import Any

from gflowstate.database.statements import PACKAGE, statement
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.queries.transitions import Measure


@dataclass(frozen=True)
class Example:
    title: str
    query: str
    parameters: dict[str, Any] = field(default_factory=dict)


def bound_parameters(snapshot: Snapshot, span: Span) -> dict[str, Any]:
    """$run, $first and $last, and what the views' own queries need."""
    info = snapshot.info
    return Measure(span).parameters(snapshot) | {
        "run": info.name,
        "graph": info.graph,
        "root": snapshot.roots[0],
    }


def examples(snapshot: Snapshot) -> list[Example]:
    found = []
    for file in sorted((PACKAGE / "queries" / "cypher" / "examples").glob("*.cypher")):
        title, query = statement(f"queries/examples/{file.stem}").split("\n", 1)
        found.append(Example(title.removeprefix("// "), query))
    root = snapshot.roots[0]
    ranking = {"metric": "variance", "sign": -1, "limit": 25, "stops": False}
    ranking |= {"bound": "forward_spread", "scale": -1, "bar": 1, "origin": 0}
    return [
        *found,
        Example(
            "The DAG View's query: children of a state",
            statement("queries/children"),
            {"key": root, "stops": False},
        ),
        Example(
            "The heatmap's query: rank the transitions of 2 to 63 iterations",
            statement("queries/rank_short"),
            ranking,
        ),
        Example(
            "The selection's query: paths of samples",
            statement("queries/paths"),
            {"samples": [0, 1, 2]},
        ),
    ]
