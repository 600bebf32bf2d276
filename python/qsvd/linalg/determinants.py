"""Dieudonné's determinant: the product of the singular values, computed from the LU pivots."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg.arrays import Array, as_square_matrices
from qsvd.linalg.kernel_calls import allocate_results, choose_thread_count, run_kernel

_ONES: dict[int, Any] = {4: np.float32(1), 8: np.float64(1)}  # By item size


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def det(a: ArrayLike, *, threads: int | None = None) -> Any:
    """Return Dieudonné's determinant, which is the product of the singular values.

    The determinant is real, non-negative and multiplicative. For a real or complex matrix it is the
    modulus of the usual determinant, and its square is the determinant of the complex adjoint.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    float or array of shape (...)
        Infinite or zero if the determinant itself is outside the dtype's range; see `slogdet`.

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> float(det(a))
    12.0
    """
    return _compute_determinants(a, threads, logarithm=False)[()]


def slogdet(a: ArrayLike, *, threads: int | None = None) -> SlogdetResult:
    """Return the sign and the natural logarithm of `det`, without overflow or underflow.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    sign, logabsdet : floats or arrays of shape (...)
        As in NumPy, they are 0 and minus infinity if the determinant is zero. Otherwise the sign
        is 1.

    Examples
    --------
    >>> a = np.diag([1e200, 1e300])[..., None] * [0, 1, 0, 0]
    >>> round(float(slogdet(a).logabsdet / np.log(10)))
    500
    """
    logarithms = _compute_determinants(a, threads, logarithm=True)[()]
    return SlogdetResult(_ONES[logarithms.itemsize] * (logarithms > -math.inf), logarithms)


def _compute_determinants(a: ArrayLike, threads: int | None, *, logarithm: bool) -> Array:
    array = as_square_matrices(a)[0]
    threads = choose_thread_count(threads, array.size)
    (values,) = allocate_results(array, array.dtype, 1, (1,))
    if array.size:
        run_kernel(kernels.det, (array,), array, logarithm, values, threads)
    else:
        values[...] = 0 if logarithm else 1
    return values[..., 0]
