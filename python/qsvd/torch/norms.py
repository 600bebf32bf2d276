"""Vector and matrix norms."""

from typing import cast

import numpy as np
import torch
from torch import Tensor

from qsvd import linalg
from qsvd.linalg.norms import NormOrder
from qsvd.torch.factorizations import svdvals
from qsvd.torch.primitives.products import compute_euclidean_norm
from qsvd.torch.tensors import TensorLike, as_quaternions, move_axes

_MATRIX_ORDERS = (None, "fro", "f", "nuc", 1, -1, 2, -2, np.inf, -np.inf)


def norm(
    x: TensorLike,
    ord: NormOrder = None,
    axis: int | tuple[int, int] | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Return the norm of a vector, or of each matrix.

    Where the norm is not differentiable, the gradient is a subgradient.

    Parameters
    ----------
    x : tensor of shape (n, 4) or (..., m, n, 4)
    ord, axis, keepdims
        As in `qsvd.norm`. The component axis is not counted.

    Returns
    -------
    tensor of shape (...)

    Examples
    --------
    >>> import torch
    >>> norm(torch.tensor([[[3.0, 0, 0, 0], [0, 0, 0, 4]]]), "nuc")
    tensor(5.)
    """
    tensor = as_quaternions(x)
    tensor = tensor.unsqueeze(0) if tensor.ndim == 1 else tensor
    axis_count = tensor.ndim - 1
    selected = axis if axis is not None else -1 if axis_count == 1 else (-2, -1)
    selected_axes = tuple(selected) if isinstance(selected, tuple | list) else (selected,)
    axes = [index % axis_count for index in selected_axes if -axis_count <= index < axis_count]
    is_valid_order = ord in _MATRIX_ORDERS if len(axes) == 2 else not isinstance(ord, str)
    if not (is_valid_order and len(set(axes)) == len(selected_axes) in (1, 2)):
        linalg.norm(np.ones((1,) * axis_count + (4,)), ord, axis)  # Raises the argument error.

    moved = move_axes(tensor, tuple(axes), tuple(range(axis_count - len(axes), axis_count)))
    if ord in (None, "fro", "f") or (ord == 2 and len(axes) == 1):
        result = compute_euclidean_norm(moved.flatten(-1 - len(axes)))
    elif len(axes) == 2:
        result = _compute_matrix_norm(moved, ord)
    else:
        result = _compute_vector_norm(compute_euclidean_norm(moved), cast(float, ord))
    if keepdims:
        for index in sorted(axes):
            result = result.unsqueeze(index)
    return result


def _compute_matrix_norm(a: Tensor, ord: NormOrder) -> Tensor:
    if ord == "nuc":
        return svdvals(a).sum(-1)
    if ord in (2, -2):
        terms = svdvals(a)
    else:
        terms = compute_euclidean_norm(a).sum(-2 if ord in (1, -1) else -1)
    return _compute_vector_norm(terms, np.inf if ord in (1, 2, np.inf) else -np.inf)


def _compute_vector_norm(moduli: Tensor, p: float) -> Tensor:
    if p == 1 or (p > 0 and moduli.shape[-1] == 0):
        return moduli.sum(-1)
    if p == 0:
        return (moduli != 0).sum(-1).to(moduli.dtype)
    extremes = moduli.amax(-1) if p > 0 else moduli.amin(-1)
    if abs(p) == np.inf:
        return extremes
    # Dividing by the dominant modulus prevents the p-th powers from overflowing.
    scales = torch.where(extremes > 0, extremes, 1).detach()
    norms: Tensor = torch.linalg.vector_norm(moduli / scales.unsqueeze(-1), p, -1)
    return norms * scales
