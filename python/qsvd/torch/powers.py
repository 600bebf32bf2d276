"""Square roots and real powers, entry by entry. NaN and infinity propagate, and raise no error."""

import torch
from torch import Tensor

from qsvd.linalg.arrays import as_unmasked
from qsvd.linalg.entrywise import check_exponent_shape, check_real_exponent
from qsvd.torch.entrywise import exp, log, modulus, multiply, reciprocal
from qsvd.torch.primitives.hamilton import get_constant
from qsvd.torch.tensors import TensorLike, as_dense_tensor, as_quaternions, make_placeholder


def sqrt(a: TensorLike) -> Tensor:
    """Return the principal square root of each entry.

    For a negative real number, the axis is i, and only the real part has a gradient. Zero has a
    gradient of zero.

    Parameters
    ----------
    a : tensor of shape (..., 4)

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> sqrt(torch.tensor([0.0, 0, 2, 0])).round()
    tensor([1., 0., 1., 0.])
    """
    return power(a, 0.5)


def power(a: TensorLike, exponent: TensorLike) -> Tensor:
    """Return the principal value ``exp(exponent log q)`` for each entry q.

    Zero to the power 0 is 1, and zero to a negative power is NaN.

    Parameters
    ----------
    a : tensor of shape (..., 4)
    exponent : float, or real tensor of shape (...)
        As in `qsvd.power`. A Python integer is applied by multiplications.

    Returns
    -------
    tensor of shape (..., 4)

    Examples
    --------
    >>> import torch
    >>> power(torch.tensor([1.0, 0, 1, 0]), 3)
    tensor([-2.,  0.,  2.,  0.])
    """
    quaternions = as_quaternions(a)
    if isinstance(exponent, int | float):
        if exponent % 1 == 0 and exponent != 0:
            return _raise_to_integer(quaternions, int(exponent))
        return _raise_to_real(quaternions, quaternions.new_full((1,), exponent))
    if not isinstance(exponent, Tensor) and not torch.compiler.is_dynamo_compiling():
        check_real_exponent(exponent, as_unmasked(exponent).dtype)
    exponents = as_dense_tensor(exponent)
    if exponents.is_complex():
        check_real_exponent(exponent, make_placeholder(exponents).dtype)
    check_exponent_shape(tuple(exponents.shape), tuple(quaternions.shape))
    dtype = torch.promote_types(quaternions.dtype, exponents.dtype)
    return _raise_to_real(quaternions.to(dtype), exponents.to(quaternions.device, dtype)[..., None])


def _raise_to_integer(a: Tensor, exponent: int) -> Tensor:
    """Return a nonzero integer power, by repeated squaring."""
    if exponent < 0:
        return _raise_to_integer(reciprocal(a), -exponent)
    if exponent == 1:
        return a.clone()
    even_power = _raise_to_integer(multiply(a, a), exponent // 2)
    return multiply(even_power, a) if exponent % 2 else even_power


def _raise_to_real(a: Tensor, exponents: Tensor) -> Tensor:
    """Return the powers for ``exponents`` of shape (..., 1)."""
    one, constants = get_constant((1, 0, 0, 0), a), exponents.detach()
    is_zero = (a == 0).all(-1, keepdim=True)
    bases = torch.where(is_zero, one, a)
    # Integer powers are smooth at the negative reals, but `log` is not. So where the real part is
    # negative, q^p is computed as (-1)^n (-q)^n q^(p - n), where n is p without its gradient.
    is_negated = (bases[..., :1] < 0) & (constants % 1 == 0)
    result = _raise_in_polar_form(
        torch.where(is_negated, -bases, bases), torch.where(is_negated, constants, exponents)
    )
    remainder = exp(log(bases) * torch.where(is_negated, exponents - constants, 0))
    result = multiply(torch.where(is_negated & (constants % 2 == 1), -result, result), remainder)
    # At zero, only the powers 1 and 2 have nonzero first or second derivatives.
    zeros = torch.where(is_zero, a, 0)
    at_zero = (constants == 0) * one + (constants == 1) * zeros
    at_zero = at_zero + (constants == 2) * multiply(zeros, zeros)
    return torch.where(is_zero, torch.where(constants >= 0, at_zero, torch.nan), result)


def _raise_in_polar_form(a: Tensor, exponents: Tensor) -> Tensor:
    """Raise the modulus with `torch.pow`, whose error does not grow with the logarithm."""
    is_vector = get_constant((False, True, True, True), a, torch.bool)
    return exp(torch.where(is_vector, log(a), 0) * exponents) * modulus(a)[..., None] ** exponents
