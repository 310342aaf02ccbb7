"""Everything that the user has chosen, as one value that a URL can hold."""

import base64
import json
import math
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

from gflowstate.analysis.dag import Expansion
from gflowstate.analysis.hexagons import ACROSS
from gflowstate.queries.projections import NEIGHBOURS
from gflowstate.queries.transitions import DIRECTIONS, METRICS
from gflowstate.ui.selection import Merging, Selection

PACKED_BYTES = 2**21
CHOICES = {
    "page": ("Explore", "Health", "Compare", "Console"),
    "focus": ("", "ranking", "projection", "dag", "heatmap"),
    "metric": METRICS,
    "direction": tuple(DIRECTIONS),
}
LIMITS = {
    "top": (1, 100),
    "across": (3, 60),
    "neighbours": (2, 200),
    "budget": (10, 1_000),
    "rows": (5, 150),
    "offset": (0, 30_000),
    "gallery": (1, 200),
    "final": (1, 100),
}


@dataclass(frozen=True)
class Settings:
    page: str = "Explore"
    run: str = ""
    first: int | None = None
    last: int | None = None
    focus: str = ""
    selection: Selection | None = None
    graph: int | None = None
    """The stored run whose states and samples the selection and the expansion name by number."""
    # Sample Ranking
    rank_by: str = "reward"
    top: int = 30
    rank_lowest: bool = False
    cumulative: bool = True
    grouped: bool = False
    # State Projection
    colour: str = "reward"
    scatter: bool = False
    size_by: str = "reward"
    across: int = ACROSS
    neighbours: int = NEIGHBOURS
    # DAG View
    expansion: Expansion = Expansion()  # noqa: RUF009
    from_source: bool = False
    merge: bool | None = None
    readable: bool = True
    budget: int = 80
    precision: str = ""
    group: str = ""
    # Transition Heatmap
    metric: str = "probability"
    direction: str = "forward"
    lowest: bool = False
    stops: bool = False
    rows: int = 25
    offset: int = 0
    # Objects
    best_by: str = "reward"
    best_lowest: bool = False
    gallery: int = 10
    diverse: bool = False
    bounds: tuple[str, ...] = ()
    """A metric, its least and its greatest value, in turn."""
    trade_off: tuple[str, ...] = ()
    """The two plotted metrics, each followed by "highest" or "lowest"."""
    shares_of: str = ""
    """An attribute; empty for parts."""
    # Compare and Console
    others: tuple[str, ...] = ()
    final: int = 25
    query: str = ""
    query_parameters: str = ""

    @property
    def is_numbered(self) -> bool:
        """Whether it holds anything that would mean something else in another graph."""
        is_portable = self.selection is None or self.selection.kind == "search"
        return not is_portable or self.expansion != Expansion()

    def tied_to(self, graph: int) -> "Settings":
        """Without whatever was numbered in another graph."""
        if self.graph in (None, graph):
            return replace(self, graph=graph)
        search = self.selection if self.selection and self.selection.kind == "search" else None
        return replace(self, graph=graph, selection=search, expansion=Expansion())

    def parameters(self) -> dict[str, str]:
        """Only what differs from the default."""
        changed = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if getattr(self, f.name) != f.default and (f.name != "graph" or self.is_numbered)
        }
        return {name: _write(value) for name, value in changed.items()}

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> "Settings":
        """A value that is not valid gives way to the default."""
        chosen = {}
        for field in fields(cls):
            if field.name in parameters:
                with suppress(ValueError, TypeError, OverflowError, RecursionError, zlib.error):
                    chosen[field.name] = _read(field.name, field.default, parameters[field.name])
        settings = cls(**chosen)
        return settings if settings.is_numbered else replace(settings, graph=None)


def _write(value: Any) -> str:
    if isinstance(value, Selection):
        return _pack([value.kind, value.items, value.neighbours, value.merging])
    if isinstance(value, Expansion):
        return _pack([sorted(value.added), sorted(value.cut)])
    if isinstance(value, tuple):
        return json.dumps(value)
    return str(int(value) if isinstance(value, bool) else value)


def _read(name: str, default: Any, text: str) -> Any:
    if name == "selection":
        return _selection(*_unpack(text))
    if name == "expansion":
        added, cut = _unpack(text)
        return Expansion(frozenset(map(key, added)), frozenset((key(a), key(b)) for a, b in cut))
    if isinstance(default, tuple):
        return tuple(map(str, json.loads(text)))
    if isinstance(default, bool) or name == "merge":
        return text == "1"
    if name in LIMITS:
        return min(max(int(text), LIMITS[name][0]), LIMITS[name][1])
    if name in CHOICES and text not in CHOICES[name]:
        raise ValueError(text)
    return key(text) if name in ("first", "last", "graph") else text


def _selection(
    kind: str, items: list[Any], neighbours: int | None, merging: list[str]
) -> Selection:
    if kind == "search":
        (text,) = items
        return Selection(kind, (str(text).encode().decode(),))
    if kind == "finding":
        name, number, first, last = items
        return Selection(kind, (str(name), key(number), key(first), key(last)))
    numbers = len(items) if kind == "area" else 4 if kind == "bins" else 0
    read = (*map(float, items[:numbers]), *map(key, items[numbers:]))
    valid = kind in ("objects", "through", "transitions", "samples", "bins", "area") and all(
        map(math.isfinite, read)
    )
    if (
        not valid
        or (kind == "area" and len(read) % 2)
        or (kind == "bins" and not (len(read) > 4 and min(read[2:4]) > 0))
    ):
        raise ValueError(kind)
    return Selection(
        kind, read, None if neighbours is None else key(neighbours), Merging(*map(str, merging))
    )


def key(value: Any) -> int:
    """A whole number that NumPy and Neo4j can hold."""
    if not -(2**63) <= (number := int(value)) < 2**63:
        raise ValueError(value)
    return number


def numbered(value: str, count: int) -> int:
    """The number of one of so many things. A negative one would count from the end."""
    if not 0 <= (number := int(value)) < count:
        raise IndexError(value)
    return number


def _pack(value: Any) -> str:
    return (
        base64.urlsafe_b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode()))
        .decode()
        .rstrip("=")
    )


def _unpack(text: str) -> Any:
    return json.loads(
        zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), PACKED_BYTES)
    )
