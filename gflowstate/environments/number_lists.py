"""Lists of numbers, however Python, NumPy or torch printed them."""

import re
import struct
from collections.abc import Callable

NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,40})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?inf|nan")
WRAPPED = re.compile(r"(?:tensor|[aA]rray)\((\[.*\])(?:,\s*[a-z_]+=.*)?\)", re.DOTALL)
NUMPY_SCALAR = re.compile(r"np\.(?:u?int|float)\d+\(([^()]*)\)")
PIECE = re.compile(r"[\[\]()]|[^\[\](),\s]+")
BRACKETS = {"[": "[", "(": "[", "]": "]", ")": "]"}


def pieces(text: str) -> list[str] | None:
    """The brackets and numbers of a list, which may be nested; None for any other text."""
    text = text.strip()
    if wrapped := WRAPPED.fullmatch(text):
        text = wrapped[1]
    if not text.startswith(("[", "(")) or not text.endswith(("]", ")")):
        return None
    found = [BRACKETS.get(piece, piece) for piece in PIECE.findall(NUMPY_SCALAR.sub(r"\1", text))]
    numbers = [piece for piece in found if piece not in BRACKETS]
    return found if numbers and all(map(NUMBER.fullmatch, numbers)) else None


def bracketed(text: str) -> str:
    """Bare numbers, such as `0 0`, as a list. Any other text is left alone."""
    return f"[{text}]" if not pieces(text) and pieces(f"[{text}]") else text


def flat(text: str) -> list[str] | None:
    """The numbers of a list that is not nested."""
    found = pieces(text)
    return found[1:-1] if found and BRACKETS.keys().isdisjoint(found[1:-1]) else None


def canonical(text: str) -> str:
    return rewritten(text, canonical_number)


def rewritten(text: str, write: Callable[[str], str]) -> str:
    """A list of numbers in one spelling, each through `write`. Any other text is left alone."""
    if (found := pieces(text)) is None:
        return text
    text = ", ".join(piece if piece in BRACKETS else write(piece) for piece in found)
    return text.replace("[, ", "[").replace(", ]", "]")


def canonical_number(number: str) -> str:
    """Whole numbers exactly, and others as float32, which is all that two spellings share."""
    if number.lstrip("+-").isdigit():
        return str(int(number))
    value = float(number)
    whole = value.is_integer() and abs(value) < 2**53
    if not whole and 1e-37 < abs(value) < 1e38:
        (value,) = struct.unpack("f", struct.pack("f", value))
    return str(int(value)) if value.is_integer() else repr(value)
