"""What the checks return."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from gflowstate.analysis.statistics import Ints
from gflowstate.errors import shorten

NOTES = ("discovery", "blocked_action", "off_policy", "varying_reward")
COLUMNS = ("kind", "severity", "first", "last", "message", "value", "states", "actions", "parts")


@dataclass(frozen=True)
class Exhibit:
    """The data of a small picture: the first column is x, and each other one a series."""

    style: Literal["lines", "dots", "bars"]
    table: pd.DataFrame
    title: str
    """Of the y axis."""
    level: float | None = None
    """What a healthy run would read."""


def exhibit(
    style: Literal["lines", "dots", "bars"],
    title: str,
    data: dict[str, Any],
    level: float | None = None,
) -> Exhibit:
    return Exhibit(style, pd.DataFrame({n: np.asarray(x) for n, x in data.items()}), title, level)


@dataclass(frozen=True, eq=False)
class Finding:
    kind: str
    first: int
    last: int
    message: str
    samples: Ints
    """The numbers of the samples that it is about."""
    value: float = np.nan
    states: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    exhibit: Exhibit | None = None
    over: bool = False
    """Whether the run recovered from it."""

    @property
    def severity(self) -> str:
        return "note" if self.kind in NOTES or self.over else "warning"


def finding_table(findings: Sequence[Finding]) -> pd.DataFrame:
    rows = [[getattr(finding, name) for name in COLUMNS] for finding in findings]
    kinds = {"first": np.int64, "last": np.int64, "value": np.float64}
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(kinds)


def quoted(*texts: str, joint: str = "and") -> str:
    """For a sentence: up to three, in quotes."""
    shown = [f'"{shorten(_brief(text), 60)}"' for text in texts[:3]]
    if len(texts) > 3:
        shown.append(f"{len(texts) - 3:,} more")
    return f" {joint} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _brief(text: str) -> str:
    return re.sub(r"(\d\.\d{4})\d{2,}", r"\1…", text)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0095 else f"{share:.0%}"


def times(nats: float) -> str:
    return f"{np.exp(abs(nats)):.2g}" if abs(nats) < 4.6 else f"e^{abs(nats):.0f}"
