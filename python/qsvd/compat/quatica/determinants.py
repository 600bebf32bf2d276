"""QuatIca's determinants."""

from typing import Any

import numpy as np

from qsvd import linalg
from qsvd.compat.quatica.operands import as_matrix
from qsvd.compat.quatica.replacements import replaces
from qsvd.linalg.arrays import Array, require_finite


@replaces("utils")
def det(X: Array, d: str) -> Any:
    """Return a determinant of a square matrix.

    Parameters
    ----------
    X : quaternion array of shape (n, n)
    d : {"Dieudonné", "Dieudonne", "Moore"}
        Dieudonné's determinant is the product of the singular values. Moore's is the product of the
        eigenvalues of a matrix that is Hermitian to within epsilon times its largest entry.

    Returns
    -------
    float

    Examples
    --------
    >>> from quaternion import one, y
    >>> det(np.array([[one, 2 * y], [-2 * y, one]]), "Moore").round(3)
    np.float64(-3.0)
    """
    a = as_matrix(X, square=True)[0]
    if d in ("Dieudonné", "Dieudonne"):
        return linalg.det(a)
    if d != "Moore":
        raise ValueError(f"d is {d!r}. Use 'Dieudonne' or 'Moore'.")
    require_finite(a)
    asymmetry = linalg.modulus(a - linalg.conj_transpose(a)).max()
    if asymmetry > np.finfo(float).eps * linalg.modulus(a).max():
        raise ValueError("Moore's determinant needs a Hermitian matrix. Use 'Dieudonne'.")
    return np.prod(linalg.eigvalsh(a))
