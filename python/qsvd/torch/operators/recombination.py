"""``U diag(f) V^H``: a matrix with the singular vectors of ``a`` and the new values f.

The factors ``u``, ``s`` and ``vh`` of ``a`` are passed in as constants. The gradient in ``a``
includes their dependence on ``a``, and is finite even where their own gradients are not.
`qsvd.torch.gradients.differences` defines ``rule``, ``parameters`` and ``slopes``. ``slopes`` is
None if ``parameters`` does not depend on ``s``, and is empty if it cannot be computed. For
REPLACE_EIGENVALUES, only the lower triangle of the result is specified.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qsvd import linalg
from qsvd.linalg.recombining import as_thresholds
from qsvd.torch.gradients import matrices
from qsvd.torch.gradients.curvature import compute_second_derivatives
from qsvd.torch.gradients.differences import (
    REPLACE_EIGENVALUES,
    REPLACE_SINGULAR_VALUES,
    SHRINK,
    compute_differences,
    make_unknown_slopes,
)
from qsvd.torch.gradients.spectral import compute_spectral_gradients
from qsvd.torch.primitives.checks import forbid_derivative, reject_if
from qsvd.torch.primitives.host import call_on_host
from qsvd.torch.primitives.operator import Operator
from qsvd.torch.primitives.probing import UNKNOWN_SLOPES
from qsvd.torch.primitives.products import multiply_matrices

_ARGUMENTS = (
    "Tensor a, Tensor parameters, Tensor u, Tensor s, Tensor vh, Tensor? slopes, str rule, "
    "int? threads"
)
# A matrix whose largest singular value overflows is scaled by this power of two.
_OVERFLOW_SCALE = 2.0**-24
_UNKNOWN_CURVATURE = (
    "At a repeated or zero value, this higher derivative needs the curvature of a function of the "
    "values, which qsvd.torch cannot determine. For shrink, give tau as a tensor."
)


def _count_used_values(is_used: Tensor) -> int:
    """Return 1 + the last index along the last axis at which any matrix has ``is_used`` set.

    On a device other than the CPU, return the full length, to avoid a synchronisation.
    """
    k: int = is_used.shape[-1]
    if not is_used.is_cpu or not is_used.numel():
        return k
    indices = np.flatnonzero(is_used.numpy().reshape(-1, k).any(axis=0))
    return int(indices.max(initial=0)) + 1


def _remove_overflow(a: Tensor, thresholds: Tensor, s: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scale down the matrices whose largest singular value overflows.

    Return each matrix's scale factor, the scaled ``thresholds``, and the scaled singular values.
    """
    scales = torch.ones_like(s[..., :1]).masked_fill(s[..., :1].isinf(), _OVERFLOW_SCALE)
    s = call_on_host(linalg.svdvals, a * scales[..., None, None], threads=None)
    return scales[..., None, None], thresholds * scales, s


def _reject_degenerate_values(
    value: Tensor, parameters: Tensor, s: Tensor, rule: str, longer_side: int, message: str
) -> Tensor:
    """Return ``value``, but raise ValueError if an entry of ``s`` is repeated or zero.

    SHRINK ignores the entries below their thresholds, and REPLACE_EIGENVALUES allows a zero.
    """
    tolerance = matrices.compute_tie_tolerance(s)
    is_tied = matrices.compute_pair_differences(s).abs() <= tolerance.unsqueeze(-1)
    is_degenerate = is_tied.sum(-1) > 1
    if rule != REPLACE_EIGENVALUES:
        is_degenerate = is_degenerate | matrices.find_zero_values(s, tolerance, longer_side)
    if rule == SHRINK:
        is_degenerate = is_degenerate & (s >= parameters)
    return reject_if(is_degenerate.any(-1), message, value)


class Recombine(Operator):
    schema = f"recombine({_ARGUMENTS}) -> Tensor"

    @staticmethod
    def compute(
        a: Tensor,
        parameters: Tensor,
        u: Tensor,
        s: Tensor,
        vh: Tensor,
        slopes: Tensor | None,
        rule: str,
        threads: int | None,
    ) -> Tensor:
        values, scales = parameters, None
        if rule == SHRINK:
            if not ((parameters >= 0) & s.isfinite()).all():
                as_thresholds(parameters.numpy(force=True), s.shape)  # Raises if tau < 0.
                scales, parameters, s = _remove_overflow(a, parameters, s)
            values = (s - parameters).relu_()
        if (rank := _count_used_values(values != 0)) < s.shape[-1]:
            u, values, vh = u[..., :rank, :], values[..., :rank], vh[..., :rank, :, :]
        weighted, lower_only = matrices.scale_columns(u, values), rule == REPLACE_EIGENVALUES
        result = multiply_matrices(weighted, vh, threads, lower_only=lower_only)
        return result if scales is None else result / scales

    @staticmethod
    def allocate_outputs(a: Tensor, *_: Any) -> Tensor:
        return a.new_empty(a.shape)

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool], g: Tensor, *inputs: Any
    ) -> Sequence[Tensor | None]:
        gradient, parameter_gradient = RecombineBackward.run(g, needs_gradient[0], *inputs)
        if not needs_gradient[0]:
            return None, parameter_gradient
        if inputs[-2] == REPLACE_EIGENVALUES:
            gradient = matrices.fold_hermitian_gradient(gradient)
        return gradient, parameter_gradient


class RecombineBackward(Operator):
    """The gradients of `Recombine`.

    This is an operator so that it can read the data, even in a compiled graph, and skip the
    singular values that are shrunk to zero.
    """

    schema = f"recombine_backward(Tensor g, bool needs_matrix, {_ARGUMENTS}) -> (Tensor, Tensor)"

    @staticmethod
    def compute(
        g: Tensor,
        needs_matrix: bool,
        a: Tensor,
        parameters: Tensor,
        u: Tensor,
        s: Tensor,
        vh: Tensor,
        slopes: Tensor | None,
        rule: str,
        threads: int | None,
    ) -> tuple[Tensor, Tensor]:
        if not g.numel():
            return g.new_zeros(g.shape), s.new_zeros(s.shape)
        longer_side = max(g.shape[-3:-1])
        if rule == SHRINK and s.isinf().any():
            _, parameters, s = _remove_overflow(a, parameters, s)
        if slopes is not None and not slopes.numel():
            slopes = None
            if needs_matrix:
                s = _reject_degenerate_values(s, parameters, s, rule, longer_side, UNKNOWN_SLOPES)
        differences = compute_differences(s, parameters, slopes, rule, longer_side)
        rank = _count_used_values(differences.is_kept)
        gradients = compute_spectral_gradients(u, vh, differences, g, rank, threads)
        return gradients[0].contiguous(), gradients[1].contiguous()

    @staticmethod
    def allocate_outputs(g: Tensor, _: bool, a: Tensor, parameters: Tensor, *rest: Any) -> Any:
        return g.new_empty(g.shape), parameters.new_empty(parameters.shape)

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool],
        w: Tensor | None,
        parameter_weights: Tensor | None,
        g: Tensor,
        _: bool,
        *inputs: Any,
    ) -> Sequence[Tensor | None]:
        a, parameters, u, s, vh, slopes, rule, threads = inputs
        needs_g, _, needs_a, needs_parameters = needs_gradient[:4]
        if not g.numel():
            return torch.zeros_like(g), None, torch.zeros_like(a), torch.zeros_like(parameters)
        longer_side = max(g.shape[-3:-1])
        needs_curvature = needs_a or needs_parameters
        # `is_undetermined`: the derivative cannot be computed at repeated or zero singular values.
        # Closed forms exist only for SHRINK with thresholds independent of s (`slopes` is None).
        is_undetermined = needs_curvature if slopes is not None else needs_a and rule != SHRINK
        if is_undetermined:
            g = _reject_degenerate_values(g, parameters, s, rule, longer_side, _UNKNOWN_CURVATURE)
        if needs_curvature and slopes is not None and not slopes.shape[-1]:
            slopes = None

        g_terms, a_terms, parameter_gradient = [], [], None
        if w is not None and needs_g:  # The derivative of `Recombine` is self-adjoint.
            g_terms.append(RecombineBackward.run(w, True, *inputs)[0])
        if w is not None and needs_curvature:
            message = "qsvd.torch has no derivative of shrink beyond the second."
            factors = forbid_derivative(u, a, message), s, vh
            a_term, parameter_gradient = compute_second_derivatives(
                factors, parameters, slopes, rule, (g, w), threads
            )
            a_terms.append(a_term)
        if parameter_weights is not None:
            # The inner product of `parameter_weights` with the gradient in `parameters` equals <g,
            # U diag(values) V^H>, so differentiate that expression with `Recombine`.
            value_slopes: Tensor | None
            values, value_slopes, replacement = parameter_weights, make_unknown_slopes(s), rule
            if rule == SHRINK:
                differences = compute_differences(s, parameters.detach(), None, rule, longer_side)
                values = values * differences.parameter_slope
                value_slopes, replacement = None, REPLACE_SINGULAR_VALUES
            replaced = (a, values, u, s, vh, value_slopes, replacement, threads)
            if needs_g:
                g_terms.append(Recombine.run(*replaced))
            if needs_a:
                a_terms.append(RecombineBackward.run(g, True, *replaced)[0])

        g_gradient, a_gradient = (sum(x[1:], x[0]) if x else None for x in (g_terms, a_terms))
        if a_gradient is not None and rule == REPLACE_EIGENVALUES:
            a_gradient = matrices.fold_hermitian_gradient(a_gradient)
        return g_gradient, None, a_gradient, parameter_gradient
