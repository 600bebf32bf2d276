"""Matrices that are known to cause convergence or accuracy failures in SVD implementations."""

import numpy as np
from scipy.linalg import block_diag

from quaternion_reference import (
    embed_real,
    make_from_spectrum,
    make_gaussian,
    make_unitary,
    multiply_matrices,
)


def _make_with_zero_lines(row_indices, column_indices):
    a = make_gaussian(7, 6)
    a[row_indices] = 0
    a[:, column_indices] = 0
    return a


# Small matrices of full rank, deficient rank and rank 0.
SMALL_MATRICES = {
    "tall": make_gaussian(9, 4),
    "wide batch": make_gaussian(2, 3, 4, 7),
    "rank 2": multiply_matrices(make_gaussian(6, 2), make_gaussian(2, 5)),
    "zeros": np.zeros((3, 3, 4)),
}

CASES = {
    "unitary": make_unitary(8),
    "repeated values": make_from_spectrum([3, 3, 2, 2, 1, 1]),
    "close values": make_from_spectrum([2, 1 + 1e-10, 1, 0.5]),
    "rank 3": multiply_matrices(make_gaussian(8, 3), make_gaussian(3, 8)),
    "constant color": np.broadcast_to([0, 0.8, 0.3, 0.1], (8, 8, 4)),
    "zeros": np.zeros((5, 7, 4)),
    "zero rows": _make_with_zero_lines([0, 3], []),
    "zero columns": _make_with_zero_lines([], [0, 5]),
    "identity": embed_real(np.eye(9)),
    "equal column norms": embed_real([[2, 1], [1, 2]]),
    "block between 1 and -1": embed_real(block_diag(1, [[2, 1], [1, 2]], -1)),
    "nearly rank 1": multiply_matrices(make_gaussian(4, 1), make_gaussian(1, 4))
    + 1e-7 * make_gaussian(4, 4),
    "close values that float32 shifts cannot separate": embed_real(
        np.diag([1.6021249, 3.9510914e-7, 1.0519303, 2.9389685e-7])
        + np.diag([1.3827199, 1.8363444, 4.1875904e-7], 1)
    ),
    "a shift midway between two values": embed_real(
        np.diag([0, 2**-26, 2**-26, 0]) + np.diag([2**-26, 3.4526698e-4, 3.4526698e-4], 1)
    ),
    "shift": embed_real(np.eye(12, k=1)),
    "kahan": embed_real(np.diag(0.3 ** np.arange(30)) @ (np.eye(30) - 0.95 * np.tri(30, k=-1).T)),
}
