"""Two metrics of all objects, with their Pareto front."""

from functools import partial

import pandas as pd
import streamlit as st

from gflowstate.analysis import statistics
from gflowstate.plots.trade_off import Objective, trade_off
from gflowstate.ui import components, widgets
from gflowstate.ui.components import Event
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.views import gallery
from gflowstate.ui.views.frame import keys, panel

ORDERS = ("highest", "lowest")
PROBED_OBJECTS = 500
SAME_ORDER = 0.98


def show(scene: Scene, best: pd.DataFrame) -> None:
    settings, known = scene.settings, gallery.numbers(scene)
    objects = gallery.candidates(scene)
    chosen = settings.trade_off
    if len(chosen) != 4 or not (set(chosen[::2]) <= set(known) and set(chosen[1::2]) <= {*ORDERS}):
        chosen = _default(objects, known)

    def change(place: int, value: str) -> None:
        widgets.update(trade_off=(*chosen[:place], value, *chosen[place + 1 :]))

    box, header = panel("trade-off", "Pareto front")
    with header:
        for place, name in enumerate(("Vertical", "Vertical", "Horizontal", "Horizontal")):
            is_order = place % 2
            if place == 2:
                widgets.say("against", "label", width="content")
            widgets.bound(
                st.selectbox,
                f"trade_off {place}",
                chosen[place],
                partial(change, place),
                label=f"{name} {'order' if is_order else 'metric'}",
                options=ORDERS if is_order else known,
                format_func=str.capitalize if is_order else gallery.title,
                label_visibility="collapsed",
                width=108 if is_order else 150,
            )

    def draw() -> str:
        y, x = (
            Objective(name, gallery.title(name), order == "lowest")
            for name, order in (chosen[:2], chosen[2:])
        )
        key_of = scene.columns.objects
        table = objects.assign(key=key_of[objects["object"].to_numpy()])
        return components.to_json(trade_off(table, x, y, key_of[best["object"]].tolist()))

    ranking = (settings.best_by, settings.best_lowest, settings.bounds, tuple(best["object"]))
    figure = scene.snapshot.remember(("trade-off", scene.span, chosen, ranking), draw)
    with box:
        components.mount("plot", "trade-off", figure, _on_event, "trade-off")


def _default(objects: pd.DataFrame, known: list[str]) -> tuple[str, ...]:
    """The reward against the first metric that does not just follow it, or else against time."""
    reward, probed = known[0], objects.iloc[statistics.spaced(len(objects), PROBED_OBJECTS)]
    likeness = probed[known].rank().corr()[reward].abs()
    for name in known[1:-2]:
        if name != "log_z" and likeness[name] < SAME_ORDER:
            return reward, "highest", name, "highest"
    return reward, "highest", "first", "lowest"


def _on_event(event: Event) -> None:
    if chosen := keys(event, "object"):
        widgets.select(Selection("objects", chosen), add=bool(event.get("add")))
