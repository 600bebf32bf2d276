"""The default regressor: an ensemble of lasso and kernel ridge regressions."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from qsvd.learn.data.folds import make_regression_splits
from qsvd.learn.estimators import nystroem, statistics
from qsvd.learn.estimators.base import Samples
from qsvd.learn.estimators.regression import target_transform
from qsvd.learn.estimators.regression.intervals import estimate_effective_sample_size
from qsvd.learn.estimators.stacking import fit_stacking_weights, predict_out_of_fold
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.utils.sampling import split_batches

# There is one base model for each penalty, and one stacking weight for each base model.
_LASSO_PENALTIES, _KERNEL_PENALTIES = (0.1, 0.03, 0.01, 0.003), (0.01, 0.1, 1.0)
_PRIOR_STACKING_WEIGHTS, _PRIOR_STRENGTH = np.array([0, 0, 0.5, 0, 0.5, 0, 0]), 15.0
_KERNEL_GAMMA = 0.5
_MAX_FEATURES = 5000


class KernelRegression(RegressorMixin, nystroem.BaseNystroemRidge):
    """A stacked ensemble of lasso and Gaussian kernel ridge regressions.

    Skewed targets are transformed first. The kernel weights each feature by its coefficient in a
    linear ridge regression. Cross-validation inside ``fit`` sets the stacking weights to minimise
    the absolute error. The kernel uses at most 1,000 landmark samples, so training time is linear
    in the number of samples beyond 1,000.

    Attributes
    ----------
    tail_ : int
        The target transform: 1 or -1 for a square root that shortens a long upper or lower tail,
        2 for a logarithm, and 0 for none.
    held_out_ : (ndarray, ndarray)
        The indices of the cross-validation test samples, counted among the samples of non-zero
        weight, and their out-of-fold predictions. Not stored in a model file.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((60, 3))
    >>> KernelRegression().fit(X, 10 * X[:, 0]).predict([[0.3, 0.5, 0.5]]).round()
    array([3.])
    """

    slopes_: FloatArray
    coefficients_: FloatArray
    intercept_: FloatArray
    knee = 2.0  # A z-score of magnitude above knee is compressed logarithmically.

    def _fit_samples(self, samples: Samples, floors: FloatArray | None) -> None:
        _, labels, groups, weights, is_original = samples
        if (n_features := self.n_features_in_) > _MAX_FEATURES:
            raise ValueError(
                f"X has {n_features:,} features, but KernelRegression supports at most "
                f"{_MAX_FEATURES:,}. Use PLS."
            )
        transform, self.target_origin_ = target_transform.fit_target_transform(labels)
        targets = target_transform.transform_target(labels, transform, self.target_origin_)
        self.tail_, self.target_scale_ = int(transform), float(targets.std()) or 1.0
        targets /= self.target_scale_
        weights = weights * statistics.compute_augmentation_weights(is_original, n_features)
        samples = samples._replace(targets=targets, weights=weights)
        fit_base_models = partial(self._fit_base_models, samples, floors)
        stacking_weights, offset = _PRIOR_STACKING_WEIGHTS, 0.0
        self.held_out_ = np.empty(0, np.intp), np.empty(0)
        if splits := make_regression_splits(labels, groups):
            test, folds, scores = predict_out_of_fold(
                fit_base_models, self._compute_scores, samples, splits
            )
            y_true, weights = targets[test], weights[test]
            if groups is not None:
                errors = scores @ stacking_weights - y_true
                weights = weights * estimate_effective_sample_size(errors, groups[test]) / len(test)
            stacking_weights, offset = _fit_stacking(scores, y_true, weights)
            y_pred = _cross_validate_stacking(scores, y_true, weights, folds)
            self.held_out_ = test, self._inverse_transform_target(y_pred)
        fit_base_models(np.arange(len(labels)))
        # All base models are linear in the features and the kernel, so merge them into one model.
        self.slopes_ = self.slopes_ @ stacking_weights[:, None]
        self.coefficients_ = self.coefficients_ @ stacking_weights[:, None]
        self.intercept_ = self.intercept_ @ stacking_weights[:, None] + offset

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return each sample's predicted value."""
        scores = [*map(self._compute_scores, split_batches(self._validate_features(X)))]
        return self._inverse_transform_target(np.concatenate(scores)[:, 0])

    def _inverse_transform_target(self, scores: FloatArray) -> FloatArray:
        values = scores * self.target_scale_
        return target_transform.inverse_transform_target(values, self.tail_, self.target_origin_)

    def _fit_base_models(
        self, samples: Samples, floors: FloatArray | None, train: IndexArray
    ) -> None:
        features, targets, _, weights, is_original = samples
        landmarks = features[nystroem.sample_landmarks(samples, train, np.zeros(len(targets), int))]
        self.mean_, self.scale_ = statistics.compute_noise_scaling(landmarks, floors)
        weights = weights / weights[train].sum()
        target_mean = weights[train] @ targets[train]
        samples = samples._replace(targets=targets - target_mean, weights=weights)

        mean, gram, xy = nystroem.accumulate_normal_equations(self._standardize, samples, train)
        gram -= np.outer(mean, mean)
        lasso_slopes = _fit_lasso_path(gram, xy)
        slopes = linalg.solve(gram + np.eye(len(gram)), xy, assume_a="pos")
        # relevance_ scales each feature in the kernel. It is 0 for a ridge slope of 0, and
        # approaches 1 for a slope much larger than the root mean square of all slopes.
        self.relevance_ = np.abs(slopes) / np.sqrt(slopes**2 + 3 * np.mean(slopes**2) + 1e-300)

        self._set_landmarks(self._standardize(landmarks), _KERNEL_GAMMA)
        penalties = np.array(_KERNEL_PENALTIES) / is_original[train].sum()
        solutions = np.column_stack(self._solve_kernel_ridge(samples, train, penalties, 1e-10))
        self.slopes_ = np.pad(lasso_slopes, [(0, 0), (0, len(_KERNEL_PENALTIES))])
        self.coefficients_ = np.pad(solutions, [(0, 0), (len(_LASSO_PENALTIES), 0)])
        self.intercept_ = target_mean - mean @ self.slopes_

    def _standardize(self, features: NDArray[Any]) -> FloatArray:
        return statistics.standardize_with_asinh(features, self.mean_, self.scale_, self.knee)

    def _embed(self, standardized: FloatArray) -> FloatArray:
        return np.asarray(standardized * self.relevance_)

    def _compute_scores(self, features: NDArray[Any]) -> FloatArray:
        """Return one column per base model during ``fit``, and one stacked column afterwards."""
        standardized = self._standardize(features)
        kernel_scores = self._compute_kernel(self._embed(standardized)) @ self.coefficients_
        return np.asarray(standardized @ self.slopes_ + kernel_scores + self.intercept_)


def _fit_lasso_path(gram: FloatArray, xy: FloatArray) -> FloatArray:
    """Return the lasso slopes for each penalty, given ``gram = X^T X`` and ``xy = X^T y``."""
    factor = linalg.cholesky(gram + 1e-6 * np.eye(len(gram)))
    targets = linalg.solve_triangular(factor, xy, trans="T")
    alphas = np.array(_LASSO_PENALTIES) / len(gram)
    # An unconverged lasso is acceptable, because stacking weights it by its out-of-fold error.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = lasso_path(factor, targets, alphas=alphas, precompute=gram, Xy=xy, tol=1e-2)
    return np.asarray(path[1])


def _cross_validate_stacking(
    scores: FloatArray, y_true: FloatArray, weights: FloatArray, folds: IndexArray
) -> FloatArray:
    """Predict each fold with stacking weights fitted on the other folds, for unbiased errors."""
    y_pred = np.empty(len(y_true))
    for fold in np.unique(folds):
        stacking_weights, offset = _fit_stacking(scores, y_true, weights * (folds != fold))
        y_pred[folds == fold] = scores[folds == fold] @ stacking_weights + offset
    return y_pred


def _fit_stacking(
    scores: FloatArray, y_true: FloatArray, weights: FloatArray
) -> tuple[FloatArray, float]:
    """Return the stacking weights and the offset that minimise a smoothed absolute error."""
    mean = float(y_true.mean())
    design, targets = np.column_stack([scores - mean, np.ones(len(scores))]), y_true - mean

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        errors = design @ coefficients - targets
        losses = np.hypot(errors, 0.1)
        return weights @ losses, weights * errors / losses @ design

    prior, bounds = np.r_[_PRIOR_STACKING_WEIGHTS, 0], [(0, 2)] * scores.shape[1] + [(None, None)]
    solution = fit_stacking_weights(compute_loss, prior, bounds, _PRIOR_STRENGTH)
    return solution[:-1], float(solution[-1] + mean * (1 - solution[:-1].sum()))
