"""Sequences such as peptides, DNA or bit strings. A token is one character, or `[several]`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from html import escape
from typing import Any
from zlib import crc32

from gflowstate.environments import exact, number_lists, svg
from gflowstate.environments.base import Environment

WHOLE = re.compile(r"\[(-?\d+)\.0\]")
BRACKETED = re.compile(r"\[[^\[\]]*\]")
TOKEN = re.compile(rf"\[{BRACKETED.pattern}\]|{BRACKETED.pattern}|.", re.DOTALL)
"""Logs of format 1 put a second pair of brackets around a token such as `[C]`."""
PADDING = (-1, -1.0, None, "", "<pad>", "<PAD>", "[PAD]", "[nop]")
LOGO_POSITIONS = 40
LOGO_SEQUENCES = 2_000
LOGO_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1f2933")


def _split(text: str) -> Sequence[str]:
    return TOKEN.findall(text) if "[" in text else text


def _letter(token: re.Match[str]) -> str:
    """One byte for a token, so that k-mers count tokens."""
    return token[0] if len(token[0]) == 1 else chr(crc32(token[0].encode()) % 128)


class Speller:
    """Joins tokens into a text, and refuses those that would give two sequences one text."""

    def __init__(self, padding: Iterable[Any]) -> None:
        self._padding = set(map(exact.text, padding))
        self._spellings: dict[str, str] = {}
        self._padded_widths: set[int] = set()
        self._blanks = False

    def spell(self, tokens: list[str]) -> str:
        if not self._padding.isdisjoint(tokens):
            tokens = self._unpadded(tokens)
        return "".join([self._spellings.get(token) or self._learn(token) for token in tokens])

    def _unpadded(self, tokens: list[str]) -> list[str]:
        end = len(tokens)
        while end and tokens[end - 1] in self._padding:
            end -= 1
        # Within a state of fixed width it is a blank. In one that grows, it is a token: a spin.
        self._blanks |= not self._padding.isdisjoint(tokens[:end])
        self._padded_widths.add(len(tokens))
        if self._blanks and len(self._padded_widths) > 1:
            token = next(token for token in tokens if token in self._padding)
            raise ValueError(
                f"{token!r} counts as padding, but also stands within states of different lengths. "
                "If it is a token, pass environment=Sequences(padding=[])"
            )
        return tokens[:end]

    def _learn(self, token: str) -> str:
        # Longer tokens need a separator, or (1, 12) and (11, 2) would be one state.
        spelling = token if len(token) == 1 or BRACKETED.fullmatch(token) else f"[{token}]"
        known = self._spellings
        if spelling != token:
            twin = spelling if spelling in known else None
        else:
            twin = token[1:-1] if known.get(token[1:-1]) == token else None
        if twin is not None:
            raise ValueError(
                f"the tokens {token!r} and {twin!r} would share a text. Override to_text(state)"
            )
        known[token] = spelling
        return spelling


class Sequences(Environment):
    padding: Iterable[Any] = PADDING
    """These tokens are dropped from the end of a state."""

    def __init__(self, padding: Iterable[Any] | None = None) -> None:
        if padding is not None:
            self.padding = tuple(padding)

    @cached_property
    def _speller(self) -> "Speller":
        return Speller(self.padding)

    def to_text(self, state: Any) -> str:
        if isinstance(state, str):
            return state
        tokens = state.tolist() if hasattr(state, "tolist") else state
        return self._speller.spell(list(map(exact.text, tokens)))

    def canonical(self, text: str) -> str:
        """A list of token numbers, such as `[1, 3, -1]`, is the sequence `13`, as is `[1.0][3.0]`."""
        numbers = number_lists.flat(text)
        if numbers and len(numbers) > 1:
            return Speller(self.padding).spell(numbers)
        text = WHOLE.sub(lambda found: found[1] if len(found[1]) == 1 else f"[{found[1]}]", text)
        return "".join(t[1:-1] if t.startswith("[[") else t for t in _split(text))

    def tokens(self, text: str) -> list[str]:
        return list(_split(text))

    def features(self, texts: Sequence[str]) -> Any:
        """Counts of k-mers, for k from 1 to 3."""
        from gflowstate.environments.text import ngram_counts

        return ngram_counts([TOKEN.sub(_letter, text) if "[" in text else text for text in texts])

    def distances_to(self, others: Sequence[str]) -> Callable[[Sequence[str]], Any]:
        """The edit distance, in tokens."""
        from gflowstate.environments import distances

        return distances.edit(self.tokens if callable(self.tokens) else _split, others)

    def attributes(self, text: str) -> Mapping[str, Any]:
        tokens = _split(text)
        return {"length": len(tokens), "last token": tokens[-1] if tokens else None}

    def summarize(self, texts: Sequence[str]) -> str:
        """A frequency logo: at each position, a letter's height is its share."""
        drawn = [_split(text) for text in texts[:: -(-len(texts) // LOGO_SEQUENCES)]]
        length = min(LOGO_POSITIONS, max(map(len, drawn)))
        elements = []
        for position in range(length):
            letters = Counter(text[position] for text in drawn if len(text) > position)
            floor = 70.0
            for letter, count in reversed(letters.most_common(8)):
                shown, height = letter.strip("[]") or letter, 66 * count / len(drawn)
                colour = sum(letter.encode()) % len(LOGO_COLOURS)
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
