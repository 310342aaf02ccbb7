"""Sequences such as peptides, DNA or bit strings. A token is one character, or `[several]`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any
from zlib import crc32

from gflowstate.environments import svg
from gflowstate.environments.base import Environment

TOKEN = re.compile(r"\[[^\[\]]*\]|.", re.DOTALL)
LOGO_POSITIONS = 40
LOGO_SEQUENCES = 2_000
LOGO_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1f2933")


def _letter(token: re.Match[str]) -> str:
    """One byte for a token, so that k-mers count tokens."""
    return token[0] if len(token[0]) == 1 else chr(crc32(token[0].encode()) % 128)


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

        return ngram_counts([TOKEN.sub(_letter, text) if "[" in text else text for text in texts])

    def attributes(self, text: str) -> Mapping[str, Any]:
        tokens = TOKEN.findall(text)
        return {"length": len(tokens), "last token": tokens[-1] if tokens else None}

    def summarize(self, texts: Sequence[str]) -> str:
        """A frequency logo: at each position, a letter's height is its share."""
        drawn = [TOKEN.findall(text) for text in texts[:: -(-len(texts) // LOGO_SEQUENCES)]]
        length = min(LOGO_POSITIONS, max(map(len, drawn)))
        elements = []
        for position in range(length):
            letters = Counter(text[position] for text in drawn if len(text) > position)
            floor = 70.0
            for letter, count in reversed(letters.most_common(8)):
                shown, colour = letter[1:-1] or letter, sum(letter.encode()) % len(LOGO_COLOURS)
                height = 66 * count / len(drawn)
                elements.append(
                    f'<text transform="translate({11 + 14 * position} {floor:.1f}) '
                    f'scale({1 / len(shown):.3f} {height / 13:.3f})" font-size="18" font-family="monospace" '
                    f'font-weight="bold" text-anchor="middle" '
                    f'fill="{LOGO_COLOURS[colour]}">{escape(shown)}</text>'
                )
                floor -= height
        width = max(240, 8 + 14 * length)
        caption = f"Positions 1 to {length} of {len(drawn):,} sequences"
        return svg.picture(width, 90, *elements, svg.label(width / 2, 85, caption, 11))
