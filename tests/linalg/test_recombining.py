"""`shrink` and `map_values`, on both their fast paths (which do not form U) and fallbacks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qsvd
from hard_matrices import SMALL_MATRICES
from quaternion_reference import (
    assert_valid_svd,
    compute_orthonormality_error,
    compute_reference_svdvals,
    compute_shrink_error,
    make_from_spectrum,
    make_gaussian,
    override_tuning,
    to_adjoint,
)
from structured_matrices import load_photograph

MATRICES = {
    "tall": make_gaussian(700, 21),
    "wide": make_gaussian(13, 90),
    "square": make_gaussian(45, 45),
    "graded": make_from_spectrum(np.geomspace(1, 1e-14, 24), 130),
    "repeated": make_from_spectrum([3] * 8 + [2] * 8 + [0] * 8, 100),
    "nearly constant": 1 + 1e-3 * make_gaussian(3000, 9),
    "photograph": qsvd.from_rgb(load_photograph()[100:190, 200:270]),
    "batch": make_gaussian(2, 11, 6, 9),
}
each_matrix = pytest.mark.parametrize("a", MATRICES.values(), ids=MATRICES)


@pytest.mark.usefixtures("kernel_path")
@each_matrix
def test_shrink_is_accurate_for_any_threshold(a, dtype):
    a = a.astype(dtype)
    factors = qsvd.svd(a, full_matrices=False)
    assert_valid_svd(a, *factors)
    largest = compute_reference_svdvals(a)[..., :1]
    for fraction in (2, 0.3, 0.04, 1e-3, 1e-9, 0):
        tau = fraction * largest
        assert compute_shrink_error(a, factors, tau, qsvd.shrink(a, tau)) < 2
        assert compute_shrink_error(a, factors, tau, qsvd.shrink(a, lambda _, tau=tau: tau)) < 2


@each_matrix
def test_callback_receives_accurate_singular_values(a, dtype):
    a, received = a.astype(dtype), []
    qsvd.map_values(a, lambda s: received.append(s) or s)
    (values,), expected = received, compute_reference_svdvals(a)
    assert values.dtype == dtype
    bound = 8 * max(a.shape[-3:-1]) * np.finfo(dtype).eps  # NumPy's error is half the bound.
    assert (np.abs(values - expected) <= bound * expected[..., :1]).all()


def test_increasing_small_singular_values_preserves_orthonormality():
    batch = np.stack(
        [make_from_spectrum(values, 9) for values in ([3, 2, 1], [1, 1e-9, 1e-13], [1, 0, 0])]
    )
    assert compute_orthonormality_error(qsvd.map_values(batch, np.ones_like)) < 1e-14


def test_callback_may_overwrite_its_argument_or_raise():
    a = make_gaussian(7, 5)
    np.testing.assert_allclose(
        qsvd.map_values(a, lambda s: np.multiply(s, 2, s)), 2 * a, atol=1e-13
    )
    with pytest.raises(ZeroDivisionError):
        qsvd.shrink(a, lambda _: 1 / 0)


@pytest.mark.parametrize("shape", [(8, 9, 7), (3, 60, 50)], ids=str)
def test_shrink_is_independent_of_other_matrices_in_the_batch(shape):
    a = make_gaussian(*shape)
    tau = np.full((len(a), 1), compute_reference_svdvals(a[0])[2])
    expected = qsvd.shrink(a, tau)[0]
    a[1], tau[2] = 0, 0
    np.testing.assert_array_equal(qsvd.shrink(a, tau)[0], expected)


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(140, 130), (5000, 20), (200, 9, 9)], ids=str)
def test_result_is_deterministic_across_thread_counts(shape):
    a = make_gaussian(*shape)
    for tau in (np.sqrt(4 * shape[-2]), lambda s: s[..., 3:4]):
        with override_tuning(chunk_size=24, strip_entries=2000):
            results = [qsvd.shrink(a, tau, threads=threads) for threads in (1, 3)]
        np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("column_count", [2, 3, 9])
def test_error_of_map_values_does_not_grow_with_the_row_count(column_count, dtype):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (100_000, 1, 3)) + rng.normal(0, 20, (100_000, column_count, 3))
    a = qsvd.from_rgb(frames.clip(0, 255).astype(np.uint8)).astype(dtype)
    values = qsvd.svdvals(qsvd.map_values(a, np.ones_like).astype(np.float64))
    # The condition number is up to 32. The Gram matrix has a relative error of 32^2 epsilon, which
    # the square root halves.
    np.testing.assert_allclose(values, 1, rtol=0, atol=32**2 / 2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("a", SMALL_MATRICES.values(), ids=SMALL_MATRICES)
@pytest.mark.parametrize("tau", [0, 1.5, 1e9, lambda s: 4 / (s + 1)])
def test_shrink_matches_the_complex_adjoint(a, tau, dtype):
    u, s, vh = np.linalg.svd(to_adjoint(a), full_matrices=False)
    shrunk_values = np.maximum(s - (tau(s) if callable(tau) else tau), 0)
    result = qsvd.shrink(a.astype(dtype), tau)
    assert result.dtype == dtype
    assert_allclose(
        to_adjoint(result), u * shrunk_values[..., None, :] @ vh, atol=200 * np.finfo(dtype).eps
    )


def test_shrink_with_a_threshold_per_singular_value():
    a = make_from_spectrum([5, 3, 2])
    assert_allclose(
        compute_reference_svdvals(qsvd.shrink(a, [1, np.inf, 0.5])), [4, 1.5, 0], atol=1e-13
    )
    with pytest.raises(ValueError, match="negative"):
        qsvd.shrink(a, -1)
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        qsvd.shrink(a, [1, 2])


@pytest.mark.parametrize("shape", [(7, 4), (4, 7), (3, 11, 5, 5), (0, 3)], ids=str)
@pytest.mark.parametrize(
    "f", [np.sqrt, np.negative, np.ones_like, lambda s: s * (s > 3), lambda s: s * (s < 3)]
)
def test_map_values_matches_the_complex_adjoint(shape, f, dtype):
    a = make_gaussian(*shape).astype(dtype)
    u, s, vh = np.linalg.svd(to_adjoint(a), full_matrices=False)
    mapped = qsvd.map_values(a, f)
    assert mapped.dtype == dtype
    expected = u * f(s)[..., None, :] @ vh
    np.testing.assert_allclose(to_adjoint(mapped), expected, atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_map_values_at_extreme_scales(scale):
    a = make_gaussian(6, 4)
    np.testing.assert_allclose(qsvd.map_values(a * scale, lambda s: s / scale), a, atol=1e-13)
    np.testing.assert_allclose(qsvd.map_values(a, lambda s: s * scale) / scale, a, atol=1e-13)


@pytest.mark.parametrize(
    ("f", "message"),
    [(np.sum, "shape"), (lambda s: s * 1j, "complex128"), (lambda s: s * np.nan, "NaN")],
)
def test_map_values_validates_the_callback_result(f, message):
    with pytest.raises(ValueError, match=message):
        qsvd.map_values(make_gaussian(3, 3), f)
