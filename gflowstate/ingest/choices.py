"""What the user says about an import, and what a run remembers of it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from gflowstate.database.catalogue import RunInfo
from gflowstate.environments import allowed
from gflowstate.ingest.folders import existing
from gflowstate.ingest.readers.base import Position
from gflowstate.ingest.readers.formats import ColumnNames
from gflowstate.logger import records

EARLIER_VALIDATION = "/validation"
"""Release 0.2.0 kept a digest of the last validation file among the positions."""


@dataclass(frozen=True)
class Request:
    """None leaves the run's earlier choice as it is."""

    validation: str | Path | None = None
    environment: str | None = None
    columns: ColumnNames | None = None
    condition: str | None = None
    config: Mapping[str, Any] | None = None
    merge: bool | None = None
    replace: bool = False

    def checked(self) -> "Request":
        return replace(
            self,
            validation=None if self.validation is None else existing(self.validation),
            environment=allowed.allow(self.environment) if self.environment else None,
            config=records.settings(self.config or {}),
        )


@dataclass(frozen=True)
class ValidationFile:
    """It gave the rows `start` to `end` of the run's validation table."""

    path: str
    """Relative if it is in the log's folder, so that the two can move together."""
    digest: str
    start: int
    end: int


@dataclass(frozen=True)
class Choices:
    family: str = ""
    """The name of the first run of the same folder."""
    environment: str | None = None
    recognised: bool = False
    """Whether the run's environment was told from its objects."""
    columns: ColumnNames = field(default_factory=dict)
    condition: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    merge: bool = False
    validation: tuple[ValidationFile, ...] = ()
    matched_by: str = ""
    """The revision of the environment that gave the table `canonical`."""

    @classmethod
    def of(cls, info: RunInfo) -> "Choices":
        if stored := json.loads(info.choices):
            files = tuple(ValidationFile(**file) for file in stored["validation"])
            return cls(**stored | {"validation": files})
        return cls(info.name, info.environment, condition=info.condition)

    def updated(self, request: Request) -> "Choices":
        given = request.columns or {}
        kept = {field: name for field, name in self.columns.items() if name not in given.values()}
        return replace(
            self,
            environment=request.environment or self.environment,
            columns={**kept, **given},
            condition=self.condition if request.condition is None else request.condition,
            config={**self.config, **(request.config or {})},
            merge=self.merge if request.merge is None else request.merge,
        )

    def as_json(self) -> str:
        return json.dumps(asdict(self))


def positions_of(info: RunInfo) -> dict[str, Position]:
    """Of the files from which something was read."""
    return {
        name: position
        for name, position in json.loads(info.cursors).items()
        if name != EARLIER_VALIDATION and (position.get("offset") or position.get("records"))
    }
