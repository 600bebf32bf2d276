"""The gradient ``U diag(gS) V^H`` of a loss on the singular values or eigenvalues alone.

`Recombine` computes this gradient, so it is itself differentiable at repeated and zero values.
"""

import torch
from torch import Tensor

from qsvd.torch.gradients import differences
from qsvd.torch.gradients.matrices import fold_hermitian_gradient
from qsvd.torch.operators.recombination import Recombine
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.probing import is_gradient_graph_recorded, pull_back


def _replace_values(
    a: Tensor, factors: tuple[Tensor, Tensor, Tensor], g: Tensor, rule: str, threads: int | None
) -> Tensor:
    u, values, vh = factors
    slopes: Tensor | None = differences.make_unknown_slopes(values.detach())
    if is_gradient_graph_recorded(values, g):
        signs = differences.make_alternating_signs(values)
        product = pull_back(g, values, signs)
        slopes = None if product is None else differences.compute_slopes(signs, product)
    constants = u.detach(), values.detach(), vh.detach()
    result: Tensor = Recombine.run(a, g, *constants, slopes, rule, threads)
    return result


def compute_singular_values_gradient(
    a: Tensor, thin_factors: tuple[Tensor, Tensor, Tensor], gs: Tensor, threads: int | None
) -> Tensor:
    # Replace NaN in `gs` with 0 at zero singular values. Autograd computes 0 * inf there for a
    # threshold function with an infinite derivative, such as 1 / s.
    gs = torch.where((thin_factors[1] == 0) & gs.isnan(), 0, gs)
    return _replace_values(a, thin_factors, gs, differences.REPLACE_SINGULAR_VALUES, threads)


def compute_eigenvalues_gradient(
    a: Tensor, w: Tensor, v: Tensor, gw: Tensor, threads: int | None
) -> Tensor:
    factors, rule = (v, w, conjugate_transpose(v)), differences.REPLACE_EIGENVALUES
    return fold_hermitian_gradient(_replace_values(a, factors, gw, rule, threads))
