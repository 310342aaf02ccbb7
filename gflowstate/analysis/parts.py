"""The parts of objects that explain their rewards: motifs, fragments, compositions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.columns import TEXT, Columns
from gflowstate.analysis.shares import targets
from gflowstate.analysis.statistics import Floats, Ints, Mask

EXAMINED_OBJECTS = 5_000
"""An environment's own `parts` is slow, so of more objects an even subset is examined."""
CHOOSING_TOKENS = 200_000
"""Runs of tokens are chosen on objects with this many tokens in all, and then found in all."""
LONGEST_RUN = 16
COMMON_TOKENS = 64
BASELINE_TOKENS = 200
LEAST_OBJECTS = 5
LEAST_SHARE = 0.002
REWARDING_NATS = 1.0
"""A part that adds this much to log R is worth a finding."""
CHANCE = 12.0
"""A part must explain this many times the variance that noise gives one, beyond the search's luck."""
Proposal = tuple[str, tuple[int, ...]]
"""A kind, "run" or "pair", and its tokens."""


class Describer(Protocol):
    """What analysis needs of an environment."""

    @property
    def precisions(self) -> Sequence[int]: ...

    def parts(self, text: str) -> Iterable[str]: ...

    def tokens(self, text: str) -> Sequence[str] | None: ...

    def action_kind(self, label: str) -> str: ...


@dataclass(frozen=True)
class Parts:
    names: list[str]
    reward_effect: Floats
    samples: pd.DataFrame
    """Those that were examined."""
    present: Mask
    """Of the shape (parts, samples)."""
    chosen: int
    """So many of them explain the reward. Those after them are only common."""


def find_parts(columns: Columns, samples: pd.DataFrame, describer: Describer, limit: int) -> Parts:
    """Chosen one at a time, by how much of log R each explains beyond those before it."""
    owner, objects = pd.factorize(samples["object"])
    probe = columns.object_texts(objects[statistics.spaced(len(objects), 20)])
    if has_own := any(list(describer.parts(text)) for text in probe):
        if len(objects) > EXAMINED_OBJECTS:
            samples = samples.iloc[statistics.spaced(len(samples), EXAMINED_OBJECTS)]
            owner, objects = pd.factorize(samples["object"])
    elif not any(map(describer.tokens, probe)):
        return Parts([], np.empty(0), samples, np.empty((0, len(samples)), bool), 0)
    log_reward = statistics.floats(samples["log_reward"])
    if columns.conditions:
        log_reward = balance.relative(log_reward, samples[columns.conditions])
    log_reward = statistics.mean(owner, log_reward, len(objects))
    texts = columns.object_texts(objects)
    if has_own:
        found = _among_own(
            _Lists.of(sorted(set(describer.parts(t))) for t in texts), log_reward, limit
        )
    else:
        found = _among_tokens(
            _Lists.of(describer.tokens(t) or () for t in texts), log_reward, limit
        )
    names, effects, present, chosen = found
    table = np.array(present, bool).reshape(len(names), len(objects))
    return Parts(names, effects, samples, table[:, owner], chosen)


def part_table(parts: Parts, on_policy: bool) -> pd.DataFrame:
    samples, size = parts.samples, len(parts.names)
    group, rows = np.nonzero(parts.present)
    first = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(first, group, samples["iteration"].to_numpy()[rows])
    table = pd.DataFrame({"part": pd.Series(parts.names, dtype=object), "first": first})
    shares = share_table(samples, rows, group, size, on_policy)
    return table.join(shares).assign(reward_effect=parts.reward_effect, examined=len(samples))


def share_table(
    samples: pd.DataFrame, rows: Ints, group: Ints, size: int, on_policy: bool
) -> pd.DataFrame:
    """Each group's samples, and its share of them and of the target. `rows` are its members."""
    counts = np.bincount(group, minlength=size)
    iteration, d = samples["iteration"].to_numpy(), statistics.discrepancy(samples)
    target = targets(iteration, d, rows, group, size) if len(samples) else np.nan
    shares = {
        "share": counts / max(1, len(samples)),
        "target_share": target if on_policy else np.nan,
    }
    return pd.DataFrame({"samples": counts, **shares})


@dataclass(frozen=True)
class _Lists:
    """A list of numbered words for each object, joined."""

    words: list[str]
    code: Ints
    owner: Ints
    size: int

    @classmethod
    def of(cls, lists: Iterable[Sequence[str]]) -> "_Lists":
        joined = pa.array(map(list, lists), pa.large_list(TEXT))
        encoded = joined.flatten().dictionary_encode()
        owner = joined.value_parent_indices().to_numpy()
        return cls(encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), owner, len(joined))

    def among(self, objects: Ints) -> "_Lists":
        place = np.full(self.size, -1)
        place[objects] = np.arange(len(objects))
        kept = place[self.owner] >= 0
        return _Lists(self.words, self.code[kept], place[self.owner[kept]], len(objects))

    def having(self, run: Sequence[int]) -> Mask:
        starts = np.flatnonzero(self.code[: len(self.code) - len(run) + 1] == run[0])
        for shift, code in enumerate(run[1:], 1):
            starts = starts[self.code[starts + shift] == code]
        whole = self.owner[starts] == self.owner[starts + len(run) - 1]
        return statistics.marked(self.owner[starts[whole]], self.size)

    def counts(self) -> Any:
        return _counts(self.owner, self.code, self.size, len(self.words))


def _counts(rows: Ints, places: Ints, height: int, width: int) -> Any:
    from scipy import sparse

    return sparse.csc_array((np.ones(len(rows)), (rows, places)), (height, width))


Found = tuple[list[str], Floats, list[Mask], int]


def _among_own(lists: _Lists, log_reward: Floats, limit: int) -> Found:
    known = np.flatnonzero(np.isfinite(log_reward))
    table = lists.among(known).counts()
    chosen = _choose(table, np.empty((len(known), 0)), log_reward[known], limit)
    common = np.argsort(-table.sum(axis=0), kind="stable")[: 2 * limit].tolist()
    shown = list(dict.fromkeys(chosen + common))[:limit]
    effects = _fit(table[:, shown].toarray(), log_reward[known])
    return [lists.words[p] for p in shown], effects, [lists.having([p]) for p in shown], len(chosen)


def _among_tokens(lists: _Lists, log_reward: Floats, limit: int) -> Found:
    """Runs and pairs, beyond what the counts of single tokens explain; then single tokens."""
    from scipy import sparse

    known = np.flatnonzero(np.isfinite(log_reward))
    most = max(200, CHOOSING_TOKENS * lists.size // max(1, len(lists.code)))
    known = known[statistics.spaced(len(known), most)]
    some, values = lists.among(known), log_reward[known]
    counts = some.counts()
    singles = np.argsort(-counts.sum(axis=0), kind="stable")[
        : min(BASELINE_TOKENS, len(known) // 4)
    ]
    baseline = counts[:, singles].toarray()
    proposals, tables = _runs(some)
    has = baseline[:, :COMMON_TOKENS] > 0
    for place in range(has.shape[1]):
        tables.append(sparse.csc_array(has[:, :place] & has[:, [place]], dtype=float))
        proposals += [("pair", (other, singles[place])) for other in singles[:place]]
    table = sparse.hstack([_counts(known[:0], known[:0], len(known), 0), *tables], "csc")
    chosen = _choose(table, baseline, values, limit)
    effects = _fit(np.hstack([table[:, chosen].toarray(), baseline]), values)
    own = effects[len(chosen) :]
    strongest = np.argsort(-np.abs(own) * baseline.std(axis=0), kind="stable")[
        : limit - len(chosen)
    ]
    shown = [proposals[p] for p in chosen] + [("run", (singles[p],)) for p in strongest]
    joint = "" if all(len(word) == 1 or word[0] == "[" for word in lists.words) else " "
    names, present = [], []
    for kind, codes in shown:
        words = [lists.words[code] for code in codes]
        names.append(joint.join(words) if kind == "run" else " & ".join(sorted(words)))
        runs = [codes] if kind == "run" else [[code] for code in codes]
        present.append(np.logical_and.reduce([lists.having(run) for run in runs]))
    return names, np.append(effects[: len(chosen)], own[strongest]), present, len(chosen)


def _runs(lists: _Lists) -> tuple[list[Proposal], list[Any]]:
    """Common runs of two tokens or more, each grown from a shorter one, and who has them."""
    proposals: list[Proposal] = []
    tables = []
    starts, run = np.arange(len(lists.code)), lists.code.astype(np.int64)
    owner = np.append(lists.owner, -1)
    for length in range(2, LONGEST_RUN + 1):
        inside = owner[starts + length - 1] == owner[starts]
        starts = starts[inside]
        run = pd.factorize(run[inside] * len(lists.words) + lists.code[starts + length - 1])[0]
        common = np.bincount(run)[run] >= max(LEAST_OBJECTS, LEAST_SHARE * lists.size)
        if not common.any():
            break
        _, firsts, run = np.unique(run[common], return_index=True, return_inverse=True)
        starts = starts[common]
        tables.append(_counts(owner[starts], run, lists.size, len(firsts)).sign())
        codes = lists.code[starts[firsts, None] + np.arange(length)]
        proposals += [("run", tuple(tokens)) for tokens in codes.tolist()]
    return proposals, tables


def _choose(table: Any, baseline: Floats, values: Floats, limit: int) -> list[int]:
    """Forward selection among the table's columns of zeros and ones."""
    size, counts = len(values), table.sum(axis=0)
    if size < 2 * LEAST_OBJECTS or not len(counts):
        return []
    axes, lengths, _ = np.linalg.svd(
        np.column_stack([np.ones(size), baseline]), full_matrices=False
    )
    axes = axes[:, lengths > 1e-9 * lengths[0]]
    # Only what is far out is pulled in: to bend ordinary tails would invent parts.
    if width := np.ptp(usual := balance.clipped(values)):
        values = np.clip(values, usual.min() - width, usual.max() + width)
    left = values - axes @ (axes.T @ values)
    free = counts - sum(((table.T @ axis) ** 2 for axis in axes.T), np.zeros(len(counts)))
    chosen: list[int] = []
    while len(chosen) < limit and left @ left > 1e-6 * size * values.var() > 0:
        usable = (counts >= LEAST_OBJECTS) & (free > 1)
        gain = np.where(usable, (table.T @ left) ** 2 / np.maximum(free, 1), 0)
        best = int(gain.argmax())
        if gain[best] * max(1, size - axes.shape[1]) <= (CHANCE + 2 * np.log(len(gain))) * (
            left @ left
        ):
            break
        axis = table[:, [best]].toarray()[:, 0]
        axis -= axes @ (axes.T @ axis)
        axis /= np.linalg.norm(axis)
        axes, left = np.column_stack([axes, axis]), left - axis * (axis @ left)
        free -= (table.T @ axis) ** 2
        chosen.append(best)
    return chosen


def _fit(table: Floats, values: Floats) -> Floats:
    if not len(values):
        return np.full(table.shape[1], np.nan)
    centred = table - table.mean(axis=0)
    return statistics.floats(np.linalg.lstsq(centred, values - values.mean(), rcond=1e-9)[0])
