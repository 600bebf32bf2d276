"""The partial least squares (PLS) decomposition, shared by `PLSDA` and `PLS`."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning

from qsvd.learn.data.folds import Split
from qsvd.learn.estimators import statistics
from qsvd.learn.estimators.base import FeatureEstimator, Samples
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.utils.checks import check_boolean, check_integer

_MAX_COMPONENTS = 200


class Projection(NamedTuple):
    """Nested PLS components: the first k columns of each matrix form the k-component model."""

    mean: FloatArray
    scale: FloatArray
    weights: FloatArray
    loadings: FloatArray
    rotations: FloatArray

    def transform(self, features: FloatArray) -> FloatArray:
        """Return each sample's score on each component."""
        return (features - self.mean) / self.scale @ self.rotations


class BasePLS(FeatureEstimator):
    """The parameters and the fitting steps that the PLS estimators have in common."""

    def __init__(
        self, n_components: int | None = None, max_components: int = 15, scale: bool = True
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.scale = scale

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        floors: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : array_like of shape (n_samples,)
        groups : array_like of shape (n_samples,), optional
            Samples of one group stay in the same cross-validation fold.
        floors : array_like of shape (n_features,), optional
            Each feature's noise floor: the minimum standard deviation used for scaling.
        weights : array_like of shape (n_samples,), optional
            Sample weights. A classifier applies them after giving all classes equal total weight.
            Unlike scikit-learn's ``sample_weight``, a weight of 2 is not equivalent to
            including the sample twice.
        """
        check_integer("max_components", self.max_components, 1, _MAX_COMPONENTS)
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1, _MAX_COMPONENTS)
        check_boolean("scale", self.scale)
        self._fit_samples(self._validate_samples(X, y, groups, weights), floors)
        return self

    def _fit_samples(self, samples: Samples, floors: ArrayLike | None) -> None:
        raise NotImplementedError

    def _get_max_components(self, features: FloatArray) -> int:
        return min(self.n_components or self.max_components, features.shape[1], len(features) - 1)

    def _fit_projection(
        self, features: FloatArray, targets: FloatArray, count: int, floors: ArrayLike | None
    ) -> Projection:
        """Return up to ``count`` components that predict the columns of ``targets``."""
        mean, scale = statistics.compute_standard_scaling(features, self.scale, floors)
        centered = (features - mean) / scale
        # PLS is rotation invariant, so fitting it on the PCA scores gives the same model, with
        # at most rank(centered) input columns.
        axes = statistics.compute_principal_axes(centered)[1]
        matrices = _fit_components(centered @ axes, targets, min(count, axes.shape[1]))
        return Projection(mean, scale, *(axes @ matrix for matrix in matrices))

    def _predict_fold(
        self,
        features: FloatArray,
        targets: FloatArray,
        train_weights: FloatArray,
        floors: ArrayLike | None,
        split: Split,
    ) -> FloatArray:
        """Fit on the training set of ``split``, and predict its test set.

        Entry k along axis 0 of the result holds the predictions of the model with k + 1 components.
        """
        (train, test), max_count = split, self._get_max_components(features)
        projection = self._fit_projection(features[train], targets[train], max_count, floors)
        scores, predictions = projection.transform(features), []
        X_train, y_train, X_test = scores[train], targets[train], scores[test]
        for count in range(1, max_count + 1):
            intercept, slopes = fit_linear(X_train[:, :count], y_train, train_weights)
            predictions.append(X_test[:, :count] @ slopes.T + intercept)
        return np.array(predictions)


def fit_linear(X: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the intercepts and slopes of weighted least squares. ``weights`` must sum to 1."""
    x_mean, y_mean, root_weights = weights @ X, weights @ y, np.sqrt(weights)[:, None]
    slopes = np.linalg.lstsq(root_weights * (X - x_mean), root_weights * (y - y_mean))[0].T
    return y_mean - slopes @ x_mean, np.asarray(slopes)


def _fit_components(X: FloatArray, y: FloatArray, max_count: int) -> list[FloatArray]:
    """Return the weights, loadings and rotations of up to ``max_count`` PLS components."""
    if max_count:
        # PLSRegression starts its power iteration from y[:, 0]. Rotate y so that this column is
        # the direction of largest covariance with X.
        y = y @ np.linalg.svd(X.T @ y, full_matrices=False)[2].T
    for count in range(max_count, 0, -1):
        with warnings.catch_warnings(), np.errstate(divide="raise", invalid="raise"):
            # Ignore two harmless warnings. ConvergenceWarning means that several directions have
            # equal covariance with y, and a constant residual means that y is fitted exactly.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "[yY] residual is constant")
            try:
                model = PLSRegression(count, scale=False, tol=1e-10).fit(X, y)
            except FloatingPointError:  # The residual of X is uncorrelated with y.
                continue
        matrices = model.x_weights_, model.x_loadings_, model.x_rotations_
        return [matrix[:, model.x_weights_.any(axis=0)] for matrix in matrices]
    return [np.zeros((X.shape[1], 0))] * 3
