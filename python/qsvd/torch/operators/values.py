"""The singular values and the eigenvalues, whose second derivatives exist at repeated values.

With ``with_vectors``, each operator also returns the singular vectors or eigenvectors, which its
backward pass and `shrink` use.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from qsvd.torch.operators import factorizations
from qsvd.torch.operators.value_gradients import (
    compute_eigenvalues_gradient,
    compute_singular_values_gradient,
)
from qsvd.torch.primitives.operator import Operator


def prepare_input(a: Tensor) -> tuple[Tensor, bool]:
    """Return the matrix to pass to an operator, and whether its backward pass needs the vectors.

    The operator saves the matrix only so that second derivatives can propagate to ``a``. The matrix
    is a copy, so that the caller may still modify ``a`` in place. Under vmap, ``requires_grad`` is
    false, so the backward pass computes the singular vectors or eigenvectors itself.
    """
    needs_vectors = a.requires_grad and torch.is_grad_enabled()
    return a.clone() if needs_vectors else a, needs_vectors


class Svdvals(Operator):
    schema = (
        "svdvals(Tensor a, bool with_vectors, str method, int? threads) -> (Tensor, Tensor, Tensor)"
    )
    differentiable_count = 1

    @staticmethod
    def compute(a: Tensor, with_vectors: bool, method: str, threads: int | None) -> Any:
        vectors = "thin" if with_vectors else "none"
        u, s, vh = factorizations.compute_svd(a, vectors, method, threads)
        return s, u, vh

    @staticmethod
    def allocate_outputs(a: Tensor, with_vectors: bool, *_: Any) -> Any:
        u, s, vh = factorizations.allocate_svd(a, "thin" if with_vectors else "none")
        return s, u, vh

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Any) -> Sequence[Any]:
        return *inputs, *output

    @staticmethod
    def compute_gradients(_: Sequence[bool], gs: Tensor, *saved: Any) -> Sequence[Tensor]:
        a, with_vectors, method, threads, s, u, vh = saved
        if not with_vectors:
            _, u, vh = Svdvals.run(a.detach(), True, method, threads)
        return (compute_singular_values_gradient(a, (u, s, vh), gs, threads),)


class Eigvalsh(Operator):
    schema = "eigvalsh(Tensor a, bool with_vectors, int? threads) -> (Tensor, Tensor)"
    differentiable_count = 1

    compute = staticmethod(factorizations.compute_eigh)
    allocate_outputs = staticmethod(factorizations.allocate_eigh)
    select_saved = staticmethod(Svdvals.select_saved)

    @staticmethod
    def compute_gradients(_: Sequence[bool], gw: Tensor, *saved: Any) -> Sequence[Tensor]:
        a, with_vectors, threads, w, v = saved
        if not with_vectors:
            _, v = Eigvalsh.run(a.detach(), True, threads)
        return (compute_eigenvalues_gradient(a, w, v, gw, threads),)
