"""The frame that the four views share: title, controls, figure and a line of help."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from gflowstate.analysis.statistics import spaced
from gflowstate.ui import components, widgets
from gflowstate.ui.components import Event
from gflowstate.ui.scene import Scene

EMPTY_RANGE = "There are no samples in this range of iterations. Widen it."
LASSO_CORNERS = 60
BUILDING = "The graph with merged states is being built."


def panel(name: str, title: str) -> tuple[Any, Any]:
    """A box, and its header."""
    box = st.container(border=True, key=f"view-{name}", gap="xxsmall")
    header = box.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    with header:
        widgets.say(title, "title")
    return box, header


class Frame:
    def __init__(self, scene: Scene, name: str, title: str) -> None:
        self._name = name
        self._enlarged = bool(scene.settings.focus)
        self._box, self.header = panel(name, title)

    def options(self) -> Any:
        """Ends the header."""
        key = f"options-{self._name}"
        popover = self.header.popover("Options", icon=":material/tune:", key=key)
        self.header.button(
            "Back" if self._enlarged else "Enlarge",
            key=f"enlarge-{self._name}",
            icon=":material/close_fullscreen:" if self._enlarged else ":material/open_in_full:",
            on_click=lambda: widgets.update(focus="" if self._enlarged else self._name),
        )
        return popover

    def draw(
        self, content: Any, on_event: Callable[[Event], None] | None, *help_lines: str
    ) -> None:
        script = "network" if self._name == "dag" else "plot"
        size = "tall" if self._enlarged else "quarter"
        with self._box:
            components.mount(script, self._name, content, on_event, size)
            widgets.say(" ".join(filter(None, help_lines)), "help")


def keys(event: Event, kind: str) -> tuple[int, ...]:
    """The numbers in the event's distinct items of this kind."""
    items = [item.split(":") for item in dict.fromkeys(event["items"])]
    return tuple(int(part) for item in items if item[0] == kind for part in item[1:])


def polygon(event: Event) -> tuple[float, ...]:
    """The x and y of a box or lasso, in turn."""
    corners = event.get("polygon") or []
    kept = (corners[index] for index in spaced(len(corners), LASSO_CORNERS))
    return tuple(float(f"{value:.9g}") for corner in kept for value in corner)
