"""Mounts the scripts in `browser/` as Streamlit components, and finds the libraries they load."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from plotly.io.json import to_json_plotly

BROWSER = Path(__file__).with_name("browser")
PREFIX = "gflowstate"
BUNDLES = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "vis.js": ("pyvis", "lib/vis-9.1.2/vis-network.min.js"),
}
Event = dict[str, Any]


def bundle(name: str) -> Path:
    """A script that ships inside a Python package, so that no request leaves the machine."""
    package, path = BUNDLES[name]
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent / path


def to_json(value: Any) -> str:
    """Strict JSON: arrays as lists, and NaN as null."""
    value = plain(value) if isinstance(value, go.Figure) else value
    return str(to_json_plotly(value, engine="json"))


def plain(figure: go.Figure) -> dict[str, Any]:
    """Plotly's own `to_dict` packs arrays as base64, which the scripts could not read."""
    data = [trace.to_plotly_json() for trace in figure.data]
    return {"data": data, "layout": figure.layout.to_plotly_json()}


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
    content = content if isinstance(content, str) else to_json(content)
    data = {"root": root, "script": script, "name": name, "size": size, "content": content}
    _component()(key=name, data=data, on_event_change=changed)
