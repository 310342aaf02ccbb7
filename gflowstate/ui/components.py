"""Mounts the scripts in `browser/` as Streamlit components."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from plotly.io.json import to_json_plotly

BROWSER = Path(__file__).with_name("browser")
PREFIX = "gflowstate"
Event = dict[str, Any]


def to_json(value: Any) -> str:
    """Strict JSON: arrays as lists, and NaN as null."""
    return str(to_json_plotly(value, engine="json"))


@cache
def _component() -> Any:
    return st.components.v2.component(
        "gflowstate", js=(BROWSER / "mount.js").read_text("utf-8"), isolate_styles=False
    )


def mount(
    script: str,
    name: str,
    content: Any,
    on_event: Callable[[Event], None] | None = None,
    size: str = "",
) -> None:
    """`script` draws `content`, which may already be JSON, in an element of the class `size`."""

    def changed() -> None:
        if on_event and (event := st.session_state[name].get("event")):
            on_event(event)

    root = "/".join(["", *filter(None, [st.get_option("server.baseUrlPath"), PREFIX]), ""])
    data = {
        "root": root,
        "script": script,
        "name": name,
        "size": size,
        "content": content if isinstance(content, str) else to_json(content),
    }
    _component()(key=name, data=data, on_event_change=changed)
