"""QR with column pivoting: the factors, the structure of R, and the numerical rank."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from hard_matrices import CASES
from quaternion_reference import (
    compute_orthonormality_error,
    compute_reference_svdvals,
    embed_real,
    make_from_spectrum,
    make_gaussian,
    multiply_matrices,
)
from structured_matrices import draw_structured_matrix


def make_kahan(n, cosine):
    return np.sqrt(1 - cosine**2) ** np.arange(n)[:, None] * (
        np.eye(n) - cosine * np.tri(n, k=-1).T
    )


def assert_valid_factors(a, q, r, p):
    """Check one matrix's factors, and that each pivot dominates the columns that remain."""
    assert q.dtype == r.dtype == a.dtype
    tolerance = 4 * max(*a.shape[:2], 4) * np.finfo(a.dtype).eps
    scale = float(abs(a).max()) or 1
    a, r = a.astype(float) / scale, r.astype(float) / scale
    assert_array_equal(np.sort(p), np.arange(a.shape[1]))
    assert_allclose(multiply_matrices(q, r), a[:, p], rtol=0, atol=2 * tolerance)
    assert compute_orthonormality_error(q) < tolerance
    assert not r[np.tri(*r.shape[:2], k=-1, dtype=bool)].any()
    diagonal = r.diagonal().T
    assert not diagonal[:, 1:].any()
    trailing_norms = np.hypot.accumulate(np.hypot.reduce(r, axis=-1)[::-1])[::-1]
    pivot_tolerance = 4 * np.finfo(q.dtype).eps ** (2 / 3)
    assert (
        trailing_norms.max(axis=1)[: len(diagonal)] <= diagonal[:, 0] * (1 + pivot_tolerance)
    ).all()


def factor_and_check(a, mode="reduced"):
    result = qsvd.qr(a, mode, pivoting=True)
    for index in np.ndindex(a.shape[:-3]):
        assert_valid_factors(a[index], *(factor[index] for factor in result))
    return result


@pytest.mark.parametrize(
    "shape",
    [(1, 1), (1, 6), (6, 1), (8, 13), (9, 5, 3), (9, 4, 6), (70, 7), (53, 50), (48, 70)],
    ids=str,
)
def test_factors_in_every_mode(shape, dtype, kernel_path):
    a = make_gaussian(*shape).astype(dtype)
    _, r, p = factor_and_check(a)
    assert factor_and_check(a, "complete").Q.shape[-2] == shape[-2]
    np.testing.assert_equal(qsvd.qr(a, "r", pivoting=True), (r, p))


def test_pivots_of_a_complex_matrix_match_scipy(kernel_path):
    a = make_gaussian(70, 60) * [1, 1, 0, 0]
    expected_r, expected_p = scipy.linalg.qr(a[..., 0] + 1j * a[..., 1], mode="r", pivoting=True)
    r, p = qsvd.qr(a, "r", pivoting=True)
    assert_array_equal(p, expected_p)
    assert_allclose(r.diagonal()[0], abs(expected_r.diagonal()), rtol=1e-12)


def test_hard_matrices(dtype, kernel_path):
    for a in [*CASES.values(), embed_real(np.ones((50, 50)))]:
        factor_and_check(a.astype(dtype))


def test_structured_random_matrices(dtype, kernel_path):
    rng = np.random.default_rng(0)
    for _ in range(20):
        factor_and_check(draw_structured_matrix(rng, *rng.integers(1, 20, 2), dtype))


@pytest.mark.parametrize("cosine", [0.41, 0.44300000000000006, 0.8])
def test_matrices_on_which_norm_downdating_fails(cosine, dtype):
    """Drmač and Bujanović (2008) use Kahan's matrix K, and K + K^T."""
    kahan = make_kahan(100, cosine)
    factor_and_check(embed_real([kahan, kahan + kahan.T]).astype(dtype))


def test_kahan_matrix(kernel_path):
    """Pivoting follows the column scales, so it reveals the rank only if they increase."""
    n = 60
    kahan, scales = make_kahan(n, 0.285), (1 - 1e-7) ** np.arange(n)
    assert_array_equal(factor_and_check(embed_real(kahan * scales)).P, np.arange(n))
    a = embed_real(kahan / scales)
    assert factor_and_check(a).R[-1, -1, 0] < 10 * compute_reference_svdvals(a)[-1]


@pytest.mark.parametrize(
    "values", [np.geomspace(1, 1e-14, 60), np.repeat([1, 1e-6, 1e-13], 20)], ids=["graded", "gaps"]
)
def test_diagonal_follows_the_singular_values(values, kernel_path):
    ratios = factor_and_check(make_from_spectrum(values)).R.diagonal()[0] / values
    assert 0.1 < ratios.min() < ratios.max() < 10


def test_graded_columns_keep_their_relative_accuracy(dtype, kernel_path):
    scales = np.geomspace(1e-250 if dtype == np.float64 else 1e-25, 1, 50)[:, None]
    a = (make_gaussian(55, 50) * scales).astype(dtype)
    q, r, p = factor_and_check(a)
    assert abs((multiply_matrices(q, r) - a[:, p]) / scales[p]).max() < 100 * np.finfo(dtype).eps


def test_batch_of_extreme_and_ordinary_scales(dtype, kernel_path):
    extreme = 1e300 if dtype == np.float64 else 1e36
    scales = np.array([1, extreme, 0, 1 / extreme])[:, None, None, None]
    factor_and_check((make_gaussian(4, 30, 4) * scales).astype(dtype))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 2, 2)], ids=str)
def test_empty_shapes(shape):
    a = np.zeros((*shape, 4))
    q, r, p = qsvd.qr(a, "complete", pivoting=True)
    np.testing.assert_equal((q, r), qsvd.qr(a, "complete"))
    assert_array_equal(p, np.broadcast_to(np.arange(shape[-1]), (*shape[:-2], shape[-1])))
