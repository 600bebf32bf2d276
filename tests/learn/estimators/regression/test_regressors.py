import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from qsvd.learn import PLS, KernelRegression

X_TRAIN, X_TEST = np.random.default_rng(0).normal(size=(2, 150, 12))
parametrize_regressors = pytest.mark.parametrize("regressor_class", [PLS, KernelRegression])


@pytest.mark.parametrize("n_components", [1, 3, 12])
def test_pls_matches_sklearn(n_components):
    y = X_TRAIN[:, :4] @ [3, -2, 1, 1] + X_TEST[:, 0]
    expected = PLSRegression(n_components).fit(X_TRAIN, y).predict(X_TEST)
    assert_allclose(PLS(n_components).fit(X_TRAIN, y).predict(X_TEST), expected, atol=1e-8)


def test_kernel_regression_fits_nonlinear_target():
    y_train, y_test = (np.sin(2 * X[:, 0]) + X[:, 1] ** 2 for X in (X_TRAIN, X_TEST))
    kernel_error, pls_error = (
        abs(regressor.fit(X_TRAIN[:, :3], y_train).predict(X_TEST[:, :3]) - y_test).mean()
        for regressor in (KernelRegression(), PLS())
    )
    assert kernel_error < pls_error / 2


@parametrize_regressors
@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6), (-1, 0)])
@pytest.mark.parametrize("function", [np.positive, np.exp])
def test_error_is_invariant_to_affine_label_transform(regressor_class, factor, shift, function):
    y_train, y_test = (function(X[:, 0] / 2) - 5 for X in (X_TRAIN, X_TEST))

    def compute_error(factor, shift):
        y_pred = regressor_class().fit(X_TRAIN, factor * y_train + shift).predict(X_TEST)
        return abs((y_pred - shift) / factor - y_test).mean()

    assert compute_error(factor, shift) == pytest.approx(compute_error(1, 0), rel=0.2, abs=1e-3)


@parametrize_regressors
def test_constant_features_or_labels_give_constant_predictions(regressor_class):
    assert_allclose(regressor_class().fit(X_TRAIN, np.full(150, 7.0)).predict(X_TEST), 7, atol=1e-6)
    y_pred = regressor_class().fit(np.ones((150, 3)), X_TRAIN[:, 0]).predict(X_TEST[:, :3])
    assert abs(y_pred).max() < 0.3


def test_relative_error_is_small_for_log_normal_labels():
    y_pred = KernelRegression().fit(X_TRAIN, 10 ** (3 + X_TRAIN[:, 0])).predict(X_TEST)
    assert np.median(abs(y_pred / 10 ** (3 + X_TEST[:, 0]) - 1)) < 0.1


def test_kernel_regression_rejects_too_many_features():
    with pytest.raises(ValueError, match=r"5,001.*5,000.*PLS"):
        KernelRegression().fit(np.zeros((2, 5001)), [0, 1])
