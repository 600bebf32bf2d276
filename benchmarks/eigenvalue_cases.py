"""Cases for `ratios.py`: right eigenvalues, Schur forms and matrix functions."""

from functools import partial

import numpy as np
import scipy.linalg
from adjoint_rivals import make_scipy_call, to_fortran_adjoint
from timing import ADJOINT, Case, format_shape, make_gaussian

import qsvd

SHAPES = [(5, 5), (1000, 2, 2), (1000, 4, 4), (300, 8, 8), (64, 64), (150, 150), (512, 512)]


def generate_schur_cases():
    """General matrices. The baseline is the faster of NumPy and SciPy."""
    for shape in SHAPES:
        a = make_gaussian(*shape)
        adjoint = to_fortran_adjoint(a)
        for name in ("eigvals", "eig", "schur", "hessenberg"):
            baselines = [make_scipy_call(name, adjoint)]
            if hasattr(np.linalg, name):
                baselines.append(partial(getattr(np.linalg, name), adjoint))
            call = partial(getattr(qsvd, name), a, threads=1)
            yield Case(f"`{name}`, {format_shape(shape)}", call, ADJOINT, baselines)


def generate_matrix_function_cases():
    """Matrix functions of matrices with a spectral radius of about 2. The power is 13."""
    for shape in SHAPES:
        a = make_gaussian(*shape) / np.sqrt(shape[-1])
        adjoint = qsvd.to_complex_adjoint(a)
        for name in ("expm", "sqrtm", "logm"):
            # SciPy takes milliseconds for each logarithm, so only a sample of a batch is timed.
            sample = adjoint[:20] if name == "logm" and len(shape) == 3 else adjoint
            yield Case(
                f"`{name}`, {format_shape(shape)}",
                partial(getattr(qsvd, name), a, threads=1),
                ADJOINT,
                [partial(getattr(scipy.linalg, name), sample)],
                len(adjoint) / len(sample),
            )
        call = partial(qsvd.matrix_power, a, 13, threads=1)
        baseline = partial(np.linalg.matrix_power, adjoint, 13)
        yield Case(f"`matrix_power`, {format_shape(shape)}", call, ADJOINT, [baseline])
