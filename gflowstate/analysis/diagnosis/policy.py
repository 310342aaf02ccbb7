"""Notes on how samples were drawn: off-policy, or with an action that stops being taken."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.columns import NONE
from gflowstate.analysis.diagnosis.evidence import Evidence
from gflowstate.analysis.diagnosis.finding import Finding, exhibit, percent, quoted

DUE_STEPS = 50
"""An action is blocked if this many more steps were due, at its rate just before it stopped."""
CLIFF_STEPS = 10
CLIFF_RATE = 0.3
"""At its last depths it must still have this share of its usual rate."""
CONTINUING_SHARE = 0.5
"""This share of deeper steps must be by actions that were taken beside it, or a new stage began."""
MOST_BLOCKED = 3


def off_policy(evidence: Evidence) -> Iterator[Finding]:
    found, columns = evidence.sampling, evidence.columns
    if found.on_policy is not False:
        return
    late = np.arange(len(evidence.samples))[-len(evidence.late_steps.samples) :]
    more: dict[str, Any] = {}
    if found.table is None:
        flagged = late[evidence.samples["on_policy"].iloc[late].eq(False)]
        late = flagged if len(flagged) else late  # all of them may have been left out
        fact = f"{percent(found.flagged)} of the recent samples are logged as not on-policy."
    else:
        worst = found.table.iloc[0]
        if (transition := int(worst["transition"])) == NONE:
            more["actions"] = columns.text_column([int(worst["action"])], "actions").to_pylist()
            name = f"the action {quoted(*more['actions'])}"
        else:
            ends = (columns.transitions.source[transition], columns.transitions.target[transition])
            source, target = columns.texts_of(ends)
            name = "the stop" if target is None else f"the move to {quoted(target)}"
            name, more["states"] = f"at {quoted(source)}, {name}", [source]
        fact = (
            f"The samples do not follow the logged policy: {name} is taken in "
            f"{percent(worst['seen'])} of steps, at a probability of {worst['logged']:.2g}."
        )
        dots = {
            "Logged probability": found.table["logged"][:300],
            "choices": found.table["seen"][:300],
            "proportional": found.table["logged"][:300],
        }
        more["exhibit"] = exhibit("dots", "Frequency", dots)
    message = (
        f"{fact} That is normal with exploration or replay. Nothing is judged by counts then, and "
        "ess and the estimate of log Z do not hold; findings that rest on d do."
    )
    yield evidence.finding("off_policy", late, message, evidence.iteration[late[0]], **more)


def blocked_actions(evidence: Evidence) -> Iterator[Finding]:
    steps = evidence.late_steps
    moves = steps.is_move & (steps.action != NONE)
    taken = pd.DataFrame({"action": steps.action[moves], "depth": steps.depth[moves]})
    if taken.empty:
        return
    at_depth = np.bincount(taken["depth"])
    beyond = len(taken) - at_depth.cumsum()
    reach = taken.groupby("action")["depth"].agg(["min", "max", "size"])
    shallowest = taken["action"].map(reach["min"]).to_numpy()
    blocked = defaultdict(list)
    candidates = reach[(reach["max"] > reach["min"]) & (beyond[reach["max"]] > DUE_STEPS)]
    for action, (first, last, count) in candidates.nlargest(200, "size").iterrows():
        own = np.bincount(taken["depth"][taken["action"] == action], minlength=len(at_depth))
        near = own[last - 1 : last + 1]
        rate = (near / at_depth[last - 1 : last + 1]).min()
        is_cliff = (
            near.sum() >= CLIFF_STEPS
            and rate * at_depth[first : last + 1].sum() >= CLIFF_RATE * count
        )
        continuing = (shallowest[taken["depth"] > last] <= last).mean()
        if is_cliff and rate * beyond[last] >= DUE_STEPS and continuing >= CONTINUING_SHARE:
            blocked[int(last)].append((action, rate * beyond[last], own))
    for depth, found in sorted(blocked.items(), key=lambda item: -sum(x[1] for x in item[1]))[
        :MOST_BLOCKED
    ]:
        actions, due, counts = zip(*found, strict=True)
        labels = evidence.columns.text_column(actions, "actions").to_pylist()
        message = (
            f"{quoted(*labels)} {'is' if len(labels) == 1 else 'are'} never taken after step "
            f"{depth + 1}, though about {sum(due):,.0f} such steps were due. If a mask forbids "
            "that, is it intended? Objects that need it cannot be built, and the loss cannot show it."
        )
        rows = (
            len(evidence.samples)
            - len(steps.samples)
            + np.unique(steps.owner[np.isin(steps.action, actions)])
        )
        bars = {
            "Step": 1 + np.arange(len(at_depth)),
            "share": np.sum(counts, 0) / np.maximum(1, at_depth),
        }
        yield evidence.finding(
            "blocked_action",
            rows,
            message,
            evidence.iteration[rows[0]],
            value=depth,
            actions=labels,
            exhibit=exhibit("bars", "Share of the steps", bars),
        )
