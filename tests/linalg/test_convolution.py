"""Quaternion convolution, against SciPy's direct sums of the components."""

from functools import partial

import numpy as np
import pytest
import quaternion
import quaternionic
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

import qsvd
from quaternion_reference import make_gaussian

UNITS = quaternion.as_quat_array(np.eye(4))
UNIT_PRODUCTS = quaternion.as_float_array(np.outer(UNITS, UNITS))
each_mode = pytest.mark.parametrize("mode", ["full", "same", "valid"])


@pytest.fixture(params=["direct", "fft"])
def convolve(request):
    return partial(qsvd.convolve, method=request.param)


def convolve_components(a, kernel, side="left", mode="full"):
    """Expand the product into 16 real convolutions."""
    a, kernel = a.astype(float), kernel.astype(float)
    return sum(
        scipy.signal.convolve(a[..., r], kernel[..., c], mode, "direct")[..., None]
        * (UNIT_PRODUCTS[c, r] if side == "left" else UNIT_PRODUCTS[r, c])
        for r, c in np.ndindex(4, 4)
    )


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert (
        np.abs(actual - expected).max() <= 16 * np.finfo(actual.dtype).eps * np.abs(expected).max()
    )


@each_mode
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((1,), (1,)),
        ((37,), (4,)),
        ((4,), (37,)),
        ((200,), (150,)),
        ((9, 8), (3, 4)),
        ((2, 3), (5, 6)),
        ((4, 3, 5), (2, 1, 3)),
    ],
)
def test_convolution_matches_scipy(convolve, mode, side, shapes, dtype):
    a, kernel = (make_gaussian(*shape, seed=k).astype(dtype) for k, shape in enumerate(shapes))
    result = convolve(a, kernel, side=side, mode=mode)
    assert result.dtype == dtype
    assert_close(result, convolve_components(a, kernel, side, mode))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    lengths=st.tuples(*[st.integers(1, 9)] * 4),
    mode=st.sampled_from(["full", "same"]),
    method=st.sampled_from(["auto", "direct", "fft"]),
)
def test_arbitrary_shapes_match_scipy(lengths, mode, method):
    a, kernel = make_gaussian(*lengths[:2]), make_gaussian(*lengths[2:], seed=1)
    expected = convolve_components(a, kernel, mode=mode)
    assert_close(qsvd.convolve(a, kernel, mode=mode, method=method), expected)


@each_mode
def test_batches_broadcast(convolve, mode):
    a, kernels = make_gaussian(2, 11, 1), make_gaussian(3, 5, seed=1)
    expected = np.array(
        [[convolve_components(x[:, 0], kernels[:, k], mode=mode) for k in range(5)] for x in a]
    )
    assert_close(convolve(a, kernels, mode=mode, axes=1), expected.swapaxes(1, 2))
    assert_close(convolve(a[:, :, 0], kernels[:, 0], mode=mode), expected[:, 0])


def test_single_quaternion_kernel_multiplies_each_entry(convolve):
    a, kernel = make_gaussian(7), make_gaussian(seed=1)
    assert_close(convolve(a, kernel), convolve_components(a, kernel[None]))


def test_auto_chooses_the_method_by_size():
    a = make_gaussian(3000)
    for length, method in [(3, "direct"), (1000, "fft")]:
        expected = qsvd.convolve(a, a[:length], method=method)
        np.testing.assert_array_equal(qsvd.convolve(a, a[:length]), expected)


def test_batch_of_extreme_and_ordinary_scales(convolve, dtype):
    large = np.finfo(dtype).maxexp - 8
    a_shifts, kernel_shifts = np.array([[0, large, -large, 0], [0, -large, 0, large]])[
        ..., None, None
    ]
    a, kernel = make_gaussian(4, 20).astype(dtype), make_gaussian(4, 3, seed=1).astype(dtype)
    result = convolve(np.ldexp(a, a_shifts), np.ldexp(kernel, kernel_shifts), axes=-1)
    expected = np.array(list(map(convolve_components, a, kernel)))
    assert_close(np.ldexp(result, -a_shifts - kernel_shifts), expected)
    with pytest.raises(ValueError, match="overflows"):
        convolve(np.ldexp(a, large), np.ldexp(kernel, large), axes=-1)


def test_overflow_of_a_term_is_not_an_error(convolve, dtype):
    large = np.finfo(dtype).max / 2
    a, kernel = qsvd.from_real(dtype([large, large])), qsvd.from_real(dtype([4, -3]))
    result = convolve(a, kernel, mode="valid") / large
    np.testing.assert_allclose(result, [[1, 0, 0, 0]], atol=32 * np.finfo(dtype).eps)


def test_direct_method_keeps_small_entries_beside_large_ones(dtype):
    a = qsvd.from_real(np.array([np.finfo(dtype).max / 4, 0, 4 * np.finfo(dtype).tiny], dtype))
    np.testing.assert_array_equal(qsvd.convolve(a, dtype([[1, 0, 0, 0]]), method="direct"), a)


def test_memory_layouts_and_array_types(convolve):
    a, kernel = make_gaussian(6, 7), make_gaussian(2, 3, seed=1)
    expected = convolve(a, kernel)
    for rearrange in (
        np.asfortranarray,
        lambda x: np.flip(np.flip(x).copy()),
        lambda x: x.repeat(2, -2)[:, ::2],
        lambda x: x.astype(x.dtype.newbyteorder()),
    ):
        np.testing.assert_array_equal(convolve(rearrange(a), rearrange(kernel)), expected)
    result = convolve(a, quaternion.as_quat_array(kernel))
    np.testing.assert_array_equal(quaternion.as_float_array(result), expected)
    assert type(convolve(quaternionic.array(a), kernel)) is quaternionic.array
    assert convolve(a.astype(np.float32), kernel).dtype == np.float64


def test_empty_arrays(convolve):
    assert convolve(np.ones((0, 5, 4)), np.ones((2, 4))).shape == (0, 6, 4)
    for mode, length in [("full", 0), ("same", 5), ("valid", 0)]:
        result = convolve(np.ones((5, 4)), np.ones((0, 4)), mode=mode)
        np.testing.assert_array_equal(result, np.zeros((length, 4)), strict=True)


@pytest.mark.threaded
def test_result_is_deterministic_across_thread_counts(convolve):
    a, kernel = make_gaussian(250, 251), make_gaussian(3, 3)
    assert np.array_equal(convolve(a, kernel, threads=3), convolve(a, kernel, threads=1))


@pytest.mark.parametrize(
    ("kernel_shape", "options", "message"),
    [
        ((2,), {"side": "both"}, "side is 'both'"),
        ((2,), {"mode": "wrap"}, "mode is 'wrap'"),
        ((2,), {"method": "fast"}, "method is 'fast'"),
        ((2,), {"threads": 0}, "threads is 0"),
        ((2,), {"axes": 2}, "axis 2 is out of bounds"),
        ((2, 2, 2), {}, "pass axes"),
        ((2, 2), {"axes": 1}, "broadcast along axis 0"),
        ((2, 9), {"mode": "valid"}, "at least as large"),
    ],
)
def test_invalid_options_are_rejected(kernel_shape, options, message):
    with pytest.raises(ValueError, match=message):
        qsvd.convolve(make_gaussian(3, 5), make_gaussian(*kernel_shape), **options)


def test_invalid_input_is_rejected(convolve):
    valid, invalid = make_gaussian(5), make_gaussian(9)
    invalid[0, 1] = np.nan
    with pytest.raises(ValueError, match="index 0 of a contains NaN"):
        convolve(invalid, valid)
    with pytest.raises(ValueError, match="index 0 of kernel contains NaN"):
        convolve(valid[:1], invalid, mode="same")
    with pytest.raises(MemoryError):
        convolve(np.broadcast_to(1.0, (10**6, 10**6, 4)), valid)


def test_valid_mode_needs_a_complete_overlap():
    with pytest.raises(ValueError, match="at least as large"):
        qsvd.convolve(np.ones((1, 3, 4)), np.ones((2, 2, 4)), mode="valid")
