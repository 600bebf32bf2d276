"""Converts arguments to tensors, with the rules and the errors of `qsvd.linalg`."""

from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from qsvd.linalg import arrays
from qsvd.linalg.arrays import Array
from qsvd.linalg.kernel_calls import broadcast_batch_shapes

TensorLike: TypeAlias = Tensor | ArrayLike


def as_dense_tensor(value: TensorLike) -> Tensor:
    """Return a strided tensor of the value's own dtype."""
    if not isinstance(value, Tensor):
        if torch.compiler.is_dynamo_compiling():  # TorchDynamo cannot trace the NumPy checks.
            return torch.as_tensor(
                value, dtype=None if isinstance(value, np.ndarray) else torch.float64
            )
        array = arrays.as_unmasked(value)
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))
    if value.layout != torch.strided:
        raise TypeError(
            f"The tensor has layout {value.layout}, but qsvd needs a dense one. "
            "Pass tensor.to_dense()."
        )
    return value


def is_autocast_enabled(device: torch.device) -> bool:
    is_available = torch.amp.is_autocast_available(device.type)
    return bool(is_available and torch.is_autocast_enabled(device.type))


def disable_autocast(device: torch.device) -> Any:
    if is_autocast_enabled(device):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


def as_tensor(value: TensorLike, *, follow_autocast: bool = False) -> Tensor:
    """Return a dense tensor. Integers become float64, and half precision float32.

    With ``follow_autocast``, half precision is kept while autocast is enabled.
    """
    tensor = as_dense_tensor(value)
    if tensor.dtype in (torch.float32, torch.float64) or tensor.is_complex():
        return tensor
    if not tensor.is_floating_point():
        return tensor.double()
    return tensor if follow_autocast and is_autocast_enabled(tensor.device) else tensor.float()


def make_placeholder(tensor: Tensor) -> Array:
    """Return a zero array with the shape of ``tensor`` and a similar dtype, as a broadcast view.

    Passing it to a `qsvd.linalg` function raises that function's error for invalid arguments.
    """
    dtype = f"{'c' if tensor.is_complex() else 'f'}{max(tensor.dtype.itemsize, 4)}"
    return np.broadcast_to(np.zeros((), dtype), tuple(tensor.shape))


def as_quaternions(value: TensorLike, *, follow_autocast: bool = False) -> Tensor:
    """Return a real floating-point tensor ``(..., 4)``."""
    if not isinstance(value, Tensor) and not torch.compiler.is_dynamo_compiling():
        value = arrays.as_quaternions(value)[0]
    tensor = as_tensor(value, follow_autocast=follow_autocast)
    if tensor.is_complex() or tensor.ndim == 0 or tensor.shape[-1] != 4:
        arrays.as_quaternions(make_placeholder(tensor))
    return tensor


def as_matrices(value: TensorLike, *, follow_autocast: bool = False) -> Tensor:
    """Call `as_quaternions`, and require the shape ``(..., m, n, 4)``."""
    tensor = as_quaternions(value, follow_autocast=follow_autocast)
    if tensor.ndim < 3:
        arrays.as_matrices(make_placeholder(tensor))
    return tensor


def as_square_matrices(value: TensorLike) -> Tensor:
    """Call `as_quaternions`, and require the shape ``(..., n, n, 4)``."""
    tensor = as_matrices(value)
    if tensor.shape[-3] != tensor.shape[-2]:
        arrays.as_square_matrices(make_placeholder(tensor))
    return tensor


def as_operands(
    a: TensorLike, b: TensorLike, *, follow_autocast: bool = False
) -> tuple[Tensor, Tensor]:
    """Return quaternions of one dtype, on one device. An array moves to the tensor's device."""
    x = as_quaternions(a, follow_autocast=follow_autocast)
    y = as_quaternions(b, follow_autocast=follow_autocast)
    if x.dtype == y.dtype and x.device == y.device:
        return x, y
    if isinstance(a, Tensor) and isinstance(b, Tensor) and x.device != y.device:
        raise ValueError(
            f"The operands are on the devices {x.device} and {y.device}. Move them to one device."
        )
    device = x.device if isinstance(a, Tensor) else y.device
    dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(device, dtype), y.to(device, dtype)


def move_axes(a: Tensor, source: tuple[int, ...], destination: tuple[int, ...]) -> Tensor:
    """Return ``a.movedim``, but add no node to the autograd graph if no axis moves."""
    return a if source == destination else a.movedim(source, destination)


def broadcast_leading_axes(a: Tensor, b: Tensor, trailing_count: int) -> tuple[Tensor, Tensor]:
    """Broadcast all but the last ``trailing_count`` axes, as views."""
    shapes = a.shape[:-trailing_count], b.shape[:-trailing_count]
    if shapes[0] == shapes[1]:
        return a, b
    for first, second in zip(shapes[0][::-1], shapes[1][::-1], strict=False):
        if first != second and first != 1 and second != 1:
            broadcast_batch_shapes(tuple(shapes[0]), tuple(shapes[1]))  # Raises ValueError.
    shape = (*torch.broadcast_shapes(*shapes), *(-1,) * trailing_count)
    return a.expand(shape), b.expand(shape)
