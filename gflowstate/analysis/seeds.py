"""Groups of runs that differ only in their seed, and the differences between two groups."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gflowstate.analysis import parts, statistics
from gflowstate.analysis.columns import KEY, TEXT, Columns
from gflowstate.analysis.figures import FIGURES, ON_POLICY_FIGURES

INCIDENTAL = re.compile(
    r"(.*\.)?((random_)?seed|hostname|(log|out|output|save|run|checkpoint|ckpt|results?)_?(dir|path|folder|name|id))",
    re.IGNORECASE,
)
"""The seed, and the settings that only say where a run's files go."""
LABEL_CHARACTERS = 60
POOLED_EXAMPLES = 4_000
PARTS = 20


class Described(NamedTuple):
    name: str
    environment: str
    config: Mapping[str, Any]


def written(value: Any) -> str:
    """1.0 is written as 1, since they are one setting."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differing(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names of the settings that are not the same in all."""
    names = dict.fromkeys(name for config in configs for name in config)
    return [n for n in names if len({written(c[n]) if n in c else None for c in configs}) > 1]


def group_names(runs: Sequence[Described], ignore: Collection[str] = ()) -> list[str]:
    """Each run's group, named by the settings that tell it apart. One without a config is alone."""
    members, settings = defaultdict(list), {}
    for run in runs:
        own = {n: v for n, v in run.config.items() if not (n in ignore or INCIDENTAL.fullmatch(n))}
        texts = frozenset((name, written(value)) for name, value in own.items())
        key = (run.environment, texts if run.config else run.name)
        members[key].append(run.name)
        if run.config:
            settings[key] = own
    telling = {
        environment: differing([own for key, own in settings.items() if key[0] == environment])
        for environment in {run.environment for run in runs}
    }
    group_of: dict[str, str] = {}
    for key, names in members.items():
        own = settings.get(key, {})
        label = ", ".join(f"{n}={written(own[n])}" for n in telling[key[0]] if n in own)
        if not 0 < len(label) <= LABEL_CHARACTERS:
            label = names[0] if len(names) == 1 else f"{_common_start(names)}*"
        taken = set(group_of.values())
        choices = (f"{label} ({n})" if n > 1 else label for n in count(1))
        group_of |= dict.fromkeys(names, next(name for name in choices if name not in taken))
    return [group_of[run.name] for run in runs]


def _common_start(names: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)


def bands(curves: pd.DataFrame, column: str) -> pd.DataFrame:
    """From a row per run and window, with its group: the mean and the range over the group."""
    known = curves.assign(value=curves[column].where(np.isfinite(curves[column])))
    table = known.groupby(["group", "samples"], observed=True).agg(
        first=("first", "min"),
        last=("last", "max"),
        mean=("value", "mean"),
        low=("value", "min"),
        high=("value", "max"),
        runs=("value", "count"),
    )
    table["mean"] = table["mean"].clip(table["low"], table["high"])  # against rounding
    return table.reset_index().astype({"group": str})


def contrast(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """From two tables with a row per run, a row per column: the means and the seeds' spreads.

    A difference is `beyond_spread` if it exceeds the two standard deviations together.
    """
    with np.errstate(invalid="ignore"):
        table = pd.DataFrame(
            {"a": a.mean(), "b": b.mean(), "spread_a": a.std(), "spread_b": b.std()}
        )
    table = table.dropna(subset=["a", "b"])
    is_same = np.isclose(table["a"], table["b"], rtol=1e-9, atol=0)
    table["difference"] = (table["a"] - table["b"]).mask(is_same, 0.0)
    spread = table["spread_a"] + table["spread_b"]
    table["beyond_spread"] = (
        (table["difference"].abs() > spread).astype("boolean").mask(spread.isna())
    )
    return table


def of_policies(summary: pd.DataFrame) -> pd.DataFrame:
    """Without the figures of off-policy runs that hold only on-policy."""
    is_off = summary["on_policy"].eq(False)
    return summary.assign(**{name: summary[name].mask(is_off) for name in ON_POLICY_FIGURES})


def better(figures: pd.DataFrame) -> "pd.Series[Any]":
    """For a contrast of FIGURES: "a", "b", or None if neither is."""
    signs = np.sign(figures["difference"]) * [FIGURES[name].better for name in figures.index]
    # A collapsed policy is even on the little that it samples, which the ELBO sees through.
    if signs.get("ess", 0) * signs.get("elbo", 0) < 0:
        signs["ess"] = 0
    return pd.Series([{1: "a", -1: "b"}.get(sign) for sign in signs], figures.index, object)


def part_shares(
    examples: Sequence[tuple[list[str], list[float]]], describer: parts.Describer
) -> pd.DataFrame:
    """A row per run's states and log rewards, and a column per part that is found in them all."""
    most = max(1, POOLED_EXAMPLES // len(examples))
    rows = [
        (run, states[row], log_rewards[row])
        for run, (states, log_rewards) in enumerate(examples)
        for row in statistics.spaced(len(states), most)
    ]
    pooled = pd.DataFrame(rows, columns=["run", "state", "log_reward"])
    pooled["object"], texts = pd.factorize(pooled["state"])
    tables = {
        "states": pa.table({"text": pa.array(list(texts), TEXT)}),
        "samples": pa.table({"key": pa.array(pooled["object"], KEY)}),
    }
    anatomy = parts.Anatomy(Columns({**Columns().tables, **tables}), describer)
    found = parts.find_parts(anatomy, pooled, PARTS)
    present = pd.DataFrame(found.present.T, columns=found.names)
    return present.groupby(found.samples["run"].to_numpy()).mean()
