"""What an import tells the user about a run."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from gflowstate.analysis.columns import NONE, Columns
from gflowstate.database.blocks import Stored
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.schema import INDEXED_TEXT_BYTES
from gflowstate.errors import shorten


@dataclass(frozen=True)
class Summary:
    stored: Stored
    added: int
    """New samples."""
    notes: list[str]

    @property
    def run(self) -> RunInfo:
        return self.stored.info


def counted(info: RunInfo, columns: Columns) -> RunInfo:
    is_move = columns.transitions.target != NONE
    visited = columns.visited(columns.size("samples"))
    lengths = pc.binary_length(columns.tables["states"]["text"]).to_numpy()
    first, last = columns.span()
    return replace(
        info,
        config=json.dumps(columns.config),
        condition=columns.condition_metric,
        samples=columns.size("samples"),
        steps=int(np.count_nonzero(is_move[columns.steps.transition])),
        states=int(np.count_nonzero(visited)),
        transitions=int(np.count_nonzero(is_move)),
        objects=pc.count_distinct(columns.tables["samples"]["key"]).as_py(),
        validation=pc.count_distinct(columns.tables["validation"]["key"]).as_py(),
        rollouts=columns.size("rollouts"),
        first=first,
        last=last,
        long_texts=bool(((lengths > INDEXED_TEXT_BYTES) & visited).any()),
    )


def oddities(columns: Columns, start: int) -> list[str]:
    samples = columns.tables["samples"].slice(start)
    fields = samples["non_finite"].drop_null().to_pandas().value_counts()[:10]
    notes = [
        f"{count:,} samples have a NaN or infinite {shorten(field)}; averages leave those values out."
        for field, count in fields.items()
    ]
    if cycles := pc.sum(samples["cycle"]).as_py():
        notes.append(f"{cycles:,} trajectories return to an earlier state.")
    return notes


def pooled(columns: Columns, names: Collection[str], without_clocks: Collection[str]) -> list[str]:
    """A note if, of the writers with these names, one without clocks covers another's iterations."""
    spans = columns.tables["samples"].group_by("writer_number")
    spans = spans.aggregate([("iteration", "min"), ("iteration", "max")]).to_pandas()
    spans["name"] = columns.text_column(spans["writer_number"], "writers").to_pandas()
    spans = spans[spans["name"].isin(names)].sort_values("name")
    for name in without_clocks:
        own, others = spans[spans["name"] == name], spans[spans["name"] != name]
        shared = others["iteration_min"] <= own["iteration_max"].max()
        shared &= others["iteration_max"] >= own["iteration_min"].min()
        if shared.any():
            return [
                f"{name} and {others['name'][shared].iloc[0]} cover the same iterations, and were "
                "pooled as ranks of one job, since the log does not say when they were written. "
                "If they are separate experiments, import the files instead of their folder: "
                "`gflowstate import FILE FILE`."
            ]
    return []
