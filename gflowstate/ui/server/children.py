"""The DAG View's table of a state's children, a few rows at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.errors import shorten
from gflowstate.plots.labels import abridge, number
from gflowstate.queries import trajectories, transitions
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.ui.pictures import shown
from gflowstate.ui.scene import Scene
from gflowstate.ui.settings import key

SHOWN_ROWS = 10
COLUMNS = {
    "state": "State",
    "action": "Action",
    "count": "Steps",
    "probability": "Probability",
    "ending": "End here",
    "reward": "Reward",
}


def table(scene: Scene, request: Mapping[str, str]) -> dict[str, Any]:
    """`request` has `parent`, and may have `find`, `sort`, `ascending` and `offset`."""
    graph, parent = scene.graph or scene.snapshot, key(request["parent"])
    table = graph.remember(
        ("children", parent, scene.span), lambda: _children(graph, parent, scene.span)
    )
    if wanted := request.get("find"):
        found = [
            table[name].fillna("").str.contains(wanted, regex=False) for name in ("state", "action")
        ]
        table = table[found[0] | found[1]]
    table = table.sort_values(
        request.get("sort", "count"), ascending=request.get("ascending") == "1", kind="stable"
    )
    offset = min(max(0, int(request.get("offset", 0))), max(0, len(table) - 1))
    offset -= offset % SHOWN_ROWS
    environment = graph.environment
    rows = [
        {
            "key": str(row["key"]),
            "picture": shown(environment.render(row["state"]), lines=4, length=28),
            "title": shorten(row["state"], 300),
            "attributes": [
                f"{name}: {shorten(str(value), 20)}"
                for name, value in environment.attributes(row["state"]).items()
                if value is not None
            ],
            "cells": [
                shorten(row["action"] or "", 30),
                f"{row['count']:,}",
                number(row["probability"]),
                f"{row['ending']:,}",
                "" if np.isnan(row["reward"]) else number(row["reward"]),
            ],
        }
        for row in table[offset : offset + SHOWN_ROWS].to_dict("records")
    ]
    name = abridge(trajectories.texts(graph, [parent])[parent], 30)
    return {
        "title": f"{len(table):,} children of {name}",
        "columns": COLUMNS,
        "rows": rows,
        "offset": offset,
        "step": SHOWN_ROWS,
        "total": len(table),
    }


def _children(graph: Snapshot, parent: int, span: Span) -> pd.DataFrame:
    table = transitions.children(graph, parent, span)
    samples = graph.within(span)
    ended = (
        samples[samples["key"].isin(table["key"])]
        .groupby("key")["reward"]
        .agg(ending="size", reward="mean")
    )
    table = table.join(ended, on="key")
    return table.assign(ending=table["ending"].fillna(0).astype(int))
