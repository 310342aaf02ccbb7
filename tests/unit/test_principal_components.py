"""PCA, by both solvers."""

import numpy as np
import pytest

from gflowstate.analysis.projection import EXACT_FEATURES, fit

WIDTHS = [12, EXACT_FEATURES + 1]


@pytest.mark.parametrize("width", WIDTHS)
def test_the_leading_axes_are_found_whatever_the_scales(width):
    scales = np.r_[1e4, 10, np.full(width - 2, 0.1)]
    features = (1e5 + np.random.default_rng(0).normal(size=(500, width)) * scales).astype("f4")
    fitted = fit(features, None)
    assert fitted.components[:2, :2] == pytest.approx(np.eye(2), abs=0.01)
    assert np.array_equal(fitted.components, fit(features, None).components)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("objects", [1, 3])
def test_a_few_identical_objects_lie_at_the_origin(objects, width):
    features = np.ones((objects, width), np.float32)
    assert fit(features, None).place(features).tolist() == [[0] * 8] * objects


def test_tsne_parts_clusters_and_keeps_fitted_objects_in_place():
    features = np.random.default_rng(0).normal(size=(60, 10)) + 8 * (np.arange(60) % 2)[:, None]
    fitted = fit(features, "tsne")
    xy = fitted.place(features)
    assert fitted.method == "tsne"
    assert np.linalg.norm(xy[::2].mean(0) - xy[1::2].mean(0)) > 4 * xy[::2].std(0).max()
    np.testing.assert_allclose(np.sort(xy, axis=0), np.sort(fitted.embedding, axis=0), atol=1e-3)
