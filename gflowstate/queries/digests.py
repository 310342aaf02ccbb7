"""What comparing runs needs of each, small enough to read for a hundred without their columns.

A digest is JSON. It is kept beside its run, and holds for one version of it.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from gflowstate.analysis import actions, statistics
from gflowstate.analysis.figures import Definitions, window_size
from gflowstate.database import blocks
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database
from gflowstate.environments import registry
from gflowstate.errors import DatabaseError, GFlowStateError
from gflowstate.progress import Progress, silent
from gflowstate.queries.figures import Figures
from gflowstate.queries.snapshot import Snapshot

FORMAT = 3
"""Raise this when a figure or the diagnosis changes, so that stored digests are made again."""
ACTIONS = 500
ACTION_SAMPLES = 20_000
EXAMPLES = 1_000
PREPARED_STEPS = 2_000_000
"""An import of more steps leaves its digests until they are asked for."""

Digest = dict[str, Any]


@dataclass(frozen=True)
class Member:
    """A run whose columns are loaded only if they are needed."""

    info: RunInfo
    load: Callable[[], Snapshot]
    database: Database | None = None
    """Where its digests are kept."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Member":
        """A merged graph shares its run's number, and must not share its digests."""
        database = None if snapshot.columns.pooled else snapshot.database
        return cls(snapshot.info, lambda: snapshot, database)

    @property
    def environment(self) -> str:
        return self.info.environment or "text"


@dataclass(frozen=True)
class Wanted:
    kind: str
    """summary, final, or curves in windows of `size` samples."""
    definitions: Definitions = Definitions()  # noqa: RUF009
    size: int = 0

    @property
    def block(self) -> str:
        """Of the user's own definitions, the last that were asked for are kept."""
        return f"digest {self.kind} {self.size} {self.definitions == Definitions()}"

    def stamp(self, info: RunInfo) -> bytes:
        parts = (FORMAT, info.version, registry.revision(info.environment), self)
        return blake2b(repr(parts).encode(), digest_size=16).digest()


def read(members: Sequence[Member], wanted: Wanted, progress: Progress = silent) -> list[Digest]:
    stored: dict[int, bytes] = {}
    if database := next((member.database for member in members if member.database), None):
        graphs = [member.info.graph for member in members if member.database]
        rows = database.read("database/blocks", graphs=graphs, names=[wanted.block])
        stored = {row["graph"]: row["data"] for row in rows}
    found = []
    for place, member in enumerate(members):
        data, stamp = stored.get(member.info.graph, b""), wanted.stamp(member.info)
        if member.database and data.startswith(stamp):
            found.append(json.loads(data.removeprefix(stamp)))
        else:
            progress("Summarising runs", place / len(members))
            found.append(_make(member, wanted))
            progress("Summarising runs", (place + 1) / len(members))
    return found


def prepare(snapshot: Snapshot, progress: Progress) -> None:
    """Store the digests that comparing a run with others of its length will ask for."""
    if snapshot.info.steps <= PREPARED_STEPS:
        member = Member.of(snapshot)
        size = window_size([snapshot.info.samples])
        for wanted in (Wanted("summary"), Wanted("final"), Wanted("curves", size=size)):
            with suppress(GFlowStateError):  # the import itself has succeeded
                read([member], wanted, progress)


def _make(member: Member, wanted: Wanted) -> Digest:
    snapshot = member.load()

    def compute() -> str:
        figures = Figures(snapshot, snapshot.columns.span(), wanted.definitions)
        if wanted.kind == "curves":
            return json.dumps(figures.curves(wanted.size).to_dict("list"))
        digest = _summary(figures) if wanted.kind == "summary" else _final(figures)
        return json.dumps(digest, default=np.generic.item)

    text = snapshot.remember(wanted, compute)
    # Without its environment a run reads differently, and that must not outlast the cause.
    if member.database and "load" not in snapshot.environment.errors:
        with suppress(DatabaseError):  # this user may only read
            data = wanted.stamp(snapshot.info) + text.encode()
            blocks.put(member.database, snapshot.info.graph, wanted.block, data)
    return dict(json.loads(text))


def _summary(figures: Figures) -> Digest:
    return {
        "row": figures.summary(),
        "to_target": figures.to_target_by_size(),
        "metrics": figures.columns.metrics,
    }


def _final(figures: Figures) -> Digest:
    """The final window's uses of each action per trajectory, and some of its samples."""
    columns, final = figures.columns, figures.final
    steps = actions.SampleSteps(columns, final.iloc[statistics.spaced(len(final), ACTION_SAMPLES)])
    counts = np.bincount(steps.action[steps.action >= 0])
    common = np.argsort(-counts, kind="stable")[: min(ACTIONS, np.count_nonzero(counts))]
    labels = columns.text_column(common, "actions").to_pylist()
    examples = final.iloc[statistics.spaced(len(final), EXAMPLES)]
    return {
        "actions": dict(zip(labels, counts[common] / len(steps.samples), strict=True)),
        "has_all_actions": len(common) == np.count_nonzero(counts),
        "states": columns.object_texts(examples["object"]),
        "log_rewards": examples["log_reward"].tolist(),
    }
