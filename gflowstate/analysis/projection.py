"""Fits a map from features to the plane, which can also place objects that come later."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]

SEED = 0
FIT_OBJECTS = 10_000
"""Beyond this many objects the map is fitted on a subset, and the rest are placed."""
COMPONENTS = 50
KEPT_COMPONENTS = 8
UMAP_LEAST = 10
PLACING_NEIGHBOURS = 5


@dataclass(frozen=True)
class Map:
    """Principal components, and for UMAP the fitted objects in both spaces."""

    mean: Matrix
    components: Matrix
    anchors: Matrix
    embedding: Matrix

    @property
    def method(self) -> str:
        return "features" if len(self.mean) <= 2 else "umap" if len(self.anchors) else "pca"

    def reduce(self, features: Matrix) -> Matrix:
        reduced: Matrix = (features - self.mean) @ self.components
        return reduced

    def place(self, features: Matrix) -> Matrix:
        """Coordinates, of which the first two are drawn; NaN where a feature is not finite."""
        width = 2 if len(self.anchors) else min(KEPT_COMPONENTS, self.components.shape[1])
        placed = np.full((len(features), width), np.nan)
        if features.shape[1] == len(self.mean) > 0:
            usable = np.isfinite(features).all(axis=1)
            reduced = self.reduce(features[usable])
            placed[usable] = (
                self._among_anchors(reduced) if len(self.anchors) else reduced[:, :width]
            )
        return placed

    def _among_anchors(self, reduced: Matrix) -> Matrix:
        anchors = self.anchors.astype(np.float32)
        scores = (anchors**2).sum(1) - 2 * reduced.astype(np.float32) @ anchors.T
        nearest = np.empty((len(reduced), PLACING_NEIGHBOURS), np.int64)
        for column in nearest.T:
            column[:] = scores.argmin(axis=1)
            scores[np.arange(len(scores)), column] = np.inf
        squares = ((self.anchors[nearest] - reduced[:, None]) ** 2).sum(-1) + 1e-30
        weights = (squares.min(axis=1, keepdims=True) / squares) ** 2
        weighted: Matrix = (self.embedding[nearest] * weights[..., None]).sum(1)
        return np.asarray(weighted / weights.sum(axis=1, keepdims=True))


def fit(features: Matrix, neighbours: int | None) -> Map:
    """PCA, or with `neighbours` UMAP on the principal components. Two features stay as they are."""
    features = features[np.isfinite(features).all(axis=1)]
    width = features.shape[1]
    none = np.empty((0, 2))
    if width <= 2 or not len(features):
        return Map(np.zeros(width), np.eye(width, 2), none, none)
    mean = features.mean(axis=0, dtype=np.float64)
    linear = Map(mean, _components((features - mean).astype(np.float32)), none, none)
    if neighbours is None:
        return linear
    anchors = linear.reduce(np.unique(features, axis=0))
    if len(anchors) < UMAP_LEAST:
        return linear
    from umap import UMAP

    with warnings.catch_warnings(action="ignore"):
        umap = UMAP(n_neighbors=min(neighbours, len(anchors) - 1), random_state=SEED, init="pca")
        return Map(mean, linear.components, anchors, umap.fit_transform(anchors))


def _components(centred: Matrix) -> Matrix:
    """The leading principal axes, by subspace iteration; at least two columns."""
    size = min(COMPONENTS + 10, centred.shape[1])
    basis = np.random.default_rng(SEED).standard_normal((centred.shape[1], size), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    inner = (centred @ basis).astype(np.float64)
    axes: Matrix = basis @ np.linalg.eigh(inner.T @ inner)[1][:, ::-1][:, :COMPONENTS]
    signs: Matrix = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return axes * signs
