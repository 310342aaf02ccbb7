"""Pictures that are seen side by side. Texts that must be cut keep what tells them apart."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from gflowstate.environments.guarded import Picture
from gflowstate.plots.distinct import distinct_labels
from gflowstate.ui.pictures import shown


def side_by_side(pictures: Sequence[Picture], lines: int, length: int) -> list[dict[str, str]]:
    texts = list(dict.fromkeys(one.content for one in pictures if not one.is_svg))
    blocks = [text for text in texts if len(text.splitlines()) > 1]
    cut = _told_apart(blocks, lines, length)
    cut |= distinct_labels([text for text in texts if text not in cut], length)
    return [shown(one) if one.is_svg else {"text": cut[one.content]} for one in pictures]


def _told_apart(blocks: list[str], lines: int, length: int, again: bool = False) -> dict[str, str]:
    cut, alike = _cropped(blocks, lines, length, again), defaultdict(list)
    for text, label in cut.items():
        alike[label].append(text)
    for texts in alike.values():
        if 1 < len(texts) < len(blocks):
            cut |= _told_apart(texts, lines, length, again=True)
    return cut


def _cropped(texts: Sequence[str], lines: int, length: int, again: bool) -> dict[str, str]:
    """The same window of each text, around where they differ, so that columns stay aligned."""
    blocks = [text.expandtabs().splitlines() for text in texts]
    rows = list(zip_longest(*blocks, fillvalue=""))
    top = _window([n for n, row in enumerate(rows) if len(set(row)) > 1], len(rows), lines)
    rows = rows[top : top + lines]
    differing = {
        n
        for row in rows
        for n, letters in enumerate(zip_longest(*set(row)))
        if len(set(letters)) > 1
    }
    widest = max((len(line) for row in rows for line in row), default=0)
    left = _window(sorted(differing), widest, length)
    # A second window, at another place, could look like the first.
    above = [f"⋮ line {top + 1}, column {left + 1}"] if top or again else []
    cropped = {}
    for text, block in zip(texts, blocks, strict=True):
        kept = block[top : top + lines] or [""]
        seen = [line[left : left + length] for line in kept]
        if any(len(line) > left + length for line in kept):
            seen[-1] += "…"
        below = ["⋮"] if len(block) > top + lines else []
        cropped[text] = "\n".join([*above, *seen, *below])
    return cropped


def _window(differing: Sequence[int], size: int, room: int) -> int:
    """Where it starts: around the differences if they fit, and else at the first."""
    if not differing:
        return 0
    spare = max(0, room - (differing[-1] - differing[0] + 1))
    return max(0, min(differing[0] - spare // 2, size - room))
