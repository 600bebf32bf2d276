"""LU and Cholesky factors in SciPy's packed form, for repeated solves with one matrix."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array, as_matrices, describe_matrix, require_finite
from qsvd.linalg.elimination import apply_solver, parse_trans
from qsvd.linalg.hermitian import cholesky, parse_triangle_flag
from qsvd.linalg.kernel_calls import (
    ResultOverflowError,
    allocate_results,
    choose_thread_count,
    run_kernel,
)
from qsvd.linalg.scaling import scale_down_large, scale_matrices
from qsvd.linalg.systems import extract_triangle, solve_systems

_PAIR_TYPES = (tuple, list)
_INT64 = np.dtype(np.int64)


def lu_factor(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Return the factors of ``a = P L U`` in the packed form that `lu_solve` takes.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    overwrite_a, check_finite
        Accepted for compatibility with SciPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    lu : array of shape (..., m, n, 4)
        U on and above the diagonal, and L below it. The unit diagonal of L is not stored.
    piv : integer array of shape (..., min(m, n))
        As in SciPy, elimination step k swaps rows k and ``piv[k]``.

    Warns
    -----
    scipy.linalg.LinAlgWarning
        If a square matrix is singular to within rounding.

    Examples
    --------
    >>> lu, piv = lu_factor([[[0, 1, 0, 0]], [[0, 0, 2, 0]]])
    >>> piv, lu[1] + 0  # i = (-k / 2) 2j
    (array([1]), array([[ 0. ,  0. ,  0. , -0.5]]))
    """
    array, wrap_result = as_matrices(a)
    threads = choose_thread_count(threads, array.size)
    m, n = array.shape[-3:-1]
    (factors,) = allocate_results(array, array.dtype, 1, (m, n, 4))
    (pivots,) = allocate_results(array, np.int64, 0, (min(m, n),))
    if not array.size:
        return wrap_result(factors), pivots
    singular_index = run_kernel(kernels.lu_factor, (array,), array, factors, pivots, threads)
    if singular_index >= 0:
        from scipy.linalg import LinAlgWarning

        warnings.warn(
            f"Singular matrix. {describe_matrix(singular_index, array.shape[:-3])} has columns "
            "that are dependent to within rounding, so solutions from its factors may have no "
            "correct digits. Use lstsq or pinv.",
            LinAlgWarning,
            stacklevel=2,
        )
    return wrap_result(factors), pivots


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    threads: int | None = None,
) -> Array:
    """Return the x with ``a x = b``, given the LU factors of ``a``.

    Parameters
    ----------
    lu_and_piv : arrays of shape (..., n, n, 4) and (..., n)
        The result of `lu_factor`.
    b : array of shape (n, 4) or (..., n, k, 4)
        Batches broadcast.
    trans : {0, "N", 1, "T", 2, "C"}
        As in SciPy: solve with ``a``, its transpose, or its conjugate transpose. For quaternions
        the transpose of ``L U`` is not ``U^T L^T``, so 1 and "T" cost a new factorisation.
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
        If U has a zero on its diagonal, or is not square.

    Examples
    --------
    >>> lu_solve(([[[0, 2, 0, 0]]], [0]), [[0, 0, 0, 6]]) + 0  # 2i x = 6k
    array([[0., 0., 3., 0.]])
    """
    _require_pair(lu_and_piv, "lu_and_piv", "lu_factor(a)")
    lu, piv = lu_and_piv
    transpose, adjoint = parse_trans(trans)

    def solve_arrays(factors: Array, rhs: Array, threads: int | None) -> Array:
        pivots = _as_pivots(piv, factors.shape[:-2])
        if transpose:
            a = _multiply_factors(factors, pivots, threads)
            return dispatch.solve(a.swapaxes(-3, -2), rhs, threads)
        try:
            return dispatch.lu_solve(factors, rhs, threads, pivots=pivots, adjoint=adjoint)
        except ResultOverflowError:  # L^-1 b can overflow although the solution does not.
            rhs, exponent = scale_down_large(rhs)
            x = dispatch.lu_solve(factors, rhs, threads, pivots=pivots, adjoint=adjoint)
            return scale_matrices(x, exponent)

    return apply_solver(solve_arrays, lu, b, threads)


def _require_pair(value: object, name: str, remedy: str) -> None:
    if not isinstance(value, _PAIR_TYPES) or len(value) != 2:
        length = f" and length {len(value)}" if isinstance(value, _PAIR_TYPES) else ""
        raise TypeError(
            f"{name} has type {type(value).__name__}{length}, but must be a pair. Pass {remedy}."
        )


def _as_pivots(piv: ArrayLike, expected_shape: tuple[int, ...]) -> Array:
    pivots = np.asarray(piv)
    if pivots.shape != expected_shape or (pivots.dtype.kind not in "iu" and pivots.size):
        raise ValueError(
            f"piv has shape {pivots.shape} and dtype {pivots.dtype}, but must be an integer array "
            f"of shape {expected_shape}. Pass lu_factor's result."
        )
    return pivots if pivots.dtype is _INT64 and pivots.flags.aligned else pivots.astype(_INT64)


def _multiply_factors(factors: Array, pivots: Array, threads: int | None) -> Array:
    """Return the matrices ``P L U``."""
    require_finite(factors)
    lower = extract_triangle(factors, lower=True, with_diagonal=False)
    lower[..., 0] += np.eye(factors.shape[-2])
    product = dispatch.matmul(lower, extract_triangle(factors, lower=False), threads)
    if product.size:
        kernels.undo_row_swaps(pivots, product)
    return product


def cho_factor(
    a: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    threads: int | None = None,
) -> tuple[Array, bool]:
    """Return the Cholesky factor of positive definite matrices, in the form that `cho_solve` takes.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
        The imaginary parts of the diagonal are ignored.
    lower : bool
        Whether to read the lower triangle and factor ``a = L L^H``. By default, as in SciPy, the
        upper triangle is read, and ``a = U^H U``.
    overwrite_a, check_finite
        Accepted for compatibility with SciPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    c : array of shape (..., n, n, 4)
        L or U, with zeros in the other triangle.
    lower : bool

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is not positive definite.

    Examples
    --------
    >>> cho_factor([[[4, 0, 0, 0]]])[0] + 0
    array([[[2., 0., 0., 0.]]])
    """
    lower = parse_triangle_flag(lower, "lower")
    return cholesky(a, upper=not lower, threads=threads), lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    threads: int | None = None,
) -> Array:
    """Return the x with ``a x = b``, given the Cholesky factor of ``a``.

    Parameters
    ----------
    c_and_lower : array of shape (..., n, n, 4), and bool
        The result of `cho_factor`. Only the triangle that the flag selects is read.
    b : array of shape (n, 4) or (..., n, k, 4)
        Batches broadcast.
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
        If a factor has a zero on its diagonal, or is not square.

    Examples
    --------
    >>> cho_solve(([[[2, 0, 0, 0]]], False), [[0, 0, 0, 8]]) + 0  # 4 x = 8k
    array([[0., 0., 0., 2.]])
    """
    _require_pair(c_and_lower, "c_and_lower", "cho_factor(a), or (cholesky(a), True)")
    c, lower = c_and_lower
    if type(lower) is not bool:
        lower = parse_triangle_flag(lower, "lower")

    def get_triangle(factor: Array) -> Array:
        return extract_triangle(factor, lower=lower)

    def solve_arrays(factor: Array, rhs: Array, threads: int | None) -> Array:
        return solve_systems(
            kernels.cho_solve, (not lower,), factor, rhs, get_triangle, dispatch.ZERO_PIVOT, threads
        )

    return apply_solver(solve_arrays, c, b, threads)
