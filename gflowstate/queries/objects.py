"""A run's best objects, with what the environment says of them."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np
import pandas as pd

from gflowstate.analysis import objects
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.statistics import Floats
from gflowstate.errors import InputError, check_choice
from gflowstate.queries.snapshot import Snapshot

Bounds = Mapping[str, tuple[float | None, float | None]]


def check_metric(columns: Columns, metric: str) -> None:
    known = ["reward", "log_reward", "loss", "log_pf", "log_pb", *columns.metrics]
    check_choice("metric", metric, known)


def candidates(
    snapshot: Snapshot, span: Span, metric: str, lowest: bool, where: Bounds | None
) -> pd.DataFrame:
    """All objects within the bounds, as an `object_table`."""
    columns = snapshot.columns
    check_metric(columns, metric)
    table = snapshot.remember(
        ("objects", span, metric, lowest),
        lambda: objects.object_table(columns, columns.within(span), metric, lowest),
    )
    for name, bounds in (where or {}).items():
        if not isinstance(bounds, Sized) or len(bounds) != 2:
            raise InputError(
                f"where takes a pair such as (0.5, None) for {name!r}, not {bounds!r}."
            )
        low, high = bounds
        if name not in (numbers := list(table.columns.drop("object"))):
            raise InputError(f"where takes {', '.join(numbers)}, not {name!r}.")
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        table = table[table[name].between(low, high)]
    return table


def chosen(
    snapshot: Snapshot, table: pd.DataFrame, k: int, diverse: bool, distance: float | None
) -> pd.DataFrame:
    columns, distances_to = snapshot.columns, snapshot.environment.distances_to
    table = objects.leading(columns, table, k if distance is None and not diverse else len(table))
    ranked = table["object"].to_numpy()
    if distance is not None:
        texts = columns.object_texts(ranked)
        table = table.iloc[objects.separated(texts, distances_to, distance, k)]
    elif k < len(table):
        table = table.iloc[objects.diverse(columns, ranked, distances_to, k)]
    table = table.reset_index(drop=True)
    table.insert(0, "state", columns.object_series(table["object"]))
    return table


def novelty(snapshot: Snapshot, texts: Sequence[str]) -> Floats:
    """The distance to the nearest validation object, of which there must be one."""
    known = snapshot.columns.validation["key"]
    measure = snapshot.remember(
        ("distances to validation", snapshot.environment.revision),
        lambda: snapshot.environment.distances_to(snapshot.columns.texts_of(known)),
        lasting=True,
    )
    return objects.nearest(texts, measure, len(known))
