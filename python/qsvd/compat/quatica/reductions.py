"""QuatIca's Hessenberg and tridiagonal forms."""

import numpy as np

from qsvd.compat.quatica.hermitian import require_hermitian
from qsvd.compat.quatica.operands import as_matrix
from qsvd.compat.quatica.replacements import replaces
from qsvd.linalg import conj_transpose, from_real, hessenberg, modulus, norm
from qsvd.linalg.arrays import Array

_MAX_ASYMMETRY = 1e-9  # Relative to the norm. QuatIca prints a warning from about this size.


@replaces("decomp.hessenberg")
def hessenbergize(A: Array) -> tuple[Array, Array]:
    """Reduce a square matrix to ``H = P A P^H``, which is zero below its subdiagonal.

    Parameters
    ----------
    A : quaternion array of shape (n, n)

    Returns
    -------
    P, H
        P is unitary. For ``n <= 2`` it is the identity, and otherwise the subdiagonal of H is real
        and non-negative.

    Examples
    --------
    >>> from quaternion import one
    >>> abs(hessenbergize(np.full((3, 3), one))[1][1]).round(3)
    array([1.414, 2.   , 0.   ])
    """
    if len(as_matrix(A, square=True)[0]) > 2:
        return _reduce_with_real_subdiagonal(A)
    h, q = hessenberg(A, calc_q=True)
    return q, h


@replaces("decomp.tridiagonalize")
def tridiagonalize(A: Array) -> tuple[Array, Array]:
    """Reduce a Hermitian matrix to ``B = P A P^H``, which is real, symmetric and tridiagonal.

    Parameters
    ----------
    A : quaternion array of shape (n, n), with n >= 2

    Returns
    -------
    P, B
        P is unitary. The off-diagonal entries of B are non-negative.

    Examples
    --------
    >>> from quaternion import one, y
    >>> tridiagonalize(np.array([[2 * one, y], [-y, 2 * one]]))[1][1, 0]
    quaternion(1, 0, 0, 0)
    """
    require_hermitian(A)
    if len(A) < 2:
        raise ValueError("The matrix is 1 x 1, but must be at least 2 x 2.")
    if norm(A - conj_transpose(A)) > _MAX_ASYMMETRY * norm(A):
        raise ValueError("The matrix is not Hermitian. Average it with its conjugate transpose.")
    p, h = _reduce_with_real_subdiagonal(A)
    components, wrap_result = as_matrix(h)
    lower = np.tril(components[..., 0])
    return p, wrap_result(from_real(lower + np.tril(lower, -1).T))


def _reduce_with_real_subdiagonal(a: Array) -> tuple[Array, Array]:
    h, q = hessenberg(a, calc_q=True)
    subdiagonal = h.diagonal(-1)
    moduli = modulus(subdiagonal)
    phases = np.ones(len(a), a.dtype)
    for index, (entry, entry_modulus) in enumerate(zip(subdiagonal, moduli, strict=True)):
        if entry_modulus:
            phases[index + 1] = (entry / entry_modulus * phases[index]).normalized()
    h = phases.conj()[:, np.newaxis] * h * phases
    np.fill_diagonal(h[1:], moduli)
    return conj_transpose(q * phases), h
