"""What a hover card says about an object, a state, a transition, a bin or a finding."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import NONE, Span
from gflowstate.analysis.statistics import Ints
from gflowstate.errors import shorten
from gflowstate.plots import bump_chart, small_charts
from gflowstate.plots.labels import abridge, figure, label, number
from gflowstate.queries import neighbours
from gflowstate.queries.derived import binned
from gflowstate.queries.snapshot import Snapshot
from gflowstate.ui import metrics
from gflowstate.ui.components import plain
from gflowstate.ui.drawn import edges as drawn_edges
from gflowstate.ui.heatmap_rows import REGRESSED, ActionRows
from gflowstate.ui.pictures import shown
from gflowstate.ui.scene import Scene
from gflowstate.ui.settings import numbered

Card = dict[str, Any]
BEST_OBJECTS = 3
SUMMARISED_OBJECTS = 5_000
LISTED_ACTIONS = 20


def card(scene: Scene, request: Mapping[str, str]) -> Card:
    """Raises LookupError or ValueError for an `item` that names nothing."""
    kind, _, which = request["item"].partition(":")
    if kind == "finding":
        found = bump_chart.tokens(scene.milestones)[request["item"]]
        pictures = [_drawn(scene.snapshot, state) for state in found.states[:1]]
        return {"title": found.kind.capitalize(), "text": found.message, "pictures": pictures}
    if kind == "bin":
        return _bin(scene, int(which))
    if kind == "object":
        return _object(scene, numbered(which, scene.columns.size("states")))
    if kind == "state":
        return _state(scene, numbered(which, scene.graph.columns.size("states")))
    if kind == "transition":
        path = (numbered(which, scene.graph.columns.size("transitions")),)
        return _edge(scene, neighbours.edges(scene.graph, [path], scene.measure)[0], "in range")
    if kind in ("action", "kind"):
        return _action(scene, f"{kind}s", int(which))
    if kind == "edge":
        edge = {edge.path[0]: edge for edge in drawn_edges(scene)}[int(which)]
        return _edge(scene, edge, "in the selection" if scene.settings.selection else "in range")
    raise LookupError(kind)


def _drawn(snapshot: Snapshot, text: str) -> dict[str, str]:
    return shown(snapshot.environment.render(text))


def _named(snapshot: Snapshot, state: int, span: Span, among: Ints | None = None) -> Card:
    (text,), samples = snapshot.columns.texts_of([state]), snapshot.columns.within(span)
    samples = samples[samples["key"] == state]
    if among is not None:
        samples = samples[samples["sample"].isin(among)]
    attributes = snapshot.environment.attributes(text).items()
    rows = [[str(name), shorten(str(value))] for name, value in attributes if value is not None]
    which = "Samples" if among is None else "Selected samples"
    rows.append([f"{which} ending here", f"{len(samples):,}"])
    if len(samples):
        ends = dict.fromkeys(f"{end:,}" for end in samples["iteration"].agg(["min", "max"]))
        rows.append(["Sampled at", " to ".join(ends)])
        for name in metrics.of_samples(snapshot)[:10]:
            (mean,) = statistics.mean(np.zeros(len(samples), np.int64), samples[name], 1)
            if not np.isnan(mean):
                rows.append([f"{label(name)} (mean)", figure(name, mean)])
    drawn = snapshot.environment.render(text)
    return {
        "title": abridge(text, 160),
        "pictures": [shown(drawn)] if drawn.content != text or "\n" in text else [],
        "rows": rows,
        "text": metrics.reward_notice(snapshot) if len(samples) else "",
    }


def _object(scene: Scene, state: int) -> Card:
    result, validation = _named(scene.snapshot, state, scene.span), scene.columns.validation
    name = metrics.reward(scene.snapshot)
    rewards = validation[name][validation["key"] == state]
    result["rows"] += [[f"Validation {label(name).lower()}", figure(name, x)] for x in rewards]
    return result


def _state(scene: Scene, state: int) -> Card:
    hint = "Click to select the trajectories through it."
    return _named(scene.graph, state, scene.span, scene.selected) | {"text": hint}


def _edge(scene: Scene, edge: neighbours.Edge, counted: str) -> Card:
    graph, measure, path = scene.graph, scene.measure, edge.path
    source, target = graph.columns.texts_of([edge.source, edge.target])
    if len(path) == 1:
        history = (scene.merged or scene.run).history(source, target, scene.span)
        history = history.loc[[action == edge.actions[0] for action in history["action"]]]
    else:
        chain = graph.index.histories(list(path), scene.span).product()
        curves = {"forward": np.exp(chain.log_pf), "backward": np.exp(chain.log_pb)}
        history = pd.DataFrame({"iteration": chain.iterations, **curves})
    is_stop = edge.target == NONE
    is_density = not is_stop and _is_continuous(scene, target, history)
    quantity = "Density" if is_density else "Probability"
    rows = []
    if actions := [shorten(action, 50) for action in edge.actions if action]:
        listed = [*actions[:LISTED_ACTIONS], "…"] if len(actions) > LISTED_ACTIONS else actions
        rows.append(["Actions" if len(path) > 1 else "Action", "\n".join(listed)])
    rows.append([f"Steps {counted}", f"{edge.count:,}"])
    if measure.metric != "frequency":
        name = quantity if measure.metric == "probability" else measure.metric.capitalize()
        rows.append([f"{name} ({measure.direction})", number(edge.value)])
    end = {"text": "stop"} if is_stop else _drawn(graph, target)
    return {
        "title": f"{abridge(source, 70)} → {'stop' if is_stop else abridge(target, 70)}",
        "pictures": [_drawn(graph, source), end],
        "rows": rows,
        "charts": _charts(small_charts.probabilities(history, quantity)),
    }


def _is_continuous(scene: Scene, target: str, history: pd.DataFrame) -> bool:
    """Whether a move has a density: it exceeds 1, or it changes what a lower precision rounds."""
    if (history["forward"] > 1 + metrics.ROUNDING).any():
        return True
    environment = scene.snapshot.environment
    if not environment.precisions:
        return False
    # A merged state is rounded already, so it is compared with a finer spelling too.
    ends = min(environment.precisions), max(environment.precisions)
    return any(environment.coarsen(target, precision) != target for precision in ends)


def _action(scene: Scene, by: str, code: int) -> Card:
    actions = ActionRows(scene, by)
    row = actions.table(scene.settings.action_metric in REGRESSED).loc[code].to_dict()
    quantity = "Probability or density" if metrics.has_densities(scene.snapshot) else "Probability"
    rows = [
        ["Steps in range", f"{row['count']:,}"],
        [f"{quantity} ({scene.settings.direction})", number(row["probability"])],
    ]
    if "bias" in row:
        rows.append(["Bias", f"{number(row['bias'])} ± {number(row['bias_error'])}"])
        rows.append(["Reward effect", number(row["reward_effect"])])
    charts = [
        small_charts.shares(actions.cells(np.array([code]), by_depth)[0], across)
        for by_depth, across in ((False, "Iteration"), (True, "Depth"))
    ]
    return {"title": abridge(row["action"], 160), "rows": rows, "charts": _charts(*charts)}


def _best(scene: Scene, samples: pd.DataFrame) -> list[dict[str, str]]:
    name = metrics.reward(scene.snapshot)
    best = samples.groupby("key")[name].max().nlargest(BEST_OBJECTS)
    return [
        _drawn(scene.snapshot, text) | {"caption": f"{label(name)} {figure(name, value)}"}
        for text, value in zip(scene.columns.texts_of(best.index), best, strict=True)
    ]


def _bin(scene: Scene, number_of_bin: int) -> Card:
    snapshot, settings, bins = scene.snapshot, scene.settings, scene.bins
    (row,) = bins[bins["bin"] == number_of_bin].to_dict("records")
    inside = binned(snapshot, settings.across, scene.neighbours)[1] == number_of_bin
    samples = scene.samples[inside[scene.samples["object"]]]
    reference = scene.columns.validation[inside[scene.columns.validation["object"]]]
    rows = [[name.capitalize(), f"{row[name]:,}"] for name in ("samples", "objects", "validation")]
    reward = metrics.reward(snapshot)
    coloured = settings.colour if settings.colour in metrics.of_bins(snapshot) else reward
    for name in dict.fromkeys([coloured, reward, "loss", "correlation", "imbalance"]):
        if name != "samples" and not np.isnan(row[name]):
            rows.append([label(name), figure(name, row[name])])
        elif name != "samples" and name == coloured:
            rows.append([label(name), f"Undefined. {metrics.why_undefined(snapshot, name, row)}"])
    members = samples if len(samples) else reference
    objects = members["object"].value_counts().index[:SUMMARISED_OBJECTS]
    summary = snapshot.remember(
        ("summary", hash(tuple(objects))),
        lambda: snapshot.environment.summarize(scene.columns.object_texts(objects)),
    )
    return {
        "title": "Hexagon" if len(samples) else "Hexagon (validation objects only)",
        "shelves": [
            {"title": "Best objects", "items": _best(scene, members)},
            {"title": "Typical of this hexagon", "items": [shown(summary)]},
        ],
        "text": metrics.reward_notice(snapshot),
        "rows": rows,
        "charts": _charts(
            small_charts.losses(samples),
            small_charts.rewards(samples, reference),
            small_charts.proportion(samples),
        ),
    }


def _charts(*figures: go.Figure) -> list[dict[str, Any]]:
    return [plain(figure) for figure in figures if figure.data]
