"""QuatIca's eigenvalues, eigenvectors and Cholesky factor of Hermitian matrices."""

import numpy as np
from numpy.linalg import LinAlgError

from qsvd.compat.quatica.operands import as_matrix
from qsvd.compat.quatica.replacements import replaces
from qsvd.linalg import cholesky, conj_transpose, eigh, eigvalsh, modulus, norm
from qsvd.linalg.arrays import Array, require_finite

# Even with check_hermitian=False, QuatIca rejects A if an entry differs from the entry of A^H by
# more than these tolerances.
_ENTRY_ATOL, _ENTRY_RTOL = 1e-10, 1e-5


@replaces("decomp.eigen")
def quaternion_eigendecomposition(
    A_quat: Array,
    *,
    check_hermitian: bool = True,
    atol_herm: float = 1e-10,
    tol_jk: float = 1e-10,
    verbose: bool = False,
) -> tuple[Array, Array]:
    """Factor a Hermitian matrix as ``V diag(w) V^H``.

    Parameters
    ----------
    A_quat : quaternion array of shape (n, n)
    check_hermitian : bool
        Whether to require that ``|A - A^H| <= atol_herm max(1, |A|)`` in the Frobenius norm. In
        either case, each entry of A must match the entry of A^H to about five digits.
    atol_herm : float
    tol_jk : float
        Accepted for compatibility with QuatIca, and ignored.
    verbose : bool
        Whether to print QuatIca's progress message.

    Returns
    -------
    w, V
        The eigenvalues are ascending. The eigenvectors are columns, with the phases of `qsvd.eigh`.

    Examples
    --------
    >>> from quaternion import one, y
    >>> quaternion_eigendecomposition(np.array([[2 * one, y], [-y, 2 * one]]))[0]
    array([1., 3.])
    """
    require_hermitian(A_quat, check_hermitian, atol_herm)
    values, vectors = eigh(A_quat)
    if verbose and (n := len(values)) > 1:
        print(f"[eigen] tridiagonalizing {n}x{n} Hermitian quaternion matrix")
    return values, vectors


@replaces("decomp.eigen")
def quaternion_eigenvalues(
    A_quat: Array, *, check_hermitian: bool = True, atol_herm: float = 1e-10, tol_jk: float = 1e-10
) -> Array:
    """Return the eigenvalues of a Hermitian matrix.

    Parameters
    ----------
    A_quat, check_hermitian, atol_herm, tol_jk
        As in `quaternion_eigendecomposition`.

    Returns
    -------
    real array of shape (n,)
        Ascending.

    Examples
    --------
    >>> from quaternion import one, y
    >>> quaternion_eigenvalues(np.array([[2 * one, y], [-y, 2 * one]]))
    array([1., 3.])
    """
    require_hermitian(A_quat, check_hermitian, atol_herm)
    return eigvalsh(A_quat)


# No fallback is needed, because this function calls quaternion_eigendecomposition, which has one.
@replaces("decomp.eigen", falls_back=False)
def quaternion_eigenvectors(
    A_quat: Array,
    *,
    check_hermitian: bool = True,
    atol_herm: float = 1e-10,
    tol_jk: float = 1e-10,
    verbose: bool = False,
) -> Array:
    """Return the eigenvectors of a Hermitian matrix.

    Parameters
    ----------
    A_quat, check_hermitian, atol_herm, tol_jk, verbose
        As in `quaternion_eigendecomposition`.

    Returns
    -------
    quaternion array of shape (n, n)
        Columns, in the order of ascending eigenvalues.

    Examples
    --------
    >>> from quaternion import one, y
    >>> abs(quaternion_eigenvectors(np.array([[2 * one, y], [-y, 2 * one]])))[0].round(3)
    array([0.707, 0.707])
    """
    return quaternion_eigendecomposition(
        A_quat, check_hermitian=check_hermitian, atol_herm=atol_herm, tol_jk=tol_jk, verbose=verbose
    )[1]


def require_hermitian(matrix: Array, check_norm: bool = False, tolerance: float = 0) -> None:
    """Raise ValueError unless ``matrix`` passes QuatIca's entrywise and normwise tests."""
    a = as_matrix(matrix, square=True)[0]
    require_finite(a)
    adjoint = conj_transpose(a)
    difference = a - adjoint
    if (check_norm and not norm(difference) <= tolerance * max(1, norm(a))) or (
        len(a) > 1 and (modulus(difference) > _ENTRY_ATOL + _ENTRY_RTOL * modulus(adjoint)).any()
    ):
        raise ValueError("The matrix is not Hermitian. Average it with its conjugate transpose.")


@replaces("decomp.chol")
def chol_quat_dense(
    A: Array, *, tol: float = 1e-12, hermitianize: bool = False, jitter: float = 0.0
) -> Array:
    """Factor a Hermitian, positive definite matrix as ``L L^H``.

    Parameters
    ----------
    A : quaternion array of shape (n, n)
        The lower triangle is read.
    tol : float
        Each pivot, the square of a diagonal entry of L, must exceed ``tol``. No imaginary component
        on the diagonal of A may exceed ``10 * tol``.
    hermitianize : bool
        Whether to factor ``(A + A^H) / 2`` instead.
    jitter : float
        Added to the diagonal of a copy of A.

    Returns
    -------
    quaternion array of shape (n, n)
        The lower triangle L, with a real, positive diagonal.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a pivot is too small.

    Examples
    --------
    >>> from quaternion import one
    >>> chol_quat_dense(np.array([[8 * one]]), jitter=1)[0, 0]
    quaternion(3, 0, 0, 0)
    """
    a, wrap_result = as_matrix(A, square=True)
    if hermitianize:
        require_finite(a)
        a = (a + conj_transpose(a)) / 2
    if jitter != 0:
        a = a.copy()
        a[..., 0][np.diag_indices(len(a))] += float(jitter)
    if (np.abs(a.diagonal()[1:]) > 10 * tol).any():
        raise ValueError("The diagonal of A is not real. Pass hermitianize=True.")
    lower = cholesky(a)
    if (pivot := lower[..., 0].diagonal().min() ** 2) <= tol:
        raise LinAlgError(f"A pivot is {pivot:.3g}, but must exceed tol. Lower tol, or add jitter.")
    return wrap_result(lower)
