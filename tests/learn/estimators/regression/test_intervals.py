import numpy as np
import pytest

from qsvd.learn.estimators.regression.intervals import ConformalIntervals


def test_coverage_is_90_percent_under_heteroscedastic_errors():
    rng = np.random.default_rng(3)
    y_pred = rng.uniform(10, 20, (2, 2000))
    y_true = y_pred + rng.normal(size=y_pred.shape) * (y_pred - 9) / 10
    intervals = ConformalIntervals().fit(y_true[0], y_pred[0], np.arange(2000))
    _, lower, upper = intervals.compute_intervals(y_pred[1]).T
    is_small, is_covered = y_pred[1] < 13, (lower <= y_true[1]) & (y_true[1] <= upper)
    assert 0.86 < is_covered[is_small].mean() < 0.95
    assert 0.86 < is_covered[~is_small].mean() < 0.94
    assert (upper - lower)[~is_small].mean() > 2 * (upper - lower)[is_small].mean()


@pytest.mark.parametrize(("group_count", "group_size"), [(5, 6), (10, 1), (12, 6), (30, 5)])
def test_coverage_holds_for_few_groups_with_correlated_errors(group_count, group_size):
    rng, coverages = np.random.default_rng(4), []
    groups = np.repeat(np.arange(group_count), group_size)
    for _ in range(100):
        y_true, errors = rng.normal([[20], [0]], [[3], [1]], (2, group_count))[:, groups]
        y_pred = y_true + errors + rng.normal(0, 0.1, len(y_true))
        intervals = ConformalIntervals().fit(y_true, y_pred, groups)
        y_test = rng.normal(20, 3, 100)
        _, lower, upper = intervals.compute_intervals(y_test + rng.normal(size=100)).T
        coverages.append(np.mean((lower <= y_test) & (y_test <= upper)))
    assert 0.86 < np.mean(coverages) < 0.96


def test_scale_limits_clip_only_within_observed_prediction_range():
    grades, lengths, errors = np.arange(100.0) % 10, np.linspace(3, 9, 100), np.sin(range(100))
    bounded, unbounded = (
        ConformalIntervals().fit(y, y + errors, np.arange(100)) for y in (grades, lengths)
    )
    y_pred = np.array([-4, -1, 5, 9.5, 10.5, 14])
    assert bounded.compute_intervals(y_pred)[:, 0].tolist() == [0, 0, 5, 9, 10.5, 14]
    assert bounded.compute_intervals(y_pred)[:4].max() == 9
    assert bounded.is_out_of_range(y_pred).tolist() == [1, 0, 0, 0, 1, 1]
    assert unbounded.compute_intervals(y_pred)[:, 0].tolist() == [0, 0, 5, 9.5, 10.5, 14]
