"""Measures and ranks transitions. The columns shortlist them; `measure.cypher` gives every value."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import histories
from gflowstate.analysis.columns import NONE, Columns, Span
from gflowstate.analysis.histories import Histories
from gflowstate.analysis.statistics import Floats, Ints, batches
from gflowstate.database import nodes
from gflowstate.errors import InputError, check_choice
from gflowstate.queries.snapshot import Snapshot

METRICS = ("probability", "variance", "change", "frequency")
DIRECTIONS = {"forward": "log_pf", "backward": "log_pb"}
BATCH_STEPS = 200_000


@dataclass(frozen=True)
class Measure:
    span: Span
    metric: str = "probability"
    direction: str = "forward"

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_choice("direction", self.direction, DIRECTIONS)

    @property
    def field(self) -> str:
        return DIRECTIONS[self.direction]

    @property
    def parameters(self) -> dict[str, Any]:
        first, last = self.span
        return {"first": first, "last": last, "metric": self.metric, "field": self.field}


def scores(snapshot: Snapshot, measure: Measure, repeated: bool = False) -> tuple[Ints, Floats]:
    """The transitions, and for each a number that orders it as the metric does, or else NaN.

    `repeated` leaves out those that were taken once, which are nearly all of a sparse run's.
    """
    counts = snapshot.index.counts
    wanted = counts > repeated

    def gather() -> tuple[Ints, list[Histories]]:
        numbers = np.flatnonzero(wanted).astype(np.int32)
        parts = batches(numbers, counts[numbers], BATCH_STEPS)
        return numbers, [snapshot.index.histories(part).narrowed(measure.field) for part in parts]

    key = ("histories", measure.field, np.count_nonzero(wanted))
    transitions, parts = snapshot.remember(key, gather, lasting=True)
    found = (histories.promise(part, measure.metric, measure.field, measure.span) for part in parts)
    return transitions, np.concatenate([np.empty(0), *found])


def ranked(
    snapshot: Snapshot,
    measure: Measure,
    lowest: bool,
    limit: int,
    offset: int,
    stops: bool,
    min_count: int,
) -> pd.DataFrame:
    """Ties go to the transition that the log holds first."""
    if limit < 0 or offset < 0:
        raise InputError("limit and offset must not be negative.")
    sign = 1 if lowest else -1
    repeated = min_count > 1 or measure.metric in ("variance", "change")
    transitions, score = scores(snapshot, measure, repeated)
    score *= sign
    if not stops:
        score[snapshot.columns.transitions.target[transitions] == NONE] = np.nan
    if min_count > 1:
        _, steps = scores(snapshot, replace(measure, metric="frequency"), repeated)
        score[~(steps >= min_count)] = np.nan
    shortlist = np.sort(transitions[_least(score, int(offset + limit))[int(offset) :]])
    return described(snapshot.columns, measured(snapshot, shortlist, measure, sign))


def _least(score: Floats, wanted: int) -> Ints:
    wanted = min(wanted, int(np.count_nonzero(~np.isnan(score))))
    if not wanted:
        return np.empty(0, np.int64)
    bar = np.partition(score, wanted - 1)[wanted - 1]
    chosen = np.append(np.flatnonzero(score < bar), np.flatnonzero(score == bar)[:wanted])
    return chosen[np.argsort(score[chosen], kind="stable")][:wanted]


def measured(
    snapshot: Snapshot, transitions: Ints, measure: Measure, sign: int = 1
) -> pd.DataFrame:
    """The transition, count and value of those that were taken in range, by `sign` times value."""
    keys = nodes.ends(snapshot.columns, transitions)
    parameters = nodes.placed(snapshot.columns, transitions, keys) | measure.parameters
    if (rows := snapshot.ask_graph("queries/rank_stored", keys, sign=sign, **parameters)) is None:
        given = snapshot.index.histories(transitions, measure.span)
        rows = measure_histories(snapshot, given, measure, sign)
    places, counts, values = np.array(rows, np.float64).reshape(-1, 3).T
    taken = transitions[places.astype(int)]
    return pd.DataFrame({"transition": taken, "count": counts.astype(int), "value": values})


def measure_histories(
    snapshot: Snapshot, given: Histories, measure: Measure, sign: int = 1
) -> list[Any]:
    """The place, count and value of those that have entries in range."""
    if snapshot.database is None:
        raise InputError("Measuring transitions needs an imported run: use open_run, not read_log.")
    lists = given.lists("iterations", "counts") | {"logs": getattr(given, measure.field).tolist()}
    (row,) = snapshot.database.read("queries/rank_given", sign=sign, **lists, **measure.parameters)
    return list(row["rows"])


def described(columns: Columns, table: pd.DataFrame) -> pd.DataFrame:
    """With each transition's source, target and action in front. A stop's target is None."""
    transitions = table["transition"].to_numpy()
    source, target = map(columns.texts_of, columns.ends(transitions))
    named = {"source": source, "target": target, "action": columns.labels(transitions)}
    rest = table[[*table.columns.drop("transition"), "transition"]].reset_index(drop=True)
    return pd.concat([pd.DataFrame(named, dtype=object), rest], axis=1)


def between(columns: Columns, source: str, target: str | None) -> Ints:
    """The transitions from one state to another, or to None, which is the stop."""
    keys = columns.find([source] if target is None else [source, target])
    if (keys < 0).any():
        return np.empty(0, np.int64)
    leaving = np.flatnonzero(columns.transitions.source == keys[0])
    arriving = columns.transitions.target[leaving] == (NONE if target is None else keys[1])
    return np.extract(arriving, leaving)


def history(snapshot: Snapshot, transitions: Ints, span: Span) -> pd.DataFrame:
    """A row for each of these transitions and each iteration in which it was taken."""
    found = snapshot.index.histories(transitions, span)
    labels = np.array(snapshot.columns.labels(transitions), object)
    with np.errstate(over="ignore"):
        table = {
            "iteration": found.iterations,
            "action": pd.Series(labels[found.owner], dtype=object),
            "count": found.counts.astype(np.int64),
            "forward": np.exp(found.log_pf),
            "backward": np.exp(found.log_pb),
        }
    return pd.DataFrame(table).sort_values("iteration", kind="stable", ignore_index=True)
