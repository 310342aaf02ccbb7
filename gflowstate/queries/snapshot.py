"""One version of a run, with its per-sample columns. Transitions stay in Neo4j."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cached_property
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.statistics import Floats, Ints, Mask
from gflowstate.database import blocks
from gflowstate.database.blocks import METRIC
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database, Row
from gflowstate.environments.guarded import GuardedEnvironment
from gflowstate.errors import InputError, RunNotFoundError

T = TypeVar("T")
Span = tuple[int, int]

REMEMBERED = 48
OBSERVED_OBJECTS = 100_000
RESERVED = frozenset(
    """sample iteration state object key text source reward log_reward loss log_pf log_pb cycle
    non_finite highest_step lowest_step feature_count
    bin x y samples objects validation correlation imbalance
    correlation_forward correlation_validation coverage reward_coverage expected share""".split()  # noqa: SIM905
)
EMPTY = pa.schema(
    [("iteration", pa.int64()), ("key", pa.int64()), ("text", pa.large_string())]
    + [(name, pa.float64()) for name in ("reward", "log_reward", "log_pf", "log_pb")]
).empty_table()


def metric_name(column: str) -> str:
    """A custom metric keeps its name, unless a built-in column has it."""
    name = column.removeprefix(METRIC)
    return f"metrics.{name}" if name != column and name in RESERVED else name


class Snapshot:
    def __init__(
        self, database: Database, info: RunInfo, earlier: "Snapshot | None" = None
    ) -> None:
        self.database = database
        self.info = info
        same = earlier is not None and earlier.info.graph == info.graph
        self.carried: dict[Hashable, Any] = dict(earlier.carried) if earlier and same else {}
        """What the next version of this graph can build on."""
        self._memory: OrderedDict[Hashable, Any] = OrderedDict()
        self._remembering = threading.Lock()

    def read(self, name: str, /, **parameters: Any) -> list[Row]:
        return self.database.read(name, graph=self.info.graph, **parameters)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep the most recently used results."""
        with self._remembering:
            if key in self._memory:
                self._memory.move_to_end(key)
                return self._memory[key]  # type: ignore[no-any-return]
        value = compute()
        with self._remembering:
            self._memory[key] = value
            if len(self._memory) > REMEMBERED:
                self._memory.popitem(last=False)
        return value

    def span(self, iterations: Any) -> Span:
        """A checked range; either end may be None."""
        try:
            first, last = (None, None) if iterations is None else iterations
            if not all(
                end is None or (isinstance(end, Real) and end == end) for end in (first, last)
            ):
                raise TypeError
        except (TypeError, ValueError):
            raise InputError(f"iterations must be (first, last), not {iterations!r}.") from None
        low, high = self.info.first or 0, self.info.last or 0
        return (
            low if first is None else int(np.ceil(np.clip(first, low, high + 1))),
            high if last is None else int(np.floor(np.clip(last, low - 1, high))),
        )

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Row i is sample i. `object` numbers the objects, as in `keys`."""
        table = self._sample_parts["samples"]
        frame = _frame(table.drop_columns("non_finite"))
        frame["non_finite"] = table["non_finite"].dictionary_encode().to_pandas()
        return frame.assign(sample=np.arange(len(frame)), object=self.locate(frame["key"]))

    @cached_property
    def validation(self) -> pd.DataFrame:
        frame = _frame(self._table("validation", ["validation"])["validation"].drop_columns("text"))
        frame = frame.drop_duplicates("key", keep="last").reset_index(drop=True)
        return frame.assign(object=self.locate(frame["key"]))

    @cached_property
    def rollouts(self) -> pd.DataFrame:
        frame = _frame(self._table("rollouts", ["rollouts"])["rollouts"].drop_columns("text"))
        return frame.assign(object=self.locate(frame["key"]))

    @cached_property
    def metrics(self) -> list[str]:
        """The names of the custom metrics."""
        names = self._sample_parts["samples"].column_names
        return [metric_name(name) for name in names if name.startswith(METRIC)]

    @cached_property
    def keys(self) -> Ints:
        """Of all objects: the sampled ones, then those only in the validation set or rollouts."""
        return np.asarray(self._objects["key"], np.int64)

    @cached_property
    def roots(self) -> list[int]:
        return list(self.samples["source"].value_counts().index.tolist())

    @cached_property
    def environment(self) -> GuardedEnvironment:
        step = -(-len(self.keys) // OBSERVED_OBJECTS)
        observed = self.texts(np.arange(0, len(self.keys), step))
        return GuardedEnvironment(self.info.environment, observed)

    def text_order_of(self, objects: Ints) -> Ints:
        """Numbers that sort as the objects' texts do."""
        codes, distinct = pd.factorize(objects)
        order = pc.sort_indices(self.text_column.take(distinct)).to_numpy()
        return np.argsort(order).astype(np.int64)[codes]

    def text_series(self, objects: Any) -> "pd.Series[str]":
        return self.text_column.take(np.asarray(objects, np.int64)).to_pandas()  # type: ignore[no-any-return]

    @cached_property
    def text_column(self) -> pa.Array:
        return self._objects["text"].combine_chunks()

    def texts(self, objects: Any) -> list[str]:
        return list(self.text_column.take(np.asarray(objects, np.int64)).to_pylist())

    def locate(self, keys: Any) -> Ints:
        """The number of the object with each key, or -1."""
        return np.asarray(self._index.get_indexer(pd.Index(np.asarray(keys, np.int64))), np.int64)

    def bounds(self, name: str) -> Floats:
        return np.asarray(self._sample_parts["bounds"][name], np.float64)

    def in_range(self, span: Span) -> Mask:
        iteration = self.samples["iteration"].to_numpy()
        return np.asarray((iteration >= span[0]) & (iteration <= span[1]))

    def within(self, span: Span) -> pd.DataFrame:
        rows = np.flatnonzero(self.in_range(span))
        # A log in order gives a slice, which copies nothing.
        if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
            return self.samples.iloc[rows[0] : rows[-1] + 1]
        return self.samples.iloc[rows]

    @cached_property
    def _index(self) -> "pd.Index[int]":
        index = pd.Index(self.keys)
        index.get_indexer(index[:1])  # builds its hash table, which threads must not do at once
        return index

    @cached_property
    def _objects(self) -> pa.Table:
        tables = [self._sample_parts["objects"]]
        tables += [
            self._table(kind, [kind])[kind].select(["key", "text"])
            for kind in ("validation", "rollouts")
        ]
        return _distinct(blocks.concatenate(tables))

    @property
    def _sample_parts(self) -> dict[str, pa.Table]:
        return self._table("samples", ["samples", "objects", "bounds"])

    def _table(self, kind: str, parts: list[str]) -> dict[str, pa.Table]:
        """Reads only the blocks that an earlier version did not have."""
        info = self.info
        due = {
            "samples": info.samples,
            "validation": info.validation_rows,
            "rollouts": info.rollouts,
        }[kind]
        if not due:
            return {kind: EMPTY}
        tables: dict[str, pa.Table] = self.carried.get(kind, {})
        have = tables[kind].num_rows if tables else 0
        if have < due:
            pieces = {name: [tables[name]] if tables else [] for name in parts}
            for block in blocks.read_blocks(self.database, info.graph, kind, parts, after=have):
                if block.start > have or have == due:
                    break
                for name, table in block.parts.items():
                    end = min(block.end, due)
                    whole = name == "objects"  # it has a row per object, not per sample
                    pieces[name].append(
                        table if whole else table.slice(have - block.start, end - have)
                    )
                have = end
            if have < due:
                raise RunNotFoundError(
                    f"Run {info.name!r} was deleted or replaced while it was being read."
                )
            tables = {
                name: blocks.concatenate(found).combine_chunks() for name, found in pieces.items()
            }
            if "objects" in tables:
                tables["objects"] = _distinct(tables["objects"])
            self.carried[kind] = tables
        return tables


def _distinct(objects: pa.Table) -> pa.Table:
    return objects.filter(~pd.Index(objects["key"].to_numpy()).duplicated())


def _frame(table: pa.Table) -> pd.DataFrame:
    columns = {metric_name(name): table[name].to_numpy() for name in table.column_names}
    return pd.DataFrame(columns, copy=False)
