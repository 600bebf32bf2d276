import numpy as np
from numpy.testing import assert_allclose

from qsvd.learn import CorrelationFilter, MahalanobisSelector


def test_selector_keeps_best_feature_for_each_class_pair():
    means, offsets = np.array([[0, 0, 0, 5], [4, 0, 1, 5], [4, 6, 2, 5]]), np.array([1, 1, 1, 0])
    X = np.concatenate([means - offsets, means + offsets])
    selector = MahalanobisSelector(1).fit(X, [0, 1, 2] * 2)
    # The pooled within-class variance of each non-constant feature is 2.
    assert_allclose(selector.distances_, [[8, 0, 0.5, 0], [8, 18, 2, 0], [0, 18, 0.5, 0]])
    assert list(selector.get_feature_names_out(list("abcd"))) == ["a", "b"]


def test_filter_keeps_higher_ranked_of_two_correlated_features():
    y = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(size=(3, 200))
    best_feature = 3 * y + noise[0]
    X = np.column_stack([-best_feature + noise[1], best_feature, noise[2], np.ones(200)])
    assert list(CorrelationFilter().fit(X, y).get_support(True)) == [1, 2]
    assert list(CorrelationFilter().fit(X).get_support(True)) == [0, 2]
    assert list(CorrelationFilter(0.99).fit(X, y).get_support(True)) == [0, 1, 2]
