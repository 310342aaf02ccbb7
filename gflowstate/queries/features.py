"""Streams the features of a run's objects, from its environment, its log or its texts."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.database import blocks
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.queries.snapshot import Snapshot

BATCH = 2_000


class Features:
    def __init__(self, snapshot: Snapshot, environment: GuardedEnvironment | None = None) -> None:
        self.snapshot = snapshot
        self.environment = environment or snapshot.environment
        self.count = len(snapshot.keys)

    @cached_property
    def logged_width(self) -> int:
        """The length of the log's vectors, or 0 where they are not used."""
        widths = self.snapshot.samples["feature_count"]
        if self.environment.has_features or not widths.any():
            return 0
        return int(widths[widths > 0].mode().iloc[0])

    def fingerprint(self) -> str:
        """Changes when the same objects would get other features."""
        if self.logged_width:
            return f"log-{self.logged_width}"
        probe = self.environment.features(self.snapshot.texts([0]))
        name = self.environment.revision.encode()
        return blake2b(name + probe.astype(np.float32).tobytes(), digest_size=6).hexdigest()

    def batches(self, objects: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Objects with their features, in any order. Those that have none may be missing."""
        if self.logged_width:
            yield from self._logged(objects)
            return
        for start in range(0, len(objects), BATCH):
            batch = objects[start : start + BATCH]
            yield batch, self.environment.features(self.snapshot.texts(batch))

    def _logged(self, objects: Ints) -> Iterator[tuple[Ints, Floats]]:
        snapshot, width = self.snapshot, self.logged_width
        wanted = np.zeros(self.count + 1, bool)  # the last entry stands for unknown keys
        wanted[objects] = True
        rows = np.flatnonzero(wanted[snapshot.samples["object"].to_numpy()])
        for kind, after in (
            ("samples", rows[0] if len(rows) else snapshot.info.samples),
            ("validation", 0),
        ):
            for block in blocks.read_blocks(
                snapshot.database, snapshot.info.graph, kind, ["features"], int(after), page=4
            ):
                table = block.parts["features"]
                table = table.filter(pc.equal(pc.list_value_length(table["features"]), width))
                found, firsts = np.unique(snapshot.locate(table["key"]), return_index=True)
                if (keep := wanted[found]).any():
                    wanted[found] = False
                    vectors = pc.list_flatten(table["features"].take(firsts[keep]))
                    yield found[keep], vectors.to_numpy().reshape(-1, width)
