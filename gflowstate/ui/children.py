"""One page of the DAG View's table of children."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.errors import shorten
from gflowstate.queries import trajectories, transitions
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.ui.colours import number
from gflowstate.ui.figures import common
from gflowstate.ui.scene import Scene
from gflowstate.ui.view import key

PAGE_ROWS = 10
COLUMNS = {
    "state": "State",
    "action": "Action",
    "count": "Steps",
    "probability": "Probability",
    "ending": "End here",
    "reward": "Reward",
}


def page(scene: Scene, request: Mapping[str, str]) -> dict[str, Any]:
    """`request` has `parent`, and may have `find`, `sort`, `ascending` and `number`."""
    graph, parent = scene.graph or scene.snapshot, key(request["parent"])
    table = graph.remember(
        ("children", parent, scene.span), lambda: _table(graph, parent, scene.span)
    )
    if wanted := request.get("find"):
        found = [
            table[name].fillna("").str.contains(wanted, regex=False) for name in ("state", "action")
        ]
        table = table[found[0] | found[1]]
    table = table.sort_values(
        request.get("sort", "count"), ascending=request.get("ascending") == "1", kind="stable"
    )
    pages = max(1, -(-len(table) // PAGE_ROWS))
    current = min(max(1, int(request.get("number", 1))), pages)
    environment = graph.environment
    rows = [
        {
            "key": str(row["key"]),
            "picture": common.picture(environment.render(row["state"]), lines=4, length=28),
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
        for row in table[(current - 1) * PAGE_ROWS : current * PAGE_ROWS].to_dict("records")
    ]
    name = common.abridge(trajectories.texts(graph, [parent])[parent], 30)
    return {
        "title": f"{len(table):,} children of {name}",
        "columns": COLUMNS,
        "rows": rows,
        "number": current,
        "pages": pages,
    }


def _table(graph: Snapshot, parent: int, span: Span) -> pd.DataFrame:
    table = transitions.children(graph, parent, span)
    samples = graph.within(span)
    ended = (
        samples[samples["key"].isin(table["key"])]
        .groupby("key")["reward"]
        .agg(ending="size", reward="mean")
    )
    table = table.join(ended, on="key")
    return table.assign(ending=table["ending"].fillna(0).astype(int))
