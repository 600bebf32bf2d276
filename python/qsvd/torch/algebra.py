"""Matrix products and the conjugate transpose."""

import torch
from torch import Tensor

from qsvd import linalg
from qsvd.torch.primitives import hamilton
from qsvd.torch.primitives.operator import is_transform_active
from qsvd.torch.primitives.products import Matmul
from qsvd.torch.tensors import (
    TensorLike,
    as_matrices,
    as_operands,
    as_tensor,
    broadcast_leading_axes,
    is_autocast_enabled,
    make_placeholder,
)


def matmul(
    a: TensorLike, b: TensorLike, *, fast: bool = False, threads: int | None = None
) -> Tensor:
    """Multiply quaternion matrices. Batches broadcast and vectors ``(n, 4)`` act as in NumPy.

    Parameters
    ----------
    a, b : tensors of shape (..., m, k, 4) and (..., k, n, 4)
    fast : bool
        As in `qsvd.matmul`, for the gradients too. Only the CPU kernel has the fast formula.
    threads : int, optional
        The maximum number of threads; by default, ``torch.get_num_threads()``.

    Returns
    -------
    tensor of shape (..., m, n, 4)

    Examples
    --------
    >>> import torch
    >>> i, j = torch.eye(4)[1:3].reshape(2, 1, 1, 4)
    >>> matmul(i, j)
    tensor([[[0., 0., 0., 1.]]])
    """
    x, y = as_operands(a, b, follow_autocast=True)
    left = x.unsqueeze(0) if x.ndim == 2 else x
    right = y.unsqueeze(1) if y.ndim == 2 else y
    if min(x.ndim, y.ndim) < 2 or left.shape[-2] != right.shape[-3]:
        # Call the NumPy version, which raises the ValueError for incompatible shapes.
        linalg.matmul(make_placeholder(x), make_placeholder(y))
    operands = broadcast_leading_axes(left, right, 3)
    if x.is_cpu and not is_autocast_enabled(x.device):
        result: Tensor = Matmul.run(*operands, False, False, False, bool(fast), True, threads)
    elif x.ndim == 2 and y.ndim > 2:
        # Compute a b as (b^H a^H)^H, so that the vector `a` is the right operand. This saves
        # memory, because multiply_matrices expands its right operand to four times its size.
        result = hamilton.conjugate_transpose(hamilton.multiply_matrices(right, left, True, True))
    else:
        result = hamilton.multiply_matrices(left, right)
    result = result.squeeze(-3) if x.ndim == 2 else result
    return result.squeeze(-2) if y.ndim == 2 else result


def conj_transpose(a: TensorLike) -> Tensor:
    """Return the conjugate transpose of each matrix.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)

    Returns
    -------
    tensor of shape (..., n, m, 4)

    Examples
    --------
    >>> import torch
    >>> conj_transpose(torch.tensor([[[1.0, 2, 3, 4]]]))
    tensor([[[ 1., -2., -3., -4.]]])
    """
    return hamilton.conjugate_transpose(as_matrices(a, follow_autocast=True))


def from_real(x: TensorLike) -> Tensor:
    """Return the quaternions whose real parts are ``x``. ``from_real(torch.eye(n))`` is I.

    Parameters
    ----------
    x : real tensor of shape (...)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> from_real(torch.tensor([2.0]))
    tensor([[2., 0., 0., 0.]])
    """
    values = as_tensor(x, follow_autocast=True)
    if values.is_complex():
        # Call the NumPy version, which raises the TypeError for a complex dtype.
        linalg.from_real(make_placeholder(values))
    return torch.nn.functional.pad(values.unsqueeze(-1), (0, 3))


def from_svd(u: TensorLike, s: TensorLike, vh: TensorLike, *, threads: int | None = None) -> Tensor:
    """Return ``U diag(s) Vh``.

    Parameters
    ----------
    u, vh : tensors of shape (..., m, p, 4) and (..., q, n, 4)
        Thin or full factors.
    s : real tensor of shape (..., k)
        The singular values for the first k columns of ``u`` and rows of ``vh``.
    threads : int, optional
        The maximum number of threads; by default, ``torch.get_num_threads()``.

    Returns
    -------
    tensor of shape (..., m, n, 4)

    Examples
    --------
    >>> import torch
    >>> i, j = torch.eye(4)[1:3].reshape(2, 1, 1, 4)
    >>> from_svd(i, torch.tensor([5.0]), j)
    tensor([[[0., 0., 0., 5.]]])
    """
    (left, right), values = map(as_matrices, as_operands(u, vh)), as_tensor(s)
    if (
        values.is_complex()
        or not values.ndim
        or values.shape[-1] > min(left.shape[-2], right.shape[-3])
    ):
        # Call the NumPy version, which raises the ValueError for an invalid shape or dtype of `s`.
        linalg.from_svd(*map(make_placeholder, (left, values, right)))
    k = values.shape[-1]
    weights = values.to(left.device, left.dtype)[..., None, :, None]
    result = matmul(left.narrow(-2, 0, k) * weights, right.narrow(-3, 0, k), threads=threads)
    if not (weights.requires_grad or is_transform_active()):
        return result
    # At a zero singular value, the gradients in u, s and vh can all be zero although the loss
    # depends on that value, so the backward pass of `svd` would fail to reject the loss. The term
    # below is zero, but adds epsilon^2 times the summed output gradient to the gradient in s.
    zeros = (weights - weights.detach()).sum(-2, keepdim=True)
    return result + (zeros * torch.finfo(weights.dtype).eps ** 2).to(result.dtype)
