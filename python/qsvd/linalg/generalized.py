"""The generalised Hermitian eigenproblem ``a v = b v w``, for a positive definite b."""

from collections.abc import Iterator

import numpy as np
from numpy.linalg import LinAlgError

from qsvd._native import kernels
from qsvd.linalg.arrays import (
    OVERFLOW_MESSAGE,
    Array,
    describe_matrix,
    is_all_finite,
    require_finite,
)
from qsvd.linalg.dispatch import iterate_used_triangle
from qsvd.linalg.kernel_calls import (
    ResultOverflowError,
    allocate_results,
    broadcast_batches,
    choose_thread_count,
    run_kernel,
)


def compute_generalized_eigh(
    a: Array, b: Array, upper: bool, threads: int | None, *, with_vectors: bool
) -> tuple[Array, Array]:
    """Return the eigenvalues and the eigenvectors, which are n x 0 unless ``with_vectors``."""
    n = a.shape[-2]
    if b.shape[-2] != n:
        raise ValueError(
            f"a is {n} x {n}, but b is {b.shape[-2]} x {b.shape[-2]}. Pass equal sizes."
        )

    def iterate_inputs() -> Iterator[Array]:
        yield from iterate_used_triangle(a, upper)
        yield from iterate_used_triangle(b, upper)

    left, right = (a, b) if a.shape == b.shape else broadcast_batches(a, b)
    threads = choose_thread_count(threads, left.size)
    dtype = np.promote_types(a.dtype, b.dtype)
    w, v = allocate_results(left, dtype, 4, (n,), (n, n if with_vectors else 0, 4))
    if not w.size:
        return w, v
    failed_index = run_kernel(
        kernels.generalized_eigh, iterate_inputs(), left, right, upper, w, v, threads
    )
    if failed_index >= 0:
        require_finite(*iterate_inputs())
        matrix = describe_matrix(failed_index, b.shape[:-3], left.shape[:-3])
        raise LinAlgError(
            f"b must be positive definite. {matrix} is not positive definite. If it is "
            "semidefinite, add a small multiple of the identity."
        )
    if not is_all_finite(w):
        raise ResultOverflowError(OVERFLOW_MESSAGE)
    return w, v
