"""Makes the gradient of the SVD differentiable when some singular values are repeated or zero.

A cluster is a set of equal singular values. The singular vectors of a cluster have no derivative,
so they are held fixed, and S in ``A = U S V^H`` becomes ``S + E``, where E is the change of A
within the clusters. The gradient G in A satisfies ``skew(gU U^H) = skew(G A^H)`` and
``skew(gV V^H) = skew(G^H A)``. To first order in E, these equations change gU by
``-G E^H U + (I - U U^H) E G^H U``, and gV likewise.
"""

from functools import partial

import torch
from torch import Tensor

from qsvd.torch.gradients.matrices import (
    add_real_diagonal,
    compute_hermitian_part,
    get_real_diagonal,
    scale_columns,
    scale_entries,
)
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.products import multiply_matrices


def compute_cluster_terms(
    change: Tensor,
    bases: tuple[Tensor, Tensor],
    gradient: Tensor,
    masks: tuple[Tensor, Tensor],
    threads: int | None,
) -> tuple[Tensor, Tensor]:
    """Return the terms for gU and gV, which are zero but have a derivative in ``change``.

    ``change`` is ``a - a.detach()`` for the factored matrix ``a``, ``bases`` is (U, V), and
    ``gradient`` is G. ``masks`` marks the pairs of equal singular values, and the zero values.
    """
    (u, v), (is_tied, is_zero) = bases, masks
    multiply = partial(multiply_matrices, threads=threads)

    def remove_span(q: Tensor, x: Tensor) -> Tensor:
        return x - multiply(q, multiply(q, x, adjoint_a=True))

    # Between equal positive singular values, E is the Hermitian part of `core`. The real diagonal
    # is removed, because it is the change of S.
    core = multiply(u, multiply(change, v), adjoint_a=True)
    is_zero_pair = is_zero.unsqueeze(-1) & is_zero.unsqueeze(-2)
    core = torch.where(
        is_zero_pair.unsqueeze(-1), core, scale_entries(compute_hermitian_part(core), is_tied)
    )
    core = add_real_diagonal(core, -get_real_diagonal(core))
    left = multiply(u, core) + scale_columns(remove_span(u, multiply(change, v)), is_zero)
    right = scale_columns(remove_span(v, multiply(change, u, adjoint_a=True)), is_zero)
    within = multiply(left, v, adjoint_b=True) + multiply(u, right, adjoint_b=True)

    def compute_term(q: Tensor, g: Tensor, e: Tensor) -> Tensor:
        outside = remove_span(q, multiply(e, multiply(g, q, adjoint_a=True)))
        return outside - multiply(g, multiply(e, q, adjoint_a=True))

    adjoints = conjugate_transpose(gradient), conjugate_transpose(within)
    return compute_term(u, gradient, within), compute_term(v, *adjoints)
