"""Square matrices on which eigenvalue algorithms stall, lose accuracy or lose eigenvectors."""

import numpy as np
from scipy.linalg import block_diag, companion, hadamard

from quaternion_reference import (
    conjugate_transpose,
    embed_real,
    from_adjoint,
    make_gaussian,
    make_unitary,
    multiply_matrices,
    to_adjoint,
)


def embed_complex(matrix):
    matrix = np.asarray(matrix, dtype=complex)
    return np.stack([matrix.real, matrix.imag, 0 * matrix.real, 0 * matrix.real], axis=-1)


def rotate_unitarily(a, seed=0):
    q = make_unitary(len(a), seed)
    return multiply_matrices(q, a, conjugate_transpose(q))


def make_diagonalizable(eigenvalues, condition=10, seed=0):
    """Return a dense matrix with ``eigenvalues``, whose eigenvectors have about ``condition``."""
    n = len(eigenvalues)
    basis = make_unitary(n, seed) * np.geomspace(1, condition, n)[:, None]
    basis = to_adjoint(multiply_matrices(basis, make_unitary(n, seed + 1)))
    values = np.concatenate([eigenvalues, np.conj(eigenvalues)])
    product = basis * values @ np.linalg.inv(basis)
    return from_adjoint(product)


def make_diagonalizable_cases(n, seed=0):
    """Return matrices with well-conditioned eigenvectors, by name."""
    gaussian, index = make_gaussian(n, n, seed=seed), np.arange(n)
    cycle, real = np.roll(np.eye(n), 1, axis=0), gaussian[..., 0]
    rotations = block_diag(*[[[0, 1], [-1, 0]]] * (n // 2), *[[[1]]] * (n % 2))
    orthogonal = np.linalg.qr(real).Q
    phases = gaussian / np.linalg.norm(gaussian, axis=-1, keepdims=True)
    return {
        "gaussian": gaussian,
        "real": embed_real(real),
        "complex": gaussian * [1, 1, 0, 0],
        "pure": gaussian * [0, 1, 1, 1],
        "real times j": real[..., None] * [0, 0, 1, 0],
        "hermitian": gaussian + conjugate_transpose(gaussian),
        "skew-hermitian": gaussian - conjugate_transpose(gaussian),
        "unitary": make_unitary(n, seed),
        "orthogonal": embed_real(orthogonal),
        "cyclic permutation": embed_real(cycle),
        "cycle times k": cycle[..., None] * [0, 0, 0, 1],
        "cycle of phases": cycle[..., None] * phases,
        "permutation": embed_real(np.eye(n)[np.argsort(real[0])]),
        "reversal": embed_real(np.eye(n)[::-1]),
        "path graph": embed_real(np.eye(n, k=1) + np.eye(n, k=-1)),
        "skew path graph": embed_real(np.eye(n, k=1) - np.eye(n, k=-1)),
        "zeros": np.zeros((n, n, 4)),
        "identity": embed_real(np.eye(n)),
        "constant color": np.ones((n, n, 1)) * [0, 0.8, 0.3, 0.1],
        "rank 2": multiply_matrices(gaussian[:, :2], make_gaussian(n, n, seed=seed + 1)[:2]),
        "real eigenvalues": make_diagonalizable(index + 1.0, seed=seed),
        "repeated real": make_diagonalizable(index % 3 - 1.0, seed=seed),
        "repeated complex": make_diagonalizable(index % 2 + 2j, seed=seed),
        "one class": make_diagonalizable(np.full(n, 1 + 1j), seed=seed),
        "rotated identity": rotate_unitarily(embed_real(np.eye(n)), seed),
        "repeated rotations": embed_real(orthogonal @ rotations @ orthogonal.T),
        **{
            f"cluster of width {width:g}": make_diagonalizable(
                1j + width * (real[0] + 1j * real[-1]), 1, seed
            )
            for width in (1e-4, 1e-6, 1e-9, 1e-14)
        },
    }


def make_ill_conditioned_cases(n, seed=0):
    """Return matrices that are defective, strongly nonnormal or graded, by name."""
    gaussian, shift = make_gaussian(n, n, seed=seed), np.eye(n, k=1)
    grades = np.geomspace(1, 1e-14, n)
    upper = gaussian * np.tri(n).T[..., None]
    corner = np.eye(n, k=1 - n)
    swaps = block_diag(*[[[0, 1], [1, 0]]] * n)[:n, :n]
    return {
        "jordan": embed_real(np.eye(n) + shift),
        "lower jordan": embed_complex(1j * np.eye(n) + shift.T),
        "rotated jordan": rotate_unitarily(embed_complex((1 + 1j) * np.eye(n) + shift), seed),
        "rotated nilpotent": rotate_unitarily(embed_real(shift), seed),
        "perturbed jordan": embed_real(np.eye(n) + shift + 1e-30 * corner),
        "weakly coupled swaps": embed_real(swaps + 1e-9 * np.roll(np.eye(n), 1, axis=0)),
        "triangular": upper,
        "nearly triangular": 100 * upper + 1e-20 * gaussian,
        "companion": embed_real(companion(np.poly(np.ones(n)) if n < 30 else np.ones(n + 1))),
        "grcar": embed_real(sum(np.eye(n, k=k) for k in range(4)) - shift.T),
        "graded rows": gaussian * grades[:, None, None],
        "graded upward": gaussian * grades[::-1, None, None] * grades[::-1, None],
        "unbalanced": gaussian * (grades[:, None] / grades)[..., None],
        "sparse": gaussian * (abs(gaussian[..., :1]) < 2 / n),
        "ternary": np.round(gaussian / 3),
        "hadamard": embed_real(hadamard(2 ** n.bit_length())[:n, :n]),
    }
