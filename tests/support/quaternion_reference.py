"""Reference quaternion arithmetic in NumPy, independent of qsvd, and checks of SVD accuracy."""

from contextlib import contextmanager

import numpy as np

from qsvd._native import kernels

# Tuning parameters that select each code path of the kernels for small matrices.
_BLOCKED = {
    "max_lane_entries": 0,
    "bidiagonal_block_crossover": 1,
    "reflector_block_crossover": 1,
    "tridiagonal_block_crossover": 1,
    "triangular_block_crossover": 1,
    "max_split_width": 20,
    "gram_crossover_entries": 0,
    "panel_width": 3,
    "compact_reflectors_min_size": 1,
    "chunk_size": 4,
    "bisection_crossover": 1,
    "divide_and_conquer_crossover": 1,
    "jacobi_precondition_min_cols": 2,
    "jacobi_block_size": 2,
    "early_deflation_crossover": 4,
    "rows_per_bulge": 3,
    "max_conversion_percent": 10**6,
}
KERNEL_PATHS = {
    "default": ("householder", {}),
    "lanes": ("householder", {"lane_entries_per_matrix": 20000, "max_lane_entries": 20000}),
    "blocked": ("householder", _BLOCKED),
    "strips": (
        "householder",
        {
            "qr_first_percent_values": 101,
            "qr_first_percent_vectors": 101,
            "strip_entries": 1,
            "two_stage_crossover": 1,
            "chunk_size": 20,
            "lapack_min_size": 1,
            "bisection_crossover": 10**6,
        },
    ),
    "jacobi": ("jacobi", {}),
    "jacobi-lanes": ("jacobi", {"lane_entries_per_matrix": 20000, "max_lane_entries": 20000}),
    "jacobi-blocked": ("jacobi", _BLOCKED),
    "jacobi-plain": ("jacobi", {"jacobi_precondition_min_cols": 10**6}),
}


@contextmanager
def override_tuning(**values):
    """Set the kernels' tuning parameters for the duration of a ``with`` block."""
    previous_values = {
        name: kernels.exchange_tuning_parameter(name, value) for name, value in values.items()
    }
    try:
        yield
    finally:
        for name, value in previous_values.items():
            kernels.exchange_tuning_parameter(name, value)


def to_adjoint(a):
    a = np.asarray(a, dtype=np.float64)
    p, q = a[..., 0] + 1j * a[..., 1], a[..., 2] + 1j * a[..., 3]
    return np.block([[p, q], [-q.conj(), p.conj()]])


def from_adjoint(c):
    p, q = np.split(c[..., : c.shape[-2] // 2, :], 2, axis=-1)
    return np.stack([p.real, p.imag, q.real, q.imag], axis=-1)


def multiply_matrices(*factors):
    result = to_adjoint(factors[0])
    for factor in factors[1:]:
        result = result @ to_adjoint(factor)
    return from_adjoint(result)


def conjugate_transpose(a):
    return a.swapaxes(-3, -2) * [1, -1, -1, -1]


def embed_real(matrix):
    return np.asarray(matrix, dtype=np.float64)[..., None] * [1, 0, 0, 0]


def compute_reference_svdvals(a):
    return np.linalg.svd(to_adjoint(a), compute_uv=False)[..., ::2]


def make_gaussian(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal((*shape, 4))


def make_unitary(n, seed=0):
    """Return a random unitary matrix: the polar factor of a Gaussian matrix's complex adjoint."""
    u, _, vh = np.linalg.svd(to_adjoint(make_gaussian(n, n, seed=seed)))
    return from_adjoint(u @ vh)


def make_from_spectrum(values, row_count=None, seed=0):
    n = len(values)
    return multiply_matrices(
        make_unitary(row_count or n, seed)[:, :n],
        embed_real(np.diag(values)),
        make_unitary(n, seed + 1),
    )


def compute_norm(a):
    return np.sqrt(np.square(a).sum(axis=(-3, -2, -1)))


def compute_orthonormality_error(columns):
    gram = multiply_matrices(conjugate_transpose(columns), columns) - embed_real(
        np.eye(columns.shape[-2])
    )
    return np.abs(gram).max(initial=0)


def compute_svd_errors(a, u, s, vh):
    """Return the residual, unitarity and singular value errors, in units of max(m, n) epsilon."""
    max_abs = np.abs(a).max(axis=(-3, -2, -1), keepdims=True).astype(np.float64)
    max_abs[max_abs == 0] = 1
    a, values = a / max_abs, s / max_abs[..., 0, 0]
    k = s.shape[-1]
    reconstructed = multiply_matrices(u[..., :k, :] * values[..., None, :, None], vh[..., :k, :, :])
    expected = compute_reference_svdvals(a)
    errors = {
        "residual": (compute_norm(reconstructed - a) / np.maximum(compute_norm(a), 1)).max(),
        "U": compute_orthonormality_error(u),
        "V": compute_orthonormality_error(conjugate_transpose(vh)),
        "values": (np.abs(values - expected) / np.maximum(expected[..., :1], 1)).max(),
    }
    scale = max(*a.shape[-3:-1], 2) * np.finfo(s.dtype).eps
    return {name: float(error / scale) for name, error in errors.items()}


def compute_shrink_error(a, factors, tau, result):
    """Return the error of ``result`` relative to the norm of ``a``, in units of max(m, n) epsilon.

    ``factors`` is an SVD of ``a`` that has passed `assert_valid_svd`. NumPy's SVD is too inaccurate
    to be the reference for tiny matrices.
    """
    max_abs = np.abs(a).max(axis=(-3, -2, -1), keepdims=True).astype(np.float64)
    max_abs[max_abs == 0] = 1
    u, s, vh = factors
    k, shrunk_values = s.shape[-1], np.maximum(s - tau, 0) / max_abs[..., 0, 0]
    expected = multiply_matrices(
        u[..., :k, :] * shrunk_values[..., None, :, None], vh[..., :k, :, :]
    )
    error = compute_norm(result / max_abs - expected) / np.maximum(compute_norm(a / max_abs), 1)
    return float(error.max() / (max(*a.shape[-3:-1], 2) * np.finfo(result.dtype).eps))


def assert_valid_svd(a, u, s, vh):
    assert u.dtype == s.dtype == vh.dtype == a.dtype
    assert (s >= 0).all()
    assert (np.diff(s) <= 0).all()
    errors = compute_svd_errors(a, u, s, vh)
    assert all(error < 8 for error in errors.values()), errors
