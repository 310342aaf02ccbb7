"""The samples whose objects have a part, or one value of an attribute."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from gflowstate.analysis.statistics import Mask
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.progress import Progress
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
    columns = snapshot.columns
    owner, keys = pd.factorize(columns.array("samples", "key")[len(known) :])
    belongs = _test(snapshot.environment, selection)
    found: list[bool] = []
    for start in range(0, len(keys), BATCH):
        progress("Selecting", start / len(keys))
        found += map(belongs, columns.texts_of(keys[start : start + BATCH]))
    return np.append(known, np.array(found)[owner])


def _test(environment: GuardedEnvironment, selection: Selection) -> Callable[[str], bool]:
    name = selection.items[0]
    if selection.kind == "attribute":
        return lambda text: str(environment.attributes(text).get(name)) == selection.items[1]

    def spelled(text: str) -> str:
        return "\0".join(["", *(environment.tokens(text) or ()), ""])

    # Without parts of its own, an object has runs of tokens, and pairs such as "A & B".
    pieces = name.split(" & ")
    letters = [word for piece in pieces for word in environment.tokens(piece) or ()]
    runs = list(map(spelled, pieces))

    def has(text: str) -> bool:
        if own := environment.parts(text):
            return name in own
        if not letters or not all(letter in text for letter in letters):
            return False
        whole = spelled(text)
        return all(run in whole for run in runs)

    return has
