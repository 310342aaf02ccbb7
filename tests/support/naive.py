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
    """(source, target, log_pf, log_pb) of each move, and of the stop, whose target is None."""
    states = record["states"]
    forward, backward = record.get("log_pf"), record.get("log_pb")
    found, start = [], 0

    def total(values, end):
        part = values[start:end] if values is not None else []
        return sum(part) if part and None not in part else None

    for index in range(1, len(states)):
        if states[index] != states[index - 1]:
            found.append(
                (states[index - 1], states[index], total(forward, index), total(backward, index))
            )
            start = index
    if max(len(forward or ()), len(record.get("actions") or ())) > start:
        found.append((states[-1], None, total(forward, len(states)), None))
    return found


def path(record):
    return [record["states"][0], *(step[1] for step in steps(record) if step[1] is not None)]


def histories(records, span=None):
    """(source, target) -> [(iteration, count, forward, backward)]"""
    taken = defaultdict(lambda: defaultdict(list))
    for _, record in in_range(records, span):
        for source, target, *logs in steps(record):
            taken[source, target][record["iteration"]].append(logs)

    def mean(logs):
        known = [math.exp(x) for x in logs if x is not None and x < math.inf]
        return fmean(known) if known else None

    return {
        pair: [
            (i, len(rows), mean(r[0] for r in rows), mean(r[1] for r in rows))
            for i, rows in sorted(by.items())
        ]
        for pair, by in taken.items()
    }


def values(records, metric, direction="forward", span=None, stops=False):
    """(source, target) -> (count, value), where the value is defined."""
    result = {}
    for pair, history in histories(records, span).items():
        count = sum(row[1] for row in history)
        ps = [p for row in history if (p := row[2 if direction == "forward" else 3]) is not None]
        if pair[1] is None and not stops:
            continue
        if metric == "frequency":
            result[pair] = count, count
        elif metric == "probability" and ps:
            result[pair] = count, fmean(ps)
        elif len(ps) > 1:
            result[pair] = count, pvariance(ps) if metric == "variance" else ps[-1] - ps[0]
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
