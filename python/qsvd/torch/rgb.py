"""Colour images as pure quaternions, R i + G j + B k."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from qsvd import linalg
from qsvd.torch.primitives.checks import reject_if
from qsvd.torch.tensors import (
    TensorLike,
    as_dense_tensor,
    as_quaternions,
    as_tensor,
    make_placeholder,
)

_WHITE_LEVELS = {torch.uint8: 255, torch.uint16: 65535}


def from_rgb(image: TensorLike) -> Tensor:
    """Return the quaternion matrix ``R i + G j + B k`` of an image or a batch of them.

    Parameters
    ----------
    image : tensor of shape (h, w) or (..., h, w, channels)
        The channels are last, so pass ``x.movedim(-3, -1)`` for PyTorch's usual layout. uint8 and
        uint16 are scaled to 0..1, in float64. Grey means R = G = B, and alpha is ignored.

    Returns
    -------
    tensor of shape (..., h, w, 4)

    Examples
    --------
    >>> import torch
    >>> from_rgb(torch.tensor([[[1.0, 0.5, 0]]]))
    tensor([[[0.0000, 1.0000, 0.5000, 0.0000]]])
    """
    samples = as_dense_tensor(image)
    pixels = as_tensor(samples, follow_autocast=True)
    pixels = pixels.unsqueeze(-1) if pixels.ndim == 2 else pixels
    if pixels.ndim < 3 or not 1 <= pixels.shape[-1] <= 4 or pixels.is_complex():
        linalg.from_rgb(make_placeholder(pixels))  # Raises the argument error.
    if pixels.shape[-1] == 4 and samples.is_floating_point():
        red, alpha = pixels[..., 0], pixels[..., 3]
        message = (
            "The tensor appears to contain quaternions, whose k component would be read as alpha. "
            "Pass the RGB image, or to_rgb(a). For an RGBA image whose red channel is zero, pass "
            "image[..., :3]."
        )
        pixels = reject_if(~red.any() & alpha.any() & (alpha != 1).any(), message, pixels)
    colors = pixels.narrow(-1, 0, 3 if pixels.shape[-1] >= 3 else 1)
    if samples.dtype in _WHITE_LEVELS:
        colors = colors / _WHITE_LEVELS[samples.dtype]
    return pad(colors.expand(*colors.shape[:-1], 3), (1, 0))


def to_rgb(a: TensorLike, dtype: torch.dtype | None = None) -> Tensor:
    """Return the i, j and k components as an image, with the channels last.

    Parameters
    ----------
    a : tensor of shape (..., h, w, 4)
    dtype : torch.dtype, optional
        By default the components are returned unscaled. For uint8 or uint16, 0..1 is scaled to the
        type's range, rounded and clipped, and the result has no gradient.

    Returns
    -------
    tensor of shape (..., h, w, 3)

    Examples
    --------
    >>> import torch
    >>> to_rgb(torch.tensor([[[0, 1, 0.2, 0]]]), torch.uint8)
    tensor([[[255,  51,   0]]], dtype=torch.uint8)
    """
    pixels = as_quaternions(a, follow_autocast=dtype is None).narrow(-1, 1, 3)
    if dtype in _WHITE_LEVELS:
        message = f"The matrix contains NaN, which {dtype} cannot hold. Replace the NaN entries."
        pixels = reject_if(pixels.isnan().any(), message, pixels.detach())
        pixels = (pixels.clamp(0, 1) * _WHITE_LEVELS[dtype]).round()
    elif dtype is not None and not (isinstance(dtype, torch.dtype) and dtype.is_floating_point):
        raise ValueError(f"dtype is {dtype}. Use torch.uint8, torch.uint16 or a floating type.")
    return pixels.to(dtype or pixels.dtype, memory_format=torch.contiguous_format, copy=True)
