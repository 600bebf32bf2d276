"""Sample weights, feature scaling, principal axes and distances, shared by the estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd._native import kernels
from qsvd.learn.utils.sampling import split_batches

FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]
IndexArray = NDArray[np.intp]


def balance_weights(class_indices: IndexArray, weights: FloatArray | None = None) -> FloatArray:
    """Scale ``weights`` (default: uniform) to sum to 1, with the same total in every class."""
    totals = np.bincount(class_indices, weights)
    unscaled = 1 if weights is None else weights
    return np.asarray(unscaled / totals[class_indices] / np.count_nonzero(totals))


def compute_augmentation_weights(is_original: NDArray[Any], n_features: int = 100) -> FloatArray:
    """Return sample weights: 1 for each original sample, and less for each augmented sample.

    The augmented samples' total weight is ``n_features / 200`` times the originals' total, clipped
    to [0.1, 0.5], because a model of few features has little capacity to learn invariances.
    """
    augmented_total = np.clip(n_features / 200, 0.1, 0.5) * is_original.sum()
    return np.where(is_original, 1.0, augmented_total / max((~is_original).sum(), 1))


def compute_moments(features: NDArray[Any], weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each feature's weighted mean and variance. ``weights`` must sum to 1."""
    mean = weights @ features
    batches = zip(split_batches(weights), split_batches(features), strict=True)
    return mean, np.sum([weight @ (batch - mean) ** 2 for weight, batch in batches], axis=0)


def compute_class_means(
    features: FloatArray, class_indices: IndexArray, balanced_weights: FloatArray
) -> FloatArray:
    """Return each class's weighted mean of ``features``, of shape (n_classes, n_features).

    ``balanced_weights`` must sum to ``1 / n_classes`` in each class, as from `balance_weights`.
    """
    membership = (class_indices == np.arange(class_indices.max() + 1)[:, None]) * balanced_weights
    return np.asarray(len(membership) * membership @ features)


def compute_noise_scaling(
    features: NDArray[Any], floors: FloatArray | None, weights: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return each feature's mean and its scale, ``sqrt(variance + noise_floor**2)``."""
    weights = np.full(len(features), 1 / len(features)) if weights is None else weights
    mean, variance = compute_moments(features, weights)
    floors = 1e-3 * np.abs(mean) + 1e-9 if floors is None else floors
    return mean, np.sqrt(variance + floors**2)


def compute_standard_scaling(
    features: FloatArray, scale: bool = True, floors: ArrayLike | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return each feature's mean and standard deviation, which is at least its noise floor."""
    mean = features.mean(axis=0)
    if not scale:
        return mean, np.ones_like(mean)
    deviation = np.maximum(features.std(axis=0), 1e-6 * np.abs(mean))
    if floors is not None:
        deviation = np.maximum(deviation, floors)
    return mean, np.where(deviation > 0, deviation, 1)


def standardize_with_asinh(
    features: NDArray[Any], mean: FloatArray, scale: FloatArray, knee: float
) -> FloatArray:
    """Return ``knee * asinh(z / knee)`` of the z-scores, which compresses outliers."""
    scaled: FloatArray = np.subtract(features, mean, dtype=np.float64)
    scaled /= knee * scale
    kernels.apply_asinh(scaled.ravel("K"))  # Without AVX-512, np.arcsinh is not vectorised.
    scaled *= knee
    return scaled


def compute_principal_axes(centered: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the non-zero PCA variances in descending order, and their axes as columns."""
    is_wide = centered.shape[1] > len(centered)
    values, vectors = np.linalg.eigh(centered @ centered.T if is_wide else centered.T @ centered)
    order = np.flatnonzero(values > max(1e-13 * values[-1], 0))[::-1][: len(centered) - 1]
    values, vectors = values[order], vectors[:, order]
    axes = centered.T @ (vectors / np.sqrt(values)) if is_wide else vectors
    return values / max(len(centered) - 1, 1), axes


def compute_squared_distances(points: FloatArray, centers: FloatArray) -> FloatArray:
    """Return squared Euclidean distances, of shape (len(points), len(centers))."""
    # sklearn's euclidean_distances is slower on small inputs, because it validates its arguments.
    distances: FloatArray = -2 * (points @ centers.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centers, centers)
    return distances.clip(0, out=distances)
