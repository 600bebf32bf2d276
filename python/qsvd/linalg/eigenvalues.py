"""General square matrices: right eigenvalues, and the Schur and Hessenberg forms."""

from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg.arrays import Array, as_square_matrices
from qsvd.linalg.kernel_calls import allocate_results, choose_thread_count, run_kernel


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class SchurResult(NamedTuple):
    T: Array
    Z: Array


class HessenbergResult(NamedTuple):
    H: Array
    Q: Array


def eig(a: ArrayLike, *, threads: int | None = None) -> EigResult:
    """Return the right eigenvalues w and the eigenvectors V, with ``a V = V diag(w)``.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    eigenvalues : complex array of shape (..., n)
        In no particular order, with non-negative imaginary parts. `from_complex` converts them to
        quaternions.
    eigenvectors : array of shape (..., n, n, 4)
        Columns of unit norm. They are independent if ``a`` is diagonalisable, also where
        eigenvalues are real or repeated.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is not square, or the iteration does not converge.

    Examples
    --------
    >>> w, v = eig([[[1, 0, 0, 2]]])  # (1 + 2k) v = v (1 + 2i)
    >>> w, v.round(3) + 0
    (array([1.+2.j]), array([[[ 0.707,  0.   , -0.707,  0.   ]]]))
    """
    array, wrap_result = as_square_matrices(a)
    values, vectors = _compute_eigenpairs(array, threads, with_vectors=True)
    return EigResult(values, wrap_result(vectors))


def eigvals(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the right eigenvalues.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    complex array of shape (..., n)
        In no particular order, with non-negative imaginary parts. The complex adjoint has these
        eigenvalues and their conjugates.

    Examples
    --------
    >>> eigvals([[[1, 0, 3, 4]]])
    array([1.+5.j])
    """
    return _compute_eigenpairs(as_square_matrices(a)[0], threads, with_vectors=False)[0]


def _compute_eigenpairs(
    a: Array, threads: int | None, *, with_vectors: bool
) -> tuple[Array, Array]:
    threads = choose_thread_count(threads, a.size)
    n = a.shape[-2]
    workspace_copies, column_count = (4, n) if with_vectors else (2, 0)
    parts, vectors = allocate_results(a, a.dtype, workspace_copies, (2 * n,), (n, column_count, 4))
    if a.size:
        run_kernel(kernels.eig, (a,), a, parts, vectors, threads)
    return parts.view(np.complex64 if a.itemsize == 4 else np.complex128), vectors


def schur(
    a: ArrayLike,
    output: str = "complex",
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    threads: int | None = None,
) -> SchurResult:
    """Factor ``a`` as ``Z T Z^H``, with a unitary Z and an upper triangular T.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    output : {"complex", "real"}
        Accepted for compatibility with SciPy. As there for complex input, T is always triangular.
    overwrite_a, check_finite
        Accepted for compatibility with SciPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    T, Z
        The diagonal of T holds the eigenvalues, as quaternions ``(real, imag, 0, 0)`` with
        ``imag >= 0``.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is not square, or the iteration does not converge.

    Examples
    --------
    >>> schur([[[1, 0, 3, 4]]]).T
    array([[[1., 5., 0., 0.]]])
    """
    if output not in ("complex", "real", "c", "r"):
        raise ValueError(f"output is {output!r}. Use 'complex' or 'real'.")
    array, wrap_result = as_square_matrices(a)
    threads = choose_thread_count(threads, array.size)
    t, z = allocate_results(array, array.dtype, 3, array.shape[-3:], array.shape[-3:])
    if array.size:
        run_kernel(kernels.schur, (array,), array, t, z, threads)
    return SchurResult(wrap_result(t), wrap_result(z))


@overload
def hessenberg(
    a: ArrayLike,
    calc_q: Literal[False] = ...,
    overwrite_a: bool = ...,
    check_finite: bool = ...,
    *,
    threads: int | None = ...,
) -> Array: ...
@overload
def hessenberg(
    a: ArrayLike,
    calc_q: Literal[True],
    overwrite_a: bool = ...,
    check_finite: bool = ...,
    *,
    threads: int | None = ...,
) -> HessenbergResult: ...
def hessenberg(
    a: ArrayLike,
    calc_q: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    threads: int | None = None,
) -> Array | HessenbergResult:
    """Factor ``a`` as ``Q H Q^H``, with a unitary Q and an H that is zero below its subdiagonal.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    calc_q : bool
        Whether to return Q as well.
    overwrite_a, check_finite
        Accepted for compatibility with SciPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    H, or H and Q
        The first column of Q is that of the identity.

    Examples
    --------
    >>> abs(hessenberg(np.ones((3, 3, 1)) * [1, 0, 0, 0])[..., 0]).round(3)
    array([[1.   , 1.414, 0.   ],
           [1.414, 2.   , 0.   ],
           [0.   , 0.   , 0.   ]])
    """
    array, wrap_result = as_square_matrices(a)
    threads = choose_thread_count(threads, array.size)
    n = array.shape[-2]
    h, q = allocate_results(array, array.dtype, 3, (n, n, 4), (n, n if calc_q else 0, 4))
    if array.size:
        run_kernel(kernels.hessenberg, (array,), array, h, q, threads)
    return HessenbergResult(wrap_result(h), wrap_result(q)) if calc_q else wrap_result(h)
