"""The two feature selection steps of Valous et al."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qsvd.learn.utils.checks import check_integer, check_number


def _compute_pair_distances(features: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.float64]:
    """Return each feature's squared Mahalanobis distance between each pair of classes."""
    check_classification_targets(labels)
    by_class = [features[labels == label] for label in np.unique(labels)]
    if len(by_class) < 2:
        raise ValueError("y contains only one class. Provide samples of at least two classes.")
    moments = [(len(X), X.mean(axis=0), len(X) * X.var(axis=0)) for X in by_class]
    # min_variance exceeds rounding error, so a feature that is constant in both classes scores 0.
    min_variance = (1e-12 * np.abs(features).max(axis=0)) ** 2 + np.finfo(float).tiny
    distances = []
    for (size_a, mean_a, squares_a), (size_b, mean_b, squares_b) in combinations(moments, 2):
        pooled_variance = (squares_a + squares_b) / max(size_a + size_b - 2, 1)
        distances.append((mean_a - mean_b) ** 2 / np.maximum(pooled_variance, min_variance))
    return np.array(distances)


class _Selector(SelectorMixin, BaseEstimator):
    support_: NDArray[np.bool_]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_


class MahalanobisSelector(_Selector):
    """Selects, for each pair of classes, the features that best separate the two classes.

    Parameters
    ----------
    per_pair : int
        The number of features to select for each pair of classes.

    Attributes
    ----------
    distances_ : ndarray of shape (n_pairs, n_features)
        The squared difference of the two class means, divided by their pooled variance.

    Examples
    --------
    >>> X = [[0, 1], [1, 3], [0, 2], [5, 1], [6, 3], [5, 2]]
    >>> MahalanobisSelector(per_pair=1).fit(X, ["good"] * 3 + ["bad"] * 3).get_support()
    array([ True, False])
    """

    def __init__(self, per_pair: int = 5) -> None:
        self.per_pair = per_pair

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select columns of the feature matrix ``X``, using the class labels ``y``."""
        check_integer("per_pair", self.per_pair, 1, 1_000_000)
        self.distances_ = _compute_pair_distances(*validate_data(self, X, y, dtype=np.float64))
        selected_indices = np.argsort(-self.distances_, axis=1, kind="stable")[:, : self.per_pair]
        self.support_ = np.isin(np.arange(self.n_features_in_), selected_indices)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class CorrelationFilter(_Selector):
    """Drops each feature that is correlated with a selected feature of higher rank.

    Features are ranked by their largest distance between any pair of classes, as defined in
    `MahalanobisSelector`. Without labels, they are ranked in column order.

    Parameters
    ----------
    threshold : float
        The maximum absolute Pearson correlation between two selected features.

    Examples
    --------
    >>> CorrelationFilter().fit([[0, 0, 1], [1, 2, 0], [2, 4, 1]]).get_support()
    array([ True, False,  True])
    """

    def __init__(self, threshold: float = 0.6) -> None:
        self.threshold = threshold

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Select columns of the feature matrix ``X``, using the class labels ``y`` if given."""
        check_number("threshold", self.threshold, 0, 1)
        if y is None:
            features = validate_data(self, X, dtype=np.float64)
            order = np.arange(features.shape[1])
        else:
            features, labels = validate_data(self, X, y, dtype=np.float64)
            order = np.argsort(-_compute_pair_distances(features, labels).max(0), kind="stable")
        centered = features - features.mean(axis=0)
        norms = np.linalg.norm(centered, axis=0)
        varying_columns = order[(norms * np.ptp(features, axis=0))[order] > 0]
        centered[:, varying_columns] /= norms[varying_columns]
        self.support_ = np.zeros(features.shape[1], dtype=bool)
        for column in varying_columns if len(varying_columns) else order[:1]:
            correlations = centered[:, column] @ centered[:, self.support_]
            self.support_[column] = np.all(np.abs(correlations) <= self.threshold + 1e-12)
        return self
