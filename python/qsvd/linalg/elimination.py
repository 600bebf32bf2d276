"""Gaussian elimination: linear systems, inverses and LU factors."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native.memory import require_memory
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import (
    Array,
    as_matrices,
    as_quaternions,
    as_square_matrices,
    choose_wrapper,
)

_BOOL_TYPES = (bool, np.bool_)


def solve(a: ArrayLike, b: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the x with ``a x = b``.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    b : array of shape (n, 4) or (..., n, k, 4)
        Batches broadcast.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, 4) or (..., n, k, 4)

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is singular, or not square.

    Examples
    --------
    >>> solve([[[0, 2, 0, 0]]], [[0, 0, 0, 6]]) + 0  # 2i x = 6k
    array([[0., 0., 3., 0.]])
    """
    return apply_solver(dispatch.solve, a, b, threads)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    *,
    trans: int | str = 0,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    threads: int | None = None,
) -> Array:
    """Return the x with ``a x = b`` for a triangular ``a``, whose other entries are not read.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    b : array of shape (n, 4) or (..., n, k, 4)
        Batches broadcast.
    lower : bool
        Whether the lower triangle of ``a`` is read, rather than the upper one.
    trans : {0, "N", 1, "T", 2, "C"}
        As in SciPy: solve with the triangle, its transpose, or its conjugate transpose.
    unit_diagonal : bool
        If true, the diagonal is not read, and its entries are assumed to be 1.
    overwrite_b, check_finite
        Accepted for compatibility with SciPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, 4) or (..., n, k, 4)

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix has a zero on its diagonal, or is not square.

    Examples
    --------
    >>> solve_triangular([[[0, 2, 0, 0]]], [[0, 0, 0, 6]]) + 0  # 2i x = 6k
    array([[0., 0., 3., 0.]])
    """
    is_lower, (transpose, adjoint) = parse_lower(lower), parse_trans(trans)

    def solve_arrays(a: Array, b: Array, threads: int | None) -> Array:
        return dispatch.solve_triangular(
            a.swapaxes(-3, -2) if transpose else a,
            b,
            threads,
            lower=is_lower != transpose,
            adjoint=adjoint,
            unit_diagonal=bool(unit_diagonal),
        )

    return apply_solver(solve_arrays, a, b, threads)


def parse_lower(lower: object) -> bool:
    """Validate ``lower``. In SciPy that position is ``trans``, which must not pass for a flag."""
    if not isinstance(lower, _BOOL_TYPES) and lower != 0:
        raise TypeError(
            f"lower is {lower!r}, but must be True or False. Unlike in SciPy, lower is the third "
            "parameter; pass trans by keyword."
        )
    return bool(lower)


def parse_trans(trans: int | str) -> tuple[bool, bool]:
    """Convert SciPy's ``trans`` argument to the flags ``(transpose, conjugate_transpose)``."""
    if trans in (0, "N"):
        return False, False
    if trans not in (1, "T", 2, "C"):
        raise ValueError(f"trans is {trans!r}. Use 0 or 'N', 1 or 'T', or 2 or 'C'.")
    return trans in (1, "T"), trans in (2, "C")


def check_rhs_shape(shape: tuple[int, ...], n: int) -> None:
    """Raise ValueError unless ``shape`` is valid for the right-hand side b of n equations."""
    if len(shape) < 2 or shape[0 if len(shape) == 2 else -3] != n:
        raise ValueError(
            f"b has shape {shape}, but a has {n} rows. Use ({n}, 4) or (..., {n}, k, 4)."
        )


def apply_solver(
    solver: Callable[[Array, Array, int | None], Array],
    a: ArrayLike,
    b: ArrayLike,
    threads: int | None,
) -> Array:
    """Check a user's ``a`` and ``b``, and return ``solver(a, b, threads)`` in the user's type.

    ``solver`` receives a vector ``b`` as a matrix of one column.
    """
    (array, wrap_a), (rhs, wrap_b) = as_square_matrices(a), as_quaternions(b)
    check_rhs_shape(rhs.shape, array.shape[-2])
    if rhs.ndim == 2:
        x = solver(array, rhs[:, np.newaxis], threads)[..., 0, :]
    else:
        x = solver(array, rhs, threads)
    return choose_wrapper(wrap_a, wrap_b)(x)


def inv(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the inverse of each matrix.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, n, 4)

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is singular, or not square.

    Examples
    --------
    >>> inv([[[0, 2, 0, 0]]]) + 0  # 1 / 2i
    array([[[ 0. , -0.5,  0. ,  0. ]]])
    """
    array, wrap_result = as_square_matrices(a)
    return wrap_result(dispatch.solve(array, None, threads))


def lu(
    a: ArrayLike,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
    *,
    threads: int | None = None,
) -> tuple[Array, ...]:
    """Factor ``a`` as ``P L U``, as SciPy does. The pivot is the entry of largest modulus.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
        The matrices may be rectangular or singular.
    permute_l : bool
        If true, return ``P L`` and U.
    overwrite_a, check_finite
        Accepted for compatibility with SciPy, and ignored.
    p_indices : bool
        If true, P is an index array of shape (..., m), and row i of ``P L`` is row ``P[i]`` of L.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    P, L, U
        Quaternion matrices. For ``k = min(m, n)``, the permutation P is m x m, the lower triangle
        L is m x k with ones on its diagonal, and the upper triangle U is k x n.

    Examples
    --------
    >>> p, lower, upper = lu([[[0, 1, 0, 0]], [[0, 0, 2, 0]]], p_indices=True)
    >>> p, lower[1] + 0  # i = (-k / 2) 2j
    (array([1, 0]), array([[ 0. ,  0. ,  0. , -0.5]]))
    """
    array, wrap_result = as_matrices(a)
    m = array.shape[-3]
    if not (permute_l or p_indices):
        byte_count = math.prod(array.shape[:-2]) * m * 4 * array.itemsize
        remedy = "This size is for the matrix P alone. Pass p_indices=True or permute_l=True."
        require_memory(byte_count, remedy)
    row_indices, lower, upper = dispatch.lu(array, threads)
    if permute_l:
        batch_offsets = np.arange(row_indices.size).reshape(row_indices.shape)[..., :1]
        lower_rows = lower.reshape(row_indices.size, *lower.shape[-2:])
        permuted = lower_rows.take(row_indices + batch_offsets, axis=0)
        return wrap_result(permuted), wrap_result(upper)
    if p_indices:
        return row_indices, wrap_result(lower), wrap_result(upper)
    permutation = np.zeros((*row_indices.shape, m, 4), array.dtype)
    row_count = row_indices.size
    permutation.reshape(row_count, m, 4)[np.arange(row_count), row_indices.ravel(), 0] = 1
    return wrap_result(permutation), wrap_result(lower), wrap_result(upper)
