"""Retrieved trajectories as a py2neo Subgraph. Needs the `py2neo` extra."""

from collections import Counter
from itertools import pairwise
from typing import Any

import pandas as pd

from gflowstate.errors import InputError


def to_subgraph(trajectories: pd.DataFrame) -> Any:
    """From the result of `Run.trajectories`. A transition's `count` is among these trajectories."""
    try:
        from py2neo import Node, Relationship, Subgraph
    except ImportError:
        raise InputError("This needs py2neo: run `pip install py2neo==2021.2.4`.") from None
    if trajectories.empty:
        raise InputError("There are no trajectories, and a py2neo Subgraph cannot be empty.")
    paths = trajectories["states"]
    states = {text: Node("State", text=text) for path in paths for text in path}
    moves = Counter(move for path in paths for move in pairwise(path))
    relationships = [
        Relationship(states[a], "TRANSITION", states[b], count=n) for (a, b), n in moves.items()
    ]
    for sample, iteration, path in trajectories[["sample", "iteration", "states"]].to_numpy():
        node = Node("Sample", id=int(sample), iteration=int(iteration))
        relationships.append(Relationship(node, "ENDS_AT", states[path[-1]]))
    return Subgraph(states.values(), relationships)
