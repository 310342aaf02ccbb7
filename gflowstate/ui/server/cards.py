"""What a hover card says about an object, a state, a transition, a bin or a finding."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import dag, statistics
from gflowstate.errors import shorten
from gflowstate.plots import bump_chart, small_charts
from gflowstate.plots.labels import abridge, label, number
from gflowstate.queries import subgraph, trajectories, transitions
from gflowstate.queries.snapshot import Snapshot
from gflowstate.run import binned
from gflowstate.ui import metrics
from gflowstate.ui.components import plain
from gflowstate.ui.pictures import shown
from gflowstate.ui.scene import Scene
from gflowstate.ui.settings import key

Card = dict[str, Any]
SUMMARISED_OBJECTS = 5_000
LISTED_ACTIONS = 20


def card(scene: Scene, request: Mapping[str, str]) -> Card:
    """Raises LookupError, TypeError or ValueError for an `item` that names nothing."""
    kind, *parts = request["item"].split(":")
    if kind == "finding":
        found = {bump_chart.token(f): f for f in scene.milestones}[request["item"]]
        pictures = [_drawn(scene.snapshot, state) for state in found.states[:1]]
        return {"title": found.kind.capitalize(), "text": found.message, "pictures": pictures}
    makers: dict[str, Any] = {
        "object": _object,
        "state": _state,
        "transition": _move,
        "edge": _edge,
        "bin": _bin,
    }
    return dict(makers[kind](scene, *map(key, parts)))


def _drawn(snapshot: Snapshot, text: str) -> dict[str, str]:
    return shown(snapshot.environment.render(text))


def _named(snapshot: Snapshot, text: str, samples: pd.DataFrame) -> Card:
    rows = [
        [str(name), shorten(str(value))]
        for name, value in snapshot.environment.attributes(text).items()
        if value is not None
    ]
    rows.append(["Samples ending here", f"{len(samples):,}"])
    if len(samples):
        ends = dict.fromkeys(f"{end:,}" for end in samples["iteration"].agg(["min", "max"]))
        rows.append(["Sampled at", " to ".join(ends)])
        whole = np.zeros(len(samples), np.int64)
        means = {
            name: statistics.mean(whole, samples[name], 1)[0]
            for name in metrics.of_samples(snapshot)[:10]
        }
        rows += [
            [f"{label(name)} (mean)", number(value)]
            for name, value in means.items()
            if not np.isnan(value)
        ]
    drawn = snapshot.environment.render(text)
    return {
        "title": abridge(text, 160),
        "pictures": [shown(drawn)] if drawn.content != text or "\n" in text else [],
        "rows": rows,
    }


def _object(scene: Scene, state: int) -> Card:
    snapshot = scene.snapshot
    (text,) = snapshot.texts(snapshot.locate([state]))
    result = _named(snapshot, text, scene.samples[scene.samples["key"] == state])
    result["rows"] += [
        ["Validation reward", number(r)]
        for r in snapshot.validation["reward"][snapshot.validation["key"] == state]
    ]
    return result


def _graph(scene: Scene) -> Snapshot:
    if scene.graph is None:
        raise LookupError("The merged graph is not built yet.")
    return scene.graph


def _state(scene: Scene, state: int) -> Card:
    graph = _graph(scene)
    samples = graph.within(scene.span)
    result = _named(
        graph, trajectories.texts(graph, [state])[state], samples[samples["key"] == state]
    )
    return result | {"text": "Click to select the trajectories through it."}


def _edge(scene: Scene, source: int, following: int) -> Card:
    (path,) = [path for path in scene.outline.paths if path[:2] == (source, following)]
    return _move(scene, *path)


def _move(scene: Scene, *path: int) -> Card:
    graph, measure = _graph(scene), scene.measure
    moves = dag.moves(path)
    (edge,) = subgraph.edges(graph, [path], measure)
    text = trajectories.texts(graph, [path[0], path[-1]])
    is_stop = path[0] == path[-1] and len(path) == 2
    found = transitions.histories(graph, moves, scene.span, ["log_pf", "log_pb"])
    curves = {}
    for index, name in enumerate(("forward", "backward"), 1):
        x, y = subgraph.chain_history([[found[move][0], found[move][index]] for move in moves])
        curves[name] = pd.Series(y, x)
    history = pd.DataFrame(curves).reset_index(names="iteration")
    rows = []
    if actions := [shorten(action, 50) for action in edge.actions if action]:
        listed = [*actions[:LISTED_ACTIONS], "…"] if len(actions) > LISTED_ACTIONS else actions
        rows.append(["Actions" if len(moves) > 1 else "Action", "\n".join(listed)])
    rows.append(["Steps in range", f"{edge.count:,}"])
    if measure.metric != "frequency":
        rows.append([f"{measure.metric.capitalize()} ({measure.direction})", number(edge.value)])
    return {
        "title": f"{abridge(text[path[0]], 70)} → {'stop' if is_stop else abridge(text[path[-1]], 70)}",
        "pictures": [
            _drawn(graph, text[path[0]]),
            {"text": "stop"} if is_stop else _drawn(graph, text[path[-1]]),
        ],
        "rows": rows,
        "charts": _charts(small_charts.probabilities(history)),
    }


def _bin(scene: Scene, number_of_bin: int) -> Card:
    snapshot, settings = scene.snapshot, scene.settings
    bins = scene.bins
    (row,) = bins[bins["bin"] == number_of_bin].to_dict("records")
    inside = binned(snapshot, settings.across, scene.neighbours)[1] == number_of_bin
    samples = scene.samples[inside[scene.samples["object"]]]
    reference = snapshot.validation[inside[snapshot.validation["object"]]]
    rows = [[name.capitalize(), f"{row[name]:,}"] for name in ("samples", "objects", "validation")]
    coloured = settings.colour if settings.colour in row else "reward"
    for name in dict.fromkeys([coloured, "reward", "loss", "correlation", "imbalance"]):
        if name != "samples" and not np.isnan(row[name]):
            rows.append([label(name), number(row[name])])
        elif name != "samples" and name == coloured:
            rows.append([label(name), f"Undefined. {metrics.why_undefined(snapshot, name, row)}"])
    objects = (
        (samples if len(samples) else reference)["object"].value_counts().index[:SUMMARISED_OBJECTS]
    )
    summary = snapshot.remember(
        ("summary", hash(tuple(objects))),
        lambda: snapshot.environment.summarize(snapshot.texts(objects)),
    )
    return {
        "title": "Hexagon" if len(samples) else "Hexagon (validation objects only)",
        "pictures": [shown(summary)],
        "rows": rows,
        "charts": _charts(
            small_charts.losses(samples),
            small_charts.rewards(samples, reference),
            small_charts.proportion(samples),
        ),
    }


def _charts(*figures: go.Figure) -> list[dict[str, Any]]:
    return [plain(figure) for figure in figures if figure.data]
