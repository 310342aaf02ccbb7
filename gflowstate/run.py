"""A stored run as DataFrames. The app is built on these methods."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import diagnosis, health, hexagons, ranking, regions, statistics
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.database.catalogue import RunInfo, require_run
from gflowstate.database.connection import connect
from gflowstate.database.schema import state_key
from gflowstate.errors import InputError
from gflowstate.ingest.coarsening import coarse_snapshot
from gflowstate.queries import projections, top_transitions, trajectories, transitions
from gflowstate.queries.snapshot import Snapshot

Iterations = tuple[float | None, float | None] | None

ACROSS = 10
FROZEN_TRANSITIONS = 5


def open_run(name: str) -> "Run":
    """The imported run of this name. It follows later imports by itself."""
    database = connect()
    return Run(Snapshot(database, require_run(database, name)), follows=True)


class Run:
    """Every method takes `iterations=(first, last)`, both ends included."""

    def __init__(self, snapshot: Snapshot, follows: bool = False) -> None:
        self._snapshot = snapshot
        self._follows = follows

    def __repr__(self) -> str:
        info = self._snapshot.info
        return (
            f"<Run {info.name!r}: {info.samples:,} samples, iterations {info.first} to {info.last}>"
        )

    def snapshot(self) -> Snapshot:
        """The run as it is stored now."""
        if self._follows:
            held, database = self._snapshot, connect()
            info = require_run(database, held.info.name, held.info.parent)
            if info != held.info or database is not held.database:
                self._snapshot = Snapshot(database, info, held)
        return self._snapshot

    @property
    def info(self) -> RunInfo:
        """Counts of samples, steps, states, transitions and objects; first and last iteration."""
        return self.snapshot().info

    def samples(self, iterations: Iterations = None) -> pd.DataFrame:
        """One row per sample. `log_pf` and `log_pb` are its trajectory's totals."""
        snapshot = self.snapshot()
        return sample_table(snapshot, snapshot.within(snapshot.span(iterations)))

    def validation(self) -> pd.DataFrame:
        snapshot = self.snapshot()
        table = snapshot.validation
        values = table.drop(
            columns=["key", "object", "iteration", "log_pf", "log_pb"], errors="ignore"
        )
        return pd.concat([pd.DataFrame({"state": snapshot.texts(table["object"])}), values], axis=1)

    def ranking(
        self,
        metric: str = "reward",
        top: int = 30,
        lowest: bool = False,
        cumulative: bool = True,
        iterations: Iterations = None,
        grouped: bool = False,
    ) -> pd.DataFrame:
        """All ranks, for each iteration at which any changes.

        If `grouped`, similar objects share one line, which their best member holds.
        """
        snapshot = self.snapshot()
        known = ["reward", "log_reward", "loss", "log_pf", "log_pb", *snapshot.metrics]
        if metric not in known:
            raise InputError(f"metric must be one of {', '.join(known)}, not {metric!r}.")
        if top < 1:
            raise InputError("top must be at least 1.")
        samples = snapshot.within(snapshot.span(iterations))
        objects = samples["object"].to_numpy()
        lines = similar_objects(snapshot)[objects] if grouped else objects
        # Rewards too small for a float still have their order as logs.
        score = samples["log_reward" if metric == "reward" else metric].to_numpy()
        ranks = ranking.rank(
            samples["iteration"].to_numpy(),
            lines,
            score if lowest else -score,
            snapshot.text_order_of,
            top,
            cumulative,
        )
        rows = ranks.pop("row").to_numpy(np.int64)
        return ranks.assign(
            state=snapshot.text_series(objects[rows]),
            value=samples[metric].to_numpy()[rows],
            object=objects[rows],
            line=lines[rows],
        )

    def projection(self, neighbours: int | None = projections.NEIGHBOURS) -> pd.DataFrame:
        """Every object's place. UMAP is fitted on first use; `neighbours=None` gives PCA."""
        snapshot = self.snapshot()
        x, y = projections.projection(snapshot, neighbours).xy.T
        return pd.DataFrame({"state": snapshot.text_series(np.arange(len(x))), "x": x, "y": y})

    def bins(
        self,
        iterations: Iterations = None,
        across: int = ACROSS,
        neighbours: int | None = projections.NEIGHBOURS,
    ) -> pd.DataFrame:
        """One row per hexagon, of which about `across` span the projection."""
        snapshot = self.snapshot()
        span = snapshot.span(iterations)
        grid, bin_of = binned(snapshot, across, neighbours)
        estimates = _estimates(snapshot, span).drop_duplicates("object", keep="last")
        table = hexagons.bin_table(
            snapshot.within(span), snapshot.validation, bin_of, snapshot.metrics, estimates
        )
        centres = grid.centres(table["bin"].to_numpy())
        table.insert(1, "x", centres[:, 0])
        table.insert(2, "y", centres[:, 1])
        return table

    def children(
        self, state: str, iterations: Iterations = None, stops: bool = False
    ) -> pd.DataFrame:
        """The moves out of a state, most taken first. A stop has no `state`."""
        snapshot = self.snapshot()
        table = transitions.children(snapshot, _key(state), snapshot.span(iterations), stops)
        return table.drop(columns="key")

    def transitions(
        self,
        metric: str = "probability",
        direction: str = "forward",
        lowest: bool = False,
        limit: int = 150,
        offset: int = 0,
        iterations: Iterations = None,
        stops: bool = False,
    ) -> pd.DataFrame:
        """In rank order. A stop has no `target`."""
        snapshot = self.snapshot()
        measure = transitions.Measure(snapshot.span(iterations), metric, direction)
        table = top_transitions.ranked(snapshot, measure, lowest, limit, offset, stops)
        return table.drop(columns=["source_key", "target_key"])

    def history(
        self,
        source: str,
        target: str | None = None,
        iterations: Iterations = None,
        stops: bool = False,
    ) -> pd.DataFrame:
        """A transition's probabilities per iteration. Without `target`, the stop action's."""
        snapshot = self.snapshot()
        pair = (_key(source), _key(source if target is None else target))
        table = transitions.history(snapshot, pair, snapshot.span(iterations))
        return table if stops or target != source else table[:0]

    def trajectories(
        self,
        through: str | tuple[str, str] | None = None,
        ending: str | None = None,
        iterations: Iterations = None,
    ) -> pd.DataFrame:
        """The trajectories that meet all the given conditions."""
        snapshot = self.snapshot()
        mask = snapshot.in_range(snapshot.span(iterations))
        if isinstance(through, tuple | list):
            source, target = map(_key, through)
            mask &= trajectories.taking(snapshot, [(source, target)] if source != target else [])
        elif through is not None:
            mask &= trajectories.through(snapshot, [_key(through)])
        if ending is not None:
            mask &= trajectories.ending(snapshot, [_key(ending)])
        ids = np.flatnonzero(mask)
        states = pd.Series(trajectories.states(snapshot, ids), dtype=object)
        iteration = snapshot.samples["iteration"].to_numpy()[ids]
        return pd.DataFrame({"sample": ids, "iteration": iteration, "states": states})

    def rollouts(self, iterations: Iterations = None) -> pd.DataFrame:
        """`log_p`, the estimate of log P(object) from backward rollouts, per iteration and object."""
        snapshot = self.snapshot()
        table = _estimates(snapshot, snapshot.span(iterations))
        table.insert(1, "state", snapshot.text_series(table.pop("object")))
        return table

    def health(self, iterations: Iterations = None, window: int | None = None) -> pd.DataFrame:
        """One row per `window` iterations; by default, about fifty rows."""
        if window is not None and window < 1:
            raise InputError("window must be at least 1.")
        snapshot = self.snapshot()
        span = snapshot.span(iterations)
        first_seen = np.full(len(snapshot.keys), np.iinfo(np.int64).max)
        np.minimum.at(
            first_seen, snapshot.samples["object"], snapshot.samples["iteration"].to_numpy()
        )
        has_reference = snapshot.info.validation > 0
        bin_of = binned(snapshot, ACROSS, None)[1] if has_reference else first_seen[:0]
        table = health.health_table(
            snapshot.within(span), first_seen, snapshot.validation, bin_of, span, window
        )
        return health.with_validation_correlation(table, _estimates(snapshot, span))

    def diagnose(self, iterations: Iterations = None) -> pd.DataFrame:
        """What happened, in order of iteration."""
        snapshot = self.snapshot()
        span = snapshot.span(iterations)
        measure = transitions.Measure(span, "variance")
        varied = top_transitions.ranked(snapshot, measure, False, FROZEN_TRANSITIONS, 0, True)[
            "value"
        ]
        evidence = _evidence(
            snapshot, span, varied.max() if len(varied) == FROZEN_TRANSITIONS else None
        )
        columns = [field.name for field in fields(diagnosis.Finding)]
        return pd.DataFrame(map(asdict, diagnosis.diagnose(evidence)), columns=columns)

    def milestones(self) -> list[diagnosis.Finding]:
        """The whole run's discoveries and collapses alone, which is quicker."""
        snapshot = self.snapshot()
        return list(diagnosis.exploration.findings(_evidence(snapshot, snapshot.span(None), None)))

    def coarsened(self, precision: int | None = None, group: str | None = None) -> "Run":
        """This run with states merged by the environment's `coarsen`, or by an attribute.

        The merged graph is built on first use and kept.
        """
        return Run(coarse_snapshot(self.snapshot(), precision, group))


def sample_table(snapshot: Snapshot, samples: pd.DataFrame) -> pd.DataFrame:
    names = ["sample", "iteration", "reward", "log_reward", "loss", "log_pf", "log_pb"]
    table = samples[names + snapshot.metrics].reset_index(drop=True)
    table.insert(2, "state", snapshot.text_series(samples["object"]))
    return table


def binned(
    snapshot: Snapshot, across: int, neighbours: int | None
) -> tuple[hexagons.HexGrid, Ints]:
    """The grid, and the bin of each object."""
    if not 1 <= across <= 1_000 or (neighbours is not None and neighbours < 2):
        raise InputError("across must be 1 to 1,000, and neighbours at least 2.")

    def compute() -> tuple[hexagons.HexGrid, Ints]:
        xy = projections.projection(snapshot, neighbours).xy
        grid = hexagons.HexGrid.over(xy, across)
        return grid, grid.locate(xy)

    return snapshot.remember(("binned", across, neighbours), compute)


def similar_objects(snapshot: Snapshot) -> Ints:
    """For each object, the one that stands for its peak of the reward."""

    def compute() -> Ints:
        samples = snapshot.samples
        log_reward: Floats = statistics.mean(
            samples["object"].to_numpy(), samples["log_reward"], len(snapshot.keys)
        )
        peak_of, _ = regions.basins(projections.projection(snapshot, None).points, log_reward)
        return np.where(peak_of < 0, np.arange(len(peak_of)), peak_of)

    return snapshot.remember("similar", compute)


def _evidence(
    snapshot: Snapshot, span: tuple[int, int], variance: float | None
) -> diagnosis.Evidence:
    return diagnosis.Evidence(
        samples=snapshot.within(span).sort_values("iteration", kind="stable"),
        validation=snapshot.validation,
        earlier=snapshot.within((snapshot.span(None)[0], span[0] - 1)),
        points=projections.projection(snapshot, None).points,
        texts=snapshot.texts,
        largest_variance=variance,
        continuous=bool(snapshot.environment.precisions),
    )


def _estimates(snapshot: Snapshot, span: tuple[int, int]) -> pd.DataFrame:
    rollouts = snapshot.rollouts
    return health.estimate_probabilities(rollouts[rollouts["iteration"].between(*span)])


def _key(state: Any) -> int:
    if not isinstance(state, str):
        raise InputError(f"A state is named by its text, such as {str(state)!r}.")
    return state_key(state)
