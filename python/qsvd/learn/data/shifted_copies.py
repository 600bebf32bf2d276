"""Finds shifted copies: crops of one photograph that are offset by a small fraction of their size.

Shift-invariant vectors propose a few candidates for each image, and registration measures the
distance to each. The copies are the clusters that are both tight and isolated.
"""

import numpy as np
from numpy.typing import NDArray

from qsvd.images.registration import Patch, compute_registered_distances, compute_shift_invariants
from qsvd.learn.data.folds import Indices, label_components
from qsvd.learn.utils.sampling import split_batches

_CANDIDATE_COUNT = 3
# A cluster is a connected component of the pairs closer than one of these thresholds. It is
# isolated if no other image is within _MIN_DISTANCE_RATIO times the threshold.
_DISTANCE_THRESHOLDS = (0.007, 0.012, 0.02, 0.03, 0.045, 0.07, 0.1, 0.14, 0.2, 0.25)
_MIN_DISTANCE_RATIO = 2.5


def find_shifted_copies(patches: Patch) -> Indices:
    """Return a cluster id for each of the stacked ``patches``. Shifted copies have the same id.

    A cluster of more than half of the images is ignored: it is taken for separate photographs of
    one product, and no fold could hold it.
    """
    count = len(patches)
    if count < 4:
        return np.arange(count)
    pairs, distances = _measure_candidate_pairs(patches)
    is_copy = np.zeros(len(pairs), bool)
    for threshold in _DISTANCE_THRESHOLDS:
        is_close = distances < threshold
        sizes = _get_cluster_sizes(count, pairs[is_close])
        relaxed_sizes = _get_cluster_sizes(
            count, pairs[distances < _MIN_DISTANCE_RATIO * threshold]
        )
        is_accepted = (sizes == relaxed_sizes) & (2 * sizes <= count)
        is_copy |= is_close & is_accepted[pairs[:, 0]]
    return label_components(count, *pairs[is_copy].T)


def _get_cluster_sizes(count: int, pairs: Indices) -> Indices:
    """Return the size of each image's connected component, in the graph with edges ``pairs``."""
    cluster_ids = label_components(count, *pairs.T)
    return np.bincount(cluster_ids)[cluster_ids]


def _measure_candidate_pairs(patches: Patch) -> tuple[Indices, NDArray[np.float32]]:
    """Return candidate index pairs, of shape (n, 2), and their registered distances.

    The images of a cluster that grew search again outside it, so the number of copies is not
    limited by _CANDIDATE_COUNT. Growing clusters merge, so there are about log(n) rounds at most.
    """
    count = len(patches)
    vectors = np.concatenate([*map(compute_shift_invariants, split_batches(patches, 64))])
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
    distances: dict[tuple[int, int], float] = {}
    cluster_ids, query_indices = np.arange(count), np.arange(count)
    while len(query_indices):
        candidates = _find_candidate_pairs(vectors, query_indices, cluster_ids) - distances.keys()
        for batch in split_batches(np.array(sorted(candidates)), 32):
            batch_distances = compute_registered_distances(*patches[batch.T])
            distances.update(zip(map(tuple, batch.tolist()), batch_distances.tolist(), strict=True))
        pairs, values = np.array(list(distances)), np.array(list(distances.values()), np.float32)
        previous_sizes = np.bincount(cluster_ids)[cluster_ids]
        cluster_ids = label_components(count, *pairs[values < max(_DISTANCE_THRESHOLDS)].T)
        sizes = np.bincount(cluster_ids)[cluster_ids]
        query_indices = np.flatnonzero((sizes > previous_sizes) & (2 * sizes <= count))
    return pairs, values


def _find_candidate_pairs(
    vectors: NDArray[np.float32], query_indices: Indices, cluster_ids: Indices
) -> set[tuple[int, int]]:
    """Return sorted pairs of each query image and its nearest images in other clusters."""
    pairs: set[tuple[int, int]] = set()
    for batch in split_batches(query_indices, 256):
        correlations = vectors[batch] @ vectors.T
        correlations[cluster_ids[batch, None] == cluster_ids] = -np.inf
        for _ in range(_CANDIDATE_COUNT):
            nearest = correlations.argmax(axis=1)
            is_valid = np.isfinite(correlations[np.arange(len(batch)), nearest])
            pairs.update(map(tuple, np.sort(np.c_[batch, nearest][is_valid]).tolist()))
            correlations[np.arange(len(batch)), nearest] = -np.inf
    return pairs
