"""Cases for `ratios.py`: eigenvalues, solvers, triangular factors and determinants."""

from functools import partial

import numpy as np
import scipy.linalg
from adjoint_rivals import make_scipy_call, to_fortran_adjoint
from timing import ADJOINT, Case, format_shape, make_gaussian, make_positive_definite

import qsvd

BATCH_SHAPES = [(5000, 3, 3), (2000, 8, 8), (500, 16, 16)]


def generate_eigenvalue_cases():
    """Hermitian eigenvalues. The baseline is the fastest of NumPy and two SciPy drivers."""
    for shape in [*BATCH_SHAPES, (64, 64), (250, 250), (1024, 1024)]:
        a = make_positive_definite(*shape)
        adjoint = to_fortran_adjoint(a)
        for name in ("eigvalsh", "eigh"):
            baselines = [partial(getattr(np.linalg, name), adjoint)]
            baselines += [make_scipy_call(name, adjoint, driver=d) for d in ("evr", "evd")]
            call = partial(getattr(qsvd, name), a, threads=1)
            yield Case(f"`{name}`, {format_shape(shape)}", call, ADJOINT, baselines)


def generate_solver_cases():
    """Solvers and triangular factors. `solve` has one right-hand side."""
    for shape in [*BATCH_SHAPES, (128, 128), (300, 300), (1024, 1024)]:
        a, b = make_gaussian(*shape), make_gaussian(*shape[:-1], 1)
        definite, adjoint = make_positive_definite(*shape), to_fortran_adjoint(a)
        # The first column of b's adjoint determines the solution.
        column = qsvd.to_complex_adjoint(b)[..., :1].copy()
        for name, operands, adjoints in [
            ("solve", (a, b), (adjoint, column)),
            ("inv", (a,), (adjoint,)),
            ("lu", (a,), (adjoint,)),
            ("cholesky", (definite,), (to_fortran_adjoint(definite),)),
        ]:
            baselines = [make_scipy_call(name, *adjoints)]
            if hasattr(np.linalg, name):
                baselines.append(partial(getattr(np.linalg, name), *adjoints))
            call = partial(getattr(qsvd, name), *operands, threads=1)
            yield Case(f"`{name}`, {format_shape(shape)}", call, ADJOINT, baselines)


def generate_factor_solve_cases():
    """Solves with given factors. The baseline solves for one complex column per column of b."""
    for n in (8, 32, 128, 300, 1024):
        a, definite = make_gaussian(n, n), make_positive_definite(n, n)
        adjoint, definite_adjoint = to_fortran_adjoint(a), to_fortran_adjoint(definite)
        yield Case(
            f"`lu_factor`, {n} x {n}",
            partial(qsvd.lu_factor, a, threads=1),
            ADJOINT,
            [make_scipy_call("lu_factor", adjoint)],
        )
        cholesky, complex_cholesky = (
            qsvd.cho_factor(definite),
            scipy.linalg.cho_factor(definite_adjoint),
        )
        for name, factors, complex_factors in [
            ("solve_triangular", cholesky[0], complex_cholesky[0]),
            ("lu_solve", qsvd.lu_factor(a), scipy.linalg.lu_factor(adjoint)),
            ("cho_solve", cholesky, complex_cholesky),
        ]:
            for column_count in sorted({1, min(n, 16), n}):
                b = make_gaussian(n, column_count)
                columns = np.asfortranarray(qsvd.to_complex_adjoint(b)[:, :column_count])
                yield Case(
                    f"`{name}`, {n} x {n}, b of {n} x {column_count}",
                    partial(getattr(qsvd, name), factors, b, threads=1),
                    ADJOINT,
                    [make_scipy_call(name, complex_factors, columns)],
                )


def generate_generalized_eigenvalue_cases():
    """Generalised Hermitian eigenvalues. The baseline is the faster of two SciPy drivers."""
    for shape in [(500, 8, 8), (8, 8), (64, 64), (250, 250), (512, 512)]:
        a, b = make_gaussian(*shape, seed=1), make_positive_definite(*shape)
        a = a + qsvd.conj_transpose(a)
        adjoints = to_fortran_adjoint(a), to_fortran_adjoint(b)
        for name in ("eigvalsh", "eigh"):
            drivers = ("gvd", "gvx" if name == "eigh" else "gv")
            baselines = [make_scipy_call(name, *adjoints, driver=d) for d in drivers]
            call = partial(getattr(qsvd, name), a, b, threads=1)
            yield Case(f"`{name}(a, b)`, {format_shape(shape)}", call, ADJOINT, baselines)


def generate_pivoted_qr_cases():
    """QR with column pivoting."""
    for shape in [
        (500, 8, 8),
        (8, 8),
        (32, 32),
        (64, 64),
        (128, 128),
        (300, 300),
        (700, 700),
        (2000, 100),
        (100, 1000),
    ]:
        a = make_gaussian(*shape)
        for mode, scipy_mode in [("reduced", "economic"), ("r", "r")]:
            yield Case(
                f'`qr(a, "{mode}", pivoting=True)`, {format_shape(shape)}',
                partial(qsvd.qr, a, mode, pivoting=True, threads=1),
                ADJOINT,
                [make_scipy_call("qr", to_fortran_adjoint(a), mode=scipy_mode, pivoting=True)],
            )


def generate_determinant_cases():
    """The logarithm of the determinant."""
    for shape in [*BATCH_SHAPES, (8, 8), (32, 32), (128, 128), (300, 300), (1024, 1024)]:
        a = make_gaussian(*shape)
        baseline = partial(np.linalg.slogdet, to_fortran_adjoint(a))
        call = partial(qsvd.slogdet, a, threads=1)
        yield Case(f"`slogdet`, {format_shape(shape)}", call, ADJOINT, [baseline])
