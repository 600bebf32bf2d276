"""pinv, lstsq, matrix_rank, null_space and polar, against NumPy and SciPy on the adjoint."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from hard_matrices import SMALL_MATRICES
from quaternion_reference import (
    compute_orthonormality_error,
    compute_reference_svdvals,
    conjugate_transpose,
    embed_real,
    from_adjoint,
    make_from_spectrum,
    make_gaussian,
    make_unitary,
    multiply_matrices,
    to_adjoint,
)

each_matrix = pytest.mark.parametrize("a", SMALL_MATRICES.values(), ids=SMALL_MATRICES)


@each_matrix
def test_pinv(a, dtype):
    inverse = qsvd.pinv(a.astype(dtype))
    assert inverse.dtype == dtype
    assert_allclose(
        to_adjoint(inverse), np.linalg.pinv(to_adjoint(a), 1e-10), atol=50 * np.finfo(dtype).eps
    )


def test_pinv_of_a_unitary_matrix_is_its_conjugate_transpose():
    assert_allclose(qsvd.pinv(make_unitary(8)), conjugate_transpose(make_unitary(8)), atol=1e-14)


def test_absolute_and_relative_cutoffs():
    a = make_from_spectrum([1, 1e-3, 1e-6])
    assert_allclose(compute_reference_svdvals(qsvd.pinv(a, rtol=1e-4)), [1e3, 1, 0], atol=1e-8)
    assert [
        qsvd.matrix_rank(a),
        qsvd.matrix_rank(10 * a, 5e-3),
        qsvd.matrix_rank(10 * a, rtol=5e-3),
    ] == [3, 2, 1]
    assert_array_equal(qsvd.matrix_rank([a, a], rtol=[1e-2, 1e-4]), [1, 2])


@pytest.mark.parametrize("n", [2, 3, 8])
def test_rounding_does_not_increase_the_rank(n, dtype):
    a = multiply_matrices(make_gaussian(5000, n, 1), make_gaussian(5000, 1, n)).astype(dtype)
    assert (qsvd.matrix_rank(a) == 1).all()


@pytest.mark.parametrize("name", ["tall", "rank 2", "zeros"])
def test_lstsq(name):
    a = SMALL_MATRICES[name]
    b = make_gaussian(len(a), 2, seed=3)
    x, residuals, rank, s = qsvd.lstsq(a, b)
    expected = np.linalg.lstsq(to_adjoint(a), to_adjoint(b))
    assert_allclose(to_adjoint(x), expected[0], atol=1e-13)
    assert_allclose(residuals, expected[1][:2])
    assert 2 * rank == expected[2]
    assert_allclose(s, expected[3][::2], atol=1e-13)
    assert_allclose(qsvd.lstsq(a, b[:, 0])[0], x[:, 0], atol=1e-13)


def test_lstsq_of_a_batch():
    a, b = make_gaussian(5, 6, 3), make_gaussian(5, 6, 2)
    x, residuals, rank, _ = qsvd.lstsq(a, b)
    assert_allclose(to_adjoint(x), np.linalg.pinv(to_adjoint(a)) @ to_adjoint(b), atol=1e-13)
    assert (residuals.shape, rank.tolist()) == ((5, 2), [3] * 5)
    with pytest.raises(np.linalg.LinAlgError, match="6 rows"):
        qsvd.lstsq(a, make_gaussian(5))


@pytest.mark.parametrize(
    ("name", "nullity"), [("tall", 0), ("wide batch", 3), ("rank 2", 3), ("zeros", 3)]
)
def test_null_space(name, nullity):
    a = SMALL_MATRICES[name]
    basis = qsvd.null_space(a)
    assert basis.shape == (*a.shape[:-3], a.shape[-2], nullity, 4)
    assert_allclose(multiply_matrices(a, basis), 0, atol=1e-13)
    assert compute_orthonormality_error(basis) < 1e-14


def test_null_space_rejects_a_batch_of_different_ranks():
    with pytest.raises(ValueError, match="0 to 3"):
        qsvd.null_space([make_gaussian(3, 3), SMALL_MATRICES["zeros"]])


@pytest.mark.parametrize("shape", [(5, 5), (7, 3), (3, 7)])
@pytest.mark.parametrize("side", ["right", "left"])
def test_polar(shape, side):
    a = make_gaussian(*shape)
    for actual, expected in zip(
        qsvd.polar([a, a], side), scipy.linalg.polar(to_adjoint(a), side), strict=True
    ):
        assert_allclose(actual[1], from_adjoint(expected), atol=1e-13)


def test_empty_matrices():
    a = np.zeros((0, 3, 4))
    assert qsvd.pinv(a).shape == (3, 0, 4)
    assert qsvd.shrink(a, 1).shape == a.shape
    assert qsvd.matrix_rank(a) == qsvd.norm(a) == qsvd.norm(a, 2) == 0
    assert_array_equal(qsvd.null_space(a), embed_real(np.eye(3)))
    assert qsvd.bidiagonalize(a).Vh.shape == (0, 3, 4)
    assert qsvd.truncated_svd(np.zeros((0, 90, 90, 4)), 2).S.shape == (0, 2)
    with pytest.raises(np.linalg.LinAlgError):
        qsvd.cond(a)
