import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist

from qsvd.learn.estimators.tiles.envelope import (
    MISSING,
    assign_bins,
    expand_bins,
    fit_envelopes,
    pool_into_bins,
)
from qsvd.learn.estimators.tiles.prototypes import find_nearest, fit_prototypes


@pytest.mark.parametrize("seed", range(40))
def test_bins_hold_the_maximum_of_their_cells(seed):
    rng = np.random.default_rng(seed)
    maps, shape = rng.random((2, *rng.integers(1, 70, 2)), "f4"), rng.integers(1, 33, 2).tolist()
    rows, columns = map(assign_bins, maps.shape[1:], shape)
    expected = np.full((2, *shape), -1, "f4")
    np.maximum.at(expected, (slice(None), rows[:, None], columns), maps)
    actual = pool_into_bins(maps, shape)
    assert_array_equal(actual[expected >= 0], expected[expected >= 0])
    assert_array_equal(expand_bins(actual, maps.shape[1:]), expected[:, rows][:, :, columns])


def test_borders_of_any_size_share_their_bins():
    for cell_count in (9, 32, 500):
        bins = assign_bins(cell_count, 32)
        assert [*bins[:3], *bins[-3:]] == [0, 1, 2, 29, 30, 31]


@pytest.mark.parametrize("count", [2, 3, 20, 36, 101])
@pytest.mark.parametrize("shape", [(3, 6, 7), (2, 1, 2), (1, 2, 1), (1, 1, 1)])
def test_envelope_is_the_quantile_of_the_dilated_tables(count, shape):
    tables, folds = np.random.default_rng(0).random((count, *shape), "f4"), np.arange(count) % 3
    envelopes = fit_envelopes(tables, folds, 3)
    assert len(envelopes) == 4
    for fold, envelope in enumerate(envelopes):
        dilated = ndimage.maximum_filter(tables[folds != fold], (1, 1, 3, 3))
        expected = np.quantile(dilated, 0.97, axis=0)
        expected = expected.clip(np.quantile(expected, 0.35, axis=(1, 2), keepdims=True))
        assert_allclose(envelope, expected, rtol=1e-6)


def test_bins_outside_the_masks_get_the_level_of_the_others():
    tables = np.full((20, 1, 12, 12), MISSING, "f4")
    tables[..., :2, :2] = 3
    assert_array_equal(fit_envelopes(tables, np.arange(20) % 2, 2), 3)


def test_prototypes_are_cluster_means_and_the_search_is_exact():
    points = np.random.default_rng(0).normal(size=(300, 5)).astype("f4")
    prototypes = fit_prototypes(points, 20)
    assert_array_equal(find_nearest(points, prototypes), cdist(points, prototypes).argmin(axis=1))
    assert_allclose(fit_prototypes(points, 1), [points.mean(axis=0)], atol=1e-6)
    assert fit_prototypes(np.ones((50, 5), "f4"), 20).shape == (1, 5)
