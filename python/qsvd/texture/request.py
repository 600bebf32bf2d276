"""Validates the arguments of the co-occurrence functions, and formats the kernels' errors."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd._native import kernels, resolve_threads
from qsvd.linalg.arrays import as_checked_array, is_masked_array
from qsvd.texture.names import HARALICK_OFFSETS

MAX_LEVELS = 256
_MAX_OFFSET = 2**60  # Exceeds any image size, and cannot overflow an int64 pixel index.
_MIN_EFFICIENT_ROW_LENGTH = 64

Offsets = tuple[tuple[int, int], ...]
_Result = TypeVar("_Result")


class Request(NamedTuple):
    """The validated arguments of a co-occurrence kernel. cpp/bindings/glcm.cpp reads this tuple."""

    image: NDArray[Any]
    mask: NDArray[np.bool_] | None
    offsets: Offsets
    levels: int
    value_range: tuple[float, float] | None
    symmetric: bool
    threads: int

    @property
    def should_transpose(self) -> bool:
        """Whether the kernels, which iterate along rows, are faster on the transposed image."""
        rows, columns = self.image.shape
        if min(rows, columns) < _MIN_EFFICIENT_ROW_LENGTH:
            return bool(columns < _MIN_EFFICIENT_ROW_LENGTH <= rows)
        return 0 < abs(self.image.strides[0]) < abs(self.image.strides[1])

    def run_kernel(self, kernel: Callable[..., _Result], *arguments: object) -> _Result:
        """Call a kernel, on the transposed image and offsets if `should_transpose`."""
        request = self
        if self.should_transpose:
            request = self._replace(
                image=self.image.T,
                mask=None if self.mask is None else self.mask.T,
                offsets=tuple((column, row) for row, column in self.offsets),
            )
        try:
            return kernel(request, *arguments)
        except kernels.PixelOutOfRange:
            raise ValueError(self._describe_range_error()) from None

    def make_no_pair_error(self, index: int) -> ValueError:
        """Return the ValueError for ``offsets[index]``, at which the image has no pixel pair."""
        rows, columns = self.image.shape
        location, region = ("", "image") if self.mask is None else (" inside the mask", "mask")
        return ValueError(
            f"The offset {self.offsets[index]} leaves no pair of pixels{location} in this "
            f"{rows} x {columns} image. Use a shorter offset or a larger {region}."
        )

    def _describe_range_error(self) -> str:
        values = self.image if self.mask is None else self.image[self.mask]
        low, high = values.min(), values.max()
        if not (np.isfinite(low) and np.isfinite(high)):
            return "The image contains NaN or infinity. Pass mask=np.isfinite(image)."
        summary = f"The image's values range from {low} to {high}"
        if self.value_range is None:
            return (
                f"{summary}, but with levels={self.levels} integers must be from 0 to "
                f"{self.levels - 1}. Pass value_range=(low, high) to quantise a range into equal "
                "bins."
            )
        return (
            f"{summary}, outside the range {self.value_range[0]:g} to {self.value_range[1]:g}. "
            "Pass a value_range=(low, high) that covers the values, or clip the image."
        )


def make_request(
    image: ArrayLike,
    offsets: ArrayLike,
    levels: int,
    value_range: tuple[float, float] | None,
    mask: ArrayLike | None,
    symmetric: bool,
    threads: int | None,
) -> Request:
    """Validate the arguments of `glcm`, except for the pixel values, and return a `Request`."""
    pixels = check_pixels(image)
    levels = operator.index(levels)
    if not 1 <= levels <= MAX_LEVELS:
        raise ValueError(
            f"levels is {levels}, but must be from 1 to {MAX_LEVELS}. For a higher bit depth, "
            "pass value_range=(low, high) to quantise a range into equal bins."
        )
    if value_range is not None:
        value_range = _check_range(value_range)
    elif pixels.dtype.kind == "f":
        value_range = (0.0, 1.0)
    return Request(
        pixels,
        _check_mask(mask, image, pixels.shape),
        check_offsets(offsets),
        levels,
        value_range,
        bool(symmetric),
        resolve_threads(threads),
    )


def check_offsets(offsets: ArrayLike) -> Offsets:
    """Return ``offsets`` as a tuple of integer pairs. A single (row, column) pair is accepted."""
    if offsets is HARALICK_OFFSETS:
        return HARALICK_OFFSETS
    offset_list = np.array(offsets, dtype=object, ndmin=2).tolist()
    try:
        pairs = tuple((operator.index(row), operator.index(column)) for row, column in offset_list)
    except (TypeError, ValueError):
        pairs = ()
    if not pairs or any(max(abs(row), abs(column)) > _MAX_OFFSET for row, column in pairs):
        raise ValueError(
            f"offsets is {offsets!r:.80}. Pass one or more (row, column) pairs of integers, such "
            "as [(0, 1), (-1, 0)]."
        )
    return pairs


def check_pixels(image: ArrayLike) -> NDArray[Any]:
    """Return the grey ``image`` in a dtype that the kernels support, copying only if necessary."""
    pixels = as_checked_array(image)
    if pixels.ndim != 2:
        raise ValueError(
            f"The image has shape {pixels.shape}, but must be a grey image (rows, columns). For "
            "colour, take one channel, as in image[..., 0], or use qsvd.learn.GLCMFeatures, "
            "which converts to luma. For a stack, take one slice at a time."
        )
    dtype_kind = pixels.dtype.kind
    if dtype_kind == "b":
        return pixels.astype(np.uint8)
    if dtype_kind not in "uif":
        raise TypeError(f"The image has dtype {pixels.dtype}. Pass integers or floats.")
    if dtype_kind == "f" and pixels.dtype.char not in "fd":
        return pixels.astype(np.float64)
    return pixels if pixels.dtype.isnative else pixels.astype(pixels.dtype.newbyteorder("="))


def _check_range(value_range: ArrayLike) -> tuple[float, float]:
    bounds = np.asarray(value_range, dtype=np.float64)
    if bounds.shape == (2,):
        low, high = bounds.tolist()
        if low < high and math.isfinite((high - low) * MAX_LEVELS):
            return low, high
    raise ValueError(
        f"value_range is {value_range!r:.80}. Pass two finite numbers (low, high), with low < high."
    )


def _check_mask(
    mask: ArrayLike | None, image: ArrayLike, shape: tuple[int, ...]
) -> NDArray[np.bool_] | None:
    keep_mask = (
        None if mask is None else np.asarray(mask.filled(0) if is_masked_array(mask) else mask)
    )
    if keep_mask is not None and keep_mask.dtype != bool:
        keep_mask = np.nan_to_num(keep_mask).astype(bool)
    if keep_mask is not None and keep_mask.shape != shape:
        raise ValueError(
            f"mask has shape {keep_mask.shape}, but the image has shape {shape}. Pass a mask of "
            "the image's shape that is true on the pixels to use."
        )
    if is_masked_array(image):
        is_unmasked = ~np.ma.getmaskarray(image)
        return is_unmasked if keep_mask is None else is_unmasked & keep_mask
    return keep_mask
