"""What follows from a run's columns and its environment together, remembered by its snapshot."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gflowstate.analysis import (
    actions,
    diagnosis,
    health,
    hexagons,
    parts,
    ranking,
    sampling,
    statistics,
)
from gflowstate.analysis.columns import Columns, Span
from gflowstate.analysis.projection import Method
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.errors import InputError
from gflowstate.queries import projections
from gflowstate.queries.snapshot import Snapshot

PROBED_OBJECTS = 20
WEIGHED_SAMPLES = 20_000


def diagnosis_of(snapshot: Snapshot, span: Span) -> diagnosis.Diagnosis:
    return snapshot.remember(
        ("diagnosis", span), lambda: diagnosis.diagnose(subject(snapshot, span))
    )


def attribute_names(snapshot: Snapshot) -> list[str]:
    texts = snapshot.columns.texts_of(snapshot.columns.objects[:PROBED_OBJECTS])
    named = (name for text in texts for name in snapshot.environment.attributes(text))
    return list(dict.fromkeys(map(str, named)))


def health_bins(snapshot: Snapshot) -> Ints:
    """Over PCA, so that curves never wait for UMAP. Only a validation set needs them."""
    if not snapshot.info.validation:
        return snapshot.columns.objects[:0]
    return binned(snapshot, hexagons.ACROSS, None)[1]


def parts_of(snapshot: Snapshot, span: Span, limit: int) -> parts.Parts:
    def find() -> parts.Parts:
        return parts.find_parts(
            snapshot.columns, snapshot.levelled(span), snapshot.environment, limit
        )

    return snapshot.remember(("parts", span, limit), find)


def attribute_of(snapshot: Snapshot, attribute: str) -> np.ndarray:
    """Each object's value."""
    if attribute not in (names := attribute_names(snapshot)):
        known = ", ".join(map(repr, names)) or "none"
        raise InputError(f"The environment names no attribute {attribute!r}. It has: {known}.")

    def read() -> np.ndarray:
        texts = snapshot.columns.texts_of(snapshot.columns.objects)
        values = (snapshot.environment.attributes(text).get(attribute) for text in texts)
        return np.fromiter((x if isinstance(x, Hashable) else str(x) for x in values), object)

    return snapshot.remember(("attribute", attribute), read)


def can_weigh(snapshot: Snapshot, samples: pd.DataFrame) -> bool:
    """Weights lead to the target only from samples that follow the logged policy."""
    steps = actions.SampleSteps(snapshot.columns, samples.iloc[-WEIGHED_SAMPLES:])
    return sampling.judge(steps, bool(snapshot.environment.precisions)).on_policy is not False


def sample_table(columns: Columns, samples: pd.DataFrame) -> pd.DataFrame:
    names = ["sample", "iteration", "reward", "log_reward", "loss", "log_pf", "log_pb"]
    if "on_policy" in columns.tables["samples"].column_names:
        names.append("on_policy")
    table = samples[names + columns.conditions + columns.metrics].reset_index(drop=True)
    table.insert(2, "state", columns.object_series(samples["object"]))
    return table


def binned(snapshot: Snapshot, across: int, neighbours: Method) -> tuple[hexagons.HexGrid, Ints]:
    """The grid, and the bin of each object."""
    if not 1 <= across <= 1_000:
        raise InputError("across must be 1 to 1,000.")

    def compute() -> tuple[hexagons.HexGrid, Ints]:
        xy = projections.projection(snapshot, neighbours).xy
        grid = hexagons.HexGrid.over(xy, across)
        return grid, grid.locate(xy)

    return snapshot.remember(("binned", across, neighbours), compute)


def similar_objects(snapshot: Snapshot) -> Ints:
    """For each object, the one that stands for its peak of the reward; -1 in a valley."""

    def compute() -> Ints:
        samples, size = snapshot.columns.samples, len(snapshot.columns.objects)
        log_reward = statistics.mean(samples["object"].to_numpy(), samples["log_reward"], size)
        return ranking.groups(projections.projection(snapshot, None).points, log_reward)

    return snapshot.remember("similar", compute)


def subject(snapshot: Snapshot, span: Span) -> diagnosis.Subject:
    def points() -> Floats:
        return projections.projection(snapshot, None).points

    return diagnosis.Subject(
        snapshot.columns, snapshot.environment, span, snapshot.levelled(span), points
    )


def estimates(columns: Columns, span: Span) -> pd.DataFrame:
    rollouts = columns.rollouts
    return health.estimate_probabilities(rollouts[rollouts["iteration"].between(*span)])
