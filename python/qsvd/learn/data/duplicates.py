"""Finds duplicate images: identical ones, and resized, recompressed, rotated or shifted copies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.fingerprint import Fingerprint
from qsvd.images.registration import compute_registered_distances
from qsvd.learn.data.folds import label_components
from qsvd.learn.data.shifted_copies import find_shifted_copies
from qsvd.learn.utils.sampling import split_batches

_MIN_CORRELATION = 0.9
# A copy's distance (1 - correlation) must also be _MIN_DISTANCE_RATIO times smaller than that of
# the image's _NEIGHBOR_RANK-th nearest neighbour. Otherwise a regular pattern that a whole class
# shows would make all its images duplicates.
_MIN_DISTANCE_RATIO, _NEIGHBOR_RANK = 5, 10
_MAX_MERGED_FRACTION = 0.75


def find_duplicates(fingerprints: Sequence[Fingerprint], labels: NDArray[Any]) -> NDArray[np.intp]:
    """Return an integer id for each image, such that duplicate images have the same id.

    Near-duplicates are detected only among images with the same label, because only those inflate
    the cross-validated accuracy.
    """
    first_indices: dict[str, int] = {}
    edges = [
        (index, first_indices.setdefault(fingerprint.digest, index))
        for index, fingerprint in enumerate(fingerprints)
    ]
    indices_by_class = defaultdict(list)
    # Sorting by digest makes ties and rounding independent of the order of the images.
    for _, index in sorted(first_indices.items()):
        indices_by_class[labels[index]].append(index)
    for indices in indices_by_class.values():
        pairs = _find_near_duplicate_pairs([fingerprints[index] for index in indices])
        edges += [(indices[i], indices[j]) for i, j in pairs]
    return label_components(len(fingerprints), *np.array(edges).T)


def _find_near_duplicate_pairs(fingerprints: Sequence[Fingerprint]) -> list[tuple[int, int]]:
    """Return index pairs that connect shifted copies, and images with similar signatures."""
    count = len(fingerprints)
    similar_pairs = [*_find_similar_pairs(np.array([item.signature for item in fingerprints]))]
    cluster_ids = find_shifted_copies(np.array([item.patch for item in fingerprints]))
    _, first_indices, sizes = np.unique(cluster_ids, return_index=True, return_counts=True)
    pairs = list(enumerate(first_indices[cluster_ids].tolist()))
    for i, j in similar_pairs:
        # Crops of two photographs of one pattern can be in phase by chance, which would chain their
        # clusters. Two clusters are joined only by a copy that the search for shifts cannot find.
        if cluster_ids[i] != cluster_ids[j] and (
            sizes[cluster_ids[[i, j]]].min() == 1
            or _is_resized_or_reoriented(fingerprints[i], fingerprints[j])
        ):
            pairs.append((i, j))
    # Shifted copies must not merge most of a class, because training needs several groups.
    max_size = np.bincount(label_components(count, *np.array(pairs).T)).max()
    return similar_pairs if max_size > _MAX_MERGED_FRACTION * count else pairs


def _is_resized_or_reoriented(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether two images differ in size, or register far better if rotated or mirrored."""
    if first.shape != second.shape:
        return True
    patches = np.array(list(_generate_orientations(first.patch)))
    distances = compute_registered_distances(patches, np.broadcast_to(second.patch, patches.shape))
    return bool(2 * distances[1:].min() < distances[0])


def _generate_orientations(images: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield the eight rotations and reflections of the last two axes, the identity first."""
    for mirrored in (images, images[..., ::-1, :]):
        for quarter_turns in range(4):
            yield np.rot90(mirrored, quarter_turns, (-2, -1))


def _find_similar_pairs(signatures: NDArray[np.float32]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of near-duplicate images, given their 2-D ``signatures``.

    The similarity of two signatures is their maximum correlation over the eight rotations and
    reflections.
    """
    count = len(signatures)
    if count <= 2:
        return
    vectors, rank = signatures.reshape(count, -1), min(_NEIGHBOR_RANK, (count + 1) // 2)
    for batch in split_batches(np.arange(count), 256):
        correlations = np.full((len(batch), count), -1, np.float32)
        for oriented in _generate_orientations(signatures[batch]):
            np.maximum(correlations, oriented.reshape(len(batch), -1) @ vectors.T, out=correlations)
        distances = 1 - correlations
        distances[np.arange(len(batch)), batch] = np.inf
        neighbor_distances = np.partition(distances, rank - 1, axis=1)[:, rank - 1 : rank]
        is_distinct = _MIN_DISTANCE_RATIO * distances.clip(1e-4) < neighbor_distances
        rows, columns = np.nonzero((correlations > _MIN_CORRELATION) & is_distinct)
        yield from zip(batch[rows].tolist(), columns.tolist(), strict=True)
