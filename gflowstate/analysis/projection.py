"""Fits a map from features to the plane, which can also place objects that come later."""

import warnings
from dataclasses import dataclass
from typing import Any, Final, Literal

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Matrix = NDArray[Any]
Method = int | Literal["tsne"] | None
"""UMAP with so many neighbours, t-SNE, or with None PCA."""

TSNE: Final = "tsne"
PERPLEXITY = 30
SEED = 0
FIT_OBJECTS = 10_000
"""Beyond this many objects the map is fitted on a subset, and the rest are placed."""
COMPONENTS = 50
KEPT_COMPONENTS = 8
EXACT_FEATURES = 600
"""Beyond this many features, a randomised PCA is quicker than the exact one."""
UMAP_LEAST = 10
UMAP_EPOCHS = 200
PLACING_NEIGHBOURS = 5


@dataclass(frozen=True)
class Map:
    """Principal components, and for UMAP and t-SNE the fitted objects in both spaces."""

    mean: Matrix
    components: Matrix
    anchors: Matrix
    embedding: Matrix
    is_tsne: bool = False

    @property
    def method(self) -> str:
        if len(self.anchors):
            return TSNE if self.is_tsne else "umap"
        return "features" if len(self.mean) <= 2 else "pca"

    def reduce(self, features: Matrix) -> Matrix:
        return np.asarray((features - self.mean) @ self.components)

    def place(self, features: Matrix) -> Matrix:
        """Coordinates, of which the first two are drawn; NaN where a feature is not finite."""
        width = 2 if len(self.anchors) else min(KEPT_COMPONENTS, self.components.shape[1])
        placed = np.full((len(features), width), np.nan)
        usable = np.isfinite(features).all(axis=1)
        if features.shape[1] == len(self.mean) > 0 and usable.any():
            reduced = self.reduce(features[usable])
            placed[usable] = (
                self._among_anchors(reduced) if len(self.anchors) else reduced[:, :width]
            )
        return placed

    def _among_anchors(self, reduced: Matrix) -> Matrix:
        from sklearn.neighbors import KNeighborsRegressor

        # Weights this steep keep a fitted object in its own place.
        nearest = KNeighborsRegressor(
            PLACING_NEIGHBOURS, weights=lambda distance: (distance + 1e-15) ** -4, algorithm="brute"
        )
        with threadpool_limits(1, "blas"):  # idle BLAS threads spin, and halve the search's speed
            return np.asarray(nearest.fit(self.anchors, self.embedding).predict(reduced))


def fit(features: Matrix, neighbours: Method) -> Map:
    """UMAP and t-SNE work on the principal components. Two features stay as they are."""
    features = features[np.isfinite(features).all(axis=1)]
    width = features.shape[1]
    none = np.empty((0, 2))
    if width <= 2 or not len(features):
        return Map(np.zeros(width), np.eye(width, 2), none, none)
    linear = Map(features.mean(axis=0, dtype=np.float64), _components(features), none, none)
    if neighbours is None:
        return linear
    anchors = linear.reduce(np.unique(features, axis=0))
    if len(anchors) < UMAP_LEAST:
        return linear
    if neighbours == TSNE:
        from sklearn import manifold

        perplexity = min(PERPLEXITY, (len(anchors) - 1) / 3)
        embedding = manifold.TSNE(perplexity=perplexity, random_state=SEED).fit_transform(anchors)
        return Map(linear.mean, linear.components, anchors, embedding, is_tsne=True)
    return Map(linear.mean, linear.components, anchors, _umap(anchors, neighbours))


def _umap(points: Matrix, neighbours: int) -> Matrix:
    """UMAP's own search for neighbours takes far longer to compile than an exact one to run."""
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    neighbours = min(neighbours, len(points) - 1)
    with threadpool_limits(1, "blas"):
        search = NearestNeighbors(n_neighbors=neighbours, algorithm="brute").fit(points)
        distances, nearest = search.kneighbors(points)
    umap = UMAP(
        neighbours,
        n_epochs=UMAP_EPOCHS,
        init="pca",
        random_state=SEED,
        precomputed_knn=(nearest, distances.astype(np.float32)),
        force_approximation_algorithm=True,  # or it ignores them for few points
    )
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(umap.fit_transform(points))


def _components(features: Matrix) -> Matrix:
    """The leading principal axes, as columns; zero beyond what the objects can span."""
    from sklearn.decomposition import PCA  # takes a second, and two features need none of it

    size = min(COMPONENTS, *features.shape)
    if features.shape[1] <= EXACT_FEATURES and len(features) > 1:
        pca = PCA(size, svd_solver="covariance_eigh")
        # A covariance squares the features' scales and offsets, so it needs the precision.
        features = features - features.mean(axis=0, dtype=np.float64)
    else:
        pca = PCA(size, svd_solver="randomized", iterated_power=3, random_state=SEED)
    # Identical objects have no variance to share out; NumPy's and SciPy's threads would compete.
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        axes = pca.fit(features).components_.T
    return np.pad(axes, [(0, 0), (0, min(COMPONENTS, len(axes)) - size)])
