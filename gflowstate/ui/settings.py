"""Everything that the user has chosen, as one value that a URL can hold."""

import base64
import json
import math
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from gflowstate.analysis.columns import Span
from gflowstate.analysis.dag import Expansion
from gflowstate.analysis.hexagons import ACROSS
from gflowstate.analysis.projection import TSNE, Method
from gflowstate.queries.projections import NEIGHBOURS
from gflowstate.queries.transitions import DIRECTIONS, METRICS
from gflowstate.ui.selection import NUMBERED, RANKING, Merging, Selection

PACKED_BYTES = 2**21
CHOICES = {
    "page": ("Explore", "Objects", "Health", "Compare", "Console"),
    "focus": ("", "ranking", "projection", "dag", "heatmap"),
    "method": ("umap", "tsne", "pca"),
    "rows_of": ("", "transitions", "actions", "kinds"),
    "metric": METRICS,
    "action_metric": ("frequency", "probability", "bias", "reward_effect"),
    "direction": tuple(DIRECTIONS),
}
LIMITS = {
    "top": (1, 100),
    "across": (3, 60),
    "neighbours": (2, 200),
    "budget": (10, 1_000),
    "rows": (5, 150),
    "offset": (0, 30_000),
    "least": (1, 10**9),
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
    condition: tuple[str, ...] = ()
    """A column, and then "is" with values or "between" with two numbers."""
    graph: int | None = None
    """The stored run whose states and samples the selection and the expansion name by number."""
    # Sample Ranking
    rank_by: str = "reward"
    top: int | None = None
    """Here and below, None leaves it to what suits the run."""
    rank_lowest: bool = False
    cumulative: bool = True
    grouped: bool = False
    # State Projection
    colour: str = "reward"
    scatter: bool = False
    size_by: str = "reward"
    tinted: bool = False
    across: int = ACROSS
    method: str = "umap"
    neighbours: int = NEIGHBOURS
    validation: bool = True
    # DAG View
    expansion: Expansion = Expansion()  # noqa: RUF009
    from_source: bool = False
    merge: bool | None = None
    readable: bool = True
    budget: int = 80
    precision: str = ""
    group: str = ""
    # Transition Heatmap
    rows_of: str = ""
    by_depth: bool = False
    metric: str = "probability"
    action_metric: str = "frequency"
    least: int | None = None
    direction: str = "forward"
    lowest: bool = False
    stops: bool = False
    rows: int = 20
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
        changed = {f.name for f in fields(self) if getattr(self, f.name) != f.default}
        if not self.is_numbered:
            changed.discard("graph")
        return {name: _write(value) for name, value in vars(self).items() if name in changed}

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
        return _pack(astuple(value))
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
    kind: str,
    items: list[Any],
    neighbours: int | str | None,
    merging: list[str],
    iterations: list[int] | None = None,
    depths: list[int] | None = None,
) -> Selection:
    def window(ends: list[int] | None) -> Span | None:
        if ends is None:
            return None
        first, last = map(key, ends)
        return first, last

    method: Method = TSNE if neighbours == TSNE else None
    if neighbours not in (None, TSNE):
        method = key(neighbours)
    merged = Merging(*map(str, merging))
    return Selection(kind, _items(kind, items), method, merged, window(iterations), window(depths))


def _items(kind: str, items: list[Any]) -> tuple[Any, ...]:
    if kind == "any":
        return tuple(leaf for item in items for leaf in _selection(*item).leaves)
    forms: dict[str, tuple[Callable[[Any], Any], ...]] = {
        "search": (_text,),
        "part": (_text,),
        "attribute": (_text, _text),
        "finding": (_text, key, key, key),
        "area": (_finite,) * (len(items) // 2 * 2),
        "bins": (_finite, _finite, _positive, _positive, key) + (key,) * (len(items) - 5),
        "ranks": (_text, key, bool, bool, key, key, bool)
        + (_finite, _finite) * max(1, (len(items) - RANKING) // 2),
        **dict.fromkeys(NUMBERED, (key,) * len(items)),
    }
    if kind not in forms:
        raise ValueError(kind)
    return tuple(read(item) for read, item in zip(forms[kind], items, strict=True))


def _text(value: Any) -> str:
    return str(value).encode().decode()


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number


def _positive(value: Any) -> float:
    if (number := _finite(value)) <= 0:
        raise ValueError(value)
    return number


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
    packed = zlib.compress(json.dumps(value, separators=(",", ":")).encode())
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def _unpack(text: str) -> Any:
    packed = base64.urlsafe_b64decode(text + "==")
    return json.loads(zlib.decompressobj().decompress(packed, PACKED_BYTES))
