"""det and slogdet, against mpmath's determinant of the complex adjoint."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from quaternion_reference import (
    compute_reference_svdvals,
    embed_real,
    make_gaussian,
    make_unitary,
    to_adjoint,
)


def compute_reference_logarithm(a):
    # mpmath treats pivots below the norm times its epsilon as zero, so graded input needs digits.
    with mpmath.workdps(700):
        return float(mpmath.log(abs(mpmath.det(mpmath.matrix(to_adjoint(a).tolist())))) / 2)


@pytest.mark.parametrize("n", [1, 2, 7])
def test_value_matches_mpmath(n, dtype):
    a = make_gaussian(n, n).astype(dtype)
    expected, tolerance = compute_reference_logarithm(a), 10 * n * np.finfo(dtype).eps
    assert_allclose(qsvd.det(a), np.exp(expected), rtol=tolerance)
    assert_allclose(qsvd.slogdet(a), (1, expected), atol=tolerance)
    assert {type(value) for value in (qsvd.det(a), *qsvd.slogdet(a))} == {dtype}


@pytest.mark.parametrize("shape", [(2, 7, 3, 3), (45, 45)], ids=str)
def test_value_is_the_product_of_the_singular_values(shape, kernel_path):
    a = make_gaussian(*shape)
    assert_allclose(qsvd.det(a), compute_reference_svdvals(a).prod(-1), rtol=1e-12, strict=True)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("batch_size", [1, 9])
def test_graded_rows_or_columns_do_not_overflow(axis, batch_size, dtype):
    extreme = 1e305 if dtype == np.float64 else 1e36
    scales = np.expand_dims([extreme, extreme, 1 / extreme, 1 / extreme], (1 - axis, 2))
    a = make_gaussian(batch_size, 4, 4)
    a[-1] *= scales
    a = a.astype(dtype)
    expected = np.exp([compute_reference_logarithm(a[index]) for index in (0, -1)])
    assert_allclose(qsvd.det(a)[[0, -1]], expected, rtol=200 * np.finfo(dtype).eps)


def test_logarithm_is_finite_where_the_determinant_is_out_of_range(dtype):
    limits = np.finfo(dtype)
    scales = np.array([limits.max, 1, limits.tiny / 4], float)
    a = (make_unitary(5) * scales[:, None, None, None]).astype(dtype)
    sign, logarithm = qsvd.slogdet(a)
    assert_array_equal(sign, np.ones(3, dtype), strict=True)
    assert_allclose(logarithm, 5 * np.log(scales), rtol=4 * limits.eps, atol=20 * limits.eps)
    assert_array_equal(qsvd.det(a)[::2], [np.inf, 0])


def test_triangular_matrix_with_a_tiny_diagonal():
    a = embed_real(1e200 * np.tri(3, k=-1).T + 1e-200 * np.eye(3))
    assert_allclose(qsvd.slogdet(a).logabsdet, 3 * np.log(1e-200), rtol=1e-15)


def test_singular_identity_and_empty_matrices():
    a = embed_real([np.ones((3, 3)), np.zeros((3, 3)), np.eye(3)[::-1]])
    assert_array_equal(qsvd.det(a), [0, 0, 1])
    assert_array_equal(qsvd.slogdet(a), [[0, 0, 1], [-np.inf, -np.inf, 0]])
    assert (qsvd.det(np.zeros((0, 0, 4))), qsvd.slogdet(np.zeros((0, 0, 4)))) == (1, (1, 0))
    assert qsvd.det(np.zeros((0, 2, 2, 4))).shape == (0,)


@pytest.mark.parametrize("function", [qsvd.det, qsvd.slogdet])
def test_invalid_input_is_rejected(function):
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        function(make_gaussian(2, 3))
    with pytest.raises(ValueError, match=r"batch index 1 .*NaN"):
        function(embed_real([np.eye(2), np.diag([np.nan, 1])]))


@pytest.mark.parametrize(("dtype", "n"), [(np.float32, 30), (np.float64, 170)])
def test_pivots_that_decay_do_not_underflow(dtype, n):
    a = qsvd.from_real(np.eye(n) + 100 * np.eye(n, k=-1)).astype(dtype)
    batch = np.stack([a, qsvd.eye(n, dtype=dtype), 0 * a] * 4)
    np.testing.assert_allclose(qsvd.det(batch), [1, 1, 0] * 4, rtol=n * np.finfo(dtype).eps)


def test_element_growth_does_not_overflow():
    wilkinson = np.eye(140) - np.tri(140, k=-1)
    wilkinson[:, -1] = 1
    result = qsvd.slogdet(qsvd.from_real(wilkinson.astype(np.float32)))
    assert result.logabsdet == pytest.approx(139 * np.log(2), rel=1e-6)
