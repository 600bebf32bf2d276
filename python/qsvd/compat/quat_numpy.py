"""A drop-in replacement for the SVD of quat-numpy 0.2.0."""

from typing import Any

from qsvd import linalg
from qsvd.linalg.arrays import Array

__all__ = ["svd"]


def svd(A: Any) -> tuple[Any, Array, Any]:
    """Return the SVD of a quat-numpy matrix.

    Parameters
    ----------
    A : quat.QuatMatrix

    Returns
    -------
    U, s, Vh
        U and Vh are square, and of the type of ``A``.

    Examples
    --------
    >>> from quat import QuatMatrix
    >>> svd(QuatMatrix(np.array([[[0.0, 3, 4, 0]]])))[1]
    array([5.])
    """
    if not hasattr(A, "to_array"):
        raise TypeError(f"A is a {type(A).__name__}, not a QuatMatrix. For arrays, use qsvd.svd.")
    u, s, vh = linalg.svd(A.to_array())
    return type(A)(u), s, type(A)(vh)
