"""Linear systems, the inverse and the pseudoinverse."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from qsvd import linalg
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array
from qsvd.linalg.solving import compute_pseudoinverse
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.host import call_on_host, solve_on_host
from qsvd.torch.primitives.operator import Operator, is_plain_tensor
from qsvd.torch.primitives.products import multiply_matrices


class Solve(Operator):
    """Solve ``a x = b``. With ``with_factors``, the later results serve `SolveWithFactors`."""

    schema = (
        "solve(Tensor a, Tensor b, bool with_factors, int? threads) "
        "-> (Tensor, Tensor, Tensor, Tensor)"
    )
    differentiable_count = 1

    @staticmethod
    def compute(a: Tensor, b: Tensor, with_factors: bool, threads: int | None) -> Any:
        solve_arrays = partial(dispatch.solve_and_factor, with_factors=with_factors)
        return call_on_host(solve_arrays, a, b, threads=threads)

    @staticmethod
    def allocate_outputs(a: Tensor, b: Tensor, with_factors: bool, threads: int | None) -> Any:
        n = a.shape[-2] if with_factors else 0
        pivots = a.new_empty((*a.shape[:-3], n), dtype=torch.int64)
        lu, row_scales = a.new_empty(*pivots.shape, n, 4), a.new_empty(*pivots.shape, 1, 4)
        return b.new_empty(b.shape), lu, pivots, row_scales

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Any) -> Sequence[Any]:
        return inputs[0], *output, *inputs[2:]

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool], g: Tensor, a: Tensor, x: Tensor, *saved: Any
    ) -> Sequence[Tensor | None]:
        *factors, with_factors, threads = saved
        if not with_factors:
            _, *factors = Solve.run(a.detach(), a.new_zeros(*a.shape[:-2], 1, 4), True, threads)
        return SolveWithFactors.compute_gradients(needs_gradient, g, a, x, *factors, False, threads)


class SolveWithFactors(Operator):
    """Return ``a^-1 b``, or ``a^-H b`` if ``adjoint``, and propagate NaN in ``b``.

    The factors from `Solve` are constants: the gradient in ``a`` includes their dependence on it.
    """

    schema = (
        "solve_with_factors(Tensor a, Tensor b, Tensor lu, Tensor pivots, Tensor row_scales, "
        "bool adjoint, int? threads) -> Tensor"
    )

    @staticmethod
    def compute(a: Tensor, b: Tensor, *arguments: Any) -> Any:
        lu, pivots, row_scales, adjoint, threads = arguments
        solver = partial(dispatch.lu_solve, pivots=pivots.numpy(force=True), adjoint=adjoint)
        if adjoint:
            return solve_on_host(solver, lu, b, False, threads).mul_(row_scales)
        return solve_on_host(solver, lu, b * row_scales, False, threads)

    @staticmethod
    def allocate_outputs(a: Tensor, b: Tensor, *_: Any) -> Tensor:
        return b.new_empty(b.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return inputs[0], output, *inputs[2:]

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool], g: Tensor, a: Tensor, x: Tensor, *saved: Any
    ) -> Sequence[Tensor | None]:
        """For ``X = A^-1 B``, the gradients are ``gB = A^-H G`` and ``-gB X^H``."""
        *factors, adjoint, threads = saved
        b_gradient = SolveWithFactors.run(a, g, *factors, not adjoint, threads)
        if not needs_gradient[0]:
            return None, b_gradient
        left, right = (x, b_gradient) if adjoint else (b_gradient, x)
        return multiply_matrices(-left, right, threads, adjoint_b=True), b_gradient


class Inv(Operator):
    schema = "inv(Tensor a, int? threads) -> Tensor"

    @staticmethod
    def compute(a: Tensor, threads: int | None) -> Any:
        return call_on_host(linalg.inv, a, threads=threads)

    @staticmethod
    def allocate_outputs(a: Tensor, threads: int | None) -> Tensor:
        return a.new_empty(a.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return output, inputs[1]

    @staticmethod
    def compute_gradients(
        _: Sequence[bool], g: Tensor, inverse: Tensor, threads: int | None
    ) -> Sequence[Tensor]:
        """For ``X = A^-1``, the gradient is ``-X^H G X^H``."""
        product = multiply_matrices(inverse, -g, threads, adjoint_a=True)
        return (multiply_matrices(product, inverse, threads, adjoint_b=True),)


class Pinv(Operator):
    """The pseudoinverse of ``a``. The backward pass differentiates in ``truncated``, not ``a``.

    ``truncated`` is ``a`` without the singular values below the cutoff, and so has constant rank.
    The second result is the mask of the matrices of full rank.
    """

    schema = "pinv(Tensor truncated, Tensor a, Tensor? rtol, int? threads) -> (Tensor, Tensor)"
    differentiable_count = 1

    @staticmethod
    def compute(truncated: Tensor, a: Tensor, rtol: Tensor | None, threads: int | None) -> Any:
        def invert_arrays(array: Array, cutoff: Array | None = None, *, threads: int) -> Any:
            inverse, is_kept = compute_pseudoinverse(array, cutoff, threads)
            return inverse, is_kept.all(axis=-1)

        tensors = (a,) if rtol is None else (a, rtol)
        return call_on_host(invert_arrays, *tensors, threads=threads)

    @staticmethod
    def allocate_outputs(truncated: Tensor, a: Tensor, *_: Any) -> Any:
        inverse = a.new_empty(a.transpose(-3, -2).shape)
        return inverse, a.new_empty(a.shape[:-3], dtype=torch.bool)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Any) -> Sequence[Any]:
        return inputs[0], *output, inputs[3]

    @staticmethod
    def compute_gradients(
        _: Sequence[bool],
        g: Tensor,
        a: Tensor,
        p: Tensor,
        is_full_rank: Tensor,
        threads: int | None,
    ) -> Sequence[Tensor]:
        """Return the gradient in A for ``P = pinv(A)`` (Golub and Pereyra, 1973).

        The gradient is ``-P^H G P^H + (I - A P) G^H P P^H + P^H P G^H (I - P A)``.
        """
        multiply = partial(multiply_matrices, threads=threads)
        is_wide = a.shape[-3] < a.shape[-2]
        if is_wide:
            a, p, g = map(conjugate_transpose, (a, p, g))
        # For a tall matrix, G P^H and P A are n x n, and no intermediate is larger than m x n.
        has_full_rank = is_plain_tensor(is_full_rank) and bool(is_full_rank.all())
        core = multiply(-g, p, adjoint_b=True)
        if not has_full_rank:
            adjoint = conjugate_transpose(core)
            core = core - adjoint + multiply(adjoint, multiply(p, a))
        gradient = multiply(p, core, adjoint_a=True)
        if not has_full_rank or a.shape[-3] > a.shape[-2]:
            outside = multiply(g, multiply(p, p, adjoint_b=True), adjoint_a=True)
            gradient = gradient + outside - multiply(a, multiply(p, outside))
        return (conjugate_transpose(gradient) if is_wide else gradient,)
