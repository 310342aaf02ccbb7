"""Writes a state as a text that equal states share and different states do not.

NumPy, torch, RDKit and networkx are never imported: whoever holds such a value has done so.
"""

import dataclasses
import sys
from collections import deque
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

PLAIN = frozenset({int, bool, str, bytes, complex, Fraction, Decimal, range, type(None)})
"""Types whose own `repr` is exact."""


def text(state: Any) -> str:
    """A string is its own text. Inside a container it is quoted."""
    if type(state) in (list, tuple, int):
        return _written(state)
    if hasattr(state, "tolist"):
        state = state.tolist()
    if isinstance(state, str):
        return str.__str__(state)
    if _is(state, "rdkit.Chem.rdchem", "Mol"):
        return _smiles(state)
    return _written(state)


def _written(value: Any) -> str:
    kind = type(value)
    if kind is list or kind is tuple:
        if PLAIN.issuperset(map(type, value)):
            return repr(value)
        if kind is list:
            return f"[{_joined(value)}]"
        return f"({_joined(value)},)" if len(value) == 1 else f"({_joined(value)})"
    if kind is float:
        return repr(value + 0.0)  # -0.0 equals 0.0
    if kind in PLAIN:
        return repr(value)
    # Printing an array rounds it and elides its middle, which would merge distinct states.
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not kind:
        return _written(listed)
    return _written_object(value)


def _written_object(value: Any) -> str:
    name = type(value).__name__
    if isinstance(value, str):
        return str.__repr__(value)
    for number in (int, float):
        if isinstance(value, number):
            return _written(number(value))
    if isinstance(value, Enum):
        return f"{name}.{value.name or value.value}"
    if _is(value, "rdkit.Chem.rdchem", "Mol"):
        return f"Mol({_smiles(value)!r})"
    if _is(value, "networkx", "Graph"):
        return _graph(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _record(value, [field.name for field in dataclasses.fields(value) if field.compare])
    if isinstance(value, tuple):
        return _record(value, value._fields) if hasattr(value, "_fields") else _written((*value,))
    if isinstance(value, list | deque):
        return _written(list(value))
    if isinstance(value, Mapping):
        return _braced(f"{_written(key)}: {_written(item)}" for key, item in value.items())
    if isinstance(value, Set):
        return _braced(map(_written, value)) if value else "set()"
    raise TypeError(
        f"a {name} has no exact text. Log texts, or pass environment= a subclass of "
        "gflowstate.Environment that overrides to_text(state)"
    )


def _is(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _joined(values: Iterable[Any]) -> str:
    return ", ".join(map(_written, values))


def _braced(texts: Iterable[str]) -> str:
    return f"{{{', '.join(sorted(texts))}}}"


def _record(value: Any, names: Iterable[str]) -> str:
    fields = ", ".join(f"{name}={_written(getattr(value, name))}" for name in names)
    return f"{type(value).__name__}({fields})"


def _smiles(molecule: Any) -> str:
    from rdkit import Chem

    return str(Chem.MolToSmiles(molecule))


def _graph(graph: Any) -> str:
    """Nodes and edges with their attributes, whatever order they were added in."""

    def described(label: str, attributes: Any) -> str:
        return f"{label}: {_written(attributes)}" if attributes else label

    def edge(*ends: Any) -> str:
        texts = list(map(_written, ends))
        return " -> ".join(texts) if graph.is_directed() else " -- ".join(sorted(texts))

    nodes = _braced(described(_written(node), data) for node, data in graph.nodes(data=True))
    edges = _braced(described(edge(a, b), data) for a, b, data in graph.edges(data=True))
    return described(f"Graph({nodes}, {edges})", graph.graph)
