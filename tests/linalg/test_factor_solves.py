"""lu_factor, lu_solve, cho_factor and cho_solve, against SciPy and products of complex adjoints."""

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from quaternion_reference import (
    compute_norm,
    conjugate_transpose,
    embed_real,
    make_gaussian,
    multiply_matrices,
)

SHAPES = [(1, 1), (5, 5), (11, 3, 3), (2, 3, 9, 9), (67, 67)]
SOLVERS = {
    "lu": lambda a, b: qsvd.lu_solve(qsvd.lu_factor(a), b),
    "lu adjoint": lambda a, b: qsvd.lu_solve(qsvd.lu_factor(a), b, trans=2),
    "cholesky": lambda a, b: qsvd.cho_solve(qsvd.cho_factor(a), b),
}
each_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)


def make_positive_definite(*shape):
    a = make_gaussian(*shape) / shape[-1] ** 0.5
    return multiply_matrices(a, conjugate_transpose(a)) + embed_real(np.eye(shape[-1]))


def assert_small_residual(a, x, b):
    assert x.dtype == b.dtype
    bound = 4 * np.finfo(x.dtype).eps * compute_norm(a) * compute_norm(x)
    assert (compute_norm(multiply_matrices(a, x) - b) < bound).all()


@pytest.mark.parametrize("shape", [(7, 7), (40, 40), (9, 4), (4, 9)], ids=str)
def test_lu_factor_of_a_real_matrix_matches_scipy(shape, kernel_path):
    a = make_gaussian(*shape)[..., 0]
    (lu, piv), expected = qsvd.lu_factor(embed_real(a)), scipy.linalg.lu_factor(a)
    assert_allclose(lu, embed_real(expected[0]), atol=1e-12)
    assert_array_equal(piv, expected[1])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_lu_solve_has_a_small_residual(shape, dtype, kernel_path):
    a = make_gaussian(*shape).astype(dtype)
    factors = qsvd.lu_factor(a)
    for trans, matrix in enumerate([a, a.swapaxes(-3, -2), conjugate_transpose(a)]):
        for column_count in (1, 7):
            b = make_gaussian(*shape[:-1], column_count, seed=1).astype(dtype)
            assert_small_residual(matrix, qsvd.lu_solve(factors, b, trans), b)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("lower", [False, True])
def test_cho_solve_has_a_small_residual_and_reads_one_triangle(shape, lower, dtype):
    a = make_positive_definite(*shape).astype(dtype)
    is_read = np.tri(shape[-1], dtype=bool)
    is_read = (is_read if lower else is_read.T)[..., None]
    c, flag = qsvd.cho_factor(np.where(is_read, a, np.nan), lower)
    assert flag is lower
    for column_count in (1, 7):
        b = make_gaussian(*shape[:-1], column_count, seed=1).astype(dtype)
        assert_small_residual(a, qsvd.cho_solve((np.where(is_read, c, np.nan), flag), b), b)


@each_solver
@pytest.mark.parametrize(
    ("batch_shape", "rhs_shape"),
    [((), (4,)), ((3,), (4,)), ((), (2, 4, 3)), ((3, 1), (2, 4, 3)), ((0,), (4,)), ((), (4, 0))],
)
def test_shapes_broadcast_as_in_solve(solver, batch_shape, rhs_shape):
    a = make_positive_definite(*batch_shape, 4, 4)
    b = make_gaussian(*rhs_shape).astype(np.float32)
    assert_allclose(solver(a, b), qsvd.solve(a, b), atol=1e-13, strict=True)


@each_solver
def test_empty_matrix(solver):
    assert solver(np.zeros((0, 0, 4)), np.zeros((0, 2, 4))).shape == (0, 2, 4)


@each_solver
@pytest.mark.parametrize("n", [4, 40])
def test_batch_of_extreme_and_ordinary_scales(solver, n, dtype):
    limits = np.finfo(dtype)
    scales = np.array([1, limits.max / 32, limits.tiny * 32] * 2, float)[:, None, None, None]
    a, b = make_positive_definite(n, n), make_gaussian(n, 1)
    x = solver((a * scales).astype(dtype), (b * scales).astype(dtype))
    assert_allclose(x, [qsvd.solve(a, b)] * 6, atol=100 * limits.eps)


def test_lu_solve_when_only_the_forward_substitution_overflows():
    factors = qsvd.lu_factor(embed_real([[4, 0], [-4, 4]]))
    x = qsvd.lu_solve(factors, embed_real([1.6e308, 1.6e308]))
    assert_allclose(x, embed_real([4e307, 8e307]))


@pytest.mark.parametrize("n", [5, 50])
def test_singular_matrices_are_reported(n):
    a, b = make_gaussian(6, n, n), make_gaussian(n)
    a[2] = multiply_matrices(make_gaussian(n, n - 1), make_gaussian(n - 1, n))
    a[4, :, 1] = 0
    with pytest.warns(scipy.linalg.LinAlgWarning, match="batch index 2 "):
        factors = qsvd.lu_factor(a)
    for trans in ("N", "C"):
        with pytest.raises(LinAlgError, match=r"batch index 4 .*zero"):
            qsvd.lu_solve(factors, b, trans)
    with pytest.raises(LinAlgError, match=r"batch index 4 .*zero"):
        qsvd.cho_solve((factors[0], False), b)
    with pytest.raises(LinAlgError, match="not positive definite"):
        qsvd.cho_factor(-make_positive_definite(n, n))


def test_transpose_of_an_invertible_matrix_may_be_singular():
    factors = qsvd.lu_factor([[[1, 0, 0, 0], [0, 0, 1, 0]], [[0, 1, 0, 0], [0, 0, 0, -1]]])
    with pytest.raises(LinAlgError, match="Singular"):
        qsvd.lu_solve(factors, make_gaussian(2), "T")


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_invalid_factors_are_rejected(trans):
    (lu, piv), b = qsvd.lu_factor(make_gaussian(3, 3)), make_gaussian(3)
    for invalid in ([0, 3, 2], [-1, 1, 2], [0, 1], [0.0, 1.0, 2.0]):
        with pytest.raises(ValueError, match="piv has"):
            qsvd.lu_solve((lu, invalid), b, trans)
    with pytest.raises(ValueError, match="NaN"):
        qsvd.lu_solve((lu, piv), b * np.nan, trans)
    lu[2, 0, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        qsvd.lu_solve((lu, piv), b, trans)


@pytest.mark.parametrize("solve", [qsvd.lu_solve, qsvd.cho_solve])
def test_a_matrix_in_place_of_the_pair_is_rejected(solve):
    with pytest.raises(TypeError, match="must be a pair"):
        solve(make_gaussian(2, 2), make_gaussian(2))


@pytest.mark.parametrize("flag", ["L", "U"])
def test_string_is_refused_as_a_triangle_flag(flag):
    a = qsvd.eye(2)
    with pytest.raises(TypeError, match="upper is"):
        qsvd.cholesky(a, upper=flag)
    with pytest.raises(TypeError, match="lower is"):
        qsvd.cho_factor(a, flag)
    with pytest.raises(TypeError, match="lower is"):
        qsvd.cho_solve((a, flag), a)
