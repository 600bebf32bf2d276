"""The paired interval covers the true difference in simulated test sets."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.model_selection.paired_interval import compute_paired_margin
from qsvd.learn.tasks.anomaly_detection.task import AnomalyDetectionTask
from qsvd.learn.tasks.classification.task import ClassificationTask
from qsvd.learn.tasks.regression.task import RegressionTask

TRIAL_COUNT = 400


def draw_errors(rng, groups):
    """Return two models' standard normal errors, correlated within groups and between models."""
    by_group, by_image = rng.normal(size=(3, groups.max() + 1)), rng.normal(size=(3, len(groups)))
    shared, *separate = 0.8 * by_group[:, groups] + 0.6 * by_image
    return 0.8 * shared + 0.6 * np.array(separate)


def simulate_classification(errors, is_minority):
    labels, accuracies = is_minority.astype(int), np.array([[0.9], [0.8]])
    y_pred = np.where(errors < stats.norm.ppf(accuracies), labels, 1 - labels)
    return ClassificationTask(), labels, "label", y_pred, 0.1


def simulate_regression(errors, is_minority):
    labels = is_minority.astype(float)
    y_pred = labels + errors * [[1.3], [1]]
    return RegressionTask(), labels, "value", y_pred, 0.3 * np.sqrt(2 / np.pi)


def simulate_anomaly_detection(errors, is_minority):
    shifts = np.array([[2], [1.3]])
    higher, lower = stats.norm.cdf(shifts[:, 0] / np.sqrt(2))
    labels, scores = np.where(is_minority, "crack", "good"), errors + shifts * is_minority
    return AnomalyDetectionTask(), labels, "anomaly_score", scores, higher - lower


def run_trials(simulate, group_count, group_size, uses_groups=True):
    """Return the coverage, and the mean margin divided by that of a normal interval."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(group_count), group_size)
    deviations, margins = [], []
    for _ in range(TRIAL_COUNT):
        task, labels, field, outputs, expected = simulate(draw_errors(rng, groups), groups % 3 == 0)
        samples = SampleSet.from_arguments(task.parse_targets, ["a.png"] * len(groups), labels)
        first, second = (
            task.decompose_metric(samples, [SimpleNamespace(**{field: x}) for x in row])
            for row in outputs
        )
        difference = np.average(first.values - second.values, weights=first.weights)
        deviations.append(difference - expected)
        clusters = groups if uses_groups else np.arange(len(groups))
        margins.append(compute_paired_margin(first, second, clusters))
    return np.mean(np.abs(deviations) <= margins), np.mean(margins) / (1.96 * np.std(deviations))


@pytest.mark.parametrize(("group_count", "group_size"), [(30, 1), (300, 1), (9, 10), (60, 5)])
@pytest.mark.parametrize(
    "simulate", [simulate_classification, simulate_regression, simulate_anomaly_detection]
)
def test_interval_has_nominal_coverage(simulate, group_count, group_size):
    coverage, relative_width = run_trials(simulate, group_count, group_size)
    assert coverage >= 0.92
    assert relative_width < (1.25 if group_count >= 60 else 2.5)


def test_ignoring_the_groups_undercovers():
    assert run_trials(simulate_regression, 20, 10, uses_groups=False)[0] < 0.85
