"""JSON Lines as other programs write them: with other names, and states that are not text."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from gflowstate.errors import InputError
from gflowstate.ingest.readers import cells, names
from gflowstate.ingest.readers.base import Notes, Position
from gflowstate.ingest.readers.json_lines import JsonLinesReader
from gflowstate.ingest.readers.names import ColumnNames
from gflowstate.ingest.readers.validation import NO_REWARD
from gflowstate.logger.records import FIELDS, TRAJECTORY_FIELDS, Record


class NamedLinesReader(JsonLinesReader):
    def __init__(
        self, path: Path, at: Position | None, notes: Notes, columns: ColumnNames, kind: str = ""
    ) -> None:
        """`kind` is given to records that name none."""
        super().__init__(path, at, notes)
        self._columns, self._kind = columns, kind

    def checked(self, place: str, raw: Any) -> Record:
        if not isinstance(raw, dict):
            return super().checked(place, raw)
        if self._kind:
            raw.setdefault("kind", self._kind)
        if self._columns or not raw.keys() <= TRAJECTORY_FIELDS:
            try:
                raw = self._renamed(raw)
            except InputError as problem:
                raise self.error(place, problem) from None
        try:
            return super().checked(place, raw)
        except InputError:  # converting first would slow every ordinary line
            return super().checked(place, cells.with_text_states(raw))

    def _renamed(self, raw: Record) -> Record:
        fields = _fields_of(tuple(raw), tuple(self._columns.items()))
        record = dict(zip(fields, raw.values(), strict=True))
        record.pop("", None)
        kind = record.get("kind") or "trajectory"
        needed = {"trajectory": "states", "validation": "state"}.get(str(kind))
        if needed and needed not in record:
            raise InputError(names.missing(f"field '{needed}' is missing", needed, raw))
        if needed and not record.keys() & {"reward", "log_reward"}:
            others = record.keys() - FIELDS[kind]
            if any(type(record[name]) in (int, float) for name in others):
                problem = NO_REWARD if kind == "validation" else "field 'reward' is missing"
                raise InputError(names.missing(problem, "reward", raw))
        return record


@lru_cache(maxsize=16)
def _fields_of(keys: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> list[str]:
    return names.fields_of(keys, dict(columns))
