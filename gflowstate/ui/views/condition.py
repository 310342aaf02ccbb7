"""The top bar's filter by condition."""

import streamlit as st

from gflowstate.analysis.conditions import values_of
from gflowstate.plots.labels import condition_label
from gflowstate.ui import widgets
from gflowstate.ui.scene import Scene

SLIDER_STEPS = 200


def show(scene: Scene) -> None:
    names, chosen = scene.columns.conditions, scene.condition
    if not names:
        return
    with st.popover("Condition", key="condition", type="primary" if chosen else "secondary"):
        # The column alone, without values, filters nothing yet.
        name = next(iter(scene.settings.condition), "")
        name = name if name in names else names[0]
        if len(names) > 1:
            widgets.bound(
                st.selectbox,
                "condition column",
                name,
                lambda new: widgets.update(condition=(new,)),
                label="Filter by",
                options=names,
                format_func=condition_label,
            )
        else:
            widgets.say(condition_label(name), "label")
        _values(scene, name)
        st.button(
            "All conditions", disabled=not chosen, on_click=lambda: widgets.update(condition=())
        )


def _values(scene: Scene, name: str) -> None:
    column, chosen = scene.columns.samples[name], scene.condition[2:]
    values = scene.whole.snapshot().remember(("values", name), lambda: values_of(column))
    if values is not None:
        widgets.bound(
            st.multiselect,
            "condition values",
            [value for value in chosen if value in values],
            lambda new: widgets.update(condition=(name, "is", *new) if new else (name,)),
            label="Values",
            options=values,
            width=300,
        )
        return
    finite = column[column.abs() < float("inf")]
    low, high = float(finite.min()), float(finite.max())
    ends = [min(max(float(end), low), high) for end in chosen] or [low, high]
    widgets.bound(
        st.slider,
        "condition range",
        (min(ends), max(ends)),
        lambda new: widgets.update(condition=(name, "between", *map(str, new))),
        label="Range",
        min_value=low,
        max_value=high,
        step=(high - low) / SLIDER_STEPS,
        format="%.3g",
        width=300,
    )
