"""The environment protocol. Its defaults treat states as plain text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gflowstate.environments import exact, number_lists
from gflowstate.errors import shorten

PLACE = r"(?:position|pos|index|idx|node|atom|edge|bond|stem|site|slot|source|target)s?"
INDEX = r"(?:\d+(?:(?:-|, ?| and )\d+)*|[(\[]\d+(?:, ?\d+)*[)\]])(?!\w|\.\d)"
POSITION = re.compile(
    rf",?\s+(?:(?:at|to|of|on|from|in|between)\s+{PLACE}[ =:]*|{PLACE} ?[=:] ?|at\s+){INDEX}"
    rf"|(?<=\s){PLACE} {INDEX}(?=\s)|\s*@\s*{INDEX}",
    re.IGNORECASE,
)
"""As in `add C to node 3`, `insert A at 3`, `add C, source=3`, `set position 3 to A` and `A@3`."""


class Environment:
    """Subclass this and override only what you need."""

    precisions: Sequence[int] = ()
    """The precisions that `coarsen` accepts; empty for a discrete environment."""

    _numbers = 0
    _words = False

    def observe(self, texts: Sequence[str]) -> None:
        """Receive the run's objects before anything is drawn, for example to infer a size."""
        from gflowstate.environments.text import common_number_count

        self._numbers = common_number_count(texts)
        self._words = any(" " in text for text in texts)

    def to_text(self, state: Any) -> str:
        """A text that is the same for equal states and different for different ones."""
        return state if type(state) is str else exact.text(state)

    def canonical(self, text: str) -> str:
        """A key that all spellings of one object share, to match validation objects to samples."""
        return number_lists.canonical(text)

    def features(self, texts: Sequence[str]) -> Any:
        """An array of shape (len(texts), features)."""
        from gflowstate.environments.text import ngram_counts, number_table

        return number_table(texts, self._numbers) if self._numbers else ngram_counts(texts)

    def axes(self) -> Mapping[str, Sequence[str]]:
        """The name of each feature, with the names of its values 0, 1, … if it is a category."""
        return {}

    def distance(self, a: str, b: str) -> float:
        """How unlike two objects are. Override this or, to be quicker, `distances_to`."""
        return float(self.distances_to([b])([a])[0][0])

    def distances_to(self, others: Sequence[str]) -> Callable[[Sequence[str]], Any]:
        """A function from texts to their distances to these, of shape (len(texts), len(others)).

        It is Euclidean between an environment's own features, and else the edit distance.
        """
        from gflowstate.environments import distances

        if getattr(self.features, "__func__", None) is not Environment.features:
            return distances.euclidean(self.features, others)
        return distances.edit(self.tokens if callable(self.tokens) else list, others)

    def scaffold(self, text: str) -> str | None:
        """The core that a family of objects shares, or None if there is no such thing."""
        return None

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

    def tokens(self, text: str) -> list[str] | None:
        """The object as a sequence, or None if it is not one."""
        if "\n" in text:  # a matrix
            return None
        if not self._words:
            return list(text)
        return number_lists.flat(text) or text.split()

    def parts(self, text: str) -> Iterable[str]:
        """What an object is made of. Without any, runs of its tokens are used."""
        return ()

    def action_kind(self, label: str) -> str:
        """An action's label without the position at which it acts."""
        kind = POSITION.sub("", label)
        return label if kind == label else " ".join(kind.split()) or label

    def move_name(self, source: str, target: str) -> str | None:
        """What to call a move that was logged without a label."""
        return None

    def coarsen(self, text: str, precision: int) -> str:
        """The text of this state at one of `precisions`."""
        return text
