"""Whitening by the pooled within-class covariance."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import randomized_svd

from qsvd.learn.estimators import statistics
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.utils.sampling import sample_stratified, split_batches

_MAX_SAMPLES = 2000  # More samples cost time and memory, and hardly change the principal axes.
_MAX_AXES = 64
_MAX_EXACT_SIDE = 200  # Up to this side, the exact principal axes cost less than randomised ones.
_RELEVANCE_POWER = 0.7
_VARIANCE_FLOOR = 0.02  # Added to each standardised feature's within-class variance.


class Whitening(BaseEstimator):
    """Standardises features, compresses outliers, and whitens by the within-class covariance.

    The pooled within-class covariance is modelled as its leading principal axes plus a multiple of
    the identity, so time and memory are linear in the number of features.
    """

    knee = 2.0  # A z-score of magnitude above knee is compressed logarithmically.

    def fit(
        self,
        features: NDArray[Any],
        class_indices: IndexArray,
        weights: FloatArray,
        floors: FloatArray | None,
        train_indices: IndexArray,
        weight_by_relevance: bool = False,
    ) -> Self:
        """Fit on ``features[train_indices]``, which must include a sample of every class.

        ``weight_by_relevance`` scales down the features whose class means hardly differ, so that
        many uninformative features do not dominate the distances.
        """
        indices = sample_stratified(train_indices, class_indices, _MAX_SAMPLES)
        features, class_indices = features[indices], class_indices[indices]
        weights = statistics.balance_weights(class_indices, weights[indices])
        self.is_varying_ = np.ptp(features, axis=0) > 0
        self.mean_, self.scale_ = statistics.compute_noise_scaling(features, floors, weights)
        residuals = statistics.standardize_with_asinh(features, self.mean_, self.scale_, self.knee)
        del features  # Frees the subsampled copy of features before the SVD allocates memory.
        class_means = statistics.compute_class_means(residuals, class_indices, weights)
        for batch, y in zip(split_batches(residuals), split_batches(class_indices), strict=True):
            batch -= class_means[y]
        residuals *= np.sqrt(weights)[:, None]
        within_variances = np.einsum("ij,ij->j", residuals, residuals)
        self.within_scale_ = np.sqrt(within_variances + _VARIANCE_FLOOR)
        if weight_by_relevance:
            self.within_scale_ /= _compute_relevance(class_means / self.within_scale_)
        self.class_means_ = class_means / self.within_scale_
        residuals /= self.within_scale_
        squares, self.axes_ = _compute_leading_axes(residuals)
        total_variance = (within_variances / self.within_scale_**2).sum()
        mean_variance = total_variance / max(self.is_varying_.sum(), 1)
        self.variances_ = squares / max(mean_variance, 1e-6)
        return self

    def standardize(self, features: NDArray[Any]) -> FloatArray:
        """Return ``features`` in units of each feature's within-class standard deviation."""
        scaled = statistics.standardize_with_asinh(features, self.mean_, self.scale_, self.knee)
        scaled /= self.within_scale_
        return scaled

    def whiten(self, standardized: FloatArray, ridge: float) -> FloatArray:
        """Whiten by the within-class covariance plus ``ridge`` times the mean feature variance."""
        shrinkage = 1 - np.sqrt(ridge / (self.variances_ + ridge))
        return np.asarray(standardized - (standardized @ self.axes_.T * shrinkage) @ self.axes_)

    def compute_class_distances(self, standardized: FloatArray, ridge: float) -> FloatArray:
        """Return each sample's squared Mahalanobis distance from each class mean."""
        points, centers = self.whiten(standardized, ridge), self.whiten(self.class_means_, ridge)
        return statistics.compute_squared_distances(points, centers)


def _compute_leading_axes(residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the largest squared singular values, and their right singular vectors as rows.

    The rows are C-contiguous, as they are after loading a model file, so that predictions are
    bitwise identical before and after saving.
    """
    count = min(_MAX_AXES, *residuals.shape)
    squares, axes = np.zeros(count), np.zeros((count, residuals.shape[1]))
    if min(residuals.shape) > _MAX_EXACT_SIDE:
        _, values, axes[:] = randomized_svd(residuals, count, n_iter=2, random_state=0)
        return values**2, axes
    variances, vectors = statistics.compute_principal_axes(residuals)
    rank = min(count, len(variances))
    squares[:rank], axes[:rank] = variances[:rank] * (len(residuals) - 1), vectors.T[:rank]
    return squares, axes


def _compute_relevance(class_means: FloatArray) -> FloatArray:
    """Return one weight per feature, normalised so that the mean squared weight is 1.

    A weight increases with the feature's variance across ``class_means``, up to an asymptote.
    """
    variances = class_means.var(axis=0)
    squares = (variances / (variances + variances.mean() + 1e-12) + 1e-6) ** _RELEVANCE_POWER
    return np.asarray(np.sqrt(squares / squares.mean()))
