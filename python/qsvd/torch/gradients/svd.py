"""The gradients of the SVD and of the Hermitian eigendecomposition, from those of their factors.

With ``J = U^H gU`` and ``K = V^H gV``, and entrywise quotients, the gradient of the SVD is

    U (skew(J + K) / (s_j - s_i) + skew(J - K) / (s_j + s_i) + diag(gS)) V^H
        + (I - U U^H) gU S^-1 V^H + U S^-1 gV^H (I - V V^H).

For a Hermitian matrix U is V, and only the first quotient and the diagonal remain. The formula
requires a loss that does not depend on the phases of the vectors; for any other loss,
`bases.add_phase_gradient` first corrects gV. A term with a zero divisor belongs to vectors that
have no derivative, and is omitted.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from qsvd.torch.gradients import bases
from qsvd.torch.gradients.clusters import compute_cluster_terms
from qsvd.torch.gradients.matrices import (
    add_real_diagonal,
    compute_pair_differences,
    compute_pair_sums,
    compute_skew_part,
    compute_tie_tolerance,
    divide_entries,
    mirror_lower_triangle,
    take_range,
)
from qsvd.torch.primitives.checks import is_known_false, reject_if
from qsvd.torch.primitives.products import multiply_matrices


class OmittedTerms(NamedTuple):
    """Masks of the terms of the SVD gradient that are omitted because their divisor is zero."""

    difference: Tensor  # (..., k, k): the divisor is s_j - s_i
    total: Tensor  # (..., k, k): the divisor is s_j + s_i
    value: Tensor  # (..., k): the divisor is s_j

    @classmethod
    def from_tolerance(cls, s: Tensor, tolerance: Tensor) -> "OmittedTerms":
        """Mask the divisors up to ``tolerance``, which is per matrix or per singular value."""
        pair_tolerance = torch.maximum(tolerance.unsqueeze(-1), tolerance.unsqueeze(-2))
        differences, sums = compute_pair_differences(s).abs(), compute_pair_sums(s)
        return cls(differences <= pair_tolerance, sums <= pair_tolerance, s <= tolerance)


def compute_thin_gradient(
    factors: tuple[Tensor, Tensor, Tensor],
    gradients: tuple[Tensor | None, Tensor | None, Tensor | None],
    omitted: OmittedTerms,
    threads: int | None,
    *,
    hermitian: bool = False,
) -> Tensor:
    """Evaluate the formula in the module docstring for thin U, S and V, with gU or gV given.

    If ``hermitian``, only the lower triangle of the result is specified.
    """
    (u, s, v), (gu, gs, gv) = factors, gradients
    multiply, k = partial(multiply_matrices, threads=threads), s.shape[-1]
    left_products = None if gu is None else multiply(u, gu, adjoint_a=True)
    right_products = None if gv is None else multiply(v, gv, adjoint_a=True)

    terms = [x for x in (left_products, right_products) if x is not None]
    total = sum(terms[1:], terms[0])
    gaps = compute_pair_differences(-s)
    core = divide_entries(compute_skew_part(total), gaps, omitted.difference)
    if not hermitian:
        difference = total if right_products is None else total.sub(right_products, alpha=2)
        sums = torch.where(omitted.total, torch.inf, compute_pair_sums(s))
        core = core.addcdiv(compute_skew_part(difference), sums.unsqueeze(-1))
    if gs is not None:
        core = add_real_diagonal(core, gs)

    def divide_complement(q: Tensor, gq: Tensor, products: Tensor) -> Tensor:
        residual = gq - multiply(q, products)
        return divide_entries(residual, s.unsqueeze(-2), omitted.value.unsqueeze(-2))

    if gv is not None and right_products is not None and v.shape[-3] > k:
        right = multiply(v, core, adjoint_b=True) + divide_complement(v, gv, right_products)
        return multiply(u, right, adjoint_b=True)
    left = multiply(u, core)
    if gu is not None and left_products is not None and u.shape[-3] > k:
        left = left + divide_complement(u, gu, left_products)
    return multiply(left, v, adjoint_b=True, lower_only=hermitian)


def find_omitted_terms(s: Tensor, *, relative_accuracy: bool = False) -> OmittedTerms:
    """Return the masks of the divisors that are zero to within the rounding error of ``s``.

    With ``relative_accuracy``, the error of each value is relative to that value, not to the
    largest.
    """
    if relative_accuracy:
        return OmittedTerms.from_tolerance(s, compute_tie_tolerance(s.unsqueeze(-1)).squeeze(-1))
    return OmittedTerms.from_tolerance(s, compute_tie_tolerance(s))


def require_determined_gradient(
    gs: Tensor, vector_gradients: Sequence[Tensor], is_degenerate: Tensor, message: str
) -> Tensor:
    """Return ``gs``, but raise if the loss depends on a degenerate value or on its vectors.

    ``gs`` is the gradient with respect to the singular values, and ``is_degenerate`` marks those
    that are repeated or zero. For them a quotient in the gradient formula is 0 / 0, and ``gs`` and
    ``vector_gradients`` do not determine its limit.
    """
    if is_known_false(is_degenerate):
        return gs
    is_used = gs.abs() > 0
    for gq in vector_gradients:
        is_used = is_used | (take_range(gq, -2, 0, gs.shape[-1]).abs().sum(-3).sum(-1) > 0)
    return reject_if((is_degenerate & is_used).any(-1), message, gs)


def compute_svd_gradient(
    factors: tuple[Tensor, Tensor, Tensor],
    gradients: tuple[Tensor | None, Tensor | None, Tensor | None],
    omitted: OmittedTerms,
    change: Tensor | None,
    threads: int | None,
) -> Tensor:
    """Return the gradient in the matrix, from those in thin or full U, S and V.

    If ``change`` (``a - a.detach()`` for the matrix ``a``) is given, the result is differentiable
    even if some singular values are repeated or zero: see `compute_cluster_terms`.
    """
    (u, s, v), (gu, gs, gv) = factors, gradients
    k = s.shape[-1]
    thin_u, thin_v = take_range(u, -2, 0, k), take_range(v, -2, 0, k)
    gv = torch.zeros_like(v) if gv is None else gv

    # Columns of V beyond the first k span part of the null space. One such column is unique once
    # its phase is fixed, but several are an arbitrary basis.
    determined_count = v.shape[-2] if v.shape[-2] <= k + 1 else k
    if determined_count < v.shape[-2]:
        gv = bases.require_span_only(v, gv, k, "full_matrices=False", threads)
    if gu is not None and u.shape[-2] > k:
        gu = bases.require_span_only(u, gu, k, "full_matrices=False", threads)
    determined_v, determined_gv = (take_range(x, -2, 0, determined_count) for x in (v, gv))
    rates = bases.compute_phase_rates(determined_v, determined_gv, threads)
    rates = pad(rates, (0, 0, 0, v.shape[-2] - determined_count))
    if gu is not None:
        u_rates = bases.compute_phase_rates(thin_u, take_range(gu, -2, 0, k), threads)
        rates = rates + pad(u_rates, (0, 0, 0, v.shape[-2] - k))
        gu = bases.reduce_to_thin_gradient(u, gu, k, threads)
    gv = bases.reduce_to_thin_gradient(v, bases.add_phase_gradient(v, gv, rates), k, threads)

    thin_factors = thin_u, s, thin_v
    gradient = compute_thin_gradient(thin_factors, (gu, gs, gv), omitted, threads)
    if change is None:
        return gradient
    masks = omitted.difference, omitted.value
    u_term, v_term = compute_cluster_terms(change, (thin_u, thin_v), gradient, masks, threads)
    return gradient + compute_thin_gradient(thin_factors, (u_term, None, v_term), omitted, threads)


def compute_eigh_gradient(
    factors: tuple[Tensor, Tensor],
    gradients: tuple[Tensor | None, Tensor],
    omitted: OmittedTerms,
    change: Tensor | None,
    threads: int | None,
) -> Tensor:
    """Return the gradient in a Hermitian matrix from those in its eigenvalues and eigenvectors.

    Only the lower triangle of the result is specified.
    """
    (w, v), (gw, gv) = factors, gradients
    evaluate = partial(compute_thin_gradient, (v, w, v), omitted=omitted, threads=threads)
    gv = bases.add_phase_gradient(v, gv, bases.compute_phase_rates(v, gv, threads))
    gradient = evaluate((None, gw, gv), hermitian=True)
    if change is None:
        return gradient
    masks = omitted.difference, torch.zeros_like(omitted.value)
    full_change, full_gradient = map(mirror_lower_triangle, (change, gradient))
    terms = compute_cluster_terms(full_change, (v, v), full_gradient, masks, threads)
    return gradient + evaluate((None, None, terms[0] + terms[1]), hermitian=True)
