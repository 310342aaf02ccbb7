"""Cuts a stream of records into chunks of columns, each small enough for one transaction."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from operator import eq
from typing import Any

import numpy as np
import pyarrow as pa

from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.ingest import columns
from gflowstate.ingest.source import Source
from gflowstate.ingest.steps import Steps
from gflowstate.logger.records import Record

CHUNK_WEIGHT = 25_000
"""A new state or a sample weighs 1. Other content weighs less, by the memory that it takes."""


@dataclass
class Chunk:
    """Consecutive records. `visits`, `source` and `target` index `keys` and `texts`."""

    starts: dict[str, int]
    """For each kind of block, the number of its first row in the run."""
    blocks: dict[str, dict[str, pa.Table]]
    keys: Ints
    texts: list[str]
    visits: Ints
    ends: Ints
    """Where each trajectory's visits end."""
    steps: Steps
    source: Ints
    target: Ints
    actions: pa.Array
    positions: dict[str, Any]
    environment: str | None

    @property
    def samples(self) -> pa.Table:
        return self.blocks["samples"]["samples"]

    def rows(self, kind: str) -> int:
        return int(self.blocks[kind][kind].num_rows)


def read_chunks(
    source: Source, positions: dict[str, Any], starts: dict[str, int]
) -> Iterator[Chunk]:
    """At least one chunk; the last may be empty."""
    builder = _Builder(starts)
    for record in source.read(positions):
        builder.add(record)
        if builder.weight + len(builder.codes) >= CHUNK_WEIGHT:
            chunk = builder.finish(source.positions())
            yield chunk
            builder = _Builder({kind: at + chunk.rows(kind) for kind, at in chunk.starts.items()})
    yield builder.finish(source.positions())


def join_unchanged(record: Record) -> Record:
    """A step that leaves the text unchanged joins the next transition, or the stop."""
    states = record["states"]
    kept = [i for i in range(1, len(states)) if states[i] != states[i - 1]]
    moves = list(zip([0, *kept], kept, strict=False))
    stop = (kept[-1] if kept else 0, len(states))
    joined = {**record, "states": [states[0], *(states[i] for i in kept)]}
    for field in ("log_pf", "log_pb", "actions"):
        if (values := record.get(field)) is None:
            continue
        parts = [values[start:end] for start, end in moves]
        if field != "log_pb" and (last := values[stop[0] : stop[1]]):
            parts.append(last)
        if field == "actions":
            joined[field] = [", ".join(filter(None, part)) or None for part in parts]
        else:
            joined[field] = [None if None in part else sum(part) for part in parts]
            if None not in values:
                joined.setdefault(f"total_{field}", sum(values))
    return joined


class _Builder:
    def __init__(self, starts: dict[str, int]) -> None:
        self.weight = 0.0
        self.codes: dict[str, int] = defaultdict(count().__next__)
        self._starts = starts
        self._records: dict[str | None, list[Record]] = defaultdict(list)
        self._visits: list[int] = []

    def add(self, record: Record) -> None:
        kind = record.get("kind")
        states = record.get("states") or [record.get("state", "")]
        if kind is None:
            if any(map(eq, states, states[1:])):
                record = join_unchanged(record)
            self._visits += map(self.codes.__getitem__, record["states"])
        self._records[kind].append(record)
        numbers = len(record.get("features", ())) + 8 * len(record.get("metrics", ()))
        self.weight += 1 + len(states) / 8 + numbers / 64 + sum(map(len, states)) / 1024

    def finish(self, positions: dict[str, Any]) -> Chunk:
        records = self._records[None]
        texts = list(self.codes)
        keys = columns.state_keys(texts)
        visits = np.array(self._visits, np.int64)
        sizes = np.array([len(record["states"]) for record in records], np.int64)
        ends = sizes.cumsum()
        iterations = np.array([record["iteration"] for record in records], np.int64)
        lists = {
            "actions": pa.array([r.get("actions") for r in records], pa.list_(pa.string())),
            "log_pf": pa.array([r.get("log_pf") for r in records], columns.NUMBERS),
            "log_pb": pa.array([r.get("log_pb") for r in records], columns.NUMBERS),
        }
        # Every visit starts a step: a move, or the stop if the trajectory logs one.
        owner = np.repeat(np.arange(len(records)), sizes)
        target = np.roll(visits, -1)
        target[ends - 1] = visits[ends - 1]
        is_step = np.ones(len(visits), bool)
        is_step[ends - 1] = (_lengths(lists["log_pf"]) == sizes) | (
            _lengths(lists["actions"]) == sizes
        )
        log_pf, log_pb = (_per_visit(lists[name], sizes) for name in ("log_pf", "log_pb"))
        label = np.full(len(visits), -1)
        labelled = _places(lists["actions"], sizes)
        label[labelled] = np.arange(len(labelled))
        pair = keys[visits] * np.int64(0x5851F42D4C957F2D) + keys[target]
        steps = Steps(pair, self._starts["samples"] + owner, iterations[owner], log_pf, log_pb)
        objects = np.unique(visits[ends - 1])
        object_keys = keys[visits[ends - 1]]
        samples = columns.samples(records, iterations, object_keys)
        samples |= columns.step_extremes(log_pf, log_pb, visits, owner, ends - sizes)
        headers = [
            record["environment"] for record in self._records["header"] if "environment" in record
        ]
        return Chunk(
            starts=self._starts,
            blocks={
                "samples": {
                    "samples": pa.table({**samples, "source": keys[visits[ends - sizes]]}),
                    "objects": pa.table(
                        {
                            "key": keys[objects],
                            "text": columns.text_column([texts[i] for i in objects]),
                        }
                    ),
                    "steps": pa.table(lists),
                    "features": columns.features(records, object_keys, self._starts["samples"]),
                },
                "validation": columns.validation(
                    self._records["validation"], self._starts["validation"]
                ),
                "rollouts": columns.rollouts(self._records["rollout"]),
            },
            keys=keys,
            texts=texts,
            visits=visits,
            ends=ends,
            steps=steps.take(is_step),
            source=visits[is_step],
            target=target[is_step],
            actions=lists["actions"]
            .flatten()
            .take(pa.array(label, mask=label < 0).filter(is_step)),
            positions=positions,
            environment=headers[0] if headers else None,
        )


def _lengths(lists: pa.Array) -> Ints:
    return np.asarray(np.diff(lists.offsets.to_numpy()), np.int64)


def _places(lists: pa.Array, sizes: Ints) -> Ints:
    """For each entry of the lists, the visit at which its step starts."""
    lengths = _lengths(lists)
    shift = (sizes.cumsum() - sizes) - (lengths.cumsum() - lengths)
    return np.asarray(np.arange(lengths.sum()) + np.repeat(shift, lengths), np.int64)


def _per_visit(lists: pa.Array, sizes: Ints) -> Floats:
    values = np.full(sizes.sum(), np.nan)
    values[_places(lists, sizes)] = lists.flatten().to_numpy(zero_copy_only=False)
    return values
