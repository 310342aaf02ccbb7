"""The DAG View's table of a state's children, a few rows at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import Span
from gflowstate.errors import shorten
from gflowstate.plots.labels import abridge, figure, label, number
from gflowstate.run import Run
from gflowstate.ui import metrics
from gflowstate.ui.pictures import shown
from gflowstate.ui.scene import Scene
from gflowstate.ui.settings import numbered

SHOWN_ROWS = 10
COLUMNS = {
    "state": "State",
    "action": "Action",
    "count": "Steps",
    "probability": "Probability",
    "ending": "End here",
}


def table(scene: Scene, request: Mapping[str, str]) -> dict[str, Any]:
    """`request` has `parent`, and may have `find`, `sort`, `ascending` and `offset`."""
    graph, run = scene.graph, scene.merged or scene.run
    (parent,) = graph.columns.texts_of([numbered(request["parent"], graph.columns.size("states"))])
    table = graph.remember(
        ("children", parent, scene.span), lambda: _children(run, parent, scene.span)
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
    environment, reward = graph.environment, metrics.reward(graph)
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
                "" if np.isnan(row["reward"]) else figure(reward, row["reward"]),
            ],
        }
        for row in table[offset : offset + SHOWN_ROWS].to_dict("records")
    ]
    return {
        "title": f"{table['key'].nunique():,} children of {abridge(parent, 30)}",
        "columns": COLUMNS | {"reward": label(reward)},
        "rows": rows,
        "offset": offset,
        "step": SHOWN_ROWS,
        "total": len(table),
    }


def _children(run: Run, parent: str, span: Span) -> pd.DataFrame:
    table = run.children(parent, span)
    samples = run.snapshot().columns.within(span)
    ended = (
        samples[samples["key"].isin(table["key"])]
        .groupby("key")[metrics.reward(run.snapshot())]
        .agg(ending="size", reward="mean")
    )
    table = table.join(ended, on="key")
    return table.assign(ending=table["ending"].fillna(0).astype(int))
