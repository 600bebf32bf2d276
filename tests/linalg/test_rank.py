"""Numerical rank: singular values are treated as zero only within rounding error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from quaternion_reference import (
    compute_norm,
    embed_real,
    from_adjoint,
    make_from_spectrum,
    make_gaussian,
    multiply_matrices,
    to_adjoint,
)


@pytest.mark.parametrize(("precision", "min_scale"), [(np.float32, 0.1), (np.float64, 1e-10)])
def test_matrix_with_a_million_rows_has_full_rank(precision, min_scale):
    a = (make_gaussian(10**6, 3) * np.array([1, 0.3, min_scale])[:, None]).astype(precision)
    x = make_gaussian(3, 1)
    solution, residuals, rank, _ = qsvd.lstsq(a, multiply_matrices(a, x).astype(precision))
    assert rank == qsvd.matrix_rank(a) == 3
    assert_allclose(solution, x, atol=1e-4)
    assert residuals < 1e-3


def test_lstsq_residuals_are_accurate_for_many_float32_rows():
    a, b = make_gaussian(300_000, 2).astype(np.float32), np.ones((300_000, 1, 4), np.float32) / 10
    assert_allclose(
        qsvd.lstsq(a, b)[1], np.linalg.lstsq(to_adjoint(a), to_adjoint(b))[1][0], rtol=1e-5
    )


def test_float32_pinv_is_accurate_at_condition_number_1e5():
    a = make_from_spectrum(np.geomspace(1, 1e-5, 120), 200).astype(np.float32)
    expected = from_adjoint(np.linalg.pinv(to_adjoint(a)))
    assert compute_norm(qsvd.pinv(a) - expected) < 1e-4 * compute_norm(expected)
    assert qsvd.null_space(a).shape == (120, 0, 4)


@pytest.mark.parametrize("shape", [(2, 2), (130, 130), (300, 420), (4000, 3), (20, 1200, 2)])
def test_rank_one_is_detected_despite_correlated_rounding_errors(shape, dtype):
    *batch, m, n = shape
    constant = make_gaussian(*batch, 1, 1) * np.ones((m, n, 1))
    repeated_rows = abs(make_gaussian(*batch, 1, n)) * np.ones((m, 1, 1))
    for a in (constant.astype(dtype), repeated_rows.astype(dtype)):
        assert_array_equal(qsvd.matrix_rank(a), 1)
        assert qsvd.null_space(a).shape[-2] == n - 1
        assert (qsvd.norm(qsvd.pinv(a)) * qsvd.norm(a) < 1.001).all()


def test_float32_product_has_the_rank_of_its_factors():
    left, right = (
        make_gaussian(150, 40).astype(np.float32),
        make_gaussian(40, 160).astype(np.float32),
    )
    a = qsvd.matmul(left, right)
    assert qsvd.matrix_rank(a) == qsvd.lstsq(a, make_gaussian(150))[2] == 40


@pytest.mark.parametrize("rcond", [0, -1, 1, 1e-40, 0.5])
def test_lstsq_rcond_matches_numpy(rcond):
    a, b = embed_real(np.diag([1, 1e-30])), make_gaussian(2, 1)
    expected = np.linalg.lstsq(to_adjoint(a), to_adjoint(b), rcond)[0]
    assert_allclose(to_adjoint(qsvd.lstsq(a, b, rcond)[0]), expected, atol=1e-14)


def test_negative_cutoff_is_accepted_and_nan_is_rejected():
    a = embed_real(np.diag([1, 0]))
    assert_allclose(qsvd.pinv(a, -1), a, atol=1e-15)
    with pytest.raises(ValueError, match="NaN"):
        qsvd.matrix_rank(a, np.nan)
