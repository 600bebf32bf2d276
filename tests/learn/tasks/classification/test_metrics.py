"""Balanced accuracy and the ROC curve, against independent references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.tasks.classification.metrics import ClassificationMetrics
from qsvd.learn.tasks.classification.roc import Detection


def test_scores_agree_with_scikit_learn_and_scipy():
    true = np.repeat([0, 1], 50)
    predicted = np.where(np.arange(100) % 5 == 0, 1 - true, true)
    alone = ClassificationMetrics.from_predictions(true, predicted, np.arange(100))
    assert_allclose(alone.interval, binomtest(80, 100).proportion_ci(method="wilson"))
    clustered = ClassificationMetrics.from_predictions(true, predicted, np.arange(100) % 10)
    assert np.ptp(clustered.interval) > 2 * np.ptp(alone.interval)
    unequal = ClassificationMetrics.from_predictions(true[43:], predicted[43:], np.arange(57))
    assert unequal.balanced_accuracy == pytest.approx(
        balanced_accuracy_score(true[43:], predicted[43:])
    )


def test_roc_area_and_threshold_counts_match_their_definitions():
    rng = np.random.default_rng(0)
    defective = np.arange(300) < 100
    defect_probabilities = rng.beta(1 + 3 * defective, 2).round(2)
    actual = Detection.from_scores(ScoredImages(defect_probabilities, defective, None), [0.5])
    pairs = defect_probabilities[:100, None] - defect_probabilities[100:]
    assert actual.area == pytest.approx(np.mean(np.sign(pairs) + 1) / 2)
    assert 0.5 in [row.threshold for row in actual.thresholds]
    assert actual.thresholds[-1].missed == 0
    for level, missed, false_alarms in actual.thresholds:
        alarms = defect_probabilities >= level
        assert (missed, false_alarms) == ((~alarms)[:100].sum(), alarms[100:].sum())
