"""The hypergrid, of any size and dimension. A state is its coordinates: `[3, 14]`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from gflowstate.environments import number_lists, svg
from gflowstate.environments.base import Environment

COORDINATE = re.compile(r"(?<![\w.])-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")
PANEL = 80
NOT_WHOLE = (
    "grid coordinates are whole numbers. For continuous states, use the environment `vector`"
)
REMEMBERED_CELLS = 20_000
_written: dict[tuple[int, ...], str] = {}
"""Cells recur, and writing them is most of the logger's time."""


def coordinates(text: str) -> list[int]:
    if not (found := COORDINATE.findall(text)):
        raise ValueError(f"{text!r} holds no grid coordinates")
    if not all(float(number).is_integer() for number in found):
        raise ValueError(NOT_WHOLE)
    return [int(number if number.lstrip("-").isdigit() else float(number)) for number in found]


class Grid(Environment):
    def __init__(self, side: int | None = None) -> None:
        """Without `side`, the size is that of the largest coordinate in the run."""
        self._given = side
        self.side = side or 1
        self._lowest = 0

    def observe(self, texts: Sequence[str]) -> None:
        found = [0.0, *map(float, set(COORDINATE.findall(" ".join(texts))))]
        self._lowest = int(min(found))
        self.side = self._given or int(max(found)) + 1

    def to_text(self, state: Any) -> str:
        if isinstance(state, str):
            return state
        given = tuple(state.tolist() if hasattr(state, "tolist") else state)
        try:
            return _written[given]
        except (KeyError, TypeError):  # new, or made of arrays, which have no hash
            cell = tuple(map(int, given))
        if cell != given:
            raise ValueError(NOT_WHOLE)
        if len(_written) >= REMEMBERED_CELLS:
            _written.clear()
        return _written.setdefault(cell, str(list(cell)))

    def canonical(self, text: str) -> str:
        """`0 0` and `0,0` are cells too. A text with other words in it is left alone."""
        return number_lists.canonical(number_lists.bracketed(text))

    def tokens(self, text: str) -> None:
        return None

    def features(self, texts: Sequence[str]) -> Any:
        return [coordinates(text) for text in texts]

    def axes(self) -> Mapping[str, Sequence[str]]:
        return {"Coordinate 1": [], "Coordinate 2": []}

    def attributes(self, text: str) -> Mapping[str, Any]:
        cell = coordinates(text)
        return {**{f"coordinate {i + 1}": x for i, x in enumerate(cell)}, "distance": sum(cell)}

    def render(self, text: str) -> str:
        cell = coordinates(text)
        return self._draw([cell], ", ".join(map(str, cell)), smallest=12)

    def summarize(self, texts: Sequence[str]) -> str:
        caption = "1 cell" if len(texts) == 1 else f"{len(texts):,} cells"
        return self._draw([coordinates(text) for text in texts], caption, smallest=2)

    def _draw(self, cells: list[list[int]], caption: str, smallest: float) -> str:
        """One panel for each pair of dimensions."""
        lowest = min(self._lowest, *map(min, cells))
        side = max(self.side, *(max(cell) + 1 for cell in cells)) - lowest
        cells = [[x - lowest for x in cell] for cell in cells]
        size = max(PANEL / side, smallest)
        step = (PANEL - size) / max(1, side - 1)
        panels = (len(cells[0]) + 1) // 2
        elements = []
        for panel in range(panels):
            left = 5 + panel * (PANEL + 5)
            elements.append(svg.box(left, 5, PANEL, PANEL, "#eef2f6", "#7b8794"))
            for x, y in sorted({(*cell, 0)[2 * panel : 2 * panel + 2] for cell in cells}):
                top = 5 + PANEL - size - y * step
                elements.append(svg.box(left + x * step, top, size, size, svg.ACCENT))
        width = 5 + panels * (PANEL + 5)
        font = min(20, 1.6 * width / len(caption))
        return svg.picture(width, 110, *elements, svg.label(width / 2, 104, caption, font))
