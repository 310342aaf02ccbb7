"""Boards, as in Tetris: a matrix of whole numbers, or lines of equally many words."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any
from zlib import crc32

from gflowstate.environments import number_lists, svg
from gflowstate.environments.base import Environment

EMPTY = ("0", "..", ".")
LONGEST_SIDE = 64
PIECE_CELLS = range(2, 9)
CELL = 16
JOINS = ((0, 1), (1, 0), (1, 1))
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b6fd0", "#b8b022")

Cell = tuple[int, int]


def matrix(text: str) -> list[list[str]] | None:
    """The rows of a matrix of whole numbers, however it was printed."""
    if (plain := number_lists.pieces(text)) is None or plain[:2] != ["[", "["]:
        return None
    rows = [row.split() for row in " ".join(plain[2:-2]).split("] [")]
    if not all(x.removesuffix(".0").strip("+-.").isdigit() for row in rows for x in row):
        return None
    return _rectangle([list(map(number_lists.canonical_number, row)) for row in rows])


def _rectangle(rows: list[list[str]]) -> list[list[str]] | None:
    widths = set(map(len, rows))
    return rows if len(widths) == 1 and 0 < max(len(rows), *widths) <= LONGEST_SIDE else None


def _rows(text: str) -> list[list[str]] | None:
    if "[" in text:
        return matrix(text)
    rows = _rectangle([line.split() for line in text.splitlines()])
    return rows if rows and len(rows[0]) > 1 else None


def _filled(text: str) -> dict[Cell, str]:
    rows = enumerate(_rows(text) or ())
    return {(y, x): value for y, row in rows for x, value in enumerate(row) if value not in EMPTY}


def _pieces(filled: Mapping[Cell, str]) -> Iterator[list[Cell]]:
    """Cells of one value that touch."""
    left = dict(filled)
    while left:
        first, value = left.popitem()
        piece = [first]
        for y, x in piece:
            for cell in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if left.get(cell) == value:
                    del left[cell]
                    piece.append(cell)
        yield piece


def _colour(value: str) -> str:
    is_small = value.isascii() and value.isdigit() and len(value) == 1
    return COLOURS[(int(value) - 1 if is_small else crc32(value.encode()) // 7) % len(COLOURS)]


class Board(Environment):
    def render(self, text: str) -> str:
        """A colour for each value. Cells of one value that touch are joined."""
        if not (rows := _rows(text)):
            return text
        width, height, filled = CELL * len(rows[0]), CELL * len(rows), _filled(text)
        elements = [svg.box(2, 2, width + 2, height + 2, "#eef1f5", svg.FAINT)]
        for (y, x), value in filled.items():
            left, top, side, colour = 4 + CELL * x, 4 + CELL * y, CELL - 2, _colour(value)
            elements.append(svg.box(left, top, side, side, colour))
            right, below, corner = (filled.get((y + a, x + b)) == value for a, b in JOINS)
            if right:
                elements.append(svg.box(left + side - 1, top, 4, side, colour))
            if below:
                wide = side + 3 * (right and corner)
                elements.append(svg.box(left, top + side - 1, wide, 4, colour))
        return svg.picture(width + 6, height + 6, *elements)

    def summarize(self, texts: Sequence[str]) -> str:
        return self.render(texts[0])

    def distances_to(self, others: Sequence[str]) -> Callable[[Sequence[str]], Any]:
        """The edit distance, in cells."""
        from gflowstate.environments import distances

        return distances.edit(lambda text: [x for row in _rows(text) or () for x in row], others)

    def attributes(self, text: str) -> Mapping[str, Any]:
        return {"filled cells": len(_filled(text))}

    def tokens(self, text: str) -> None:
        return None

    def parts(self, text: str) -> Iterable[str]:
        """The shapes of its small pieces, wherever they lie."""
        for piece in _pieces(_filled(text)):
            if len(piece) in PIECE_CELLS:
                down, across = (range(min(at), max(at) + 1) for at in zip(*piece, strict=True))
                yield str([[int((y, x) in piece) for x in across] for y in down])

    def move_name(self, source: str, target: str) -> str | None:
        before, after = _filled(source), _filled(target)
        if not (new := [cell for cell in after if before.get(cell) != after[cell]]):
            return None
        y, x = new[0]
        return f"{after[y, x]} at row {y + 1}, column {x + 1}"
