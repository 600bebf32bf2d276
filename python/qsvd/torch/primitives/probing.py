"""Differentiates a custom operator's output gradient with respect to that output.

At a repeated or zero singular value, or a zero norm, the second derivative of a smooth loss
contains a quotient 0 / 0. Its limit is the derivative of the received gradient in that output.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from qsvd.torch.primitives.operator import is_plain_tensor

UNKNOWN_SLOPES = (
    "At a repeated or zero value, this derivative needs the derivative of a function of the "
    "values, which is unavailable under torch.func, forward mode and torch.export. Use "
    "torch.autograd.grad, or torch.autograd.functional.hessian, on the eager model."
)


def is_gradient_graph_recorded(values: Tensor, gradient: Tensor) -> bool:
    """Whether autograd can differentiate ``gradient`` in the saved result ``values``."""
    return (
        torch.is_grad_enabled()
        and is_plain_tensor(values)
        and not torch._C._functorch.is_functorch_wrapped_tensor(values)
        and not torch._C._functorch.is_legacy_batchedtensor(gradient)
    )


def bypass_checkpoint() -> Any:
    """Return a context whose saved tensors are kept, even within an activation checkpoint.

    `pull_back` would otherwise recompute the checkpointed region, which a selective checkpoint
    allows only once.
    """
    if torch.compiler.is_compiling() or not torch._C._autograd._top_saved_tensors_default_hooks(
        False
    ):
        return nullcontext()
    return torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor)


def pull_back(output: Tensor, values: Tensor, weights: Tensor) -> Tensor | None:
    """Return ``weights^T J`` for the Jacobian of ``output`` in ``values``, or None for J = 0."""
    if not (output.requires_grad and values.requires_grad):
        return None
    return torch.autograd.grad(output, values, weights, retain_graph=True, allow_unused=True)[0]
