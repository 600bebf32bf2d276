"""Numerical rank: decides which singular values are zero to within rounding error.

Two errors can make a zero singular value positive. Rounding the entries adds at most epsilon / 2
times the Frobenius norm; the bound ``entry_error`` allows ENTRY_ERROR_EPSILONS times epsilon,
because the entries may be computed results. The error of the factorisation is usually smaller. For
a nearly constant matrix, however, the rounding errors in a sum have the same sign, and each term
can contribute epsilon times the largest singular value. The bound ``total_error`` includes both
errors. In float32 it can exceed nonzero singular values, so a matrix with a singular value between
the two bounds is factored again in float64.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array
from qsvd.linalg.scaling import ScaledSVD, compute_scaled_svd, scale_by_exponent

ENTRY_ERROR_EPSILONS = 4
_ZERO = np.intp(0)  # Adding it makes a NumPy integer, in less time than the constructor.
_MIN_BLOCK_LENGTH = 4096  # Of the blocks into which the SVD kernel splits the long axis
_EPSILONS = {np.dtype(t).itemsize: float(np.finfo(t).eps) for t in (np.float32, np.float64)}


def estimate_entry_error(s: Array, dtype: np.dtype[Any]) -> Array:
    """Bound the change in singular values from rounding entries to ``dtype``; broadcasts to S."""
    return kernels.compute_error_bounds(s, ENTRY_ERROR_EPSILONS * _EPSILONS[dtype.itemsize], 0.0)


def compute_svd_with_rank_mask(
    a: Array,
    vectors: str,
    threads: int | None,
    rtol: ArrayLike | None,
    precision: DTypeLike | None = None,
) -> tuple[ScaledSVD, Array]:
    """Return the SVD, in the dtype ``precision`` if given, and a mask of nonzero singular values.

    A singular value is nonzero if it exceeds ``rtol`` times the largest singular value, or the
    rounding error if ``rtol`` is None.
    """
    matrices = a if precision is None or precision is a.dtype else a.astype(precision, copy=False)
    factors = compute_scaled_svd(matrices, vectors, threads)
    u, s, vh, exponent = factors
    if rtol is not None:
        return factors, mask_above_cutoff(s, s[..., :1] * as_cutoff(rtol))
    total_error = kernels.compute_error_bounds(
        s,
        ENTRY_ERROR_EPSILONS * _EPSILONS[a.itemsize],
        _get_max_sum_length(a.shape, vectors) * _EPSILONS[s.itemsize],
    )
    is_nonzero = s > total_error
    if s.itemsize == 8 or np.count_nonzero(is_nonzero) == s.size:
        return factors, is_nonzero
    entry_error = estimate_entry_error(s, a.dtype)
    is_ambiguous = ((s > entry_error) & ~is_nonzero).any(axis=-1)
    if is_ambiguous.any():
        matrices = scale_by_exponent(a, -exponent[..., None, None])[is_ambiguous]
        float64_factors = dispatch.svd(matrices.astype(np.float64), vectors, threads)
        for factor, float64_factor in zip((u, s, vh), float64_factors, strict=True):
            factor[is_ambiguous] = float64_factor
    return factors, s > entry_error


def count_ranks(is_nonzero: Array) -> Any:
    """Return ``is_nonzero.sum(axis=-1)``, in less time for a single matrix."""
    return count_true(is_nonzero) if is_nonzero.ndim == 1 else is_nonzero.sum(axis=-1)


def count_true(mask: Array) -> np.intp:
    """Return ``mask.sum()``. Before NumPy 2.3, `numpy.count_nonzero` returns a Python integer."""
    return _ZERO + np.count_nonzero(mask)


def as_cutoff(tolerance: ArrayLike) -> Array:
    """Return the scalar or per-matrix ``tolerance``, shaped to broadcast against S."""
    cutoff = np.asarray(tolerance, dtype=np.float64)[..., np.newaxis]
    if np.isnan(cutoff).any():
        raise ValueError("The cutoff is NaN. Pass a number, or None for the default tolerance.")
    return cutoff


def mask_above_cutoff(s: Array, cutoff: Array) -> Array:
    """Return the mask ``s > cutoff``. A negative ``cutoff`` is treated as zero."""
    return np.asarray(s > np.maximum(cutoff, 0))


def _get_max_sum_length(shape: tuple[int, ...], vectors: str) -> int:
    """Return the number of terms in the longest sum that the SVD kernel accumulates.

    Unless ``vectors`` is "full", the kernel splits the long axis into blocks, which shortens the
    sums.
    """
    m, n = shape[-3:-1]
    short_side, long_side = (m, n) if m < n else (n, m)
    if vectors == "full" or long_side <= _MIN_BLOCK_LENGTH:
        return long_side
    return min(long_side, max(16 * short_side, _MIN_BLOCK_LENGTH))
