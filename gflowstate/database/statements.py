"""Loads Cypher from the package's .cypher files."""

import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
INCLUDE = re.compile(r"^( *)// include (\S+)$", re.MULTILINE)


@cache
def statement(name: str) -> str:
    """The text of `queries/cypher/children.cypher` for "queries/children", includes filled in."""
    folder, file = name.split("/", 1)
    text = (PACKAGE / folder / "cypher" / f"{file}.cypher").read_text("utf-8")

    def included(found: re.Match[str]) -> str:
        return "\n".join(found[1] + line for line in statement(found[2]).splitlines())

    return INCLUDE.sub(included, text)
