"""The parts of objects that explain their rewards: motifs, fragments, compositions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gflowstate.analysis import balance, statistics
from gflowstate.analysis.columns import Columns
from gflowstate.analysis.shares import targets
from gflowstate.analysis.statistics import Floats, Ints, Mask
from gflowstate.analysis.words import WordLists, count_table
from gflowstate.errors import InputError

PROBED_OBJECTS = 20
REMEMBERED_RUNS = 100
GOLDEN_RATIO = (1 + 5**0.5) / 2
EXAMINED_OBJECTS = 5_000
"""An environment's own `parts` is slow, so of far more objects an even subset is examined."""
CHOOSING_TOKENS = 200_000
"""Runs of tokens are chosen on objects with this many tokens in all, and then found in all."""
LONGEST_RUN = 16
COMMON_TOKENS = 64
BASELINE_TOKENS = 200
LEAST_OBJECTS = 5
LEAST_SHARE = 0.002
REWARDING_NATS = 0.999
"""A part that adds one nat to log R, give or take rounding, is worth a finding."""
CHANCE = 12.0
"""A part must explain this many times the variance that noise gives one, beyond the search's luck."""
LEAST_GAIN = 0.002
"""And this share of what there was to explain, or a long run would list every slight variant."""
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


class Anatomy:
    """What a run's objects are made of. It remembers that, since asking the environment is slow."""

    def __init__(self, columns: Columns, describer: Describer) -> None:
        self.columns, self._describer = columns, describer
        probe = columns.object_texts(statistics.spaced(len(columns.objects), PROBED_OBJECTS))
        self.has_own = any(list(describer.parts(text)) for text in probe)
        self.described: dict[int, list[str]] = {}
        """The environment's own parts of the objects that were examined."""
        self.has_tokens = any(map(describer.tokens, probe))

    @cached_property
    def tokens(self) -> WordLists:
        """Of every object."""
        texts = self.columns.object_texts(np.arange(len(self.columns.objects)))
        return WordLists.of(self._describer.tokens(text) or () for text in texts)

    @cached_property
    def having(self) -> Callable[[tuple[int, ...]], Mask]:
        """It must not refer to this object, or a live run's old columns would stay in memory."""
        return lru_cache(REMEMBERED_RUNS)(self.tokens.having)

    def own_parts(self, objects: Ints, keep: bool = True) -> list[list[str]]:
        known = self.described
        texts = zip(objects.tolist(), self.columns.object_texts(objects), strict=True)
        found = {
            n: known[n] if n in known else sorted(set(self._describer.parts(text)))
            for n, text in texts
        }
        if keep:
            self.described = (known if len(known) < 10 * EXAMINED_OBJECTS else {}) | found
        return list(found.values())

    def with_tokens(self, part: str) -> Mask:
        """The objects that have a run of tokens, or a pair such as "A & B"."""
        runs = [self._describer.tokens(piece) for piece in part.split(" & ")]
        codes = {word: code for code, word in enumerate(self.tokens.words)}
        found = (self.having(tuple(codes.get(word, -1) for word in run or [""])) for run in runs)
        return np.asarray(np.logical_and.reduce(list(found)))


def examined(samples: pd.DataFrame, most: int | None) -> pd.DataFrame:
    """All, or if they have more than twice `most` objects, `most` evenly spread samples.

    Ranges that overlap give mostly the same ones, of which the environment need not be asked again.
    """
    if most is not None and most < 1:
        raise InputError("examine must be at least 1.")
    if most is None or np.count_nonzero(np.bincount(samples["object"])) <= 2 * most:
        return samples
    place = samples["sample"].to_numpy() * GOLDEN_RATIO % 1
    return samples.iloc[np.sort(np.argpartition(place, most)[:most])]


def find_parts(anatomy: Anatomy, samples: pd.DataFrame, limit: int) -> Parts:
    """Chosen one at a time, by how much of log R each explains beyond those before it."""
    columns = anatomy.columns
    if samples.empty or not (anatomy.has_own or anatomy.has_tokens):
        return Parts([], np.empty(0), samples, np.empty((0, len(samples)), bool), 0)
    samples = examined(samples, EXAMINED_OBJECTS if anatomy.has_own else None)
    owner, objects = pd.factorize(samples["object"].to_numpy())
    log_reward = statistics.floats(samples["log_reward"])
    if columns.conditions:
        log_reward = balance.relative(log_reward, samples[columns.conditions])
    log_reward = statistics.mean(owner, log_reward, len(objects))
    with threadpool_limits(1, "blas"):  # these matrices are narrow, and threads only wait
        if anatomy.has_own:
            lists = WordLists.of(anatomy.own_parts(objects))
            names, effects, present, chosen = _among_own(lists, log_reward, limit)
        else:
            names, effects, present, chosen = _among_tokens(anatomy, objects, log_reward, limit)
    table = np.array([has[owner] for has in present], bool).reshape(len(names), len(samples))
    return Parts(names, effects, samples, table, chosen)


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


Found = tuple[list[str], Floats, list[Mask], int]


def _among_own(lists: WordLists, log_reward: Floats, limit: int) -> Found:
    known = np.flatnonzero(np.isfinite(log_reward))
    table = lists.among(known).counts()
    chosen, _ = _choose(table, np.empty((len(known), 0)), log_reward[known], limit)
    common = np.argsort(-table.sum(axis=0), kind="stable")[: 2 * limit].tolist()
    shown = list(dict.fromkeys(chosen + common))[:limit]
    effects = _fit(table[:, shown].toarray(), log_reward[known])
    return [lists.words[p] for p in shown], effects, [lists.having([p]) for p in shown], len(chosen)


def _among_tokens(anatomy: Anatomy, objects: Ints, log_reward: Floats, limit: int) -> Found:
    """Runs and pairs, beyond what the counts of single tokens explain; then single tokens."""
    from scipy import sparse

    lists, known = anatomy.tokens, np.flatnonzero(np.isfinite(log_reward))
    most = max(200, CHOOSING_TOKENS * len(lists) // max(1, len(lists.code)))
    known = known[statistics.spaced(len(known), most)]
    some, values = lists.among(objects[known]), log_reward[known]
    counts = some.counts()
    singles = np.argsort(-(totals := counts.sum(axis=0)), kind="stable")
    singles = singles[: min(BASELINE_TOKENS, len(known) // 4, np.count_nonzero(totals))]
    baseline = counts[:, singles].toarray()
    proposals, tables = _runs(some)
    has = baseline[:, :COMMON_TOKENS] > 0
    for place in range(has.shape[1]):
        tables.append(sparse.csc_array(has[:, :place] & has[:, [place]], dtype=float))
        proposals += [("pair", (other, singles[place])) for other in singles[:place]]
    table = sparse.hstack([count_table(known[:0], known[:0], len(known), 0), *tables], "csc")
    chosen, terms = _choose(table, baseline, values, limit)
    effects = _fit(np.hstack([terms, baseline]), values)
    own = effects[len(chosen) :]
    spread = baseline.std(axis=0) if len(known) else 0
    strongest = np.argsort(-np.abs(own) * spread, kind="stable")[: limit - len(chosen)]
    shown = [proposals[p] for p in chosen] + [("run", (singles[p],)) for p in strongest]
    joint = "" if all(len(word) == 1 or word[0] == "[" for word in lists.words) else " "
    names, present = [], []
    for kind, codes in shown:
        words = [lists.words[code] for code in codes]
        names.append(joint.join(words) if kind == "run" else " & ".join(sorted(words)))
        runs = [codes] if kind == "run" else [(code,) for code in codes]
        present.append(np.logical_and.reduce(list(map(anatomy.having, runs)))[objects])
    return names, np.append(effects[: len(chosen)], own[strongest]), present, len(chosen)


def _runs(lists: WordLists) -> tuple[list[Proposal], list[Any]]:
    """Common runs of two tokens or more, each grown from a shorter one, and how often each has them."""
    proposals: list[Proposal] = []
    tables = []
    starts, run = np.arange(len(lists.code)), lists.code.astype(np.int64)
    owner = np.append(lists.owner, -1)
    for length in range(2, LONGEST_RUN + 1):
        inside = owner[starts + length - 1] == owner[starts]
        starts = starts[inside]
        run = pd.factorize(run[inside] * len(lists.words) + lists.code[starts + length - 1])[0]
        common = np.bincount(run)[run] >= max(LEAST_OBJECTS, LEAST_SHARE * len(lists))
        if not common.any():
            break
        _, firsts, run = np.unique(run[common], return_index=True, return_inverse=True)
        starts = starts[common]
        tables.append(count_table(owner[starts], run, len(lists), len(firsts)))
        codes = lists.code[starts[firsts, None] + np.arange(length)]
        proposals += [("run", tuple(tokens)) for tokens in codes.tolist()]
    return proposals, tables


def _choose(table: Any, baseline: Floats, values: Floats, limit: int) -> tuple[list[int], Floats]:
    """Forward selection among the table's columns of counts, and the terms that were chosen.

    A reward may count a part each time or only once, so each is taken as it explains more.
    """
    size, counts = len(values), np.diff(table.indptr)
    if size < 2 * LEAST_OBJECTS or not len(counts):
        return [], np.empty((size, 0))
    axes, lengths, _ = np.linalg.svd(
        np.column_stack([np.ones(size), baseline]), full_matrices=False
    )
    axes = axes[:, lengths > 1e-9 * lengths[0]]
    # Only what is far out is pulled in: to bend ordinary tails would invent parts.
    if width := np.ptp(usual := balance.clipped(values)):
        values = np.clip(values, usual.min() - width, usual.max() + width)
    left = values - axes @ (axes.T @ values)
    forms = (table.sign(), table)
    frees = [form.power(2).sum(axis=0) - ((form.T @ axes) ** 2).sum(axis=1) for form in forms]
    once, each = (
        (form.T @ left) ** 2 / np.maximum(free, 1) for form, free in zip(forms, frees, strict=True)
    )
    table, free = forms[0], np.where(each > once, frees[1], frees[0])
    table.data = np.where(np.repeat(each > once, counts), forms[1].data, table.data)
    chosen: list[int] = []
    least = LEAST_GAIN * (left @ left)
    while len(chosen) < limit and left @ left > 1e-6 * size * values.var() > 0:
        usable = (counts >= LEAST_OBJECTS) & (free > 1)
        gain = np.where(usable, (table.T @ left) ** 2 / np.maximum(free, 1), 0)
        best = int(gain.argmax())
        luck = (CHANCE + 2 * np.log(len(gain))) * (left @ left) / max(1, size - axes.shape[1])
        if gain[best] <= max(luck, least):
            break
        axis = table[:, [best]].toarray()[:, 0]
        axis -= axes @ (axes.T @ axis)
        axis /= np.linalg.norm(axis)
        axes, left = np.column_stack([axes, axis]), left - axis * (axis @ left)
        free -= (table.T @ axis) ** 2
        chosen.append(best)
    return chosen, table[:, chosen].toarray()


def _fit(table: Floats, values: Floats) -> Floats:
    if not len(values):
        return np.full(table.shape[1], np.nan)
    centred = table - table.mean(axis=0)
    return statistics.floats(np.linalg.lstsq(centred, values - values.mean(), rcond=1e-9)[0])
