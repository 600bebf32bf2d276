"""Exact scaling by powers of two, which prevents overflow and underflow in intermediates."""

import numpy as np

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import OVERFLOW_MESSAGE, Array, require_finite
from qsvd.linalg.kernel_calls import ResultOverflowError

MATRIX_AXES = (-3, -2, -1)
# The exponent of an array that is not scaled. Comparing by identity is faster than reading it.
ZERO_EXPONENT = np.broadcast_to(np.intc(0), ())
_DTYPE_INFOS = np.finfo(np.float32), np.finfo(np.float64)
# By item size, the magnitudes from which `scale_to_safe_range` and `scale_down_large` scale.
_SAFE_MAGNITUDES = {info.dtype.itemsize: 2.0 ** (info.maxexp // 8) for info in _DTYPE_INFOS}
LARGE_MAGNITUDES = {info.dtype.itemsize: 2.0 ** (info.maxexp // 4) for info in _DTYPE_INFOS}


# (u, s, vh, exponent): the SVD of `a / 2 ** exponent`, where `exponent` has shape (..., 1) or is
# ZERO_EXPONENT. A named tuple would take as long to construct as the three arrays.
ScaledSVD = tuple[Array, Array, Array, Array]


def compute_max_abs(a: Array, axes: tuple[int, ...] = MATRIX_AXES) -> Array:
    """Return the maximum absolute component over ``axes``, which are kept with length one."""
    high, low = (reduce(a, axes, keepdims=True, initial=0) for reduce in (np.max, np.min))
    return np.asarray(np.maximum(high, -low))


def is_in_safe_range(a: Array) -> bool:
    """Return whether each nonzero component is so moderate that `scale_to_safe_range` keeps it."""
    smallest, largest = kernels.compute_magnitude_range(a)
    limit = _SAFE_MAGNITUDES[a.itemsize]
    return smallest > 1 / limit and largest < limit


def scale_to_safe_range(a: Array, axes: tuple[int, ...] = MATRIX_AXES) -> tuple[Array, Array]:
    """Return ``a / 2 ** exponent`` and ``exponent``, which is 0 where no scaling is needed."""
    largest = compute_max_abs(a, axes)
    if not np.isfinite(largest).all():
        require_finite(a)
    exponent = np.frexp(largest)[1]
    exponent[np.abs(exponent) <= np.finfo(a.dtype).maxexp // 8] = 0
    return scale_by_exponent(a, -exponent), exponent


def scale_down_large(a: Array) -> tuple[Array, Array]:
    """Return ``a / 2 ** exponent`` and ``exponent`` (..., 1), scaling down only large matrices.

    ``exponent`` is at most a quarter of the dtype's ``maxexp``, so small entries do not underflow.
    """
    shift = np.finfo(a.dtype).maxexp // 4
    exponent = shift * (np.frexp(compute_max_abs(a))[1] > shift)
    return scale_by_exponent(a, -exponent), exponent[..., 0, 0]


def scale_by_exponent(values: Array, exponent: Array) -> Array:
    """Return ``values * 2 ** exponent``, which is infinite where it overflows."""
    if exponent is ZERO_EXPONENT or not np.count_nonzero(exponent):
        return values
    with np.errstate(over="ignore", under="ignore"):
        result: Array = np.ldexp(values, exponent)
    return result


def scale_matrices(a: Array, exponent: Array) -> Array:
    """Return ``a * 2 ** exponent`` for exponents (..., 1). Raise ValueError on overflow."""
    if exponent is ZERO_EXPONENT:
        return a
    result = scale_by_exponent(a, exponent[..., np.newaxis, np.newaxis])
    if result is not a and not np.isfinite(result).all():
        raise ValueError(OVERFLOW_MESSAGE)
    return result


def compute_scaled_svd(a: Array, vectors: str, threads: int | None) -> ScaledSVD:
    """Return the SVD of ``a``, scaled so that neither S nor ``1 / S`` overflows in later steps.

    ``a`` is first factored unscaled, and is scaled and factored again only if S is out of range.
    """
    u, s, vh = dispatch.svd(a, vectors, threads)
    smallest_norm, largest_norm = kernels.compute_magnitude_range(s[..., :1])
    limit = LARGE_MAGNITUDES[s.itemsize]
    if smallest_norm >= 1 / limit and largest_norm < limit:
        return u, s, vh, ZERO_EXPONENT
    del u, vh
    a, exponent = scale_to_safe_range(a)
    return *dispatch.svd(a, vectors, threads), exponent[..., 0, 0]


def multiply_with_scaling(a: Array, b: Array, threads: int | None, *, fast: bool) -> Array:
    """Return ``a b``. If a partial sum overflows, repeat the product with scaled operands."""
    try:
        return dispatch.matmul(a, b, threads, fast=fast)
    except ResultOverflowError:
        (a, a_exponent), (b, b_exponent) = scale_down_large(a), scale_down_large(b)
        return scale_matrices(dispatch.matmul(a, b, threads, fast=fast), a_exponent + b_exponent)
