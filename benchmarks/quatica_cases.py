"""Cases for `ratios.py`: QuatIca with and without qsvd's patch."""

from functools import partial

import quaternion
import quatica
from entrywise_cases import make_quaternions
from quatica import decomp
from timing import Case, make_positive_definite

import qsvd
from qsvd.compat import quatica as compat


# Only the first call of patch() or unpatch() does work, so the minimum time excludes patching.
def call_patched(call):
    compat.patch()
    return call()


def call_unpatched(call):
    compat.unpatch()
    return call()


def make_solver_case(name, function, *arguments):
    call = partial(function, *arguments)
    return Case(name, partial(call_patched, call), "QuatIca", [partial(call_unpatched, call)])


def generate_solver_cases():
    # tol=0 fixes the iteration count at max_iter, with and without the patch.
    newton_schulz = quatica.NewtonSchulzPseudoinverse(max_iter=10, tol=0)
    for m, n in [(8, 6), (32, 24), (128, 96), (400, 300)]:
        a = make_quaternions(m, n)
        yield make_solver_case(f"Newton-Schulz, {m} x {n}", newton_schulz.compute, a)
    a, b = make_quaternions(64, 64) + 30 * quatica.quat_eye(64), make_quaternions(64, 1)
    for preconditioner in ("none", "left_lu"):
        gmres = quatica.QGMRESSolver(preconditioner=preconditioner)
        name = f"Q-GMRES, 64 x 64, preconditioner `{preconditioner}`"
        yield make_solver_case(name, gmres.solve, a, b)
    compat.unpatch()


def generate_function_cases():
    a = make_quaternions(128, 128)
    hermitian = quaternion.as_quat_array(make_positive_definite(128, 128))
    for function, *arguments in [
        (quatica.quat_matmat, a, a),
        (quatica.quat_frobenius_norm, a),
        (quatica.det, a, "Dieudonne"),
        (decomp.quaternion_lu, a),
        (decomp.tridiagonalize, hermitian),
        (decomp.quaternion_eigendecomposition, hermitian),
        (decomp.quaternion_eigenvalues, hermitian),
        (decomp.chol_quat_dense, hermitian),
        (decomp.solve_chol_quat_dense, qsvd.cholesky(hermitian), a[:, 0]),
    ]:
        yield Case(
            f"`compat.quatica.{function.__name__}`, 128 x 128",
            partial(getattr(compat, function.__name__), *arguments),
            "QuatIca",
            [partial(function, *arguments)],
        )


def generate_quatica_cases():
    """QuatIca's solvers under `patch()`, and qsvd's replacements for QuatIca's functions."""
    yield from generate_solver_cases()
    yield from generate_function_cases()
