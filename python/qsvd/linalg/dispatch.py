"""Allocates results and calls the kernels, on arrays that have already been checked."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.linalg import LinAlgError

from qsvd._native import kernels
from qsvd._native.memory import require_memory
from qsvd.linalg.arrays import Array, describe_matrix, require_finite, return_unchanged
from qsvd.linalg.kernel_calls import (
    allocate_results,
    broadcast_batches,
    choose_thread_count,
    run_kernel,
)
from qsvd.linalg.systems import extract_triangle, solve_systems

ZERO_PIVOT = "a zero on the diagonal of its factor"


def _fill_identity(a: Array) -> None:
    if a.size:
        a[...] = 0
        a[..., 0] = np.eye(*a.shape[-3:-1])


def svd(
    a: Array, vectors: str, threads: int | None, *, jacobi: bool = False
) -> tuple[Array, Array, Array]:
    """Return U, S and Vh. ``vectors`` is "none" (U and Vh are empty), "thin" or "full"."""
    threads = choose_thread_count(threads, a.size)
    m, n = a.shape[-3:-1]
    k = m if m < n else n  # In CPython, a call of min takes as long as allocating an array.
    u_column_count, vh_row_count = (
        (0, 0) if vectors == "none" else (k, k) if vectors == "thin" else (m, n)
    )
    dtype = np.float64 if jacobi else a.dtype
    # Without vectors, a very tall or wide matrix is reduced by blockwise QR, which stores only the
    # R factors.
    workspace_copies = 3 if jacobi else 2 if u_column_count else 1 if max(m, n) < 16 * k else 1 / 8
    u, s, vh = allocate_results(
        a, dtype, workspace_copies, (m, u_column_count, 4), (k,), (vh_row_count, n, 4)
    )
    if a.size == 0:
        _fill_identity(u)
        _fill_identity(vh)
        return u, s, vh
    run_kernel(kernels.svd, (a,), a, jacobi, u, s, vh, threads)
    return u, s, vh


def svdvals(a: Array, threads: int | None) -> Array:
    return svd(a, "none", threads)[1]


def shrink(a: Array, tau: Array, threads: int | None) -> Array:
    """Return ``U max(S - tau, 0) Vh``. ``tau`` is float64: a scalar, or of the shape of S."""
    threads = choose_thread_count(threads, a.size)
    (result,) = allocate_results(a, a.dtype, 2, a.shape[-3:])
    if a.size:
        run_kernel(kernels.shrink, (a,), a, tau, result, threads)
    return result


def start_value_map(a: Array, threads: int | None) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Compute the singular values S of ``a``, and defer computing the singular vectors.

    Return ``s``, ``scales`` (..., 1) and ``apply_weights``, where S is ``s * scales``.
    For the SVD ``a = U S Vh``, ``apply_weights(w)`` returns ``a V diag(w) Vh``, and computes only
    the singular vectors up to the last nonzero weight.
    """
    threads = choose_thread_count(threads, a.size)
    require_memory(2 * a.nbytes)
    s, scales, result = allocate_results(a, a.dtype, 1, (min(a.shape[-3:-1]),), (1,), a.shape[-3:])
    if not a.size:
        return s, np.ones_like(scales), lambda _: result
    finish_map = run_kernel(kernels.start_map, (a,), a, s, scales, threads)

    def apply_weights(weights: Array) -> Array:
        run_kernel(finish_map, (a,), weights.astype(np.float64, copy=False), result)
        return result

    return s, scales, apply_weights


def compute_tile_values(tiles: Array, threads: int | None) -> tuple[Array, int]:
    """Return the singular values of square RGB tiles, and a count of tiles.

    The count is of the tiles whose singular values the kernel computed from the Gram matrix A^H A.
    """
    dtype = np.float32 if tiles.dtype == np.float32 else np.float64
    (s,) = allocate_results(tiles, dtype, 1, (tiles.shape[-2],))
    threads = choose_thread_count(threads, tiles.size)
    return s, run_kernel(kernels.tile_values, (tiles,), tiles, s, threads)


def bidiagonalize(a: Array, threads: int | None) -> tuple[Array, Array, Array]:
    """Return ``u``, ``bands`` and ``vh`` of the thin factorisation ``a = U B Vh``.

    The two columns of ``bands`` are the diagonal and the off-diagonal of the bidiagonal B.
    """
    m, n = a.shape[-3:-1]
    k = min(m, n)
    u, bands, vh = allocate_results(a, a.dtype, 2, (m, k, 4), (k, 2), (k, n, 4))
    if a.size:
        run_kernel(
            kernels.bidiagonalize, (a,), a, u, bands, vh, choose_thread_count(threads, a.size)
        )
    return u, bands, vh


def qr(
    a: Array, q_columns: int, threads: int | None, column_indices: Array | None = None
) -> tuple[Array, Array]:
    """Return the first ``q_columns`` columns of Q, and ``max(q_columns, min(m, n))`` rows of R.

    If the C-contiguous int64 array ``column_indices`` is given, the columns are pivoted, and the
    array receives their order.
    """
    m, n = a.shape[-3:-1]
    k = min(m, n)
    q, r = allocate_results(a, a.dtype, 2, (m, q_columns, 4), (max(k, q_columns), n, 4))
    if q_columns > k:
        r[..., k:, :, :] = 0
    if a.size:
        run_kernel(kernels.qr, (a,), a, q, r, column_indices, choose_thread_count(threads, a.size))
    else:
        _fill_identity(q)
        if column_indices is not None:
            column_indices[...] = np.arange(n)
    return q, r


def iterate_used_triangle(a: Array, upper: bool) -> Iterator[Array]:
    """Yield ``a`` with zeros in the components that the Hermitian kernels do not read.

    As a generator, this function runs only if an error message has to locate NaN or infinity.
    """
    n = a.shape[-2]
    is_read = np.stack([np.tri(n, k=k, dtype=bool) for k in (0, -1, -1, -1)], axis=-1)
    yield np.where(is_read, a.swapaxes(-3, -2) if upper else a, 0)


def eigh(
    a: Array, upper: bool, threads: int | None, *, with_vectors: bool, max_vectors: int = 0
) -> tuple[Array, Array]:
    """Return the eigenvalues and the eigenvectors, which are n x 0 unless ``with_vectors``.

    If ``max_vectors`` is positive, only that many of the last eigenvectors are computed.
    """
    threads = choose_thread_count(threads, a.size)
    n = a.shape[-2]
    workspace_copies, column_count = (2, max_vectors or n) if with_vectors else (1, 0)
    w, v = allocate_results(a, a.dtype, workspace_copies, (n,), (n, column_count, 4))
    if a.size:
        run_kernel(kernels.eigh, iterate_used_triangle(a, upper), a, upper, w, v, threads)
    return w, v


def cholesky(a: Array, upper: bool, threads: int | None) -> Array:
    """Return the lower Cholesky factor L, or ``L^H`` if ``upper`` is true."""
    threads = choose_thread_count(threads, a.size)
    (factor,) = allocate_results(a, a.dtype, 1, a.shape[-3:])
    used_entries = iterate_used_triangle(a, upper)
    if not a.size:
        return factor
    failed_index = run_kernel(kernels.cholesky, used_entries, a, upper, factor, threads)
    if failed_index >= 0:
        require_finite(*used_entries)
        raise LinAlgError(
            f"{describe_matrix(failed_index, a.shape[:-3])} is not positive definite. For a "
            "semidefinite matrix, add a small multiple of the identity, or use eigh."
        )
    return factor


def lu(a: Array, threads: int | None) -> tuple[Array, Array, Array]:
    """Return ``row_indices``, L and U, where row i of ``a`` is row ``row_indices[i]`` of L U."""
    threads = choose_thread_count(threads, a.size)
    m, n = a.shape[-3:-1]
    k = min(m, n)
    lower, upper = allocate_results(a, a.dtype, 1, (m, k, 4), (k, n, 4))
    row_indices = np.empty(a.shape[:-2], np.int64)
    if a.size:
        run_kernel(kernels.lu, (a,), a, row_indices, lower, upper, threads)
    else:
        row_indices[...] = np.arange(m)
    return row_indices, lower, upper


def solve(a: Array, b: Array | None, threads: int | None, factors: tuple[Array, ...] = ()) -> Array:
    """Return ``a^-1 b``, or ``a^-1`` if ``b`` is None. Batch axes broadcast.

    ``factors`` are the output arrays of `solve_and_factor`.
    """
    singularity_cause = "columns that are dependent to within rounding"
    return solve_systems(kernels.solve, factors, a, b, return_unchanged, singularity_cause, threads)


def solve_and_factor(
    a: Array, b: Array, threads: int | None, *, with_factors: bool
) -> tuple[Array, ...]:
    """Return ``a^-1 b``, ``lu``, ``pivots`` and ``row_scales``, for equal batch shapes.

    ``lu`` and ``pivots`` are the `qsvd.lu_factor` of the equilibrated matrix ``row_scales * a``.
    The three have no rows unless ``with_factors``, and are unspecified if ``b`` is empty.
    """
    n = a.shape[-2] if with_factors else 0
    packed, row_scales = allocate_results(a, a.dtype, 0, (n, n, 4), (n, 1, 4))
    factors = packed, np.empty(packed.shape[:-2], np.int64), row_scales
    return solve(a, b, threads, factors if with_factors else ()), *factors


def lu_solve(
    packed: Array, b: Array, threads: int | None, *, pivots: Array, adjoint: bool
) -> Array:
    """Return ``A^-1 b``, or ``A^-H b`` if ``adjoint``, from the `qsvd.lu_factor` of A."""
    options = pivots, adjoint
    return solve_systems(
        kernels.lu_solve, options, packed, b, return_unchanged, ZERO_PIVOT, threads
    )


def solve_triangular(
    a: Array, b: Array, threads: int | None, *, lower: bool, adjoint: bool, unit_diagonal: bool
) -> Array:
    """Return ``T^-1 b``, or ``T^-H b`` if ``adjoint``. T is ``a``'s lower or upper triangle."""

    def get_triangle(a: Array) -> Array:
        return extract_triangle(a, lower=lower, with_diagonal=not unit_diagonal)

    options, singularity_cause = (lower, adjoint, unit_diagonal), "a zero on its diagonal"
    return solve_systems(
        kernels.solve_triangular, options, a, b, get_triangle, singularity_cause, threads
    )


def matmul(
    a: Array,
    b: Array,
    threads: int | None,
    *,
    adjoint: bool = False,
    adjoint_b: bool = False,
    fast: bool = True,
    lower_only: bool = False,
) -> Array:
    """Return ``a b``. ``adjoint`` and ``adjoint_b`` conjugate-transpose ``a`` and ``b``.

    Batch axes broadcast. The ``fast`` formula is accurate normwise, not componentwise, which
    suffices for the factors of an SVD or a QR. With ``lower_only``, the entries above the diagonal
    may be left as zero.
    """
    if threads in (None, 1) and not (adjoint_b or lower_only):
        c = kernels.small_product(a, adjoint, b, fast)
        if c is not None:
            return c
    inputs = (a, b)
    if a.shape[:-3] != b.shape[:-3]:
        a, b = broadcast_batches(a, b)
    shape = (*a.shape[:-3], a.shape[-2 if adjoint else -3], b.shape[-3 if adjoint_b else -2], 4)
    dtype = np.promote_types(a.dtype, b.dtype)
    require_memory(math.prod(shape) * dtype.itemsize)
    if a.size == 0 or b.size == 0:
        return np.zeros(shape, dtype)
    c = np.empty(shape, dtype)
    threads = choose_thread_count(threads, a.size + b.size + c.size)
    run_kernel(kernels.matmul, inputs, a, adjoint, b, adjoint_b, c, fast, lower_only, threads)
    return c
