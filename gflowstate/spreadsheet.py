"""CSV in which a user's text stays text when a spreadsheet opens it."""

import json
from typing import Any

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def cell_text(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def to_csv(frame: pd.DataFrame) -> str:
    """A text that could start a formula gets a leading apostrophe."""
    safe = frame.copy()
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            cells = [_inert(cell_text(value)) for value in frame[name]]
            safe[name] = pd.Series(cells, frame.index, object)
    return safe.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return "'" + value if is_formula else value
