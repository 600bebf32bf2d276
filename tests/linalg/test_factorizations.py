"""QR and bidiagonalisation."""

import numpy as np
import pytest

import qsvd
from quaternion_reference import (
    compute_orthonormality_error,
    conjugate_transpose,
    embed_real,
    make_gaussian,
    multiply_matrices,
)

pytestmark = pytest.mark.usefixtures("kernel_path")
SHAPES = [(1, 1), (5, 9), (9, 5), (2, 3, 8, 8), (70, 3), (3, 70), (66, 90), (130, 61)]


def assert_close(actual, expected, dtype, ulps=100):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=ulps * np.finfo(dtype).eps, rtol=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr(shape, mode, dtype):
    a = make_gaussian(*shape).astype(dtype)
    a[..., 1::4, :] = 0
    q, r = qsvd.qr(a, mode)
    assert [q.shape[:-1], r.shape[:-1]] == [
        factor.shape for factor in np.linalg.qr(a[..., 0], mode)
    ]
    assert_close(multiply_matrices(q, r), a, dtype)
    assert compute_orthonormality_error(q) < 30 * np.finfo(dtype).eps
    assert not np.tril(np.moveaxis(r, -1, 0), -1).any()
    diagonal = np.diagonal(r, axis1=-3, axis2=-2)
    assert (diagonal[..., 0, :] >= 0).all()
    assert not diagonal[..., 1:, :].any()
    if mode == "reduced":
        np.testing.assert_array_equal(qsvd.qr(a, "r"), r)


def test_qr_is_accurate_for_badly_scaled_columns():
    scales = np.array([1e-200, 1, 1e-100, 1e20])[:, None]
    a = make_gaussian(6, 4)
    assert_close(qsvd.qr(a * scales).R / scales, qsvd.qr(a).R, np.float64)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 2, 2)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_empty_qr(shape, mode):
    for actual, expected in zip(
        qsvd.qr(make_gaussian(*shape), mode), np.linalg.qr(np.zeros(shape), mode), strict=True
    ):
        np.testing.assert_array_equal(actual, embed_real(expected))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_bidiagonalize(shape, scale, dtype):
    a = make_gaussian(*shape)
    a[..., 1::4, :] = 0
    u, d, e, vh = qsvd.bidiagonalize((a * scale).astype(dtype))
    k = min(shape[-2:])
    b = d[..., None] * np.eye(k)
    b[..., :-1, :] += e[..., None] * np.eye(k - 1, k, 1)
    assert_close(multiply_matrices(u, embed_real(b / scale), vh), a, dtype, 200)
    assert (
        max(map(compute_orthonormality_error, [u, conjugate_transpose(vh)]))
        < 40 * np.finfo(dtype).eps
    )
    assert min(d.min(), e.min(initial=0)) >= 0
