"""`truncated_svd` meets its 0.1% tolerance on any spectrum."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from qsvd.linalg import truncated
from quaternion_reference import (
    compute_norm,
    compute_orthonormality_error,
    compute_reference_svdvals,
    conjugate_transpose,
    make_from_spectrum,
    make_gaussian,
    make_unitary,
    multiply_matrices,
)
from structured_matrices import load_photograph

N = 160
INDICES = np.arange(N)
SPECTRA = {
    "one above a plateau": np.r_[1.3, np.ones(N - 1)],
    "one barely above": np.r_[1.003, np.ones(N - 1)],
    "a plateau and a gap": np.r_[1.01, np.ones(40), np.full(N - 41, 1e-3)],
    "a cluster wider than the subspace": np.r_[[1] * 9, [0.998] * 24, [0.9] * 7, [0.6] * (N - 40)],
    "a cluster below a dominant value": np.r_[300, 1.02, np.linspace(1.001, 1, N - 2)],
    "steps": 0.8 ** (INDICES // 7),
    "harmonic": 1 / (1 + INDICES),
    "slow": (1 + INDICES) ** -0.2,
    "geometric": 0.5**INDICES + 1e-3,
    "noise": compute_reference_svdvals(make_gaussian(N, N)),
}


@cache
def make_matrix(name):
    return multiply_matrices(make_unitary(N) * SPECTRA[name][:, None], make_unitary(N, 1))


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize("k", [1, 2, 10])
@pytest.mark.parametrize("force_iteration", [False, True])
def test_singular_values_meet_the_tolerance(name, k, force_iteration, dtype, monkeypatch):
    if force_iteration:  # Simulate a large matrix, for which the exact SVD is too slow.
        monkeypatch.setattr(truncated, "_estimate_break_even_passes", lambda *_: 100)
    s = qsvd.truncated_svd(make_matrix(name).astype(dtype), k).S
    assert_allclose(s, SPECTRA[name][:k], rtol=1e-3)


def test_photograph_converges_without_the_exact_svd(monkeypatch):
    monkeypatch.delattr(truncated, "_truncate_exact_svd")
    a = qsvd.from_rgb(load_photograph()[:300, :400])
    assert_allclose(qsvd.truncated_svd(a, 10).S, compute_reference_svdvals(a)[:10], rtol=1e-3)


def test_result_is_independent_of_other_matrices_in_the_batch():
    batch = np.array([make_matrix("geometric"), make_matrix("noise")])
    for batched, single in zip(
        qsvd.truncated_svd(batch, 2), qsvd.truncated_svd(batch[0], 2), strict=True
    ):
        assert_array_equal(batched[0], single)


def test_fixed_iteration_count_skips_the_convergence_test():
    without_iteration, after_two_iterations = (
        qsvd.truncated_svd(make_matrix("noise"), 1, iterations=n).S for n in (0, 2)
    )
    assert without_iteration < after_two_iterations < 0.99 * SPECTRA["noise"][0]


@pytest.mark.parametrize("noise", [0.03, 0.1])
def test_float32_resolves_weak_noise_on_a_large_offset(noise):
    a = (1000 + noise * np.random.default_rng(0).standard_normal((300, 300, 4))).astype(np.float32)
    expected = qsvd.svdvals(a.astype(np.float64))[:5]
    np.testing.assert_allclose(qsvd.truncated_svd(a, 5).S, expected, rtol=1e-3)


@pytest.mark.parametrize("name", ["china.jpg", "flower.jpg"])
@pytest.mark.parametrize("k", [1, 10, 30, 200])
def test_truncated_svd_of_a_photograph(name, k, dtype):
    a = qsvd.from_rgb(load_photograph(name)[50:306, 150:450]).astype(dtype)
    u, s, vh = qsvd.truncated_svd(a, k, random_state=3)
    expected = compute_reference_svdvals(a)
    assert (u.shape, s.dtype, vh.shape) == ((256, k, 4), dtype, (k, 300, 4))
    assert_allclose(s, expected[:k], rtol=1e-3)
    assert compute_norm(multiply_matrices(u * s[:, None], vh) - a) < 1.001 * np.linalg.norm(
        expected[k:]
    )
    assert (
        max(map(compute_orthonormality_error, [u, conjugate_transpose(vh)]))
        < 100 * np.finfo(dtype).eps
    )
    assert_allclose(vh[0], qsvd.svd(a).Vh[0], atol=1e-5)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_truncated_svd_is_seeded_and_exact_on_low_rank(scale):
    a = multiply_matrices(make_gaussian(2, 150, 3), make_gaussian(2, 3, 170))
    u, s, vh = qsvd.truncated_svd(a * scale, 5)
    assert_allclose(multiply_matrices(u * (s / scale)[..., None, :, None], vh), a, atol=1e-11)
    assert_array_equal(qsvd.truncated_svd(a * scale, 5).U, u)
    assert not np.array_equal(qsvd.truncated_svd(a * scale, 5, random_state=1).U, u)
    with pytest.raises(ValueError, match=r"k is 151.*150"):
        qsvd.truncated_svd(a, 151)


@pytest.mark.parametrize("shape", [(110, 24), (24, 110)], ids=str)
def test_gram_matrix_is_used_only_where_it_is_accurate(shape, dtype):
    limits, indices = np.finfo(dtype), np.arange(24)
    ordinary, graded = (
        make_from_spectrum(s, 110) for s in (0.9**indices, limits.eps ** (indices / 4))
    )
    for scale in (1, float(limits.tiny) ** 0.6, float(limits.max) ** 0.6):
        a = np.array([ordinary, graded, ordinary * scale, 0 * ordinary], dtype)
        a = a if shape == (110, 24) else a.swapaxes(1, 2)
        for matrices in (a, a[1]):
            u, s, vh = qsvd.truncated_svd(matrices, 3)
            expected = qsvd.svd(matrices, False)
            assert_allclose(s, expected.S[..., :3], rtol=1e-3)
            assert_allclose(vh, expected.Vh[..., :3, :, :], atol=1000 * limits.eps)
            assert_allclose(u, expected.U[..., :3, :], atol=1000 * limits.eps)
