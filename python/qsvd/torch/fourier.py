"""The quaternion Fourier transforms."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from qsvd.linalg.fourier_basis import get_axis, split_two_sided_mu
from qsvd.linalg.fourier_driver import check_norm, convert_length, resolve_axes
from qsvd.torch.operators.fourier import Fft2
from qsvd.torch.tensors import (
    TensorLike,
    as_matrices,
    as_quaternions,
    as_tensor,
    make_placeholder,
    move_axes,
)


def fft(
    a: TensorLike,
    n: int | None = None,
    axis: int = -1,
    *,
    mu: TensorLike | None = None,
    side: str = "left",
    norm: str | None = None,
) -> Tensor:
    """Return the quaternion Fourier transform along one axis.

    Parameters
    ----------
    a : tensor of shape (..., n, 4)
    n, axis, mu, side, norm
        As in `qsvd.fft`. ``mu`` is a constant, and has no gradient.

    Returns
    -------
    tensor of shape (..., n, 4)

    Examples
    --------
    >>> import torch
    >>> fft(torch.tensor([[1.0, 2, 3, 4], [1, 0, 0, 1]])).round()  # sum and difference
    tensor([[2., 2., 3., 5.],
            [0., 2., 3., 3.]])
    """
    return _transform(as_quaternions(a), False, convert_length(n), (axis,), mu, side, norm)


def ifft(
    a: TensorLike,
    n: int | None = None,
    axis: int = -1,
    *,
    mu: TensorLike | None = None,
    side: str = "left",
    norm: str | None = None,
) -> Tensor:
    """Return the inverse of `fft`.

    Parameters
    ----------
    a : tensor of shape (..., n, 4)
    n, axis, mu, side, norm
        As in `qsvd.ifft`. ``mu`` is a constant, and has no gradient.

    Returns
    -------
    tensor of shape (..., n, 4)

    Examples
    --------
    >>> import torch
    >>> ifft(torch.tensor([[4.0, 4, 6, 8], [2, 2, 2, 2]])).round()
    tensor([[3., 3., 4., 5.],
            [1., 1., 2., 3.]])
    """
    return _transform(as_quaternions(a), True, convert_length(n), (axis,), mu, side, norm)


def fft2(
    a: TensorLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    *,
    mu: TensorLike | None = None,
    side: str = "left",
    norm: str | None = None,
) -> Tensor:
    """Return the quaternion Fourier transform of each matrix.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    s, axes, mu, side, norm
        As in `qsvd.fft2`. ``mu`` is a constant, and has no gradient.

    Returns
    -------
    tensor of shape (..., m, n, 4)

    Examples
    --------
    >>> import torch
    >>> fft2(torch.tensor([[[1.0, 2, 3, 4], [1, 0, 0, 1]]])).round()  # sum and difference
    tensor([[[2., 2., 3., 5.],
             [0., 2., 3., 3.]]])
    """
    return _transform(as_matrices(a), False, s, axes, mu, side, norm)


def ifft2(
    a: TensorLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    *,
    mu: TensorLike | None = None,
    side: str = "left",
    norm: str | None = None,
) -> Tensor:
    """Return the inverse of `fft2`.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    s, axes, mu, side, norm
        As in `qsvd.ifft2`. ``mu`` is a constant, and has no gradient.

    Returns
    -------
    tensor of shape (..., m, n, 4)

    Examples
    --------
    >>> import torch
    >>> ifft2(torch.tensor([[[4.0, 4, 6, 8], [2, 2, 2, 2]]])).round()
    tensor([[[3., 3., 4., 5.],
             [1., 1., 2., 3.]]])
    """
    return _transform(as_matrices(a), True, s, axes, mu, side, norm)


def fftn(
    a: TensorLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    *,
    mu: TensorLike | None = None,
    side: str = "left",
    norm: str | None = None,
) -> Tensor:
    """Return the quaternion Fourier transform along several axes.

    Parameters
    ----------
    a : tensor of shape (..., 4)
    s, axes, mu, side, norm
        As in `qsvd.fftn`. ``mu`` is a constant, and has no gradient.

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> fftn(torch.ones(2, 3, 5, 4))[0, 0, 0].round()  # the sum of all entries
    tensor([30., 30., 30., 30.])
    """
    return _transform(as_quaternions(a), False, s, axes, mu, side, norm)


def ifftn(
    a: TensorLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    *,
    mu: TensorLike | None = None,
    side: str = "left",
    norm: str | None = None,
) -> Tensor:
    """Return the inverse of `fftn`.

    Parameters
    ----------
    a : tensor of shape (..., 4)
    s, axes, mu, side, norm
        As in `qsvd.ifftn`. ``mu`` is a constant, and has no gradient.

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> ifftn(torch.ones(2, 3, 5, 4))[0, 0, 0].round()  # the mean of all entries
    tensor([1., 1., 1., 1.])
    """
    return _transform(as_quaternions(a), True, s, axes, mu, side, norm)


def _transform(
    a: Tensor,
    inverse: bool,
    s: Sequence[int] | None,
    axes: Sequence[int] | None,
    mu: Any,
    side: str,
    norm: str | None,
) -> Tensor:
    """Apply the matrix operator to two axes at a time, or to one axis as a matrix of one row."""
    check_norm(norm)
    axes, shape = resolve_axes(tuple(a.shape[:-1]), s, axes)
    steps: list[tuple[tuple[int, ...], Tensor | None, str]]
    if side == "both":
        left, right = map(_as_constant_mu, split_two_sided_mu(mu, len(axes)))
        steps = [(axes[:1], left, "left"), (axes[1:], right, "right")]
    else:
        mu = _as_constant_mu(mu)
        steps = [(axes[start : start + 2], mu, side) for start in range(0, len(axes), 2)]
    if s is not None:
        widths = [(0, shape[axis] - a.shape[axis]) for axis in reversed(range(len(shape)))]
        a = pad(a, (0, 0, *(width for pair in widths for width in pair)))
    for step_axes, step_mu, step_side in steps:
        matrix_axes = (a.ndim - 3, a.ndim - 2)[-len(step_axes) :]
        matrices = move_axes(a, step_axes, matrix_axes)
        matrices = matrices if len(step_axes) == 2 else matrices.unsqueeze(-3)
        spectra = Fft2.run(matrices, inverse, step_mu, step_side, norm or "backward")
        spectra = spectra if len(step_axes) == 2 else spectra.squeeze(-3)
        a = move_axes(spectra, matrix_axes, step_axes)
    return a if steps else a.clone()


def _as_constant_mu(mu: Any) -> Tensor | None:
    if mu is None:
        return None
    if getattr(mu, "requires_grad", False):
        raise TypeError("mu requires a gradient, but is a constant. Pass mu.detach().")
    if not isinstance(mu, Tensor) and not torch.compiler.is_dynamo_compiling():
        mu = (0, *get_axis(mu))
    tensor = as_tensor(mu)
    if tensor.shape != (4,):
        get_axis(make_placeholder(tensor))  # Raises the argument error.
    return tensor
