"""The matrix product, the conjugate transpose, constructors, and the complex adjoint."""

from operator import index
from typing import Any

import numpy as np
from numpy import zeros
from numpy.typing import ArrayLike, DTypeLike

from qsvd._native import kernels
from qsvd._native.memory import require_memory
from qsvd.linalg.arrays import (
    Array,
    as_floats,
    as_matrices,
    as_quaternions,
    as_unmasked,
    choose_wrapper,
)
from qsvd.linalg.scaling import compute_max_abs, multiply_with_scaling


def matmul(a: ArrayLike, b: ArrayLike, *, fast: bool = False, threads: int | None = None) -> Array:
    """Multiply quaternion matrices. Batches broadcast and vectors ``(n, 4)`` act as in NumPy.

    Parameters
    ----------
    a, b : arrays of shape (..., m, k, 4) and (..., k, n, 4)
    fast : bool
        If false, each component is as accurate as in Hamilton's formula. If true, a quaternion
        product takes 8 real multiplications instead of 16, and the error of each component is
        relative to the modulus of the entry.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, n, 4)

    Examples
    --------
    >>> matmul([[[0, 1, 0, 0]]], [[[0, 0, 1, 0]]])  # i j = k
    array([[[0., 0., 0., 1.]]])
    """
    if (
        threads in (None, 1)
        and (product := kernels.small_product(a, False, b, bool(fast))) is not None
    ):
        return product
    (x, wrap_a), (y, wrap_b) = as_quaternions(a), as_quaternions(b)
    left = x[np.newaxis] if x.ndim == 2 else x
    right = y[:, np.newaxis] if y.ndim == 2 else y
    if min(x.ndim, y.ndim) < 2 or left.shape[-2] != right.shape[-3]:
        raise ValueError(
            f"Shapes {x.shape} and {y.shape} are incompatible for matmul. "
            "The shapes must be (..., m, k, 4) and (..., k, n, 4)."
        )
    result = multiply_with_scaling(left, right, threads, fast=fast)
    if x.ndim == 2:
        result = result.squeeze(-3)
    if y.ndim == 2:
        result = result.squeeze(-2)
    return choose_wrapper(wrap_a, wrap_b)(result)


def conj_transpose(a: ArrayLike) -> Array:
    """Return the conjugate transpose of each matrix.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)

    Returns
    -------
    array of shape (..., n, m, 4)

    Examples
    --------
    >>> conj_transpose([[[1, 2, 3, 4]]])
    array([[[ 1., -2., -3., -4.]]])
    """
    array, wrap_result = as_matrices(a)
    transposed = array.swapaxes(-3, -2)
    result = np.empty(transposed.shape, array.dtype)
    kernels.conj_into(transposed, result)
    return wrap_result(result)


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> Array:
    """Return the quaternion matrix with ones on a diagonal, and zeros elsewhere.

    Parameters
    ----------
    N, M : int
        The numbers of rows and columns. By default the matrix is square.
    k : int
        The index of the diagonal: 0 is the main diagonal, and positive indices lie above it.
    dtype : data type
        The dtype of the components, or ``np.quaternion`` for a numpy-quaternion array.

    Returns
    -------
    array of shape (N, M, 4)

    Examples
    --------
    >>> eye(1, 2)
    array([[[1., 0., 0., 0.],
            [0., 0., 0., 0.]]])
    """
    dtype = np.dtype(dtype)
    if dtype.kind not in "fiub":
        if dtype.type.__name__ == "quaternion":
            return eye(N, M, k).view(dtype)[..., 0]
        raise _make_dtype_error(dtype)
    N, k = index(N), index(k)
    M = N if M is None else index(M)
    row_size = 4 * M
    require_memory(N * row_size * dtype.itemsize, "Use float32, or a smaller array.")
    result = zeros((N, M, 4), dtype)
    if k < M:
        first = 4 * k if k >= 0 else -k * row_size
        result.ravel()[first : (M - k) * row_size : row_size + 4].fill(1)
    return result


def from_real(x: ArrayLike) -> Array:
    """Return the quaternions whose real parts are ``x``, and whose imaginary parts are zero.

    Parameters
    ----------
    x : real array of any shape (...)

    Returns
    -------
    array of shape (..., 4)
        float32 if ``x`` is float32 or float16, and otherwise float64.

    Examples
    --------
    >>> from_real([2, 3])
    array([[2., 0., 0., 0.],
           [3., 0., 0., 0.]])
    """
    reals = as_unmasked(x)
    if reals.dtype.kind not in "fiub":
        raise _make_dtype_error(reals.dtype)
    return kernels.select_components(as_floats(reals), False, 0, 4)


def from_complex(z: ArrayLike) -> Array:
    """Return the quaternions ``(z.real, z.imag, 0, 0)``, such as those of `eig`'s eigenvalues.

    Parameters
    ----------
    z : complex or real array of any shape (...)

    Returns
    -------
    array of shape (..., 4)
        float32 if ``z`` has single precision, and otherwise float64.

    Examples
    --------
    >>> from_complex([2 + 3j])
    array([[2., 3., 0., 0.]])
    """
    values = as_unmasked(z)
    if values.dtype.kind != "c":
        return from_real(values.real)
    dtype = np.complex64 if values.itemsize == 8 else np.complex128
    values = values.astype(dtype, copy=not values.flags.aligned)
    return kernels.select_components(values, False, 0, 4)


def _make_dtype_error(dtype: np.dtype[Any]) -> TypeError:
    return TypeError(
        f"The dtype is {dtype}, but quaternion components are real. Use float64 or float32."
    )


def to_complex_adjoint(a: ArrayLike) -> Array:
    """Return the complex 2m x 2n ``[[P, Q], [-conj(Q), conj(P)]]``, where ``a = P + Q j``.

    Each singular value of ``a`` occurs twice in the complex adjoint.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)

    Returns
    -------
    complex array of shape (..., 2m, 2n)

    Examples
    --------
    >>> to_complex_adjoint([[[1, 2, 3, 4]]])
    array([[ 1.+2.j,  3.+4.j],
           [-3.+4.j,  1.-2.j]])
    """
    array = np.ascontiguousarray(as_matrices(a)[0])
    pairs = array.view(np.promote_types(array.dtype, np.complex64))
    p, q = pairs[..., 0], pairs[..., 1]
    return np.block([[p, q], [-q.conj(), p.conj()]])


def from_complex_adjoint(adjoint: ArrayLike) -> Array:
    """Invert `to_complex_adjoint`, averaging the two copies of each entry.

    Parameters
    ----------
    adjoint : complex array of shape (..., 2m, 2n)

    Returns
    -------
    array of shape (..., m, n, 4)

    Raises
    ------
    ValueError
        If the two copies of an entry differ by more than rounding error, as happens in the singular
        vectors that a complex SVD returns.

    Examples
    --------
    >>> from_complex_adjoint([[1 + 2j, 3 + 4j], [-3 + 4j, 1 - 2j]])
    array([[[1., 2., 3., 4.]]])
    """
    array = as_unmasked(adjoint)
    if array.ndim < 2 or array.shape[-2] % 2 or array.shape[-1] % 2:
        raise ValueError(f"adjoint has shape {array.shape}, but must have shape (..., 2m, 2n).")
    (p, q), (r, s) = (np.split(half, 2, axis=-1) for half in np.split(array, 2, axis=-2))
    upper_copy = as_floats(np.stack([p.real, p.imag, q.real, q.imag], axis=-1))
    lower_copy = as_floats(np.stack([s.real, s.imag, r.real, r.imag], axis=-1))
    lower_copy[..., 1:3] *= -1
    with np.errstate(over="ignore"):
        difference = lower_copy - upper_copy
    tolerance = np.finfo(difference.dtype).eps ** (1 / 3) * compute_max_abs(upper_copy)
    if (compute_max_abs(difference) > tolerance).any():
        raise ValueError(
            "adjoint does not have the block structure [[P, Q], [-conj(Q), conj(P)]] of a "
            "quaternion matrix. Check the order and signs of the blocks."
        )
    return np.asarray(upper_copy + difference / 2)
