"""Pseudo-labels for the defective tiles (positive instances) of images without defect masks.

A network trained on image-level labels alone can overfit to any unusual tile of a cluttered image.
A linear score of three features is too simple to overfit in this way, so its top-scoring tiles
serve as the initial positive instances.
"""

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.estimators.statistics import Float32Array, IndexArray
from qsvd.learn.estimators.tiles.bags import DEFECTIVE, Bags

_FEATURE_WEIGHTS = (1.0, 0.5, 0.5)  # The absolute coefficients of the linear score's 3 features.
_GOOD_QUANTILE, _POSITIVES_PER_BAG = 0.9, 2


def infer_tile_labels(bags: Bags, class_indices: IndexArray) -> NDArray[np.int8]:
    """Return a copy of ``bags.tile_labels`` with pseudo-labels added.

    For each defect class that has no DEFECTIVE tile, label the top-scoring tiles of its
    high-scoring bags as DEFECTIVE.
    """
    tile_labels = bags.tile_labels.copy()
    for defect_class in range(1, class_indices.max() + 1):
        if (tile_labels[class_indices == defect_class] == DEFECTIVE).any():
            continue
        indices = np.flatnonzero((class_indices == 0) | (class_indices == defect_class))
        is_defective = class_indices[indices] == defect_class
        scores = _fit_sparse_scores(bags.features[indices], is_defective)
        peaks = scores.max(axis=1)
        is_confident = is_defective & (peaks > np.quantile(peaks[~is_defective], _GOOD_QUANTILE))
        top_tiles = np.argsort(-scores[is_confident], axis=1)[:, :_POSITIVES_PER_BAG]
        tile_labels[indices[is_confident, None], top_tiles] = DEFECTIVE
    return tile_labels


def _fit_sparse_scores(X: Float32Array, is_defective: NDArray[np.bool_]) -> Float32Array:
    """Return tile scores of shape (n_bags, n_tiles): a weighted sum of three features of ``X``.

    Each greedy step adds the feature, with the sign, for which a bag's maximum tile score best
    separates the ``is_defective`` bags from the other bags.
    """
    scores = np.zeros(X.shape[:2], np.float32)
    for magnitude in _FEATURE_WEIGHTS:
        weights = magnitude, -magnitude
        bag_peaks = [
            [(bag_scores[:, None] + weight * bag).max(axis=0) for weight in weights]
            for bag_scores, bag in zip(scores, X, strict=True)
        ]
        peaks = np.array(bag_peaks)
        defective, good = peaks[is_defective], peaks[~is_defective]
        deviation = np.sqrt(defective.var(axis=0) + good.var(axis=0) + 1e-3)
        separation = (defective.mean(axis=0) - good.mean(axis=0)) / deviation
        sign_index, feature_index = np.unravel_index(separation.argmax(), separation.shape)
        scores += weights[sign_index] * X[..., feature_index]
    return scores
