"""Whether a run seldom repeats itself, which decides what its views open on."""

from gflowstate.analysis.columns import Columns
from gflowstate.queries.snapshot import Snapshot

DISTINCT_SHARE = 0.2
LEAST_STEPS = 200


def steps_are_sparse(columns: Columns) -> bool:
    steps = columns.size("steps")
    return steps >= LEAST_STEPS and columns.size("transitions") > DISTINCT_SHARE * steps


def objects_are_sparse(snapshot: Snapshot) -> bool:
    return snapshot.info.objects > DISTINCT_SHARE * snapshot.info.samples
