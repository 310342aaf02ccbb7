"""Finds samples by a typed text, however it is spelled."""

from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis.statistics import Ints, Mask, spaced
from gflowstate.plots.labels import abridge
from gflowstate.queries import trajectories
from gflowstate.queries.snapshot import Snapshot

PROBED_STATES = 200


def search(snapshot: Snapshot, merged: Snapshot, text: str) -> tuple[Mask, str]:
    """The trajectories through the state of this text, or else to objects that contain it.

    With them comes which of the two it was, in words.
    """
    for graph in dict.fromkeys([merged, snapshot]):
        if len(keys := _states(graph, text)):
            (found,) = graph.columns.texts_of(keys[:1])
            return trajectories.through(graph.columns, keys), f"through {abridge(found, 40)}"
    columns, wanted = snapshot.columns, "".join(text.split())
    compact = pc.replace_substring(columns.text_column(columns.objects), " ", "")
    matches = pc.match_substring(compact, wanted).to_numpy() & bool(wanted)
    words = f"ending in objects that contain {abridge(text, 40)}"
    return np.asarray(matches[columns.samples["object"].to_numpy()]), words


def _states(graph: Snapshot, text: str) -> Ints:
    canonical = graph.environment.canonical(text.strip())
    keys = graph.columns.find([text, text.strip(), canonical])
    others = graph.remember("spellings", lambda: _spellings(graph)).get(canonical, [])
    return np.unique(np.append(keys[keys >= 0], others)).astype(np.int64)


def _spellings(graph: Snapshot) -> dict[str, list[int]]:
    """The states by their canonical text. Most logs hold that already, and are not read."""
    columns, canonical = graph.columns, graph.environment.canonical
    size, found = columns.size("states"), defaultdict(list)
    if any(canonical(text) != text for text in columns.texts_of(spaced(size, PROBED_STATES))):
        for key, text in enumerate(columns.texts_of(np.arange(size))):
            found[canonical(text)].append(key)
    return found
