"""Streams the features of a run's objects, from its environment, its log or its texts."""

import zlib
from collections.abc import Iterator
from functools import cached_property
from hashlib import blake2b

import numpy as np

from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.queries.snapshot import Snapshot

BATCH = 2_000


class Features:
    def __init__(self, snapshot: Snapshot, environment: GuardedEnvironment | None = None) -> None:
        self.columns = snapshot.columns
        self.environment = environment or snapshot.environment
        self.count = len(self.columns.objects)

    @cached_property
    def logged_width(self) -> int:
        """The length of the log's vectors, or 0 where they are not used."""
        widths = self.columns.samples["feature_count"]
        if self.environment.has_features or not widths.any():
            return 0
        return int(widths[widths > 0].mode().iloc[0])

    @cached_property
    def width(self) -> int:
        return self.logged_width or int(self._probe.shape[1])

    def fingerprint(self) -> str:
        """Changes when the same objects would get other features."""
        if self.logged_width:
            # A corrected validation file gives its objects other features.
            table = self.columns.tables["validation"]
            keys = np.where(table["feature_count"].to_numpy() > 0, table["key"].to_numpy(), -1)
            packed = table["packed_features"].take(np.unique(keys, return_index=True)[1])
            listed = zlib.crc32(b"".join(packed.drop_null().to_pylist()))
            return f"log-{self.logged_width}-{listed}"
        probe = self._probe.astype(np.float32).tobytes()
        return blake2b(self.environment.revision.encode() + probe, digest_size=6).hexdigest()

    def batches(self, objects: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Objects with their features, in any order. Those that have none may be missing."""
        if self.logged_width:
            yield from self._logged(objects)
            return
        for start in range(0, len(objects), BATCH):
            batch = objects[start : start + BATCH]
            yield batch, self.environment.features(self.columns.object_texts(batch))

    @cached_property
    def _probe(self) -> Floats:
        return self.environment.features(self.columns.object_texts([0]))

    def _logged(self, objects: Ints) -> Iterator[tuple[Ints, Floats]]:
        columns = self.columns
        for name in ("samples", "validation"):
            rows = np.flatnonzero(columns.array(name, "feature_count") == self.logged_width)
            owners = columns.locate(columns.array(name, "key")[rows])
            found, _, firsts = np.intersect1d(objects, owners, return_indices=True)
            objects = np.setdiff1d(objects, found)
            for start in range(0, len(found), BATCH):
                packed = columns.tables[name]["packed_features"].take(rows[firsts[start:][:BATCH]])
                data = b"".join(map(zlib.decompress, packed.to_pylist()))
                yield found[start:][:BATCH], np.frombuffer(data).reshape(-1, self.logged_width)
