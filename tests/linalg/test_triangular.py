"""solve_triangular, against products of complex adjoints."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from quaternion_reference import (
    compute_norm,
    conjugate_transpose,
    embed_real,
    from_adjoint,
    make_gaussian,
    multiply_matrices,
    override_tuning,
    to_adjoint,
)


def make_triangle(n, *batch_shape, lower=False):
    a = make_gaussian(*batch_shape, n, n) / n**0.5 + embed_real(3 * np.eye(n))
    return a * (np.tri(n) if lower else np.tri(n).T)[..., None]


@pytest.mark.parametrize("shape", [(1,), (5,), (19, 3), (9, 7), (70,), (131,)], ids=str)
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("trans", [0, "T", 2])
@pytest.mark.parametrize("unit_diagonal", [False, True])
def test_residual_is_small_and_unused_entries_are_not_read(
    shape, lower, trans, unit_diagonal, dtype
):
    *batch_shape, n = shape
    triangle = make_triangle(n, *batch_shape, lower=lower).astype(dtype)
    if unit_diagonal:
        triangle[..., range(n), range(n), :] = [1, 0, 0, 0]
    is_read = np.tri(n, k=-unit_diagonal, dtype=bool)
    a = np.where((is_read if lower else is_read.T)[..., None], triangle, np.nan)
    b = make_gaussian(*batch_shape, n, 3).astype(dtype)
    x = qsvd.solve_triangular(a, b, lower, trans=trans, unit_diagonal=unit_diagonal)
    matrix = {0: triangle, "T": triangle.swapaxes(-3, -2), 2: conjugate_transpose(triangle)}[trans]
    assert x.dtype == dtype
    bound = 4 * np.finfo(dtype).eps * compute_norm(matrix) * compute_norm(x)
    assert (compute_norm(multiply_matrices(matrix, x) - b) < bound).all()


@pytest.mark.parametrize("column_count", [1, 2, 5])
@pytest.mark.parametrize("lower", [False, True])
def test_streaming_solver_in_every_layout(column_count, lower, dtype):
    a = make_triangle(75, lower=lower).astype(dtype)
    b = make_gaussian(75, column_count).astype(dtype)
    for trans, matrix in [("N", a), ("C", conjugate_transpose(a))]:
        expected = from_adjoint(np.linalg.solve(to_adjoint(matrix), to_adjoint(b)))
        for layout in (a, a.swapaxes(0, 1).copy().swapaxes(0, 1), np.asfortranarray(a)):
            with override_tuning(max_split_width=16):
                x = qsvd.solve_triangular(layout, b, lower, trans=trans)
            assert_allclose(x, expected, atol=50 * np.finfo(dtype).eps * abs(expected).max())


@pytest.mark.parametrize("column_count", [1, 5])
def test_streaming_solver_at_extreme_scales_and_on_invalid_entries(column_count, dtype):
    a, b = make_triangle(70), make_gaussian(70, column_count)
    expected, limits = qsvd.solve(a, b), np.finfo(dtype)
    with override_tuning(max_split_width=16):
        for scale in (float(limits.max) / 8, float(limits.tiny) * 8):
            x = qsvd.solve_triangular((a * scale).astype(dtype), (b * scale).astype(dtype))
            assert_allclose(x, expected, atol=50 * limits.eps * abs(expected).max())
        for row, column in [(3, 60), (40, 40), (40, 41)]:
            invalid = a.astype(dtype)
            invalid[row, column, 2] = np.inf
            with pytest.raises(ValueError, match="NaN or infinity"):
                qsvd.solve_triangular(invalid, np.zeros(b.shape, dtype))


def test_batch_of_extreme_and_ordinary_scales(dtype):
    extreme = 1e300 if dtype == np.float64 else 1e36
    scales = np.array([1, extreme, 1 / extreme] * 3)[:, None, None, None]
    a, b = make_triangle(4), make_gaussian(4, 2)
    for batch_size in (2, 9):
        x = qsvd.solve_triangular(*((y * scales[-batch_size:]).astype(dtype) for y in (a, b)))
        assert_allclose(x, [qsvd.solve(a, b)] * batch_size, atol=20 * np.finfo(dtype).eps)


def test_vector_and_broadcast_right_hand_sides():
    a, b = make_triangle(4), make_gaussian(2, 4, 3)
    assert_allclose(qsvd.solve_triangular(a, b), qsvd.solve(a, b), atol=1e-14, strict=True)
    assert_allclose(qsvd.solve_triangular(a, b[0, :, 0]), qsvd.solve(a, b[0, :, 0]), atol=1e-14)


@pytest.mark.parametrize("n", [3, 60])
def test_errors_name_the_matrix(n):
    a, b = make_triangle(n, 6), make_gaussian(n)
    a[4, 1, 1] = 0
    with pytest.raises(LinAlgError, match=r"batch index 4 .*zero"):
        qsvd.solve_triangular(a, b)
    a[2, 0, 1] = np.inf
    with pytest.raises(ValueError, match=r"batch index 2 .*NaN"):
        qsvd.solve_triangular(a, b)
    with pytest.raises(ValueError, match="overflows"):
        qsvd.solve_triangular(a[0] * 1e-200, b * 1e200)
    with pytest.raises(ValueError, match="trans is 'H'"):
        qsvd.solve_triangular(a[0], b, trans="H")


@pytest.mark.threaded
def test_result_is_deterministic_across_thread_counts():
    a, b = make_triangle(120), make_gaussian(120, 100)
    with override_tuning(chunk_size=24):
        assert_array_equal(*(qsvd.solve_triangular(a, b, threads=n) for n in (1, 3)))


@pytest.mark.parametrize("trans", [1, 2, "N", "T"])
def test_positional_trans_of_scipy_is_rejected(trans):
    with pytest.raises(TypeError, match="pass trans by keyword"):
        qsvd.solve_triangular(qsvd.eye(2), np.ones((2, 4)), trans)
