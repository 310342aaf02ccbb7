"""The samples whose objects have a part, or one value of an attribute."""

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.parts import EXAMINED_OBJECTS
from gflowstate.analysis.statistics import Ints, Mask
from gflowstate.progress import Progress
from gflowstate.queries.derived import anatomy, attribute_of
from gflowstate.queries.snapshot import Snapshot
from gflowstate.ui import jobs
from gflowstate.ui.selection import Selection

KINDS = ("part", "attribute")
BATCH = 5_000
WAIT = 2.0
HEAD_START = 0.5
"""For the page, which a busy thread would slow severalfold."""


def of(snapshot: Snapshot, selection: Selection, problems: list[str]) -> tuple[Mask, bool]:
    """And whether all were examined. Until then, it has those that the Objects page has seen."""
    info, size, parted = snapshot.info, snapshot.columns.size("samples"), anatomy(snapshot)
    key = ("members", selection.kind, selection.items, snapshot.environment.revision)
    known: Mask = snapshot.inherited.get(key, np.empty(0, bool))
    while len(known) < size:
        is_slow = parted.has_own and min(size - len(known), info.objects) > EXAMINED_OBJECTS
        work = partial(_extended, snapshot, selection, known, HEAD_START * is_slow)
        job = jobs.start(
            (info.graph, *key, len(known)), info.name, "Selecting", work, WAIT * (not is_slow)
        )
        if job.error:
            problems.append(job.error)
        if job.result is None:
            seen = np.fromiter(parted.described, np.int64)
            members = seen[_belong(snapshot, selection, seen)] if len(seen) else seen
            later = np.isin(snapshot.columns.samples["object"][len(known) :], members)
            return np.append(known, later), False
        known = snapshot.inherited[key] = job.result
    return known[:size], True


def _extended(
    snapshot: Snapshot, selection: Selection, known: Mask, pause: float, progress: Progress
) -> Mask:
    time.sleep(pause)
    owner, objects = pd.factorize(snapshot.columns.samples["object"].to_numpy()[len(known) :])
    found = []
    for start in range(0, len(objects), BATCH):
        progress("Selecting", start / len(objects))
        found.append(_belong(snapshot, selection, objects[start : start + BATCH]))
    return np.append(known, np.concatenate(found)[owner])


def _belong(snapshot: Snapshot, selection: Selection, objects: Ints) -> Mask:
    name, parted = selection.items[0], anatomy(snapshot)
    if selection.kind == "attribute":
        code, values = pd.factorize(attribute_of(snapshot, name, objects), use_na_sentinel=False)
        return np.asarray(np.array([group_name(x) == selection.items[1] for x in values])[code])
    if parted.has_own:
        return np.array([name in own for own in parted.own_parts(objects, keep=False)])
    return parted.with_tokens(name)[objects]


def group_name(value: Any) -> str:
    return str(None if pd.isna(value) is True else value)
