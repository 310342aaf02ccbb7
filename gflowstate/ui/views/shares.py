"""The parts or groups of the objects, with their share over time against the target's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import shares
from gflowstate.analysis.columns import Span
from gflowstate.analysis.parts import EXAMINED_OBJECTS
from gflowstate.analysis.shares import Course
from gflowstate.environments.guarded import Picture
from gflowstate.errors import shorten
from gflowstate.plots.labels import number
from gflowstate.queries.derived import anatomy, groups_of, parts_of
from gflowstate.ui import components, widgets
from gflowstate.ui.components import Event
from gflowstate.ui.members import group_name
from gflowstate.ui.pictures import shown
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.views.frame import keys, panel

PARTS, GROUPS = 20, 40
EXAMINED = 20_000
NO_TARGET = (
    "The target's share is unknown where too few samples carry it, or they are off-policy or lack "
    "probabilities."
)


@dataclass(frozen=True)
class Shares:
    table: pd.DataFrame
    """Of `Run.parts` or `Run.groups`."""
    names: list[str]
    course: Course
    note: str


def show(scene: Scene) -> None:
    has_parts = anatomy(scene.snapshot).has_own or anatomy(scene.snapshot).has_tokens
    options = ["", *scene.attributes] if has_parts or not scene.attributes else scene.attributes
    box, header = panel("shares", "What the policy prefers")
    with header:
        attribute = widgets.choice(
            "shares_of", "Shares of", options, lambda a: f"By {a}" if a else "Parts", 165
        )

    def find(span: Span) -> Shares:
        return _groups(scene, attribute, span) if attribute else _parts(scene, span)

    find.__name__ = f"shares of {attribute!r} under {scene.condition}"  # tells its jobs apart
    iterations = (scene.settings.first, scene.settings.last)
    dated = scene.trailing(find, iterations, "Counting shares", wait=2.0, slack=0.02)
    found = dated.value if dated else None
    if found is None or not found.names:
        reason = "No part explains the reward or is common." if found else "Counting…"
        with box:
            components.mount("shares", "shares", {"notice": reason}, None, "shares")
        return
    chosen = [
        Selection("attribute", (attribute, name)) if attribute else Selection("part", (name,))
        for name in found.names
    ]

    def select(event: Event) -> None:
        for row in keys(event, "row"):
            widgets.select(chosen[row], add=bool(event.get("add")))

    course, selection = found.course, scene.settings.selection
    selected = selection.leaves if selection else ()
    with header:
        table = found.table.assign(early_share=course.early, late_share=course.late)
        widgets.download_csv("groups" if attribute else "parts", lambda: table)
    content = {
        "name": attribute or "Part",
        "effect": "Mean reward" if attribute else "Adds to log R",
        "spans": course.spans.tolist(),
        "ends": course.ends.tolist(),
        "rows": [
            _row(scene, found, row) | {"selected": chosen[row] in selected}
            for row in np.argsort(-np.abs(course.movement), kind="stable").tolist()
        ],
    }
    notes = ["The greatest changes come first. Click a row to select its samples.", found.note]
    if found.table["target_share"].isna().any():
        notes.append(NO_TARGET)
    with box:
        components.mount("shares", "shares", content, select, "shares")
        widgets.say(" ".join(filter(None, notes)), "note")


def _parts(scene: Scene, span: Span) -> Shares:
    table = scene.run.parts(PARTS, span, examine=EXAMINED)
    parts = parts_of(scene.snapshot, span, PARTS, EXAMINED)
    # Parts that always come together share one row, under the longest name, and add their effects.
    twins = pd.factorize(np.array([np.packbits(has).tobytes() for has in parts.present], object))[0]
    kept = table["part"].map(len).groupby(twins).idxmax().to_numpy(np.int64)
    effects = table["reward_effect"].groupby(twins).sum(min_count=1).to_numpy()
    table = table.iloc[kept].assign(reward_effect=effects)
    part, rows = np.nonzero(parts.present[kept])
    course = shares.course(parts.samples["iteration"].to_numpy(), rows, part, len(table))
    return Shares(table, table["part"].tolist(), course, _estimated(scene, span, parts.samples))


def _groups(scene: Scene, attribute: str, span: Span) -> Shares:
    most = EXAMINED_OBJECTS if anatomy(scene.snapshot).has_own else EXAMINED
    every = scene.run.groups(attribute, span, examine=most)
    samples, group, values = groups_of(scene.snapshot, attribute, span, most)
    table, rows = every.head(GROUPS), np.flatnonzero(group < GROUPS)
    course = shares.course(samples["iteration"].to_numpy(), rows, group[rows], len(table))
    names = list(map(group_name, values[:GROUPS]))
    note = _estimated(scene, span, samples)
    if len(every) > GROUPS:
        note += f" These are the {GROUPS} largest of {len(every):,} groups."
    return Shares(table, names, course, note.strip())


def _estimated(scene: Scene, span: Span, examined: pd.DataFrame) -> str:
    some, every = len(examined), int(scene.columns.in_range(span).sum())
    return f"Estimated from {some:,} of {every:,} samples." if some < every else ""


def _row(scene: Scene, found: Shares, row: int) -> dict[str, Any]:
    name, facts, course = found.names[row], found.table.iloc[row], found.course
    is_part = "reward_effect" in facts
    drawn = scene.snapshot.environment.render(name) if is_part else Picture(name)
    effect = facts["reward_effect" if is_part else "reward"]
    return {
        "item": f"row:{row}",
        "name": shorten(name, 200),
        "image": shown(drawn).get("image"),
        "shares": course.shares[row].round(5).tolist(),
        "early": course.early[row],
        "late": course.late[row],
        "target": facts["target_share"],
        "effect": effect,
        "written": f"{effect:+z.2f}" if is_part and np.isfinite(effect) else number(effect),
    }
