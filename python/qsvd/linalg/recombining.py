"""Reconstructs matrices from their singular vectors, with original or modified singular values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array, as_matrices, as_unmasked, choose_wrapper, require_finite
from qsvd.linalg.kernel_calls import broadcast_with_vectors
from qsvd.linalg.scaling import (
    LARGE_MAGNITUDES,
    multiply_with_scaling,
    scale_down_large,
    scale_matrices,
)

# By item size, the largest weight that `map_values` applies without forming U.
_WEIGHT_LIMITS = {np.dtype(t).itemsize: np.finfo(t).max ** 0.25 for t in (np.float32, np.float64)}


def recombine(u: Array, s: Array, vh: Array, threads: int | None, *, fast: bool = True) -> Array:
    """Return ``U diag(s) Vh``, skipping trailing singular values that are 0 in every matrix."""
    weighted = kernels.try_weight_columns(u, s)
    if weighted is None:
        weighted = kernels.try_weight_columns(*broadcast_with_vectors(u, s))
    assert weighted is not None
    if (rank := weighted.shape[-2]) < vh.shape[-3]:
        vh = vh[..., :rank, :, :]
    return multiply_with_scaling(weighted, vh, threads, fast=fast)


def from_svd(u: ArrayLike, s: ArrayLike, vh: ArrayLike, *, threads: int | None = None) -> Array:
    """Return ``U diag(s) Vh``, for any supported quaternion array type.

    Parameters
    ----------
    u, vh : arrays of shape (..., m, p, 4) and (..., q, n, 4)
        Thin or full factors.
    s : real array of shape (..., k)
        The singular values for the first k columns of ``u`` and rows of ``vh``.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, n, 4)

    Examples
    --------
    >>> from_svd([[[0, 1, 0, 0]]], [5], [[[0, 0, 1, 0]]])  # i 5 j
    array([[[0., 0., 0., 5.]]])
    """
    if threads is None and (product := kernels.small_recombination(u, s, vh)) is not None:
        return product
    (left, wrap_u), (right, wrap_vh) = as_matrices(u), as_matrices(vh)
    values = as_unmasked(s)
    max_value_count = min(left.shape[-2], right.shape[-3])
    if values.dtype.kind not in "fiub" or not values.ndim or values.shape[-1] > max_value_count:
        raise ValueError(
            f"s has shape {values.shape} and dtype {values.dtype}, but factors of shapes "
            f"{left.shape} and {right.shape} take up to {max_value_count} real values, along the "
            "last axis of s."
        )
    return choose_wrapper(wrap_u, wrap_vh)(
        _recombine_with_scaling(left, values, right, threads, fast=False)
    )


def _recombine_with_scaling(
    u: Array, values: Array, vh: Array, threads: int | None, *, fast: bool
) -> Array:
    """Return ``U diag(values) Vh``, scaling ``values`` temporarily to prevent overflow."""
    values = values.astype(u.dtype if u.itemsize >= vh.itemsize else vh.dtype)
    if kernels.compute_magnitude_range(values)[1] < LARGE_MAGNITUDES[values.itemsize]:
        return recombine(u, values, vh, threads, fast=fast)
    column = values[..., np.newaxis, np.newaxis]
    require_finite(column)
    column, exponent = scale_down_large(column)
    return scale_matrices(recombine(u, column[..., 0, 0], vh, threads, fast=fast), exponent)


def map_values(
    a: ArrayLike, f: Callable[[Array], ArrayLike], *, threads: int | None = None
) -> Array:
    """Return ``U f(S) Vh``: apply ``f`` to the singular values, keeping the singular vectors.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    f : function
        Called once with all singular values, in descending order and of shape (..., min(m, n)).
        Must return real numbers of the same shape.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, n, 4)

    Examples
    --------
    >>> map_values([[[0, 0, 0, 9]]], np.sqrt)
    array([[[0., 0., 0., 3.]]])
    """
    array, wrap_result = as_matrices(a)
    s, scales, apply_weights = dispatch.start_value_map(array, threads)
    values = as_unmasked(f(_undo_scaling(s, scales)))
    if values.dtype.kind not in "fiub" or values.shape != s.shape:
        raise ValueError(
            f"f returned shape {values.shape} and dtype {values.dtype}, but must return real "
            f"numbers with the shape of its argument, {s.shape}."
        )
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError(
            "f returned NaN or infinity, but must be finite, even for a zero singular value."
        )
    weights, is_accurate = _compute_weights(values, s, scales, max(array.shape[-3:-1]))
    if np.count_nonzero(is_accurate) == is_accurate.size:
        return wrap_result(apply_weights(weights))
    weights[~is_accurate] = 0
    result = apply_weights(weights)
    u, _, vh = dispatch.svd(array[~is_accurate], "thin", threads)
    result[~is_accurate] = _recombine_with_scaling(u, values[~is_accurate], vh, threads, fast=True)
    return wrap_result(result)


def _undo_scaling(s: Array, scales: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(s * scales)


def _compute_weights(values: Array, s: Array, scales: Array, long_side: int) -> tuple[Array, Array]:
    """Return the weights ``f(S) / S``, and a mask of the matrices for which they are accurate.

    The error of ``A V`` is epsilon times the largest singular value, and ``A V diag(weights) Vh``
    multiplies this error by the weights. Matrices outside the mask need the SVD with U instead.
    """
    with np.errstate(all="ignore"):
        ratios = np.divide(values, s, out=np.zeros(s.shape), where=values != 0, dtype=np.float64)
        max_ratio = np.abs(ratios).max(axis=-1, initial=0)
        error = max_ratio * s.max(axis=-1, initial=0)
        max_value = np.abs(values).max(axis=-1, initial=0)
        limit = _WEIGHT_LIMITS[s.itemsize]
        weights, max_weight = ratios / scales, max_ratio / scales[..., 0][()]
        is_in_range = (max_value == 0) | ((max_weight < limit) & (max_weight > 1 / limit))
        is_accurate = np.asarray(is_in_range & (error / long_side <= max_value))
    return weights, is_accurate


def shrink(
    a: ArrayLike, tau: ArrayLike | Callable[[Array], ArrayLike], *, threads: int | None = None
) -> Array:
    """Return ``U max(S - tau, 0) Vh``, the proximal step of the (weighted) nuclear norm.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    tau : float, array or function
        Non-negative thresholds that broadcast to the shape (..., min(m, n)) of S, or a function
        that maps S to the thresholds.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, n, 4)

    Examples
    --------
    >>> shrink([[[0, 0, 0, 5]]], 2)
    array([[[0., 0., 0., 3.]]])
    """
    array, wrap_result = as_matrices(a)
    if not callable(tau):
        shape = (*array.shape[:-3], min(array.shape[-3:-1]))
        return wrap_result(dispatch.shrink(array, as_thresholds(tau, shape), threads))
    s, scales, apply_weights = dispatch.start_value_map(array, threads)
    thresholds = as_thresholds(tau(_undo_scaling(s, scales)), s.shape)
    with np.errstate(all="ignore"):
        return wrap_result(apply_weights(np.fmax(1 - thresholds / scales / s, 0)))


def as_thresholds(tau: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return ``tau`` in float64: a scalar, or broadcast to the ``shape`` of the singular values."""
    thresholds = as_unmasked(tau)
    if thresholds.dtype.kind not in "fiub":
        raise TypeError(f"tau has dtype {thresholds.dtype}. Pass real thresholds, 0 or more.")
    thresholds = thresholds.astype(np.float64, copy=not thresholds.flags.aligned)
    if not (thresholds.min(initial=0) if thresholds.ndim else float(thresholds)) >= 0:
        raise ValueError("tau contains a negative number or NaN. Thresholds must be 0 or more.")
    try:
        return np.broadcast_to(thresholds, shape) if thresholds.ndim else thresholds
    except ValueError:
        raise ValueError(
            f"tau has shape {thresholds.shape}, which does not broadcast to the shape of the "
            f"singular values, {shape}. Pass a scalar, one threshold per singular value, or shape "
            "(..., 1) for one threshold per matrix."
        ) from None
