"""The second derivative of ``F = U diag(f) V^H``, also at repeated and zero singular values.

The second derivative in the directions G and W is the gradient of ``<W, dF[G]>``, taken through U,
S and V. The singular vectors of repeated values have no derivative. So if ``s_i`` and ``s_j`` lie
on the same linear piece of ``f = max(s - tau, 0)``, a closed form replaces the term that divides by
``s_i - s_j``. `qsvd.torch.gradients.differences` defines difference, total and ratio.

For a tall matrix A and a direction E, split ``U^H E V = S + K`` into its Hermitian part S and its
skew part K, and let ``N = (I - U U^H) E V``.

On the piece ``f = c s``, where c is 0 (s is below tau) or 1 (tau is zero), ``F - c A`` is the sum
of ``(f_k - c s_k) u_k v_k^H`` over the singular values outside the piece. The closed form is the
second-order term of this sum, the sum of ``(f_k - c s_k) du_k dv_k^H``.

On a shifted piece ``f = s - tau``, whose singular values share one positive tau, the second divided
differences of f give the closed form ``U (X + X^H) V^H``, where ``X_ij`` is the sum over k of

    (difference_ik - 1) S_ik S'_kj / (s_k - s_j) + (total_ik - 1) K_ik K'_kj / (s_k + s_j),

plus ``(1 - ratio_i) (N^H N')_ij / (2 s_j)``. The primes mark the second direction.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from qsvd.torch.gradients import matrices
from qsvd.torch.gradients.differences import (
    REPLACE_EIGENVALUES,
    SHRINK,
    Differences,
    compute_differences,
)
from qsvd.torch.gradients.matrices import divide_entries, scale_columns, scale_entries
from qsvd.torch.gradients.spectral import compute_spectral_gradients
from qsvd.torch.gradients.svd import OmittedTerms, compute_thin_gradient, find_omitted_terms
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.products import multiply_matrices


def compute_second_derivatives(
    factors: tuple[Tensor, Tensor, Tensor],
    parameters: Tensor,
    slopes: Tensor | None,
    rule: str,
    directions: tuple[Tensor, Tensor],
    threads: int | None,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of ``<W, dF[G]>`` in the matrix and in ``parameters``.

    ``directions`` is (G, W). The module docstring defines F.
    """
    (u, s, vh), (g, w) = factors, directions
    m, n = g.shape[-3:-1]

    def compute_first_derivative(
        u: Tensor, s: Tensor, vh: Tensor, parameters: Tensor
    ) -> tuple[Tensor, Differences]:
        differences = compute_differences(
            s, parameters, slopes, rule, max(m, n), differentiable=True
        )
        gradient, _ = compute_spectral_gradients(u, vh, differences, g, min(m, n), threads)
        return gradient, differences

    vjp: Callable[..., Any] = torch.func.vjp
    _, pull_back, differences = vjp(compute_first_derivative, u, s, vh, parameters, has_aux=True)
    gu, gs, gvh, parameter_gradient = pull_back(w)
    v, gv = conjugate_transpose(vh), conjugate_transpose(gvh)
    ties = find_omitted_terms(s)
    if rule != SHRINK:
        hermitian = rule == REPLACE_EIGENVALUES
        gradient = compute_thin_gradient(
            (u, s, v), (gu, gs, gv), ties, threads, hermitian=hermitian
        )
        return gradient, parameter_gradient

    is_dropped, is_unchanged = ~differences.is_kept, differences.is_kept & (parameters == 0)
    is_linear = is_dropped | is_unchanged
    is_linear_pair = _mark_pairs(is_dropped) | _mark_pairs(is_unchanged)
    is_shifted_pair = _mark_pairs(~is_linear) & (matrices.compute_pair_differences(parameters) == 0)
    replaced = OmittedTerms(
        ties.difference | is_linear_pair | is_shifted_pair,
        ties.total | is_linear_pair,
        ties.value | is_linear,
    )
    gradient = compute_thin_gradient((u, s, v), (gu, gs * ~is_linear, gv), replaced, threads)

    if m < n:
        u, v, g, w = v, u, conjugate_transpose(g), conjugate_transpose(w)
    tall = _TallFactors(u, s, v, ties, threads)
    pair = tall.decompose_direction(g), tall.decompose_direction(w)
    closed_forms = (
        tall.compute_linear_piece(pair, is_dropped, differences.ratio)
        + tall.compute_linear_piece(pair, is_unchanged, differences.ratio - 1)
        + tall.compute_shifted_pieces(pair, is_shifted_pair, differences)
    )
    if m < n:
        closed_forms = conjugate_transpose(closed_forms)
    return gradient + closed_forms, parameter_gradient


def _mark_pairs(mask: Tensor) -> Tensor:
    return mask.unsqueeze(-1) & mask.unsqueeze(-2)


class _Direction(NamedTuple):
    hermitian: Tensor  # S
    skew: Tensor  # K
    complement: Tensor  # N


class _TallFactors(NamedTuple):
    u: Tensor
    s: Tensor
    v: Tensor
    ties: OmittedTerms
    threads: int | None

    def multiply(self, a: Tensor, b: Tensor, **flags: bool) -> Tensor:
        return multiply_matrices(a, b, self.threads, **flags)

    def divide_by_gaps(self, x: Tensor) -> Tensor:
        """Divide entry (i, j) by ``s_i - s_j``."""
        return divide_entries(x, matrices.compute_pair_differences(self.s), self.ties.difference)

    def divide_by_sums(self, x: Tensor) -> Tensor:
        return divide_entries(x, matrices.compute_pair_sums(self.s), self.ties.total)

    def divide_by_values(self, x: Tensor) -> Tensor:
        """Divide column j by ``s_j``."""
        return divide_entries(x, self.s.unsqueeze(-2), self.ties.value.unsqueeze(-2))

    def decompose_direction(self, direction: Tensor) -> _Direction:
        mapped = self.multiply(direction, self.v)
        core = self.multiply(self.u, mapped, adjoint_a=True)
        return _Direction(
            matrices.compute_hermitian_part(core),
            matrices.compute_skew_part(core),
            mapped - self.multiply(self.u, core),
        )

    def compute_linear_piece(
        self, pair: tuple[_Direction, _Direction], is_member: Tensor, ratios: Tensor
    ) -> Tensor:
        """Return the closed form for the singular values with ``f = c s``, marked by ``is_member``.

        ``ratios`` is ``f / s - c``, which is zero where ``is_member`` is true.
        """

        def compute_vector_changes(direction: _Direction) -> tuple[Tensor, Tensor]:
            """Return ``dU diag(s)`` and dV, without their components along non-member vectors."""
            rows = is_member.unsqueeze(-1)
            common = -scale_entries(self.divide_by_gaps(direction.hermitian), rows)
            opposed = scale_entries(self.divide_by_sums(direction.skew), rows)
            du = self.multiply(self.u, common + opposed)
            dv = self.multiply(self.v, common - opposed)
            return scale_columns(du, self.s) + direction.complement, dv

        (du1, dv1), (du2, dv2) = map(compute_vector_changes, pair)
        first = self.multiply(scale_columns(du1, ratios), dv2, adjoint_b=True)
        return first + self.multiply(scale_columns(du2, ratios), dv1, adjoint_b=True)

    def compute_shifted_pieces(
        self, pair: tuple[_Direction, _Direction], is_member_pair: Tensor, differences: Differences
    ) -> Tensor:
        first, second = pair
        hermitian = scale_entries(first.hermitian, differences.difference - 1)
        skew = scale_entries(first.skew, differences.total - 1)
        complement = scale_columns(first.complement, (1 - differences.ratio) / 2)
        x = (
            self.multiply(hermitian, self.divide_by_gaps(second.hermitian))
            + self.multiply(skew, self.divide_by_sums(second.skew))
            + self.multiply(complement, self.divide_by_values(second.complement), adjoint_a=True)
        )
        # Omit the diagonal: it is the gradient in s, which `compute_thin_gradient` includes.
        identity = torch.eye(self.s.shape[-1], dtype=torch.bool, device=self.s.device)
        core = scale_entries(x + conjugate_transpose(x), is_member_pair & ~identity)
        return self.multiply(self.multiply(self.u, core), self.v, adjoint_b=True)
