"""Holds a checked log on disk, so that a bad record is found before anything is written."""

import json
import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from gflowstate.database import folders
from gflowstate.database.catalogue import RunInfo
from gflowstate.ingest.chunks import Chunk, read_chunks
from gflowstate.ingest.commits import Changes
from gflowstate.ingest.source import Source
from gflowstate.progress import Progress


class Spool:
    def __init__(self, source: Source, info: RunInfo, progress: Progress) -> None:
        """Read all that `source` holds beyond what the run has."""
        self.chunks = self.samples = self.rows = self.steps = self.states = self.cycles = 0
        self.environment: str | None = None
        self.non_finite: Counter[str] = Counter()
        # Not in the system's temporary folder, which on clusters is often small or in memory.
        folders.cache().mkdir(parents=True, exist_ok=True)
        self._file = tempfile.SpooledTemporaryFile(16 * 2**20, dir=str(folders.cache()))  # noqa: SIM115
        starts = {
            "samples": info.samples,
            "validation": info.validation_rows,
            "rollouts": info.rollouts,
        }
        try:
            for chunk in read_chunks(source, info.positions(), starts):
                self._count(chunk)
                pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
                progress("Checking the log", source.fraction)
        except BaseException:
            self._file.close()
            raise
        progress("Checking the log", 1.0)

    def __iter__(self) -> Iterator[Chunk]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.chunks))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def _count(self, chunk: Chunk) -> None:
        self.chunks += 1
        self.samples += chunk.rows("samples")
        self.rows += sum(map(chunk.rows, chunk.blocks))
        self.steps += len(chunk.source)
        self.states += len(chunk.keys)
        self.cycles += int(chunk.samples["cycle"].to_numpy().sum())
        self.environment = self.environment or chunk.environment
        self.non_finite.update(chunk.samples["non_finite"].drop_null().to_pylist())


def with_chunk(info: RunInfo, chunk: Chunk) -> RunInfo:
    """The run with the totals that follow from the chunk alone."""
    tables = (chunk.blocks[kind][kind] for kind in ("samples", "rollouts"))
    iterations = np.concatenate([table["iteration"].to_numpy() for table in tables])
    ends = [end for end in (info.first, info.last) if end is not None]
    ends += [int(iterations.min()), int(iterations.max())] if len(iterations) else []
    return replace(
        info,
        cursors=json.dumps(chunk.positions),
        samples=info.samples + chunk.rows("samples"),
        validation_rows=info.validation_rows + chunk.rows("validation"),
        rollouts=info.rollouts + chunk.rows("rollouts"),
        steps=info.steps + len(chunk.visits) - len(chunk.ends),
        first=min(ends, default=None),
        last=max(ends, default=None),
    )


def differences(before: RunInfo, after: RunInfo) -> Changes:
    return {name: value for name, value in vars(after).items() if value != getattr(before, name)}
