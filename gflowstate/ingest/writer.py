"""Brings a run's graph up to its stored columns, in transactions of bounded size.

A first import and an append are the same job: the graph has the first `info.graphed` samples, and
gets the rest. The transactions follow from the columns alone, and each leaves a receipt. So one that
is retried counts nothing twice, and a write that was cut short goes on where it stopped.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gflowstate.analysis.columns import METRIC, NONE, Columns
from gflowstate.analysis.histories import BLOCK_STEPS, StepIndex
from gflowstate.analysis.statistics import Ints, batches, marked
from gflowstate.database import nodes
from gflowstate.database.catalogue import RunInfo, changed_by_another, damaged, is_current
from gflowstate.database.connection import Database
from gflowstate.progress import Progress

TRANSACTION_WEIGHT = 1_500
"""A node or relationship weighs 1, and as much again for this many list entries or characters."""
ENTRIES, CHARACTERS = 25, 400
WRITERS = 2
BRANCH_STEPS = 3
SAMPLE_PROPERTIES = ("iteration", "reward", "log_reward", "loss", "log_pf", "log_pb")


@dataclass(frozen=True)
class Stage:
    """Transactions that may run side by side, since they wait for no lock while they hold one."""

    statement: str
    parts: list[Ints]
    parameters: Callable[[Ints], dict[str, Any]]


def write_graph(database: Database, info: RunInfo, columns: Columns, progress: Progress) -> None:
    plan = _Plan(columns, info.graphed, info.transaction_weight)
    done, total = 0, sum(len(stage.parts) for stage in plan.stages)

    def write(stage: Stage, number: int, part: Ints) -> None:
        rows = database.write(
            stage.statement,
            run=info.name,
            graph=info.graph,
            version=info.version,
            receipt=f"{info.graph} {info.version} {number}",
            **stage.parameters(part),
        )
        if rows and rows[0]["ids"]:
            plan.keep_ids(part[plan.is_needed[part]], rows[0]["ids"])

    with ThreadPoolExecutor(WRITERS) as pool:
        for stage in plan.stages:
            numbers = range(done, done + len(stage.parts))
            for _ in pool.map(write, [stage] * len(numbers), numbers, stage.parts):
                done += 1
                progress("Writing the graph", done / total)
            if stage.parts and not is_current(database, info):
                raise changed_by_another(info)
            if stage is plan.stages[0]:  # every state is there now, some from an earlier write
                earlier = plan.needed[pd.isna(plan.ids)]
                plan.keep_ids(earlier, nodes.element_ids(database, info, columns, earlier))
                if pd.isna(plan.ids).any():
                    raise damaged(info)


class _Plan:
    def __init__(self, columns: Columns, graphed: int, limit: int) -> None:
        self._columns = columns
        source, target = columns.transitions.source, columns.transitions.target
        samples = np.arange(graphed, columns.size("samples"))
        old_steps, new_steps = np.split(columns.steps.transition, [columns.first_steps[graphed]])
        # Entries of earlier iterations stay as they are.
        self._since = int(columns.iteration[samples].min())
        self._index = StepIndex(columns, (self._since, columns.span()[1]))
        self._counts = np.zeros(len(source), np.int32)
        np.add.at(self._counts, columns.steps.transition, np.int32(1))  # bincount would copy them
        changed = np.flatnonzero(marked(new_steps, len(source)))
        is_new_move = (changed > old_steps.max(initial=-1)) & (target[changed] != NONE)
        moves, extended = changed[is_new_move], changed[~is_new_move]

        states = np.flatnonzero(columns.visited(len(columns.iteration)) & ~columns.visited(graphed))
        lengths = pc.binary_length(columns.tables["states"]["text"]).to_numpy()
        states = _by_branch(columns, samples, states)
        state_parts = list(map(np.sort, batches(states, 1 + lengths[states] / CHARACTERS, limit)))
        # Most of a sparse run is new states in a row. Each is created with one rare move into it
        # from the same transaction, which then has nothing to look up.
        part_of = np.full(len(lengths), -1, np.int32)
        for number, part in enumerate(state_parts):
            part_of[part] = number
        near = part_of[target[moves]] == part_of[source[moves]]
        near = moves[near & (part_of[target[moves]] >= 0) & (self._counts[moves] < ENTRIES)]
        self._move_into = np.full(len(lengths), NONE, np.int32)
        self._move_into[target[near]] = near
        moves = moves[self._move_into[target[moves]] != moves]

        label_lengths = pc.binary_length(columns.tables["actions"]["text"]).to_numpy()
        label_weights = np.append(label_lengths, 0) / CHARACTERS

        def by_history(transitions: Ints) -> list[Ints]:
            labels = label_weights[columns.transitions.action[transitions]]
            return batches(transitions, 1 + labels + self._counts[transitions] / ENTRIES, limit)

        weights = 2 + columns.step_counts[samples] / ENTRIES + len(columns.metrics) / 4
        self.stages = [
            Stage("ingest/create", state_parts, self._states),
            Stage("ingest/create", by_history(moves), self._among_known),
            Stage("ingest/extend", by_history(extended), self._among_known),
            Stage("ingest/samples", batches(samples, weights, limit), self._samples),
        ]
        objects = columns.array("samples", "key")[graphed:]
        self.needed = np.union1d(nodes.ends(columns, np.append(moves, extended)), objects)
        """The states that the later stages point to."""
        self.is_needed = marked(self.needed, len(lengths))
        self.ids = np.full(len(self.needed), None, object)

    def keep_ids(self, keys: Ints, ids: list[str | None]) -> None:
        self.ids[np.searchsorted(self.needed, keys)] = ids

    def _found(self, keys: Ints) -> dict[str, Any]:
        return {"found": self.ids[np.searchsorted(self.needed, keys)].tolist()}

    def _states(self, keys: Ints) -> dict[str, Any]:
        moves = self._move_into[keys]
        needed = np.flatnonzero(self.is_needed[keys]).tolist()
        created = {"texts": self._columns.texts_of(keys), "needed": needed, "found": []}
        return created | self._transitions(moves[moves != NONE], keys)

    def _among_known(self, transitions: Ints) -> dict[str, Any]:
        keys = nodes.ends(self._columns, transitions)
        return (
            {"texts": [], "needed": []} | self._found(keys) | self._transitions(transitions, keys)
        )

    def _transitions(self, transitions: Ints, keys: Ints) -> dict[str, Any]:
        return {
            **nodes.placed(self._columns, transitions, keys),
            **self._index.histories(transitions).lists(),
            "actions": self._columns.labels(transitions),
            "totals": self._counts[transitions].tolist(),
            "since": self._since,
        }

    def _samples(self, samples: Ints) -> dict[str, Any]:
        table = self._columns.tables["samples"].slice(samples[0], len(samples))
        keys, objects = np.unique(table["key"].to_numpy(), return_inverse=True)
        moves = self._columns.moves(samples)
        further = {
            _property(name): table[name]
            for name in table.column_names
            if name.startswith((METRIC, "condition", "on_policy"))
        }
        return self._found(keys) | {
            "first": int(samples[0]),
            "objects": objects.tolist(),
            **{name: table[name].to_pylist() for name in SAMPLE_PROPERTIES},
            "moves": moves.values.to_numpy().tolist(),
            "starts": moves.offsets.to_pylist(),
            "further": pa.table(further).to_pylist(),
        }


def _by_branch(columns: Columns, samples: Ints, states: Ints) -> Ints:
    """The states, with those of trajectories that start alike side by side."""
    steps, sizes = columns.steps.transition, columns.step_counts[samples]
    if not sizes.any():
        return states
    firsts = columns.first_steps[samples] + np.arange(BRANCH_STEPS)[::-1, None]
    rank = np.argsort(np.lexsort(steps[np.minimum(firsts, len(steps) - 1)]))
    place = np.zeros(columns.size("states") + 1, np.int32)  # the last one is for stops
    for part in batches(np.arange(len(samples)), sizes, BLOCK_STEPS):
        reached = columns.transitions.target[steps[columns.step_rows(samples[part])]]
        place[reached] = np.repeat(rank[part], sizes[part])
    return states[np.argsort(place[states], kind="stable")]


def _property(column: str) -> str:
    return column.replace(":", "_", 1).replace("\0", "")
