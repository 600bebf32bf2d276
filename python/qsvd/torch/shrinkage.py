"""Singular value shrinkage (soft thresholding), with gradients in the matrix and the thresholds."""

from collections.abc import Callable

import torch
from torch import Tensor

from qsvd.linalg.recombining import as_thresholds
from qsvd.torch.gradients.differences import (
    SHRINK,
    compute_slopes,
    make_alternating_signs,
    make_unknown_slopes,
)
from qsvd.torch.operators.recombination import Recombine
from qsvd.torch.operators.values import Svdvals, prepare_input
from qsvd.torch.primitives.operator import is_transform_active
from qsvd.torch.primitives.probing import bypass_checkpoint, pull_back
from qsvd.torch.tensors import TensorLike, as_matrices, as_tensor, make_placeholder


def _broadcast_thresholds(tau: TensorLike, values: Tensor) -> Tensor:
    """Return ``tau`` in the shape of ``values``, and on their device."""
    if isinstance(tau, int | float):
        return torch.ones_like(values) * tau
    if not isinstance(tau, Tensor) and not torch.compiler.is_compiling():
        as_thresholds(tau, tuple(values.shape))  # Raises for a value that is not numeric.
    thresholds = as_tensor(tau)
    pairs = zip(thresholds.shape[::-1], values.shape[::-1], strict=False)
    is_broadcastable = thresholds.ndim <= values.ndim and all(
        size in (1, other) for size, other in pairs
    )
    if thresholds.is_complex() or not is_broadcastable:
        # Raises the error for the dtype or shape of tau.
        as_thresholds(make_placeholder(thresholds), tuple(values.shape))
    return thresholds.to(values.device).expand(values.shape)


def _evaluate_thresholds(
    tau: Callable[[Tensor], TensorLike], values: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Return ``tau(values)``, and the ``slopes`` defined in `qsvd.torch.gradients.differences`."""

    def compute_signed_sum(s: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        thresholds, signs = compute_thresholds(s)
        return (thresholds * signs).sum(), (thresholds, signs)

    def compute_thresholds(s: Tensor) -> tuple[Tensor, Tensor]:
        thresholds = _broadcast_thresholds(tau(s.clone()), s)
        return thresholds, make_alternating_signs(thresholds) * (s >= thresholds)

    if torch.compiler.is_exporting():  # An exported program cannot call autograd.
        return compute_thresholds(values)[0], make_unknown_slopes(values.detach())
    if is_transform_active() or (torch.compiler.is_compiling() and torch.is_grad_enabled()):
        product, (thresholds, signs) = torch.func.grad(compute_signed_sum, has_aux=True)(values)
    else:
        # Use autograd where possible, because torch.func rejects activation checkpointing and some
        # `tau` functions that autograd accepts.
        with bypass_checkpoint():
            thresholds, signs = compute_thresholds(values)
        if (product := pull_back(thresholds, values, signs)) is None:
            return thresholds, None
    return thresholds, compute_slopes(signs, product.to(signs.dtype))


def shrink(
    a: TensorLike, tau: TensorLike | Callable[[Tensor], TensorLike], *, threads: int | None = None
) -> Tensor:
    """Return ``U max(S - tau, 0) Vh``, the proximal step of the (weighted) nuclear norm.

    The gradients in ``a`` and ``tau`` are exact wherever they exist, even at repeated and zero
    singular values, and are finite elsewhere.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    tau : float, tensor or function
        Non-negative thresholds that broadcast to the shape (..., min(m, n)) of S, or a function
        that maps S to the thresholds. Gradients flow through the function, to ``a`` and to the
        function's parameters.
    threads : int, optional
        The maximum number of threads; by default, ``torch.get_num_threads()``.

    Returns
    -------
    tensor of shape (..., m, n, 4)

    Examples
    --------
    >>> import torch
    >>> tau = torch.tensor(2.0, requires_grad=True)
    >>> result = shrink(torch.tensor([[[0.0, 0, 0, 5]]]), tau)
    >>> result.sum().backward()
    >>> result.detach(), tau.grad
    (tensor([[[0., 0., 0., 3.]]]), tensor(-1.))
    """
    matrices, _ = prepare_input(as_matrices(a))
    source = matrices if callable(tau) else matrices.detach()
    s, u, vh = Svdvals.run(source, True, "householder", threads)
    if callable(tau):
        thresholds, slopes = _evaluate_thresholds(tau, s)
    else:
        thresholds, slopes = _broadcast_thresholds(tau, s), None
    result: Tensor = Recombine.run(
        matrices, thresholds.to(s.dtype), u, s.detach(), vh, slopes, SHRINK, threads
    )
    return result
