"""Pieces that all figures share.

A figure is plain data for `browser/plot.js`. A point's `customdata` names what it shows, such as
`object:<key>`, for hover cards and selections.
"""

import base64
import re
from html import escape
from typing import Any

import numpy as np

from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.environments.guarded import Picture

Figure = dict[str, Any]
Trace = dict[str, Any]

LONG_DECIMAL = re.compile(r"(\d\.(?:0*[1-9]|0)\d)\d{3,}")


def text(value: str, length: int = 40) -> str:
    """A user's text as one line that Plotly will not read as markup."""
    return escape(abridge(value, length), quote=False).replace("$", "&#36;")


def abridge(value: str, length: int) -> str:
    """Keeps both ends, since states that are built step by step differ at the end.

    Long decimals are cut first, or their last digits would be all that is left.
    """
    line = (
        " ".join((value if len(value) < 2_000 else value[:1_000] + value[-1_000:]).split())
        or "(empty)"
    )
    if len(line) > length:
        line = LONG_DECIMAL.sub(r"\1…", line)
    head = (length - 1) // 3
    return line if len(line) <= length else f"{line[:head]}…{line[head + 1 - length :]}"


def picture(drawn: Picture, lines: int = 12, length: int = 48) -> dict[str, str]:
    """SVG is only ever shown as an image, where a browser runs none of its scripts."""
    if drawn.is_svg:
        return {
            "image": "data:image/svg+xml;base64,"
            + base64.b64encode(drawn.content.encode(errors="replace")).decode()
        }
    rows = drawn.content.splitlines() or [""]
    shown = [row if 0 < len(row) <= length else abridge(row, length) for row in rows[:lines]]
    return {"text": "\n".join(shown + ["…"] * (len(rows) > lines))}


def tokens(kind: str, keys: Any) -> list[str]:
    return [f"{kind}:{key}" for key in np.asarray(keys).tolist()]


def figure(data: list[Trace], layout: dict[str, Any], **extra: Any) -> Figure:
    return {"data": data, "layout": {"showlegend": False, **layout}, **extra}


def notice(message: str) -> Figure:
    """In place of a figure that has nothing to show."""
    return {"notice": message}


def lines(x: Any, y: Any, colour: str, width: float = 1.5, **extra: Any) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "line": {"color": colour, "width": width},
        "hoverinfo": "skip",
        **extra,
    }


def markers(
    x: Any, y: Any, marker: dict[str, Any], names: list[str] | None = None, **extra: Any
) -> Trace:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "marker": marker,
        "customdata": names,
        "hoverinfo": "none" if names else "skip",
        **extra,
    }


def colour_bar() -> Trace:
    """Shows the layout's colour axis for figures whose colours are not drawn through it."""
    return markers([None], [None], {"color": [0], "coloraxis": "coloraxis"}, showlegend=False)


def pool(iterations: Any, span: tuple[int, int], pools: int) -> Ints:
    """The number of each iteration's pool, among this many of equal width."""
    return (np.asarray(iterations, np.int64) - span[0]) * pools // (span[1] - span[0] + 1)


def rounded(values: Any, digits: int = 3) -> Floats:
    """Shorter JSON, for values that are only drawn."""
    return np.asarray(values, np.float64).round(digits)
