"""Places a layered graph on a screen: in rows that wind like a snake, with edges that miss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gflowstate.analysis import dag
from gflowstate.analysis.dag import Pair
from gflowstate.analysis.statistics import Floats

Size = tuple[float, float]

LANE_GAP = 14
LEAST_GAP = 44
LARGEST_ZOOM = 1.2
WRAP_GAIN = 1.12
"""A further row must enlarge the drawing by this factor."""
BULGES = np.array([0, 20, 40, 60, 80, 100, 120, 145, 170, 200, 240, 290])
"""How far an edge's middle may be moved aside."""
ALONG = np.linspace(0.05, 0.95, 25)[:, None]
ROUTED_EDGES = 400
"""In a larger drawing, only edges that join the same two nodes make way for each other."""


@dataclass(frozen=True)
class Placing:
    xy: Floats
    """Of the shape (nodes, 2)."""
    layers: list[int]
    zoom: float
    """At which it fills the room."""


def place(nodes: int, edges: Sequence[Pair], node: Size, label: Size, room: Size | None) -> Placing:
    """`node` and `label` are the largest sizes. Without `room`, the layers form one row."""
    places = dag.layout(range(nodes), edges)
    layer, across = np.array([places[index] for index in range(nodes)]).reshape(-1, 2).T
    layers = int(layer.max(initial=0)) + 1
    gap, lane = max(LEAST_GAP, label[0] + 22), max(node[1], label[1] * 2) + LANE_GAP
    width, height = room or (math.inf, math.inf)

    def wound(columns: int) -> Placing:
        row, column = np.divmod(layer.astype(int), columns)
        x = np.where(row % 2, columns - 1 - column, column) * (node[0] + gap)
        y, top = across * lane, 0.0
        for number in range(row.max(initial=0) + 1):
            own = row == number
            y[own] += top - y[own].min(initial=np.inf)
            below = (
                y[own].max(initial=0) + node[1] + max(LEAST_GAP + 6 * bool(label[0]), label[1] + 26)
            )
            # An edge must be long enough to swing its label clear of the other lanes.
            top = (
                max(below, top + 1.2 * (node[0] + label[0]))
                if nodes > layers and label[0]
                else below
            )
        # Where a row of several lanes turns, its edges swing out to the side.
        swing = (node[0] / 2 + label[0]) * min(2, row.max()) if nodes > layers else 0
        wide = x.max(initial=0) + max(node[0], label[0]) + swing
        zoom = min(LARGEST_ZOOM, width / wide, height / (y.max(initial=0) + lane))
        return Placing(np.column_stack([x, y]), layer.astype(int).tolist(), zoom)

    best = wound(layers)
    for rows in range(2, min(layers // 2, 30) + 1):
        if (other := wound(math.ceil(layers / rows))).zoom > WRAP_GAIN * best.zoom:
            best = other
    return best


def route(
    xy: Floats, sizes: Floats, edges: Sequence[Pair], labels: Sequence[Size]
) -> tuple[Floats, Floats]:
    """Each edge's bend, and its label's middle. It bends as little as will clear nodes and labels.

    A bend is vis-network's roundness, clockwise above 0. `sizes` are the nodes'.
    """
    bends, middles = np.zeros(len(edges)), np.zeros((len(edges), 2))
    boxes = np.maximum(np.array(labels, float).reshape(-1, 2), 12)
    ends = np.array(edges, int).reshape(-1, 2)
    lengths = np.hypot(*(xy[ends[:, 1]] - xy[ends[:, 0]]).T)
    order, centre = np.argsort(lengths, kind="stable"), (xy.min(0) + xy.max(0)) / 2
    for count, edge in enumerate(order):
        (a, b), earlier = ends[edge], order[:count]
        others = np.setdiff1d(np.arange(len(xy) if len(edges) <= ROUTED_EDGES else 0), [a, b])
        twins = earlier[(np.sort(ends[earlier]) == np.sort(ends[edge])).all(axis=1)]
        if len(edges) > ROUTED_EDGES:
            earlier = twins
        sides = sorted((1, -1), key=lambda side: -_reach(xy[a], xy[b], side, centre))
        # Edges that only cross need room for their labels, and no wide detour.
        tried = []
        for bend in _bends(lengths[edge], sides):
            curve = _curve(xy[a], xy[b], bend)
            middle = curve[len(curve) // 2]
            if not bend and xy[a, 0] != xy[b, 0]:
                middle = middle - (0, lift(labels[edge]))
            through = (np.abs(curve[:, None] - xy[others]) < sizes[others] / 2 + 4).all(2).any(0)
            covers = (np.abs(middle - xy[others]) < (sizes[others] + boxes[edge]) / 2).all(1)
            meets = (np.abs(middle - middles[earlier]) < (boxes[earlier] + boxes[edge]) / 2).all(1)
            hides = bends[twins] == np.where(ends[twins, 0] == a, bend, -bend)
            cost = 9 * hides.sum() + 3 * through.sum() + 2 * covers.sum() + meets.sum()
            if bend and len(twins):  # its label must also clear the straight twin's line
                cost += (np.abs(middle - (xy[a] + xy[b]) / 2) < boxes[edge] / 2 + 12).all()
            tried.append((cost + abs(bend), bend, *middle))
            if not cost:
                break
        _, bends[edge], *middles[edge] = min(tried)
    return bends, middles


def lift(label: Size) -> float:
    """How far a straight edge's label stands above it."""
    return label[1] / 2 + 5


def _bends(length: float, sides: Sequence[int]) -> list[float]:
    # For a gentle curve, the middle moves aside by about 0.45 of length times roundness.
    rounds = BULGES[1:] / max(1.0, 0.45 * length)
    return [0.0, *(side * size for size in rounds[rounds <= 0.9].tolist() for side in sides)]


def _reach(start: Floats, end: Floats, side: int, centre: Floats) -> float:
    """How far from the centre an edge that bends to this side passes."""
    return float(np.hypot(*(_curve(start, end, 0.2 * side)[len(ALONG) // 2] - centre)))


def _curve(start: Floats, end: Floats, bend: float) -> Floats:
    """Points along the quadratic curve that vis-network draws."""
    dx, dy = end[0] - start[0], start[1] - end[1]
    angle = math.atan2(dy, dx) + (0.5 + bend / 2) * math.pi
    reach = (0.5 + abs(bend) / 2) * math.hypot(dx, dy)
    via = start + reach * np.array([math.sin(angle), math.cos(angle)])
    return np.asarray((1 - ALONG) ** 2 * start + 2 * ALONG * (1 - ALONG) * via + ALONG**2 * end)
