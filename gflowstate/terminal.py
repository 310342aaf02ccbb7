"""What the commands print."""

import json
import sys
from typing import TYPE_CHECKING, Any

from gflowstate.errors import printable, tell

if TYPE_CHECKING:
    from gflowstate.analysis.diagnosis import Diagnosis

UNFOLDED = 24
"""A terminal's columns are folded to fit it, but not below this width."""


def print_table(columns: list[str], rows: list[list[Any]]) -> None:
    from gflowstate.spreadsheet import cell_text

    cells = [columns, *(list(map(cell_text, row)) for row in rows)]
    lines = [["" if cell is None else printable(str(cell)) for cell in line] for line in cells]
    if not sys.stdout.isatty():
        print("\n".join(map("\t".join, lines)))
        return
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table

    table, least = Table(box=None, pad_edge=False), 0
    for column in zip(*lines, strict=True):
        width = max(map(cell_len, column))
        table.add_column(column[0], overflow="fold", no_wrap=width <= UNFOLDED)
        least += min(width, UNFOLDED) + 2
    for line in lines[1:]:
        table.add_row(*line)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = max(console.width, least)  # or rich would cut cells
    console.print(table)


def print_diagnosis(found: "Diagnosis", as_json: bool) -> None:
    """As JSON, the findings are a list, and the verdict goes to stderr."""
    from gflowstate.analysis.diagnosis import finding_table

    verdict = f"Verdict: {found.verdict}. {found.reason}"
    if as_json:
        tell(verdict)
        table = finding_table(found.findings).astype(object)
        print(json.dumps(table.where(table.notna(), None).to_dict("records"), indent=2))
        return
    findings = (f"[{one.severity}] {one.kind}: {one.message}" for one in found.findings)
    print(*map(printable, [verdict, *findings]), sep="\n\n")
