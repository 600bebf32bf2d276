"""Gaussian kernel ridge regression on a subset of landmark samples (the Nyström method)."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg

from qsvd.learn.estimators.base import FeatureEstimator, Samples
from qsvd.learn.estimators.statistics import FloatArray, IndexArray, compute_squared_distances
from qsvd.learn.utils.sampling import sample_stratified, split_batches


def sample_landmarks(samples: Samples, indices: IndexArray, strata: IndexArray) -> IndexArray:
    """Return up to 1,000 of ``indices``, stratified by ``strata``, excluding augmented samples."""
    max_count = int(np.clip(20 * samples.features.shape[1], 200, 1000))
    return sample_stratified(indices[samples.is_original[indices]], strata, max_count)


def accumulate_normal_equations(
    transform: Callable[[NDArray[Any]], FloatArray], samples: Samples, indices: IndexArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the weighted sums of x, x x^T and x y^T, for x = transform(features), y = targets."""
    total: Any = 0
    gram: Any = 0
    right_side: Any = 0
    for batch in split_batches(indices):
        root_weights = np.sqrt(samples.weights[batch])
        design = transform(samples.features[batch]) * root_weights[:, None]
        total += root_weights @ design
        gram += design.T @ design
        right_side += (samples.targets[batch].T * root_weights) @ design
    return total, gram, right_side.T


class BaseNystroemRidge(FeatureEstimator):
    """Kernel ridge regression in the space given by ``_embed(_standardize(features))``."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        originals: NDArray[np.bool_] | None = None,
        floors: FloatArray | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        groups : array of shape (n_samples,), optional
            Samples of one group stay in the same cross-validation fold.
        originals : array of bool, optional
            False for each sample that is an augmentation of another sample in its group.
        floors : array of shape (n_features,), optional
            Each feature's noise floor: the smallest difference that is significant.
        weights : array of shape (n_samples,), optional
            Sample weights. A classifier applies them after giving all classes equal total weight.
            Unlike scikit-learn's ``sample_weight``, a weight of 2 is not equivalent to
            including the sample twice.
        """
        samples = self._validate_samples(X, y, groups, weights, originals, [np.float64, np.float32])
        self._fit_samples(samples, floors)
        return self

    def _fit_samples(self, samples: Samples, floors: FloatArray | None) -> None:
        raise NotImplementedError

    def _standardize(self, features: NDArray[Any]) -> FloatArray:
        raise NotImplementedError

    def _embed(self, standardized: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _set_landmarks(self, standardized: FloatArray, gamma: float) -> None:
        """Set ``landmarks_`` and ``kernel_width_``.

        The kernel equals ``exp(-gamma)`` at the mean squared distance between two landmarks.
        """
        self.landmarks_ = self._embed(standardized)
        self.kernel_width_ = 2 * float(self.landmarks_.var(axis=0).sum()) / gamma + 1e-9

    def _compute_kernel(self, points: FloatArray) -> FloatArray:
        return np.exp(compute_squared_distances(points, self.landmarks_) / -self.kernel_width_)

    def _solve_kernel_ridge(
        self, samples: Samples, indices: IndexArray, penalties: Iterable[float], jitter: float
    ) -> list[FloatArray]:
        """Solve ``(K^T W K + penalty * L + jitter * I) c = K^T W y`` for each penalty.

        K is the kernel between samples and landmarks, L is the kernel among the landmarks, and W
        is the diagonal matrix of sample weights.
        """
        _, gram, right_side = accumulate_normal_equations(
            lambda X: self._compute_kernel(self._embed(self._standardize(X))), samples, indices
        )
        gram[np.diag_indices(len(gram))] += jitter
        landmark_kernel = self._compute_kernel(self.landmarks_)
        factors = (linalg.cho_factor(gram + penalty * landmark_kernel) for penalty in penalties)
        return [linalg.cho_solve(factor, right_side) for factor in factors]
