"""Base classes that validate the inputs of the classifiers and regressors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qsvd.learn.data.columns import check_groups, check_weights
from qsvd.learn.estimators.statistics import FloatArray


class Samples(NamedTuple):
    """Validated training data, with one entry per sample in each field."""

    features: NDArray[Any]
    targets: NDArray[Any]  # Indices into classes_ for a classifier, floats for a regressor.
    groups: NDArray[Any] | None
    weights: FloatArray
    is_original: NDArray[np.bool_]  # False for samples that were made by data augmentation.


class FeatureEstimator(BaseEstimator):
    """Base class of the supervised estimators of feature matrices."""

    def _validate_samples(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None,
        weights: ArrayLike | None = None,
        originals: NDArray[np.bool_] | None = None,
        dtype: Any = np.float64,
    ) -> Samples:
        """Validate the arguments of ``fit``, and drop the samples whose weight is zero."""
        features, targets = validate_data(self, X, y, dtype=dtype)
        groups, weights = check_groups(groups, len(features)), check_weights(weights, len(features))
        is_original = np.ones(len(features), dtype=bool) if originals is None else originals
        selection = slice(None) if weights.all() else weights > 0
        targets = self._encode_targets(targets, selection)
        groups = None if groups is None else groups[selection]
        features, weights = features[selection], weights[selection]
        return Samples(features, targets, groups, weights, is_original[selection])

    def _encode_targets(self, y: NDArray[Any], selection: Any) -> NDArray[Any]:
        return np.asarray(y[selection].astype(np.float64))

    def _validate_features(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))


class FeatureClassifier(ClassifierMixin, FeatureEstimator):
    """Base class of the classifiers. A subclass implements ``fit`` and ``_compute_logits``."""

    def _compute_logits(self, features: FloatArray) -> FloatArray:
        raise NotImplementedError

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each sample's probability of each class in ``classes_``."""
        return np.asarray(softmax(self._compute_logits(self._validate_features(X)), axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each sample's most probable class."""
        class_indices = self._compute_logits(self._validate_features(X)).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def _encode_targets(self, y: NDArray[Any], selection: Any) -> NDArray[Any]:
        """Set ``classes_``, and return the class index of each label in ``y[selection]``."""
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y[selection], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y contains only one class. Provide samples of at least two classes.")
        return np.asarray(class_indices)
