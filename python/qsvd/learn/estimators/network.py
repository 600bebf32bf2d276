"""The small neural network of Valous et al., tuned on a validation set."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from qsvd.learn.data.folds import make_inner_splits
from qsvd.learn.estimators.base import FeatureClassifier
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.utils.checks import check_integer


class ValidatedNetwork(FeatureClassifier):
    """scikit-learn's multilayer perceptron, with one hidden tanh layer, trained by L-BFGS.

    Parameters
    ----------
    hidden : int or "auto"
        The number of hidden units; "auto" tries 2 to 20.
    decays : sequence of float
        The weight decays to try.
    lengths : sequence of int
        The iteration limits to try.
    random_state : int
        The seed of the initial weights.

    Attributes
    ----------
    hidden_, decay_, length_
        The hyperparameters with the lowest cross-entropy on the validation set.

    Examples
    --------
    >>> X = [[0, 1], [1, 3], [0, 2], [5, 1], [6, 3], [5, 2]]
    >>> ValidatedNetwork().fit(X, ["good"] * 3 + ["bad"] * 3).predict([[6, 2]]).tolist()
    ['bad']
    """

    def __init__(
        self,
        hidden: int | str = 6,
        decays: Sequence[float] = (0.001, 0.01, 0.1, 1.0),
        lengths: Sequence[int] = (15, 30, 60, 120),
        random_state: int = 0,
    ) -> None:
        self.hidden = hidden
        self.decays = decays
        self.lengths = lengths
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Fit on ``X``, and tune the hyperparameters on ``validation``: (features, labels).

        If ``validation`` is None, a quarter of the ``groups`` is held out for tuning, and the best
        network is refitted on all of ``X``. ``weights`` multiply each sample's loss.
        """
        if self.hidden != "auto":
            check_integer('hidden (or "auto")', self.hidden, 1, 1000)
        features, class_indices, groups, weights, _ = self._validate_samples(X, y, groups, weights)
        train: IndexArray | slice = slice(None)
        if validation is not None:
            X_test, test_weights = np.asarray(validation[0]), None
            y_true = np.searchsorted(self.classes_, validation[1])
        else:
            splits = make_inner_splits(class_indices, groups, 4)
            train, test = splits[0] if splits else (train, train)
            X_test, y_true, test_weights = features[test], class_indices[test], weights[test]

        def compute_validation_loss(params: tuple[Any, ...]) -> float:
            self._fit_network(features[train], class_indices[train], weights[train], params)
            losses = -log_softmax(self._compute_logits(X_test), axis=1)
            return float(np.average(losses[np.arange(len(losses)), y_true], weights=test_weights))

        layer_sizes = range(2, 21) if self.hidden == "auto" else [self.hidden]
        params = min(product(layer_sizes, self.decays, self.lengths), key=compute_validation_loss)
        self.hidden_, self.decay_, self.length_ = params
        self._fit_network(features, class_indices, weights, params)
        return self

    def _fit_network(self, X: FloatArray, y: IndexArray, weights: FloatArray, params: Any) -> None:
        layer_size, decay, max_iter = params
        seed = self.random_state
        network = MLPClassifier(
            (layer_size,), "tanh", solver="lbfgs", alpha=decay, max_iter=max_iter, random_state=seed
        )
        # max_iter is used for early stopping, so the optimiser is not expected to converge.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(X, y, weights if np.ptp(weights) else None)
        self.weights_, self.biases_ = network.coefs_, network.intercepts_

    def _compute_logits(self, features: FloatArray) -> FloatArray:
        logits = np.tanh(features @ self.weights_[0] + self.biases_[0]) @ self.weights_[1]
        logits += self.biases_[1]
        if logits.shape[1] == 1:  # A binary network has one output; the first class's logit is 0.
            logits = np.pad(logits, ((0, 0), (1, 0)))
        return np.asarray(logits)
