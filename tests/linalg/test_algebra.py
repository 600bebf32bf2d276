"""The matrix product, the conjugate transpose and the complex adjoint."""

import numpy as np
import pytest

import qsvd
from qsvd.linalg import dispatch
from quaternion_reference import (
    conjugate_transpose,
    embed_real,
    make_gaussian,
    multiply_matrices,
    override_tuning,
    to_adjoint,
)

pytestmark = pytest.mark.usefixtures("kernel_path")


def assert_close(actual, expected, dtype, ulps=100):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=ulps * np.finfo(dtype).eps, rtol=0)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((9, 4, 5), (5, 3)),
        ((2, 1, 7, 3), (5, 3, 13)),
        ((41, 130), (130, 50)),
        ((400, 5), (5, 390)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ],
)
@pytest.mark.parametrize("fast", [False, True])
def test_matmul(left, right, fast, dtype):
    a, b = make_gaussian(*left).astype(dtype), make_gaussian(*right, seed=1).astype(dtype)
    c = qsvd.matmul(a, b, fast=fast)
    assert c.dtype == dtype
    assert_close(c, multiply_matrices(a, b), dtype, 600)


@pytest.mark.parametrize("shape", [(1, 1), (70, 70), (9, 5, 5)])
def test_matmul_is_componentwise_accurate(shape, dtype):
    a = (make_gaussian(*shape) * [1e-12, 1e6, 1, 1e-6]).astype(dtype)
    eye = embed_real(np.eye(shape[-1])).astype(dtype)
    np.testing.assert_array_equal(qsvd.matmul(a, eye), a)
    np.testing.assert_array_equal(qsvd.matmul(eye, a), a)
    # For entries close to 1, the imaginary components of the product are sums of small terms only.
    b, c = (
        (abs(make_gaussian(*shape, seed=n)) * [1, 1e-9, 1e-9, 1e-9]).astype(dtype) for n in (1, 2)
    )
    np.testing.assert_allclose(
        qsvd.matmul(b, c), multiply_matrices(b, c), rtol=40 * np.finfo(dtype).eps
    )


def test_dot_product_of_a_long_broadcast_vector_is_accurate():
    x = np.broadcast_to(np.float32([0.1, 0, 0, 0]), (1_000_000, 4))
    assert qsvd.matmul(x, x)[0] == pytest.approx(1e4, rel=1e-5)


def test_matmul_of_vectors_and_mixed_precisions():
    a, x = make_gaussian(3, 3), make_gaussian(3).astype(np.float32)
    assert_close(qsvd.matmul(a, x), multiply_matrices(a, x[:, None])[:, 0], np.float64)
    assert_close(qsvd.matmul(x, a), multiply_matrices(x[None], a)[0], np.float64)
    assert_close(qsvd.matmul(x, x), multiply_matrices(x[None], x[:, None])[0, 0], np.float32)
    with pytest.raises(ValueError, match=r"\(3, 3, 4\).*\(4, 3, 4\)"):
        qsvd.matmul(a, make_gaussian(4, 3))
    with pytest.raises(ValueError, match="overflows"):
        qsvd.matmul(a * 1e200, a * 1e200)


def test_adjoint_and_conjugate_transpose(dtype):
    a = make_gaussian(2, 3, 5).astype(dtype)
    np.testing.assert_array_equal(qsvd.conj_transpose(a), conjugate_transpose(a))
    np.testing.assert_array_equal(qsvd.to_complex_adjoint(a), to_adjoint(a))
    round_trip = qsvd.from_complex_adjoint(qsvd.to_complex_adjoint(a))
    np.testing.assert_array_equal(round_trip, a, strict=True)
    with pytest.raises(ValueError, match=r"\[\[P, Q\]"):
        qsvd.from_complex_adjoint(np.arange(4.0).reshape(2, 2))
    with pytest.raises(ValueError, match=r"\[\[P, Q\]"):
        qsvd.from_complex_adjoint([1e9 * np.eye(2), np.arange(4.0).reshape(2, 2)])
    with pytest.raises(ValueError, match="2m, 2n"):
        qsvd.from_complex_adjoint(np.eye(3))


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (37, 19), (2, 5000), (700, 3)], ids=str)
def test_matrix_vector_product_in_any_layout(shape, dtype):
    m, n = shape
    a, x, y = (make_gaussian(*size).astype(dtype) for size in (shape, (n,), (m,)))
    tolerances = {"atol": 20 * max(shape) ** 0.5 * np.finfo(dtype).eps, "rtol": 0}
    for matrix in (a, a.swapaxes(0, 1).copy().swapaxes(0, 1), a[::-1].copy()[::-1], a[None]):
        actual = qsvd.matmul(matrix, x.repeat(2, 0)[::2])
        np.testing.assert_allclose(
            actual.reshape(m, 1, 4), multiply_matrices(a, x[:, None]), **tolerances
        )
        actual = qsvd.matmul(y, matrix)
        np.testing.assert_allclose(
            actual.reshape(1, n, 4), multiply_matrices(y[None], a), **tolerances
        )
    np.testing.assert_allclose(
        qsvd.matmul(x, x), multiply_matrices(x[None], x[:, None])[0, 0], rtol=1e-5, atol=1e-3
    )
    # lstsq exercises the conjugate-transposed product with a single column.
    column = make_gaussian(m, 1)
    np.testing.assert_allclose(
        qsvd.lstsq(column, a)[0],
        multiply_matrices(conjugate_transpose(column), a) / np.square(column).sum(),
        **tolerances,
    )


def test_dot_product_and_norm_of_a_long_vector_are_accurate():
    x = np.tile(np.float32([0.1, 0, 0, 0]), (3_000_000, 1))
    square = len(x) * float(x[0, 0]) ** 2
    np.testing.assert_allclose(qsvd.matmul(x, x)[0], square, rtol=1e-5)
    np.testing.assert_allclose(qsvd.norm(x), np.sqrt(square), rtol=2e-7)


@pytest.mark.parametrize("fast", [False, True])
def test_matmul_with_few_rows_and_many_columns(fast, dtype):
    a, b = make_gaussian(3, 5).astype(dtype), make_gaussian(5, 200).astype(dtype)
    actual = qsvd.matmul(a, b, fast=fast)
    np.testing.assert_allclose(actual, multiply_matrices(a, b), atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(1, 1), (5, 2), (9, 6, 6), (70, 3), (70, 30)], ids=str)
@pytest.mark.parametrize("chunk_size", [4, 192])
def test_lower_triangle_of_a_product_with_an_adjoint(shape, chunk_size):
    a, b = make_gaussian(*shape), make_gaussian(*shape, seed=1)
    mask = np.tri(shape[-2])[..., None]
    with override_tuning(chunk_size=chunk_size, max_conversion_percent=10**6):
        actual = dispatch.matmul(a, b, 1, adjoint_b=True, lower_only=True)
    np.testing.assert_allclose(
        actual * mask, multiply_matrices(a, conjugate_transpose(b)) * mask, atol=1e-12
    )
