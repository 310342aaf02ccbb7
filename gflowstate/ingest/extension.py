"""Merges new steps into stored histories. Only the part that changes travels from Neo4j and back."""

from typing import Any

import numpy as np

from gflowstate.analysis.statistics import Ints
from gflowstate.database.connection import Row, Transaction
from gflowstate.database.schema import PAGE
from gflowstate.ingest.histories import LISTS, PAGE_WIDTHS, Entries, Properties, pages
from gflowstate.ingest.steps import StepIndex

WHOLE_ENTRIES = 2_048
"""Histories up to this length are always stored whole. Neo4j rewrites a list to extend it, so
longer ones grow in `tail_` lists, which are folded in when they reach TAIL_ENTRIES."""
TAIL_ENTRIES = 256
FOLDED_ENTRIES = 200_000
"""Entries that one statement folds, and that one transaction folds by choice."""
TAILS = tuple(f"tail_{name}" for name in LISTS)


class Extension:
    def __init__(self, tx: Transaction, graph: int, index: StepIndex, pairs: Ints) -> None:
        """`pairs` has the two state keys of each transition of `index`."""
        self._tx, self._graph, self._index, self._pairs = tx, graph, index, pairs

    def extend(self, candidates: Ints) -> Ints:
        """Extend those of these transitions that exist, and return their numbers."""
        sizes = self._index.sizes(candidates)
        iterations = self._index.steps(candidates).iteration
        earliest = np.minimum.reduceat(iterations, sizes.cumsum() - sizes)
        asked = np.column_stack([self._pairs[candidates], candidates, earliest]).tolist()
        stored = self._run("ingest/find_transitions", pairs=asked)
        stored.sort(key=lambda row: row["number"])
        tails: list[Row] = []
        folds: list[list[Row]] = [[]]
        folded = 0
        for row in stored:
            size = row["pages"] * PAGE
            must = size < WHOLE_ENTRIES or not row["follows"]
            if must or (row["tail"] >= TAIL_ENTRIES and folded < FOLDED_ENTRIES):
                folded += size + PAGE
                if folded > len(folds) * FOLDED_ENTRIES:
                    folds.append([])
                folds[-1].append(row)
            else:
                tails.append(row)
        if tails:
            self._grow_tails(tails)
        for rows in filter(None, folds):
            self._fold(rows)
        return np.array([row["number"] for row in stored], np.int64)

    def _grow_tails(self, rows: list[Row]) -> None:
        starts = {row["number"]: row["kept_tail"] for row in rows if row["kept_tail"] < row["tail"]}
        changes = []
        for row, lists in zip(rows, self._merged(rows, [(TAILS, starts)]), strict=True):
            endings = [(f"tail_{name}", row["kept_tail"], more) for name, more in lists.items()]
            changes.append(({"last": lists["iterations"][-1]}, endings))
        self._write(rows, changes, fold=False)

    def _fold(self, rows: list[Row]) -> None:
        main = {row["number"]: row["kept_pages"] * PAGE for row in rows}
        tails = {row["number"]: 0 for row in rows if row["tail"]}
        changes = []
        for row, lists in zip(
            rows, self._merged(rows, [(LISTS, main), (TAILS, tails)]), strict=True
        ):
            kept, iterations = row["kept_pages"], lists["iterations"]
            properties: Properties = dict.fromkeys(TAILS if row["tail"] else ())
            properties.update(graph=self._graph, last=iterations[-1])
            if not kept:
                properties["first"] = iterations[0]
            endings = [(name, kept * PAGE, more) for name, more in lists.items()]
            if summaries := pages(lists, kept):
                properties["pages"] = summaries.pop("pages")
                endings += [
                    (name, kept * PAGE_WIDTHS[name], more) for name, more in summaries.items()
                ]
            changes.append((properties, endings))
        self._write(rows, changes, fold=True)
        changed = [[*self._pairs[row["number"]].tolist(), row["kept_pages"]] for row in rows]
        self._run("database/derive", pairs=changed, page=PAGE)

    def _merged(
        self, rows: list[Row], wanted: list[tuple[tuple[str, ...], dict[int, int]]]
    ) -> list[Properties]:
        """The new steps, merged with the stored lists of these names from these entries on."""
        numbers = [row["number"] for row in rows]
        owners = np.repeat(numbers, self._index.sizes(numbers))
        entries = Entries.of_steps(owners, self._index.steps(numbers))
        read: dict[int, Properties] = {}
        for names, starts in wanted:
            asked = [[*self._pairs[number].tolist(), number, at] for number, at in starts.items()]
            found = (
                self._run("ingest/read_lists", pairs=asked, lists=names, page=PAGE) if asked else []
            )
            entries += Entries.of_stored([r["number"] for r in found], [r["lists"] for r in found])
            for row in found:
                # A list that is no longer needed from here on must still lose its old ending.
                stored = (name for name, xs in zip(LISTS, row["lists"], strict=True) if xs)
                read.setdefault(row["number"], {}).update({name: [] for name in stored})
        merged = zip(numbers, entries.merged().lists(), strict=True)
        return [read.get(number, {}) | lists for number, lists in merged]

    def _write(
        self,
        rows: list[Row],
        changes: list[tuple[Properties, list[tuple[str, int, list[Any]]]]],
        fold: bool,
    ) -> None:
        """Each ending is a list's name, how many of its entries are kept, and those that follow."""
        numbers = [row["number"] for row in rows]
        samples = np.split(
            self._index.steps(numbers).sample, self._index.sizes(numbers).cumsum()[:-1]
        )
        pairs = [
            [
                *self._pairs[row["number"]].tolist(),
                properties
                | {"count": row["count"] + len(taken_by)}
                | {name: more or None for name, kept, more in endings if not kept},
                [ending for ending in endings if ending[1]],
                taken_by.tolist(),
            ]
            for row, (properties, endings), taken_by in zip(rows, changes, samples, strict=True)
        ]
        self._run("ingest/extend", pairs=pairs, fold=fold)

    def _run(self, name: str, **parameters: Any) -> list[Row]:
        return self._tx.run(name, graph=self._graph, **parameters)
