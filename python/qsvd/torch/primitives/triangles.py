"""Weighted sums of a square matrix and its conjugate transpose, as a PyTorch custom operator.

They include the Hermitian part, the skew part and the triangles. On the CPU the kernel makes one
pass, where PyTorch's operations make several, with inner loops of only four components.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from qsvd._native import kernels
from qsvd.torch.primitives.hamilton import conjugate_transpose, get_constant
from qsvd.torch.primitives.operator import Operator

# A real matrix, given by its value below, on and above the diagonal.
Weights: TypeAlias = Sequence[float]


def _add_on_device(a: Tensor, direct: Weights, adjoint: Weights) -> Tensor:
    indices = torch.arange(a.shape[-2], device=a.device)
    regions = (indices - indices.unsqueeze(-1)).sign() + 1
    weights = get_constant((tuple(direct), tuple(adjoint)), a)[:, regions, None]
    first, second = (torch.where(w != 0, a, 0) * w for w in weights.unbind())
    return first + conjugate_transpose(second)


class AddWeightedAdjoint(Operator):
    schema = "add_weighted_adjoint(Tensor a, float[] direct, float[] adjoint) -> Tensor"

    @staticmethod
    def compute(a: Tensor, direct: Weights, adjoint: Weights) -> Tensor:
        if not a.is_cpu:
            return _add_on_device(a, direct, adjoint).contiguous()
        array = a.numpy(force=True)
        return torch.from_numpy(kernels.add_weighted_adjoint(array, tuple(direct), tuple(adjoint)))

    @staticmethod
    def allocate_outputs(a: Tensor, *_: Any) -> Tensor:
        return a.new_empty(a.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return inputs[1:]

    @staticmethod
    def compute_gradients(
        _: Sequence[bool], g: Tensor, direct: Weights, adjoint: Weights
    ) -> Sequence[Tensor]:
        return (add_weighted_adjoint(g, direct, adjoint[::-1]),)


def add_weighted_adjoint(a: Tensor, direct: Weights, adjoint: Weights) -> Tensor:
    """Return ``direct * a + (adjoint * a)^H``, where ``*`` is the entrywise product.

    A weight of 0 gives 0 even if the entry is NaN.
    """
    if not a.is_cpu:
        return _add_on_device(a, direct, adjoint)
    result: Tensor = AddWeightedAdjoint.run(a, direct, adjoint)
    return result
