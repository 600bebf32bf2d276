import numpy as np
import pytest

from qsvd.learn.estimators.regression.label_outliers import describe_outliers, find_label_outliers


@pytest.mark.parametrize("outliers", [[35], [-999], [3500, -999, -999], [35, 42]])
def test_data_entry_errors_are_flagged(outliers):
    labels = np.append(np.linspace(1, 5, 40), outliers)
    groups = np.arange(len(labels)).clip(max=40)
    assert labels[find_label_outliers(labels, groups)].tolist() == outliers


def test_long_tails_and_widely_spaced_levels_are_not_flagged():
    rng = np.random.default_rng(5)
    label_sets = [rng.lognormal(0, sigma, 60) for sigma in (0.5, 1, 2, 3) for _ in range(50)]
    has_outliers = [find_label_outliers(labels, np.arange(60)).any() for labels in label_sets]
    assert np.mean(has_outliers) < 0.03
    assert not find_label_outliers(np.repeat([0, 1, 2, 100.0], 10), np.arange(40)).any()


@pytest.mark.parametrize("outliers", [[14] * 4, [-999, -999], [-999] * 12, [14, 14, 15]])
def test_outlier_shared_by_several_groups_is_retained_with_warning(outliers):
    labels = np.append(np.linspace(1, 3, 40), outliers)
    groups = np.arange(len(labels))
    assert not find_label_outliers(labels, groups).any()
    (message,) = describe_outliers(labels, groups, str)
    assert f"40 ({outliers[0]})" in message


def test_low_typo_does_not_hide_a_high_one():
    labels = np.r_[122, 35, 2, np.linspace(10, 20, 47)]
    assert find_label_outliers(labels, np.arange(50))[0]
