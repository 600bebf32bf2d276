"""Runs the CPU kernels of `qsvd.linalg` on tensors of any device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from qsvd.linalg.arrays import Array
from qsvd.linalg.scaling import compute_max_abs, scale_by_exponent, scale_to_safe_range


@np.errstate(all="ignore")  # PyTorch does not warn of NaN or infinity.
def call_on_host(function: Callable[..., Any], *tensors: Tensor, threads: int | None) -> Any:
    """Return ``function(*arrays, threads=...)``, an array or a tuple, on the tensors' device.

    If ``threads`` is None, ``torch.get_num_threads()`` is used.
    """
    threads = torch.get_num_threads() if threads is None else threads
    results = function(*[tensor.numpy(force=True) for tensor in tensors], threads=threads)
    if isinstance(results, tuple):
        return tuple([_to_tensor(array, tensors[0]) for array in results])
    return _to_tensor(results, tensors[0])


def _to_tensor(array: Array, like: Tensor) -> Tensor:
    tensor = torch.from_numpy(np.asarray(array, order="C"))
    return tensor if like.is_cpu else tensor.to(like.device)


def propagate_non_finite(function: Callable[..., Array], *operands: Array) -> Array:
    """Return ``function(*operands)``, for a multilinear function, propagating NaN and infinity.

    Mixed-precision loss scaling checks the gradients for NaN and infinity. So a result that
    overflows is infinite, and a result matrix is all NaN if its operands are not finite.
    """
    try:
        return function(*operands)
    except LinAlgError:
        raise
    except ValueError:
        is_finite = np.all([np.isfinite(compute_max_abs(x)) for x in operands], axis=0)
        pairs = [scale_to_safe_range(np.where(is_finite, x, 0)) for x in operands]
        result = function(*(operand for operand, _ in pairs))
        exponent = np.sum([exponent for _, exponent in pairs], axis=0)
        return np.where(is_finite, scale_by_exponent(result, exponent), np.nan)


def solve_on_host(
    solver: Callable[..., Array], a: Tensor, b: Tensor, check_finite: bool, threads: int | None
) -> Tensor:
    """Return ``solver(a, b, threads)``. Without ``check_finite``, NaN in ``b`` propagates."""

    def solve_arrays(matrices: Array, rhs: Array, threads: int) -> Array:
        solve = partial(solver, matrices, threads=threads)
        return solve(rhs) if check_finite else propagate_non_finite(solve, rhs)

    x: Tensor = call_on_host(solve_arrays, a, b, threads=threads)
    return x
