"""QuatIca's LU factors and triangular solvers."""

import numpy as np
from numpy.linalg import LinAlgError

from qsvd.compat.quatica.operands import as_matrix, require_dense
from qsvd.compat.quatica.replacements import replaces
from qsvd.linalg import conj_transpose, from_real, lu, modulus, solve
from qsvd.linalg.arrays import Array

_MIN_PIVOT = 1e-15
# QuatIca's triangular solvers divide by |d|^2 + 1e-30 for each diagonal entry d. Their results
# match qsvd's only if |d| >= _MIN_DIVISOR, where the 1e-30 is negligible.
_MIN_DIVISOR = 1e-7


@replaces("decomp.LU")
def quaternion_lu(A: Array, return_p: bool = False) -> tuple[Array, ...]:
    """Factor a matrix by elimination with partial pivoting.

    Parameters
    ----------
    A : quaternion array of shape (m, n)
    return_p : bool
        Whether to return the permutation, or to apply it to the rows of L.

    Returns
    -------
    L, U or L, U, P
        With ``A = L U`` or ``P A = L U``. P is the transpose of the P from `qsvd.lu`.

    Raises
    ------
    ValueError
        If a pivot other than that of the last row has a modulus below 1e-15.

    Examples
    --------
    >>> from quaternion import x, y
    >>> quaternion_lu(np.array([[x], [2 * y]]))[1][0, 0]
    quaternion(0, 0, 2, 0)
    """
    a, wrap_result = as_matrix(A)
    row_indices, lower, upper = lu(a, p_indices=True)
    is_zero_pivot = modulus(upper.diagonal().T)[: len(a) - 1] < _MIN_PIVOT
    if is_zero_pivot.any():
        raise ValueError(
            f"Zero pivot in column {is_zero_pivot.argmax()}. For a matrix of any rank, use qsvd.lu."
        )
    if not return_p:
        return wrap_result(lower[row_indices]), wrap_result(upper)
    permutation = from_real(np.arange(len(a))[:, np.newaxis] == row_indices)
    return wrap_result(lower), wrap_result(upper), wrap_result(permutation)


@replaces("decomp.chol")
def solve_chol_quat_dense(L: Array, b: Array) -> Array:
    """Return the x with ``L L^H x = b``.

    Parameters
    ----------
    L : quaternion array of shape (n, n)
        Only the lower triangle is read. The imaginary parts of the diagonal are ignored.
    b : quaternion array of shape (n,) or (n, k)

    Returns
    -------
    quaternion array of the shape of ``b``

    Raises
    ------
    numpy.linalg.LinAlgError
        If the diagonal is not positive.

    Examples
    --------
    >>> from quaternion import one, x
    >>> solve_chol_quat_dense(np.array([[2 * one]]), np.array([8 * x]))[0].x
    2.0
    """
    components = as_matrix(L, square=True)[0]
    require_dense(b)
    if b.ndim not in (1, 2):
        raise ValueError(f"b has shape {b.shape}, but must be a vector or a matrix.")
    diagonal = components[..., 0].diagonal()
    if (diagonal <= 0).any():
        raise LinAlgError("L has a nonpositive diagonal entry. Compute L with chol_quat_dense.")
    lower = components.copy()
    lower[np.diag_indices(len(lower))] = from_real(diagonal)
    return _substitute_back(conj_transpose(lower), _substitute_forward(lower, b))


@replaces("solver")
def _solve_lower_triangular_quat(L: Array, B: Array) -> Array:
    return _substitute_forward(_as_triangular_system(L, B), B)


@replaces("solver")
def _solve_upper_triangular_quat(U: Array, B: Array) -> Array:
    return _substitute_back(_as_triangular_system(U, B), B)


def _as_triangular_system(triangle: Array, rhs: Array) -> Array:
    """Return the components of ``triangle``, or raise if a diagonal entry is below _MIN_DIVISOR."""
    components = as_matrix(triangle, square=True)[0]
    as_matrix(rhs)
    if modulus(components.diagonal().T).min() < _MIN_DIVISOR:
        raise LinAlgError("The triangular matrix is nearly singular. Use qsvd.lstsq.")
    return components


def _substitute_back(a: Array, b: Array) -> Array:
    """Solve ``triu(a) x = b`` by back substitution.

    `solve` reduces to back substitution, because an upper triangular matrix is its own U factor.
    """
    upper = a.copy()
    upper[np.tri(len(a), k=-1, dtype=bool)] = 0
    return solve(upper, b)


def _substitute_forward(a: Array, b: Array) -> Array:
    """Solve ``tril(a) x = b``, by reversing the rows and columns to get an upper triangle."""
    return _substitute_back(a[::-1, ::-1], b[::-1])[::-1].copy()
