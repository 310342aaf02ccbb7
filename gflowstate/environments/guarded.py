"""Calls an environment so that a failure affects one state, and is reported once."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gflowstate.environments import allowed, registry
from gflowstate.environments.base import Environment
from gflowstate.errors import InputError, printable, shorten

T = TypeVar("T")


@dataclass(frozen=True)
class Picture:
    content: str
    is_svg: bool = False


class GuardedEnvironment:
    def __init__(self, spec: str | None, objects: Sequence[str]) -> None:
        self.errors: dict[str, str] = {}
        """The first failure of each function."""
        self._reported: set[str] = set()
        try:
            allowed.check(spec)
            self._inner = registry.load(spec)
            self._inner.observe(objects)
        except Exception as error:
            plain = isinstance(error, InputError)
            self.errors["load"] = str(error) if plain else _message("observe", error)
            self._inner = Environment()
            self._inner.observe(objects)
        self.revision = registry.revision(None if "load" in self.errors else spec)
        self.render = lru_cache(2_000)(self._render)
        self.precisions = list(self._inner.precisions)
        method = getattr(self._inner.features, "__func__", None)
        self.has_features = method is not Environment.features

    def report(self) -> None:
        """Warn of the failures so far, each once."""
        for name in self.errors.keys() - self._reported:
            self._reported.add(name)
            logging.getLogger("gflowstate").warning("%s", printable(self.errors[name]))

    def _render(self, text: str) -> Picture:
        drawn = self._call("render", lambda: _picture(self._inner.render(text)), Picture(text))
        # A state whose own text looks like SVG is still text.
        return Picture(text) if drawn.content == text else drawn

    def summarize(self, texts: Sequence[str]) -> Picture:
        plain = Picture(Environment().summarize(texts))
        return self._call("summarize", lambda: _picture(self._inner.summarize(texts)), plain)

    def canonical(self, text: str) -> str:
        return self._call("canonical", lambda: _text(self._inner.canonical(text)), text)

    def attributes(self, text: str) -> Mapping[str, Any]:
        return self._call("attributes", lambda: dict(self._inner.attributes(text)), {})

    def attribute(self, name: str, texts: Sequence[str]) -> list[Any]:
        """Of each text; None where it has none."""
        try:
            return [self._inner.attributes(text).get(name) for text in texts]
        except Exception:
            return [self.attributes(text).get(name) for text in texts]

    def axes(self) -> dict[str, list[str]]:
        def axes() -> dict[str, list[str]]:
            named = self._member("axes")().items()
            return {_text(name): list(map(_text, values)) for name, values in named}

        return self._call("axes", axes, {})

    def tokens(self, text: str) -> list[str] | None:
        def tokens() -> list[str] | None:
            if (found := self._member("tokens")(text)) is not None:
                "".join(found := list(found))  # refuses what is not text, and quickly
            return found  # type: ignore[no-any-return]

        return self._call("tokens", tokens, None)

    def parts(self, text: str) -> list[str]:
        """Each part once."""

        def parts() -> list[str]:
            if isinstance(found := self._member("parts")(text), str):
                raise TypeError("it returned one text, not a list of them")
            return list(dict.fromkeys(map(_text, found)))

        return self._call("parts", parts, [])

    def scaffold(self, text: str) -> str | None:
        def scaffold() -> str | None:
            found = self._member("scaffold")(text)
            return None if found is None else _text(found)

        return self._call("scaffold", scaffold, None)

    def distances_to(self, others: Sequence[str]) -> Callable[[Sequence[str]], NDArray[np.float64]]:
        """A function that gives a row per text; NaN where the environment fails."""
        pairwise = self._inner.distance
        is_own = callable(pairwise) and getattr(pairwise, "__func__", 0) is not Environment.distance
        whole = None
        if not is_own:
            whole = self._call("distance", lambda: self._inner.distances_to(others), None)
        if whole is None and not is_own and len(others) > 1:
            # Halving finds the few objects that fail without measuring each of the rest alone.
            middle = len(others) // 2
            halves = self.distances_to(others[:middle]), self.distances_to(others[middle:])
            return lambda texts: np.hstack([half(texts) for half in halves])

        def table(texts: Sequence[str]) -> NDArray[np.float64]:
            rows: Any = np.full((len(texts), len(others)), np.nan)
            if is_own:
                rows = [[self._pair(pairwise, a, b) for b in others] for a in texts]
            elif whole:
                rows = whole(texts)
            return np.asarray(rows, np.float64).reshape(len(texts), len(others))

        def measure(texts: Sequence[str]) -> NDArray[np.float64]:
            if (found := self._call("distance", lambda: table(texts), None)) is not None:
                return found
            if len(texts) > 1:
                return np.vstack([measure([text]) for text in texts])
            return np.full((len(texts), len(others)), np.nan)

        return measure

    def _pair(self, distance: Callable[[str, str], float], a: str, b: str) -> float:
        return self._call("distance", lambda: float(distance(a, b)), np.nan)

    def action_kind(self, label: str) -> str:
        return self._call("action_kind", lambda: _text(self._inner.action_kind(label)), label)

    def move_name(self, source: str, target: str) -> str | None:
        def name() -> str | None:
            found = self._member("move_name")(source, target)
            return None if found is None else _text(found)

        return self._call("move_name", name, None)

    def coarsen(self, text: str, precision: int) -> str:
        return self._call("coarsen", lambda: str(self._inner.coarsen(text, precision)), text)

    def features(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """One row per text; NaN where the environment fails."""
        table = self._features(texts)
        if table is not None:
            return table
        rows = [self._features([text]) for text in texts]
        width = next((row.shape[1] for row in rows if row is not None), 0)
        table = np.full((len(texts), width), np.nan)
        for place, row in zip(table, rows, strict=True):
            if row is not None and row.shape[1] == width:
                place[:] = row[0]
        return table

    def _features(self, texts: Sequence[str]) -> NDArray[np.float64] | None:
        def table() -> NDArray[np.float64]:
            rows = np.asarray(self._inner.features(texts), np.float64)
            if len(rows) != len(texts):
                raise ValueError(f"it returned {len(rows)} rows for {len(texts)} states")
            return rows.reshape(len(texts), -1)

        return self._call("features", table, None)

    def _member(self, name: str) -> Callable[..., Any]:
        """An environment may keep its vocabulary under a name such as `tokens`."""
        member = getattr(self._inner, name)
        return member if callable(member) else partial(getattr(Environment, name), self._inner)

    def _call(self, name: str, call: Callable[[], T], fallback: T) -> T:
        try:
            return call()
        except Exception as error:
            self.errors.setdefault(name, _message(name, error))
            return fallback


def _message(name: str, error: Exception) -> str:
    return f"The environment's {name}() raised {type(error).__name__}: {shorten(str(error), 200)}"


def _text(value: object, wanted: str = "text") -> str:
    if not isinstance(value, str):
        raise TypeError(f"it returned a {type(value).__name__}, not {wanted}")
    return value


def _picture(drawn: object) -> Picture:
    if not (content := _text(drawn, "SVG or text")).lstrip().startswith(("<svg", "<?xml")):
        return Picture(content)
    # Browsers draw an SVG image only if it declares its namespace.
    if "xmlns=" not in content:
        content = content.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
    return Picture(content.lstrip(), is_svg=True)
