"""Drop-in replacements for the linear algebra of QuatIca 1.0.1.

The functions take and return numpy-quaternion arrays. `patch` makes QuatIca itself call them.
"""

from qsvd.compat.quatica.algebra import quat_frobenius_norm, quat_matmat
from qsvd.compat.quatica.determinants import det
from qsvd.compat.quatica.elimination import quaternion_lu, solve_chol_quat_dense
from qsvd.compat.quatica.factorizations import (
    classical_qsvd,
    classical_qsvd_full,
    pass_eff_qsvd,
    qr_qua,
    rand_qsvd,
)
from qsvd.compat.quatica.hermitian import (
    chol_quat_dense,
    quaternion_eigendecomposition,
    quaternion_eigenvalues,
    quaternion_eigenvectors,
)
from qsvd.compat.quatica.patching import patch, unpatch
from qsvd.compat.quatica.reductions import hessenbergize, tridiagonalize
from qsvd.compat.quatica.schur import (
    quaternion_schur,
    quaternion_schur_experimental,
    quaternion_schur_pure,
    quaternion_schur_pure_implicit,
    quaternion_schur_unified,
)

__all__ = [
    "chol_quat_dense",
    "classical_qsvd",
    "classical_qsvd_full",
    "det",
    "hessenbergize",
    "pass_eff_qsvd",
    "patch",
    "qr_qua",
    "quat_frobenius_norm",
    "quat_matmat",
    "quaternion_eigendecomposition",
    "quaternion_eigenvalues",
    "quaternion_eigenvectors",
    "quaternion_lu",
    "quaternion_schur",
    "quaternion_schur_experimental",
    "quaternion_schur_pure",
    "quaternion_schur_pure_implicit",
    "quaternion_schur_unified",
    "rand_qsvd",
    "solve_chol_quat_dense",
    "tridiagonalize",
    "unpatch",
]
