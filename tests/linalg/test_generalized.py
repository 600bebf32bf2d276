"""eigh and eigvalsh with a second matrix, against SciPy on the complex adjoints."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import qsvd
from quaternion_reference import (
    conjugate_transpose,
    embed_real,
    make_gaussian,
    multiply_matrices,
    to_adjoint,
)


def make_pencil(*shape):
    a, b = make_gaussian(*shape), make_gaussian(*shape, seed=1) / shape[-1] ** 0.5
    definite = multiply_matrices(b, conjugate_transpose(b)) + embed_real(np.eye(shape[-1]))
    return a + conjugate_transpose(a), definite


def assert_valid_eigenpairs(a, b, w, v):
    n = a.shape[-2]
    tolerance = 20 * n * np.finfo(w.dtype).eps
    for matrix, diagonal in [(b, np.ones_like(w)), (a, w)]:
        expected = embed_real(diagonal[..., None] * np.eye(n))
        actual = multiply_matrices(conjugate_transpose(v), matrix, v)
        assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(diagonal).max())


@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (11, 3, 3), (37, 37)], ids=str)
def test_eigenpairs_match_scipy(shape, dtype, kernel_path):
    a, b = (matrix.astype(dtype) for matrix in make_pencil(*shape))
    w, v = qsvd.eigh(a, b=b)
    assert w.dtype == v.dtype == dtype
    assert_valid_eigenpairs(a, b, w, v)
    for index in np.ndindex(shape[:-2]):
        expected = scipy.linalg.eigvalsh(to_adjoint(a[index]), to_adjoint(b[index]))[::2]
        tolerance = 100 * np.finfo(dtype).eps * abs(expected).max()
        assert_allclose([w[index], qsvd.eigvalsh(a, b)[index]], [expected] * 2, atol=tolerance)


def test_phases_follow_the_standard_problem():
    a, b = make_pencil(9, 9)
    assert_allclose(qsvd.eigh(a, 4 * qsvd.eye(9))[1], qsvd.eigh(a)[1] / 2, atol=1e-13)
    v = qsvd.eigh(a, b).eigenvectors
    moduli = np.linalg.norm(v, axis=-1)
    rows = (moduli > 0.1 / 3 * np.linalg.norm(moduli, axis=0)).argmax(axis=0)
    assert_allclose(v[rows, range(9)], embed_real(moduli[rows, range(9)]))


def test_repeated_eigenvalues_and_zero_matrix(dtype):
    b = make_pencil(20, 20)[1].astype(dtype)
    for a in (2 * b, 0 * b):
        assert_valid_eigenpairs(a, b, *qsvd.eigh(a, b))


def test_only_the_selected_triangle_is_read():
    a, b = make_pencil(10, 10)
    upper = [np.where(np.tri(10, dtype=bool).T[..., None], m, np.nan) for m in (a, b)]
    for matrix in upper:
        matrix[range(10), range(10), 1:] = np.nan
    assert_allclose(qsvd.eigvalsh(*upper, UPLO="U"), qsvd.eigvalsh(a, b), atol=1e-13)
    assert_equal(qsvd.eigh(upper[0], "U"), qsvd.eigh(a, UPLO="U"))
    with pytest.raises(ValueError, match="NaN"):
        qsvd.eigh(a, upper[1])


@pytest.mark.parametrize("batch_size", [1, 6])
def test_extreme_scales(batch_size, dtype):
    a, b = make_pencil(batch_size, 4, 4)
    expected_w, expected_v = qsvd.eigh(a, b)
    limits = np.finfo(dtype)
    large, small = float(limits.max) / 32, float(limits.tiny) * 32
    for a_scale, b_scale in [(large, large), (small, small), (small, large), (1, small)]:
        w, v = qsvd.eigh((a * a_scale).astype(dtype), (b * b_scale).astype(dtype))
        ratio = a_scale / b_scale
        assert_allclose(w, (expected_w * ratio).astype(dtype), atol=100 * float(limits.eps) * ratio)
        assert_allclose(v * b_scale**0.5, expected_v, atol=500 * limits.eps)


def test_eigenvalues_are_invariant_under_diagonal_congruence():
    a, b = make_pencil(5, 5)
    scales = np.geomspace(1e-140, 1e140, 5)
    grading = np.outer(scales, scales)[..., None]
    assert_allclose(qsvd.eigvalsh(a * grading, b * grading), qsvd.eigvalsh(a, b), atol=1e-13)


def test_batches_broadcast_and_dtypes_promote():
    a, b = make_pencil(3, 1, 4, 4)[0].astype(np.float32), make_pencil(2, 4, 4)[1]
    w = qsvd.eigvalsh(a, b)
    assert_allclose(w[2, 1], qsvd.eigvalsh(a[2, 0].astype(float), b[1]), atol=1e-13, strict=True)
    assert_array_equal([x.shape[:3] for x in qsvd.eigh(a[:0], b)], [(0, 2, 4)] * 2)


def test_invalid_arguments_are_rejected():
    a, b = make_pencil(3, 1, 4, 4)
    b[2] *= -1
    with pytest.raises(np.linalg.LinAlgError, match=r"b must be .*batch index \(2, 0\) "):
        qsvd.eigh(a[:2, 0], b)
    with pytest.raises(ValueError, match="b is 3 x 3"):
        qsvd.eigh(a, qsvd.eye(3))
    with pytest.raises(TypeError, match="twice"):
        qsvd.eigh(a, "L", UPLO="U")


def test_eigenvalues_that_overflow_are_an_error():
    with pytest.raises(ValueError, match="overflows"):
        qsvd.eigvalsh(1e200 * qsvd.eye(2), 1e-200 * qsvd.eye(2))
