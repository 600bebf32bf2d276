"""Slices, triangles and scaling of matrices, and tolerances for equal or zero singular values."""

import torch
from torch import Tensor

from qsvd.linalg.rank import ENTRY_ERROR_EPSILONS
from qsvd.torch.primitives.triangles import add_weighted_adjoint

# The relative error allowed for an input matrix that was itself computed in float64.
_CONSTRUCTION_ERROR = 16 * torch.finfo(torch.float64).eps


def take_range(x: Tensor, axis: int, start: int, stop: int | None = None) -> Tensor:
    """Slice one axis. Unlike indexing, `narrow` is supported by ``jacobian(vectorize=True)``."""
    size = x.shape[axis]
    length = (size if stop is None else stop) - start
    return x if length == size else x.narrow(axis, start, length)


def scale_entries(a: Tensor, factors: Tensor) -> Tensor:
    """Multiply each quaternion by a real number."""
    return a * factors.unsqueeze(-1)


def scale_columns(a: Tensor, factors: Tensor) -> Tensor:
    return scale_entries(a, factors.unsqueeze(-2))


def compute_hermitian_part(a: Tensor) -> Tensor:
    return add_weighted_adjoint(a, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


def compute_skew_part(a: Tensor) -> Tensor:
    return add_weighted_adjoint(a, (0.5, 0.5, 0.5), (-0.5, -0.5, -0.5))


def mirror_lower_triangle(a: Tensor, weight: float = 1.0) -> Tensor:
    """Return ``weight`` times the Hermitian matrix with the lower triangle of ``a``."""
    weights = weight, weight / 2, 0.0
    return add_weighted_adjoint(a, weights, weights)


def fold_hermitian_gradient(g: Tensor) -> Tensor:
    """Convert the gradient ``g`` in a Hermitian matrix to the gradient in its lower triangle.

    The result is twice the strict lower triangle of ``g``, plus its real diagonal.
    """
    return add_weighted_adjoint(g, (2.0, 0.5, 0.0), (0.0, 0.5, 0.0))


def add_real_diagonal(a: Tensor, values: Tensor) -> Tensor:
    n = a.shape[-2]
    indices = torch.arange(n, device=a.device) * (4 * n + 4)
    return a.reshape(*a.shape[:-3], 4 * n * n).index_add(-1, indices, values).view(a.shape)


def get_real_diagonal(a: Tensor) -> Tensor:
    return a.select(-1, 0).diagonal(0, a.ndim - 3, a.ndim - 2)


def compute_pair_differences(x: Tensor) -> Tensor:
    """Return ``x[i] - x[j]`` in row i and column j."""
    return x.unsqueeze(-1) - x.unsqueeze(-2)


def compute_pair_sums(x: Tensor) -> Tensor:
    return x.unsqueeze(-1) + x.unsqueeze(-2)


def divide_entries(a: Tensor, divisors: Tensor, is_omitted: Tensor) -> Tensor:
    """Divide each quaternion by a real number, but give zero where ``is_omitted``."""
    return a / torch.where(is_omitted, torch.inf, divisors).unsqueeze(-1)


def compute_tie_tolerance(s: Tensor) -> Tensor:
    """Return the tolerance within which two singular values or eigenvalues in ``s`` are equal.

    It bounds the change in ``s`` from rounding the matrix entries, and has shape (..., 1).
    """
    limits, s = torch.finfo(s.dtype), s.detach()
    scale = torch.linalg.vector_norm(s, torch.inf, -1, keepdim=True).clamp(min=limits.tiny)
    norm: Tensor = torch.linalg.vector_norm(s / scale, dim=-1, keepdim=True)
    return torch.mul(norm * (ENTRY_ERROR_EPSILONS * limits.eps + _CONSTRUCTION_ERROR), scale)


def find_zero_values(s: Tensor, tie_tolerance: Tensor, longer_side: int) -> Tensor:
    """Return the mask of the singular values that are zero to within rounding error."""
    return s <= tie_tolerance.add(s[..., :1], alpha=longer_side * torch.finfo(s.dtype).eps)
