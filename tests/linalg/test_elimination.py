"""Linear systems, inverses and LU factors, against the complex adjoint, SciPy and mpmath."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qsvd
from quaternion_reference import (
    compute_norm,
    compute_reference_svdvals,
    embed_real,
    make_from_spectrum,
    make_gaussian,
    multiply_matrices,
    override_tuning,
    to_adjoint,
)

each_kernel_path = pytest.mark.usefixtures("kernel_path")
SQUARE_SHAPES = [
    (1, 1),
    (2, 2),
    (9, 9),
    (17, 17),
    (33, 33),
    (75, 75),
    (19, 1, 1),
    (3, 7, 5, 5),
    (9, 12, 12),
]
RECTANGULAR_SHAPES = [(1, 9), (9, 1), (5, 40), (40, 5), (35, 70), (70, 35), (11, 3, 6), (11, 6, 3)]


def assert_valid_lu(a):
    p, lower, upper = qsvd.lu(a)
    assert p.dtype == lower.dtype == upper.dtype == a.dtype
    m, n = a.shape[-3:-1]
    k, eps = min(m, n), np.finfo(a.dtype).eps
    assert (multiply_matrices(p, p.swapaxes(-3, -2)) == embed_real(np.eye(m))).all()
    assert (lower[..., range(k), range(k), :] == [1, 0, 0, 0]).all()
    assert not lower[..., *np.triu_indices(m, 1, k), :].any()
    assert not upper[..., *np.tril_indices(k, -1, n), :].any()
    assert np.linalg.norm(lower, axis=-1).max() <= 1 + 4 * eps
    max_abs = np.maximum(np.abs(a).max(axis=(-3, -2, -1), keepdims=True), 1e-300, dtype=float)
    residual = multiply_matrices(p, lower, upper / max_abs) - a / max_abs
    assert (compute_norm(residual) <= (k + 4) * eps * compute_norm(a / max_abs)).all()


def assert_valid_solution(a, x, b):
    bound = (a.shape[-2] + 4) * np.finfo(x.dtype).eps
    assert (
        compute_norm(multiply_matrices(a, x) - b) <= bound * compute_norm(a) * compute_norm(x)
    ).all()


@each_kernel_path
@pytest.mark.parametrize("shape", SQUARE_SHAPES + RECTANGULAR_SHAPES, ids=str)
def test_lu_of_any_shape_rank_and_scale(shape, dtype):
    a = make_gaussian(*shape)
    extreme = np.finfo(dtype).max ** 0.95
    with_zero_columns = a * (make_gaussian(*shape[:-2], 1, shape[-1])[..., :1] > 0)
    rank_one = multiply_matrices(a[..., :1, :], a[..., :1, :, :])
    for matrix in (a, a * extreme, a / extreme, with_zero_columns, rank_one, 0 * a, 0 * a + 1):
        assert_valid_lu(matrix.astype(dtype))


@each_kernel_path
@pytest.mark.parametrize("shape", [(30, 30), (4, 7), (3, 7, 4)], ids=str)
@pytest.mark.parametrize("options", [{}, {"permute_l": True}, {"p_indices": True}], ids=str)
def test_lu_of_real_matrices_matches_scipy(shape, options):
    a = make_gaussian(*shape)[..., 0]
    for actual, scipy_factor in zip(
        qsvd.lu(embed_real(a), **options), scipy.linalg.lu(a, **options), strict=True
    ):
        expected = scipy_factor if scipy_factor.dtype.kind == "i" else embed_real(scipy_factor)
        np.testing.assert_allclose(actual, expected, atol=1e-13)


def test_lu_of_a_tall_matrix_fits_in_memory_with_permute_l():
    a = make_gaussian(300_000, 2)
    with pytest.raises(MemoryError, match="p_indices=True"):
        qsvd.lu(a)
    np.testing.assert_allclose(qsvd.matmul(*qsvd.lu(a, permute_l=True)), a, atol=1e-13)


@each_kernel_path
@pytest.mark.parametrize("shape", SQUARE_SHAPES, ids=str)
def test_solve_and_inv(shape, dtype):
    a = make_gaussian(*shape).astype(dtype)
    for column_count in (1, 2, 13):
        b = make_gaussian(*shape[:-1], column_count).astype(dtype)
        x = qsvd.solve(a, b)
        assert x.dtype == dtype
        assert_valid_solution(a, x, b)
    assert_valid_solution(a, qsvd.inv(a), embed_real(np.eye(shape[-1])))


def test_inv_matches_mpmath():
    a = make_gaussian(5, 5)
    with mpmath.workdps(30):
        expected = np.array((mpmath.matrix(to_adjoint(a)) ** -1).tolist(), complex)
    np.testing.assert_allclose(to_adjoint(qsvd.inv(a)), expected, atol=1e-14, rtol=0)


@pytest.mark.parametrize(
    ("left", "right"),
    [((), (2, 3)), ((2, 3), ()), ((2, 1), (3,)), ((1,), (0,)), ((), (0,))],
    ids=str,
)
def test_batches_broadcast(left, right):
    a, b = make_gaussian(*left, 4, 4), make_gaussian(*right, 4, 2).astype(np.float32)
    x = qsvd.solve(a, b)
    assert (x.shape, x.dtype) == ((*np.broadcast_shapes(left, right), 4, 2, 4), np.float64)
    assert_valid_solution(a, x, b)


def test_solve_broadcasts_a_vector_over_the_batch():
    a, b = make_gaussian(4, 4, 4), make_gaussian(4)
    np.testing.assert_array_equal(qsvd.solve(a, b), qsvd.solve(a, b[:, None])[..., 0, :])
    with pytest.raises(ValueError, match=r"\(5, 4\).*\b4\b"):
        qsvd.solve(a, make_gaussian(5))


@each_kernel_path
@pytest.mark.parametrize("n", [3, 30])
def test_solve_near_overflow_and_underflow(n, dtype):
    limits = np.finfo(dtype)
    a, b = make_gaussian(n, n).astype(dtype), make_gaussian(n, 3).astype(dtype)
    exponents = np.array([0, limits.maxexp - 3, limits.minexp + 3])[:, None, None, None]
    x = qsvd.solve(np.ldexp(a, exponents), np.ldexp(b, exponents))
    assert_valid_solution(a, x, b)
    # Scaling the columns of b, the unknowns or the equations independently keeps the solution
    # accurate.
    column_exponents = (exponents[:, 0, 0] * 0.9).astype(int)
    assert_valid_solution(
        a, np.ldexp(qsvd.solve(a, np.ldexp(b, column_exponents)), -column_exponents), b
    )
    grading = np.linspace(-0.4 * limits.maxexp, 0.4 * limits.maxexp, n).astype(int)[:, None]
    assert_valid_solution(a, np.ldexp(qsvd.solve(np.ldexp(a, grading), b), grading[:, None]), b)
    x = qsvd.solve(np.ldexp(a, grading[:, None]), np.ldexp(b, grading[:, None]))
    assert_valid_solution(a, x, b)
    with pytest.raises(ValueError, match="overflows"):
        qsvd.solve(np.ldexp(a, exponents[2]), np.ldexp(b, exponents[1]))
    with pytest.raises(ValueError, match="overflows"):
        qsvd.inv(np.ldexp(a, limits.minexp - 12))


@each_kernel_path
@pytest.mark.parametrize("n", [2, 8, 40])
def test_ill_conditioned_system_is_solved(n):
    a, b = make_from_spectrum(np.geomspace(1, 1e-13, n)), make_gaussian(n, 2)
    assert_valid_solution(a, qsvd.solve(a, b), b)
    values = np.geomspace(1e300, 1e-300, n)
    np.testing.assert_allclose(
        qsvd.inv(embed_real(np.diag(values))), embed_real(np.diag(1 / values)), rtol=1e-15
    )


@each_kernel_path
@pytest.mark.parametrize("n", [2, 30])
def test_solve_when_the_ratio_of_row_scales_overflows(n, dtype):
    a, b = make_gaussian(2, n, n).astype(dtype), make_gaussian(2, n, 3).astype(dtype)
    max_exponent = 0.8 * np.finfo(dtype).maxexp
    exponents = np.outer([1, 0], np.linspace(max_exponent, -max_exponent, n)).astype(int)[
        ..., None, None
    ]
    assert_valid_solution(a, qsvd.solve(np.ldexp(a, exponents), np.ldexp(b, exponents)), b)
    inverse = np.ldexp(qsvd.inv(np.ldexp(a, exponents)), exponents.swapaxes(1, 2))
    assert_valid_solution(a, inverse, embed_real(np.eye(n)))


def generate_singular_matrices(n):
    yield np.zeros((n, n, 4))
    yield np.ones((n, n, 4))
    yield embed_real(np.arange(n * n).reshape(n, n) + 1)
    yield multiply_matrices(make_gaussian(n, 1), make_gaussian(1, n))
    for axis in (0, 1):
        a = make_gaussian(n, n)
        a.swapaxes(0, axis)[n // 2] = 0
        yield a
        for a in (make_gaussian(n, n), embed_real(make_gaussian(n, n)[..., 0])):
            a.swapaxes(0, axis)[-1] = a.swapaxes(0, axis)[1]
            yield a


@each_kernel_path
@pytest.mark.parametrize("n", [3, 6, 40])
def test_error_names_the_first_singular_matrix(n, dtype):
    for singular in generate_singular_matrices(n):
        a = make_gaussian(3, 7, n, n)
        a[1, 4] = a[1, 6] = a[2, 0] = singular
        a = a.astype(dtype)
        with pytest.raises(np.linalg.LinAlgError, match=r"Singular matrix.*index \(1, 4\) "):
            qsvd.inv(a)
    with pytest.raises(np.linalg.LinAlgError, match=r"Singular matrix.*index 4 "):
        qsvd.solve(a[1], make_gaussian(2, 1, n, 1).astype(dtype))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(1, 6).flatmap(lambda n: arrays(int, (n, n, 4), elements=st.integers(-1, 2))))
def test_integer_matrix_is_rejected_only_if_singular(a):
    assert_valid_lu(a.astype(float))
    if compute_reference_svdvals(a)[-1] > 1e-10:
        assert_valid_solution(a, qsvd.inv(a), embed_real(np.eye(len(a))))
    else:
        with pytest.raises(np.linalg.LinAlgError, match="Singular"):
            qsvd.inv(a)


@pytest.mark.parametrize(
    "function", [qsvd.inv, qsvd.eigh, qsvd.eigvalsh, qsvd.cholesky, lambda a: qsvd.solve(a, a)]
)
def test_rectangular_matrix_is_rejected(function):
    with pytest.raises(np.linalg.LinAlgError, match=r"3 x 2.*square"):
        function(make_gaussian(3, 2))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (3, 0), (0, 3)], ids=str)
def test_empty_matrices(shape):
    a = np.zeros((*shape, 4))
    np.testing.assert_array_equal(multiply_matrices(*qsvd.lu(a)), a, strict=True)
    if shape[-1] == shape[-2]:
        assert qsvd.inv(a).shape == qsvd.solve(a, a).shape == a.shape


@pytest.mark.threaded
@pytest.mark.parametrize(
    "function", [qsvd.lu, qsvd.inv, lambda a, **kwargs: qsvd.solve(a, a, **kwargs)]
)
@pytest.mark.parametrize("shape", [(130, 130), (300, 9, 9)], ids=str)
def test_result_is_deterministic_across_thread_counts(function, shape):
    a = make_gaussian(*shape)
    with override_tuning(chunk_size=24):
        np.testing.assert_equal(function(a, threads=3), function(a, threads=1))
