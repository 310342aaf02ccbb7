"""Validation sets: tables, and the lists of reference objects in .smi and FASTA files."""

import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from gflowstate.errors import shorten
from gflowstate.ingest.readers import names, text
from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.tables import Row, Table
from gflowstate.logger.records import Record

NO_REWARD = "a validation set needs 'state', and 'reward' or 'log_reward' if it holds numbers"
SMILES = re.compile(r"(?=.*[A-Za-z*])(?:\[[^][]+\]|Br|Cl|[-BCNOPSFIbcnops*=#$:/\\.()%~<>\d])++")
RESIDUES = re.compile(r"[A-Za-z*.-]+")


def read_validation_table(table: Table) -> Iterator[tuple[str, Any]]:
    if "state" not in table.columns:
        raise table.lacks("state", "it has no header with a 'state' column")
    rewarded = bool({"reward", "log_reward"} & set(table.columns))
    # The empty text is a state, but not a molecule or a sequence.
    needs_text = table.name_of("state") != "state"

    def entry(row: Row) -> Record:
        state, fields = table.state(row), table.object_fields(row, frozenset({"state"}))
        if fields["metrics"] and not rewarded:
            raise table.lacks("reward", NO_REWARD)
        reward: Any = fields.get("reward", fields.get("log_reward", math.nan))
        if state is None or (needs_text and not state) or (rewarded and math.isnan(reward)):
            return {}
        table.check_not_total(state, fields)
        return {"kind": "validation", "state": state, **fields}

    rows = skipped = 0
    for place, record in table.converted(entry):
        rows += 1
        if record:
            yield place, record
        else:
            skipped += 1
    if skipped:
        table.reader.note(
            f"Skipped {skipped:,} of the {rows:,} rows of {table.reader.path} for a blank value."
        )


def read_smiles(reader: Reader) -> Iterator[tuple[str, Any]]:
    """Each line starts with a molecule. What follows, such as its name, is not read."""
    for place, line in _content(reader, "#"):
        first = re.split(r"[\s,;]", line, maxsplit=1)[0].strip('"')
        if names.may_hold_states([first], {}):
            continue
        if not SMILES.fullmatch(first):
            raise reader.error(place, f"{shorten(first)!r} is not a SMILES")
        yield place, {"kind": "validation", "state": first}


def read_fasta(reader: Reader) -> Iterator[tuple[str, Any]]:
    runs = groupby(_content(reader, (";", "#")), key=lambda one: one[1].startswith(">"))
    names_seen = sequences = 0
    for is_name, group in runs:
        run = [(place, "".join(line.split())) for place, line in group]
        if is_name:
            names_seen += len(run)
            continue
        if not names_seen:
            raise reader.error(run[0][0], "a sequence must follow a line that starts with '>'")
        for place, letters in run:
            if not RESIDUES.fullmatch(letters):
                raise reader.error(place, f"{shorten(letters)!r} is not a sequence of letters")
        sequences += 1
        state = "".join(letters for _, letters in run).removesuffix("*")
        yield run[0][0], {"kind": "validation", "state": state}
    if names_seen > sequences:
        reader.note(
            f"Skipped {names_seen - sequences:,} names in {reader.path} that have no sequence."
        )


def _content(reader: Reader, comment: str | tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(map(str.strip, text.lines(reader)), 1):
        if line and not line.startswith(comment):
            yield f"line {number}", line
