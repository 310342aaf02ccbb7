"""A run as DataFrames, by the methods that need its columns alone."""

import logging
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gflowstate.analysis import (
    actions,
    decisions,
    diagnosis,
    health,
    hexagons,
    parts,
    ranking,
    statistics,
)
from gflowstate.analysis.diagnosis import Diagnosis
from gflowstate.analysis.figures import Definitions, window_size
from gflowstate.analysis.hexagons import ACROSS
from gflowstate.analysis.projection import Method
from gflowstate.analysis.statistics import Ints
from gflowstate.database.catalogue import RunInfo
from gflowstate.errors import InputError, check_choice, checked_count, printable
from gflowstate.ingest import reading
from gflowstate.ingest.choices import Request
from gflowstate.ingest.readers.formats import ColumnNames
from gflowstate.plots import tables
from gflowstate.plots.plane import Plane
from gflowstate.queries import derived, objects, projections, trajectories, transitions
from gflowstate.queries.derived import binned, groups_of, parts_of, sample_table, similar_objects
from gflowstate.queries.figures import Figures
from gflowstate.queries.objects import Bounds, check_metric
from gflowstate.queries.snapshot import Snapshot

Iterations = tuple[float | None, float | None] | None


def read_log(
    path: str | Path,
    validation: str | Path | None = None,
    environment: str | None = None,
    condition: str | None = None,
    *,
    columns: ColumnNames | None = None,
    merge: bool = False,
) -> "LoggedRun":
    """A run straight from its log folder or file. It needs neither Neo4j nor Java.

    Args:
        validation: A table of states and their rewards.
        environment: A built-in's name, an entry point or `file.py:Class`.
        condition: A custom metric that the sampler was conditioned on.
        columns: The names that a table has for the fields, as in `{"state": "Smiles"}`.
        merge: Read all of a folder's experiments as one, and not only the latest.

    Example:
        >>> read_log("runs/my-run").summary()
    """
    request = Request(validation, environment, columns, condition, merge=merge)
    summary = reading.read_latest(Path(path), request.checked())
    for note in summary.notes:
        logging.getLogger("gflowstate").warning("GFlowState: %s", printable(note))
    return LoggedRun(Snapshot(summary.run, summary.stored.columns))


class LoggedRun:
    """Every method takes `iterations=(first, last)`, both ends included."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def __repr__(self) -> str:
        info = self.info
        span = f"iterations {info.first} to {info.last}"
        return f"<Run {info.name!r}: {info.samples:,} samples, {span}>"

    def _repr_html_(self) -> str:
        return tables.run_html(self.name, self.summary(), self.diagnose())

    def snapshot(self) -> Snapshot:
        """One version of the run, which never changes."""
        return self._snapshot

    def pinned(self) -> "LoggedRun":
        """The run as it is now, which for a log that has been read is itself."""
        return self

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def info(self) -> RunInfo:
        """Counts of samples, steps, states, transitions and objects; first and last iteration."""
        return self.snapshot().info

    @property
    def config(self) -> dict[str, object]:
        """The run's settings, with nested names joined by dots."""
        return dict(self.snapshot().columns.config)

    def samples(self, iterations: Iterations = None) -> pd.DataFrame:
        """A row per sample.

        Columns:
            sample, iteration, state, reward, log_reward, loss, log_pf and log_pb (the trajectory's
            totals), on_policy and the condition if they were logged, custom metrics.

        Example:
            >>> run.samples(iterations=(100, None))
        """
        columns = self.snapshot().columns
        return sample_table(columns, columns.within(columns.span(iterations)))

    def steps(
        self, samples: trajectories.Numbers | None = None, iterations: Iterations = None
    ) -> pd.DataFrame:
        """A row per step, with its own action.

        Args:
            samples: The numbers of the samples; by default all.

        Columns:
            sample, iteration, step (from 0), source, target (none for the stop), action, log_pf,
            log_pb.

        Example:
            >>> run.steps(samples=[0, 1])
        """
        columns = self.snapshot().columns
        chosen = columns.in_range(columns.span(iterations))
        if samples is not None:
            numbers = np.atleast_1d(list(samples) if isinstance(samples, Set) else samples)
            if numbers.dtype.kind not in "iuf":
                raise InputError("samples takes the samples' numbers, as in the column `sample`.")
            chosen &= trajectories.among(numbers, len(chosen))
        rows, steps = columns.step_rows(np.flatnonzero(chosen)), columns.steps
        sample = columns.owner[rows].astype(np.int64)
        source, target = map(columns.text_column, columns.ends(steps.transition[rows]))
        table = {
            "sample": sample,
            "iteration": columns.iteration[sample],
            "step": rows - columns.first_steps[sample],
            "source": source.to_pandas(),
            "target": target.to_pandas(),
            "action": columns.text_column(steps.action[rows], "actions").to_pandas(),
            "log_pf": steps.log_pf[rows],
            "log_pb": steps.log_pb[rows],
        }
        return pd.DataFrame(table, copy=False)

    def validation(self) -> pd.DataFrame:
        """A row per validation object.

        Columns:
            state, reward, log_reward, custom metrics.

        Example:
            >>> run.validation().nlargest(5, "reward")
        """
        columns = self.snapshot().columns
        table = columns.validation.drop(columns=["key", "feature_count"])
        table.insert(0, "state", columns.object_series(table.pop("object")))
        return table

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

        Args:
            metric, lowest: As for `best`.
            top: How many ranks.
            cumulative: Rank by the best value so far, and not within each iteration.
            grouped: Similar objects share one line, which their best member holds.

        Columns:
            iteration, rank (from 1), state, value, object, line.

        Example:
            >>> run.ranking("loss", top=5)
        """
        snapshot = self.snapshot()
        columns = snapshot.columns
        check_metric(columns, metric)
        top = checked_count("top", top)
        samples = columns.within(columns.span(iterations))
        objects = samples["object"].to_numpy()
        lines = similar_objects(snapshot)[objects] if grouped else objects

        def text_order(objects: Ints) -> Ints:
            texts = columns.text_column(columns.objects[objects])
            return np.asarray(pc.rank(texts, tiebreaker="min"))

        iteration, values = samples["iteration"].to_numpy(), samples[metric].to_numpy()
        score = statistics.reward_order(samples) if metric == "reward" else values
        score = score if lowest else -score
        ranks = ranking.rank(iteration, lines, score, text_order, top, cumulative)
        rows = ranks.pop("row").to_numpy(np.int64)
        states = columns.object_series(objects[rows])
        return ranks.assign(
            state=states, value=values[rows], object=objects[rows], line=lines[rows]
        )

    def best(
        self,
        k: int | None = 10,
        metric: str = "reward",
        diverse: bool = False,
        lowest: bool = False,
        iterations: Iterations = None,
        *,
        distance: float | None = None,
        where: Bounds | None = None,
        novelty: bool = True,
    ) -> pd.DataFrame:
        """The best distinct objects, each with the values of its best sample.

        Args:
            k: How many; None for all.
            metric: `reward`, `log_reward`, `loss`, `log_pf`, `log_pb` or a custom metric.
            diverse: Pass over objects that are close to a better one that was kept.
            lowest: Whether less is better.
            distance: Keep only objects at least this far apart, even if that gives fewer than k.
            where: Bounds on columns, both included, such as `{"qed": (0.5, None)}`.
            novelty: False saves measuring each row against the whole validation set.

        Columns:
            rank (from 1), state, reward, log_reward, first (iteration), samples, custom metrics,
            object, and with a validation set novelty: the distance to its nearest object.

        Example:
            >>> run.best(10, diverse=True)
        """
        k = None if k is None else checked_count("k", k)
        snapshot = self.snapshot()
        table = objects.candidates(
            snapshot, snapshot.columns.span(iterations), metric, lowest, where
        )
        table = objects.chosen(snapshot, table, k or len(table), diverse, distance)
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        if novelty and snapshot.info.validation:
            table["novelty"] = objects.novelty(snapshot, table["state"].tolist())
        return table

    def projection(self, neighbours: Method = projections.NEIGHBOURS) -> pd.DataFrame:
        """Every object's place on the map.

        Args:
            neighbours: Those of UMAP, which is slow on first use; None for PCA, or
                "tsne". Two features are used as they are.

        Columns:
            state, x, y.

        Example:
            >>> run.projection("tsne")
        """
        snapshot = self.snapshot()
        x, y = projections.projection(snapshot, neighbours).xy.T
        states = snapshot.columns.object_series(np.arange(len(x)))
        return pd.DataFrame({"state": states, "x": x, "y": y})

    def bins(
        self,
        iterations: Iterations = None,
        across: int = ACROSS,
        neighbours: Method = projections.NEIGHBOURS,
    ) -> pd.DataFrame:
        """A row per hexagon of the projection.

        Args:
            across: About so many hexagons span it.
            neighbours: As for `projection`.

        Columns:
            bin, x, y, samples, objects, validation, reward, loss, correlation, imbalance, coverage,
            reward_coverage, custom metrics.

        Example:
            >>> run.bins(neighbours=None).nlargest(5, "loss")
        """
        snapshot = self.snapshot()
        columns, span = snapshot.columns, snapshot.columns.span(iterations)
        grid, bin_of = binned(snapshot, across, neighbours)
        estimates = derived.estimates(columns, span).drop_duplicates("object", keep="last")
        return hexagons.bin_table(columns, snapshot.levelled(span), grid, bin_of, estimates)

    def plane(self, across: int = ACROSS, neighbours: Method = projections.NEIGHBOURS) -> Plane:
        """The axes and hexagons on which `projection` and `bins` are drawn."""
        snapshot = self.snapshot()
        method = projections.projection(snapshot, neighbours).map.method
        return Plane(binned(snapshot, across, neighbours)[0], method, snapshot.environment.axes())

    def rollouts(self, iterations: Iterations = None) -> pd.DataFrame:
        """The estimate of log P(object) from backward rollouts, per iteration and object.

        Columns:
            iteration, state, log_reward, rollouts, log_p.

        Example:
            >>> run.rollouts().nsmallest(5, "log_p")
        """
        columns = self.snapshot().columns
        table = derived.estimates(columns, columns.span(iterations))
        table.insert(1, "state", columns.object_series(table.pop("object")))
        return table

    def health(self, iterations: Iterations = None, window: int | None = None) -> pd.DataFrame:
        """A row per window of iterations.

        Args:
            window: Iterations in a window; by default, what gives about fifty rows.

        Columns:
            first, last, samples, loss, reward, top_reward, objects, new_objects, effective_objects,
            correlation, slope, d_variance, ess, elbo, log_z, reward_covered, total_variation (each
            also with _perfect), custom metrics.

        Example:
            >>> run.health(window=100)[["last", "ess"]]
        """
        window = None if window is None else checked_count("window", window)
        snapshot = self.snapshot()
        columns, span = snapshot.columns, snapshot.columns.span(iterations)
        bin_of = derived.health_bins(snapshot)
        table = health.health_table(columns, snapshot.levelled(span), bin_of, span, window)
        return health.with_validation_correlation(table, derived.estimates(columns, span))

    def actions(self, by: str = "action", iterations: Iterations = None) -> pd.DataFrame:
        """A row per action, most taken first.

        Args:
            by: `action`, or `kind` for labels without their positions.

        Columns:
            action, count, probability, deepest (from 0), bias (the nats by which the policy over-
            favours it), bias_error, reward_effect (the nats that each use adds to the log reward).
            Both are against the typical action.

        Example:
            >>> run.actions().nlargest(3, "bias")
        """
        check_choice("by", by, ("action", "kind"))
        snapshot = self.snapshot()
        columns = snapshot.columns
        labels = actions.Labels.of(
            columns, snapshot.environment.action_kind if by == "kind" else None
        )
        return actions.action_table(columns, snapshot.levelled(columns.span(iterations)), labels)

    def parts(
        self, limit: int = 20, iterations: Iterations = None, *, examine: int | None = None
    ) -> pd.DataFrame:
        """Motifs, fragments or compositions; those that explain most of the reward first.

        Args:
            limit: How many at most.
            examine: Look at so many evenly spread samples, if there are over twice as many objects.

        Columns:
            part, first, samples, share (of the samples), target_share (what it should be),
            reward_effect (the nats that it adds to the log reward), examined (samples).

        Example:
            >>> run.parts(limit=5)
        """
        limit = checked_count("limit", limit)
        snapshot = self.snapshot()
        span = snapshot.columns.span(iterations)
        return parts.part_table(
            parts_of(snapshot, span, limit, examine), derived.can_weigh(snapshot, span)
        )

    def attribute_names(self) -> list[str]:
        """The attributes by which objects and states can be grouped."""
        return derived.attribute_names(self.snapshot())

    def groups(
        self, attribute: str, iterations: Iterations = None, *, examine: int | None = None
    ) -> pd.DataFrame:
        """A row per value of one of the environment's attributes, most sampled first.

        Args:
            attribute: One of `attribute_names()`.
            examine: As for `parts`.

        Columns:
            group, samples, share, target_share, reward.

        Example:
            >>> run.groups("composition")
        """
        snapshot = self.snapshot()
        span = snapshot.columns.span(iterations)
        samples, group, values = groups_of(snapshot, attribute, span, examine)
        rows, on_policy = np.arange(len(samples)), derived.can_weigh(snapshot, span)
        table = parts.share_table(samples, rows, group, len(values), on_policy)
        table.insert(0, "group", values)
        table["reward"] = statistics.mean_reward(group, samples, len(values))
        return table

    def decisions(self, iterations: Iterations = None) -> pd.DataFrame:
        """The policy's choices beside those that the rewards ask for; the worst state first.

        This needs a policy that barely moves, so if it moves, only the final window is used.
        Of more than 1.1 million steps, the last so many are.

        Columns:
            state, target, action, probability, wanted, blame.

        Example:
            >>> run.decisions().head()
        """
        columns = (snapshot := self.snapshot()).columns
        steps = decisions.steady_steps(columns, columns.span(iterations))
        table = decisions.decision_table(steps, bool(snapshot.environment.precisions))
        table = transitions.described(columns, table.drop(columns="key"))
        return table.rename(columns={"source": "state"})

    def diagnosis(self, iterations: Iterations = None) -> Diagnosis:
        """The verdict and the findings as objects, with each finding's samples and evidence.

        Example:
            >>> run.diagnosis().verdict
        """
        snapshot = self.snapshot()
        return derived.diagnosis_of(snapshot, snapshot.columns.span(iterations))

    def diagnose(self, iterations: Iterations = None) -> pd.DataFrame:
        """A row per finding: the warnings, and then the notes in order of iteration.

        Columns:
            kind, severity, first, last, message, value, states, actions, parts.

        Example:
            >>> run.diagnose().query("severity == 'warning'")
        """
        return diagnosis.finding_table(self.diagnosis(iterations).findings)

    def summary(self, iterations: Iterations = None, **definitions: Any) -> pd.DataFrame:
        """One row: the verdict, and the figures that papers report.

        Args:
            k: How many objects the top figures are of; by default 10.
            threshold: A mode has at least this reward. Without it, modes are found automatically.
            distance: With `threshold`, a mode lies at least this far from the earlier ones.
            objectives: Metrics for the hypervolume. A leading `-` means that less is better.
            reference: The worst value of each objective; by default 0.

        Columns:
            verdict, reason, warnings, samples, on_policy, and undefined, which maps each NaN figure
            to its reason. Of all samples: modes, top_reward, top_diversity, novelty, scaffolds,
            hypervolume. Of the final window (first, last, final_samples): ess, elbo, log_z, l1,
            jensen_shannon, pearson, spearman.

        Example:
            >>> run.summary(k=100, threshold=0.8, distance=0.3)
        """
        return pd.DataFrame([self._figures(iterations, definitions).summary()])

    def curves(
        self, iterations: Iterations = None, size: int | None = None, **definitions: Any
    ) -> pd.DataFrame:
        """The figures of `summary` as training goes on, in windows of equally many samples.

        Args:
            size: Samples in a window; by default a power of two that gives up to 50 windows.
            definitions: As for `summary`.

        Columns:
            first, last (iterations), samples (so far), the figures of `summary`, and the others
            of `health`.

        Example:
            >>> run.curves()[["samples", "modes", "top_reward"]]
        """
        size = None if size is None else checked_count("size", size)
        figures = self._figures(iterations, definitions)
        return figures.curves(size or window_size([len(figures.samples)]))

    def _figures(self, iterations: Iterations, definitions: dict[str, Any]) -> Figures:
        snapshot = self.snapshot()
        return Figures(snapshot, snapshot.columns.span(iterations), Definitions(**definitions))
