"""Probability calibration by temperature scaling."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from qsvd.learn.estimators.base import FeatureClassifier
from qsvd.learn.estimators.statistics import FloatArray, IndexArray, balance_weights

Loss = Callable[[FloatArray], tuple[float, FloatArray]]  # Returns the value and the gradient.

_INVERSE_TEMPERATURES = np.geomspace(0.05, 200, 60)


def make_cross_entropy(
    scores: FloatArray, class_indices: IndexArray, weights: FloatArray, pseudocount: int = 2
) -> Loss:
    """Return the weighted cross-entropy of ``softmax(scores @ coefficients)`` as a function.

    ``scores`` has shape (n_samples, n_classes, n_coefficients). As in Platt scaling, label
    smoothing of ``1 / (n_samples + pseudocount)`` prevents overconfidence on a small training set.
    """
    n_classes, label_smoothing = scores.shape[1], 1 / (len(class_indices) + pseudocount)
    targets = np.eye(n_classes)[class_indices] * (1 - label_smoothing) + label_smoothing / n_classes

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities = log_softmax(scores @ coefficients, axis=1)
        errors = (np.exp(log_probabilities) - targets) * weights[:, None]
        return -weights @ (targets * log_probabilities).sum(axis=1), np.tensordot(errors, scores)

    return compute_loss


def search_inverse_temperature(
    logits: FloatArray,
    class_indices: IndexArray,
    sample_weight: FloatArray,
    grid: FloatArray,
    pseudocount: int = 2,
) -> float:
    """Return the factor in ``grid`` that minimises the cross-entropy of ``factor * logits``.

    ``sample_weight`` is applied after the classes have been given equal total weight. The label
    smoothing is ``1 / (n_samples + pseudocount)``.
    """
    weights = balance_weights(class_indices) * sample_weight
    compute_loss = make_cross_entropy(logits[..., None], class_indices, weights, pseudocount)
    return float(min(grid, key=lambda factor: compute_loss(np.array([factor]))[0]))


class CalibratedClassifier(FeatureClassifier):
    """A classifier whose logits are its class scores times a fitted inverse temperature."""

    def _compute_class_scores(self, features: FloatArray) -> FloatArray:
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Return each class's score; for two classes, the second score minus the first."""
        scores = self._compute_class_scores(self._validate_features(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _calibrate(self, scores: FloatArray, y_true: IndexArray, weights: FloatArray) -> None:
        self.inverse_temperature_ = search_inverse_temperature(
            scores, y_true, weights, _INVERSE_TEMPERATURES, pseudocount=1
        )

    def _compute_logits(self, features: FloatArray) -> FloatArray:
        return self.inverse_temperature_ * self._compute_class_scores(features)
