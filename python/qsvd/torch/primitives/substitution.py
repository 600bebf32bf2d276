"""The triangular solver, as a PyTorch custom operator."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from qsvd.linalg import dispatch
from qsvd.torch.primitives.host import solve_on_host
from qsvd.torch.primitives.operator import Operator
from qsvd.torch.primitives.products import multiply_matrices
from qsvd.torch.primitives.triangles import add_weighted_adjoint


class SolveTriangular(Operator):
    """Solve the triangular system ``a x = b``.

    Without ``check_finite``, NaN and infinity in ``b`` propagate, as the backward pass requires.
    """

    schema = (
        "solve_triangular(Tensor a, Tensor b, bool lower, bool adjoint, bool unit_diagonal, "
        "bool check_finite, int? threads) -> Tensor"
    )

    @staticmethod
    def compute(
        a: Tensor,
        b: Tensor,
        lower: bool,
        adjoint: bool,
        unit_diagonal: bool,
        check_finite: bool,
        threads: int | None,
    ) -> Tensor:
        solver = partial(
            dispatch.solve_triangular, lower=lower, adjoint=adjoint, unit_diagonal=unit_diagonal
        )
        return solve_on_host(solver, a, b, check_finite, threads)

    @staticmethod
    def allocate_outputs(a: Tensor, b: Tensor, *_: Any) -> Tensor:
        return b.new_empty(b.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return inputs[0], output, *inputs[2:]

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool], g: Tensor, *saved: Any
    ) -> Sequence[Tensor | None]:
        """For ``X = T^-1 B``, the gradients are ``gB = T^-H G`` and a triangle of ``-gB X^H``."""
        a, x, lower, adjoint, unit_diagonal, _, threads = saved
        b_gradient = SolveTriangular.run(a, g, lower, not adjoint, unit_diagonal, False, threads)
        if not needs_gradient[0]:
            return None, b_gradient
        left, right = (x, b_gradient) if adjoint else (b_gradient, x)
        # For an upper triangle, compute the conjugate transpose of the gradient.
        left, right = (left, right) if lower else (right, left)
        product = multiply_matrices(left, right, threads, adjoint_b=True, lower_only=True)
        triangle, zeros = (-1.0, 0.0 if unit_diagonal else -1.0, 0.0), (0.0, 0.0, 0.0)
        weights = (triangle, zeros) if lower else (zeros, triangle)
        return add_weighted_adjoint(product, *weights), b_gradient
