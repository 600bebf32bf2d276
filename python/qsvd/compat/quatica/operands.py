"""Checks whether qsvd supports an operand of a QuatIca function."""

import numpy as np

from qsvd.linalg.arrays import Array, ResultWrapper, as_quaternions


def require_dense(value: object) -> None:
    """Raise ValueError unless ``value`` is an ndarray of dtype quaternion.

    QuatIca reads a real array as real entries, whereas qsvd reads the last axis as components.
    """
    if type(value) is not np.ndarray or value.dtype.type.__name__ != "quaternion":
        raise ValueError(
            f"The operand is a {type(value).__name__}, and not a dense array of dtype quaternion. "
            "Convert components with quaternion.as_quat_array."
        )


def as_matrix(value: Array, *, square: bool = False) -> tuple[Array, ResultWrapper]:
    """Return the components ``(m, n, 4)`` of one non-empty matrix, and its `ResultWrapper`."""
    require_dense(value)
    if value.ndim != 2 or value.size == 0 or (square and value.shape[0] != value.shape[1]):
        expected = "square matrix" if square else "matrix"
        raise ValueError(
            f"The array has shape {value.shape}, but must be one non-empty {expected}. "
            "For batches, use qsvd's own functions."
        )
    return as_quaternions(value)
