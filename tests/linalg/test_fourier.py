"""The quaternion Fourier transforms, against the sums that define them."""

import signal
import sys
from itertools import starmap

import numpy as np
import pytest
import quaternion
import quaternionic
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st

import qsvd
from qsvd._native import kernels
from quaternion_reference import make_gaussian, multiply_matrices

GRAY_AXIS = np.array([0, 1, 1, 1]) / np.sqrt(3)
each_transform = pytest.mark.parametrize("transform", [qsvd.fft2, qsvd.ifft2])


def compute_by_definition(transform, a, mu=GRAY_AXIS, side="left"):
    """Evaluate the defining double sum as one matrix product, flattening (r, c) and (u, v)."""
    m, n = a.shape[-3:-1]
    r, c = np.indices((m, n)).reshape(2, -1)
    angle = 2 * np.pi * (np.outer(r, r) % m / m + np.outer(c, c) % n / n)[..., None]
    sign, divisor = (-1, 1) if transform is qsvd.fft2 else (1, m * n)
    waves = np.cos(angle) * [1, 0, 0, 0] + sign * np.sin(angle) * mu
    column = a.reshape(*a.shape[:-3], m * n, 1, 4)
    sums = (
        multiply_matrices(waves, column)
        if side == "left"
        else multiply_matrices(column.swapaxes(-3, -2), waves)
    )
    return sums.reshape(a.shape) / divisor


def transform_axis_by_definition(a, axis, mu=GRAY_AXIS, side="left", inverse=False):
    lines = np.moveaxis(a, axis % (a.ndim - 1), -2)[..., None, :, :]
    sums = compute_by_definition(qsvd.ifft2 if inverse else qsvd.fft2, lines, mu, side)
    return np.moveaxis(sums[..., 0, :, :], -2, axis % (a.ndim - 1))


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    error, size = (np.abs(x).max(axis=(-3, -2, -1)) for x in (actual - expected, expected))
    assert (error <= 16 * np.finfo(actual.dtype).eps * size).all()


@each_transform
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 1), (2, 2, 128), (2, 3, 11, 6), (300, 8, 8)])
def test_transform_matches_the_definition(transform, side, shape, dtype):
    a = make_gaussian(*shape).astype(dtype)
    result = transform(a, side=side)
    assert result.dtype == dtype
    assert_close(result, compute_by_definition(transform, a, side=side))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    axis=st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda axis: np.abs(axis).max() > 0.1),
    side=st.sampled_from(["left", "right"]),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 9)),
)
def test_arbitrary_axis_matches_the_definition(axis, side, shape):
    a, mu = make_gaussian(*shape), np.array([0, *axis]) / np.linalg.norm(axis)
    spectrum = qsvd.fft2(a, mu=mu, side=side)
    assert_close(spectrum, compute_by_definition(qsvd.fft2, a, mu, side))
    assert_close(qsvd.ifft2(spectrum, mu=mu, side=side), a)


def test_mu_accepts_quaternion_types_and_three_decimals():
    a = make_gaussian(4, 5)
    for mu in (np.quaternion(*GRAY_AXIS), quaternionic.array(GRAY_AXIS), (0, 0.577, 0.577, 0.577)):
        assert_close(qsvd.fft2(a, mu=mu), compute_by_definition(qsvd.fft2, a))


@each_transform
@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
@pytest.mark.parametrize("s", [None, (3, 4), (8, 128), (2, 9), (-1, 3)])
def test_s_and_norm_match_numpy(transform, norm, s):
    a = make_gaussian(2, 5, 6)
    complex_transform = getattr(np.fft, transform.__name__)
    expected = complex_transform(a.view(complex), s, axes=(1, 2), norm=norm)
    result = transform(a, s, mu=(0, 1, 0, 0), norm=norm)
    assert_close(result, np.ascontiguousarray(expected).view(float))


@each_transform
def test_batch_of_extreme_and_ordinary_scales(transform, dtype):
    info = np.finfo(dtype)
    exponents = np.array([0, info.maxexp - 8, info.minexp + 8, -info.maxexp // 2])
    a, shifts = make_gaussian(4, 6, 5).astype(dtype), exponents[:, None, None, None]
    assert_close(
        np.ldexp(transform(np.ldexp(a, shifts)), -shifts), compute_by_definition(transform, a)
    )


def test_subnormal_entries_whose_sum_is_normal(dtype):
    a = np.broadcast_to(
        np.array([0, 3, 5, 11], dtype) * (np.finfo(dtype).tiny / 2**14), (64, 64, 4)
    )
    np.testing.assert_allclose(qsvd.fft2(a)[0, 0], a[0, 0] * 4096, rtol=16 * np.finfo(dtype).eps)


def test_overflow_is_rejected_only_in_the_result(dtype):
    a = np.full((4, 4, 4), 0.9 * np.finfo(dtype).max, dtype)
    np.testing.assert_allclose(qsvd.ifft2(a)[0, 0], a[0, 0], rtol=8 * np.finfo(dtype).eps)
    with pytest.raises(ValueError, match="overflows"):
        qsvd.fft2(a)


@each_transform
def test_memory_layouts_and_array_types(transform, dtype):
    a = make_gaussian(2, 3, 5, 7).astype(dtype)
    expected = transform(a)
    for rearranged in (
        np.asfortranarray(a),
        np.flip(np.flip(a).copy()),
        a.repeat(2, -2).repeat(3, -1)[..., ::2, ::3],
        a.astype(a.dtype.newbyteorder()),
    ):
        rearranged.flags.writeable = False
        np.testing.assert_array_equal(transform(rearranged), expected, strict=True)
        np.testing.assert_array_equal(rearranged, a)
    np.testing.assert_array_equal(transform(a.astype(int)), transform(np.trunc(a, dtype=float)))
    assert_close(
        quaternion.as_float_array(transform(quaternion.as_quat_array(a))).astype(dtype), expected
    )
    assert type(transform(quaternionic.array(a))) is quaternionic.array


def test_chunked_batch_matches_single_matrices():
    blocks = make_gaussian(2, 30, 35, 64).swapaxes(1, 2)
    expected = [[qsvd.fft2(block) for block in row] for row in blocks]
    assert_close(qsvd.fft2(blocks, threads=1), np.array(expected))


@pytest.mark.parametrize("shape", [(0, 3, 4), (3, 0, 4), (0, 2, 2, 4)])
def test_empty_arrays(shape):
    assert qsvd.fft2(np.zeros(shape)).shape == shape
    padded = qsvd.fft2(np.zeros(shape), (2, 5))
    np.testing.assert_array_equal(padded, np.zeros((*shape[:-3], 2, 5, 4)), strict=True)


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(450, 512), (3, 700, 6, 7)])
def test_result_is_deterministic_across_thread_counts(shape):
    a = make_gaussian(*shape)
    assert np.array_equal(qsvd.fft2(a, threads=3), qsvd.fft2(a, threads=1))


@each_transform
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mu": (0, 1, 1, 1)}, "mu .*pure"),
        ({"mu": (0.6, 0.8, 0, 0)}, "mu .*pure"),
        ({"mu": (0, np.nan, 0, 0)}, "mu .*pure"),
        ({"mu": (1, 0, 0)}, r"mu is \(1, 0, 0\).*\(0, x, y, z\)"),
        ({"mu": np.eye(4)}, r"mu has shape \(4, 4\)"),
        ({"mu": "i"}, "mu is 'i'"),
        ({"side": "L"}, "'left' or 'right'"),
        ({"norm": "unit"}, "'ortho'"),
        ({"s": (0, 3)}, r"s is \(0, 3\)"),
        ({"s": 3}, "s is 3"),
        ({"s": (3, 3, 3)}, "each of the 2 transformed axes"),
        ({"axes": (0, 2)}, "axis 2 is out of bounds"),
        ({"axes": (1, -1)}, "repeated axis"),
        ({"side": "both", "mu": (0, 1, 0, 0)}, "two quaternions"),
        ({"side": "both", "mu": [(0, 1, 0, 0), (0, 1, 1, 0)]}, "mu .*pure"),
        ({"side": "both", "axes": (0,)}, "exactly two"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_invalid_options_are_rejected(transform, options, message):
    with pytest.raises(ValueError, match=message):
        transform(make_gaussian(3, 3), **options)


@each_transform
def test_invalid_input_is_rejected(transform):
    for value in (np.nan, -np.inf):
        a = make_gaussian(2, 200, 8, 8)
        a[1, 150, 3, 2, 0] = value
        with pytest.raises(ValueError, match=r"index \(1, 150, 3, 2\) of a .*NaN"):
            transform(a)
    with pytest.raises(np.linalg.LinAlgError, match=r"\(5, 4\)"):
        transform(make_gaussian(5))
    with pytest.raises(MemoryError):
        transform(np.broadcast_to(1.0, (10**6, 10**6, 4)))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_dimensional_transform_matches_the_definition(side, axis, dtype):
    a = make_gaussian(5, 18, 7).astype(dtype)
    for transform, inverse in [(qsvd.fft, False), (qsvd.ifft, True)]:
        expected = transform_axis_by_definition(a, axis, side=side, inverse=inverse)
        assert_close(transform(a, axis=axis, side=side), expected)


def test_every_radix_matches_numpy_and_is_independent_of_the_batch(dtype):
    """The lengths cover each butterfly in each position, and Bluestein's algorithm."""
    for n in [*range(1, 70), 105, 121, 127, 131, 256, 254, 343, 1009, 2 * 3 * 5 * 7 * 11, 4096]:
        a = make_gaussian(11, 1, n).astype(dtype)
        result = qsvd.fft(a, mu=(0, 1, 0, 0))
        expected = np.fft.fft(a.astype(float).view(complex), axis=-2)
        assert_close(result, np.ascontiguousarray(expected).view(float))
        np.testing.assert_array_equal(qsvd.fft(a[-1, 0], mu=(0, 1, 0, 0)), result[-1, 0])


@pytest.mark.parametrize("name", ["fftn", "ifftn"])
@pytest.mark.parametrize(
    ("s", "axes"),
    [(None, None), (None, (2, 0)), (None, [1]), ((7, 2), None), ((9, -1, 2), (0, -1, 1))],
)
def test_s_and_axes_match_scipy(name, s, axes):
    a = make_gaussian(3, 5, 6)
    planes = [getattr(scipy.fft, name)(a.view(complex)[..., k], s, axes, "ortho") for k in (0, 1)]
    result = getattr(qsvd, name)(a, s, axes, mu=(0, 1, 0, 0), norm="ortho")
    assert_close(result, np.ascontiguousarray(np.stack(planes, axis=-1)).view(float))


@pytest.mark.parametrize("n", [1, 4, 13])
def test_n_crops_or_pads(n):
    a = make_gaussian(6, 2, 9)
    resized = np.pad(a, [(0, 7), (0, 0), (0, 0), (0, 0)])[:n]
    assert_close(qsvd.fft(a, n, 0), transform_axis_by_definition(resized, 0))


@pytest.mark.parametrize("axes", [(-2, -1), (2, 0)])
@pytest.mark.parametrize("mu", [None, (GRAY_AXIS, GRAY_AXIS), ((0, 0.6, 0, 0.8), GRAY_AXIS)])
def test_two_sided_transform_matches_the_definition(axes, mu, dtype):
    a = make_gaussian(3, 5, 6).astype(dtype)
    left, right = np.eye(4)[1:3] if mu is None else np.array(mu)
    expected = transform_axis_by_definition(a, axes[0], left, "left")
    expected = transform_axis_by_definition(expected, axes[1], right, "right")
    spectrum = qsvd.fft2(a, axes=axes, mu=mu, side="both")
    assert_close(spectrum, expected)
    assert_close(qsvd.ifftn(spectrum, axes=axes, mu=mu, side="both"), a)


def test_each_line_is_scaled_separately(dtype):
    info, a = np.finfo(dtype), make_gaussian(10, 4).astype(dtype)
    shifts = np.array([0, info.maxexp - 5, info.minexp + 8, -info.maxexp // 2])[:, None]
    result = np.ldexp(qsvd.ifft(np.ldexp(a, shifts), axis=0), -shifts)
    assert_close(result, transform_axis_by_definition(a, 0, inverse=True))


def test_no_axes_gives_a_copy():
    a = make_gaussian(3)
    result = qsvd.fftn(a, axes=())
    assert np.array_equal(result, a)
    assert not np.shares_memory(result, a)


@pytest.mark.parametrize("transform", [qsvd.fft, qsvd.ifft])
def test_invalid_one_dimensional_input_is_rejected(transform):
    a = make_gaussian(5)
    with pytest.raises(ValueError, match="n is 0"):
        transform(a, 0)
    with pytest.raises(TypeError, match="integer"):
        transform(a, 2.5)
    with pytest.raises(np.exceptions.AxisError):
        transform(a, axis=1)
    a[3, 2] = np.inf
    with pytest.raises(ValueError, match="index 3 of a contains NaN"):
        transform(a)


@pytest.mark.whole_process
@pytest.mark.skipif(sys.platform != "linux", reason="needs a timer's signal")
def test_keyboard_interrupt_stops_the_kernel():
    lines = np.lib.stride_tricks.as_strided(np.zeros((1009, 4)), (10**6, 1009, 4), (0, 32, 8))
    plan, returned = kernels.make_fft_plan(1009, 8), []
    calls = [(lines, lines, 1, plan, np.eye(3).ravel().tolist(), 1.0, False, 1)]
    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    # extend(starmap(...)) runs no bytecode, so `returned` is empty only if the kernel itself was
    # interrupted.
    with pytest.raises(KeyboardInterrupt):
        returned.extend(starmap(kernels.transform_axis, calls))
    signal.signal(signal.SIGVTALRM, previous_handler)
    assert returned == []


def test_one_length_and_one_axis_may_be_scalars():
    a = make_gaussian(3, 5)
    np.testing.assert_array_equal(qsvd.fftn(a, s=4, axes=0), qsvd.fft(a, 4, axis=0))
