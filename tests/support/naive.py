"""The definitions, computed from records by plain loops. It shares no code with the product."""

import math
from collections import defaultdict
from statistics import fmean, pvariance


def in_range(records, span):
    return [
        (n, r)
        for n, r in enumerate(records)
        if span is None or span[0] <= r["iteration"] <= span[1]
    ]


def steps(record):
    """(source, target, action, log_pf, log_pb) of each move, and of the stop, whose target is None."""
    states = record["states"]
    forward, backward, labels = (record.get(name) for name in ("log_pf", "log_pb", "actions"))
    found, start = [], 0

    def total(values, end):
        part = values[start:end] if values is not None else []
        return sum(part) if part and None not in part else None

    def label(end):
        return ", ".join(filter(None, (labels or [])[start:end])) or None

    for end in range(1, len(states)):
        if states[end] != states[end - 1]:
            logs = total(forward, end), total(backward, end)
            found.append((states[end - 1], states[end], label(end), *logs))
            start = end
    if max(len(forward or ()), len(labels or ())) > start:
        found.append((states[-1], None, label(len(states)), total(forward, len(states)), None))
    return found


def path(record):
    return [record["states"][0], *(step[1] for step in steps(record) if step[1] is not None)]


def identity(source, target, action):
    """A state has one stop, whatever it is called."""
    return source, target, None if target is None else action


def histories(records, span=None):
    """(source, target, action) -> [(iteration, count, forward, backward)]"""
    taken = defaultdict(lambda: defaultdict(list))
    for _, record in in_range(records, span):
        for *transition, forward, backward in steps(record):
            taken[identity(*transition)][record["iteration"]].append((forward, backward))

    def mean(logs):
        known = [math.exp(x) for x in logs if x is not None and x < math.inf]
        return fmean(known) if known else None

    return {
        transition: [
            (i, len(rows), mean(r[0] for r in rows), mean(r[1] for r in rows))
            for i, rows in sorted(by.items())
        ]
        for transition, by in taken.items()
    }


def values(records, metric, direction="forward", span=None, stops=False):
    """(source, target, action) -> (count, value), where the value is defined."""
    result = {}
    for key, history in histories(records, span).items():
        count = sum(row[1] for row in history)
        ps = [p for row in history if (p := row[2 if direction == "forward" else 3]) is not None]
        if key[1] is None and not stops:
            continue
        if metric == "frequency":
            result[key] = count, count
        elif metric == "probability" and ps:
            result[key] = count, fmean(ps)
        elif len(ps) > 1:
            result[key] = count, pvariance(ps) if metric == "variance" else ps[-1] - ps[0]
    return result


def ranking(records, metric, top, lowest, cumulative, span):
    """[(iteration, rank, state, value)]"""
    chosen = [record for _, record in in_range(records, span)]
    first_seen = {}
    for record in sorted(chosen, key=lambda r: r["iteration"]):
        first_seen.setdefault(record["states"][-1], record["iteration"])
    sign = 1 if lowest else -1
    rows, previous = [], []
    for iteration in sorted({r["iteration"] for r in chosen}):
        best = {}
        for r in chosen:
            value = r.get(metric, r.get("metrics", {}).get(metric))
            counts = r["iteration"] <= iteration if cumulative else r["iteration"] == iteration
            if counts and value is not None and not math.isnan(value):
                best[r["states"][-1]] = min(best.get(r["states"][-1], math.inf), sign * value)
        order = sorted(best, key=lambda state: (best[state], first_seen[state], state))[:top]
        current = [(state, sign * best[state]) for state in order]
        if current and current != previous:
            rows += [(iteration, rank, *entry) for rank, entry in enumerate(current, 1)]
            previous = current
    return rows


def pearson(xs, ys):
    if len(xs) < 10 or len(set(xs)) == 1:
        return math.nan
    mx, my = fmean(xs), fmean(ys)
    covariance = sum((x - mx) * (y - my) for x, y in zip(xs, ys, strict=True))
    return covariance / math.sqrt(sum((x - mx) ** 2 for x in xs) * sum((y - my) ** 2 for y in ys))


def flow(record):
    return sum(record["log_pf"]) - sum(record["log_pb"])


def discrepancy(record):
    return flow(record) - math.log(record["reward"])
