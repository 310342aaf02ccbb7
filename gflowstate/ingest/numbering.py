"""Adds rows to columns, giving each new state, action and transition the next number."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.columns import (
    NONE,
    SCHEMAS,
    TEXT,
    Columns,
    contiguous,
    places_among,
    stacked,
)
from gflowstate.analysis.statistics import Ints, Mask, marked, ranges


@dataclass(frozen=True)
class LoggedSteps:
    """Steps before those that leave the state unchanged are joined. Samples count from 0."""

    sample: Ints
    source: Ints
    target: Ints
    action: Ints
    log_pf: pa.Array
    log_pb: pa.Array


class Numbering:
    def __init__(self, base: Columns) -> None:
        self._base = base
        self._tables = dict(base.tables)

    @property
    def states(self) -> int:
        return int(self._tables["states"].num_rows)

    def columns(self) -> Columns:
        self._tables = contiguous(self._tables)
        return replace(self._base, tables=dict(self._tables))

    def add(self, table: str, data: dict[str, Any]) -> None:
        kinds = SCHEMAS[table]
        rows = pa.table({name: pa.array(values, kinds.get(name)) for name, values in data.items()})
        self._tables[table] = stacked([self._tables[table], rows])

    def number(self, table: str, texts: pa.Array) -> Ints:
        """Each text's row in the table, to which new ones are added. An empty label is none."""
        if table == "actions":
            texts = pc.if_else(pc.equal(texts, ""), None, texts)
        encoded = texts.dictionary_encode()
        numbers = places_among(encoded.dictionary, self._tables[table]["text"])
        new = self._continue(table, numbers)
        self.add(table, {"text": encoded.dictionary.filter(new)})
        codes = encoded.indices.fill_null(-1).to_numpy()
        return np.asarray(np.append(numbers, NONE)[codes], np.int32)

    def add_samples(self, samples: dict[str, Any], steps: LoggedSteps, labelled: Mask) -> None:
        """`labelled` marks the samples whose last unchanged steps are worth keeping as a stop."""
        if (steps.source == steps.target).any():
            steps = self._joined(steps, labelled)
        data = {"transition": self._transitions(steps), "action": steps.action}
        # A stop has no backward probability. NaN, unlike null, needs no copy to be read.
        stops = steps.target == NONE
        backward = pc.if_else(stops, np.nan, steps.log_pb)
        self.add("steps", data | {"log_pf": steps.log_pf, "log_pb": backward})
        visits = np.append(steps.sample[~stops], np.arange(len(labelled))) * 2**31
        visits += np.append(steps.target[~stops], samples["source"])
        visits.sort()
        cycle = marked(visits[1:][np.diff(visits) == 0] // 2**31, len(labelled))
        counts = np.bincount(steps.sample, minlength=len(labelled))
        self.add("samples", samples | {"step_count": counts, "cycle": cycle})

    def _continue(self, table: str, numbers: Ints) -> Mask:
        """Give the table's next numbers to the entries that have none, and mark them."""
        new = numbers < 0
        numbers[new] = self._tables[table].num_rows + np.arange(new.sum())
        return np.asarray(new)

    def _transitions(self, steps: LoggedSteps) -> Ints:
        table = self._tables["transitions"]
        leaving = marked(steps.source, self.states)
        rows = np.flatnonzero(leaving[table["source"].to_numpy()])
        known = self._identities(*(column.to_numpy()[rows] for column in table.columns))
        encoded = self._identities(steps.source, steps.target, steps.action).dictionary_encode()
        numbers = np.append(rows, -1)[places_among(encoded.dictionary, known)]
        new, codes = self._continue("transitions", numbers), encoded.indices.to_numpy()
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[new]
        self.add("transitions", {name: getattr(steps, name)[firsts] for name in table.column_names})
        return np.asarray(numbers[codes])

    def _identities(self, source: Ints, target: Ints, action: Ints) -> pa.Array:
        """Twelve bytes for each transition. Stops and pooled moves ignore their action."""
        action = np.where((target == NONE) | self._base.pooled, NONE, action)
        data = pa.py_buffer(np.column_stack([source, target, action]).astype(np.int32))
        return pa.Array.from_buffers(pa.binary(12), len(source), [None, data])

    def _joined(self, steps: LoggedSteps, labelled: Mask) -> LoggedSteps:
        """A step that leaves the state unchanged joins the next transition, or the stop."""
        still = steps.source == steps.target
        ends = np.flatnonzero(~still | (np.diff(steps.sample, append=-1) != 0))
        sizes = np.diff(ends, prepend=-1)
        starts, several = ends + 1 - sizes, sizes > 1

        def summed(values: pa.Array) -> pa.Array:
            with np.errstate(invalid="ignore"):
                sums = np.add.reduceat(values.to_numpy(zero_copy_only=False), starts)
            return pa.array(sums, mask=np.logical_or.reduceat(np.asarray(values.is_null()), starts))

        action = steps.action[ends]
        if not self._base.pooled:
            parts = steps.action[ranges(starts[several], sizes[several])]
            offsets = np.append(0, (parts != NONE).cumsum())[np.append(0, sizes[several].cumsum())]
            labels = self._tables["actions"]["text"].take(parts[parts != NONE]).combine_chunks()
            lists = pa.LargeListArray.from_arrays(offsets, labels)
            action[several] = self.number("actions", pc.binary_join(lists, pa.scalar(", ", TEXT)))
        kept = ~still[ends] | labelled[steps.sample[ends]]
        return LoggedSteps(
            steps.sample[ends][kept],
            steps.source[ends][kept],
            np.where(still[ends], NONE, steps.target[ends])[kept],
            action[kept],
            summed(steps.log_pf).filter(kept),
            summed(steps.log_pb).filter(kept),
        )
