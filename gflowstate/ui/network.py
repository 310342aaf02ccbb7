"""A part of the graph as placed nodes and edges for vis-network."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gflowstate.analysis.dag import Pair, layout
from gflowstate.analysis.outline import Outline
from gflowstate.environments.guarded import Picture
from gflowstate.plots.colours import GREY, Scale
from gflowstate.plots.labels import abridge, number
from gflowstate.queries.neighbours import Edge
from gflowstate.ui.pictures import shown

Drawing = dict[str, Any]

PICTURE_SIDE = 72
VIEW_BOX = re.compile(r"viewBox=['\"][-\d.]+[ ,]+[-\d.]+[ ,]+(\d[\d.]*)[ ,]+(\d[\d.]*)")


def network(
    outline: Outline,
    edges: Sequence[Edge],
    pictures: Mapping[int, Picture],
    scale: Scale | None,
    title: str = "",
) -> Drawing:
    """A state that has children gets a helper node: it counts the hidden ones, or collapses it."""
    row = {state: index for index, state in enumerate(outline.states)}
    parents = {source for source, _ in outline.ends}
    helped = [state for state, hidden in outline.hidden.items() if hidden or state in parents]
    nodes = [{"id": f"state:{state}", **_look(pictures[state])} for state in outline.states]
    extent = [max((node["extent"][axis] for node in nodes), default=0) for axis in (0, 1)]
    counted = [state for state in helped if outline.hidden[state]]
    nodes += [
        {"id": f"more:{state}", "label": f"+{outline.hidden[state]:,}", "group": "more"}
        for state in counted
    ]
    links = [(row[a], row[b]) for a, b in outline.ends]
    links += [(row[state], len(row) + index) for index, state in enumerate(counted)]
    places = layout(range(len(nodes)), links)
    layers = 1 + max((layer for layer, _ in places.values()), default=0)
    drawn = [
        _edge(edge, scale, bend) for edge, bend in zip(edges, _bends(outline.ends), strict=True)
    ]
    room = max((len(edge["label"]) for edge in drawn), default=0) * 6 + (60 if layers < 12 else 36)
    # A long drawing is small on screen and has height to spare, which lengthens its edges.
    pitch = extent[1] + (18 if layers < 12 else 70)
    for index, node in enumerate(nodes):
        node |= {
            "x": places[index][0] * (extent[0] + room),
            "y": round(places[index][1] * pitch),
        }
    for state in helped:
        if state in parents:
            owner = nodes[row[state]]
            nodes.append(
                {
                    "id": f"less:{state}",
                    "label": "−",
                    "group": "less",
                    "x": owner["x"] + owner["extent"][0] // 2,
                    "y": owner["y"] - owner["extent"][1] // 2,
                }
            )
    drawn += [
        {
            "id": f"hidden:{state}",
            "from": f"state:{state}",
            "to": f"more:{state}",
            "dashes": True,
            "color": GREY,
            "arrows": "",
            "width": 1,
        }
        for state in counted
    ]
    legend = scale and {
        "title": scale.titled(title),
        "colours": scale.colours,
        "ends": [number(scale.low), number(scale.high)],
    }
    size = dict(zip(("width", "height"), extent, strict=True))
    return {"nodes": nodes, "edges": drawn, "legend": legend, "extent": size}


def _look(drawn: Picture) -> Drawing:
    look = shown(drawn, lines=9, length=26)
    if "image" in look:
        box = VIEW_BOX.search(drawn.content)
        aspect = min(6.0, max(0.2, float(box[1]) / (float(box[2]) or 1))) if box else 1.0
        extent = (round(PICTURE_SIDE * max(1, aspect)), round(PICTURE_SIDE / min(1, aspect)))
        return {"group": "picture", "image": look["image"], "extent": extent}
    rows = look["text"].splitlines()
    return {
        "group": "text",
        "label": look["text"],
        "extent": (9 * max(map(len, rows)) + 14, 15 * len(rows) + 14),
    }


def _bends(ends: Sequence[Pair]) -> list[float]:
    """Edges that join the same two states fan out to both sides; any other is straight, at 0."""
    total, seen, bends = Counter(ends), Counter[Pair](), []
    for pair in ends:
        bends.append((seen[pair] - (total[pair] - 1) / 2) * min(0.45, 1.6 / total[pair]))
        seen[pair] += 1
    return bends


def _edge(edge: Edge, scale: Scale | None, bend: float) -> Drawing:
    actions = [abridge(action, 22) for action in edge.actions if action]
    steps = len(edge.actions)
    label = " ".join(actions)
    if steps > 1:
        label = (
            f"{label} ({steps} steps)".strip()
            if len(label) <= 24
            else f"{actions[0]} … ({steps} steps)"
        )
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
