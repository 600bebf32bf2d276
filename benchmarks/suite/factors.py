"""Solves with given factors, generalised eigenvalues, pivoted QR and determinants."""

from functools import partial

import qsvd

from .base import CallBenchmark
from .linalg import make_gaussian


def make_positive_definite(*shape):
    a = make_gaussian(*shape)
    return qsvd.matmul(a, qsvd.conj_transpose(a)) + qsvd.eye(shape[-1])


class FactorSolve(CallBenchmark):
    params = (["solve_triangular", "lu_solve", "cho_solve"], [16, 128, 1024], [1, 128])
    param_names = ("function", "size", "column_count")

    def setup(self, function, size, column_count):
        factor = {
            "solve_triangular": partial(qsvd.cholesky, upper=True),
            "lu_solve": qsvd.lu_factor,
            "cho_solve": qsvd.cho_factor,
        }[function]
        factors, b = factor(make_positive_definite(size, size)), make_gaussian(size, column_count)
        self.call = partial(getattr(qsvd, function), factors, b, threads=1)


class Factorization(CallBenchmark):
    params = (
        ["lu_factor", "slogdet", "pivoted_qr", "generalized_eigh"],
        [(1000, 8, 8), (64, 64), (400, 400)],
    )
    param_names = ("function", "shape")

    def setup(self, function, shape):
        call = {
            "lu_factor": qsvd.lu_factor,
            "slogdet": qsvd.slogdet,
            "pivoted_qr": partial(qsvd.qr, pivoting=True),
            "generalized_eigh": partial(qsvd.eigh, b=make_positive_definite(*shape)),
        }[function]
        self.call = partial(call, make_gaussian(*shape), threads=1)
