"""The steps that all solvers share: broadcast batches, call a kernel, and report failures."""

from collections.abc import Callable

import numpy as np
from numpy.linalg import LinAlgError

from qsvd._native import kernels
from qsvd.linalg.arrays import Array, describe_matrix, require_finite
from qsvd.linalg.kernel_calls import (
    ResultOverflowError,
    broadcast_batches,
    choose_thread_count,
    run_kernel,
)


def extract_triangle(a: Array, *, lower: bool, with_diagonal: bool = True) -> Array:
    """Return a copy of the square matrices ``a`` with zeros outside one triangle."""
    mask = np.tri(a.shape[-2], k=0 if with_diagonal else -1, dtype=bool)
    return np.where((mask if lower else mask.T)[..., np.newaxis], a, 0)


def solve_systems(
    kernel: Callable[..., int],
    options: tuple[object, ...],
    a: Array,
    b: Array | None,
    get_used_entries: Callable[[Array], Array],
    singularity_cause: str,
    threads: int | None,
) -> Array:
    """Solve ``a x = b`` with ``kernel``, broadcasting the batch axes and reporting singularity.

    ``kernel(a, b, x, threads, *options)`` returns the index of the first singular matrix, or -1.
    ``singularity_cause`` describes a singular matrix in the error message. ``get_used_entries(a)``
    returns the entries of ``a`` that the kernel reads.
    """
    matrices, rhs = a, a if b is None else b
    x = kernels.allocate_solution(matrices, rhs)
    if x is None:  # The batch shapes differ.
        if a.ndim == 3 and rhs.size:  # Factor a once, with the batch of b as extra columns.
            columns = np.moveaxis(rhs, -3, 0)
            require_finite(rhs)
            b = columns.reshape(len(a), -1, 4)
            x = solve_systems(kernel, options, a, b, get_used_entries, singularity_cause, threads)
            return np.ascontiguousarray(np.moveaxis(x.reshape(columns.shape), 0, -3))
        matrices, rhs = broadcast_batches(a, rhs)
        x = kernels.allocate_solution(matrices, rhs)
        assert x is not None
    threads = choose_thread_count(threads, matrices.size + rhs.size)
    if not x.size:
        return x
    try:
        kernel_rhs = None if b is None else rhs
        singular_index = run_kernel(kernel, (), matrices, kernel_rhs, x, threads, *options)
        if singular_index < 0:
            return x
        matrix = describe_matrix(singular_index, a.shape[:-3], x.shape[:-3])
        raise LinAlgError(f"Singular matrix. {matrix} has {singularity_cause}. Use lstsq or pinv.")
    except (LinAlgError, ResultOverflowError):  # A non-finite input explains either failure.
        require_finite(get_used_entries(a), *([] if b is None else [b]))
        raise
