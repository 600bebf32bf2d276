"""The gradient of ``U diag(f) V^H``, where f is a function of the singular values.

For a tall matrix, with the output gradient G, ``M = U^H G V`` and the `Differences` of f, the
gradient is

    U (difference * (M + M^H) / 2 + total * (M - M^H) / 2) V^H + (I - U U^H) G V diag(ratio) V^H.

A singular value is dropped if f is zero around it, and is otherwise kept. Entry (i, j) of
difference and total is zero if both values are dropped. So if only the first ``rank`` values are
kept, every matrix product has one dimension equal to ``rank``. For a wide matrix, U and V are
swapped.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from qsvd.torch.gradients.differences import Differences
from qsvd.torch.gradients.matrices import get_real_diagonal, scale_columns, scale_entries
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.products import multiply_matrices


@dataclass(frozen=True)
class _Basis:
    """The columns Q of U or of V. V is stored as Vh, since a transposed copy is slow."""

    factor: Tensor
    is_vh: bool
    threads: int | None

    def split(self, rank: int) -> tuple["_Basis", "_Basis"]:
        first, second = self.factor.tensor_split([rank], -3 if self.is_vh else -2)
        return _Basis(first, self.is_vh, self.threads), _Basis(second, self.is_vh, self.threads)

    def project(self, x: Tensor) -> Tensor:
        """Return ``Q^H x``."""
        return multiply_matrices(self.factor, x, self.threads, adjoint_a=not self.is_vh)

    def combine(self, x: Tensor) -> Tensor:
        """Return ``Q x``."""
        return multiply_matrices(self.factor, x, self.threads, adjoint_a=self.is_vh)

    def map_to_other_side(self, g: Tensor) -> Tensor:
        """Return ``g V`` if this basis is V, or ``g^H U`` if this basis is U."""
        return multiply_matrices(
            g, self.factor, self.threads, adjoint_a=not self.is_vh, adjoint_b=self.is_vh
        )

    def sum_outer_products(self, x: Tensor) -> Tensor:
        """Return ``x V^H`` if this basis is V, or ``U x^H`` if this basis is U."""
        if self.is_vh:
            return multiply_matrices(x, self.factor, self.threads)
        return multiply_matrices(self.factor, x, self.threads, adjoint_b=True)


def compute_spectral_gradients(
    u: Tensor, vh: Tensor, differences: Differences, g: Tensor, rank: int, threads: int | None
) -> tuple[Tensor, Tensor]:
    """Return the gradient in the matrix (with ``parameters`` fixed), and in ``parameters``."""
    difference, total, ratio, parameter_slope, _ = differences
    (m, n), k = g.shape[-3:-1], ratio.shape[-1]
    left, right = _Basis(u, False, threads), _Basis(vh, True, threads)
    long_basis, short_basis = (left, right) if m >= n else (right, left)
    kept_short = short_basis
    if rank < k:
        kept_long, _ = long_basis.split(rank)
        kept_short, dropped_short = short_basis.split(rank)
        difference, total, ratio = difference[..., :rank], total[..., :rank], ratio[..., :rank]
    direct = total.lerp(difference, 0.5)
    mirrored = direct - total

    mapped = kept_short.map_to_other_side(g)
    columns = long_basis.project(mapped)  # The first `rank` columns of M
    # The first `rank` columns of M^H
    mirror = conjugate_transpose(columns[..., :rank, :, :] if rank < k else columns)
    if rank < k:
        mirror = torch.cat([mirror, dropped_short.project(kept_long.map_to_other_side(g))], -3)

    core = scale_entries(columns, direct if m == n else direct - ratio.unsqueeze(-2))
    vectors = long_basis.combine(torch.addcmul(core, mirror, mirrored.unsqueeze(-1)))
    if m != n:
        vectors = vectors + scale_columns(mapped, ratio)
    matrix_gradient = kept_short.sum_outer_products(vectors)
    diagonal = get_real_diagonal(columns)
    if rank < k:
        corner = scale_entries(mirror[..., rank:, :, :], direct[..., rank:, :])
        corner += scale_entries(columns[..., rank:, :, :], mirrored[..., rank:, :])
        matrix_gradient += kept_long.sum_outer_products(dropped_short.combine(corner))
        diagonal = torch.nn.functional.pad(diagonal, (0, k - rank))
    return matrix_gradient, parameter_slope * diagonal
