"""Every function commutes with scaling by a power of two, over the whole exponent range."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from quaternion_reference import embed_real, make_gaussian, multiply_matrices

MATRIX_ORDERS = [None, "nuc", 1, -1, 2, -2, np.inf, -np.inf]
VECTOR_ORDERS = [None, 1, 3, 200, 0.5, -1, -200, np.inf, -np.inf]


def make_gaussian_like(a, *shape):
    return make_gaussian(*shape, seed=5).astype(a.dtype)


# Maps a name to a function of a matrix, and the degree of homogeneity of each of the function's
# results.
FUNCTIONS = {
    "svd": (qsvd.svd, [0, 1, 0]),
    "jacobi": (lambda a: qsvd.svd(a, False, method="jacobi"), [0, 1, 0]),
    "svdvals": (qsvd.svdvals, 1),
    "truncated_svd": (lambda a: qsvd.truncated_svd(a, 1), [0, 1, 0]),
    "bidiagonalize": (qsvd.bidiagonalize, [0, 1, 1, 0]),
    "qr": (qsvd.qr, [0, 1]),
    "pinv": (qsvd.pinv, -1),
    "pinv with a cutoff": (lambda a: qsvd.pinv(a, 0.3), -1),
    "lstsq in a": (lambda a: qsvd.lstsq(a, make_gaussian_like(a, a.shape[-3], 2)), [-1, 0, 0, 1]),
    "lstsq in b": (lambda b: qsvd.lstsq(make_gaussian_like(b, b.shape[-3], 2), b), [1, 2, 0, 0]),
    "lstsq in both": (lambda a: qsvd.lstsq(a, a[..., ::-1])[::2], [0, 0]),
    "matrix_rank": (qsvd.matrix_rank, 0),
    "matrix_rank with tol": (lambda a: qsvd.matrix_rank(a, abs(a).max()), 0),
    "null_space": (qsvd.null_space, 0),
    "polar": (qsvd.polar, [0, 1]),
    "shrink": (lambda a: qsvd.shrink(a, abs(a).max() / 2), 1),
    "shrink by a function": (lambda a: qsvd.shrink(a, lambda s: (s > 0) * abs(a).max() / 2), 1),
    "from_svd": (
        lambda a: qsvd.from_svd(
            make_gaussian_like(a, 2, 4), a[..., 0, 0, :], make_gaussian_like(a, 4, 3) / 8
        ),
        1,
    ),
    "matmul": (lambda a: qsvd.matmul(a, make_gaussian_like(a, a.shape[-2], 3)), 1),
    "fast matmul": (
        lambda a: qsvd.matmul(make_gaussian_like(a, 3, a.shape[-3]) / 64, a, fast=True),
        1,
    ),
    "matmul in both": (lambda a: qsvd.matmul(a, qsvd.conj_transpose(a)), 2),
    "adjoint": (lambda a: qsvd.from_complex_adjoint(qsvd.to_complex_adjoint(a)), 1),
    "norm": (lambda a: [qsvd.norm(a, p) for p in MATRIX_ORDERS], [1] * len(MATRIX_ORDERS)),
    "vector norm": (
        lambda a: [qsvd.norm(a, p, -1) for p in VECTOR_ORDERS],
        [1] * len(VECTOR_ORDERS),
    ),
    "cond": (
        lambda a: [qsvd.cond(a[..., :1, :1, :] if p else a, p) for p in (None, 1, "fro")],
        [0, 0, 0],
    ),
}
SHAPES = [(1, 1), (3, 3), (7, 4), (2, 6), (9, 4, 4), (90, 2), (24, 25)]


def assert_commutes_with_scaling(function, degrees, a, exponent):
    """Assert that scaling ``a`` by 2^exponent scales each result by 2^(degree * exponent)."""
    limits = np.finfo(a.dtype)
    scaled = np.ldexp(a, exponent)
    # Compute the reference from `scaled` scaled back, not from `a`, so that both inputs have lost
    # the same bits in subnormal entries.
    unscaled_results = function(np.ldexp(scaled, -exponent))
    has_single_result = np.isscalar(degrees)
    unscaled_results, degrees = (
        ([unscaled_results], [degrees]) if has_single_result else (unscaled_results, degrees)
    )
    with np.errstate(over="ignore", under="ignore"):
        expected = [
            np.ldexp(x, p * exponent) if p else x
            for x, p in zip(unscaled_results, degrees, strict=True)
        ]
    try:
        results = [function(scaled)] if has_single_result else function(scaled)
    except ValueError as error:
        assert "overflows" in str(error)  # noqa: PT017
        assert not all(np.isfinite(x).all() for x in expected)
        return
    for result, x in zip(results, expected, strict=True):
        largest = float(np.abs(x).max(initial=0, where=np.isfinite(x)))
        atol = 4 * float(limits.eps) * largest + 64 * float(limits.smallest_subnormal)
        assert result.dtype == x.dtype
        assert_allclose(result / 2, x / 2, rtol=0, atol=atol)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("precision", [np.float64, np.float32])
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(shape=st.sampled_from(SHAPES), seed=st.integers(0, 999), data=st.data())
def test_scaling_commutes(name, precision, shape, seed, data):
    a = make_gaussian(*shape, seed=seed).astype(precision)
    limits = np.finfo(precision)
    low = limits.minexp + 1 - int(np.frexp(abs(a).min())[1])
    high = limits.maxexp - int(np.frexp(abs(a).max())[1])
    extreme_exponents = st.integers(low, low + 4) | st.integers(high - 4, high)
    assert_commutes_with_scaling(
        *FUNCTIONS[name], a, data.draw(extreme_exponents | st.integers(low, high))
    )


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "shrink"])
def test_scaling_commutes_for_subnormal_entries(name, dtype):
    a = make_gaussian(6, 5).astype(dtype)
    a[0, 0] = 4 * np.sign(a[0, 0])
    assert_commutes_with_scaling(*FUNCTIONS[name], np.rint(64 * a), np.finfo(dtype).minexp - 16)


@pytest.mark.parametrize("limit_name", ["maxexp", "minexp"])
def test_scaling_commutes_for_subspace_iteration_and_tall_matrices(limit_name, dtype):
    exponent = getattr(np.finfo(dtype), limit_name) + (-3 if limit_name == "maxexp" else 20)
    decaying = (make_gaussian(200, 200) / np.arange(1, 201)[:, None]).astype(dtype)
    assert_commutes_with_scaling(lambda a: qsvd.truncated_svd(a, 3), [0, 1, 0], decaying, exponent)
    tall = (make_gaussian(5000, 2) * [[1], [1e-3]]).astype(dtype)
    for name in ("svdvals", "qr", "bidiagonalize", "pinv"):
        assert_commutes_with_scaling(*FUNCTIONS[name], tall[:: 1 if name != "qr" else 2], exponent)


def test_matrices_in_a_batch_are_scaled_independently(dtype):
    a = make_gaussian(4, 3).astype(dtype)
    exponents = np.array([np.finfo(dtype).maxexp - 2, 0, np.finfo(dtype).minexp + 12])
    batch = np.ldexp(a, exponents[:, None, None, None])
    assert_array_equal(qsvd.matrix_rank(batch), 3)
    assert_allclose(qsvd.cond(batch), qsvd.cond(a), rtol=1e-5)
    inverses = np.ldexp(qsvd.pinv(batch), exponents[:, None, None, None])
    assert_allclose(inverses, [qsvd.pinv(a)] * 3, atol=100 * np.finfo(dtype).eps)


def test_norms_of_entries_with_very_different_magnitudes():
    x = embed_real([1e200, 1e-200])
    assert [qsvd.norm(x, p) for p in (-np.inf, -1, -3, 200)] == [1e-200] * 3 + [1e200]
    assert qsvd.norm(embed_real(np.diag([1e200, 1e-200])), -1) == 1e-200
    assert qsvd.norm(embed_real([300, 400]).astype(np.float32), 200) == 400
    assert qsvd.norm(embed_real([0, 2]), -2) == 0
    assert qsvd.cond(embed_real(np.diag([1, 1e-310])), 1) == np.inf


def test_norm_of_many_float32_entries_is_accurate():
    a = np.broadcast_to(np.float32(0.1), (500_000, 2, 4))
    assert_allclose([qsvd.norm(a), qsvd.norm(a, 1)], [200, 1e5], rtol=1e-6)


def test_matmul_tolerates_overflow_in_partial_sums():
    a, b = embed_real([[1e308, 1e308, -1.5e308]]), embed_real([[1.0], [1], [1]])
    assert_allclose(qsvd.matmul(a, b), multiply_matrices(a / 4, b) * 4)
