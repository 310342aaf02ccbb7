"""Tells from a run's objects which built-in environment they belong to."""

import re
from collections import Counter
from collections.abc import Sequence

from gflowstate.environments import board, number_lists

PROBES = 300
GRID_DIMENSIONS = 10
"""Longer lists of whole numbers are more likely tokens or bits."""
BOARD_SIDE = 4
"""Narrower matrices are more likely lists of points or of edges."""
VALID_SHARE = 0.8
STRUCTURED_SHARE = 0.2

ATOM = re.compile(
    r"Cl|Br|[BCNOPSFIbcnops*]|\[\d*(?:[A-Za-z][a-z]?|\*)@*(?:H\d?)?[-+]*\d*(?::\d+)?\]"
)
SKELETON = re.compile(r"A(?:[-=#:/\\]?(?:A|\d|%\d\d)|\([-=#:/\\]?A|\)|\.A)*")
RING_LABEL = re.compile(r"%\d\d|\d")
STRUCTURE = re.compile(r"[=#(]|(\d)\D*A.*A.*\1")


def recognise(texts: Sequence[str]) -> str | None:
    """`grid`, `vector`, `board` or `molecule`; None unless the objects leave little doubt."""
    spread = (texts[i] for i in range(0, len(texts), max(1, len(texts) // PROBES)))
    probe = [text for text in spread if text]
    if not probe:
        return None
    rows = [row for text in probe if (row := number_lists.flat(text))]
    if len(rows) == len(probe) and len(set(map(len, rows))) == 1:
        if not all(float(number).is_integer() for row in rows for number in row):
            return "vector"
        return "grid" if len(rows[0]) <= GRID_DIMENSIONS else None
    if min(shape := _shape(probe[0])) >= BOARD_SIDE:
        return "board" if all(_shape(text) == shape for text in probe) else None
    skeletons = [skeleton for text in probe if (skeleton := _skeleton(text))]
    # Letters alone may be a peptide or a word. Rings, branches and double bonds are chemistry.
    structured = sum(bool(STRUCTURE.search(skeleton)) for skeleton in skeletons)
    if len(skeletons) >= VALID_SHARE * len(probe) and structured >= STRUCTURED_SHARE * len(probe):
        return "molecule"
    return None


def _shape(text: str) -> tuple[int, int]:
    rows = board.matrix(text)
    return (len(rows), len(rows[0])) if rows else (0, 0)


def _skeleton(text: str) -> str | None:
    """SMILES with `A` for each atom. Syntax alone decides, so that RDKit need not be installed."""
    if len(text) > 1_000 or "A" in ATOM.sub("", text):
        return None
    skeleton = ATOM.sub("A", text)
    closed = all(count % 2 == 0 for count in Counter(RING_LABEL.findall(skeleton)).values())
    balanced = skeleton.count("(") == skeleton.count(")")
    return skeleton if closed and balanced and SKELETON.fullmatch(skeleton) else None
