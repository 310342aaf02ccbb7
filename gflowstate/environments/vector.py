"""Continuous vectors. A state is its numbers at full precision: `[0.25, 0.7312]`."""

from collections.abc import Callable, Sequence
from typing import Any

from gflowstate.environments import number_lists
from gflowstate.environments.base import Environment

SHOWN = 6


def numbers(text: str) -> list[float]:
    if (found := number_lists.pieces(number_lists.bracketed(text))) is None:
        raise ValueError(f"{text!r} is not a vector such as '[0.25, 0.7]'")
    return [float(piece) for piece in found if piece not in number_lists.BRACKETS]


def _floats(state: Any) -> Any:
    if hasattr(state, "tolist"):
        state = state.tolist()
    if isinstance(state, list | tuple):
        return [x + 0.0 if type(x) is float else _floats(x) for x in state]
    return float(state) + 0.0  # adding 0.0 turns -0.0 into 0.0


def _rewritten(text: str, write: Callable[[float], str]) -> str:
    """A source such as `start` holds no numbers, and stays as it is."""
    return number_lists.rewritten(number_lists.bracketed(text), lambda x: write(float(x)))


class Vector(Environment):
    precisions = (0, 1, 2, 3, 4)

    def to_text(self, state: Any) -> str:
        return state if isinstance(state, str) else str(_floats(state))

    def canonical(self, text: str) -> str:
        return number_lists.canonical(number_lists.bracketed(text))

    def features(self, texts: Sequence[str]) -> Any:
        return [numbers(text) for text in texts]

    def tokens(self, text: str) -> None:
        return None

    def coarsen(self, text: str, precision: int) -> str:
        """Round to `precision` decimals."""
        return _rewritten(text, lambda x: repr(round(x, precision) + 0.0))

    def render(self, text: str) -> str:
        return _rewritten(text, "{:.4g}".format)

    def summarize(self, texts: Sequence[str]) -> str:
        """The span of each of the first coordinates."""
        columns = list(zip(*map(numbers, texts), strict=False))[:SHOWN]
        return "\n".join(f"x{i}: {min(x):.4g} to {max(x):.4g}" for i, x in enumerate(columns, 1))
