"""What the DAG View draws: a selection, the best objects' trajectories, or an expansion."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from gflowstate.analysis.outline import Chains, Outline, expanded, selected
from gflowstate.analysis.placing import Size
from gflowstate.analysis.statistics import Ints
from gflowstate.environments.guarded import Picture
from gflowstate.queries import neighbours
from gflowstate.queries.neighbours import Edge
from gflowstate.ui import network
from gflowstate.ui.scene import Scene

BEST_OBJECTS = 10
ROOM, ENLARGED_ROOM = (760, 300), (1380, 700)
"""Pixels for the drawing in a window of 1440 by 900. In other windows it is scaled."""


def shows_best(scene: Scene) -> bool:
    return scene.settings.selection is None and not scene.settings.from_source


def room(scene: Scene) -> Size | None:
    """None for an expansion, whose nodes would jump between rows as it grows."""
    if scene.settings.selection is None and scene.settings.from_source:
        return None
    return ENLARGED_ROOM if scene.settings.focus == "dag" else ROOM


def chains(scene: Scene) -> Chains:
    graph = scene.graph
    return graph.remember("chains", lambda: Chains(graph.columns), lasting=True)


def best_samples(scene: Scene) -> Ints:
    """For each of the best objects in turn, the sample with the most probable trajectory to it."""

    def find() -> Ints:
        best = scene.run.best(BEST_OBJECTS, iterations=scene.span, novelty=False)["object"]
        samples = scene.samples[scene.samples["object"].isin(best)]
        likeliest = samples.sort_values("log_pf", ascending=False, kind="stable")
        return np.asarray(likeliest.groupby("object")["sample"].first()[best], np.int64)

    return scene.snapshot.remember(("best samples", scene.span), find)


def pictures(scene: Scene, states: list[int]) -> dict[int, Picture]:
    graph = scene.graph
    texts = graph.columns.texts_of(states)
    return dict(zip(states, map(graph.environment.render, texts), strict=True))


def outline(scene: Scene) -> Outline:
    settings, space = scene.settings, room(scene)

    def compute() -> Outline:
        if space is None:
            merge = settings.merge is not False
            return expanded(chains(scene), settings.expansion, scene.span, merge, settings.budget)

        def zoom_of(tried: Outline) -> float:
            actions = [scene.graph.columns.labels(path) for path in tried.paths]
            return network.zoom(tried, actions, pictures(scene, tried.states), space)

        samples = scene.selected
        if samples is None or shows_best(scene):
            samples = best_samples(scene)
        zoom = zoom_of if settings.readable else None
        return selected(
            chains(scene), samples, settings.merge, settings.budget, zoom, shows_best(scene)
        )

    return scene.graph.remember(("outline", _key(scene)), compute)


def edges(scene: Scene) -> list[Edge]:
    """With a selection, the counts are of its steps alone."""

    def compute() -> list[Edge]:
        drawn = outline(scene)
        found = neighbours.edges(scene.graph, drawn.paths, scene.measure)
        if scene.settings.selection is None or drawn.counts is None:
            return found
        is_counted = scene.measure.metric == "frequency"
        return [
            replace(edge, count=count, value=count if is_counted else edge.value)
            for edge, count in zip(found, drawn.counts, strict=True)
        ]

    return scene.graph.remember(("edges", _key(scene), scene.measure), compute)


def _key(scene: Scene) -> Hashable:
    s = scene.settings
    subject = scene.selection_key, s.selection, s.from_source and s.expansion
    return subject, scene.span, s.merge, s.budget, s.readable, room(scene)
