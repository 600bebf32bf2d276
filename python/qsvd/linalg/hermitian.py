"""Hermitian matrices: eigenvalues, eigenvectors and the Cholesky factor."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array, ResultWrapper, as_square_matrices, choose_wrapper
from qsvd.linalg.generalized import compute_generalized_eigh


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def parse_triangle_flag(value: object, name: str) -> bool:
    """Validate the flag ``name``, for which every string, such as "L" or "U", would be true."""
    if isinstance(value, str):
        raise TypeError(f"{name} is {value!r}, but must be True or False.")
    return bool(value)


def is_upper(UPLO: str) -> bool:
    if not isinstance(UPLO, str):
        raise TypeError(
            "UPLO must be 'L' or 'U'. For the generalised problem a v = b v w, compute the "
            "eigenvalues of L^-1 a L^-H, where L is cholesky(b)."
        )
    if UPLO not in ("L", "U", "l", "u"):
        raise ValueError(f"UPLO is {UPLO!r}. Use 'L' or 'U'.")
    return UPLO in "Uu"


def _solve_eigenproblem(
    a: ArrayLike, b: Any, UPLO: str, threads: int | None, *, with_vectors: bool
) -> tuple[Array, Array, ResultWrapper]:
    if isinstance(b, str):  # NumPy's second positional parameter is UPLO, and SciPy's is b.
        if UPLO not in ("L", b):
            raise TypeError(f"UPLO is passed twice, as {b!r} and {UPLO!r}. Pass it once.")
        b, UPLO = None, b
    if not isinstance(UPLO, str):
        raise TypeError(
            f"UPLO has type {type(UPLO).__name__}. Use 'L' or 'U', and pass a second matrix as b."
        )
    (array, wrap_a), upper = as_square_matrices(a), is_upper(UPLO)
    if b is None:
        return *dispatch.eigh(array, upper, threads, with_vectors=with_vectors), wrap_a
    b_array, wrap_b = as_square_matrices(b)
    w, v = compute_generalized_eigh(array, b_array, upper, threads, with_vectors=with_vectors)
    return w, v, choose_wrapper(wrap_a, wrap_b)


def eigh(
    a: ArrayLike, b: ArrayLike | None = None, UPLO: str = "L", *, threads: int | None = None
) -> EighResult:
    """Factor Hermitian matrices as ``V diag(w) V^H``, with real w and unitary V.

    With ``b``, solve the generalised problem ``a V = b V diag(w)``, where ``V^H b V = I``.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    b : array of shape (..., n, n, 4), optional
        Hermitian and positive definite. Batches broadcast. A string in this position is ``UPLO``,
        so that both SciPy's ``eigh(a, b)`` and NumPy's ``eigh(a, "U")`` work.
    UPLO : {"L", "U"}
        The triangle that is read, as in NumPy. The imaginary parts of the diagonal are ignored.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    eigenvalues, eigenvectors
        The eigenvalues are ascending. The eigenvectors are columns, and in each column the first
        entry whose modulus exceeds ``0.1 / sqrt(n)`` times the column's norm is real and positive.

    Raises
    ------
    numpy.linalg.LinAlgError
        If ``b`` is not positive definite.

    Examples
    --------
    >>> a = [[[2, 0, 0, 0], [0, 0, 1, 0]], [[0, 0, -1, 0], [2, 0, 0, 0]]]  # [[2, j], [-j, 2]]
    >>> eigh(a).eigenvalues
    array([1., 3.])
    >>> eigh(a, 4 * np.eye(2)[..., None] * [1, 0, 0, 0]).eigenvalues
    array([0.25, 0.75])
    """
    values, vectors, wrap_result = _solve_eigenproblem(a, b, UPLO, threads, with_vectors=True)
    return EighResult(values, wrap_result(vectors))


def eigvalsh(
    a: ArrayLike, b: ArrayLike | None = None, UPLO: str = "L", *, threads: int | None = None
) -> Array:
    """Return the eigenvalues of Hermitian matrices.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
    b, UPLO, threads
        As in `eigh`.

    Returns
    -------
    array of shape (..., n)
        Real and ascending. Each eigenvalue occurs once, whereas the complex adjoint has it twice.

    Examples
    --------
    >>> eigvalsh([[[2, 0, 0, 0], [0, 0, 1, 0]], [[0, 0, -1, 0], [2, 0, 0, 0]]])
    array([1., 3.])
    """
    return _solve_eigenproblem(a, b, UPLO, threads, with_vectors=False)[0]


def cholesky(a: ArrayLike, *, upper: bool = False, threads: int | None = None) -> Array:
    """Factor Hermitian, positive definite matrices as ``L L^H``.

    Parameters
    ----------
    a : array of shape (..., n, n, 4)
        Only the lower triangle is read. The imaginary parts of the diagonal are ignored.
    upper : bool
        If true, read the upper triangle and return ``L^H``.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, n, 4)
        The lower triangle L, with a real, positive diagonal.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix is not positive definite.

    Examples
    --------
    >>> cholesky([[[4, 0, 0, 0], [0, 0, 2, 0]], [[0, 0, -2, 0], [10, 0, 0, 0]]])[1] + 0
    array([[ 0.,  0., -1.,  0.],
           [ 3.,  0.,  0.,  0.]])
    """
    array, wrap_result = as_square_matrices(a)
    return wrap_result(dispatch.cholesky(array, parse_triangle_flag(upper, "upper"), threads))
