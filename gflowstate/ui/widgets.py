"""Streamlit widgets that read and change the Settings, and text that stays text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from gflowstate.spreadsheet import to_csv
from gflowstate.ui.settings import LIMITS, Settings


def current() -> Settings:
    settings: Settings = st.session_state["settings"]
    return settings


def update(**changes: Any) -> None:
    st.session_state["settings"] = replace(current(), **changes)
    st.session_state["changed"] = True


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
    """A widget that shows `value`, whatever it showed before."""
    key = f"widget {name}"
    # New limits or options make a new widget, which would start from its default.
    limits = [options.get(limit) for limit in ("min_value", "max_value", "options")]
    if st.session_state.get(key, ...) != value or st.session_state.get(f"limits {name}") != limits:
        st.session_state.update({key: value, f"limits {name}": limits})
    widget(key=key, on_change=lambda: on_change(st.session_state[key]), **options)


def setting(
    widget: Callable[..., Any], name: str, label: str, resets: Sequence[str] = (), **options: Any
) -> Any:
    """A widget for one field of the Settings; changing it also resets the fields in `resets`."""
    value = getattr(current(), name)
    if "options" in options and value not in options["options"]:
        value = options["options"][0]
    if name in LIMITS:
        options = {"min_value": LIMITS[name][0], "max_value": LIMITS[name][1]} | options
    defaults = {other: getattr(Settings(), other) for other in resets}
    bound(
        widget, name, value, lambda new: update(**{name: new}, **defaults), label=label, **options
    )
    return value


def choice(
    name: str,
    label: str,
    options: Sequence[Any],
    naming: Callable[[Any], str],
    width: int,
    resets: Sequence[str] = (),
) -> Any:
    """A compact list for a view's header."""
    return setting(
        st.selectbox,
        name,
        label,
        resets,
        options=list(options),
        format_func=naming,
        label_visibility="collapsed",
        width=width,
    )


def order_choice(name: str, label: str, resets: Sequence[str] = ()) -> None:
    choice(name, label, (False, True), ("Highest", "Lowest").__getitem__, 108, resets)


def say(text: str, style: str = "note", **options: Any) -> None:
    """Streamlit's own text elements would read Markdown in a user's names."""
    tooltip = escape(text) if style == "help" else ""
    st.html(f'<div class="gf-{style}" title="{tooltip}">{escape(text)}</div>', **options)


def download(label: str, name: str, content: Callable[[], str], mime: str) -> None:
    """`content` is only computed when the button is pressed."""
    file = re.sub(r"[^\w.-]+", "_", f"{current().run[:80]}-{name}").lstrip(".-")
    st.download_button(
        label,
        content,
        file,
        mime,
        key=f"download {name}",
        on_click="ignore",
        icon=":material/download:",
    )


def download_csv(name: str, table: Callable[[], pd.DataFrame], label: str = "CSV") -> None:
    download(label, f"{name}.csv", lambda: to_csv(table()), "text/csv")
