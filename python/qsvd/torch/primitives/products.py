"""Products and moduli as PyTorch custom operators, which use the compiled kernels on the CPU."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from qsvd import linalg
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array
from qsvd.torch.primitives import hamilton
from qsvd.torch.primitives.checks import reject_derivative_if
from qsvd.torch.primitives.host import call_on_host, propagate_non_finite
from qsvd.torch.primitives.operator import Operator, is_transform_active
from qsvd.torch.primitives.probing import UNKNOWN_SLOPES, is_gradient_graph_recorded, pull_back
from qsvd.torch.tensors import disable_autocast


def _multiply_without_autocast(a: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool) -> Tensor:
    with disable_autocast(a.device):
        return hamilton.multiply_matrices(a, b, adjoint_a, adjoint_b)


class Matmul(Operator):
    """The product ``a b``. ``adjoint_a`` and ``adjoint_b`` conjugate-transpose ``a`` and ``b``.

    With ``lower_only``, the entries above the diagonal are unspecified, and must be masked.
    """

    schema = (
        "matmul(Tensor a, Tensor b, bool adjoint_a, bool adjoint_b, bool lower_only, bool fast, "
        "bool check_finite, int? threads) -> Tensor"
    )

    @staticmethod
    def compute(a: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool, *options: Any) -> Any:
        lower_only, fast, check_finite, threads = options

        def multiply_arrays(x: Array, y: Array, threads: int) -> Array:
            if check_finite and not (adjoint_a or adjoint_b):
                return linalg.matmul(x, y, fast=fast, threads=threads)
            multiply = partial(
                dispatch.matmul,
                threads=threads,
                adjoint=adjoint_a,
                adjoint_b=adjoint_b,
                fast=fast,
                lower_only=lower_only,
            )
            return multiply(x, y) if check_finite else propagate_non_finite(multiply, x, y)

        if not a.is_cpu:
            return _multiply_without_autocast(a, b, adjoint_a, adjoint_b)
        return call_on_host(multiply_arrays, a, b, threads=threads)

    @staticmethod
    def allocate_outputs(a: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool, *_: Any) -> Tensor:
        m, n = a.shape[-2 if adjoint_a else -3], b.shape[-3 if adjoint_b else -2]
        return a.new_empty(*a.shape[:-3], m, n, 4)

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool], g: Tensor, *inputs: Any
    ) -> Sequence[Tensor | None]:
        """For ``C = A B``, the gradients are ``G B^H`` and ``A^H G``."""
        a, b, adjoint_a, adjoint_b, _, fast, _, threads = inputs
        a_terms = (b, g, adjoint_b, True) if adjoint_a else (g, b, False, not adjoint_b)
        b_terms = (g, a, True, adjoint_a) if adjoint_b else (a, g, not adjoint_a, False)
        return [
            Matmul.run(*terms, False, fast, False, threads) if is_needed else None
            for terms, is_needed in zip((a_terms, b_terms), needs_gradient, strict=False)
        ]


def multiply_matrices(
    a: Tensor,
    b: Tensor,
    threads: int | None,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    lower_only: bool = False,
) -> Tensor:
    """`Matmul` for derivative formulas: it ignores autocast, and propagates NaN."""
    if not a.is_cpu:
        return _multiply_without_autocast(a, b, adjoint_a, adjoint_b)
    product: Tensor = Matmul.run(a, b, adjoint_a, adjoint_b, lower_only, True, False, threads)
    return product


class Multiply(Operator):
    schema = "multiply(Tensor a, Tensor b) -> Tensor"

    @staticmethod
    def compute(a: Tensor, b: Tensor) -> Tensor:
        if a.is_cpu:
            # The CPU kernel raises ValueError for NaN or infinity. In that case, fall back to the
            # PyTorch implementation below, which propagates them.
            with suppress(ValueError):
                return cast(Tensor, call_on_host(linalg.multiply, a, b, threads=None))
        return hamilton.multiply_entries(a, b).contiguous()

    @staticmethod
    def allocate_outputs(a: Tensor, b: Tensor) -> Tensor:
        return a.new_empty(a.shape)

    @staticmethod
    def compute_gradients(
        needs_gradient: Sequence[bool], g: Tensor, a: Tensor, b: Tensor
    ) -> Sequence[Tensor | None]:
        return (
            Multiply.run(g, hamilton.conjugate(b)) if needs_gradient[0] else None,
            Multiply.run(hamilton.conjugate(a), g) if needs_gradient[1] else None,
        )


def multiply_entries(a: Tensor, b: Tensor) -> Tensor:
    """The entrywise product of tensors of one shape and dtype."""
    if a.is_cpu and a.dtype.itemsize >= 4:
        return cast(Tensor, Multiply.run(a, b))
    return hamilton.multiply_entries(a, b)


class EuclideanNorm(Operator):
    """The norm along the last axis, also where the squares overflow or underflow."""

    schema = "euclidean_norm(Tensor x) -> Tensor"

    @staticmethod
    def compute(x: Tensor) -> Tensor:
        def compute_norms(array: Array, threads: int) -> Any:
            if array.shape[-1] == 4:
                return linalg.modulus(array, threads=threads)
            return linalg.norm(array.reshape(*array.shape[:-1], 1, -1, 4))

        if not x.numel():
            return x.new_zeros(x.shape[:-1])
        if x.is_cpu and x.shape[-1] % 4 == 0:
            with suppress(ValueError):
                return cast(Tensor, call_on_host(compute_norms, x, threads=None))
        limits = torch.finfo(x.dtype)
        scale = torch.linalg.vector_norm(x, torch.inf, -1).clamp(limits.tiny, limits.max)
        norms: Tensor = torch.linalg.vector_norm(x / scale.unsqueeze(-1), dim=-1) * scale
        return norms.contiguous()

    @staticmethod
    def allocate_outputs(x: Tensor) -> Tensor:
        return x.new_empty(x.shape[:-1])

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return *inputs, output

    @staticmethod
    def compute_gradients(
        _: Sequence[bool], g: Tensor, x: Tensor, norms: Tensor
    ) -> Sequence[Tensor]:
        """Return ``g x / norms``, or the subgradient 0 where x is zero.

        At x = 0, the derivative of the result in x is the limit of ``g / norms``.
        """
        is_zero = norms == 0
        gradient = x / torch.where(is_zero, torch.inf, norms).unsqueeze(-1) * g.unsqueeze(-1)
        if is_gradient_graph_recorded(norms, g):
            limits = pull_back(g, norms, is_zero.to(g.dtype)) if is_zero.any() else None
            if limits is None:
                return (gradient,)
            return (gradient + x * torch.where(is_zero, limits, 0).unsqueeze(-1),)
        if torch.is_grad_enabled() or is_transform_active():
            return (reject_derivative_if(is_zero, UNKNOWN_SLOPES, gradient),)
        return (gradient,)


def compute_euclidean_norm(x: Tensor) -> Tensor:
    return cast(Tensor, EuclideanNorm.run(x))
