"""Every code path of the matrix product: operand layouts, packing, and skipped zeros."""

import numpy as np
import pytest

import qsvd
from qsvd.linalg import dispatch
from quaternion_reference import (
    conjugate_transpose,
    make_gaussian,
    multiply_matrices,
    override_tuning,
)

# Each function returns an array of equal values with another memory layout.
LAYOUTS = {
    "contiguous": lambda a: a,
    "column_major": lambda a: a.swapaxes(-3, -2).copy().swapaxes(-3, -2),
    "reversed": lambda a: a[..., ::-1, ::-1, :].copy()[..., ::-1, ::-1, :],
    "strided": lambda a: a.repeat(2, -2)[..., ::2, :],
    "planar": lambda a: np.moveaxis(np.moveaxis(a, -1, 0).copy(), 0, -1),
}
# (rows, depth, cols). The shapes reach several strips, slices and segments, and a streamed B.
SHAPES = [(7, 9, 5), (110, 200, 103), (3, 130, 301), (14, 3200, 6), (200, 2, 99), (5, 6200, 2)]


def assert_is_product(actual, a, b):
    expected = multiply_matrices(a.astype(np.float64), b.astype(np.float64))
    assert actual.shape == expected.shape
    tolerance = 60 * np.sqrt(a.shape[-2]) * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)


def make_operands(shape, dtype, batch_shape=()):
    rows, depth, cols = shape
    return (
        make_gaussian(*batch_shape, rows, depth).astype(dtype),
        make_gaussian(*batch_shape, depth, cols, seed=1).astype(dtype),
    )


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_product_does_not_depend_on_the_layout(shape, layout, dtype):
    a, b = make_operands(shape, dtype)
    expected = qsvd.matmul(a, b)
    assert_is_product(expected, a, b)
    np.testing.assert_array_equal(qsvd.matmul(LAYOUTS[layout](a), b), expected)
    np.testing.assert_array_equal(qsvd.matmul(a, LAYOUTS[layout](b)), expected)


@pytest.mark.parametrize("seed", range(40))
def test_random_products_with_adjoints_and_mixed_precisions(seed):
    generator = np.random.default_rng(seed)
    shape = np.exp(generator.uniform(0, 4.5, 3)).astype(int)
    a, b = make_operands(shape, np.float64, [(), (3,), (19,)][seed % 3])
    a, b = (x.astype(generator.choice(["f4", "f4", "f8"])) for x in (a, b))
    adjoint, adjoint_b, fast = (bool(flag) for flag in generator.integers(2, size=3))
    left, right = (
        LAYOUTS[generator.choice(list(LAYOUTS))](
            conjugate_transpose(x).astype(x.dtype) if is_adjoint else x
        )
        for x, is_adjoint in ((a, adjoint), (b, adjoint_b))
    )
    with override_tuning(max_conversion_percent=10**6):
        actual = dispatch.matmul(left, right, 1, adjoint=adjoint, adjoint_b=adjoint_b, fast=fast)
    assert_is_product(actual, a, b)


@pytest.mark.parametrize("shape", [(7, 3), (13, 22), (2, 35_001), (1200, 5)], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("adjoints", [(False, False), (True, False), (False, True), (True, True)])
def test_vector_product_on_either_side(shape, layout, adjoints, dtype):
    length, depth = shape
    for product_shape in [(length, depth, 1), (1, depth, length)]:
        a, b = make_operands(product_shape, dtype, (2,))
        left, right = (
            LAYOUTS[layout](
                np.ascontiguousarray(conjugate_transpose(x), dtype) if is_adjoint else x
            )
            for x, is_adjoint in zip((a, b), adjoints, strict=True)
        )
        actual = dispatch.matmul(left, right, 2, adjoint=adjoints[0], adjoint_b=adjoints[1])
        assert_is_product(actual, a, b)


@pytest.mark.parametrize("cols", range(1, 27))
def test_every_width_of_the_last_panel(cols, dtype):
    a, b = make_operands((5, 200, cols), dtype)
    assert_is_product(qsvd.matmul(a, b), a, b)


@pytest.mark.parametrize("fast", [False, True])
def test_product_does_not_depend_on_the_thread_count(fast, dtype):
    a, b = make_operands((150, 210, 170), dtype)
    expected = qsvd.matmul(a, b, fast=fast, threads=1)
    with override_tuning(chunk_size=20):
        np.testing.assert_array_equal(qsvd.matmul(a, b, fast=fast, threads=3), expected)


@pytest.mark.parametrize("offset", [-200, -70, 0, 70])
def test_fast_product_with_a_triangular_operand(offset, dtype):
    a, b = make_operands((90, 150, 50), dtype)
    lower = np.tri(90, 150, offset, dtype)[..., None]
    for mask in (lower, 1 - lower):
        assert_is_product(qsvd.matmul(a * mask, b, fast=True), a * mask, b)


@pytest.mark.parametrize(
    "shape", [(3, 4, 5), (70, 70, 71), (2, 6200, 3), (9, 9, 1), (1, 9, 9)], ids=str
)
@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("index", [0, -1])
def test_nonfinite_entry_is_refused_when_it_multiplies_zero(shape, fast, value, index, dtype):
    for operand_index in range(2):
        operands = [np.zeros_like(x) for x in make_operands(shape, dtype)]
        operands[operand_index][index, index, index] = value
        with pytest.raises(ValueError, match=r"NaN|inf"):
            qsvd.matmul(*operands, fast=fast)
