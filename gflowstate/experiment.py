"""Several runs, grouped by their configs: summaries, curves with bands, and contrasts."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import seeds
from gflowstate.analysis.figures import FIGURES, Definitions, window_size
from gflowstate.database import catalogue
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, connect
from gflowstate.database.schema import GRAPH_FORMAT
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.errors import InputError, RunNotFoundError, check_choice
from gflowstate.ingest import folders, publishing
from gflowstate.log import LoggedRun, read_log
from gflowstate.plots import tables
from gflowstate.progress import Progress, silent
from gflowstate.queries import digests
from gflowstate.queries.digests import Digest, Member, Wanted
from gflowstate.queries.snapshot import Snapshot
from gflowstate.run import Run, open_run

UNEQUAL = 1.25
"""Final windows count as equal in size up to this factor."""


def open_runs(*patterns: str, ignore: Collection[str] = ()) -> "Experiment":
    """Imported runs. Each table keeps the values that it had when it was first asked for.

    Args:
        patterns: Names, or patterns with `*`, `?` and `[...]`; by default all runs.
        ignore: Settings, besides the seed, in which the runs of a group may differ.

    Example:
        >>> open_runs("lr*", "base").summary()
    """
    database = connect()
    runs = [run for run in catalogue.list_runs(database) if run.readable]
    return Experiment.stored(database, matching(runs, patterns or ["*"]), ignore)


def read_logs(*paths: str | Path, ignore: Collection[str] = (), **options: Any) -> "Experiment":
    """Runs straight from their logs, without Neo4j.

    Args:
        paths: Folders, files or patterns.
        ignore: As for `open_runs`.
        options: As for `read_log`.

    Example:
        >>> read_logs("sweep/*").curves("ess")
    """
    found = [
        Path(one)
        for path in map(str, paths)
        for one in ([path] if Path(path).exists() else sorted(glob(path)) or [path])
    ]
    runs = []
    for path, name in folders.named(found, None):
        read = read_log(path, **options).snapshot()
        runs.append(
            LoggedRun(Snapshot(replace(read.info, name=name or read.info.name), read.columns))
        )
    return Experiment.of(runs, ignore)


def matching(runs: Sequence[RunInfo], patterns: Iterable[str]) -> list[RunInfo]:
    """A run's own name is never read as a pattern."""
    found: dict[str, RunInfo] = {}
    for pattern in patterns:
        named = [run for run in runs if run.name == pattern]
        if not (named := named or [run for run in runs if fnmatchcase(run.name, pattern)]):
            known = ", ".join(repr(run.name) for run in runs[:10]) or "none"
            raise RunNotFoundError(f"No run matches {pattern!r}. Runs: {known}.")
        found |= {run.name: run for run in named}
    return list(found.values())


@dataclass(frozen=True)
class Contrast:
    """Two groups. Each table has a, b, spread_a, spread_b, difference and beyond_spread."""

    a: str
    b: str
    figures: pd.DataFrame
    """Also has figure, and better: "a", "b" or None."""
    actions: pd.DataFrame
    """Uses per trajectory in the final window, largest difference first."""
    parts: pd.DataFrame
    """Shares of the final samples, largest difference first."""
    samples: int
    """The figures that accumulate are taken after so many samples of each run."""
    sentences: list[str]

    def __str__(self) -> str:
        return " ".join(self.sentences)


@dataclass(repr=False, eq=False)
class Experiment:
    """A group is the runs of one environment whose configs differ only in the seed."""

    members: dict[str, Member]
    group_of: dict[str, str]
    progress: Progress = silent
    _digests: dict[tuple[str, Wanted], Digest] = field(default_factory=dict)

    @classmethod
    def of(cls, runs: Iterable[LoggedRun], ignore: Collection[str] = ()) -> "Experiment":
        """From runs that are already open."""
        return cls.grouped([Member.of(run.snapshot()) for run in runs], ignore)

    @classmethod
    def stored(
        cls, database: Database, runs: Sequence[RunInfo], ignore: Collection[str] = ()
    ) -> "Experiment":
        """From entries of the catalogue."""
        current = (
            run if run.format == GRAPH_FORMAT else publishing.current_run(database, run.name)
            for run in runs
        )
        members = [Member(run, partial(_snapshot, run.name), database) for run in current]
        return cls.grouped(members, ignore)

    @classmethod
    def grouped(cls, members: Sequence[Member], ignore: Collection[str] = ()) -> "Experiment":
        names = [member.info.name for member in members]
        if not names or len(set(names)) < len(names):
            raise InputError("An experiment needs at least one run, and a different name for each.")
        described = [
            seeds.Described(m.info.name, m.environment, json.loads(m.info.config)) for m in members
        ]
        groups = seeds.group_names(described, [ignore] if isinstance(ignore, str) else ignore)
        return cls(dict(zip(names, members, strict=True)), dict(zip(names, groups, strict=True)))

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<Experiment: {len(self):,} runs in {len(self.groups):,} groups>"

    def _repr_html_(self) -> str:
        return tables.html(tables.overview(self.summary()))

    def __getitem__(self, name: str) -> LoggedRun:
        snapshot = self.members[name].load()
        return Run(snapshot) if snapshot.database else LoggedRun(snapshot)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The names of each group's runs."""
        found = defaultdict(list)
        for name, group in self.group_of.items():
            found[group].append(name)
        return dict(found)

    def only(self, *names: str) -> "Experiment":
        """These groups or runs. A run that is named is a group of its own."""
        groups = self.groups
        group_of: dict[str, str] = {}
        for name in names:
            if name not in groups and name not in self.members:
                known = ", ".join(map(repr, list(groups)[:10]))
                raise InputError(f"There is no group or run {name!r}. Groups: {known}.")
            group_of |= dict.fromkeys(groups.get(name, [name]), name)
        return self._regrouped(group_of)

    def among(self, runs: Iterable[str]) -> "Experiment":
        """These runs, in the groups that they have."""
        return self._regrouped({name: self.group_of[name] for name in runs})

    def apart(self) -> "Experiment":
        """Each run as a group of its own."""
        return self._regrouped({name: name for name in self.members})

    def by_environment(self) -> dict[str, "Experiment"]:
        """Only the runs of one environment have figures that can be compared."""
        names = defaultdict(list)
        for name, member in self.members.items():
            names[member.environment].append(name)
        return {environment: self.among(runs) for environment, runs in names.items()}

    def _regrouped(self, group_of: dict[str, str]) -> "Experiment":
        return replace(self, members={n: self.members[n] for n in group_of}, group_of=group_of)

    def summary(self, **definitions: Any) -> pd.DataFrame:
        """A row per run.

        Args:
            definitions: As for a run's `summary`.

        Columns:
            run, group, those of a run's `summary`, and config.<key>. l1 and jensen_shannon are of
            the last target_samples, which is one number for all runs of an environment.

        Example:
            >>> runs.summary().groupby("group")["ess"].agg(["mean", "std"])
        """
        found = self._read(Wanted("summary", Definitions(**definitions)))
        shared: dict[str, set[str]] = {}
        for name, digest in found.items():
            if sizes := set(digest["to_target"]):
                environment = self.members[name].environment
                shared[environment] = shared.get(environment, sizes) & sizes
        rows = []
        for name, digest in found.items():
            info = self.members[name].info
            row = {"run": name, "group": self.group_of[name], **digest["row"]}
            row["target_samples"] = np.nan
            if digest["to_target"]:
                size = row["target_samples"] = max(map(int, shared[self.members[name].environment]))
                row["l1"], row["jensen_shannon"] = digest["to_target"][str(size)]
            rows.append(row | {f"config.{n}": v for n, v in json.loads(info.config).items()})
        return pd.DataFrame(rows)

    def metrics(self) -> list[str]:
        """The names of the custom metrics that any of the runs has."""
        found = self._read(Wanted("summary")).values()
        return list(dict.fromkeys(name for digest in found for name in digest["metrics"]))

    def run_curves(self, **definitions: Any) -> pd.DataFrame:
        """Each run's `curves`, with run and group, in windows of one size for all."""
        size = window_size([member.info.samples for member in self.members.values()])
        found = self._read(Wanted("curves", Definitions(**definitions), size))
        lengths = [len(digest["samples"]) for digest in found.values()]
        table = {
            "run": np.repeat(np.array(list(found), object), lengths),
            "group": pd.Categorical(
                np.repeat(np.array(list(self.group_of.values()), object), lengths),
                list(self.groups),
            ),
        }
        for name in dict.fromkeys(name for digest in found.values() for name in digest):
            parts = (
                d.get(name, [np.nan] * n) for d, n in zip(found.values(), lengths, strict=True)
            )
            table[f"metrics.{name}" if name in table else name] = np.concatenate(list(parts))
        curves = pd.DataFrame(table)
        # Where one run ends between two windows, it alone would make its group's point.
        runs = curves.groupby(["group", "samples"], observed=True)["run"].transform("size")
        whole = runs == curves["group"].astype(str).map(Counter(self.group_of.values()))
        kept = whole | (curves["samples"] % size == 0) | (curves["samples"] < size)
        return curves[kept].reset_index(drop=True)

    def curves(self, column: str, **definitions: Any) -> pd.DataFrame:
        """A row per group and window. All windows hold equally many samples.

        Args:
            column: One of a run's `curves`.
            definitions: As for a run's `summary`.

        Columns:
            group, samples (so far), first, last (iterations), and over the group's runs: mean,
            low, high (the least and the greatest) and runs (how many have a value).

        Example:
            >>> runs.curves("modes", threshold=0.8, distance=0.3)
        """
        table = self.run_curves(**definitions)
        check_choice("column", column, table.columns.drop(["run", "group"]))
        return seeds.bands(table, column)

    def contrast(self, a: str | None = None, b: str | None = None, **definitions: Any) -> Contrast:
        """Which of two groups is better on what, and in which actions and parts they differ.

        Args:
            a, b: Groups or runs; by default the experiment's two groups.
            definitions: As for a run's `summary`.

        Example:
            >>> print(runs.contrast("lr=0.001", "lr=0.01"))
        """
        pair = self if a is None and b is None else self.only(*filter(None, (a, b)))
        if len(pair.groups) != 2:
            raise InputError(f"Name two of the groups {', '.join(map(repr, self.groups))}.")
        environment, *others = pair.by_environment()
        if others:
            raise InputError(
                "The runs are of different environments, so their figures differ in kind."
            )
        a, b = pair.groups
        is_a = np.array([group == a for group in pair.group_of.values()])

        def differences(table: pd.DataFrame, name: str) -> pd.DataFrame:
            found = seeds.contrast(table[is_a], table[~is_a]).rename_axis(name).reset_index()
            return found.sort_values("difference", key=abs, ascending=False, ignore_index=True)

        values, samples = pair._at_equal_samples(definitions)
        figures = seeds.contrast(values[is_a], values[~is_a])
        figures = figures.assign(better=seeds.better(figures)).rename_axis("figure").reset_index()
        finals = list(pair._read(Wanted("final")).values())
        uses = pd.DataFrame([final["actions"] for final in finals], range(len(finals)))
        untaken = np.array(
            [final["has_all_actions"] and bool(final["actions"]) for final in finals]
        )
        uses = uses.mask(uses.isna() & untaken[:, None], 0.0)
        examples = [(final["states"], final["log_rewards"]) for final in finals]
        describer = GuardedEnvironment(environment, examples[0][0] + examples[-1][0])
        shares = seeds.part_shares(examples, describer)
        actions, parts = differences(uses, "action"), differences(shares, "part")
        sentences = tables.contrast_sentences(figures, pair.summary(**definitions))
        return Contrast(a, b, figures, actions, parts, samples, sentences)

    def _at_equal_samples(self, definitions: dict[str, Any]) -> tuple[pd.DataFrame, int]:
        """A longer run would else find more modes merely by being longer."""
        summary = self.summary(**definitions).set_index("run")
        values, samples = summary, int(summary["samples"].min())
        if summary["samples"].max() > samples:
            curves = self.run_curves(**definitions)
            runs = curves["samples"].value_counts()
            if len(common := runs.index[runs == len(self)]):
                samples = int(common.max())
            then = curves[curves["samples"] == samples].set_index("run")
            values = values.assign(**{n: then[n] for n in FIGURES if FIGURES[n].so_far})
            # Few samples miss the rare large weights, and so read a higher ess and a lower log Z.
            if summary["final_samples"].max() > UNEQUAL * summary["final_samples"].min():
                last = curves.drop_duplicates("run", keep="last").set_index("run")
                values = values.assign(ess=last["ess"], log_z=last["log_z"])
        return seeds.of_policies(values)[list(FIGURES)], samples

    def _read(self, wanted: Wanted) -> dict[str, Digest]:
        new = [name for name in self.members if (name, wanted) not in self._digests]
        found = digests.read([self.members[name] for name in new], wanted, self.progress)
        self._digests.update(zip([(name, wanted) for name in new], found, strict=True))
        return {name: self._digests[name, wanted] for name in self.members}


def _snapshot(name: str) -> Snapshot:
    return open_run(name).pinned().snapshot()
