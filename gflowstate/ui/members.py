"""The samples whose objects have a part, or one value of an attribute."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.statistics import Ints, Mask
from gflowstate.progress import Progress
from gflowstate.queries.derived import anatomy, attribute_of
from gflowstate.queries.snapshot import Snapshot
from gflowstate.ui import jobs
from gflowstate.ui.selection import Selection

KINDS = ("part", "attribute")
BATCH = 5_000
WAIT = 2.0


def of(snapshot: Snapshot, selection: Selection) -> Mask:
    """For the first samples, as many as have been examined. A job examines the others."""
    info, size = snapshot.info, snapshot.columns.size("samples")
    key = ("members", selection.kind, selection.items, snapshot.environment.revision)
    known: Mask = snapshot.inherited.get(key, np.empty(0, bool))
    while len(known) < size:
        work = partial(_extended, snapshot, selection, known)
        job = jobs.start((info.graph, *key, len(known)), info.name, "Selecting", work, WAIT)
        if job.result is None:
            break
        known = snapshot.inherited[key] = job.result
    return known[:size]


def _extended(snapshot: Snapshot, selection: Selection, known: Mask, progress: Progress) -> Mask:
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
        return np.array([name in parted.own_parts(x) for x in parted.columns.object_texts(objects)])
    return parted.with_tokens(name)[objects]


def group_name(value: Any) -> str:
    return str(None if pd.isna(value) is True else value)
