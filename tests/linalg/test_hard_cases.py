"""The SVD of degenerate and badly scaled matrices, on every kernel path and in both precisions."""

import numpy as np
import pytest

import qsvd
from hard_matrices import CASES
from quaternion_reference import (
    assert_valid_svd,
    compute_reference_svdvals,
    embed_real,
    make_gaussian,
    multiply_matrices,
    override_tuning,
)
from structured_matrices import load_photograph


def check_svd(a, method, dtype):
    a = a.astype(dtype)
    for full_matrices in (True, False):
        u, s, vh = qsvd.svd(a, full_matrices, method=method)
        assert_valid_svd(a, u, s, vh)
    assert_valid_svd(a, u, qsvd.svdvals(a, method=method), vh)
    return s


@pytest.mark.parametrize("name", CASES)
def test_hard_matrix_alone_and_in_a_batch(name, method, dtype):
    a = CASES[name]
    check_svd(a, method, dtype)
    check_svd(np.stack([a, make_gaussian(*a.shape[:2]), a] * 3), method, dtype)


@pytest.mark.parametrize("side", [4, 8])
def test_every_block_of_a_jpeg(side, method, dtype):
    image = qsvd.from_rgb(load_photograph()[:424]).astype(dtype)
    blocks = image.reshape(424 // side, side, -1, side, 4).swapaxes(1, 2)
    assert_valid_svd(blocks, *qsvd.svd(blocks, method=method))


@pytest.mark.parametrize("name", ["householder", "jacobi"])
def test_all_ones_matrix_of_every_size(name, dtype):
    for n in range(16, 131):
        a = embed_real(np.ones((n, n))).astype(dtype)
        u, s, vh = qsvd.svd(a, method=name)
        assert_valid_svd(a, u, s, vh)


@pytest.mark.parametrize("n", [16, 33, 75])
def test_all_ones_matrix_on_every_kernel_path(n, method, dtype):
    assert check_svd(np.ones((n, n, 4)), method, dtype)[0] == pytest.approx(2 * n, rel=1e-5)


@pytest.mark.parametrize("n", [3, 5, 17, 40])
def test_bidiagonals_of_small_integers(n, method, dtype):
    entries = np.random.default_rng(n).integers(0, 3, (400 // n, n, n))
    check_svd(embed_real(entries * (np.eye(n) + np.eye(n, k=1))), method, dtype)


@pytest.mark.parametrize("n", [3, 4, 5, 8])
def test_bidiagonals_with_entries_near_epsilon(n, dtype):
    eps = np.finfo(dtype).eps
    entries = np.random.default_rng(n).choice(
        [0, 1, 2, eps / 8, eps, 3 * eps, eps**0.5], (20_000, n, n)
    )
    a = embed_real(entries * (np.eye(n) + np.eye(n, k=1))).astype(dtype)
    assert_valid_svd(a, *qsvd.svd(a))


@pytest.mark.parametrize("shape", [(6, 6), (3, 30), (70, 64)])
def test_batch_of_extreme_and_ordinary_scales(shape, method, dtype):
    extreme = 1e200 if dtype == np.float64 else 1e30
    scales = np.array([1, extreme, 1 / extreme, 1])
    s = (
        check_svd(make_gaussian(*shape) * scales[:, None, None, None], method, dtype)
        / scales[:, None]
    )
    np.testing.assert_allclose(s, s[[0] * 4], atol=200 * np.finfo(dtype).eps * s.max())


def test_svdvals_near_overflow_and_underflow(method, dtype):
    limits = np.finfo(dtype)
    for size in (limits.max / 8, limits.smallest_subnormal * 1024):
        a = (embed_real([[3, 0], [4, 0]]) * float(size)).astype(dtype)
        np.testing.assert_allclose(qsvd.svdvals(a, method=method), [5 * size, 0], rtol=1e-6)


def test_row_blocks_of_very_different_scale(method, dtype):
    a = make_gaussian(96, 3)
    a[:24] = 0
    a[48:] *= 1e-25
    check_svd(a, method, dtype)


@pytest.mark.parametrize("non_finite_value", [np.inf, -np.inf, np.nan])
def test_nan_and_infinity_are_rejected(non_finite_value, method, dtype):
    a = np.ones((2, 5, 3, 3, 4), dtype)
    a[1, 2, 2, 1, 3] = non_finite_value
    with pytest.raises(ValueError, match=r"batch index \(1, 2\) .*NaN"):
        qsvd.svd(a, method=method)
    with pytest.raises(ValueError, match="batch index 2 "):
        qsvd.svdvals(a[1], method=method)
    with pytest.raises(ValueError, match="NaN or infinity"):
        qsvd.svdvals(
            np.where(embed_real(np.diag([2, 1])) == 2, non_finite_value, 0).astype(dtype),
            method=method,
        )


@pytest.mark.parametrize(
    "shape", [(0, 2), (2, 0), (0, 0), (1, 1), (1, 7), (7, 1), (0, 3, 2), (2, 0, 3)]
)
@pytest.mark.parametrize("full_matrices", [True, False])
def test_shapes_match_numpy(shape, full_matrices, method, dtype):
    a = make_gaussian(*shape).astype(dtype)
    u, s, vh = qsvd.svd(a, full_matrices, method=method)
    expected = np.linalg.svd(a[..., 0], full_matrices)
    assert (u.shape[:-1], s.shape, vh.shape[:-1]) == tuple(factor.shape for factor in expected)
    if a.size:
        assert_valid_svd(a, u, s, vh)
    else:
        np.testing.assert_array_equal(u, embed_real(expected.U))
        np.testing.assert_array_equal(vh, embed_real(expected.Vh))


@pytest.mark.parametrize("shape", [(100_000, 2), (2, 100_000)])
@pytest.mark.parametrize("name", ["householder", "jacobi"])
def test_thin_factors_of_a_very_tall_or_wide_matrix(shape, name, dtype):
    a = make_gaussian(*shape).astype(dtype)
    u, s, vh = qsvd.svd(a, full_matrices=False, method=name)
    np.testing.assert_allclose(
        multiply_matrices(u * s[:, None], vh), a, atol=3000 * np.finfo(dtype).eps
    )
    assert_valid_svd(a, u, s, vh)


def make_bidiagonal(d, e):
    return embed_real(np.diag(d) + np.diag(e, 1))


LARGE_BIDIAGONALS = {
    "Toeplitz": make_bidiagonal(np.ones(130), np.ones(129)),
    "clustered": make_bidiagonal(np.ones(130), np.full(129, 1e-14)),
    "graded": make_bidiagonal(0.5 ** np.arange(130), 0.5 ** np.arange(129)),
    "graded upward": make_bidiagonal(0.01 ** np.arange(130)[::-1], 0.01 ** np.arange(129)[::-1]),
    "one tiny value": make_bidiagonal(np.ones(130), np.full(129, 2)),
    "glued": make_bidiagonal(
        np.tile(abs(np.arange(13) - 6) + 1, 10), ([1] * 12 + [1e-9]) * 9 + [1] * 12
    ),
    "zeros among ones": make_bidiagonal(np.arange(130) % 3 > 0, np.arange(129) % 5 > 0),
}


@pytest.mark.parametrize("name", LARGE_BIDIAGONALS)
def test_divide_and_conquer_through_several_levels(name, dtype):
    a = LARGE_BIDIAGONALS[name].astype(dtype)
    assert_valid_svd(a, *qsvd.svd(a))


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(17, 17), (32, 32), (33, 33), (70, 49), (130, 130)], ids=str)
def test_svdvals_with_two_stage_reduction(shape, dtype):
    dense = make_gaussian(*shape)
    for a in (dense, dense * (np.arange(shape[1]) % 3 > 0)[:, None], np.ones_like(dense)):
        a = a.astype(dtype)
        with override_tuning(two_stage_crossover=1, chunk_size=24):
            values = qsvd.svdvals(a, threads=1)
            np.testing.assert_array_equal(qsvd.svdvals(a, threads=3), values)
        expected = compute_reference_svdvals(a)
        assert np.abs(values - expected).max() < shape[0] * np.finfo(dtype).eps * expected[0]
