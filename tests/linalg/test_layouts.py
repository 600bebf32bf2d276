"""The one-pass kernels for norms, ranges, conversions and weights, for any shape and strides."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from qsvd._native import kernels
from quaternion_reference import embed_real, make_gaussian, multiply_matrices

# Each function returns an array with the same values and other strides.
LAYOUTS = {
    "contiguous": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "explicit_byte_order": lambda a: a.astype(a.dtype.newbyteorder("<")),
    "swapped_byte_order": lambda a: a.astype(a.dtype.newbyteorder(">")),
}


@pytest.fixture(params=LAYOUTS)
def arrange(request):
    return LAYOUTS[request.param]


def get_tolerance(dtype):
    return 50 * np.finfo(dtype).eps


@pytest.mark.parametrize("shape", [(3, 2, 5), (1, 33, 1), (2, 1, 1100), (2, 2100, 3)])
@pytest.mark.parametrize("order", [None, 1, np.inf])
def test_norms_along_every_axis_and_pair_of_axes(shape, order, arrange, dtype):
    a = make_gaussian(*shape).astype(dtype)
    a[0, 0] = 0
    moduli = np.linalg.norm(a.astype(np.longdouble), axis=-1)
    for axis in [*range(-3, 3), *itertools.permutations(range(3), 2)]:
        actual = qsvd.norm(arrange(a), order, axis)
        expected = np.linalg.norm(moduli, order, axis).astype(dtype)
        assert_allclose(actual, expected, rtol=get_tolerance(dtype), strict=True)


@pytest.mark.parametrize("order", [None, 1, np.inf])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_norm_of_one_extreme_line(order, axis, sign, dtype):
    a = make_gaussian(3, 3).astype(dtype)
    expected = np.linalg.norm(np.linalg.norm(a, axis=-1), order, axis)
    scale = dtype(2) ** (sign * (np.finfo(dtype).maxexp - 8))
    np.moveaxis(a, axis, 1)[2] *= scale
    expected[2] *= scale
    assert_allclose(qsvd.norm(a, order, axis), expected, rtol=get_tolerance(dtype))


@pytest.mark.parametrize("layout", list(LAYOUTS)[:4])
@pytest.mark.parametrize("size", [1, 7, 45])
def test_magnitude_range_reads_every_component(layout, size, dtype):
    a = np.clip(make_gaussian(size), 0.5, 1).astype(dtype)
    a[0, 0] = 0
    for index, value in itertools.product(range(1, a.size), [-0.25, -3, np.nan, -np.inf]):
        modified = a.copy()
        modified.flat[index] = value
        smallest, largest = kernels.compute_magnitude_range(LAYOUTS[layout](modified))
        magnitudes = np.abs(modified)
        assert largest == (magnitudes.max() if np.isfinite(value) else np.inf)
        assert not np.isfinite(value) or smallest == magnitudes[magnitudes > 0].min()


def test_magnitude_range_of_empty_zero_and_broadcast_arrays():
    assert kernels.compute_magnitude_range(np.empty((3, 0, 4))) == (np.inf, 0)
    assert kernels.compute_magnitude_range(np.zeros(9)) == (np.inf, 0)
    assert kernels.compute_magnitude_range(np.array(-2.0)) == (2, 2)
    assert kernels.compute_magnitude_range(np.broadcast_to([1.0, -5], (10**15, 2))) == (1, 5)


@pytest.mark.parametrize("shape", [(3, 5), (2, 1, 3), (0, 2), (1100, 1000)])
def test_conversions_place_each_component(shape, arrange, dtype):
    a = make_gaussian(*shape).astype(dtype)

    def keep_components(*mask):
        return np.where(mask, a, 0)

    assert_array_equal(qsvd.from_real(arrange(a)[..., 0]), keep_components(1, 0, 0, 0), strict=True)
    z = arrange(a[..., 0] + 1j * a[..., 1])
    assert_array_equal(qsvd.from_complex(z), keep_components(1, 1, 0, 0), strict=True)
    assert_array_equal(qsvd.from_rgb(arrange(a)[..., 1:]), keep_components(0, 1, 1, 1), strict=True)
    assert_array_equal(qsvd.to_rgb(arrange(a)), a[..., 1:], strict=True)
    assert_array_equal(qsvd.conj(arrange(a)), a * dtype([1, -1, -1, -1]), strict=True)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (3, 5), (5, 3)])
def test_eye_on_every_diagonal(shape):
    for k in range(-7, 8):
        assert_array_equal(qsvd.eye(*shape, k), embed_real(np.eye(*shape, k)), strict=True)


@pytest.mark.parametrize(
    "batch_shapes", [((), (), ()), ((2,), (2,), (2,)), ((), (2,), ()), ((2, 1), (3,), (1,))]
)
@pytest.mark.parametrize("values", [[3, 2, 1], [3, 0, 1], [3, 0, 0], [0, 0, 0], [3, 2]])
def test_from_svd_weights_and_broadcasts(batch_shapes, values, arrange, dtype):
    u_batch, s_batch, vh_batch = batch_shapes
    u, vh = make_gaussian(*u_batch, 5, 3), make_gaussian(*vh_batch, 3, 2, seed=1)
    s, k = np.abs(make_gaussian(*s_batch)[..., :1]) * values, len(values)
    expected = multiply_matrices(u[..., :k, :] * s[..., None, :, None], vh[..., :k, :, :])
    actual = qsvd.from_svd(*(arrange(x.astype(dtype)) for x in (u, s, vh)))
    assert actual.dtype == dtype
    assert_allclose(actual, expected, atol=10 * get_tolerance(dtype))


def test_kernels_reject_invalid_arguments():
    for arguments in [(), ([1.0],), (np.ones(2), 1)]:
        with pytest.raises(TypeError, match="kernel received"):
            kernels.compute_magnitude_range(*arguments)
