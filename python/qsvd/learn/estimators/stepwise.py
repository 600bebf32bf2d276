"""Greedy forward feature selection.

For classification, each step adds the feature that minimises the sum of 1 / (1 + D^2 / 8) over all
pairs of classes, where D is the pair's Mahalanobis distance. Unlike Wilks' lambda, this criterion
saturates for classes that are already well separated. For regression, each step adds the feature
that minimises the squared error of a linear model. In both cases, the added feature is the next
pivot of a Cholesky factorisation of the feature covariance.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.data.folds import encode_values
from qsvd.learn.estimators import statistics
from qsvd.learn.estimators.regression.target_transform import fit_target_transform, transform_target
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.utils.sampling import sample_stratified

_MAX_SAMPLES = 4000  # Use at most this many original samples, and this many augmented samples.
_MAX_CLASS_PAIRS = 2000  # Each step evaluates at most this many of the closest class pairs.
_RIDGE = 0.02  # Added to each standardised variance, to penalise nearly collinear features.
_KNEE = 2.0


def select_features_forward(
    features: NDArray[Any],
    targets: NDArray[Any],
    weights: FloatArray,
    originals: NDArray[np.bool_],
    floors: FloatArray | None,
    count: int,
    is_regression: bool,
) -> IndexArray:
    """Return the indices of ``count`` columns of ``features``, in the order of selection."""
    labels = np.zeros(len(features), np.intp) if is_regression else targets
    class_indices = encode_values(labels)
    subsets = np.flatnonzero(originals), np.flatnonzero(~originals)
    indices = np.hstack([sample_stratified(rows, class_indices, _MAX_SAMPLES) for rows in subsets])
    features, targets, class_indices = features[indices], targets[indices], class_indices[indices]
    weights = weights[indices] * statistics.compute_augmentation_weights(originals[indices], 0)
    weights = statistics.balance_weights(class_indices, weights)
    mean, scale = statistics.compute_noise_scaling(features, floors, weights)
    residuals = statistics.standardize_with_asinh(features, mean, scale, _KNEE)
    class_means = statistics.compute_class_means(residuals, class_indices, weights)
    residuals -= class_means[class_indices]
    # For regression, reuse the two-class criterion: build two artificial class means whose
    # difference is the covariance of each feature with the target.
    if is_regression:
        targets = transform_target(targets, *fit_target_transform(targets))
        covariances = (weights * targets / (targets.std() or 1)) @ residuals
        class_means = np.array([covariances, np.zeros_like(covariances)])
    residuals *= np.sqrt(weights)[:, None]
    return _select_pivots(residuals, class_means, count)


def _select_pivots(residuals: FloatArray, class_means: FloatArray, count: int) -> IndexArray:
    """Return ``count`` column indices, selected greedily by the criterion in the module docstring.

    After each step, the selected feature is regressed out of ``class_means`` and ``variances``.
    """
    variances = np.einsum("ij,ij->j", residuals, residuals) + _RIDGE
    pairs = np.random.RandomState(0).permutation(np.transpose(np.triu_indices(len(class_means), 1)))
    squared_distances, factor = np.zeros(len(pairs)), np.zeros((count, len(variances)))
    selected_indices: list[int] = []
    for step in range(count):
        closest = np.argsort(squared_distances, kind="stable")[:_MAX_CLASS_PAIRS]
        differences = class_means[pairs[closest, 0]] - class_means[pairs[closest, 1]]
        losses = (1 / (8 + squared_distances[closest, None] + differences**2 / variances)).sum(0)
        losses[selected_indices] = np.inf
        selected_indices.append(pivot := int(losses.argmin()))
        deviation = np.sqrt(variances[pivot])
        factor[step] = (residuals[:, pivot] @ residuals - factor[:, pivot] @ factor) / deviation
        coordinates = class_means[:, pivot] / deviation
        squared_distances += (coordinates[pairs[:, 0]] - coordinates[pairs[:, 1]]) ** 2
        class_means = class_means - np.outer(coordinates, factor[step])
        variances = np.maximum(variances - factor[step] ** 2, _RIDGE)
    return np.array(selected_indices)
