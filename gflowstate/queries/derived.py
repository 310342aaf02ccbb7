"""What follows from a run's columns and its environment together, remembered by its snapshot."""

from functools import partial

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


def anatomy(snapshot: Snapshot) -> parts.Anatomy:
    columns, environment = snapshot.columns, snapshot.environment
    key = ("anatomy", environment.revision)
    return snapshot.remember(key, lambda: parts.Anatomy(columns, environment), lasting=True)


def parts_of(snapshot: Snapshot, span: Span, limit: int, examine: int | None) -> parts.Parts:
    def find() -> parts.Parts:
        samples = parts.examined(snapshot.levelled(span), examine)
        return parts.find_parts(anatomy(snapshot), samples, limit)

    return snapshot.remember(("parts", span, limit, examine), find)


def attribute_of(snapshot: Snapshot, attribute: str, objects: Ints) -> np.ndarray:
    """These objects' values. The environment is asked once for each."""
    columns, environment = snapshot.columns, snapshot.environment
    values, known = snapshot.remember(
        ("attribute", attribute, environment.revision),
        lambda: (np.empty(len(columns.objects), object), np.zeros(len(columns.objects), bool)),
        lasting=True,
    )
    new = np.flatnonzero(statistics.marked(objects, len(known)) & ~known)
    found = environment.attribute(attribute, columns.object_texts(new))
    plain = (x if type(x).__hash__ is not None else str(x) for x in found)
    values[new] = np.fromiter(plain, np.dtype(object), len(new))
    known[new] = True
    return np.asarray(values[objects])


def groups_of(
    snapshot: Snapshot, attribute: str, span: Span, examine: int | None
) -> tuple[pd.DataFrame, Ints, np.ndarray]:
    """The examined samples, the group of each, and the groups' values, most sampled first."""
    if attribute not in (names := attribute_names(snapshot)):
        known = ", ".join(map(repr, names)) or "none"
        raise InputError(f"The environment names no attribute {attribute!r}. It has: {known}.")
    samples = parts.examined(snapshot.levelled(span), examine)
    owner, objects = pd.factorize(samples["object"].to_numpy())
    code, values = pd.factorize(attribute_of(snapshot, attribute, objects), use_na_sentinel=False)
    order = np.argsort(-np.bincount(code[owner]), kind="stable")
    return samples, np.argsort(order)[code[owner]], values[order]


def can_weigh(snapshot: Snapshot, span: Span) -> bool:
    """Weights lead to the target only from samples that follow the logged policy."""
    last = snapshot.levelled(span).iloc[-WEIGHED_SAMPLES:]

    def judge() -> bool:
        steps = actions.SampleSteps(snapshot.columns, last)
        return sampling.judge(steps, bool(snapshot.environment.precisions)).on_policy is not False

    return snapshot.remember(("can weigh", hash(last["sample"].to_numpy().tobytes())), judge)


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

    samples, parted = snapshot.levelled(span), partial(anatomy, snapshot)
    return diagnosis.Subject(snapshot.columns, snapshot.environment, span, samples, points, parted)


def estimates(columns: Columns, span: Span) -> pd.DataFrame:
    rollouts = columns.rollouts
    return health.estimate_probabilities(rollouts[rollouts["iteration"].between(*span)])
