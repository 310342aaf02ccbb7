"""The one container of a run's data. Readers produce it, Neo4j stores it, and analysis takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.statistics import Floats, Ints, Mask, marked, ranges
from gflowstate.errors import InputError

Span = tuple[int, int]

NONE = -1
"""The target of a stop, and the action of a step that has no label."""
METRIC, CONDITION = "metric:", "condition:"
"""Prefixes of the further columns that hold custom metrics, and a condition's named numbers."""
WRITTEN = "written_key"
"""Where a validation object or rollout has taken another text, this column has its own."""
POOLED_LABELS = 3

KEY, NUMBER, TEXT = pa.int32(), pa.float64(), pa.large_string()
_OBJECT = {"key": KEY, "reward": NUMBER, "log_reward": NUMBER}
_TOTALS = {"iteration": pa.int64(), "log_pf": NUMBER, "log_pb": NUMBER}
_FEATURES = {"packed_features": pa.large_binary(), "feature_count": pa.int32()}
SCHEMAS = {
    # Distinct texts in order of appearance. Other tables name them by their row: a state's `key`.
    "states": {"text": TEXT},
    "actions": {"text": TEXT},
    "writers": {"text": TEXT},
    # A row per source, target and action, in order of appearance. A state has at most one stop.
    "transitions": {"source": KEY, "target": KEY, "action": KEY},
    # Each sample's moves and then its stop, if that was logged. Null is unknown; NaN was logged.
    "steps": {"transition": KEY, "action": KEY, "log_pf": NUMBER, "log_pb": NUMBER},
    # It may also have `condition`, `on_policy` and prefixed columns.
    "samples": {
        **_OBJECT,
        **_TOTALS,
        **_FEATURES,
        "source": KEY,
        "step_count": pa.int32(),
        "writer_number": KEY,
        "loss": NUMBER,
        "non_finite": TEXT,
        "cycle": pa.bool_(),
    },
    "validation": _OBJECT | _FEATURES,
    "rollouts": _OBJECT | _TOTALS,
    # A hash of each object's canonical text, kept so that an append need not compute it again.
    "canonical": {"key": KEY, "digest": pa.int64()},
}
RESERVED = frozenset(
    """sample iteration state object key source reward log_reward loss log_pf log_pb
    bin x y samples objects validation correlation imbalance
    correlation_forward correlation_validation coverage reward_coverage expected share""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Transitions:
    """Each array has the shape (transitions,)."""

    source: Ints
    target: Ints
    action: Ints


@dataclass(frozen=True)
class Steps:
    """Each array has the shape (steps,). An unknown probability is NaN."""

    transition: Ints
    action: Ints
    log_pf: Floats
    log_pb: Floats


def _empty() -> dict[str, pa.Table]:
    return {name: pa.schema(columns).empty_table() for name, columns in SCHEMAS.items()}


@dataclass(frozen=True, eq=False)
class Columns:
    """The tables of SCHEMAS, and NumPy and pandas views of them. Tables only grow at their ends."""

    tables: Mapping[str, pa.Table] = field(default_factory=_empty)
    config: Mapping[str, Any] = field(default_factory=dict)
    pooled: bool = False
    """Whether one transition stands for all actions between two states, as in a merged graph."""
    condition_metric: str | None = None
    """A custom metric that counts as the samples' condition, and so not among their metrics."""

    def size(self, table: str) -> int:
        return int(self.tables[table].num_rows)

    def array(self, table: str, column: str) -> Any:
        return self.tables[table][column].to_numpy()

    @cached_property
    def steps(self) -> Steps:
        return Steps(*(self.array("steps", name) for name in SCHEMAS["steps"]))

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions(*(self.array("transitions", name) for name in SCHEMAS["transitions"]))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Row i is sample i. Here and below, `object` is a place in `objects`."""
        return self._frame("samples").assign(sample=np.arange(self.size("samples")))

    @cached_property
    def validation(self) -> pd.DataFrame:
        table = self._frame("validation")
        # Listing an object again without a reward does not take its reward away.
        rewarded = table["log_reward"].notna()
        table = table[rewarded | ~table["key"].isin(table["key"][rewarded])]
        return table.drop_duplicates("key", keep="last", ignore_index=True)

    @cached_property
    def rollouts(self) -> pd.DataFrame:
        return self._frame("rollouts")

    @cached_property
    def metrics(self) -> list[str]:
        """The names of the samples' custom metrics."""
        names = self._public_names("samples")
        metrics = [names[name] for name in names if name.startswith(METRIC)]
        return [name for name in metrics if name not in self.conditions]

    @cached_property
    def conditions(self) -> list[str]:
        """The columns of `samples` that hold its condition."""
        names = self._public_names("samples")
        chosen = ("condition", self.condition_metric and METRIC + self.condition_metric)
        return [names[name] for name in names if name.startswith(CONDITION) or name in chosen]

    @cached_property
    def objects(self) -> Ints:
        """The keys of the sampled objects, then of those only in the validation set or rollouts."""
        keys = [self.array(table, "key") for table in ("samples", "validation", "rollouts")]
        return pd.unique(np.concatenate(keys))

    @cached_property
    def roots(self) -> list[int]:
        """The keys of the source states, most used first."""
        return list(self.samples["source"].value_counts().index.tolist())

    def locate(self, keys: Any) -> Ints:
        """Each key's place in `objects`, or -1."""
        return _places(pa.array(np.asarray(keys, np.int64)), pa.array(self.objects, pa.int64()))

    def find(self, texts: Sequence[str]) -> Ints:
        """Each text's key, or -1."""
        wanted = pa.array(texts, TEXT).dictionary_encode()
        keys = places_among(wanted.dictionary, self.tables["states"]["text"])
        return np.asarray(keys[wanted.indices.to_numpy()])

    def text_column(self, numbers: Any, table: str = "states") -> pa.ChunkedArray:
        """Null for NONE."""
        numbers = np.asarray(numbers, np.int64)
        return self.tables[table]["text"].take(pa.array(numbers, mask=numbers < 0))

    def texts_of(self, keys: Any) -> list[str]:
        return list(self.text_column(keys).to_pylist())

    def object_texts(self, objects: Any) -> list[str]:
        return self.texts_of(self.objects[np.asarray(objects, np.int64)])

    def object_series(self, objects: Any) -> "pd.Series[str]":
        keys = self.objects[np.asarray(objects, np.int64)]
        return self.text_column(keys).to_pandas()  # type: ignore[no-any-return]

    def ends(self, transitions: Any) -> tuple[Ints, Ints]:
        """Their sources and their targets."""
        return self.transitions.source[transitions], self.transitions.target[transitions]

    def labels(self, transitions: Any) -> list[str | None]:
        """Each transition's action. One that pools several actions lists them."""
        transitions = np.asarray(transitions, np.int64)
        labels = self.text_column(self.transitions.action[transitions], "actions").to_pylist()
        mixed, others = self._further_actions
        low, high = (np.searchsorted(mixed, transitions, side) for side in ("left", "right"))
        for row in np.flatnonzero(high > low).tolist():
            more = others[low[row] : high[row]]
            named = [labels[row], *self.text_column(more[:POOLED_LABELS], "actions").to_pylist()]
            if len(named) > POOLED_LABELS:
                named[POOLED_LABELS - 1 :] = [f"{len(more) + 2 - POOLED_LABELS:,} more"]
            labels[row] = " | ".join(filter(None, named))
        return list(labels)

    def span(self, iterations: Any = None) -> Span:
        """A checked range of iterations; either end may be None."""
        try:
            first, last = (None, None) if iterations is None else iterations
            if not all(x is None or (isinstance(x, Real) and x == x) for x in (first, last)):
                raise TypeError
        except (TypeError, ValueError):
            raise InputError(f"iterations must be (first, last), not {iterations!r}.") from None
        low, high = self._whole_span
        return (
            low if first is None else int(np.ceil(np.clip(first, low, high + 1))),
            high if last is None else int(np.floor(np.clip(last, low - 1, high))),
        )

    @cached_property
    def iteration(self) -> Ints:
        """Of each sample."""
        return np.asarray(self.array("samples", "iteration"))

    def in_range(self, span: Span) -> Mask:
        return (self.iteration >= span[0]) & (self.iteration <= span[1])

    def within(self, span: Span, samples: pd.DataFrame | None = None) -> pd.DataFrame:
        """Of `samples`, or another table with a row for each."""
        samples = self.samples if samples is None else samples
        rows = np.flatnonzero(self.in_range(span))
        # A log in order gives a slice, which copies nothing.
        if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
            return samples.iloc[rows[0] : rows[-1] + 1]
        return samples.iloc[rows]

    @cached_property
    def step_counts(self) -> Ints:
        return np.asarray(self.array("samples", "step_count"), np.int64)

    @cached_property
    def first_steps(self) -> Ints:
        """Where each sample's rows of `steps` start, and where the last one's end."""
        return np.append(0, self.step_counts.cumsum())

    @cached_property
    def owner(self) -> Ints:
        """The sample of each step."""
        return np.repeat(np.arange(self.size("samples"), dtype=np.int32), self.step_counts)

    def step_rows(self, samples: Ints) -> Ints:
        return ranges(self.first_steps[samples], self.step_counts[samples])

    def moves(self, samples: Ints) -> pa.LargeListArray:
        """Each sample's transitions, without its stop."""
        taken = self.steps.transition[self.step_rows(samples)]
        is_move = self.transitions.target[taken] != NONE
        starts = np.append(0, is_move.cumsum())[np.append(0, self.step_counts[samples].cumsum())]
        return pa.LargeListArray.from_arrays(starts, taken[is_move])

    def paths(self, samples: Ints, moves: pa.LargeListArray | None = None) -> pa.LargeListArray:
        """The keys of each sample's states, from the source to the object."""
        moves = self.moves(samples) if moves is None else moves
        starts, targets = moves.offsets.to_numpy(), self.transitions.target[moves.values.to_numpy()]
        keys = np.insert(targets, starts[:-1], self.array("samples", "source")[samples])
        return pa.LargeListArray.from_arrays(starts + np.arange(len(starts)), keys)

    def path_texts(self, paths: pa.LargeListArray) -> list[list[str]]:
        texts = self.text_column(paths.values).combine_chunks()
        return list(pa.LargeListArray.from_arrays(paths.offsets, texts).to_pylist())

    def visited(self, samples: int) -> Mask:
        """The states that the first so many samples pass through."""
        taken = self.steps.transition[: self.first_steps[samples]].max(initial=-1) + 1
        targets = self.transitions.target[:taken]
        sources = self.array("samples", "source")[:samples]
        return marked(np.append(targets[targets != NONE], sources), self.size("states"))

    @cached_property
    def _whole_span(self) -> Span:
        every = np.append(self.iteration, self.array("rollouts", "iteration"))
        return (int(every.min()), int(every.max())) if len(every) else (0, 0)

    @cached_property
    def _further_actions(self) -> tuple[Ints, Ints]:
        """The distinct transitions and actions of the steps that differ from their transition's."""
        steps = self.steps
        other = (steps.action != self.transitions.action[steps.transition]) & (steps.action != NONE)
        pairs = np.sort(pd.unique(steps.transition[other] * np.int64(2**31) + steps.action[other]))
        return pairs // 2**31, pairs % 2**31

    def _public_names(self, table: str) -> dict[str, str]:
        """A custom metric keeps its name, unless a built-in column has it."""
        hidden = ("packed_features", WRITTEN)
        stored = [name for name in self.tables[table].column_names if name not in hidden]
        names = {name: name.replace(":", ".", name.startswith(CONDITION)) for name in stored}
        taken = RESERVED.union(names.values())
        for column in stored:
            if (name := column.removeprefix(METRIC)) != column:
                names[column] = f"metrics.{name}" if name in taken else name
        return names

    def _frame(self, table: str) -> pd.DataFrame:
        data = {}
        for name, public in self._public_names(table).items():
            column = self.tables[table][name]
            is_text = column.type == TEXT
            data[public] = column.dictionary_encode().to_pandas() if is_text else column.to_numpy()
        return pd.DataFrame(data | {"object": self.locate(data["key"])}, copy=False)


def places_among(distinct: pa.Array, known: Any) -> Ints:
    """The place of each value among the known ones, or -1. Only `distinct` goes into a hash table."""
    found = _places(known, distinct)
    places = np.full(len(distinct), -1)
    places[found[found >= 0]] = np.flatnonzero(found >= 0)
    return places


def _places(values: Any, among: pa.Array) -> Ints:
    return np.asarray(pc.index_in(values, among).fill_null(-1))


def contiguous(tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """Takes the tables over, and joins one column's chunks at a time, so that only it is held twice."""
    joined = {}
    while tables:
        name = next(iter(tables))
        table = tables.pop(name)
        for place, column in enumerate(table.schema):
            if table[place].num_chunks > 1:
                pa.default_memory_pool().release_unused()
                table = table.set_column(place, column, table[place].combine_chunks())
        joined[name] = table
    pa.default_memory_pool().release_unused()
    return joined


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Columns that a table lacks are null in its rows."""
    return pa.concat_tables(tables, promote_options="default")
