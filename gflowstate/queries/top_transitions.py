"""The exact top of a run's transitions, without measuring them all.

Neo4j measures and ranks. Bounds only decide which transitions it has to look at: they are visited
from the most promising on, until none that is left can enter the result.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import pages
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.database.connection import Row
from gflowstate.database.schema import ORIGIN_STEPS, PAGE
from gflowstate.errors import InputError
from gflowstate.queries.snapshot import Snapshot
from gflowstate.queries.transitions import Measure

COLUMNS = {
    "source": object,
    "target": object,
    "action": object,
    "count": np.int64,
    "value": np.float64,
    "source_key": np.int64,
    "target_key": np.int64,
}
LARGEST_BATCH = 5_000


@dataclass(frozen=True)
class _Candidates:
    """Each can give rows no better than its `bound` (lower is better) and its `origin`."""

    bound: Floats
    origin: Ints
    rank: Callable[[Ints], list[Row]]
    first_batch: int


def ranked(
    snapshot: Snapshot, measure: Measure, lowest: bool, limit: int, offset: int, stops: bool
) -> pd.DataFrame:
    """Ties go to the transition that the log holds first."""
    if limit < 0 or offset < 0:
        raise InputError("limit and offset must not be negative.")
    sign, wanted = 1 if lowest else -1, int(offset + limit)
    parameters = measure.parameters(snapshot) | {"sign": sign, "stops": stops, "limit": wanted}
    rows: list[Row] = []
    if wanted:
        rows = _merge(rows, _long(snapshot, measure, parameters), sign, wanted)
        if measure.metric in ("probability", "frequency"):
            rows = _merge(rows, _taken_once(snapshot, measure, parameters), sign, wanted)
        # Last, since the higher the bar is by now, the fewer of these Neo4j measures.
        screen = _short_screen(measure, sign, *_bar(rows, sign, wanted))
        rows = _best(
            rows + snapshot.read("queries/rank_short", **parameters, **screen), sign, wanted
        )
    frame = pd.DataFrame(rows[offset:wanted], columns=list(COLUMNS)).astype(COLUMNS)
    frame.loc[frame["source_key"] == frame["target_key"], "target"] = None
    return frame


def _merge(rows: list[Row], candidates: _Candidates, sign: int, wanted: int) -> list[Row]:
    left = np.flatnonzero(~np.isnan(candidates.bound))
    left = left[np.lexsort((candidates.origin[left], candidates.bound[left]))]
    # The first batch sets the bar, which then often leaves only a few.
    size, later = candidates.first_batch, candidates.first_batch // 3 + 1
    while True:
        (bar, origin), bound = _bar(rows, sign, wanted), candidates.bound[left]
        tied = np.isclose(bound, bar, rtol=1e-15, atol=0)  # NumPy and Java round exp apart
        left = left[np.where(tied, candidates.origin[left] < origin, bound < bar)]
        if not len(left):
            return rows
        rows = _best(rows + candidates.rank(left[:size]), sign, wanted)
        left, size, later = left[size:], later, min(2 * later, LARGEST_BATCH)


def _bar(rows: list[Row], sign: int, wanted: int) -> tuple[float, int]:
    """The bound and the origin that a candidate must be below to enter the rows."""
    if len(rows) < wanted:
        return np.inf, np.iinfo(np.int64).max
    return sign * rows[-1]["value"], rows[-1]["origin"]


def _best(rows: list[Row], sign: int, wanted: int) -> list[Row]:
    # By origin, which is unique: a live run's transition may have moved between two queries.
    found = {row["origin"]: row for row in rows}
    return sorted(found.values(), key=lambda row: (sign * row["value"], row["origin"]))[:wanted]


def _short_screen(measure: Measure, sign: int, bar: float, origin: int) -> dict[str, Any]:
    """A short history can enter only if its property `bound`, times `scale`, is below `bar`."""
    bound, scale = f"{measure.direction}_spread", -1
    if measure.metric == "probability":
        bound, scale = f"{measure.direction}_{'low' if sign > 0 else 'high'}", sign
    elif measure.metric == "frequency":
        bound, scale, bar = ("count", 0, bar - 1) if sign > 0 else ("count", -1, bar)
    elif measure.metric == "variance" and sign > 0:
        bound, scale = "last", 0
    elif measure.metric == "variance" and bar < 0:
        bar = -2 * math.sqrt(-bar) * (1 - pages.SLACK)  # a variance is at most (spread / 2)^2
    return {"bound": bound, "scale": scale, "bar": bar, "origin": origin}


def _taken_once(snapshot: Snapshot, measure: Measure, parameters: dict[str, Any]) -> _Candidates:
    """Samples, by the best of the transitions that they alone took."""
    sign = parameters["sign"]
    name = "counts" if measure.metric == "frequency" else measure.field
    bound = sign * snapshot.bounds(f"{name}_{'low' if sign > 0 else 'high'}")
    if parameters["stops"] and name != "log_pb":
        bound = np.fmin(bound, sign * snapshot.bounds(f"{name}_stop"))
    samples = np.flatnonzero(snapshot.in_range(measure.span) & ~np.isnan(bound))
    with np.errstate(over="ignore"):
        return _Candidates(
            bound[samples] if name == "counts" else sign * np.exp(sign * bound[samples]),
            samples * ORIGIN_STEPS,
            lambda batch: snapshot.read(
                "queries/rank_once",
                samples=samples[batch].tolist(),
                steps=ORIGIN_STEPS,
                **parameters,
            ),
            max(8, parameters["limit"] // 2),
        )


def _long(snapshot: Snapshot, measure: Measure, parameters: dict[str, Any]) -> _Candidates:
    """Transitions with long histories, by what their pages allow."""
    arguments = (measure.field, parameters["stops"])
    named, summaries = snapshot.remember(("pages", arguments), lambda: _pages(snapshot, *arguments))
    least, most = summaries.bounds(measure.metric, measure.span)
    return _Candidates(
        least if parameters["sign"] > 0 else -most,
        named[:, 2],
        lambda batch: snapshot.read(
            "queries/rank_pairs", pairs=named[batch, :2].tolist(), **parameters
        ),
        parameters["limit"],
    )


def _pages(snapshot: Snapshot, field: str, stops: bool) -> tuple[Ints, pages.Pages]:
    """The two keys and the origin of each long history, and their pages."""
    histories = snapshot.read("queries/pages", field=field, stops=stops)[0]["histories"]
    for history in histories:
        if history[6]:
            tail = pages.summarize(history[6], history[7], history[8], PAGE)
            for stored, more in zip(history[3:6], tail, strict=True):
                stored += more.ravel().tolist()

    def column(index: int, kind: Any) -> Any:
        return np.fromiter(chain.from_iterable(history[index] for history in histories), kind)

    summaries = pages.Pages(
        np.repeat(
            np.arange(len(histories)), np.array([len(history[4]) for history in histories], int)
        ),
        column(3, np.int64).reshape(-1, 2),
        column(4, np.int64),
        column(5, np.float64).reshape(-1, pages.FIGURES),
        len(histories),
    )
    return np.array([history[:3] for history in histories], np.int64).reshape(-1, 3), summaries
