"""The gradients of the QR and Cholesky factorisations, whose triangles have real diagonals."""

from functools import partial

import torch
from torch import Tensor

from qsvd.torch.gradients import bases
from qsvd.torch.gradients.matrices import (
    add_real_diagonal,
    get_real_diagonal,
    mirror_lower_triangle,
    take_range,
)
from qsvd.torch.primitives.checks import is_known_false, reject_if
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.products import multiply_matrices
from qsvd.torch.primitives.substitution import SolveTriangular

_DEPENDENT_COLUMNS = (
    "The first min(m, n) columns of the matrix are linearly dependent to within rounding, so its "
    "QR factors have no gradient. Use svd or pinv, which accept any rank."
)


def compute_cholesky_gradient(factor: Tensor, g: Tensor, threads: int | None) -> Tensor:
    """Return the gradient in the Hermitian matrix ``L L^H``, from the gradient ``g`` in L.

    L is ``factor``. The result is ``L^-H mirror_lower_triangle(L^H g) L^-1 / 2``.
    """

    def solve_adjoint(b: Tensor) -> Tensor:
        x: Tensor = SolveTriangular.run(factor, b, True, True, False, False, threads)
        return x

    product = multiply_matrices(factor, g, threads, adjoint_a=True, lower_only=True)
    core = mirror_lower_triangle(product, 0.5)
    return solve_adjoint(conjugate_transpose(solve_adjoint(core)))


def compute_qr_gradient(
    q: Tensor, r: Tensor, gq: Tensor | None, gr: Tensor | None, threads: int | None
) -> Tensor:
    """Return the gradient in the matrix ``Q R``, from the gradients ``gq`` and ``gr`` in Q and R.

    For the first min(m, n) columns, the result is
    ``(gq + Q mirror_lower_triangle(R gr^H - gq^H Q)) R^-H``. The remaining columns of a wide matrix
    are Q times the remaining columns of R, which adds a term to ``gq``.
    """
    m, n = q.shape[-3], r.shape[-2]
    k, multiply = min(m, n), partial(multiply_matrices, threads=threads)
    if gq is not None and q.shape[-2] > k and q.numel() and k:
        gq = bases.require_span_only(q, gq, k, "mode='reduced'", threads)
        gq = bases.reduce_to_thin_gradient(q, gq, k, threads)
    q, r = take_range(q, -2, 0, k), take_range(r, -3, 0, k)
    gq = torch.zeros_like(q) if gq is None else take_range(gq, -2, 0, k)
    gr = torch.zeros_like(r) if gr is None else take_range(gr, -3, 0, k)
    if n > k:
        extra_gradient = multiply(q, take_range(gr, -2, k))
        gq = gq + multiply(multiply(q, take_range(r, -2, k)), take_range(gr, -2, k), adjoint_b=True)
        r, gr = take_range(r, -2, 0, k), take_range(gr, -2, 0, k)

    # R[j, j] is the distance of column j from the span of the earlier ones.
    tolerance = 2 * torch.finfo(r.dtype).eps * r.detach().abs().sum(-3).sum(-1)
    is_dependent = get_real_diagonal(r) <= tolerance
    if not is_known_false(is_dependent):
        is_used = gq.abs().sum((-3, -2, -1)) + gr.abs().sum((-3, -2, -1)) > 0
        gr = reject_if(is_dependent.any(-1) & is_used, _DEPENDENT_COLUMNS, gr)
        # Make R invertible. Matrices with dependent columns have zero gq and gr, as checked above.
        r = add_real_diagonal(r, is_dependent.to(r.dtype))
    multiply_lower = partial(multiply, lower_only=True)
    core = multiply_lower(r, gr, adjoint_b=True) - multiply_lower(gq, q, adjoint_a=True)
    numerator = conjugate_transpose(gq + multiply(q, mirror_lower_triangle(core)))
    gradient = conjugate_transpose(
        SolveTriangular.run(r, numerator, False, False, False, False, threads)
    )
    return torch.cat([gradient, extra_gradient], -2) if n > k else gradient
