"""Sequences of one-character tokens, such as peptides, DNA or bit strings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from gflowstate.environments import svg
from gflowstate.environments.base import Environment

LOGO_POSITIONS = 40
LOGO_SEQUENCES = 2_000
LOGO_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1f2933")


class Sequences(Environment):
    def to_text(self, state: Any) -> str:
        if isinstance(state, str):
            return state
        tokens = list(map(str, state.tolist() if hasattr(state, "tolist") else state))
        # Longer tokens need a separator, or (1, 12) and (11, 2) would be one state.
        return "".join(token if len(token) == 1 else f"[{token}]" for token in tokens)

    def features(self, texts: Sequence[str]) -> Any:
        """Counts of k-mers, for k from 1 to 3."""
        from gflowstate.environments.text import ngram_counts

        return ngram_counts(texts)

    def attributes(self, text: str) -> Mapping[str, Any]:
        return {"length": len(text), "last token": text[-1:] or None}

    def summarize(self, texts: Sequence[str]) -> str:
        """A frequency logo: at each position, a letter's height is its share."""
        drawn = texts[:: -(-len(texts) // LOGO_SEQUENCES)]
        length = min(LOGO_POSITIONS, max(map(len, drawn)))
        elements = []
        for position in range(length):
            letters = Counter(text[position] for text in drawn if len(text) > position)
            floor = 70.0
            for letter, count in reversed(letters.most_common(8)):
                height = 66 * count / len(drawn)
                elements.append(
                    f'<text transform="translate({11 + 14 * position} {floor:.1f}) '
                    f'scale(1 {height / 13:.3f})" font-size="18" font-family="monospace" '
                    f'font-weight="bold" text-anchor="middle" '
                    f'fill="{LOGO_COLOURS[ord(letter) % len(LOGO_COLOURS)]}">{escape(letter)}</text>'
                )
                floor -= height
        width = max(240, 8 + 14 * length)
        caption = f"Positions 1 to {length} of {len(drawn):,} sequences"
        return svg.picture(width, 90, *elements, svg.label(width / 2, 85, caption, 11))
