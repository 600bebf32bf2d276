"""Functions of square matrices: the exponential, logarithm, square root and integer powers."""

import operator

from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.algebra import eye
from qsvd.linalg.arrays import Array, as_square_matrices, describe_matrix, require_finite
from qsvd.linalg.kernel_calls import allocate_results, choose_thread_count, run_kernel


def expm(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the matrix exponential. `exp` is the entrywise exponential.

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
    ValueError
        If a matrix contains NaN or infinity, or the result overflows.

    Examples
    --------
    >>> a = np.eye(2, k=1)[..., None] * [0, 0, 2, 0]  # [[0, 2j], [0, 0]]
    >>> expm(a)[0]
    array([[1., 0., 0., 0.],
           [0., 0., 2., 0.]])
    """
    array, wrap_result = as_square_matrices(a)
    threads = choose_thread_count(threads, array.size)
    (result,) = allocate_results(array, array.dtype, 6, array.shape[-3:])
    if array.size:
        run_kernel(kernels.expm, (array,), array, result, threads)
    return wrap_result(result)


def logm(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the principal matrix logarithm, whose eigenvalues have imaginary parts below pi.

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
        If a matrix is singular or has a negative real eigenvalue, to within rounding.

    Examples
    --------
    >>> logm([[[0, 0, 1, 0]]]).round(3) + 0  # (pi / 2) j
    array([[[0.   , 0.   , 1.571, 0.   ]]])
    """
    return _compute_principal_value(a, threads, is_logarithm=True)


def sqrtm(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the principal matrix square root, whose nonzero eigenvalues have positive real parts.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
        A matrix may be singular if its zero eigenvalue has a full set of eigenvectors, as in a
        positive semidefinite matrix.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, n, 4)

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix has a negative real eigenvalue or a defective zero eigenvalue, to within
        rounding.

    Examples
    --------
    >>> sqrtm([[[0, 0, 2, 0]]]).round(3) + 0  # (1 + j)^2 = 2j
    array([[[1., 0., 1., 0.]]])
    """
    return _compute_principal_value(a, threads, is_logarithm=False)


def _compute_principal_value(a: ArrayLike, threads: int | None, *, is_logarithm: bool) -> Array:
    array, wrap_result = as_square_matrices(a)
    threads = choose_thread_count(threads, array.size)
    (result,) = allocate_results(array, array.dtype, 8 if is_logarithm else 5, array.shape[-3:])
    if not array.size:
        return wrap_result(result)
    failed_index, is_negative = run_kernel(
        kernels.principal_value, (array,), array, is_logarithm, result, threads
    )
    if failed_index < 0:
        return wrap_result(result)
    require_finite(array)
    zero_cause = "is singular" if is_logarithm else "has a defective zero eigenvalue"
    raise LinAlgError(
        f"{describe_matrix(failed_index, array.shape[:-3])} "
        f"{'has a negative real eigenvalue' if is_negative else zero_cause}, to within "
        f"{array.dtype} rounding, so it has no principal "
        f"{'logarithm' if is_logarithm else 'square root'}. Inspect the spectrum with eigvals."
    )


def matrix_power(a: ArrayLike, n: int, *, threads: int | None = None) -> Array:
    """Raise each matrix to an integer power. `power` is the entrywise power.

    Parameters
    ----------
    a : array of shape (..., m, m, 4)
    n : int
        Zero gives the identity, and a negative ``n`` a power of the inverse.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, m, 4)

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is not square, or if it is singular and ``n`` is negative.

    Examples
    --------
    >>> matrix_power([[[0, 0, 2, 0]]], 3) + 0
    array([[[ 0.,  0., -8.,  0.]]])
    """
    array, wrap_result = as_square_matrices(a)
    try:
        n = operator.index(n)
    except TypeError:
        raise TypeError(
            f"n is {n!r}, but must be an integer. For other powers, use expm(n * logm(a))."
        ) from None
    threads = choose_thread_count(threads, array.size)
    (result,) = allocate_results(array, array.dtype, 3, array.shape[-3:])
    if n == 0:
        require_finite(array)
        result[...] = eye(array.shape[-2])
    elif array.size:
        base = dispatch.solve(array, None, threads) if n < 0 else array
        run_kernel(kernels.matrix_power, (base,), base, f"{abs(n):b}", result, threads)
    return wrap_result(result)
