"""The gallery of the best objects."""

import math
from contextlib import suppress
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from gflowstate.analysis.objects import column_of
from gflowstate.errors import shorten
from gflowstate.plots.labels import counted, label, number
from gflowstate.queries import objects
from gflowstate.ui import components, metrics, widgets
from gflowstate.ui.components import Event
from gflowstate.ui.contrast import side_by_side
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection
from gflowstate.ui.views.frame import keys, panel

Bounds = dict[str, tuple[float | None, float | None]]
Card = dict[str, Any]

CARD_METRICS = 3
TITLES = {"first": "First found at", "samples": "Times sampled", "novelty": "Novelty"}
SHEET = """<!doctype html><meta charset="utf-8"><title>{title}</title>
<style>body {{ font: 14px sans-serif }} figure {{ display: inline-block; width: 240px; margin: 12px;
vertical-align: top; overflow-wrap: anywhere }} img {{ width: 100% }} pre {{ white-space: pre-wrap }}</style>
<h3>{title}</h3>{figures}"""


def show(scene: Scene) -> pd.DataFrame:
    """Returns the rows that it shows."""
    settings, bounds = scene.settings, _bounds(scene)
    box, header = panel("gallery", "Best objects")
    with header:
        metric = widgets.choice(
            "best_by", "Rank objects by", metrics.of_samples(scene.snapshot), label, 125, ["bounds"]
        )
        widgets.order_choice("best_lowest", "Order of the objects")
        widgets.setting(
            st.number_input, "gallery", "Number of objects", label_visibility="collapsed", width=56
        )
        widgets.setting(st.toggle, "diverse", "Diverse")
        with st.popover(f"Filter ({len(bounds)})" if bounds else "Filter", key="filter"):
            _filters(scene, bounds)
        arguments = (settings.gallery, metric, settings.diverse, settings.best_lowest, scene.span)
        best = scene.snapshot.remember(
            ("gallery", arguments, tuple(bounds.items())),
            lambda: scene.run.best(*arguments, where=bounds),
        )
        cards = _cards(scene, best, column_of(metric))
        widgets.download_csv("best", lambda: best.drop(columns="object"))
        widgets.download("Pictures", "best.html", lambda: _sheet(scene, best, cards), "text/html")
    with box:
        reason = "passes the filter" if bounds else f"has a value for {label(metric)}"
        content = {"cards": cards, "notice": "" if cards else f"No object in this range {reason}."}
        components.mount("gallery", "gallery", content, _on_event, "gallery")
        widgets.say(_help(scene, bounds, len(best)), "help")
    return best


def title(column: str) -> str:
    return TITLES.get(column) or label(column)


def numbers(scene: Scene) -> list[str]:
    """The columns of `Run.best` that can be filtered and plotted."""
    named = [name for name in metrics.of_samples(scene.snapshot) if name != "loss"]
    return [*map(column_of, named), "first", "samples"]


def candidates(scene: Scene) -> pd.DataFrame:
    """All objects that pass the filter, with the values that the gallery would show."""
    settings, known = scene.settings, metrics.of_samples(scene.snapshot)
    metric = settings.best_by if settings.best_by in known else known[0]
    asked = (scene.span, metric, settings.best_lowest, _bounds(scene))
    return objects.candidates(scene.snapshot, *asked)


def _bounds(scene: Scene) -> Bounds:
    given, bounds = scene.settings.bounds, {}
    for name, *ends in zip(given[::3], given[1::3], given[2::3], strict=False):
        with suppress(ValueError):
            low, high = (float(end) if end else None for end in ends)
            if name in numbers(scene) and all(math.isfinite(end or 0) for end in (low, high)):
                bounds[name] = (low, high)
    return bounds


def _filters(scene: Scene, bounds: Bounds) -> None:
    def change(name: str, side: int, value: float | None) -> None:
        low, high = bounds.get(name, (None, None))
        changed = bounds | {name: (low, value) if side else (value, high)}
        rows = [(key, *ends) for key, ends in changed.items() if ends != (None, None)]
        widgets.update(bounds=tuple("" if x is None else str(x) for row in rows for x in row))

    for name in numbers(scene):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width=380):
            widgets.say(title(name), "text")
            for side, words in enumerate(("at least", "at most")):
                widgets.bound(
                    st.number_input,
                    f"{name} {words}",
                    bounds.get(name, (None, None))[side],
                    partial(change, name, side),
                    label=f"{title(name)} {words}",
                    label_visibility="collapsed",
                    placeholder=words,
                    format="%g",
                    width=115,
                )
    st.button("Remove the filter", disabled=not bounds, on_click=lambda: widgets.update(bounds=()))


def _cards(scene: Scene, best: pd.DataFrame, ranked_by: str) -> list[Card]:
    columns, texts = scene.columns, best["state"].tolist()
    pictures = list(map(scene.snapshot.environment.render, texts))
    reward = metrics.reward(scene.snapshot)
    # The estimate of log Z is the sampler's, and says nothing of an object.
    custom = [column_of(name) for name in columns.metrics if name != "log_z"][:CARD_METRICS]
    listed = dict.fromkeys([ranked_by, reward, *custom, "novelty", "first"])
    chosen = scene.selected if scene.settings.selection else np.empty(0, np.int64)
    lit = np.isin(best["object"], columns.samples["object"].to_numpy()[chosen]).tolist()
    looks = side_by_side(pictures, lines=9, length=26)
    cards = []
    for row, drawn, look, is_lit in zip(best.to_dict("records"), pictures, looks, lit, strict=True):
        is_plain = drawn.content == row["state"] and len(row["state"].splitlines()) == 1
        cards.append(
            {
                "key": int(columns.objects[row["object"]]),
                "rank": row["rank"],
                "picture": {"line": shorten(row["state"], 200)} if is_plain else look,
                "text": "" if drawn.content == row["state"] else shorten(row["state"], 1_000),
                "facts": [[title(name), _written(row[name])] for name in listed if name in row],
                "selected": is_lit,
            }
        )
    return cards


def _written(value: float) -> str:
    """With four digits, since the best objects' values lie close together."""
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.4g}" if abs(value) < 1_000 else number(value)


def _help(scene: Scene, bounds: Bounds, count: int) -> str:
    lines = ["Click an object to select it."]
    if scene.settings.diverse:
        lines.append("Objects that resemble a better one are passed over.")
    if scene.snapshot.info.validation:
        lines.append("Novelty is the distance to the nearest validation object.")
    for name, (low, high) in bounds.items():
        ends = [f"{sign} {end:g}" for sign, end in (("≥", low), ("≤", high)) if end is not None]
        lines.append(f"{title(name)} {' and '.join(ends)}.")
    if 0 < count < scene.settings.gallery:
        lines.append(f"That leaves {counted(count, 'object')}.")
    return " ".join(lines)


def _sheet(scene: Scene, best: pd.DataFrame, cards: list[Card]) -> str:
    figures = []
    for card, text in zip(cards, best["state"], strict=True):
        image = card["picture"].get("image")
        drawn = f'<img src="{image}" alt="">' if image else ""
        facts = "<br>".join(escape(f"{name}: {value}") for name, value in card["facts"])
        figures.append(
            f"<figure><b>#{card['rank']}</b>{drawn}<pre>{escape(text)}</pre>{facts}</figure>"
        )
    heading = f"{scene.settings.run}, iterations {scene.span[0]:,} to {scene.span[1]:,}"
    return SHEET.format(title=escape(heading), figures="\n".join(figures))


def _on_event(event: Event) -> None:
    widgets.select(Selection("objects", keys(event, "object")), add=bool(event.get("add")))
    if event["type"] == "build":
        widgets.update(page="Explore", focus="dag")
