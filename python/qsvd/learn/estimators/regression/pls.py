"""Partial least squares regression."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from qsvd.learn.data.folds import make_regression_splits
from qsvd.learn.estimators.base import Samples
from qsvd.learn.estimators.projection import BasePLS, fit_linear
from qsvd.learn.estimators.statistics import FloatArray


class PLS(RegressorMixin, BasePLS):
    """PLS regression, with the number of components chosen by grouped cross-validation.

    Parameters
    ----------
    n_components : int, optional
        By default, the number with the lowest cross-validated squared error, which may be 0.
    max_components, scale
        As in `PLSDA`.

    Attributes
    ----------
    n_components_ : int
    coef_ : ndarray of shape (n_features,)
        The prediction is ``X @ coef_ + intercept_``.
    intercept_ : float

    Examples
    --------
    >>> X = np.random.default_rng(0).random((30, 3))
    >>> PLS().fit(X, 10 * X[:, 0]).coef_.round() + 0
    array([10.,  0.,  0.])
    """

    def _fit_samples(self, samples: Samples, floors: ArrayLike | None) -> None:
        features, labels, groups, weights, _ = samples
        label_mean, label_scale = labels.mean(), labels.std() or 1
        targets = ((labels - label_mean) / label_scale)[:, None]
        max_count = self._get_max_components(features)
        count, errors = min(self.n_components or 1, max_count), np.zeros(max_count + 1)
        for train, test in [] if self.n_components else make_regression_splits(labels, groups):
            train_weights = weights[train] / weights[train].sum()
            y_pred = self._predict_fold(features, targets, train_weights, floors, (train, test))
            errors[0] += (targets[test, 0] - train_weights @ targets[train, 0]) ** 2 @ weights[test]
            errors[1:] += (y_pred - targets[test])[..., 0] ** 2 @ weights[test]
            count = int(errors.round(9).argmin())
        projection = self._fit_projection(features, targets, count, floors)
        scores = projection.transform(features)
        (intercept,), (slopes,) = fit_linear(scores, targets, weights / weights.sum())
        self.n_components_ = scores.shape[1]
        self.coef_ = label_scale * projection.rotations @ slopes / projection.scale
        self.intercept_ = float(label_mean + label_scale * intercept - projection.mean @ self.coef_)

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return each sample's predicted value."""
        return np.asarray(self._validate_features(X) @ self.coef_ + self.intercept_)
