"""The environment protocol. Its defaults treat states as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from gflowstate.environments import number_lists
from gflowstate.errors import shorten


class Environment:
    """Subclass this and override only what you need."""

    precisions: Sequence[int] = ()
    """The precisions that `coarsen` accepts; empty for a discrete environment."""

    _numbers = 0

    def observe(self, texts: Sequence[str]) -> None:
        """Receive the run's objects before anything is drawn, for example to infer a size."""
        from gflowstate.environments.text import common_number_count

        self._numbers = common_number_count(texts)

    def to_text(self, state: Any) -> str:
        """A text that is the same for equal states and different for different ones."""
        if isinstance(state, str):
            return state
        # Printing an array rounds it and elides its middle, which would merge distinct states.
        return str(state.tolist() if hasattr(state, "tolist") else state)

    def canonical(self, text: str) -> str:
        """A key that all spellings of one object share, to match validation objects to samples."""
        return number_lists.canonical(text)

    def features(self, texts: Sequence[str]) -> Any:
        """An array of shape (len(texts), features)."""
        from gflowstate.environments.text import ngram_counts, number_table

        return number_table(texts, self._numbers) if self._numbers else ngram_counts(texts)

    def render(self, text: str) -> str:
        """One state, as SVG or text."""
        return text

    def summarize(self, texts: Sequence[str]) -> str:
        """Several distinct states, most sampled first, as SVG or text."""
        rest = [f"and {len(texts) - 4:,} more"] if len(texts) > 4 else []
        return "\n".join([*(f"• {shorten(text, 48)}" for text in texts[:4]), *rest])

    def attributes(self, text: str) -> Mapping[str, Any]:
        """Named properties of a state, by which the DAG can be grouped."""
        return {}

    def coarsen(self, text: str, precision: int) -> str:
        """The text of this state at one of `precisions`."""
        return text
