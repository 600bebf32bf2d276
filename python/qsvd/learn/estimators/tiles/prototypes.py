"""Prototypes of the good surface, by k-means, and the search for the nearest one."""

import numpy as np

from qsvd.learn.estimators.statistics import Float32Array, IndexArray
from qsvd.learn.utils.sampling import split_batches

_ITERATION_COUNT = 3


def find_nearest(points: Float32Array, prototypes: Float32Array) -> IndexArray:
    """Return the index of the nearest of ``prototypes`` to each row of ``points``."""
    # One product gives each squared distance, apart from a term that is constant for each point.
    weights = np.vstack([-2 * prototypes.T, np.square(prototypes).sum(axis=1)])
    augmented = np.hstack([points, np.ones((len(points), 1), np.float32)])
    return np.concatenate([(x @ weights).argmin(axis=1) for x in split_batches(augmented, 128)])


def fit_prototypes(points: Float32Array, max_count: int) -> Float32Array:
    """Return the centres of at most ``max_count`` clusters, after a few of Lloyd's iterations.

    The rounding of scikit-learn's `KMeans` depends on its thread count, and SciPy's `kmeans2` warns
    of the empty clusters that a plain background produces.
    """
    prototypes = np.random.RandomState(0).permutation(points)[:max_count]
    for _ in range(_ITERATION_COUNT):
        _, labels, sizes = np.unique(
            find_nearest(points, prototypes), return_inverse=True, return_counts=True
        )
        sums = np.column_stack([np.bincount(labels, column) for column in points.T])
        prototypes = (sums / sizes[:, None]).astype(np.float32)
    return prototypes
