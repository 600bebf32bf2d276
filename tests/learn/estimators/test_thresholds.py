import numpy as np
import pytest
from scipy.stats import binomtest

from qsvd.learn.estimators.proportions import Rate
from qsvd.learn.estimators.thresholds import (
    check_good_count,
    compute_false_positive_threshold,
    compute_recall_threshold,
    relax_threshold,
)


@pytest.mark.parametrize(("recall", "defect_count"), [(0.9, 9), (0.9, 25), (0.5, 4), (0.95, 40)])
def test_threshold_achieves_recall_on_average(recall, defect_count):
    score_sets = np.random.default_rng(0).random((2000, defect_count))
    mean_recall = 1 - np.mean([compute_recall_threshold(recall, scores) for scores in score_sets])
    assert recall - 0.01 < mean_recall < recall + 1 / (defect_count + 1) + 0.01


@pytest.mark.parametrize(
    ("threshold", "good_scores", "expected"),
    [(0.99, [0.1], 0.5), (0.99, [0.8, 0.995], 0.8), (0.2, [0.1], 0.2)],
)
def test_relaxed_threshold_adds_no_false_positives(threshold, good_scores, expected):
    good_scores = np.array(good_scores)
    relaxed = relax_threshold(threshold, good_scores)
    assert relaxed == pytest.approx(expected)
    assert (good_scores >= relaxed).sum() == (good_scores >= threshold).sum()


@pytest.mark.parametrize(("rate", "good_count"), [(0.05, 19), (0.05, 80), (0.02, 49), (0.3, 7)])
def test_threshold_achieves_false_positive_rate_on_average(rate, good_count):
    score_sets = np.random.default_rng(0).random((2000, good_count))
    actual = 1 - np.mean([compute_false_positive_threshold(rate, s) for s in score_sets])
    assert rate - 1 / (good_count + 1) - 0.005 < actual < rate + 0.005


@pytest.mark.parametrize(
    ("rate", "needed_count"), [(0.05, 19), (0.02, 49), (0.03, 33), (1e-3, 999)]
)
def test_too_few_good_images_are_rejected_with_the_needed_count(rate, needed_count):
    check_good_count(rate, needed_count)
    with pytest.raises(ValueError, match=f"least {needed_count} good.*are {needed_count - 1}"):
        check_good_count(rate, needed_count - 1)


def test_rate_has_the_wilson_interval_and_a_wider_one_for_correlated_groups():
    outcomes = np.arange(60) < 12
    independent, grouped = (Rate.from_outcomes(outcomes, np.arange(60) // n) for n in (1, 6))
    assert independent.interval == pytest.approx(binomtest(12, 60).proportion_ci(method="wilson"))
    assert np.ptp(grouped.interval) > 2 * np.ptp(independent.interval)
