"""Stacking: fitting a linear combination of base models to their out-of-fold scores."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize

from qsvd.learn.data.folds import Split
from qsvd.learn.estimators.base import Samples
from qsvd.learn.estimators.calibration import Loss
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.utils.sampling import split_batches


def predict_out_of_fold(
    fit: Callable[[IndexArray], None],
    predict: Callable[[FloatArray], FloatArray],
    samples: Samples,
    splits: Sequence[Split],
) -> tuple[IndexArray, IndexArray, FloatArray]:
    """For each split, call ``fit(train_indices)`` and ``predict`` the unaugmented test samples.

    Return the indices of the predicted samples, their fold numbers, and the predictions.
    """
    test_sets, scores = [test[samples.is_original[test]] for _, test in splits], []
    for (train, _), test in zip(splits, test_sets, strict=True):
        fit(train)
        scores += [predict(samples.features[batch]) for batch in split_batches(test)]
    folds = np.repeat(np.arange(len(splits)), [len(test) for test in test_sets])
    return np.concatenate(test_sets), folds, np.concatenate(scores)


def fit_stacking_weights(
    loss: Loss,
    prior: FloatArray,
    bounds: Sequence[tuple[float | None, float | None]],
    prior_strength: float = 0.0,
) -> FloatArray:
    """Minimise ``loss(weights) + prior_strength * |weights - prior|^2 / 2`` within ``bounds``."""

    def compute_objective(weights: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = loss(weights)
        deviation = weights - prior
        penalty = float(prior_strength * deviation @ deviation) / 2
        return value + penalty, gradient + prior_strength * deviation

    return np.asarray(optimize.minimize(compute_objective, prior, jac=True, bounds=bounds).x)
