"""Divided differences of the new values f in ``U diag(f) V^H``, without cancellation.

s holds the singular values (or eigenvalues), and p is ``parameters``. If ``rule`` is SHRINK,
``f = max(s - p, 0)``; otherwise ``f = p``.

p may be a function of s, with the Jacobian J. As ``s_i`` approaches ``s_j``, the quotient
``(p_i - p_j) / (s_i - s_j)`` tends to ``J_ii - J_ij``, and columns i and j of J become equal in all
other rows. ``slopes`` is ``signs * (signs^T J)``, where ``signs`` alternates between -1 and 1. So
for j = i + 1, the quotient tends to the mean of ``slopes[i]`` and ``slopes[j]``. Where ``s_i`` is
zero, ``slopes[i]`` is the limit of ``p_i / s_i``.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from qsvd.torch.gradients.matrices import (
    compute_pair_differences,
    compute_pair_sums,
    compute_tie_tolerance,
    find_zero_values,
)

# The values of `rule`: `parameters` holds thresholds, new singular values, or new eigenvalues.
SHRINK, REPLACE_SINGULAR_VALUES, REPLACE_EIGENVALUES = "shrink", "singular_values", "eigenvalues"

# The rounding error of p(s), in units of epsilon, relative to both s and p.
_FUNCTION_ERROR_EPSILONS = 2


class Differences(NamedTuple):
    difference: Tensor  # (..., k, k): (f_i - f_j) / (s_i - s_j), and df_i / ds_i on the diagonal
    total: Tensor  # (..., k, k): (f_i + f_j) / (s_i + s_j)
    ratio: Tensor  # (..., k): f_i / s_i
    parameter_slope: Tensor  # (..., k): df_i / dp_i
    is_kept: Tensor  # (..., k): False where f is zero in a neighbourhood


def make_alternating_signs(values: Tensor) -> Tensor:
    return torch.full_like(values, -1).cumprod(-1)


def make_unknown_slopes(values: Tensor) -> Tensor:
    """Return an empty tensor, the sentinel for ``slopes`` that cannot be computed."""
    return values.new_empty(*values.shape[:-1], 0)


def compute_slopes(signs: Tensor, product: Tensor) -> Tensor:
    """Return ``slopes`` (see the module docstring) from ``product = signs^T J``.

    J is the Jacobian of ``parameters`` in s. A zero in ``signs`` omits that row of J.
    """
    return (product.detach() * signs).nan_to_num(0, 0, 0)


def compute_differences(
    s: Tensor,
    parameters: Tensor,
    slopes: Tensor | None,
    rule: str,
    longer_side: int,
    *,
    differentiable: bool = False,
) -> Differences:
    """Return the `Differences` of f. ``slopes`` is None if ``parameters`` does not depend on s.

    If ``differentiable``, the quotients whose derivatives would suffer cancellation are made
    constant.
    """
    tolerance = compute_tie_tolerance(s)
    is_zero = find_zero_values(s, tolerance, longer_side)
    gaps = compute_pair_differences(s)
    distances = gaps.abs()
    is_constant = distances <= tolerance.unsqueeze(-1)
    limits = rounding = None
    if slopes is not None:
        epsilon = max(torch.finfo(s.dtype).eps, torch.finfo(slopes.dtype).eps)
        slopes, magnitudes = slopes.to(s.dtype), s.abs()
        limits = _spread_over_pairs(slopes)
        rounding = (magnitudes if rule == SHRINK else parameters.abs()).addcmul(
            slopes.abs(), magnitudes
        )
        rounding = compute_pair_sums(rounding * (_FUNCTION_ERROR_EPSILONS * epsilon))

    if rule != SHRINK:
        ones = torch.ones_like(s)
        difference = _divide_steps(parameters, gaps, is_constant, limits, rounding)
        difference = difference * (1 - torch.diag_embed(ones))
        if rule == REPLACE_EIGENVALUES:
            return Differences(difference, torch.zeros_like(gaps), ones * 0, ones, ones > 0)
        ratio = parameters / torch.where(is_zero, torch.inf, s)
        ratio = ratio if slopes is None else torch.where(is_zero, slopes, ratio)
        return Differences(difference, _average_pairs(ratio, s), ratio, ones, ones > 0)

    # `is_vanishing` marks where a singular value s and its threshold p are both zero. There f / s
    # has the limit 1 - dp / ds, and increasing p does not change f.
    is_vanishing = is_zero & (parameters == 0)
    is_active = (s > parameters) & ~is_vanishing
    vanishing_ratio = is_vanishing.to(s.dtype)
    if slopes is not None:
        vanishing_ratio = vanishing_ratio * (1 - slopes).clamp(min=0)
    # `amounts` is s - f. Its pairwise differences are exactly zero for equal thresholds.
    amounts = torch.where(is_active, parameters, torch.addcmul(s, s, vanishing_ratio, value=-1))
    ratio = torch.where(is_active, 1 - amounts / torch.where(is_active, s, 1), vanishing_ratio)
    is_kept = ratio > 0
    kept_count = compute_pair_sums(is_kept.to(torch.int8))
    limits = torch.where(kept_count == 2, s.new_zeros(()) if limits is None else limits, 1)
    if differentiable:
        is_close = distances <= torch.finfo(s.dtype).eps ** 0.5 * s[..., :1, None]
        is_equal = compute_pair_differences(amounts) == 0
        is_constant = is_constant | (kept_count == 0) | (is_close & is_equal)
    difference = 1 - _divide_steps(amounts, gaps, is_constant, limits, rounding)
    diagonal = torch.where(is_active, 1, vanishing_ratio)
    difference = difference.diagonal_scatter(diagonal, 0, -2, -1)
    return Differences(difference, _average_pairs(ratio, s), ratio, -is_active.to(s.dtype), is_kept)


def _spread_over_pairs(slopes: Tensor) -> Tensor:
    """Return the limit of ``(p_i - p_j) / (s_i - s_j)`` for equal s_i and s_j; shape (..., k, k).

    For i < j, entries (i, j) and (j, i) are the mean of ``slopes[i]`` and ``slopes[i + 1]``.
    """
    limits = slopes.lerp(slopes.roll(-1, -1), 0.5)
    upper = limits.unsqueeze(-1).expand(*slopes.shape, slopes.shape[-1]).triu(1)
    return upper + upper.transpose(-2, -1)


def _divide_steps(
    x: Tensor, gaps: Tensor, is_constant: Tensor, limits: Tensor | None, rounding: Tensor | None
) -> Tensor:
    """Return ``(x_i - x_j) / gaps``, or the ``limits`` (by default 0) where ``is_constant``."""
    steps, divisors = compute_pair_differences(x), torch.where(is_constant, torch.inf, gaps)
    if limits is None:
        return steps / divisors
    residuals = torch.addcmul(steps, limits, gaps, value=-1)
    if rounding is not None:
        # `limits` holds each quotient's limit for s_i = s_j, which has no cancellation error. Set
        # the residuals within the error bound `rounding` to zero, so that the result there is
        # `limits`. Subtracting a detached copy preserves their derivatives.
        residuals = residuals.addcmul(residuals.detach(), residuals.abs() <= rounding, value=-1)
    return torch.addcdiv(limits, residuals, divisors)


def _average_pairs(ratio: Tensor, s: Tensor) -> Tensor:
    """Return ``(f_i + f_j) / (s_i + s_j)``, as the mean of the two ratios weighted by s."""
    weights = s.clamp(min=torch.finfo(s.dtype).tiny)
    fractions = weights.unsqueeze(-1) / compute_pair_sums(weights)
    return torch.lerp(ratio.unsqueeze(-2), ratio.unsqueeze(-1), fractions)
