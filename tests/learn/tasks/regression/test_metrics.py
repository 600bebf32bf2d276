import numpy as np
import pytest
from sklearn import metrics

from qsvd.learn.tasks.regression.metrics import RegressionMetrics


def test_metrics_match_sklearn():
    rng = np.random.default_rng(1)
    y_true = rng.integers(0, 6, 200).astype(float)
    y_pred = (y_true + rng.normal(0.2, 1, 200)).clip(0, 5)
    scores = RegressionMetrics.from_predictions(
        y_true, y_pred, np.arange(200), np.add(y_pred, [[-1], [1]])
    )
    rmse = metrics.root_mean_squared_error(y_true, y_pred)
    ranks = [[(y < value).sum() + (y == value).sum() / 2 for value in y] for y in (y_true, y_pred)]
    expected = {
        "mean_absolute_error": metrics.mean_absolute_error(y_true, y_pred),
        "root_mean_square_error": rmse,
        "r2": metrics.r2_score(y_true, y_pred),
        "bias": y_pred.mean() - y_true.mean(),
        "rpd": y_true.std(ddof=1) / rmse,
        "rank_correlation": np.corrcoef(ranks)[0, 1],
        "within_one_grade": np.mean(abs(y_pred - y_true) < 1.5),
        "weighted_kappa": metrics.cohen_kappa_score(y_true, y_pred.round(), weights="quadratic"),
        "coverage": np.mean(abs(y_pred - y_true) <= 1),
        "interval_width": 2,
    }
    assert {name: getattr(scores, name) for name in expected} == pytest.approx(expected)


def test_confidence_interval_coverage_with_errors_correlated_within_groups():
    rng, groups, covered_count = np.random.default_rng(2), np.arange(200) // 10, 0
    y_true, expected_error = np.linspace(0, 1, 200), np.sqrt(1.09 * 2 / np.pi)
    for _ in range(300):
        errors = rng.normal(size=20)[groups] + 0.3 * rng.normal(size=200)
        lower, upper = RegressionMetrics.from_predictions(y_true, y_true + errors, groups).interval
        covered_count += lower < expected_error < upper
    assert 0.9 < covered_count / 300 < 0.99


def test_confidence_interval_of_few_samples_never_has_zero_width():
    one_sample, two_samples = (
        RegressionMetrics.from_predictions(np.arange(n), np.arange(n) + 1.0, np.arange(n))
        for n in (1, 2)
    )
    assert one_sample.to_dict()["interval"] == [None, None]
    assert two_samples.interval[0] < 0.5 < 2 < two_samples.interval[1]
