"""Entrywise functions. As in PyTorch, NaN and infinity propagate, and raise no error."""

import math

import torch
from torch import Tensor

from qsvd.torch.primitives import hamilton
from qsvd.torch.primitives.products import compute_euclidean_norm, multiply_entries
from qsvd.torch.tensors import (
    TensorLike,
    as_operands,
    as_quaternions,
    broadcast_leading_axes,
)

# Taylor coefficients in x^2. Where the vector part v is small, these series replace formulas in
# |v|, which has no derivative at zero.
_COSINE = (1, -1 / 2, 1 / 24, -1 / 720, 1 / 40320)
_SINE_OVER_X = (1, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880)
_ARCSINE_OVER_X = (1, 1 / 6, 3 / 40, 5 / 112, 35 / 1152)


def _get_series_radius(x: Tensor) -> float:
    """Return the |x| below which the first omitted term of each Taylor series is under epsilon."""
    return float(torch.finfo(x.dtype).eps ** 0.1)


def _evaluate_series(coefficients: tuple[float, ...], squares: Tensor) -> Tensor:
    result = coefficients[-1] * squares + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        result = result * squares + coefficient
    return result


def _compute_moduli(a: Tensor) -> Tensor:
    """Return the moduli with shape (..., 1)."""
    return compute_euclidean_norm(a).unsqueeze(-1)


def _sum_squares(a: Tensor) -> Tensor:
    return (a * a).sum(-1, keepdim=True)


def _split_parts(a: Tensor) -> tuple[Tensor, Tensor]:
    """Return the real parts (..., 1), and the vector parts as pure quaternions."""
    is_vector = hamilton.get_constant((False, True, True, True), a, torch.bool)
    return a.narrow(-1, 0, 1), torch.where(is_vector, a, 0)


def _join_parts(real_parts: Tensor, vectors: Tensor) -> Tensor:
    return torch.cat([real_parts, vectors.narrow(-1, 1, 3)], -1)


def multiply(a: TensorLike, b: TensorLike) -> Tensor:
    """Multiply entry by entry, with ``a`` on the left. The tensors broadcast.

    Parameters
    ----------
    a, b : tensors of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> multiply(torch.eye(4)[1], torch.eye(4)[2])  # i j
    tensor([0., 0., 0., 1.])
    """
    return multiply_entries(*broadcast_leading_axes(*as_operands(a, b, follow_autocast=True), 1))


def conj(a: TensorLike) -> Tensor:
    """Negate the imaginary parts of each entry.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> conj(torch.tensor([1.0, 2, 3, 4]))
    tensor([ 1., -2., -3., -4.])
    """
    return hamilton.conjugate(as_quaternions(a, follow_autocast=True))


def modulus(a: TensorLike) -> Tensor:
    """Return the modulus of each entry, even where its square would overflow or underflow.

    At a zero entry, the gradient is zero.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    real tensor of shape (...)

    Examples
    --------
    >>> import torch
    >>> modulus(torch.tensor([1.0, 2, 2, 4]))
    tensor(5.)
    """
    return compute_euclidean_norm(as_quaternions(a))


def reciprocal(a: TensorLike) -> Tensor:
    """Return ``conj(q) / |q|^2`` for each entry q. Zero gives NaN.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> reciprocal(torch.ones(4))
    tensor([ 0.2500, -0.2500, -0.2500, -0.2500])
    """
    quaternions = as_quaternions(a)
    # Dividing by the detached moduli prevents overflow and underflow in the forward and backward
    # passes.
    scales = _compute_moduli(quaternions.detach())
    normalized = quaternions / scales
    return hamilton.conjugate(normalized) / _sum_squares(normalized) / scales


def normalize(a: TensorLike) -> Tensor:
    """Return ``q / |q|`` for each entry q. Zero gives NaN.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> normalize(torch.tensor([0.0, 3, 0, 4]))
    tensor([0.0000, 0.6000, 0.0000, 0.8000])
    """
    quaternions = as_quaternions(a)
    # As in `reciprocal`, the detached scale prevents overflow and underflow in the backward pass.
    scaled = quaternions / quaternions.detach().abs().amax(-1, keepdim=True)
    return scaled / _sum_squares(scaled).sqrt()


def exp(a: TensorLike) -> Tensor:
    """Return ``exp(w) (cos |v| + v sin |v| / |v|)`` for each entry ``w + v``.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> exp(torch.tensor([0, 0, torch.pi / 3, 0]))
    tensor([0.5000, 0.0000, 0.8660, 0.0000])
    """
    real_parts, vectors = _split_parts(as_quaternions(a))
    is_small = _sum_squares(vectors.detach()) < _get_series_radius(vectors) ** 2
    squares = _sum_squares(torch.where(is_small, vectors, 0))
    angles = _compute_moduli(torch.where(is_small, 1, vectors))
    cosines = torch.where(is_small, _evaluate_series(_COSINE, squares), angles.cos())
    factors = torch.where(is_small, _evaluate_series(_SINE_OVER_X, squares), angles.sin() / angles)
    return _join_parts(cosines, vectors * factors) * real_parts.exp()


def log(a: TensorLike) -> Tensor:
    """Return ``ln |q| + angle v / |v|`` for each entry ``q = w + v``, with the angle in 0..pi.

    For a negative real number, the axis is i, and only the real part has a gradient. Zero gives
    ``(-inf, 0, 0, 0)`` and a gradient of zero.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> log(torch.tensor([0.0, 0, 1, 0]))
    tensor([0.0000, 0.0000, 1.5708, 0.0000])
    """
    quaternions = as_quaternions(a)
    is_zero = (quaternions == 0).all(-1, keepdim=True)
    quaternions = torch.where(
        is_zero, hamilton.get_constant((1, 0, 0, 0), quaternions), quaternions
    )
    moduli = _compute_moduli(quaternions)
    cosines, vectors = _split_parts(quaternions / moduli)
    squares = _sum_squares(vectors)
    is_small = (squares < _get_series_radius(squares) ** 2) & (cosines > 0)
    is_negative_real = (vectors == 0).all(-1, keepdim=True) & (cosines < 0)
    sines = _compute_moduli(torch.where(is_small | is_negative_real, 0.5, vectors))
    series = _evaluate_series(_ARCSINE_OVER_X, squares)
    vectors = vectors / sines * torch.where(is_small, series, torch.atan2(sines, cosines))
    pi_times_i = hamilton.get_constant((0, math.pi, 0, 0), vectors)
    logarithms = torch.where(is_zero, -torch.inf, moduli.log())
    return _join_parts(logarithms, torch.where(is_negative_real, pi_times_i, vectors))
