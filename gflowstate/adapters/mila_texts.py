"""The states and actions of Mila's environments, as texts."""

from contextlib import suppress
from typing import Any

from gflowstate.environments import exact
from gflowstate.environments.grid import Grid
from gflowstate.environments.sequence import Sequences
from gflowstate.environments.vector import Vector


class Texts:
    """For any environment. The subclasses know one each."""

    environment: str | None = None

    def __init__(self, env: Any) -> None:
        self.env = env

    def state(self, state: Any) -> str:
        """The library's own text where it can be read back, so that no other state has it."""
        whole = exact.text(state)
        with suppress(Exception):  # many environments cannot print or parse every state
            readable = self.env.state2readable(state)
            if type(readable) is str and exact.text(self.env.readable2state(readable)) == whole:
                return readable
        return whole

    def action(self, action: Any) -> str:
        """A continuous action is named by its kind, since its values never recur."""
        return exact.text(self.env.action2representative(action) if self.env.continuous else action)

    def features(self, state: Any) -> Any:
        return None


class SequenceTexts(Texts):
    environment = "sequence"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._spell = Sequences(padding=[]).to_text

    def state(self, state: Any) -> str:
        indices = state.tolist() if hasattr(state, "tolist") else state
        return self._spell([self.env.idx2token[i] for i in indices if i != self.env.pad_idx])

    def action(self, action: Any) -> str:
        return f"add {self.env.idx2token[action[0]]}"


class GridTexts(Texts):
    environment = "grid"

    def state(self, state: Any) -> str:
        return Grid().to_text(state)

    def action(self, action: Any) -> str:
        return ", ".join(f"x{axis} + {size}" for axis, size in enumerate(action, 1) if size)


class CubeTexts(Texts):
    environment = "vector"

    def state(self, state: Any) -> str:
        return Vector().to_text(state)

    def action(self, action: Any) -> str:
        return "first step" if action[-1] else "step"


class TetrisTexts(Texts):
    environment = "board"

    def state(self, state: Any) -> str:
        """The rows that are not empty. A cell names its piece: `L1` is the second L."""
        rows = [" ".join(map(self._cell, row)) for row in state.tolist() if any(row)]
        return "\n".join(rows)

    def _cell(self, value: int) -> str:
        piece, number = divmod(value, self.env.max_pieces_per_type)
        return f"{self.env.idx2piece[piece]}{number}" if value else ".."

    def action(self, action: Any) -> str:
        piece, rotation, column = action
        return f"drop {self.env.idx2piece[piece]} turned {rotation}° at position {column}"

    def features(self, state: Any) -> Any:
        return (state != 0).flatten().float()


KNOWN = {
    "gflownet.envs.cube.ContinuousCube": CubeTexts,
    "gflownet.envs.grid.Grid": GridTexts,
    "gflownet.envs.scrabble.Scrabble": SequenceTexts,
    "gflownet.envs.sequences.base.SequenceBase": SequenceTexts,
    "gflownet.envs.tetris.Tetris": TetrisTexts,
}


def texts_for(env: Any) -> Texts:
    names = (f"{kind.__module__}.{kind.__name__}" for kind in type(env).__mro__)
    return next((KNOWN[name] for name in names if name in KNOWN), Texts)(env)
