"""Streamlit widgets that read and change the Settings, and text that stays text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from gflowstate.spreadsheet import to_csv
from gflowstate.ui.selection import Selection
from gflowstate.ui.settings import LIMITS, Settings


def current() -> Settings:
    settings: Settings = st.session_state["settings"]
    return settings


def update(**changes: Any) -> None:
    st.session_state["settings"] = replace(current(), **changes)
    st.session_state["changed"] = True


def select(selection: Selection | None, add: object = False) -> None:
    """With `add`, as when Shift is held, what was selected stays so."""
    before = current().selection
    if add and before:
        selection = before.joined(selection) if selection else before
    update(selection=selection)


def restore() -> None:
    """Follow the URL on the first run, and when the browser's history has moved it."""
    address = st.query_params.to_dict()
    if not st.session_state.get("changed") and address != st.session_state.get("address"):
        st.session_state["settings"] = Settings.of(address)


def publish() -> None:
    address = current().parameters()
    if address != st.query_params.to_dict():
        st.query_params.from_dict(address)
    st.session_state.update(address=address, changed=False)


def bound(
    widget: Callable[..., Any],
    name: str,
    value: Any,
    on_change: Callable[[Any], None],
    **options: Any,
) -> None:
    """A widget that shows `value`, whatever it showed before.

    The value is its default: one that is set through the session state never reaches a widget in a
    closed popover. So a value that changed elsewhere needs a new widget, under a new key.
    """
    state, counter = st.session_state, f"generation {name}"
    if state.get(_key(name, state.get(counter, 0)), value) != value:
        state[counter] = state.get(counter, 0) + 1
    key = _key(name, state.get(counter, 0))
    if widget in (st.selectbox, st.radio):
        options["index"] = None if value is None else list(options["options"]).index(value)
    elif widget in (st.multiselect, st.segmented_control, st.pills):
        options["default"] = value
    else:
        options["value"] = value
    widget(key=key, on_change=lambda: on_change(state[key]), **options)


def _key(name: str, generation: int) -> str:
    return f"widget {name} {generation}" if generation else f"widget {name}"


def setting(
    widget: Callable[..., Any],
    name: str,
    label: str,
    resets: Sequence[str] = (),
    shown: Any = None,
    **options: Any,
) -> Any:
    """A widget for one field of the Settings; changing it also resets the fields in `resets`.

    `shown` is the value in effect, for a field whose default depends on the run.
    """
    value = getattr(current(), name) if shown is None else shown
    if "options" in options and value not in options["options"]:
        value = options["options"][0]
    if name in LIMITS:
        options = {"min_value": LIMITS[name][0], "max_value": LIMITS[name][1]} | options
    defaults = {other: getattr(Settings(), other) for other in resets}
    bound(widget, name, value, lambda new: update(**defaults | {name: new}), label=label, **options)
    return value


def choice(
    name: str,
    label: str,
    options: Sequence[Any],
    naming: Callable[[Any], str],
    width: int,
    resets: Sequence[str] = (),
    shown: Any = None,
) -> Any:
    """A compact list for a view's header."""
    look = {"format_func": naming, "label_visibility": "collapsed", "width": width}
    return setting(st.selectbox, name, label, resets, shown, options=list(options), **look)


def order_choice(name: str, label: str, resets: Sequence[str] = ()) -> None:
    choice(name, label, (False, True), ("Highest", "Lowest").__getitem__, 108, resets)


def say(text: str, style: str = "note", **options: Any) -> None:
    """Streamlit's own text elements would read Markdown in a user's names."""
    tooltip = escape(text) if style == "which" else ""
    st.html(f'<div class="gf-{style}" title="{tooltip}">{escape(text)}</div>', **options)


def download(label: str, name: str, content: Callable[[], str], mime: str) -> None:
    """`content` is only computed when the button is pressed."""
    file = re.sub(r"[^\w.-]+", "_", f"{current().run[:80]}-{name}").lstrip(".-")
    key, icon = f"download {name}", ":material/download:"
    st.download_button(label, content, file, mime, key, on_click="ignore", icon=icon)


def download_csv(name: str, table: Callable[[], pd.DataFrame], label: str = "CSV") -> None:
    download(label, f"{name}.csv", lambda: to_csv(table()), "text/csv")
