"""`norm` and `cond`, against NumPy on the moduli and on the complex adjoint."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qsvd
from quaternion_reference import (
    embed_real,
    from_adjoint,
    make_gaussian,
    to_adjoint,
)


@pytest.mark.parametrize("order", [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_matrix_norms_and_condition_numbers(order, scale):
    def compute_reference_norm(x):
        if order in ("nuc", 2, -2):
            return np.linalg.matrix_norm(to_adjoint(x), ord=order) / (2 if order == "nuc" else 1)
        return np.linalg.matrix_norm(np.linalg.norm(x, axis=-1), ord=order)

    a = make_gaussian(3, 5, 5)
    assert_allclose(qsvd.norm(a * scale, order), compute_reference_norm(a) * scale)
    if order is not None:
        inverse = from_adjoint(np.linalg.inv(to_adjoint(a)))
        assert_allclose(
            qsvd.cond(a * scale, order), compute_reference_norm(a) * compute_reference_norm(inverse)
        )


@pytest.mark.parametrize("order", [None, 0, 1, 3, -1, np.inf, -np.inf])
def test_vector_norms(order):
    a = make_gaussian(3, 5)
    moduli = np.linalg.norm(a, axis=-1)
    assert_allclose(qsvd.norm(a[0], order), np.linalg.norm(moduli[0], order))
    assert_allclose(
        qsvd.norm(a, order, 0, True), np.linalg.norm(moduli, order, 0, True), strict=True
    )


@pytest.mark.parametrize("order", [None, 1, "fro"])
def test_singular_matrix_has_infinite_condition_number(order):
    assert qsvd.cond(embed_real(np.diag([1, 0])), order) == np.inf
    assert qsvd.cond(np.zeros((3, 3, 4)), order) == np.inf
