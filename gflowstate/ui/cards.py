"""What a hover card says about an object, a state, a transition, a bin or a finding."""

from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis import dag, statistics
from gflowstate.analysis.statistics import Floats
from gflowstate.errors import shorten
from gflowstate.queries import subgraph, trajectories, transitions
from gflowstate.queries.snapshot import Snapshot
from gflowstate.run import binned
from gflowstate.ui import colours, metrics
from gflowstate.ui.colours import number
from gflowstate.ui.figures import common, ranking
from gflowstate.ui.figures.common import Figure, Trace
from gflowstate.ui.scene import Scene
from gflowstate.ui.view import key

Card = dict[str, Any]
SUMMARISED_OBJECTS = 5_000
BLUE, ORANGE = colours.CATEGORIES[:2]


def card(scene: Scene, token: str) -> Card:
    """Raises LookupError, TypeError or ValueError for a token that names nothing."""
    kind, *parts = token.split(":")
    if kind == "finding":
        (found,) = [f for f in scene.milestones if ranking.token(f) == token][:1]
        return {
            "title": found.kind.capitalize(),
            "text": found.message,
            "pictures": [_drawn(scene.snapshot, s) for s in found.states[:1]],
        }
    makers: dict[str, Any] = {
        "object": _object,
        "state": _state,
        "move": _move,
        "edge": _edge,
        "bin": _bin,
    }
    return dict(makers[kind](scene, *map(key, parts)))


def _drawn(snapshot: Snapshot, text: str) -> dict[str, str]:
    return common.picture(snapshot.environment.render(text))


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
            [f"{metrics.label(name)} (mean)", number(value)]
            for name, value in means.items()
            if not np.isnan(value)
        ]
    drawn = snapshot.environment.render(text)
    return {
        "title": common.abridge(text, 160),
        "pictures": [common.picture(drawn)] * (drawn.content != text or "\n" in text),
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
    data = []
    for index, (name, colour) in enumerate((("forward", BLUE), ("backward", ORANGE)), 1):
        x, y = subgraph.chain_history([[found[move][0], found[move][index]] for move in moves])
        if len(x):
            data.append(_curve(x, y, colour, name=name))
    actions = [shorten(action, 50) for action in edge.actions if action]
    rows = [
        ["Action" + "s" * (len(moves) > 1), "\n".join(actions[:20] + ["…"] * (len(actions) > 20))]
    ] * bool(actions)
    rows += [["Steps in range", f"{edge.count:,}"]]
    rows += [[f"{measure.metric.capitalize()} ({measure.direction})", number(edge.value)]] * (
        measure.metric != "frequency"
    )
    return {
        "title": f"{common.abridge(text[path[0]], 70)} → {'stop' if is_stop else common.abridge(text[path[-1]], 70)}",
        "pictures": [
            _drawn(graph, text[path[0]]),
            {"text": "stop"} if is_stop else _drawn(graph, text[path[-1]]),
        ],
        "rows": rows,
        "charts": [_chart(data, "Iteration", "Probability", legend=True)] * bool(data),
    }


def _bin(scene: Scene, number_of_bin: int) -> Card:
    snapshot, view = scene.snapshot, scene.view
    bins = scene.cached(scene.run.bins, scene.span, view.across, scene.neighbours)
    (row,) = bins[bins["bin"] == number_of_bin].to_dict("records")
    inside = binned(snapshot, view.across, scene.neighbours)[1] == number_of_bin
    samples = scene.samples[inside[scene.samples["object"]]]
    reference = snapshot.validation[inside[snapshot.validation["object"]]]
    rows = [[name.capitalize(), f"{row[name]:,}"] for name in ("samples", "objects", "validation")]
    shown = view.colour if view.colour in row else "reward"
    for name in dict.fromkeys([shown, "reward", "loss", "correlation", "imbalance"]):
        if name != "samples" and (name == shown or not np.isnan(row[name])):
            rows.append(
                [
                    metrics.label(name),
                    f"Undefined. {metrics.why_undefined(snapshot, name, row)}"
                    if np.isnan(row[name])
                    else number(row[name]),
                ]
            )
    objects = (
        (samples if len(samples) else reference)["object"].value_counts().index[:SUMMARISED_OBJECTS]
    )
    summary = snapshot.remember(
        ("summary", hash(tuple(objects))),
        lambda: snapshot.environment.summarize(snapshot.texts(objects)),
    )
    return {
        "title": "Hexagon" if len(samples) else "Hexagon (validation objects only)",
        "pictures": [common.picture(summary)],
        "rows": rows,
        "charts": [
            chart
            for chart in (_losses(samples), _rewards(samples, reference), _proportion(samples))
            if chart
        ],
    }


def _losses(samples: pd.DataFrame) -> Figure | None:
    known = samples[np.isfinite(samples["loss"])]
    if known.empty:
        return None
    curve = _curve(statistics.floats(known["iteration"]), statistics.floats(known["loss"]), BLUE)
    return _chart([curve], "Iteration", "Loss", log=colours.Scale.over(curve["y"]).log)


def _rewards(samples: pd.DataFrame, reference: pd.DataFrame) -> Figure | None:
    logs = [table["log_reward"][np.isfinite(table["log_reward"])] for table in (samples, reference)]
    if not sum(map(len, logs)):
        return None
    edges = np.histogram_bin_edges(np.concatenate(logs).round(9), 12)
    data = [
        {
            "type": "bar",
            "x": (edges[1:] + edges[:-1]) / 2,
            "y": np.histogram(values.round(9), edges)[0] / len(values),
            "name": name,
            "marker": {"color": colour},
        }
        for values, name, colour in zip(
            logs, ("samples", "validation"), (BLUE, ORANGE), strict=True
        )
        if len(values)
    ]
    return _chart(data, "Log reward", "Share", legend=True)


def _proportion(samples: pd.DataFrame) -> Figure | None:
    samples = samples.iloc[statistics.spaced(len(samples), 400)]
    y, title = statistics.log_flow(samples), "log P_F − log P_B"
    if np.isnan(y).all():
        y, title = statistics.floats(samples["log_pf"]), "log P_F alone"
    dots = common.markers(
        samples["log_reward"].to_numpy(), y, {"size": 4, "color": BLUE, "opacity": 0.5}
    )
    return (
        None
        if np.isnan(y).all()
        else _chart([dots], "Log reward" + " (400 samples)" * (len(y) == 400), title)
    )


def _curve(x: Floats, y: Floats, colour: str, **extra: Any) -> Trace:
    """Means over at most 120 pools of iterations."""
    pools = np.unique(common.pool(x, (int(x.min()), int(x.max())), 120), return_inverse=True)[1]
    x, y = (statistics.mean(pools, values, pools.max() + 1) for values in (x, y))
    return common.lines(x, y, colour, **extra) | {"mode": "lines+markers", "marker": {"size": 3}}


def _chart(data: list[Trace], x: str, y: str, legend: bool = False, log: bool = False) -> Figure:
    layout = {
        "xaxis": {"title": {"text": x, "standoff": 2}, "nticks": 5},
        "yaxis": {
            "title": {"text": y, "standoff": 2},
            "nticks": 4,
            "type": "log" if log else "linear",
            "exponentformat": "power",
        },
        "showlegend": legend,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "font": {"size": 10},
        "margin": {"t": 22},
    }
    return common.figure(data, layout)
