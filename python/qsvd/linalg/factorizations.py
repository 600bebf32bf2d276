"""The SVD, the bidiagonal form and QR."""

from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array, as_matrices

Method = Literal["householder", "jacobi"]


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class BidiagonalResult(NamedTuple):
    U: Array
    d: Array
    e: Array
    Vh: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class PivotedQRResult(NamedTuple):
    Q: Array
    R: Array
    P: Array


@overload
def svd(
    a: ArrayLike,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
    *,
    method: Method = ...,
    threads: int | None = ...,
) -> SVDResult: ...
@overload
def svd(
    a: ArrayLike,
    full_matrices: bool = ...,
    *,
    compute_uv: Literal[False],
    hermitian: bool = ...,
    method: Method = ...,
    threads: int | None = ...,
) -> Array: ...
@overload
def svd(
    a: ArrayLike,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    hermitian: bool = ...,
    *,
    method: Method = ...,
    threads: int | None = ...,
) -> SVDResult | Array: ...
def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    method: Method = "householder",
    threads: int | None = None,
) -> SVDResult | Array:
    """Factor quaternion matrices as ``U diag(S) Vh``.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
        Components w, x, y, z. Leading axes are a batch.
    full_matrices : bool
        Whether U and Vh are square. If false, U has ``k = min(m, n)`` columns and Vh has k rows.
    compute_uv : bool
        If false, return S alone.
    hermitian : bool
        Accepted for compatibility with NumPy, and ignored.
    method : {"householder", "jacobi"}
        With "householder", errors are relative to the largest singular value. "jacobi" is slower,
        and computes small singular values to high relative accuracy when rows or columns are badly
        scaled.
    threads : int, optional
        The maximum number of threads; by default, the number of available cores. The result is
        identical for every thread count.

    Returns
    -------
    U, S, Vh
        S is real and descending. In each row of Vh, the first entry whose modulus exceeds
        ``0.1 / sqrt(n)`` is real and positive.

    Raises
    ------
    ValueError
        If a matrix contains NaN or infinity.
    numpy.linalg.LinAlgError
        If the iteration does not converge.

    Examples
    --------
    >>> svd([[[0, 3, 0, 0], [0, 0, 4, 0]]]).S
    array([5.])
    """
    if method not in ("householder", "jacobi"):
        raise ValueError(f"method is {method!r}. Use 'householder' or 'jacobi'.")
    array, wrap_result = as_matrices(a)
    if not compute_uv and method == "householder":
        return dispatch.svdvals(array, threads)
    vectors = "none" if not compute_uv else "full" if full_matrices else "thin"
    u, s, vh = dispatch.svd(array, vectors, threads, jacobi=method == "jacobi")
    if s.dtype != array.dtype:  # The Jacobi kernel always returns float64.
        with np.errstate(over="ignore"):
            u, s, vh = (factor.astype(array.dtype) for factor in (u, s, vh))
    return SVDResult(wrap_result(u), s, wrap_result(vh)) if compute_uv else s


def svdvals(a: ArrayLike, *, method: Method = "householder", threads: int | None = None) -> Array:
    """Return the singular values.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    method, threads
        As in `svd`.

    Returns
    -------
    array of shape (..., min(m, n))
        In descending order.

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> svdvals(a)
    array([4., 3.])
    """
    return svd(a, compute_uv=False, method=method, threads=threads)


def bidiagonalize(a: ArrayLike, *, threads: int | None = None) -> BidiagonalResult:
    """Factor ``a`` as ``U B Vh`` with the real ``B = diag(d) + diag(e, 1)``.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    U, d, e, Vh
        For ``k = min(m, n)``, U is m x k and Vh is k x n. The k entries of d and the k - 1 of e are
        non-negative.

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> bidiagonalize(a).d
    array([4., 3.])
    """
    array, wrap_result = as_matrices(a)
    u, bands, vh = dispatch.bidiagonalize(array, threads)
    d, e = bands[..., 0], bands[..., :-1, 1]
    # For a wide matrix the kernel returns a lower bidiagonal B. Reversing the rows and columns
    # makes B upper bidiagonal.
    if array.shape[-3] < array.shape[-2]:
        u, d, e, vh = np.flip(u, -2), np.flip(d, -1), np.flip(e, -1), np.flip(vh, -3)
    u, d, e, vh = (np.ascontiguousarray(factor) for factor in (u, d, e, vh))
    return BidiagonalResult(wrap_result(u), d, e, wrap_result(vh))


@overload
def qr(
    a: ArrayLike,
    mode: Literal["reduced", "complete"] = ...,
    *,
    pivoting: Literal[False] = ...,
    threads: int | None = ...,
) -> QRResult: ...
@overload
def qr(
    a: ArrayLike, mode: Literal["r"], *, pivoting: Literal[False] = ..., threads: int | None = ...
) -> Array: ...
@overload
def qr(
    a: ArrayLike,
    mode: Literal["reduced", "complete"] = ...,
    *,
    pivoting: Literal[True],
    threads: int | None = ...,
) -> PivotedQRResult: ...
@overload
def qr(
    a: ArrayLike, mode: Literal["r"], *, pivoting: Literal[True], threads: int | None = ...
) -> tuple[Array, Array]: ...
def qr(
    a: ArrayLike, mode: str = "reduced", *, pivoting: bool = False, threads: int | None = None
) -> tuple[Array, ...] | Array:
    """Factor ``a`` as ``Q R``, where the upper triangular R has a real, non-negative diagonal.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    mode : {"reduced", "complete", "r"}
        As in NumPy: min(m, n) columns of Q, a square Q, or R alone.
    pivoting : bool
        If true, each step takes the remaining column of largest norm, so that the diagonal of R
        descends and reveals the numerical rank.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    Q, R
        Of shapes (..., m, k, 4) and (..., k, n, 4); for the mode "r", only R.
    P : integer array of shape (..., n)
        Only with ``pivoting``. As in SciPy, ``a[:, P]`` is ``Q R``.

    Examples
    --------
    >>> qr([[[0, 3, 0, 0]], [[0, 0, 4, 0]]]).R
    array([[[5., 0., 0., 0.]]])
    >>> qr([[[0, 3, 0, 0], [0, 0, 4, 0]]], pivoting=True).P
    array([1, 0])
    """
    array, wrap_result = as_matrices(a)
    m, n = array.shape[-3:-1]
    q_columns = {"reduced": min(m, n), "complete": m, "r": 0}
    if mode not in q_columns:
        raise ValueError(f"mode is {mode!r}. Use 'reduced', 'complete' or 'r'.")
    column_indices = np.empty((*array.shape[:-3], n), np.int64) if pivoting else None
    q, r = dispatch.qr(array, q_columns[mode], threads, column_indices)
    if column_indices is None:
        return wrap_result(r) if mode == "r" else QRResult(wrap_result(q), wrap_result(r))
    if mode == "r":
        return wrap_result(r), column_indices
    return PivotedQRResult(wrap_result(q), wrap_result(r), column_indices)
