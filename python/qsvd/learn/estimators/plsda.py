"""Partial least squares discriminant analysis."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from qsvd.learn.data.folds import make_inner_splits
from qsvd.learn.estimators.base import Samples
from qsvd.learn.estimators.calibration import CalibratedClassifier
from qsvd.learn.estimators.projection import BasePLS, fit_linear
from qsvd.learn.estimators.statistics import FloatArray, IndexArray, balance_weights


class PLSDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CalibratedClassifier, BasePLS):
    """PLS regression onto one-hot class labels; predicts the class with the largest output.

    The final regression, from the PLS scores to the labels, gives all classes equal total weight,
    so that a rare class is still predicted. With equal class sizes this is ordinary PLS-DA.

    Parameters
    ----------
    n_components : int, optional
        By default, the smallest number with the best cross-validated balanced accuracy. It is
        limited to the rank of the data.
    max_components : int
        The largest number of components that cross-validation tries.
    scale : bool
        Whether to scale each feature to unit variance.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_components_ : int
    cv_accuracy_ : ndarray
        Cross-validated balanced accuracy with 1, 2, ... components; empty if no sample or group
        could be held out.
    x_scores_ : ndarray of shape (n_samples, n_components_)
        The training samples' scores. `transform` computes the scores of new samples.
    x_weights_, x_loadings_, x_rotations_ : ndarray of shape (n_features, n_components_)
        As in `sklearn.cross_decomposition.PLSRegression`, for the scaled features.
    y_loadings_ : ndarray of shape (n_classes, n_components_)
    vip_ : ndarray of shape (n_features,)
        Variable importance in projection, with a mean square of 1.

    Examples
    --------
    >>> X = [[0, 1], [1, 3], [0, 2], [5, 1], [6, 3], [5, 2]]
    >>> PLSDA().fit(X, ["good"] * 3 + ["bad"] * 3).predict([[6, 2]]).tolist()
    ['bad']
    """

    def _fit_samples(self, samples: Samples, floors: ArrayLike | None) -> None:
        features, class_indices, groups, weights, _ = samples
        one_hot = np.eye(len(self.classes_))[class_indices]
        max_count = self._get_max_components(features)
        count = self.n_components or min(max_count, len(self.classes_) - 1)

        def normalize_weights(indices: IndexArray | slice) -> FloatArray:
            balanced = balance_weights(class_indices[indices]) * weights[indices]
            return np.asarray(balanced / balanced.sum())

        self.cv_accuracy_, self.inverse_temperature_ = np.empty(0), 1.0
        if splits := make_inner_splits(class_indices, groups):
            fold_scores = [
                self._predict_fold(features, one_hot, normalize_weights(split[0]), floors, split)
                for split in splits
            ]
            scores, test = np.hstack(fold_scores), np.concatenate([test for _, test in splits])
            y_true = class_indices[test]
            self.cv_accuracy_ = (scores.argmax(axis=2) == y_true) @ normalize_weights(test)
            best_count = int(self.cv_accuracy_.round(12).argmax()) + 1
            count = max_count if self.n_components else best_count
            self._calibrate(scores[count - 1], y_true, weights[test])

        projection = self._fit_projection(features, one_hot, count, floors)
        self.mean_, self.scale_, self.x_weights_, self.x_loadings_, self.x_rotations_ = projection
        self.x_scores_ = projection.transform(features)
        self.n_components_ = self.x_scores_.shape[1]
        weights = normalize_weights(slice(None))
        self.intercept_, self.y_loadings_ = fit_linear(self.x_scores_, one_hot, weights)
        explained = (self.y_loadings_**2).sum(axis=0) * (self.x_scores_**2).sum(axis=0)
        importance = self.n_features_in_ * self.x_weights_**2 @ explained
        self.vip_ = np.sqrt(importance / (explained.sum() or 1))

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return the samples' PLS scores, of shape (n_samples, n_components_)."""
        return self._project(self._validate_features(X))

    def _project(self, features: FloatArray) -> FloatArray:
        return (features - self.mean_) / self.scale_ @ self.x_rotations_

    @property
    def _n_features_out(self) -> int:
        return int(self.n_components_)

    def _compute_class_scores(self, features: FloatArray) -> FloatArray:
        return self._project(features) @ self.y_loadings_.T + self.intercept_
