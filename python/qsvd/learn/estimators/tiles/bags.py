"""Bags for multiple-instance learning: a fixed-size sample of tiles that represents an image."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.estimators.tiles.dilation import dilate_planes
from qsvd.learn.utils.sampling import split_batches

UNKNOWN, CLEAN, DEFECTIVE = -1, 0, 1

_TOP_COUNT, _PEAK_COUNT, _DEFECTIVE_COUNT, _BAG_SIZE = 24, 24, 16, 96
_CONTRAST_FLOOR = 0.02


class Bags(NamedTuple):
    """One bag of tiles, or several bags stacked along a leading axis."""

    features: NDArray[np.float32]  # Shape (n_tiles, n_features).
    tile_weights: NDArray[np.float32]  # The fraction of the image that each tile represents.
    tile_labels: NDArray[np.int8]  # UNKNOWN, CLEAN or DEFECTIVE for each tile.


def draw_bag(
    features: NDArray[np.float32],
    tile_labels: NDArray[np.int8],
    scores: NDArray[Any],
    random_state: np.random.RandomState,
) -> Bags:
    """Sample the top-scoring tiles, other local maxima of ``scores``, defective and random tiles.

    ``tile_labels`` and ``scores`` are 2-D grids with one cell for each row of ``features``. A tile
    whose score is ``-inf`` is never sampled.
    """
    flat_scores, flat_labels = scores.ravel(), tile_labels.ravel()
    is_valid = flat_scores > -np.inf
    valid = np.flatnonzero(is_valid)
    top = _find_highest(flat_scores, valid, _TOP_COUNT)
    is_peak = (dilate_planes(scores[None]) == scores).ravel() & is_valid
    is_peak[top] = False
    components = [top, _find_highest(flat_scores, np.flatnonzero(is_peak), _PEAK_COUNT)]
    defective = valid[flat_labels[valid] == DEFECTIVE]
    if len(defective):
        components.append(defective[random_state.randint(len(defective), size=_DEFECTIVE_COUNT)])
    selected = np.concatenate(components)
    is_valid[selected] = False
    remaining = np.flatnonzero(is_valid)
    population = remaining if len(remaining) else valid
    sampled = population[random_state.randint(len(population), size=_BAG_SIZE - len(selected))]
    weights = np.ones(_BAG_SIZE)
    weights[len(selected) :] = max(len(remaining), 1) / len(sampled)
    tiles = np.concatenate([selected, sampled])
    return Bags(features[tiles], (weights / weights.sum()).astype(np.float32), flat_labels[tiles])


def _find_highest(scores: NDArray[Any], indices: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Return the first ``count`` of ``indices``, in stable descending order of ``scores``."""
    if len(indices) > count:
        values = scores[indices]
        indices = indices[values >= np.partition(values, -count)[-count]]
    return indices[np.argsort(-scores[indices], kind="stable")[:count]]


def compute_outlier_scores(contrasts: NDArray[np.float32], is_valid: NDArray[Any]) -> NDArray[Any]:
    """Return a grid with one outlier score per tile, or ``-inf`` where ``is_valid`` is False.

    ``contrasts`` (`Tiles.contrasts`) has one row per tile. Each column is divided by its root mean
    square over the valid tiles, and a tile's score is the largest absolute value in its row.
    """
    rms = np.sqrt(np.einsum("ij,ij->j", contrasts, contrasts) / np.count_nonzero(is_valid))
    scale = rms + _CONTRAST_FLOOR
    scores = [(np.abs(batch) / scale).max(axis=1) for batch in split_batches(contrasts)]
    return np.where(is_valid, np.concatenate(scores).reshape(is_valid.shape), -np.inf)
