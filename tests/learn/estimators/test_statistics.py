import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.learn.estimators.statistics import standardize_with_asinh


@pytest.mark.parametrize("order", ["C", "F"])
def test_standardization_matches_numpy_at_any_magnitude(order):
    magnitudes = np.r_[0, np.logspace(-290, 290, 581), np.linspace(0.01, 9, 401)]
    features = np.array([magnitudes, -magnitudes, magnitudes / 3], order=order)
    mean, scale = np.zeros(len(magnitudes)), np.full(len(magnitudes), 0.25)
    actual = standardize_with_asinh(features, mean, scale, 2)
    assert_allclose(actual, 2 * np.arcsinh(2 * features), rtol=1e-15)
    assert_array_equal(standardize_with_asinh(features[1], mean, scale, 2), actual[1])
