import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge

from qsvd.learn.estimators.base import Samples
from qsvd.learn.estimators.nystroem import BaseNystroemRidge


class UnscaledRidge(BaseNystroemRidge):
    _standardize = _embed = staticmethod(np.asarray)


@pytest.mark.parametrize("target_shape", [(40,), (40, 3)])
def test_matches_exact_kernel_ridge_if_every_sample_is_a_landmark(target_shape):
    rng, model, penalties = np.random.default_rng(0), UnscaledRidge(), [0.1, 1.0]
    X, X_test = rng.normal(size=(2, 40, 6))
    y, weights = rng.normal(size=target_shape), rng.uniform(0.5, 2, 40)
    model._set_landmarks(X, gamma=1.5)
    samples = Samples(X, y, None, weights, np.ones(40, bool))
    solutions = model._solve_kernel_ridge(samples, np.arange(40), penalties, jitter=0)
    for penalty, coefficients in zip(penalties, solutions, strict=True):
        reference = KernelRidge(penalty, kernel="rbf", gamma=1 / model.kernel_width_)
        expected = reference.fit(X, y, weights).predict(X_test)
        assert_allclose(model._compute_kernel(X_test) @ coefficients, expected, atol=1e-8)
