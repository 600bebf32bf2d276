"""The temperature search, and the classifiers that use it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

from qsvd.learn import PLSDA, SIMCA
from qsvd.learn.estimators.calibration import search_inverse_temperature

parametrize_classifiers = pytest.mark.parametrize("classifier_class", [PLSDA, SIMCA])


@pytest.mark.parametrize("seed", range(4))
def test_search_minimizes_balanced_smoothed_cross_entropy(seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2], [14, 4, 2])
    logits = 10 * (2 * np.eye(3)[y] + rng.normal(size=(20, 3)))
    sample_weight, grid = rng.uniform(0.2, 2, 20), np.geomspace(0.01, 1, 400)
    targets = np.eye(3)[y] * (1 - 1 / 22) + 1 / 22 / 3
    weights = sample_weight / np.bincount(y)[y]
    losses = [-weights @ (targets * log_softmax(factor * logits, 1)).sum(1) for factor in grid]
    assert search_inverse_temperature(logits, y, sample_weight, grid) == grid[np.argmin(losses)]


@parametrize_classifiers
def test_mean_confidence_matches_accuracy(classifier_class, make_clusters):
    model = classifier_class().fit(*make_clusters([150] * 3, separation=0.6))
    X, y = make_clusters([600] * 3, seed=1, separation=0.6)
    assert model.score(X, y) > 0.55
    confidence = model.predict_proba(X).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X, y), abs=0.05)


@parametrize_classifiers
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.ones((6, 3)), [0, 1] * 3),
        ([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
        ([[0, 1], [1, 0]], [0, 1]),
        (np.outer(np.arange(9), [1, 2, 3]), [0, 0, 0, 1, 1, 1, 2, 2, 2]),
        (np.repeat(np.eye(3), 4, axis=0), np.repeat([0, 1, 2], 4)),
    ],
)
def test_probabilities_sum_to_one_on_degenerate_data(classifier_class, X, y):
    assert_allclose(classifier_class().fit(X, y).predict_proba(X).sum(axis=1), 1)


@parametrize_classifiers
def test_change_below_noise_floor_does_not_affect_predictions(classifier_class, make_clusters):
    X, y = make_clusters([30, 30])
    near_constant = np.random.default_rng(0).normal(0, 1e-9, (60, 1))
    model = classifier_class().fit(np.hstack([X, near_constant]), y, floors=np.full(7, 0.01))
    expected, actual = (model.predict(np.hstack([X, near_constant + shift])) for shift in (0, 1e-4))
    assert_array_equal(actual, expected)
