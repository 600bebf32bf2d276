"""Gradient terms for the phase convention, and for the extra columns of full U, V and Q."""

import torch
from torch import Tensor

from qsvd.torch.gradients.matrices import compute_skew_part, take_range
from qsvd.torch.primitives.checks import reject_if
from qsvd.torch.primitives.hamilton import get_constant
from qsvd.torch.primitives.products import multiply_matrices


def compute_phase_rates(q: Tensor, gq: Tensor, threads: int | None) -> Tensor:
    """Return ``Im(q^H gq)`` for each column: the loss's derivative in that column's phase."""
    columns, gradients = (x.transpose(-3, -2).unsqueeze(-2) for x in (q, gq))
    products = multiply_matrices(columns, gradients, threads, adjoint_a=True)
    return products.reshape(*products.shape[:-3], 4) * get_constant((0, 1, 1, 1), q)


def add_phase_gradient(v: Tensor, gv: Tensor, rates: Tensor) -> Tensor:
    """Return ``gv`` plus the term for the phase convention, which keeps each pivot of ``v`` real.

    The pivot ``v_p`` of a column is its first entry above ``0.1 / sqrt(n)``. To keep the pivot
    real, the column's phase changes by ``-Im(dv_p) / v_p``. ``rates`` holds the loss's derivatives
    in the phases, from `compute_phase_rates`.
    """
    real_parts = v.narrow(-1, 0, 1)
    _, pivot_rows = (real_parts > 0.1 / v.shape[-3] ** 0.5).max(-3, keepdim=True)
    terms = -rates.unsqueeze(-3) / real_parts.gather(-3, pivot_rows)
    return gv.scatter_add(-3, pivot_rows.expand_as(terms), terms)


def require_span_only(q: Tensor, gq: Tensor, k: int, remedy: str, threads: int | None) -> Tensor:
    """Return the gradient ``gq``, after checking the columns of ``q`` from index ``k`` on.

    Those columns are an arbitrary basis of their span, so raise ValueError if the loss depends on
    the choice of basis.
    """
    added, added_gradient = take_range(q, -2, k), take_range(gq, -2, k)
    rates = compute_skew_part(multiply_matrices(added, added_gradient, threads, adjoint_a=True))
    rate, size = (x.abs().amax((-3, -2, -1)) for x in (rates, added_gradient))
    message = (
        f"The loss depends on the choice of the vectors after the first min(m, n), which is "
        f"arbitrary and has no gradient. Use only their span, or pass {remedy}."
    )
    return reject_if(rate > torch.finfo(q.dtype).eps ** (1 / 3) * size, message, gq)


def reduce_to_thin_gradient(q: Tensor, gq: Tensor, k: int, threads: int | None) -> Tensor:
    """Convert the gradient ``gq`` in all columns of ``q`` to a gradient in the first ``k``.

    Let Q be the first ``k`` columns and N the other columns. N stays orthogonal to Q, so the span
    of N changes by ``dN = -Q dQ^H N``.
    """
    if q.shape[-2] == k:
        return gq
    thin, added = take_range(q, -2, 0, k), take_range(q, -2, k)
    coefficients = multiply_matrices(take_range(gq, -2, k), thin, threads, adjoint_a=True)
    return take_range(gq, -2, 0, k) - multiply_matrices(added, coefficients, threads)
