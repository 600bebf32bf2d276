"""Checks on tensor values, as PyTorch custom operators so that they run in compiled graphs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from qsvd.torch.primitives.operator import Operator, can_bypass_dispatcher


def is_known_false(mask: Tensor) -> bool:
    """Whether ``mask`` is all false, if reading it neither synchronises nor breaks a trace."""
    return mask.is_cpu and can_bypass_dispatcher((mask,)) and not mask.any()


class _RejectIf(Operator):
    schema = "reject_if(Tensor value, Tensor condition, str message) -> Tensor"

    @staticmethod
    def compute(value: Tensor, condition: Tensor, message: str) -> Tensor:
        if condition.any():
            index = ", ".join(map(str, condition.nonzero()[0].tolist()))
            raise ValueError(f"{message} (Batch index {index}.)" if index else message)
        return value.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def allocate_outputs(value: Tensor, *_: Any) -> Tensor:
        return value.new_empty(value.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return ()

    @staticmethod
    def compute_gradients(_: Sequence[bool], gradient: Tensor) -> Sequence[Tensor]:
        return (gradient,)


def reject_if(condition: Tensor, message: str, value: Tensor) -> Tensor:
    """Raise ValueError if any matrix meets ``condition``, and otherwise return a copy of ``value``.

    Use the copy: a compiler removes an operator whose result is unused.
    """
    result: Tensor = _RejectIf.run(value, condition, message)
    return result


class _RejectDerivativeIf(Operator):
    schema = "reject_derivative_if(Tensor value, Tensor condition, str message) -> Tensor"

    allocate_outputs = staticmethod(_RejectIf.allocate_outputs)

    @staticmethod
    def compute(value: Tensor, *_: Any) -> Tensor:
        return value.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return inputs[1:]

    @staticmethod
    def compute_gradients(
        _: Sequence[bool], gradient: Tensor, condition: Tensor, message: str
    ) -> Sequence[Tensor]:
        return (reject_if(condition, message, gradient),)


def reject_derivative_if(condition: Tensor, message: str, value: Tensor) -> Tensor:
    """Return a copy of ``value`` whose backward pass raises ValueError if ``condition`` holds."""
    result: Tensor = _RejectDerivativeIf.run(value, condition, message)
    return result


class _ForbidDerivative(Operator):
    schema = "forbid_derivative(Tensor value, Tensor source, str message) -> Tensor"

    compute = staticmethod(_RejectDerivativeIf.compute)
    allocate_outputs = staticmethod(_RejectIf.allocate_outputs)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return (inputs[2],)

    @staticmethod
    def compute_gradients(_: Sequence[bool], gradient: Tensor, message: str) -> Sequence[Tensor]:
        raise NotImplementedError(message)


def forbid_derivative(value: Tensor, source: Tensor, message: str) -> Tensor:
    """Return a copy of ``value`` whose derivative in ``source`` raises NotImplementedError."""
    result: Tensor = _ForbidDerivative.run(value, source, message)
    return result
