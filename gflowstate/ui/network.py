"""A part of the graph as placed nodes and edges for vis-network."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gflowstate.analysis import placing
from gflowstate.analysis.dag import Pair
from gflowstate.analysis.outline import Outline
from gflowstate.analysis.placing import Placing, Size
from gflowstate.environments.guarded import Picture
from gflowstate.plots.colours import GREY, Scale
from gflowstate.plots.labels import abridge, number
from gflowstate.queries.neighbours import Edge
from gflowstate.ui.contrast import side_by_side

Drawing = dict[str, Any]

PICTURE_SIDE = 72
VIEW_BOX = re.compile(r"viewBox=['\"][-\d.]+[ ,]+[-\d.]+[ ,]+(\d[\d.]*)[ ,]+(\d[\d.]*)")
LABEL_LINE, LABEL_CHARACTERS = 14, 64
LETTER = (6.4, 14)
"""The size of one in an edge's label."""


def network(
    outline: Outline,
    edges: Sequence[Edge],
    pictures: Mapping[int, Picture],
    scale: Scale | None,
    title: str = "",
    room: Size | None = None,
    badges: Mapping[int, str] | None = None,
) -> Drawing:
    """A state that has children gets a helper node: it counts the hidden ones, or collapses it.

    With `room`, the layers wrap over rows so as to fill it.
    """
    labels = [_label(edge.actions) for edge in edges]
    nodes, links, placed = _placed(outline, labels, pictures, room)
    sizes = np.array([node["extent"] for node in nodes], float)
    boxes = list(map(_size, labels))
    bends, middles = placing.route(placed.xy, sizes, links[: len(edges)], boxes)
    for node, (x, y) in zip(nodes, placed.xy.round().tolist(), strict=True):
        node |= {"x": x, "y": y}
    drawn = []
    for edge, label, bend, (a, b) in zip(edges, labels, bends.tolist(), links, strict=False):
        line = _edge(edge, label, scale, bend) | {"step": placed.layers[a]}
        if not bend and nodes[a]["x"] != nodes[b]["x"]:
            line["font"] = {"vadjust": -placing.lift(_size(label))}
        elif not bend:  # where a row turns there is little height
            line["label"] = "\n".join(textwrap.wrap(label, 2 * LABEL_LINE - 6))
            line["font"] = {"vadjust": -6 if nodes[a]["y"] < nodes[b]["y"] else 6}
        drawn.append(line)
    for a, b in links[len(edges) :]:
        ends = {"id": f"hidden:{outline.states[a]}", "from": nodes[a]["id"], "to": nodes[b]["id"]}
        drawn.append(ends | {"dashes": True, "color": GREY, "arrows": "", "width": 1})
    parents = {source for source, _ in outline.ends}
    for state, owner in zip(outline.states, list(nodes), strict=False):
        if state in parents and state in outline.hidden:
            nodes.append(_corner(owner, "less", state, "−"))
        if badges and state in badges:
            nodes.append(_corner(owner, "badge", state, badges[state]))
    legend = scale and {
        "title": scale.titled(title),
        "colours": scale.colours,
        "ends": [number(scale.low), number(scale.high)],
    }
    corners = np.reshape([(node["x"], node["y"]) for node in nodes[len(sizes) :]], (-1, 2))
    centres = np.vstack([placed.xy, middles, corners])
    halves = np.vstack([sizes, np.reshape(boxes, (-1, 2)), np.full(corners.shape, 20)]) / 2 + 8
    bounds = [*(centres - halves).min(axis=0).tolist(), *(centres + halves).max(axis=0).tolist()]
    return {"nodes": nodes, "edges": drawn, "legend": legend, "bounds": bounds}


def zoom(
    outline: Outline,
    actions: Sequence[Sequence[str | None]],
    pictures: Mapping[int, Picture],
    room: Size,
) -> float:
    """How large its drawing would be. `actions` are those of each of its paths."""
    return _placed(outline, list(map(_label, actions)), pictures, room)[2].zoom


def _placed(
    outline: Outline, labels: Sequence[str], pictures: Mapping[int, Picture], room: Size | None
) -> tuple[list[Drawing], list[Pair], Placing]:
    """The states and then the counts of hidden children, and the pairs of them that edges join."""
    row = {state: index for index, state in enumerate(outline.states)}
    looks = side_by_side([pictures[state] for state in outline.states], lines=9, length=26)
    nodes = [
        {"id": f"state:{state}", **_node(pictures[state], look)}
        for state, look in zip(outline.states, looks, strict=True)
    ]
    links = [(row[a], row[b]) for a, b in outline.ends]
    for state, hidden in outline.hidden.items():
        if hidden:
            links.append((row[state], len(nodes)))
            label = {"label": f"+{hidden:,}", "extent": (44, 32)}
            nodes.append({"id": f"more:{state}", "group": "more", **label})
    node = np.max([node["extent"] for node in nodes], axis=0)
    largest = np.max([(0, 0), *map(_size, labels)], axis=0)
    return nodes, links, placing.place(len(nodes), links, tuple(node), tuple(largest), room)


def _node(drawn: Picture, look: Mapping[str, str]) -> Drawing:
    if "image" in look:
        box = VIEW_BOX.search(drawn.content)
        aspect = min(6.0, max(0.2, float(box[1]) / (float(box[2]) or 1))) if box else 1.0
        extent = (round(PICTURE_SIDE * max(1, aspect)), round(PICTURE_SIDE / min(1, aspect)))
        return {"group": "picture", "image": look["image"], "extent": extent}
    rows = look["text"].split("\n")
    extent = (round(8.5 * max(map(len, rows))) + 12, 14 * len(rows) + 12)
    return {"group": "text", "label": look["text"], "extent": extent}


def _corner(owner: Drawing, group: str, state: int, label: str) -> Drawing:
    x, y = owner["x"] + owner["extent"][0] // 2, owner["y"] - owner["extent"][1] // 2
    return {"id": f"{group}:{state}", "label": label, "group": group, "x": x + 4, "y": y - 6}


def _label(actions: Sequence[str | None]) -> str:
    """Over several lines. A chain with too many actions to list has its first."""
    named = [abridge(action, LABEL_CHARACTERS) for action in actions if action]
    text = " ".join(named)
    if len(actions) > 1:
        listed = text if len(text) <= 24 else f"{named[0]} …"
        text = f"{listed} ({len(actions)}\N{NO-BREAK SPACE}steps)".lstrip()
    lines = textwrap.wrap(text, LABEL_LINE, break_long_words=False, break_on_hyphens=False)
    lines = [line[at : at + 24] for line in lines for at in range(0, len(line), 24)]
    return "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")


def _size(label: str) -> Size:
    lines = label.splitlines()
    return LETTER[0] * max(map(len, lines), default=0), LETTER[1] * len(lines)


def _edge(edge: Edge, label: str, scale: Scale | None, bend: float) -> Drawing:
    curve = {
        "enabled": True,
        "type": "curvedCW" if bend > 0 else "curvedCCW",
        "roundness": abs(bend),
    }
    return {
        "id": f"edge:{edge.path[0]}",
        "from": f"state:{edge.source}",
        "to": f"state:{edge.target}",
        "label": label,
        "color": scale.at(float(scale.position(edge.value))) if scale else GREY,
        "width": 3,
        "smooth": curve if bend else False,
    }
