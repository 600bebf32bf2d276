"""Linear convolution, by the convolution theorem of `qsvd.linalg.convolution`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from qsvd._native import kernels
from qsvd.linalg.convolution import check_choices, resolve_layout
from qsvd.torch.entrywise import multiply
from qsvd.torch.fourier import fftn, ifftn
from qsvd.torch.primitives.hamilton import get_constant
from qsvd.torch.tensors import TensorLike, as_operands, as_quaternions


def convolve(
    a: TensorLike,
    kernel: TensorLike,
    *,
    side: str = "left",
    mode: str = "full",
    axes: int | Sequence[int] | None = None,
) -> Tensor:
    """Return the convolution, whose entry t is the sum over s of ``kernel[s] a[t - s]``.

    Parameters
    ----------
    a, kernel : tensors of shape (..., 4)
    side, mode, axes
        As in `qsvd.convolve`. The method is always "fft".

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> convolve(torch.ones(3, 4), torch.eye(4)[[0, 0]], mode="valid").round()
    tensor([[2., 2., 2., 2.],
            [2., 2., 2., 2.]])
    """
    signal, weights = map(as_quaternions, as_operands(a, kernel))
    check_choices(side=side, mode=mode)
    layout = resolve_layout(tuple(signal.shape[:-1]), tuple(weights.shape[:-1]), mode, axes)
    lengths = [max(layout.periods[axis], layout.shape[axis], 1) for axis in layout.axes]
    if not torch.compiler.is_compiling():  # A traced length may be symbolic.
        lengths = [kernels.find_fast_length(length) for length in lengths]
    mu = (0, 1, 0, 0)
    left, right = (
        fftn(x[(None,) * (len(layout.shape) + 1 - x.ndim)], lengths, layout.axes, mu=mu)
        for x in ((weights, signal) if side == "left" else (signal, weights))
    )
    reflected = right.flip(layout.axes)
    for axis in layout.axes:
        reflected = reflected.roll(1, axis)
    commutes = get_constant((True, True, False, False), left, torch.bool)
    spectrum = multiply(torch.where(commutes, left, 0), right) + multiply(
        torch.where(commutes, 0, left), reflected
    )
    return ifftn(spectrum, axes=layout.axes, mu=mu)[layout.get_slices()]
