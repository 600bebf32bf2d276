"""Forward feature selection, then a classifier or regressor. Used when ``select`` is set."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_regressor

from qsvd.learn.data.folds import Indices
from qsvd.learn.estimators.calibration import search_inverse_temperature
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.estimators.stepwise import select_features_forward
from qsvd.learn.pipeline.feature_sets import TrainingTable
from qsvd.learn.pipeline.model_fitting import Validation, cross_predict, fit_clone

MAX_SELECTED_FEATURES = 500
_INVERSE_TEMPERATURES = np.geomspace(0.01, 1, 40)
_REPORTED_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)


class ForwardSelectionModel(BaseEstimator):
    """Selects ``count`` features, and fits ``estimator`` to those alone.

    Selection on the same rows makes the estimator's own cross-validation optimistic. So inner folds
    repeat the selection, and set a temperature that corrects overconfident probabilities.

    Attributes
    ----------
    columns_ : ndarray of shape (count,)
        The indices of the features, in the order of selection.
    held_out_ : (ndarray, ndarray)
        The rows that the inner folds tested, and their predictions.
    """

    columns_: Indices

    def __init__(self, estimator: Any, count: int) -> None:
        self.estimator = estimator
        self.count = count

    def fit(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        groups: Indices,
        originals: NDArray[np.bool_],
        floors: FloatArray | None = None,
        weights: FloatArray | None = None,
        validation: Validation | None = None,
    ) -> Self:
        """Select the features and fit. The parameters are those that `fit_clone` passes."""
        if self.count > X.shape[1]:
            raise ValueError(
                f"select is {self.count}, but there are only {X.shape[1]} features. Select fewer."
            )
        weights = np.ones(len(X)) if weights is None else weights
        table = TrainingTable(X, y, groups, weights, originals)
        has_logits, self.inverse_temperature_ = not is_regressor(self.estimator), 1.0

        def fit_fold(training_table: TrainingTable) -> Any:
            self._select_and_fit(training_table, floors)
            return self._compute_logits if has_logits else self.predict

        self.held_out_ = tested, outputs = cross_predict(self.estimator, table, fit_fold)
        if has_logits and len(tested):
            classes, class_indices = np.unique(y, return_inverse=True)
            self.inverse_temperature_ = search_inverse_temperature(
                outputs, class_indices[tested], weights[tested], _INVERSE_TEMPERATURES
            )
            self.held_out_ = tested, classes[outputs.argmax(axis=1)]
            self.held_out_probabilities_ = softmax(self.inverse_temperature_ * outputs, axis=1)
        self._select_and_fit(table, floors, validation)
        return self

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        """Return each row's class or value."""
        return np.asarray(self.estimator_.predict(X[:, self.columns_]))

    def predict_proba(self, X: NDArray[Any]) -> FloatArray:
        """Return each row's probability of each class."""
        return np.asarray(softmax(self.inverse_temperature_ * self._compute_logits(X), axis=1))

    def predict_by_feature_count(
        self, table: TrainingTable, floors: FloatArray | None, X: NDArray[Any]
    ) -> Iterator[tuple[int, NDArray[Any]]]:
        """Refit with feature counts other than ``self.count``; yield (count, predictions for X)."""
        counts = {count for count in _REPORTED_COUNTS if count < self.count}
        counts |= {-(-3 * self.count // 2), 2 * self.count}
        counts = {min(count, X.shape[1]) for count in counts} - {self.count}
        ranking = self._rank_features(table, floors, max(counts, default=1))
        for count in sorted(counts):
            with suppress(ValueError):  # Skip a count that is too small for the estimator.
                model = self._fit_columns(ranking[:count], table, floors, None)
                yield count, model.predict(X[:, ranking[:count]])

    def _compute_logits(self, X: NDArray[Any]) -> FloatArray:
        return np.asarray(np.log(self.estimator_.predict_proba(X[:, self.columns_]) + 1e-30))

    def _rank_features(
        self, table: TrainingTable, floors: FloatArray | None, count: int
    ) -> Indices:
        columns = table.feature_matrix, table.targets, table.weights, table.is_original
        return select_features_forward(*columns, floors, count, is_regressor(self.estimator))

    def _select_and_fit(
        self, table: TrainingTable, floors: FloatArray | None, validation: Validation | None = None
    ) -> None:
        self.columns_ = self._rank_features(table, floors, self.count)
        self.estimator_ = self._fit_columns(self.columns_, table, floors, validation)

    def _fit_columns(
        self,
        columns: Indices,
        table: TrainingTable,
        floors: FloatArray | None,
        validation: Validation | None,
    ) -> Any:
        return fit_clone(
            self.estimator,
            table._replace(feature_matrix=table.feature_matrix[:, columns]),
            None if floors is None else floors[columns],
            validation and (validation[0][:, columns], validation[1]),
        )
