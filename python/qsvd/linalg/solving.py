"""Functions based on the SVD: pseudoinverse, least squares, rank, null space and polar form."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.algebra import conj_transpose
from qsvd.linalg.arrays import (
    OVERFLOW_MESSAGE,
    Array,
    as_matrices,
    as_quaternions,
    choose_wrapper,
    is_all_finite,
)
from qsvd.linalg.kernel_calls import allocate_results, broadcast_with_vectors
from qsvd.linalg.rank import (
    as_cutoff,
    compute_svd_with_rank_mask,
    count_ranks,
    count_true,
    mask_above_cutoff,
)
from qsvd.linalg.recombining import recombine
from qsvd.linalg.scaling import (
    ZERO_EXPONENT,
    compute_scaled_svd,
    is_in_safe_range,
    scale_by_exponent,
    scale_matrices,
    scale_to_safe_range,
)


def _divide_rows(a: Array, divisors: Array) -> Array:
    quotients = kernels.try_divide_rows(a, divisors)
    if quotients is None:
        quotients = kernels.try_divide_rows(*broadcast_with_vectors(a, divisors))
    assert quotients is not None
    return quotients


def _has_moderate_columns(a: Array) -> bool:
    """Return whether no column of ``a`` needs scaling, in less time than scaling takes."""
    norms = kernels.try_compute_norms(a, a.ndim - 3, a.ndim - 2, False)
    return is_in_safe_range(a if norms is None else norms)


def _require_no_overflow(quotients: Array) -> Array:
    if not is_all_finite(quotients):
        raise ValueError(f"{OVERFLOW_MESSAGE} Alternatively, increase the cutoff (rcond or rtol).")
    return quotients


def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
    threads: int | None = None,
) -> Array:
    """Return the Moore-Penrose pseudoinverse.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    rcond, rtol : float, optional
        The relative cutoff: singular values up to this fraction of the largest are treated as zero.
        By default, the cutoff is a bound on the rounding error.
    hermitian : bool
        Accepted for compatibility with NumPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, m, 4)

    Examples
    --------
    >>> pinv([[[0, 2, 0, 0]]]) + 0  # 1 / 2i
    array([[[ 0. , -0.5,  0. ,  0. ]]])
    """
    if rcond is not None and rtol is not None:
        raise ValueError("rcond and rtol are both set. They are synonyms, so pass only one.")
    array, wrap_result = as_matrices(a)
    return wrap_result(compute_pseudoinverse(array, rtol if rcond is None else rcond, threads)[0])


def compute_pseudoinverse(
    a: Array, rtol: ArrayLike | None, threads: int | None
) -> tuple[Array, Array]:
    """Return the pseudoinverse, and the mask of the singular values above the cutoff."""
    (u, s, vh, exponent), is_nonzero = compute_svd_with_rank_mask(a, "thin", threads, rtol)
    with np.errstate(over="ignore"):
        reciprocals = _require_no_overflow(1 / np.where(is_nonzero, s, np.inf))
    inverse = recombine(u, reciprocals, vh, threads)
    if exponent is not ZERO_EXPONENT:
        inverse = scale_matrices(inverse, -exponent)
    return conj_transpose(inverse), is_nonzero


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None, *, threads: int | None = None
) -> tuple[Array, Array, Any, Array]:
    """Return the minimum-norm x that minimises ``|a x - b|``.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    b : array of shape (m, 4) or (..., m, k, 4)
    rcond : float, optional
        As in `pinv`. As in NumPy, a value outside the open interval (0, 1) means machine epsilon.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    x, residuals, rank, s
        As in NumPy. The squared residuals are empty unless m > n and every matrix has rank n.

    Examples
    --------
    >>> lstsq([[[0, 2, 0, 0]]], [[0, 0, 0, 6]])[0] + 0  # 2i x = 6k
    array([[0., 0., 3., 0.]])
    """
    (array, wrap_a), (b_array, wrap_b) = as_matrices(a), as_quaternions(b)
    m, n = array.shape[-3:-1]
    is_vector = b_array.ndim == 2
    rhs = b_array[:, np.newaxis] if is_vector else b_array
    if rhs.ndim < 3 or rhs.shape[-3] != m:
        raise np.linalg.LinAlgError(
            f"b has shape {b_array.shape}, but a has {m} rows. Use ({m}, 4) or (..., {m}, k, 4)."
        )
    precision = array.dtype if array.itemsize > rhs.itemsize else rhs.dtype
    if rcond is not None and (rcond <= 0 or rcond >= 1):
        rcond = float(np.finfo(precision).eps)
    (u, s, vh, exponent), is_nonzero = compute_svd_with_rank_mask(
        array, "thin", threads, rcond, precision
    )
    rhs = rhs if rhs.dtype is precision else rhs.astype(precision)
    rhs_exponents = ZERO_EXPONENT
    if not _has_moderate_columns(rhs):
        rhs, rhs_exponents = scale_to_safe_range(rhs, (-3, -1))
    coordinates = dispatch.matmul(u, rhs, threads, adjoint=True)
    nonzero_count = count_true(is_nonzero)
    divisors = s if nonzero_count == s.size else np.where(is_nonzero, s, np.inf)
    weighted = _require_no_overflow(_divide_rows(coordinates, divisors))
    x = dispatch.matmul(vh, weighted, threads, adjoint=True)
    if exponent is not ZERO_EXPONENT or rhs_exponents is not ZERO_EXPONENT:
        x = scale_by_exponent(x, rhs_exponents - exponent[..., np.newaxis, np.newaxis])
        if not is_all_finite(x):
            raise ValueError(OVERFLOW_MESSAGE)
    if m > n and nonzero_count == s.size:
        residual_matrix = dispatch.matmul(u, coordinates, threads)
        residual_matrix -= rhs
        residuals = kernels.sum_squared_columns(residual_matrix)
        if rhs_exponents is not ZERO_EXPONENT:
            residuals = scale_by_exponent(residuals, 2 * rhs_exponents[..., 0, :, 0])
    else:
        (residuals,) = allocate_results(x, precision, 0, (0,))
    solution = choose_wrapper(wrap_a, wrap_b)(x[..., 0, :] if is_vector else x)
    rank = nonzero_count if s.ndim == 1 else is_nonzero.sum(axis=-1)
    return solution, residuals, rank, scale_by_exponent(s, exponent)


def matrix_rank(
    A: ArrayLike,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
    threads: int | None = None,
) -> Any:
    """Count the singular values that are not zero.

    Parameters
    ----------
    A : array of shape (..., m, n, 4)
    tol : float, optional
        Singular values up to ``tol`` are treated as zero.
    hermitian : bool
        Accepted for compatibility with NumPy, and ignored.
    rtol : float, optional
        The relative cutoff: singular values up to this fraction of the largest are treated as zero.
        By default, the cutoff is a bound on the rounding error.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    int, or array of shape (...)

    Examples
    --------
    >>> a = np.ones((2, 2))[..., None] * [0, 1, 0, 0]  # Every entry is i.
    >>> int(matrix_rank(a))
    1
    """
    if tol is not None and rtol is not None:
        raise ValueError("tol and rtol are both set. Pass only one.")
    array = as_matrices(A)[0]
    if tol is None:
        return count_ranks(compute_svd_with_rank_mask(array, "none", threads, rtol)[1])
    _, s, _, exponent = compute_scaled_svd(array, "none", threads)
    return count_ranks(mask_above_cutoff(s, scale_by_exponent(as_cutoff(tol), -exponent)))


def null_space(
    A: ArrayLike | None = None,
    rcond: float | None = None,
    *,
    a: ArrayLike | None = None,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
    threads: int | None = None,
) -> Array:
    """Return orthonormal columns that span the x with ``A x = 0``.

    Parameters
    ----------
    A, a : array of shape (..., m, n, 4)
        The matrix, under either name; ``A`` is the name in SciPy. The matrices of a batch must have
        the same rank.
    rcond : float, optional
        The relative cutoff: singular values up to this fraction of the largest are treated as zero.
        By default, the cutoff is a bound on the rounding error.
    overwrite_a, check_finite, lapack_driver
        Accepted for compatibility with SciPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, n - rank, 4)

    Examples
    --------
    >>> a = np.ones((2, 2))[..., None] * [0, 1, 0, 0]  # Every entry is i.
    >>> null_space(a)[:, 0, 0].round(3)
    array([ 0.707, -0.707])
    """
    matrix = a if A is None else A
    if matrix is None or (a is not None and A is not None):
        raise TypeError("null_space takes one matrix. Pass either A or a.")
    array, wrap_result = as_matrices(matrix)
    m, n = array.shape[-3:-1]
    (_, _, vh, _), is_nonzero = compute_svd_with_rank_mask(
        array, "full" if m < n else "thin", threads, rcond
    )
    ranks = sorted(set(count_ranks(is_nonzero).ravel().tolist()))
    if len(ranks) > 1:
        raise ValueError(
            f"The batch has ranks from {ranks[0]} to {ranks[-1]}, so the null space bases differ "
            "in shape. Group the matrices by matrix_rank, or pass one matrix at a time."
        )
    return wrap_result(conj_transpose(vh[..., min(m, n, *ranks) :, :, :]))


def polar(
    a: ArrayLike, side: Literal["right", "left"] = "right", *, threads: int | None = None
) -> tuple[Array, Array]:
    """Factor ``a`` as ``u p`` or as ``p u``, as SciPy does.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    side : {"right", "left"}
        "right" gives ``a = u p``, and "left" gives ``a = p u``.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    u, p
        u has orthonormal columns or rows, and p is Hermitian and positive semidefinite.

    Examples
    --------
    >>> polar([[[0, 0, 2, 0]]])
    (array([[[0., 0., 1., 0.]]]), array([[[2., 0., 0., 0.]]]))
    """
    if side not in ("right", "left"):
        raise ValueError(f"side is {side!r}. Use 'right' or 'left'.")
    array, wrap_result = as_matrices(a)
    u, s, vh, exponent = compute_scaled_svd(array, "thin", threads)
    left, right = (conj_transpose(vh), vh) if side == "right" else (u, conj_transpose(u))
    p = scale_matrices(recombine(left, s, right, threads), exponent)
    return wrap_result(dispatch.matmul(u, vh, threads)), wrap_result(p)
