"""The plain ways of doing each job, against which the product is measured."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json


def flat_steps(log: Path) -> pd.DataFrame:
    """One row per move: iteration, source and target text, and forward probability."""
    table = pyarrow.json.read_json(log)
    states, log_pf = (table[name].combine_chunks() for name in ("states", "log_pf"))
    owner = pc.list_parent_indices(states).to_numpy()
    moves = np.flatnonzero(owner[:-1] == owner[1:])
    place = (
        moves - states.offsets.to_numpy()[owner[moves]] + log_pf.offsets.to_numpy()[owner[moves]]
    )
    columns = {
        "iteration": table["iteration"].take(owner[moves]),
        "source": states.flatten().take(moves),
        "target": states.flatten().take(moves + 1),
        "p": np.exp(log_pf.flatten().to_numpy()[place]),
    }
    return pa.table(columns).to_pandas()


def top_transitions(steps: pd.DataFrame, metric: str, span: tuple[int, int] | None) -> np.ndarray:
    """The 150 highest values. The steps are in order of iteration."""
    chosen = steps if span is None else steps[steps["iteration"].between(*span)]
    if metric == "frequency":
        return chosen.groupby(["source", "target"], sort=False).size().nlargest(150).to_numpy()
    p = chosen.groupby(["source", "target", "iteration"], sort=False)["p"].mean()
    by_pair = p.groupby(level=[0, 1], sort=False)
    if metric == "probability":
        return by_pair.mean().nlargest(150).to_numpy()
    values = by_pair.var(ddof=0) if metric == "variance" else by_pair.last() - by_pair.first()
    return values[(by_pair.size() > 1).to_numpy()].nlargest(150).to_numpy()
