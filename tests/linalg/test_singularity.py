"""`solve`, `inv` and `cholesky` reject singular matrices, and accept badly scaled ones."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose

import qsvd
from quaternion_reference import make_from_spectrum, make_gaussian


def generate_singular_matrices(n, rng):
    """Yield exactly singular matrices, whose small integer entries are exact in float32."""
    for components in ([1, 1, 1, 1], [1, 0, 0, 0]):
        for low in (-3, 0):
            a, b = rng.integers(low, 4, (2, n, n, 4)) * np.array(components, float)
            yield qsvd.matmul(a[:, 1:], b[1:])
            a[-1], b[:, n // 2] = -a[:-1].sum(axis=0), b[:, 0]
            yield from (a, b)
    weights = np.triu(rng.integers(0, 4, (n, n)), 1)
    yield qsvd.from_real(np.diag((weights + weights.T).sum(axis=1)) - weights - weights.T + 0.0)
    # Each entry of this singular matrix's null vector is half the previous entry, so Gaussian
    # elimination finds no small pivot.
    difference = qsvd.from_real(np.eye(n - 1, n) - 2 * np.eye(n - 1, n, 1))
    yield qsvd.matmul(rng.integers(-3, 4, (n, n - 1, 4)) + 0.0, difference)
    blocks = np.zeros((n + 3, n + 3, 4))
    blocks[:3, :3], blocks[3:, 3:] = 2.0**-20 * make_gaussian(3, 3), a
    yield blocks


def scale_rows_and_columns(a, row_exponents, column_exponents):
    return np.ldexp(a, (row_exponents[:, None] + column_exponents)[..., None])


def draw_exponents(n, dtype, rng):
    return rng.integers(-1, 2, (2, n)) * (np.finfo(dtype).maxexp // 10)


@pytest.mark.parametrize("n", [3, 9, 40, 200])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_inv_and_solve_reject_singular_matrices(n, is_scaled, dtype):
    rng = np.random.default_rng(n)
    for a in generate_singular_matrices(n, rng):
        a = scale_rows_and_columns(a, *draw_exponents(len(a), dtype, rng) * is_scaled).astype(dtype)
        with pytest.raises(LinAlgError):
            qsvd.solve(a, a[:, 0])
        if n < 50:  # A batch of small matrices is vectorised with one matrix per SIMD lane.
            batch = make_gaussian(40, len(a), len(a)).astype(dtype)
            batch[13] = a
            with pytest.raises(LinAlgError, match="index 13"):
                qsvd.inv(batch)


@pytest.mark.parametrize("n", [3, 9, 40, 200])
def test_cholesky_rejects_singular_matrices(n, dtype):
    rng = np.random.default_rng(n)
    for components in ([1, 1, 1, 1], [1, 0, 0, 0]) * 8:
        factor = rng.integers(-3, 4, (n, n - 1, 4)) * np.array(components, float)
        exponents = draw_exponents(n, dtype, rng)[0]
        a = scale_rows_and_columns(
            qsvd.matmul(factor, qsvd.conj_transpose(factor)), exponents, exponents
        )
        with pytest.raises(LinAlgError):
            qsvd.cholesky(a.astype(dtype))
        if n < 50:
            with pytest.raises(LinAlgError, match="index 13"):
                qsvd.cholesky(np.array([qsvd.eye(n)] * 13 + [a] * 20, dtype))


@pytest.mark.parametrize("shape", [(40, 2), (40, 9), (1, 9), (1, 150)], ids=str)
def test_badly_scaled_systems_are_solved(shape, dtype):
    batch_size, n = shape
    rng = np.random.default_rng(n)
    a, x = (
        make_gaussian(batch_size, n, n) + 4 * n**0.5 * qsvd.eye(n),
        make_gaussian(batch_size, n, 1),
    )
    rows, columns = draw_exponents(n, dtype, rng)
    zero, tolerance = np.zeros(1, int), 2000 * np.finfo(dtype).eps
    for row_exponents, column_exponents in ((rows, 0 * rows), (0 * rows, columns), (rows, columns)):
        b = scale_rows_and_columns(qsvd.matmul(a, x), row_exponents, zero).astype(dtype)
        actual = qsvd.solve(
            scale_rows_and_columns(a, row_exponents, column_exponents).astype(dtype), b
        )
        assert_allclose(
            scale_rows_and_columns(actual, column_exponents, zero), x, atol=tolerance * n
        )
    gram = qsvd.matmul(a, qsvd.conj_transpose(a))
    actual = qsvd.cholesky(scale_rows_and_columns(gram, rows, rows).astype(dtype))
    assert_allclose(
        scale_rows_and_columns(actual, -rows, 0 * rows), qsvd.cholesky(gram), atol=tolerance
    )


@pytest.mark.parametrize("n", [5, 120])
def test_ill_conditioned_matrices_are_accepted(n, dtype):
    values = np.geomspace(1, 300 * np.finfo(dtype).eps, n)
    a = make_from_spectrum(values).astype(dtype)
    assert_allclose(qsvd.norm(qsvd.inv(a), 2), 1 / values[-1], rtol=0.05)
    u = qsvd.svd(make_gaussian(n, n)).U
    factor = qsvd.cholesky(qsvd.from_svd(u, values, qsvd.conj_transpose(u)).astype(dtype))
    assert_allclose(qsvd.svdvals(factor) ** 2, values, rtol=0.05)


def test_ill_conditioned_triangular_matrix_is_inverted(dtype):
    n = 70
    a = qsvd.from_real(np.eye(n) - np.triu(np.ones((n, n)), 1)).astype(dtype)
    for matrix in (a, a.swapaxes(0, 1)):
        assert_allclose(qsvd.inv(matrix).max(), 2.0 ** (n - 2), rtol=1e-5)


@pytest.mark.parametrize("axis", ["rows", "columns"])
@pytest.mark.parametrize(("dtype", "exponent"), [(np.float32, 10), (np.float64, 60)])
@pytest.mark.parametrize("n", [6, 70])
def test_scaled_tridiagonal_systems_are_solved_accurately(n, dtype, exponent, axis):
    rng = np.random.default_rng(1)
    is_in_band = abs(np.subtract.outer(range(n), range(n))) < 2
    a = rng.normal(size=(60, n, n, 4)) * is_in_band[..., None] + 6 * qsvd.eye(n)
    expected = rng.normal(size=(60, n, 1, 4))
    b, scales = qsvd.matmul(a, expected), 2.0 ** rng.integers(-exponent, exponent, (60, n, 1, 1))
    if axis == "rows":
        actual = qsvd.solve((a * scales).astype(dtype), (b * scales).astype(dtype))
    else:
        actual = qsvd.solve((a * scales.swapaxes(1, 2)).astype(dtype), b.astype(dtype)) * scales
    np.testing.assert_allclose(actual, expected, rtol=0, atol=200 * np.finfo(dtype).eps)
