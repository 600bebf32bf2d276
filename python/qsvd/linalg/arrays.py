"""Converts inputs to float arrays ``(..., 4)``, and results to the caller's array type.

The supported types are plain NumPy arrays, numpy-quaternion arrays and quaternionic arrays.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike, NDArray

from qsvd._native import kernels

Array = NDArray[Any]
# Converts a float array (..., 4) to the array type that the caller passed.
ResultWrapper = Callable[[Array], Array]

# Results of `kernels.classify_array`, for an array that needs no conversion. Each class is a subset
# of the previous one.
_QUATERNIONS, _MATRICES, _SQUARE_MATRICES = 1, 2, 3
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

OVERFLOW_REMEDY = "Rescale the input, or convert it to float64 if it is float32."
OVERFLOW_MESSAGE = f"The result overflows. {OVERFLOW_REMEDY}"


def return_unchanged(array: Array) -> Array:
    """The `ResultWrapper` for plain NumPy arrays, which need no conversion."""
    return array


def choose_wrapper(first: ResultWrapper, second: ResultWrapper) -> ResultWrapper:
    """Return the result wrapper for two operands: ``first``, unless its operand is plain NumPy."""
    return second if first is return_unchanged else first


def is_masked_array(value: object) -> TypeGuard["np.ma.MaskedArray[Any, Any]"]:
    """Return whether ``value`` is a masked array, without triggering the import of numpy.ma."""
    return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)


def _reject_sparse(value: object) -> None:
    """Raise TypeError for a sparse matrix of SciPy, QuatIca or PyTorch, importing none of them."""
    scipy_sparse = sys.modules.get("scipy.sparse")
    if scipy_sparse is not None and scipy_sparse.issparse(value):
        remedy = "Convert each component with toarray(), and stack them along a last axis."
    elif any(base.__name__ == "SparseQuaternionMatrix" for base in type(value).__mro__):
        remedy = "Pass np.stack([c.toarray() for c in (a.real, a.i, a.j, a.k)], axis=-1)."
    elif hasattr(value, "to_dense") and "sparse" in str(getattr(value, "layout", "")):
        remedy = "Pass tensor.to_dense()."
    else:
        return
    raise TypeError(
        f"The input is a sparse {type(value).__name__}, but sparse input is unsupported. {remedy}"
    )


def as_checked_array(value: ArrayLike) -> Array:
    """Call `numpy.asarray`, but reject inputs that the conversion would misrepresent.

    These are sparse matrices, Pillow images in palette or non-RGB colour modes, and tensors that
    require gradients.
    """
    _reject_sparse(value)
    if (mode := getattr(value, "mode", None)) in ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV"):
        raise ValueError(
            f"The Pillow image has mode {mode}, whose samples are not grey or RGB. "
            "Pass qsvd.read_image(image)."
        )
    if getattr(value, "requires_grad", False):
        raise TypeError(
            "The tensor has requires_grad=True, but this function does not propagate gradients. "
            "Use qsvd.torch, or pass tensor.detach()."
        )
    return np.asarray(value)


def as_unmasked(value: ArrayLike) -> Array:
    """Call `as_checked_array`, but also reject masked entries, whose mask NumPy would discard."""
    if type(value) is np.ndarray:
        return value
    items = value if isinstance(value, list | tuple) else [value]
    if any(is_masked_array(item) and np.ma.is_masked(item) for item in items):
        raise ValueError(
            "The array has masked entries, but a matrix needs a value in every entry. Fill the "
            "masked entries, as in array.filled(0). To measure a region of an image, pass the "
            "masked image to a qsvd.learn transformer."
        )
    array = as_checked_array(value)
    if array.dtype == object and items is value:  # Such as a list of four sparse components
        for item in items:
            _reject_sparse(item)
    return array


def as_quaternions(value: ArrayLike) -> tuple[Array, ResultWrapper]:
    """Return an aligned, native-endian float array ``(..., 4)``, and its `ResultWrapper`."""
    if kernels.classify_array(value) >= _QUATERNIONS:
        return value, return_unchanged  # type: ignore[return-value]
    array = as_unmasked(value)
    dtype = array.dtype
    if dtype.type.__name__ == "quaternion":
        array = array[..., np.newaxis].view(np.float64)
        return as_quaternions(array)[0], lambda result: _as_quaternion_dtype(result, dtype)
    if dtype.kind not in "fiub":
        raise TypeError(
            f"The array has dtype {dtype}, but quaternions are real arrays of shape (..., 4). "
            "Convert complex entries with from_complex, or a complex adjoint with "
            "from_complex_adjoint."
        )
    if array.shape[-1:] != (4,):
        remedy = (
            "Convert an RGB image with from_rgb."
            if array.shape[-1:] == (3,)
            else "Put w, x, y and z along the last axis, or convert real numbers with from_real."
        )
        raise ValueError(
            f"The array has shape {array.shape}, but the last axis must have length 4. {remedy}"
        )
    array = as_floats(array)
    array_type: Any = type(value)
    if array_type is not np.ndarray and array_type.__module__.startswith("quaternionic"):
        return array, lambda result: result.view(array_type)
    return array, return_unchanged


def as_floats(array: Array) -> Array:
    """Return an aligned, native-endian array: float32 for float16 and float32, else float64."""
    fits_float32 = array.dtype.kind == "f" and array.itemsize <= 4
    dtype = _FLOAT32 if fits_float32 else _FLOAT64
    return array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)


def as_matrices(value: ArrayLike) -> tuple[Array, ResultWrapper]:
    """Call `as_quaternions`, and require the shape ``(..., m, n, 4)``."""
    if kernels.classify_array(value) >= _MATRICES:
        return value, return_unchanged  # type: ignore[return-value]
    array, wrap_result = as_quaternions(value)
    if array.ndim < 3:
        raise LinAlgError(
            f"The array has shape {array.shape}, but a quaternion matrix has shape (..., m, n, 4). "
            "Convert a real matrix with from_real, or add an axis to a vector."
        )
    return array, wrap_result


def as_square_matrices(value: ArrayLike) -> tuple[Array, ResultWrapper]:
    """Call `as_matrices`, and require the shape ``(..., n, n, 4)``."""
    if kernels.classify_array(value) >= _SQUARE_MATRICES:
        return value, return_unchanged  # type: ignore[return-value]
    array, wrap_result = as_matrices(value)
    m, n = array.shape[-3:-1]
    if m != n:
        raise LinAlgError(
            f"The matrix is {m} x {n}, but must be square. For a rectangular matrix, use lstsq, "
            "pinv or svd."
        )
    return array, wrap_result


def describe_matrix(
    flat_index: int, batch_shape: tuple[int, ...], broadcast_shape: tuple[int, ...] | None = None
) -> str:
    """Return "The matrix at batch index ..." for an error message, given the flat batch index.

    If the batch was broadcast to ``broadcast_shape``, ``flat_index`` refers to that shape.
    """
    if broadcast_shape is not None:
        indices = np.arange(math.prod(batch_shape)).reshape(batch_shape)
        flat_index = int(np.broadcast_to(indices, broadcast_shape).flat[flat_index])
    index = ", ".join(map(str, np.unravel_index(flat_index, batch_shape)))
    label = f"({index})" if len(batch_shape) > 1 else index
    return f"The matrix at batch index {label}" if batch_shape else "The matrix"


def is_all_finite(array: Array) -> bool:
    """Return ``np.isfinite(array).all()`` in one pass, for an array that `as_floats` returns."""
    return kernels.compute_magnitude_range(array)[1] < math.inf


def require_finite(*arrays: Array) -> None:
    """Raise ValueError, naming the first matrix that contains NaN or infinity."""
    for array in arrays:
        is_finite = np.isfinite(array).all(axis=(-3, -2, -1))
        if not is_finite.all():
            raise ValueError(
                f"{describe_matrix(int(np.argmin(is_finite)), is_finite.shape)} contains NaN or "
                "infinity. Replace or remove the non-finite entries."
            ) from None


def _as_quaternion_dtype(result: Array, dtype: np.dtype[Any]) -> Array:
    return np.ascontiguousarray(result, dtype=np.float64).view(dtype)[..., 0]
