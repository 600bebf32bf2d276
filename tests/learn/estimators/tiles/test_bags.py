import numpy as np
import pytest

from qsvd.learn.estimators.tiles.bags import draw_bag


def test_bag_has_fixed_size_and_only_valid_tiles():
    rng, bag_sizes = np.random.RandomState(0), set()
    for grid_size in (2, 9, 200):
        scores = rng.normal(size=(grid_size, grid_size))
        scores[0] = -np.inf
        bag = draw_bag(scores.reshape(-1, 1), np.zeros(scores.shape, np.int8), scores, rng)
        assert np.isfinite(bag.features).all()
        assert bag.features.max() == scores.max()
        assert bag.tile_weights.sum() == pytest.approx(1)
        bag_sizes.add(len(bag.features))
    assert len(bag_sizes) == 1


def test_bag_starts_with_the_highest_tiles_and_then_the_other_peaks():
    rng = np.random.RandomState(0)
    scores = rng.randint(50, size=(30, 30)).astype(float)
    features, labels = np.arange(900).reshape(-1, 1), np.zeros(scores.shape, np.int8)
    ranked = np.argsort(-scores.ravel(), kind="stable")
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(scores, 1), (3, 3))
    peaks = [k for k in ranked[24:] if scores.flat[k] == windows[divmod(k, 30)].max()]
    tiles = draw_bag(features, labels, scores, rng).features.ravel().tolist()
    assert tiles[:48] == [*ranked[:24], *peaks[:24]]
    assert set(tiles[:48]).isdisjoint(tiles[48:])
