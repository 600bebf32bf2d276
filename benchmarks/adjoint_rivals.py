"""Shared by the benchmark scripts: NumPy's and SciPy's calls on the complex adjoint."""

from functools import partial

import numpy as np
import scipy.linalg

import qsvd


def make_scipy_call(name, *arguments, **options):
    return partial(getattr(scipy.linalg, name), *arguments, check_finite=False, **options)


def to_fortran_adjoint(a):
    """Return the complex adjoint in column-major order, so that LAPACK need not transpose it."""
    return qsvd.to_complex_adjoint(a).swapaxes(-1, -2).copy().swapaxes(-1, -2)


def list_adjoint_orientations(a):
    """Return the complex adjoint of `a`, and also its transpose if `a` is wide."""
    adjoint = qsvd.to_complex_adjoint(a)
    return [adjoint] if a.shape[-3] >= a.shape[-2] else [adjoint, adjoint.swapaxes(-1, -2)]


def make_adjoint_svd_calls(a, compute_uv):
    """Return NumPy's and SciPy's SVD calls. For float32 input, only SciPy stays in float32."""
    functions = [np.linalg.svd, partial(scipy.linalg.svd, check_finite=False)]
    return [
        partial(svd, adjoint, full_matrices=False, compute_uv=compute_uv)
        for adjoint in list_adjoint_orientations(a)
        for svd in functions
    ]


def shrink_by_svd(adjoint, tau, svd=np.linalg.svd):
    """Return the upper half of the rows of U max(S - tau, 0) V^H, where `adjoint` = U S V^H."""
    u, s, vh = svd(adjoint, full_matrices=False)
    tau = np.repeat(tau(s[..., ::2]), 2, axis=-1) if callable(tau) else tau
    rank = np.max((s > tau).sum(axis=-1))
    upper_u = u[..., : adjoint.shape[-2] // 2, :rank]
    return upper_u * np.maximum(s - tau, 0)[..., None, :rank] @ vh[..., :rank, :]


def shrink_by_gram(adjoint, tau):
    """Compute `shrink_by_svd` for a tall `adjoint`, from its Gram matrix's eigendecomposition."""
    eigenvalues, v = np.linalg.eigh(adjoint.conj().mT @ adjoint)
    weights = np.maximum(1 - tau / np.sqrt(np.maximum(eigenvalues, 1e-300)), 0)
    zero_count = np.min((weights == 0).sum(axis=-1))
    v, weights = v[..., zero_count:], weights[..., None, zero_count:]
    return adjoint[..., : adjoint.shape[-2] // 2, :] @ (v * weights) @ v.conj().mT
