"""Norms and condition numbers."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg.arrays import Array, as_matrices, as_quaternions, is_all_finite, require_finite
from qsvd.linalg.entrywise import modulus
from qsvd.linalg.scaling import (
    ZERO_EXPONENT,
    compute_max_abs,
    compute_scaled_svd,
    scale_by_exponent,
)
from qsvd.linalg.solving import pinv

NormOrder = float | str | None

# Maps the item size of a dtype to a limit. A sum of squares between 1 / limit and limit is free of
# overflow and underflow, and its square root is representable in the dtype.
_SUM_OF_SQUARES_LIMITS = {4: 2.0**240, 8: 2.0**900}


def norm(
    x: ArrayLike,
    ord: NormOrder = None,
    axis: int | tuple[int, int] | None = None,
    keepdims: bool = False,
) -> Any:
    """Return the norm of a vector, or of each matrix.

    Parameters
    ----------
    x : array of shape (n, 4) or (..., m, n, 4)
    ord : number, "fro" or "nuc", optional
        As in `numpy.linalg.norm`, with the modulus for the absolute value.
    axis : int or (int, int), optional
        The axis of the vectors, or the two axes of the matrices. The component axis is not counted.
    keepdims : bool
        Whether the reduced axes are kept, with length one.

    Returns
    -------
    float, or array of shape (...)

    Examples
    --------
    >>> float(norm([[[3, 0, 0, 0], [0, 0, 0, 4]]], 2))
    5.0
    """
    array = as_quaternions(x)[0]
    array = array[np.newaxis] if array.ndim == 1 else array
    axes = _resolve_axes(axis, array.ndim - 1)
    if len(axes) == 1 and isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors. Pass a number.")
    result = _try_contiguous_norm(array, ord, axes)
    if result is None:
        result = _compute_norm(array, ord, axes)
        if result.dtype != array.dtype:
            with np.errstate(over="ignore", under="ignore"):
                result = result.astype(array.dtype)
        result = result[()]
    return np.expand_dims(result, axes) if keepdims else result


def _resolve_axes(axis: int | tuple[int, int] | None, rank: int) -> tuple[int, ...]:
    """Return the one or two non-negative axes that `norm` reduces."""
    if axis is None:
        return (0,) if rank == 1 else (rank - 2, rank - 1)
    if type(axis) is int and -rank <= axis < rank:
        return (axis % rank,)
    axes = np.lib.array_utils.normalize_axis_tuple(axis, rank)
    if len(axes) not in (1, 2):
        raise ValueError(f"axis is {axis}. Pass one axis for vectors or two for matrices.")
    return axes


def _try_contiguous_norm(a: Array, ord: NormOrder, axes: tuple[int, ...]) -> Any:
    """Return the Euclidean, 1 or infinity norm, in one pass over ``a``.

    Return None for any other ``ord``, if ``a`` is empty or not contiguous, or if the squares may
    overflow or underflow.
    """
    first, last = axes[0], axes[-1]
    if ord in (None, 2 if first == last else "fro"):
        if first > last:
            first, last = last, first
        return kernels.try_compute_norms(a, first, last + 1, False) if last - first < 2 else None
    if ord not in (1, np.inf):
        return None
    if first == last and ord == 1:
        return kernels.try_compute_norms(a, first, first + 1, True)
    if first == last:  # Norms over no axis are the moduli.
        norms, max_axis = kernels.try_compute_norms(a, 0, 0, True), first
    else:
        sum_axis, max_axis = axes if ord == 1 else axes[::-1]
        norms = kernels.try_compute_norms(a, sum_axis, sum_axis + 1, True)
        max_axis -= max_axis > sum_axis
    return None if norms is None else np.maximum.reduce(norms, max_axis)


def _compute_norm(a: Array, ord: Any, axes: tuple[int, ...]) -> Array:
    """Return the norm for any order, strides and magnitudes."""
    result = _try_norm_of_moduli(a, ord, axes)
    if result is not None:
        return result
    last_axes = tuple(range(a.ndim - 1 - len(axes), a.ndim - 1))
    moved = a if axes == last_axes else np.moveaxis(a, axes, last_axes)
    if not is_all_finite(a):
        require_finite(moved if len(axes) == 2 else moved[..., np.newaxis, :])
    return _compute_matrix_norm(moved, ord) if len(axes) == 2 else _compute_vector_norm(moved, ord)


def _try_norm_of_moduli(a: Array, ord: Any, axes: Any) -> Array | None:
    """Return `numpy.linalg.norm` of the moduli, for the Euclidean, 1 and infinity norms.

    Return None for any other ``ord``, or if the result may have overflowed or underflowed.
    """
    is_euclidean = ord in (None, "fro" if len(axes) == 2 else 2)
    if not a.size or not (is_euclidean or ord in (1, np.inf)):
        return None
    try:
        moduli = modulus(a, threads=1).astype(np.float64, copy=False)
    except ValueError:
        return None
    with np.errstate(over="ignore", under="ignore"):
        result = np.asarray(np.linalg.norm(moduli, ord, axes))
    limit = math.sqrt(_SUM_OF_SQUARES_LIMITS[a.itemsize])
    if result.max() < limit and result.min() > 1 / limit:
        return result
    is_out_of_range = (result >= limit) | (result <= 1 / limit)
    return None if moduli.any(axis=axes)[is_out_of_range].any() else result


def _compute_matrix_norm(a: Array, ord: NormOrder) -> Array:
    if ord in (2, -2, "nuc"):
        _, s, _, exponent = compute_scaled_svd(a, "none", None)
        if ord == -2:
            return scale_by_exponent(s.min(axis=-1, keepdims=True), exponent)[..., 0]
        if ord == 2 and s.size and exponent is ZERO_EXPONENT:
            return s[..., 0].copy()
        leading = s[..., :1] if ord == 2 else s
        return scale_by_exponent(leading.sum(axis=-1, keepdims=True), exponent)[..., 0]
    if ord in (None, "fro", "f"):
        return _compute_vector_norm(a.reshape(*a.shape[:-3], a.shape[-3] * a.shape[-2], 4), 2)
    if ord not in (1, -1, np.inf, -np.inf):
        raise ValueError(
            f"Invalid norm order {ord!r} for matrices. Use 1, 2, inf, their negatives, 'fro' or "
            "'nuc'."
        )
    sums = _compute_vector_norm(a.swapaxes(-3, -2) if ord in (1, -1) else a, 1)
    return np.asarray(sums.max(axis=-1, initial=0) if ord in (1, np.inf) else sums.min(axis=-1))


def _compute_vector_norm(x: Array, p: float | None) -> Array:
    """Return the p-norm in float64, scaling by the largest entry (the smallest if p < 0)."""
    if p == 0:
        return np.asarray(x.any(axis=-1).sum(axis=-1))
    if p is None or p > 0:
        dominant = compute_max_abs(x, (-2, -1))
    else:
        dominant = np.abs(x).max(axis=-1, keepdims=True).min(axis=-2, keepdims=True)
    exponent = np.frexp(dominant)[1]
    exponent[np.abs(exponent) < 64] = 0
    x = scale_by_exponent(x.astype(np.float64, copy=False), -exponent)
    with np.errstate(over="ignore", under="ignore", divide="ignore"):
        if p in (None, 2):
            result = np.sqrt(np.einsum("...ij,...ij", x, x))
        elif p in (1, np.inf, -np.inf):
            result = np.linalg.norm(np.sqrt(np.einsum("...i,...i", x, x)), p, axis=-1)
        else:
            moduli = np.hypot.reduce(x, axis=-1)
            scale = moduli.max(axis=-1, initial=0) if p and p > 0 else moduli.min(axis=-1)
            ratios = moduli / np.where(scale > 0, scale, 1)[..., np.newaxis]
            result = scale * np.linalg.norm(ratios, p, axis=-1)
    return scale_by_exponent(np.asarray(result), exponent[..., 0, 0])


def cond(x: ArrayLike, p: NormOrder = None) -> Any:
    """Return the condition number.

    Parameters
    ----------
    x : array of shape (..., m, n, 4)
    p : number, "fro" or "nuc", optional
        The order of the norm, by default 2. Orders other than 2 and -2 need a square matrix.

    Returns
    -------
    float, or array of shape (...)
        Infinity for a singular matrix, or about 1 / epsilon because of rounding.

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> round(float(cond(a)), 3)
    1.333
    """
    array = as_matrices(x)[0]
    m, n = array.shape[-3:-1]
    if m == 0 or n == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty matrices.")
    if m != n and p not in (None, 2, -2):
        raise np.linalg.LinAlgError(f"The matrix is {m} x {n}, but p={p!r} needs a square one.")
    _, s, _, _ = compute_scaled_svd(array, "none", None)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore", under="ignore"):
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        if p in (None, 2, -2):
            return np.where(s[..., 0] > 0, ratio, np.inf)[()]
        # After scaling the largest entry to about 1, the inverse overflows only if the condition
        # number overflows.
        is_invertible = ratio < np.finfo(s.dtype).max / 4
        exponents = np.frexp(compute_max_abs(array))[1]
        array = scale_by_exponent(array, -exponents) * is_invertible[..., None, None, None]
        return np.where(is_invertible, norm(array, p) * norm(pinv(array, 0), p), np.inf)[()]
