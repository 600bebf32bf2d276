"""Quaternion products in PyTorch's own operations, for every device and dtype.

Component q of ``a b`` is the sum over p of ``a[p] * _SIGNS[p][q] * b[p ^ q]``, where ``^`` is XOR.
So expanding each entry of ``b`` to a real 4 x 4 block turns a quaternion matrix product into one
real matrix product.
"""

from typing import Any

import torch
from torch import Tensor

from qsvd.torch.primitives.operator import is_plain_tensor

_SIGNS = ((1, 1, 1, 1), (-1, 1, -1, 1), (-1, 1, 1, -1), (-1, -1, 1, 1))
_CONJUGATE_SIGNS = (1, -1, -1, -1)
_FLAT_SIGNS = tuple(sign for row in _SIGNS for sign in row)
_FLAT_INDICES = tuple(p ^ q for p in range(4) for q in range(4))


def _make_expansion(conjugate_a: bool, conjugate_b: bool) -> tuple[tuple[int, ...], ...]:
    """Return the 4 x 16 matrix that maps an entry of ``b`` to its block."""
    a_signs = _CONJUGATE_SIGNS if conjugate_a else (1,) * 4
    b_signs = _CONJUGATE_SIGNS if conjugate_b else (1,) * 4
    return tuple(
        tuple(
            (r == p ^ q) * _SIGNS[p][q] * a_signs[p] * b_signs[r]
            for p in range(4)
            for q in range(4)
        )
        for r in range(4)
    )


_EXPANSIONS = [[_make_expansion(a, b) for b in (False, True)] for a in (False, True)]
_MAX_CACHED_CONSTANTS = 1024
_constants: dict[tuple[Any, ...], Tensor] = {}


def get_constant(values: tuple[Any, ...], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Return ``values`` on the device of ``like``, and by default in its dtype.

    The tensor is cached, because a copy to a GPU synchronises, and cannot be captured in a graph.
    """
    dtype = dtype or like.dtype
    if not is_plain_tensor(like) or torch._C._get_tracing_state():
        return torch.tensor(values, dtype=dtype, device=like.device)
    key = (values, dtype, like.device)
    if (constant := _constants.get(key)) is None:
        with torch.inference_mode(False):
            constant = torch.tensor(values, dtype=dtype, device=like.device)
        if type(constant) is Tensor and len(_constants) < _MAX_CACHED_CONSTANTS:
            _constants[key] = constant
    return constant


def conjugate(a: Tensor) -> Tensor:
    signs = get_constant(_CONJUGATE_SIGNS, a)
    # On the CPU, expand `signs` to a whole matrix row: PyTorch's inner loop then covers a row
    # instead of four components, which is three times as fast.
    return a * (signs.expand(a.shape[-2:]).contiguous() if a.is_cpu else signs)


def conjugate_transpose(a: Tensor) -> Tensor:
    return conjugate(a).transpose(-3, -2)


def multiply_entries(a: Tensor, b: Tensor) -> Tensor:
    """Return the product of each pair of entries. The operands broadcast."""
    indices = get_constant(_FLAT_INDICES, b, torch.int64).expand(*b.shape[:-1], 16)
    blocks = b.gather(-1, indices) * get_constant(_FLAT_SIGNS, b)
    terms = a.unsqueeze(-1) * blocks.reshape(*b.shape, 4)
    return terms.sum(-2, dtype=terms.dtype)


def multiply_matrices(
    a: Tensor, b: Tensor, adjoint_a: bool = False, adjoint_b: bool = False
) -> Tensor:
    """Return ``a b``. ``adjoint_a`` and ``adjoint_b`` conjugate-transpose ``a`` and ``b``.

    Batch axes broadcast.
    """
    blocks = (b @ get_constant(_EXPANSIONS[adjoint_a][adjoint_b], b)).reshape(*b.shape, 4)
    left = a.transpose(-3, -2) if adjoint_a else a
    right = (blocks.transpose(-4, -3) if adjoint_b else blocks).transpose(-3, -2)
    k, n = right.shape[-4], right.shape[-2]
    left = left.reshape(*left.shape[:-2], 4 * k)
    product = left @ right.reshape(*right.shape[:-4], 4 * k, 4 * n)
    return product.reshape(*product.shape[:-1], n, 4)
