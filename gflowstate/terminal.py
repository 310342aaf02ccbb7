"""What the commands print."""

import json
import sys
from typing import Any


def print_rows(rows: list[dict[str, Any]], columns: list[str], as_json: bool) -> None:
    from gflowstate.spreadsheet import cell_text

    if as_json:
        print(json.dumps(rows, indent=2))
        return
    cells = [columns, *([cell_text(row[name]) for name in columns] for row in rows)]
    lines = [["" if cell is None else printable(str(cell)) for cell in line] for line in cells]
    widths = [min(60, max(map(len, column))) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        )


def printable(text: str) -> str:
    """A log's control characters must not reach the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)
