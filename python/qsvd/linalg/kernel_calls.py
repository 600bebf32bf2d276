"""The steps of every kernel call: allocate results, choose a thread count, translate errors."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from qsvd._native import kernels, resolve_threads
from qsvd.linalg.arrays import OVERFLOW_MESSAGE, Array, require_finite

# For an array of fewer floats than this, querying the core count costs more than threads save.
_MIN_THREADED_SIZE = 2**14

_Result = TypeVar("_Result")


class ResultOverflowError(ValueError):
    """The inputs of a kernel are finite, but an intermediate sum or the result overflows."""


# allocate_results(a, dtype, workspace_copies, *shapes) returns, for each of `shapes`, an
# uninitialised array with the batch axes of `a`. Its memory check includes the kernel's workspace,
# of `workspace_copies` times one matrix.
allocate_results = kernels.allocate_results


def run_kernel(kernel: Callable[..., _Result], inputs: Iterable[Array], *arguments: Any) -> _Result:
    """Return ``kernel(*arguments)``, translating its `NotFinite` exception.

    The new error names the non-finite matrix in ``inputs``, or reports overflow if there is none.
    """
    try:
        return kernel(*arguments)
    except kernels.NotFinite:
        require_finite(*inputs)
        raise ResultOverflowError(OVERFLOW_MESSAGE) from None


def choose_thread_count(threads: int | None, size: int, min_size: int = _MIN_THREADED_SIZE) -> int:
    """Return the user's limit ``threads``, or by default 1 if ``size`` is below ``min_size``."""
    return 1 if threads is None and size < min_size else resolve_threads(threads)


def broadcast_batch_shapes(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        raise ValueError(
            f"The batch shapes {first} and {second} cannot be broadcast together."
        ) from None


def broadcast_batches(a: Array, b: Array) -> tuple[Array, Array]:
    """Return views of the matrices ``a`` and ``b`` with the same batch axes."""
    batch_shape = broadcast_batch_shapes(a.shape[:-3], b.shape[:-3])
    a = np.broadcast_to(a, batch_shape + a.shape[-3:])
    return a, np.broadcast_to(b, batch_shape + b.shape[-3:])


def broadcast_with_vectors(a: Array, vectors: Array) -> tuple[Array, Array]:
    """Return the matrices ``a`` and the real ``vectors`` with the same batch axes and dtype."""
    dtype = np.promote_types(a.dtype, vectors.dtype)
    columns = vectors.astype(dtype, copy=False)[..., np.newaxis, np.newaxis]
    a, columns = broadcast_batches(a.astype(dtype, copy=False), columns)
    return a, columns[..., 0, 0]
