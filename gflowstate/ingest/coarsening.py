"""The same samples with merged states: at a lower precision, or grouped by an attribute."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gflowstate.analysis.columns import NONE, TEXT, Columns
from gflowstate.analysis.statistics import Ints, batches
from gflowstate.ingest.numbering import LoggedSteps, Numbering
from gflowstate.progress import Progress

BATCH_STATES = 100_000
BATCH_STEPS = 500_000


@dataclass(frozen=True)
class Merged:
    columns: Columns
    keys: Ints
    """For each state of the run, the key of the state that it is merged into."""


def merged(
    columns: Columns, merge: Callable[[str], str], earlier: Merged | None, progress: Progress
) -> Merged:
    """Only what an `earlier` version of the run did not have is merged. Samples keep their numbers."""
    base = earlier.columns if earlier else Columns(pooled=True)
    tables = {**base.tables, "actions": columns.tables["actions"]}
    numbering = Numbering(replace(columns, tables=tables, pooled=True))
    parts = [earlier.keys if earlier else np.empty(0, np.int32)]
    texts = columns.tables["states"]["text"]
    for start in range(len(parts[0]), len(texts), BATCH_STATES):
        coarse = map(merge, texts[start : start + BATCH_STATES].to_pylist())
        parts.append(numbering.number("states", pa.array(coarse, TEXT)))
        progress("Merging states", start / len(texts))
    keys = np.concatenate(parts)
    key_of = np.append(keys, NONE)
    new = np.arange(base.size("samples"), columns.size("samples"))
    for samples in batches(new, 1 + columns.step_counts[new], BATCH_STEPS):
        rows = slice(*columns.first_steps[[samples[0], samples[-1] + 1]].tolist())
        source, target = (key_of[end] for end in columns.ends(columns.steps.transition[rows]))
        logs = (columns.tables["steps"][x][rows].combine_chunks() for x in ("log_pf", "log_pb"))
        owner = columns.owner[rows] - samples[0]
        steps = LoggedSteps(owner, source, target, columns.steps.action[rows], *logs)
        table = columns.tables["samples"].slice(samples[0], len(samples))
        data = {name: table[name].combine_chunks() for name in table.column_names}
        data |= {name: keys[data[name]] for name in ("source", "key")}
        numbering.add_samples(data, steps, np.ones(len(samples), bool))
    progress("Merging states", 1.0)
    return Merged(numbering.columns(), keys)
