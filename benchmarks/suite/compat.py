"""The replacements for QuatIca's functions: time and peak memory. QuatIca itself is not needed."""

from functools import partial

import quaternion

import qsvd
from qsvd.compat import quatica

from .base import CallBenchmark
from .linalg import make_gaussian


def make_positive_definite(a):
    return qsvd.matmul(a, qsvd.conj_transpose(a)) + qsvd.eye(len(a), dtype=a.dtype)


RANK_ARGUMENTS = {
    "classical_qsvd": (4,),
    "classical_qsvd_full": (),
    "rand_qsvd": (4,),
    "pass_eff_qsvd": (4,),
    "qr_qua": (),
}
OPERANDS = {
    "quat_matmat": lambda a: (a, a),
    "quat_frobenius_norm": lambda a: (a,),
    "quaternion_lu": lambda a: (a,),
    "quaternion_eigendecomposition": lambda a: (make_positive_definite(a),),
    "quaternion_eigenvalues": lambda a: (make_positive_definite(a),),
    "quaternion_eigenvectors": lambda a: (make_positive_definite(a),),
    "chol_quat_dense": lambda a: (make_positive_definite(a),),
    "solve_chol_quat_dense": lambda a: (qsvd.cholesky(make_positive_definite(a)), a[:, 0]),
}


class QuaticaSvd(CallBenchmark):
    params = (list(RANK_ARGUMENTS), [(8, 8), (1000, 8, 8), (300, 300)])
    param_names = ("function", "shape")

    def setup(self, function, shape):
        self.call = partial(
            getattr(quatica, function), make_gaussian(*shape), *RANK_ARGUMENTS[function]
        )


class QuaticaAlgebra(CallBenchmark):
    params = (list(OPERANDS), [8, 300])
    param_names = ("function", "size")

    def setup(self, function, size):
        a = quaternion.as_quat_array(make_gaussian(size, size))
        self.call = partial(getattr(quatica, function), *OPERANDS[function](a))
