"""The DAG View's table of a state's children, a few rows at a time."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import Span
from gflowstate.errors import shorten
from gflowstate.plots.labels import abridge, figure, label, number
from gflowstate.queries.snapshot import Snapshot
from gflowstate.run import Run
from gflowstate.ui import metrics, trailing
from gflowstate.ui.contrast import side_by_side
from gflowstate.ui.scene import Scene
from gflowstate.ui.settings import numbered

SHOWN_ROWS = 10
ATTRIBUTE = "attribute:"
COLUMNS = {
    "state": ("State", ""),
    "action": ("Action", ""),
    "count": ("Steps", "How often it was taken in this range"),
    "probability": ("Probability", "Its mean over the iterations in range"),
    "wanted": ("Wanted", "The probability that the rewards ask for, at the end of the range"),
    "ending": ("End here", "The samples whose object it is"),
}
_deciding = threading.Lock()
"""Each range has its own decisions, and finding several at once would multiply their memory."""


def table(scene: Scene, request: Mapping[str, str]) -> dict[str, Any]:
    """`request` has `parent`, and may have `find`, `sort`, `ascending` and `offset`."""
    graph, run = scene.graph, scene.merged or scene.whole
    (parent,) = graph.columns.texts_of([numbered(request["parent"], graph.columns.size("states"))])
    key = ("children", parent, scene.span)
    table = graph.remember(key, lambda: _children(run, parent, scene.span))
    trail = _decisions(scene, run)
    table = table.assign(
        wanted=_wanted(table, parent, trail.latest.value if trail.latest else None)
    )
    reward, attributes = metrics.reward(graph), [] if scene.merging.group else scene.attributes
    columns = COLUMNS | {"reward": (label(reward), "")}
    columns |= {ATTRIBUTE + name: (name, "") for name in attributes}
    for name in ("action", "wanted"):
        if table[name].isna().all():
            del columns[name]
    order = request.get("sort", "count")
    if order.startswith(ATTRIBUTE) and order in columns:
        values = graph.remember((key, order), lambda: _sortable(graph, table, order))
        table = table.assign(**{order: values})
    if text := request.get("find"):
        a, b = (table[x].fillna("").str.contains(text, regex=False) for x in ("state", "action"))
        table = table[a | b]
    table = table.sort_values(order, ascending=request.get("ascending") == "1", kind="stable")
    offset = min(max(0, int(request.get("offset", 0))), max(0, len(table) - 1))
    offset -= offset % SHOWN_ROWS
    page = table[offset : offset + SHOWN_ROWS]
    looks = side_by_side(list(map(graph.environment.render, page["state"])), lines=5, length=26)
    rows = []
    for row, look in zip(page.to_dict("records"), looks, strict=True):
        cells = {
            "action": shorten(row["action"] or "", 64),
            "count": f"{row['count']:,}",
            "probability": number(row["probability"]),
            "wanted": number(row["wanted"]),
            "ending": f"{row['ending']:,}",
            "reward": "" if np.isnan(row["reward"]) else figure(reward, row["reward"]),
        }
        for name, value in graph.environment.attributes(row["state"]).items():
            cells[f"{ATTRIBUTE}{name}"] = "" if value is None else shorten(str(value), 20)
        title, line = shorten(row["state"], 300), [cells.get(name, "") for name in columns][1:]
        rows.append({"key": str(row["key"]), "picture": look, "title": title, "cells": line})
    count = table["key"].nunique()
    return {
        "title": f"{count:,} {'child' if count == 1 else 'children'} of {abridge(parent, 30)}",
        "columns": columns,
        "rows": rows,
        "offset": offset,
        "step": SHOWN_ROWS,
        "total": len(table),
        "pending": trail.is_pending,
        "problem": trail.error,
    }


def _children(run: Run, parent: str, span: Span) -> pd.DataFrame:
    table = run.children(parent, span)
    samples = run.snapshot().columns.within(span)
    ended = samples[samples["key"].isin(table["key"])].groupby("key")[
        metrics.reward(run.snapshot())
    ]
    table = table.join(ended.agg(ending="size", reward="mean"), on="key")
    return table.assign(ending=table["ending"].fillna(0).astype(int))


def _decisions(scene: Scene, run: Run) -> trailing.Trail:
    def find(span: Span) -> pd.DataFrame:
        with _deciding:
            return run.decisions(span)

    merging = scene.merging if scene.merged else None
    find.__name__ = f"decisions in {merging}"  # tells its jobs apart
    iterations = (scene.settings.first, scene.settings.last)
    return trailing.follow(scene.snapshot, find, iterations, "Decisions", 0.3, 0.02, quiet=True)


def _wanted(children: pd.DataFrame, parent: str, decisions: pd.DataFrame | None) -> Any:
    if decisions is None:
        return np.nan
    own = decisions[decisions["state"] == parent]
    known = dict(zip(zip(own["target"], own["action"], strict=True), own["wanted"], strict=True))
    moves = zip(children["state"], children["action"], strict=True)
    return np.array([known.get(move, np.nan) for move in moves], float)


def _sortable(graph: Snapshot, children: pd.DataFrame, column: str) -> "pd.Series[Any]":
    """An attribute's values, as numbers if all are, and else as texts."""
    name = column.removeprefix(ATTRIBUTE)
    values = children["state"].map(lambda text: graph.environment.attributes(text).get(name))
    return values if pd.api.types.is_numeric_dtype(values) else values.map(str, na_action="ignore")
