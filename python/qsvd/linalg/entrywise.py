"""Entrywise functions of quaternion arrays."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from qsvd._native import kernels, resolve_threads
from qsvd._native.memory import require_memory
from qsvd.linalg.algebra import from_real
from qsvd.linalg.arrays import OVERFLOW_REMEDY, Array, as_quaternions, as_unmasked, choose_wrapper

# The result; or the index of an entry whose result is undefined or overflows; or None if the kernel
# cannot read the operands directly.
_KernelOutput = Array | tuple[int, ...] | None
_Kernel = Callable[..., _KernelOutput]

_MAX_UNCHECKED_EXPONENTS = 2**12  # For fewer, the checks in Python take longer than the powers.

# What a zero entry lacks, for each kernel that can reject it.
_UNDEFINED_AT_ZERO: dict[_Kernel, str] = {
    kernels.reciprocal: "reciprocal",
    kernels.normalize: "direction",
    kernels.power: "negative power",
}


def multiply(a: ArrayLike, b: ArrayLike, *, threads: int | None = None) -> Array:
    """Multiply entry by entry, with ``a`` on the left. The arrays broadcast.

    Parameters
    ----------
    a, b : arrays of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> multiply([0, 1, 0, 0], [[0, 0, 1, 0], [1, 0, 0, 0]])  # i j and i 1
    array([[0., 0., 0., 1.],
           [0., 1., 0., 0.]])
    """
    output = kernels.multiply(_check_resources, threads, a, b)
    return output if type(output) is ndarray else _recover(output, kernels.multiply, threads, a, b)


def conj(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Negate the imaginary parts of each entry.

    Parameters
    ----------
    a : array of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> conj([1, 2, 3, 4])
    array([ 1., -2., -3., -4.])
    """
    output = kernels.conj(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.conj, threads, a)


def modulus(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the modulus of each entry, even where its square would overflow or underflow.

    Parameters
    ----------
    a : array of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    real array of shape (...)

    Examples
    --------
    >>> modulus([[1, 2, 2, 4], [0, 0, -1e200, 0]])
    array([5.e+000, 1.e+200])
    """
    output = kernels.modulus(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.modulus, threads, a)


def reciprocal(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return ``conj(q) / |q|^2`` for each entry q. A zero entry raises ValueError.

    Parameters
    ----------
    a : array of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> reciprocal([1, 1, 1, 1])
    array([ 0.25, -0.25, -0.25, -0.25])
    """
    output = kernels.reciprocal(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.reciprocal, threads, a)


def normalize(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return ``q / |q|`` for each entry q. A zero entry raises ValueError.

    Parameters
    ----------
    a : array of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> normalize([[0, 3, 0, 4], [-1e-200, 0, 0, 0]])
    array([[ 0. ,  0.6,  0. ,  0.8],
           [-1. ,  0. ,  0. ,  0. ]])
    """
    output = kernels.normalize(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.normalize, threads, a)


def exp(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return ``exp(w) (cos |v| + v sin |v| / |v|)`` for each entry ``w + v``.

    Parameters
    ----------
    a : array of shape (..., 4)
        An entry whose real part is minus infinity, such as the `log` of zero, gives zero.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> exp([0, 0, np.pi / 3, 0]).round(3)
    array([0.5  , 0.   , 0.866, 0.   ])
    """
    output = kernels.exp(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.exp, threads, a)


def log(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return ``ln |q| + angle v / |v|`` for each entry ``q = w + v``, with the angle in 0..pi.

    For a negative real number, the axis ``v / |v|`` is i. The logarithm of zero is
    ``(-inf, 0, 0, 0)``, which `exp` maps back to zero.

    Parameters
    ----------
    a : array of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> log([[0, 0, 1, 0], [-1, 0, 0, 0], [0, 0, 0, 0]]).round(3)
    array([[0.   , 0.   , 1.571, 0.   ],
           [0.   , 3.142, 0.   , 0.   ],
           [ -inf, 0.   , 0.   , 0.   ]])
    """
    output = kernels.log(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.log, threads, a)


def sqrt(a: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the principal square root of each entry: the root with a non-negative real part.

    As in `log`, the root of a negative real number has the axis i.

    Parameters
    ----------
    a : array of shape (..., 4)
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> sqrt([[0, 0, 2, 0], [-9, 0, 0, 0]])
    array([[1., 0., 1., 0.],
           [0., 3., 0., 0.]])
    """
    output = kernels.sqrt(_check_resources, threads, a)
    return output if type(output) is ndarray else _recover(output, kernels.sqrt, threads, a)


def power(a: ArrayLike, exponent: ArrayLike, *, threads: int | None = None) -> Array:
    """Return the principal value ``exp(exponent log q)`` for each entry q.

    An integer power is computed by multiplications, so it is exact for small integer components.
    Zero to the power 0 is 1, and zero to a negative power raises ValueError.

    Parameters
    ----------
    a : array of shape (..., 4)
    exponent : float, or real array of shape (...)
        Broadcasts against the entries of ``a``, so it has no component axis. As in NumPy, a Python
        number takes the precision of ``a``.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> power([1, 0, 1, 0], [0, 2, 3])
    array([[ 1.,  0.,  0.,  0.],
           [ 0.,  0.,  2.,  0.],
           [-2.,  0.,  2.,  0.]])
    """
    output = None
    if type(exponent) is float or (type(exponent) is int and abs(exponent) <= 2**24):
        output = kernels.power(_check_resources, threads, a, float(exponent))
    elif (
        type(exponent) is ndarray
        and exponent.dtype.char in "df"
        and exponent.size <= _MAX_UNCHECKED_EXPONENTS
    ):
        # The kernel reads only the real parts of the exponents.
        output = kernels.power(_check_resources, threads, a, exponent[..., None].repeat(4, -1))
    if output is not None and not isinstance(output, tuple):
        return output
    exponents = _embed_exponents(exponent, as_quaternions(a)[0])
    return _recover(None, kernels.power, threads, a, exponents)


def _embed_exponents(exponent: ArrayLike, bases: Array) -> Array:
    """Validate ``exponent``, and return it as real quaternions in the precision of the result."""
    is_python_number = type(exponent) in (float, int, bool)
    reals = as_unmasked(float(cast(float, exponent)) if is_python_number else exponent)
    check_real_exponent(exponent, reals.dtype)
    check_exponent_shape(reals.shape, bases.shape)
    is_float32 = np.result_type(bases, 0.0 if is_python_number else reals) == np.float32
    if type(exponent) is int or reals.dtype.kind in "iu":
        bit_count, integers = 24 if is_float32 else 53, np.asarray(exponent)
        if ((integers > 2**bit_count) | (integers < -(2**bit_count))).any():
            raise ValueError(
                f"exponent has an integer beyond 2**{bit_count}, which the precision of a would "
                "round. Use a smaller exponent, or a float if rounding is acceptable."
            )
    with np.errstate(over="ignore"):
        return from_real(reals.astype(np.float32 if is_float32 else np.float64, copy=False))


def check_real_exponent(exponent: object, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "fiub" or type(exponent).__module__.startswith("quaternionic"):
        raise TypeError(
            f"exponent has type {type(exponent).__name__} and dtype {dtype}, but must hold real "
            "numbers. For a quaternion exponent p, choose the order of the factors, as in "
            "exp(multiply(log(a), p))."
        )


def check_exponent_shape(exponent_shape: tuple[int, ...], a_shape: tuple[int, ...]) -> None:
    lengths = zip(exponent_shape[::-1], a_shape[-2::-1], strict=False)
    if any(m != n and m != 1 and n != 1 for m, n in lengths):
        raise ValueError(
            f"exponent has shape {exponent_shape}, which does not broadcast against the entries of "
            f"a, of shape {a_shape[:-1]}. Exponents are real, and have no component axis."
        )


def _check_resources(threads: int | None, byte_count: float) -> int:
    """Check that a result of ``byte_count`` bytes fits in memory, and return the thread count.

    The kernels skip this callback for a small result with a valid ``threads`` argument.
    """
    require_memory(int(byte_count), "Use float32, or process the array in chunks.")
    return resolve_threads(threads)


def _recover(
    output: _KernelOutput, kernel: _Kernel, threads: int | None, *operands: ArrayLike
) -> Array:
    """Return the result for a kernel's ``output``, or raise ValueError for an invalid entry.

    If ``output`` is None, the operands are converted, and ``kernel`` is called again. Callers
    return an array ``output`` themselves, because this call would take as long as a small kernel.
    """
    if output is None:
        output = _convert_and_call(kernel, threads, operands)
    if type(output) is tuple:
        raise ValueError(_describe_invalid_entry(kernel, operands, output))
    return output  # type: ignore[return-value]


def _convert_and_call(
    kernel: _Kernel, threads: int | None, operands: tuple[ArrayLike, ...]
) -> Array | tuple[int, ...]:
    arrays, wrappers = zip(*map(as_quaternions, operands), strict=True)
    if arrays[0].dtype != arrays[-1].dtype:
        arrays = tuple(array.astype(np.float64, copy=False) for array in arrays)
    output = kernel(_check_resources, threads, *arrays)
    if output is None:
        raise ValueError(
            f"Shapes {arrays[0].shape} and {arrays[-1].shape} do not broadcast. Aligned from the "
            "last axis, the lengths must be equal or one must be 1. For the matrix product, use "
            "matmul."
        )
    if kernel is kernels.modulus or isinstance(output, tuple):
        return output
    result = choose_wrapper(wrappers[0], wrappers[-1])(output)
    return result if result.ndim else result[()]


def _describe_invalid_entry(
    kernel: _Kernel, operands: tuple[ArrayLike, ...], index: tuple[int, ...]
) -> str:
    """Return the error message for the undefined or overflowing result entry at ``index``."""
    names, zero_index = ("a", "exponent" if kernel is kernels.power else "b"), None
    for name, operand in zip(names, operands, strict=False):
        array = as_quaternions(operand)[0]
        shape = array.shape[:-1]
        operand_index = tuple(
            i % n for i, n in zip(index[len(index) - len(shape) :], shape, strict=True)
        )
        if not np.isfinite(array[operand_index]).all():
            return describe_non_finite_entry(name, operand_index)
        if name == "a" and not array[operand_index].any():
            zero_index = operand_index
    if zero_index is not None:
        return (
            f"The entry{_format_index(zero_index)} of a is zero, and has no "
            f"{_UNDEFINED_AT_ZERO[kernel]}. Replace or remove such entries."
        )
    return f"The result overflows{_format_index(index)}. {OVERFLOW_REMEDY}"


def describe_non_finite_entry(name: str, index: tuple[int, ...]) -> str:
    return (
        f"The entry{_format_index(index)} of {name} contains NaN or infinity. Replace or remove "
        "such entries."
    )


def _format_index(index: tuple[int, ...]) -> str:
    return f" at index {index[0] if len(index) == 1 else index}" if index else ""
